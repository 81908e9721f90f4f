/* SPDX-License-Identifier: GPL-2.0-only */
/* Each word of the board is read once and then checked, and nothing here waits for the program. */
#include "trace/region_source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/extreme.h"
#include "base/thread.h"
#include "source/bins.h"
#include "trace/region_calls.h"

_Static_assert(sizeof(struct pmulua_m_slot) == 234584 &&
                   offsetof(struct pmulua_m_board, slots) == 8280 && PMULUA_M_THREADS == 1024,
               "programs that were built with the markers hold this layout");

/* The slots of threads that have ended are freed this often. */
#define USUAL_PERIOD (20 * PL_MS)
#define PROBED_PERIOD (5 * PL_MS)
#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

struct thread {
    struct pl_identity *who[PMULUA_M_REGIONS];
};

struct regions {
    struct pl_source source;
    struct pl_bins bins;
    struct thread *threads[PMULUA_M_THREADS];
    struct pl_probes *probes; /* or NULL */
    struct pl_calls calls;
    struct pl_map by_name;
    struct pl_identity *other;
    uint64_t next_key, unended, troubles[PMULUA_M_TROUBLES];
    size_t series;
    bool any_thread;
};

static const struct {
    const char *what;
    bool loses;
    bool lasts; /* for the life of a thread whose end we do not see */
} troubles[PMULUA_M_TROUBLES] = {
    [PMULUA_M_UNBEGUN] = {"ends that had no begin in their thread", false, false},
    [PMULUA_M_TOO_DEEP] = {"calls left out for being nested more than 32 deep", true, false},
    [PMULUA_M_TOO_MANY] = {"calls left out because their thread had 256 regions already", true,
                           false},
    [PMULUA_M_CUT_NAME] = {"names cut to 63 bytes", false, false},
    [PMULUA_M_NO_SLOT] = {"threads left out, for want of memory or past 1024 at once", true, true},
    [PMULUA_M_REFUSED] = {"threads left out because they could not open their counters", true,
                          true},
    [PMULUA_M_UNREAD] = {"threads that could no longer read their counters", true, true},
};

int pl_board_open(struct pl_board *board, struct pl_error *error)
{
    int fd = memfd_create("pmulua-regions", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *shared = MAP_FAILED;
    struct stat space = {0};

    /* Clear of the numbers that shell scripts use. */
    board->fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 10);
    /* Sealed, since a program that shrank it would give us SIGBUS. */
    if (board->fd >= 0 && !ftruncate(board->fd, sizeof(*board->shared)) &&
        !fcntl(board->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        shared = mmap(NULL, sizeof(*board->shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int code = errno;
    pl_close(&fd);
    if (shared == MAP_FAILED)
        return pl_fail(error, code, "cannot share memory for regions: %s; check ulimit -a",
                       strerror(code));
    board->shared = shared;
    board->shared->token = board->token = pl_clock(CLOCK_REALTIME);
    stat("/proc/self/ns/pid", &space);
    board->shared->pid_namespace = space.st_ino;
    return 0;
}

void pl_board_close(struct pl_board *board)
{
    if (board->shared)
        munmap(board->shared, sizeof(*board->shared));
    board->shared = NULL;
    pl_close(&board->fd);
    pl_strings_clear(&board->functions);
}

enum {
    PATH_SIZE = PMULUA_M_DEPTH * PMULUA_M_NAME
};

/* Builds it from the end of `path`, and gives its start. */
static const char *path_of(struct pmulua_m_slot *slot, size_t number, char path[PATH_SIZE])
{
    char *at = path + PATH_SIZE, name[PMULUA_M_NAME];

    number++;
    for (size_t depth = 0; depth < PMULUA_M_DEPTH && number && number <= PMULUA_M_REGIONS;
         depth++) {
        memcpy(name, slot->region[number - 1].name, sizeof(name));
        size_t length = strnlen(name, sizeof(name) - 1);

        *--at = depth ? '/' : '\0';
        memcpy(at -= length, name, length);
        number = LOAD(slot->region[number - 1].parent);
    }
    return at;
}

static int id_of(int32_t claimed)
{
    return claimed > 0 ? claimed : -1;
}

/* Gives the row named other if there is no room. */
static struct pl_identity *identify(struct regions *regions, int pid, int tid, const char *path,
                                    struct pl_identity **kept)
{
    const struct pl_watch_spec *spec = regions->source.config.spec;
    bool by_name = spec->per == PL_PER_NAME;

    if (*kept)
        return *kept;
    struct pl_identity *who = by_name ? pl_map_find_text(&regions->by_name, path) : NULL;
    if (who)
        return *kept = who;
    if (regions->series < spec->max_series)
        who = pl_identity_new(regions->next_key++, by_name ? -1 : id_of(pid),
                              by_name ? -1 : id_of(tid), -1, path);
    if (!who || (by_name && pl_map_add_text(&regions->by_name, path, who))) {
        pl_identity_drop(who);
        return regions->other;
    }
    regions->series++;
    return *kept = who;
}

static void credit(struct regions *regions, struct pl_identity *who, const uint64_t *tally,
                   uint64_t time, unsigned flags)
{
    const struct pl_board *board = regions->source.config.board;
    struct pl_reading readings[3 * PMULUA_M_COUNTERS + 1] = {0};
    /* Counts stay below the bit that PL_FROM_OS is, and that recordings cannot hold. */
    uint64_t calls = tally[PMULUA_M_CALLS] & UINT32_MAX, whole = MIN(tally[PMULUA_M_WHOLE], calls);

    readings[board->calls] = pl_reading_of(calls, calls, calls);
    for (size_t i = 0; i < board->calls; i++) {
        const struct pl_board_event *event = &board->events[i];

        if (event->value < 0)
            continue;
        const uint64_t *words = tally + PMULUA_M_FIRST + PMULUA_M_EACH * (size_t)event->value;
        uint64_t counted = (size_t)event->value == board->counters ? calls : whole;
        readings[i] = pl_reading_of(words[PMULUA_M_TOTAL] & INT64_MAX, calls, counted);
        if (!event->least || !counted)
            continue;
        readings[event->least] = pl_extreme_of(words[PMULUA_M_LEAST] & INT64_MAX, PL_OS_LEAST);
        readings[event->least + 1] = pl_extreme_of(words[PMULUA_M_MOST] & INT64_MAX, PL_OS_MOST);
    }
    pl_bins_credit(&regions->bins, who, time, time, readings, flags);
}

static void empty_bank(struct regions *regions, size_t index, uint32_t state, uint64_t time)
{
    const struct pl_board *board = regions->source.config.board;
    struct pmulua_m_slot *slot = &board->shared->slots[index];
    size_t count = LOAD(slot->regions),
           size = pmulua_m_tally_words(board->counters) * sizeof(uint64_t);
    uint64_t copy[PMULUA_M_FIRST + PMULUA_M_EACH * PMULUA_M_VALUES];
    char path[PATH_SIZE];

    for (size_t i = 0; i < MIN(count, (size_t)PMULUA_M_REGIONS); i++) {
        uint64_t *tally = pmulua_m_tally(slot, board->counters, i, state);

        if (!LOAD(tally[PMULUA_M_CALLS]))
            continue;
        memcpy(copy, tally, size);
        memset(tally, 0, size);
        struct pl_identity **kept = &regions->threads[index]->who[i];
        const char *name = *kept ? "" : path_of(slot, i, path);
        credit(regions, identify(regions, LOAD(slot->pid), LOAD(slot->tid), name, kept), copy, time,
               0);
    }
}

/* With a `time` of 0 it tells no one. */
static void release(void *context, struct pl_identity *who, uint64_t time)
{
    struct regions *regions = context;

    if (!who || regions->source.config.spec->per == PL_PER_NAME)
        return;
    if (time)
        pl_bins_mark(&regions->bins, who, time, PL_EXIT | PL_GONE);
    pl_identity_drop(who);
    regions->series--;
}

static void forget(struct regions *regions, size_t index, uint64_t time)
{
    for (size_t i = 0; regions->threads[index] && i < PMULUA_M_REGIONS; i++)
        release(regions, regions->threads[index]->who[i], time);
    free(regions->threads[index]);
    regions->threads[index] = NULL;
}

static void lose(void *context, uint64_t time)
{
    struct regions *regions = context;

    pl_bins_flag(&regions->bins, regions->bins.closed_ns, time, PL_LOST);
}

static void take_call(void *context, const struct pl_step *step, const char *path,
                      struct pl_identity **kept, const uint64_t *tally, unsigned flags)
{
    credit(context, identify(context, step->pid, step->tid, path, kept), tally, step->time, flags);
}

static void visit(struct regions *regions, size_t index, uint64_t time, bool last)
{
    struct pmulua_m_board *shared = regions->source.config.board->shared;
    struct pmulua_m_slot *slot = &shared->slots[index];
    uint32_t *lock = (uint32_t *)slot->lock + LOAD(slot->lock_word) % (2 * PL_COUNT(slot->lock));
    bool ended = LOAD(*lock) & FUTEX_OWNER_DIED;
    uint32_t state = LOAD(slot->state);

    /* A thread that is running is busy for nanoseconds. One that is not waits for the next visit.
     */
    for (int tries = 0; (state & (PMULUA_M_NEWS | PMULUA_M_BUSY)) && tries < 100; tries++) {
        if (!(state & PMULUA_M_BUSY) &&
            __atomic_compare_exchange_n(&slot->state, &state, ~state & PMULUA_M_BANK, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
            empty_bank(regions, index, state, time);
            state = 0;
        } else {
            state = LOAD(slot->state);
        }
    }
    if (!ended && !last)
        return;
    if (state & (PMULUA_M_NEWS | PMULUA_M_BUSY)) {
        /* Its one call in progress may be there in part. */
        empty_bank(regions, index, state, time);
        lose(regions, time);
    }
    if (!ended)
        return;
    uint32_t depth = LOAD(slot->depth);
    regions->unended += MIN(depth, (uint32_t)PMULUA_M_DEPTH);
    forget(regions, index, time);
    __atomic_store_n(&shared->use[index], PMULUA_M_FREE, __ATOMIC_RELEASE);
}

static void collect(struct regions *regions, uint64_t time, bool last)
{
    struct pmulua_m_board *shared = regions->source.config.board->shared;

    for (size_t i = 0; i < PMULUA_M_THREADS; i++) {
        if (LOAD(shared->use[i]) != PMULUA_M_READY)
            continue;
        regions->any_thread = true;
        if (regions->threads[i] || (regions->threads[i] = calloc(1, sizeof(struct thread))))
            visit(regions, i, time, last);
        else
            lose(regions, time);
    }
    for (size_t i = 0; i < PMULUA_M_TROUBLES; i++) {
        uint64_t count = LOAD(shared->troubles[i]);

        if (troubles[i].loses && count != (troubles[i].lasts ? 0 : regions->troubles[i]))
            lose(regions, time);
        regions->troubles[i] = count;
    }
    if (regions->probes)
        pl_probes_drain(regions->probes, time, pl_calls_take, &regions->calls);
    pl_source_peek(&regions->source, &regions->bins.peek, time);
}

static void emit(void *context, struct pl_batch *batch)
{
    struct regions *regions = context;

    batch->flags |= regions->any_thread || regions->probes ? PL_PRESENT : 0;
    regions->source.config.emit(regions->source.config.context, batch);
}

static int open_regions(struct pl_source *source, struct pl_error *error)
{
    struct regions *regions = (struct regions *)source;
    const struct pl_source_config *config = &source->config;

    regions->bins = (struct pl_bins){config->spec->every_ns, config->plan->events->count,
                                     .limit_ns = PL_NEVER, .emit = emit, .context = regions};
    regions->bins.peek.events = config->peek ? regions->bins.events : 0;
    regions->bins.scaler.unwanted = true;
    regions->next_key = PL_KEY_FIRST;
    regions->other = pl_identity_special(PL_KEY_OTHER);
    regions->calls = (struct pl_calls){config->board, config->command_pid, take_call, release,
                                       lose,          .context = regions};
    if (!regions->other)
        return pl_no_memory(error);
    return config->board->functions.count ? pl_probes_open(config, &regions->probes, error) : 0;
}

static void schedule(struct pl_source *source, uint64_t now)
{
    uint64_t period = ((struct regions *)source)->probes ? PROBED_PERIOD : USUAL_PERIOD;

    source->due_ns = MIN(pl_next_multiple(now, source->config.spec->every_ns),
                         now + (source->config.peek ? PL_PEEK_PERIOD : period));
}

static void begin(struct pl_source *source, uint64_t now)
{
    ((struct regions *)source)->bins.closed_ns = now;
    schedule(source, now);
}

static void serve(struct pl_source *source, uint64_t now)
{
    struct regions *regions = (struct regions *)source;
    struct pl_bins *bins = &regions->bins;
    uint64_t edge = now - now % bins->every_ns;

    if (edge > bins->closed_ns + bins->every_ns)
        pl_bins_flag(bins, bins->closed_ns, edge, PL_LATE);
    collect(regions, edge > bins->closed_ns ? edge : now, false);
    pl_bins_close(bins, now);
    schedule(source, now);
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct regions *regions = (struct regions *)source;

    collect(regions, now, false);
    pl_bins_restart(&regions->bins, now);
    regions->bins.floor_ns = 0;
}

static void report(const struct regions *regions)
{
    const struct pl_source_config *config = &regions->source.config;
    const char *name = config->spec->name;

    for (size_t i = 0; i < PMULUA_M_TROUBLES; i++) {
        bool refused = i == PMULUA_M_REFUSED;

        if (regions->troubles[i])
            pl_log(config->log, PMULUA_WARNING, "%s: %s: %" PRIu64 "%s%s", name, troubles[i].what,
                   regions->troubles[i], refused ? "; " : "",
                   refused ? strerror((int)LOAD(config->board->shared->refusal)) : "");
    }
    if (regions->unended)
        pl_log(config->log, PMULUA_WARNING,
               "%s: calls left out because their thread ended before they did: %" PRIu64, name,
               regions->unended);
    if (regions->probes)
        pl_calls_report(&regions->calls, pl_probes_cost_ns(regions->probes), config->log, name);
    else if (!regions->any_thread && !regions->troubles[PMULUA_M_REFUSED])
        pl_log(config->log, PMULUA_WARNING,
               "%s: the command began no region; name some with pmulua_marker.h or ITT tasks",
               name);
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    struct regions *regions = (struct regions *)source;

    __atomic_store_n(&source->config.board->shared->closed, 1, __ATOMIC_RELAXED);
    regions->bins.limit_ns = end_ns = MAX(end_ns, regions->bins.closed_ns + 1);
    collect(regions, end_ns, true);
    if (regions->probes && !pl_probes_are_whole(regions->probes)) {
        regions->calls.losses++;
        lose(regions, end_ns);
    }
    pl_bins_close(&regions->bins, end_ns);
    report(regions);
}

static void close_regions(struct pl_source *source)
{
    struct regions *regions = (struct regions *)source;

    for (size_t i = 0; i < PMULUA_M_THREADS; i++)
        forget(regions, i, 0);
    pl_probes_close(regions->probes);
    pl_calls_clear(&regions->calls);
    pl_map_clear(&regions->by_name, pl_identity_drop_value);
    pl_identity_drop(regions->other);
    pl_bins_clear(&regions->bins);
}

/* The counters are the program's own. */
static size_t descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan)
{
    (void)spec;
    (void)plan;
    return 1;
}

const struct pl_source_ops pl_region_source = {
    sizeof(struct regions), open_regions, begin, serve, restart, finish, close_regions, descriptors,
};
