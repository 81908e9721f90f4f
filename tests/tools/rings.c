/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * rings CPUS ROUNDS: the cpu engine on made-up rings and a made-up clock. In each round every CPU
 * runs one process, which then moves to the next CPU; so it is forked, named and ended in different
 * rings. Prints the slices, the processes whose rows were right, all processes, the engine's CPU
 * nanoseconds, and the peak kB.
 *
 * The linker's --wrap puts the functions below in place of the libperf shim's.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "run/session.h"

#define SLICE (250 * PL_US)
enum {
    LIFE = 160,          /* rounds */
    FIRST_PID = 5000000, /* above any real one */
    MOST_CPUS = 1024,
    MOST_MEMBERS = 8
};

struct pl_group {
    int fd, cpu;
    size_t count;
    struct perf_event_attr attrs[MOST_MEMBERS];
    struct pl_group_values *totals;
};

static struct cpu {
    struct pl_group *sampled;
    struct pl_buf ring;
    size_t read;
    uint64_t switches, faults;
} cpus[MOST_CPUS];

static struct process {
    uint64_t faults, clock, switches;
} * processes;
static uint64_t cpu_count, start_ns, right;

static void need(bool succeeded, const char *why)
{
    if (succeeded)
        return;
    fprintf(stderr, "rings: %s\n", why);
    exit(1);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name */
#define WRAP(name) __typeof__(pl_##name) name __asm__("__wrap_pl_" #name)
WRAP(group_open);
WRAP(group_close);
WRAP(group_enable);
WRAP(group_read);
WRAP(group_fd);
WRAP(group_id);
WRAP(group_set_period);
WRAP(ring_map);
WRAP(ring_attach);
WRAP(ring_begin);
WRAP(ring_next);
WRAP(ring_end);
WRAP(probe_online_cpus);

int probe_online_cpus(struct pl_ids *online, struct pl_error *error)
{
    char list[32];

    online->count = 0;
    snprintf(list, sizeof(list), "0-%" PRIu64, cpu_count - 1);
    return pl_parse_cpus(list, online, error);
}

int group_open(struct pl_group **out, const struct perf_event_attr *attrs, size_t count, int tid,
               int cpu, size_t *failed)
{
    struct pl_group *group = *out = malloc(sizeof(*group));
    struct pl_group_values *totals = calloc(1, sizeof(*totals) + count * sizeof(uint64_t));

    (void)tid;
    if (failed)
        *failed = 0;
    need(group && totals && count <= MOST_MEMBERS, "no room for a group");
    *group = (struct pl_group){-1, cpu, count, .totals = totals};
    memcpy(group->attrs, attrs, count * sizeof(*attrs));
    return 0;
}

void group_close(struct pl_group *group)
{
    if (group && group->fd >= 0)
        close(group->fd);
    if (group)
        free(group->totals);
    free(group);
}

int group_enable(struct pl_group *group)
{
    return group ? 0 : -EINVAL;
}

const struct pl_group_values *group_read(struct pl_group *group)
{
    group->totals->running = ++group->totals->enabled;
    return group->totals;
}

int group_fd(const struct pl_group *group)
{
    return group->fd;
}

uint64_t group_id(const struct pl_group *group, size_t member)
{
    return (uintptr_t)&group->attrs[member];
}

int group_set_period(struct pl_group *group, size_t member, uint64_t period)
{
    group->attrs[member].sample_period = period;
    return 0;
}

int ring_map(struct pl_group *ring, size_t bytes)
{
    (void)bytes;
    ring->fd = eventfd(0, EFD_CLOEXEC);
    return ring->fd < 0 ? -errno : 0;
}

int ring_attach(struct pl_group *ring, struct pl_group *group, size_t member)
{
    (void)member;
    cpus[ring->cpu].sampled = group;
    return 0;
}

void ring_begin(struct pl_group *ring)
{
    (void)ring;
}

const struct perf_event_header *ring_next(struct pl_group *ring)
{
    struct cpu *cpu = &cpus[ring->cpu];

    if (cpu->read == cpu->ring.size)
        return NULL;
    const struct perf_event_header *header = (const void *)(cpu->ring.data + cpu->read);
    cpu->read += header->size;
    return header;
}

bool ring_end(struct pl_group *ring)
{
    (void)ring;
    return false;
}

static uint64_t twice(uint64_t pid)
{
    return pid << 32 | pid;
}

static void put(struct cpu *cpu, uint32_t type, const uint64_t *words, size_t count)
{
    struct perf_event_header header = {type, 0, (uint16_t)((count + 1) * sizeof(*words))};

    pl_buf_add(&cpu->ring, &header, sizeof(header));
    pl_buf_add(&cpu->ring, words, count * sizeof(*words));
}

/* A fork or an exit. The parent is nobody. */
static void put_task(struct cpu *cpu, uint32_t type, uint64_t pid, uint64_t time)
{
    put(cpu, type, (uint64_t[]){pid, pid, time, twice(pid), time, 0}, 6);
}

static uint64_t name_of(uint64_t pid)
{
    uint64_t name = 0;

    snprintf((char *)&name, sizeof(name), "p%u", (unsigned)(pid % 1000000));
    return name;
}

static uint64_t faults_of(uint64_t pid)
{
    return pid ? 1 + pid % 7 : 0;
}

static void put_switch(struct cpu *cpu, uint64_t pid, uint64_t time)
{
    const struct pl_group *group = cpu->sampled;
    uint64_t words[6 + 2 * MOST_MEMBERS] = {group_id(group, 0), twice(pid),      time,
                                            group->count,       time - start_ns, time - start_ns};

    cpu->switches++;
    cpu->faults += faults_of(pid);
    for (size_t i = 0; i < group->count; i++) {
        uint64_t event = group->attrs[i].config;

        words[6 + 2 * i] = event == PERF_COUNT_SW_CONTEXT_SWITCHES ? cpu->switches
                           : event == PERF_COUNT_SW_PAGE_FAULTS    ? cpu->faults
                                                                   : 0;
        words[7 + 2 * i] = group_id(group, i);
    }
    put(cpu, PERF_RECORD_SAMPLE, words, 6 + 2 * group->count);
}

/* Round 0 is idle, and forks the first processes. */
static uint64_t pid_on(uint64_t cpu, uint64_t round)
{
    return round ? FIRST_PID + (round - 1) / LIFE * cpu_count + (cpu + round) % cpu_count : 0;
}

static void play(uint64_t round, bool last)
{
    for (uint64_t c = 0; c < cpu_count; c++) {
        /* No two CPUs switch at once, and they do not do so in the order of their numbers. */
        uint64_t from = start_ns + round * SLICE + c * 7919 % 10007, pid = pid_on(c, round);
        struct cpu *cpu = &cpus[c];

        if (cpu->read) {
            memmove(cpu->ring.data, cpu->ring.data + cpu->read, cpu->ring.size - cpu->read);
            cpu->ring.size -= cpu->read;
            cpu->read = 0;
        }
        if (round % LIFE == 1)
            put(cpu, PERF_RECORD_COMM, (uint64_t[]){twice(pid), name_of(pid), twice(pid), from, 0},
                5);
        if (round % LIFE == 0 && !last)
            put_task(cpu, PERF_RECORD_FORK, pid_on((c + 1) % cpu_count, round + 1),
                     from + SLICE / 2);
        if (round % LIFE == 0 && round)
            put_task(cpu, PERF_RECORD_EXIT, pid, from + SLICE - 1);
        put_switch(cpu, pid, from + SLICE);
    }
}

static void check(void *context, struct pl_batch *batch)
{
    (void)context;
    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);
        uint64_t pid = (uint64_t)row->who->pid, name = name_of(pid);

        if (row->who->pid < FIRST_PID)
            continue;
        struct process *sum = &processes[pid - FIRST_PID];
        sum->faults += row->readings[0].count;
        sum->clock += row->readings[1].count;
        sum->switches += row->readings[2].count;
        right += (row->flags & PL_EXIT) && !strcmp(row->who->name, (const char *)&name) &&
                 sum->faults == LIFE * faults_of(pid) && sum->clock == LIFE * SLICE &&
                 sum->switches == LIFE;
    }
    pl_batch_free(batch);
}

static struct pl_source *open_source(struct pmulua_session *session)
{
    struct pmulua_keys *keys = pmulua_keys_new();
    struct pl_error *error = &session->error;
    struct pl_source *source = NULL;

    pmulua_keys_add_text(keys, "events", "page-faults,task-clock,context-switches");
    pmulua_keys_add_text(keys, "every", "1ms");
    need(!pmulua_session_add_watch(session, keys, NULL), error->text);
    pmulua_keys_free(keys);
    struct pl_watch *watch = session->watches[0];
    need(!pl_plan_make(&watch->plan, &watch->spec, &watch->events, error), error->text);
    struct pl_source_config config = {
        .spec = &watch->spec, .plan = &watch->plan, .prompt = true, .emit = check};
    need(!pl_source_open(&config, &source, error), error->text);
    return source;
}

int main(int argc, char **argv)
{
    char status[4096];

    need(argc == 3, "give CPUS and ROUNDS");
    cpu_count = strtoull(argv[1], NULL, 10);
    uint64_t rounds = strtoull(argv[2], NULL, 10) / LIFE * LIFE, born = rounds / LIFE * cpu_count;
    struct pmulua_session *session = pmulua_session_new(PMULUA_HOST_COMMAND);
    processes = calloc(born, sizeof(*processes));
    need(session && processes && cpu_count <= MOST_CPUS, "no room for so many");

    struct pl_source *source = open_source(session);
    uint64_t spent = 0, round = 0;
    start_ns = pl_now();
    source->ops->begin(source, start_ns);
    while (source->due_ns < start_ns + rounds * SLICE + PL_SECOND / 2) {
        for (; round <= rounds && start_ns + round * SLICE < source->due_ns; round++)
            play(round, round == rounds);
        spent -= pl_clock(CLOCK_THREAD_CPUTIME_ID);
        source->ops->serve(source, source->due_ns);
        spent += pl_clock(CLOCK_THREAD_CPUTIME_ID);
    }
    pl_file_read(status, sizeof(status), "/proc/self/status");
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %ld\n", rounds * cpu_count, right, born,
           spent, strtol(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10));
    pl_source_close(source);
    pmulua_session_free(session);
    return 0;
}
