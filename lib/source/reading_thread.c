/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/reading_thread.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "base/thread.h"
#include "source/reading_machine.h"
#include "source/reading_tasks.h"

/* Within long intervals too, or short processes would come and go unseen. */
#define TASKS_PERIOD (100 * PL_MS)
enum {
    CORE_SHARE = 5 /* however many processes there are, it takes no more than a fifth of a core */
};

struct pl_reader {
    struct pl_tasks *tasks; /* or NULL for the machine */
    struct pl_machine machine;
    uint64_t period_ns; /* a whole number of intervals */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* guards the rest, and is never held while /proc is read */
    pthread_cond_t changed;
    struct pl_notes notes;
    struct pl_reader_progress progress;
    uint64_t phase_ns, last_ns;
    int shortage; /* of its own thread, for the sampler to take */
    bool hurried, stopping;
    bool busy; /* with a round, which at a start is the caller's */
};

/* The last end of a period at or before `time`. */
static uint64_t edge_before(const struct pl_reader *reader, uint64_t time)
{
    return pl_minus(time, (time + reader->period_ns - reader->phase_ns) % reader->period_ns);
}

static uint64_t round_after(const struct pl_reader *reader, uint64_t time)
{
    uint64_t into = (time + reader->period_ns - reader->phase_ns) % reader->period_ns;
    uint64_t step = pl_next_multiple(into, TASKS_PERIOD);

    if (!reader->tasks || step + PL_OS_PERIOD > reader->period_ns)
        step = reader->period_ns;
    return time + step - into;
}

/* Takes and leaves the lock. With `baseline`, only levels are kept. */
static void take_round(struct pl_reader *reader, uint64_t time, unsigned flags, bool baseline)
{
    struct pl_notes notes = STAILQ_HEAD_INITIALIZER(notes);
    uint64_t began = pl_now();
    bool last = reader->stopping;
    struct pl_note *note;

    reader->busy = true;
    pthread_mutex_unlock(&reader->lock);
    if (reader->tasks)
        pl_tasks_read(reader->tasks, &notes, began, last);
    else
        pl_machine_read(&reader->machine, &notes);
    STAILQ_FOREACH(note, &notes, link)
    {
        note->time_ns = time;
        note->flags &= baseline ? ~(unsigned)PL_RAN : ~0U;
        for (size_t kind = PL_OS_RSS + 1; kind < PL_OS_KINDS; kind++) {
            note->values[kind] = baseline ? 0 : note->values[kind];
            note->flags |= note->values[kind] ? flags : 0;
        }
    }
    pthread_mutex_lock(&reader->lock);
    reader->busy = false;
    pthread_cond_broadcast(&reader->changed);
    STAILQ_CONCAT(&reader->notes, &notes);
    reader->progress.began_ns = began;
    reader->progress.over = reader->tasks && pl_tasks_over(reader->tasks);
}

static void *run(void *argument)
{
    struct pl_reader *reader = argument;
    uint64_t rested = 0;

    pthread_mutex_lock(&reader->lock);
    while (!reader->stopping) {
        uint64_t next = reader->progress.next_ns, last = reader->last_ns, now = pl_now();
        uint64_t due = reader->hurried ? MIN(next, MAX(last + PL_OS_PERIOD, rested)) : next;

        if (now < due) {
            pl_cond_wait_until(&reader->changed, &reader->lock, due);
            continue;
        }
        /* A round that is a little late still closes the interval that it was meant for. */
        uint64_t time = now < next ? now : MAX(next, edge_before(reader, now));
        uint64_t cpu = pl_clock(CLOCK_THREAD_CPUTIME_ID);
        bool skipped = edge_before(reader, time - 1) > last;

        reader->hurried = false;
        take_round(reader, time, skipped ? PL_LATE : 0, false);
        reader->shortage = reader->shortage ? reader->shortage : pl_shortage_take();
        reader->last_ns = time;
        rested = time + (pl_clock(CLOCK_THREAD_CPUTIME_ID) - cpu) * CORE_SHARE;
        if (time >= reader->progress.next_ns)
            reader->progress.next_ns = round_after(reader, rested);
    }
    pthread_mutex_unlock(&reader->lock);
    return NULL;
}

int pl_reader_new(const struct pl_source_config *config, struct pl_reader **out,
                  struct pl_error *error)
{
    struct pl_reader *reader = *out = calloc(1, sizeof(*reader));
    int result = 0;

    if (!reader)
        return pl_no_memory(error);
    pthread_mutex_init(&reader->lock, NULL);
    pl_cond_init(&reader->changed);
    STAILQ_INIT(&reader->notes);
    reader->machine.kinds = config->plan->readings;
    reader->period_ns = pl_next_multiple(PL_OS_PERIOD - 1, config->spec->every_ns);
    reader->progress.next_ns = PL_NEVER;
    if (!pl_plan_is_machine(config->spec))
        result = pl_tasks_new(config, &reader->tasks, error);
    if (result)
        return result;
    /* The first round opens every file, so the start has only to read those that ran since. */
    pthread_mutex_lock(&reader->lock);
    take_round(reader, 0, 0, true);
    pthread_mutex_unlock(&reader->lock);
    result = pl_thread_start(&reader->thread, "pmulua-proc", run, reader, error);
    reader->has_thread = !result;
    return result;
}

void pl_reader_begin(struct pl_reader *reader, uint64_t now, uint64_t edge_ns)
{
    pthread_mutex_lock(&reader->lock);
    reader->progress.next_ns = PL_NEVER;
    reader->hurried = false;
    while (reader->busy)
        pthread_cond_wait(&reader->changed, &reader->lock);
    take_round(reader, now, 0, true);
    reader->last_ns = now;
    reader->phase_ns = edge_ns % reader->period_ns;
    reader->progress.next_ns = round_after(reader, now);
    pthread_mutex_unlock(&reader->lock);
}

struct pl_reader_progress pl_reader_take(struct pl_reader *reader, struct pl_notes *notes)
{
    pthread_mutex_lock(&reader->lock);
    struct pl_reader_progress progress = reader->progress;
    STAILQ_CONCAT(notes, &reader->notes);
    pl_shortage_note(reader->shortage);
    reader->shortage = 0;
    pthread_mutex_unlock(&reader->lock);
    return progress;
}

static void ask(struct pl_reader *reader, bool *request)
{
    pthread_mutex_lock(&reader->lock);
    *request = true;
    pthread_cond_signal(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
}

void pl_reader_hurry(struct pl_reader *reader)
{
    ask(reader, &reader->hurried);
}

static void stop(struct pl_reader *reader)
{
    ask(reader, &reader->stopping);
    if (reader->has_thread)
        pthread_join(reader->thread, NULL);
    reader->has_thread = false;
}

void pl_reader_finish(struct pl_reader *reader)
{
    stop(reader);
    pthread_mutex_lock(&reader->lock);
    take_round(reader, pl_now(), 0, false);
    reader->progress.next_ns = reader->progress.began_ns = PL_NEVER;
    pthread_mutex_unlock(&reader->lock);
}

void pl_reader_free(struct pl_reader *reader)
{
    if (!reader)
        return;
    stop(reader);
    pl_notes_clear(&reader->notes);
    pl_tasks_free(reader->tasks);
    pl_machine_clear(&reader->machine);
    pthread_cond_destroy(&reader->changed);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}
