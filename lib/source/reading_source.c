/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/reading_source.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/view.h"
#include "source/reading_book.h"
#include "source/reading_thread.h"

/* How long a batch waits for the round at its end. After that, the bytes go to a later one. */
#define PATIENCE (250 * PL_MS)
#define PROMPT_PATIENCE (20 * PL_MS)
#define SHORTEST_WAIT (300 * PL_US)
/* Notes are added up this often, so that a long interval does not hoard them. */
#define LONGEST_SLEEP (300 * PL_MS)

struct wrapper {
    struct pl_source source;
    struct pl_source *engine;
    struct pl_reader *reader;
    struct pl_book *book;
    struct pl_notes notes;
    struct pl_reader_progress progress;
    struct pl_batch *first, *last; /* those that wait */
    uint64_t edge_ns;              /* the next batch to be passed on ends no sooner */
    bool finishing;
};

static bool must_wait(struct wrapper *wrapper, const struct pl_batch *batch, uint64_t now)
{
    uint64_t patience = wrapper->source.config.prompt ? PROMPT_PATIENCE : PATIENCE;

    if (!wrapper->finishing && now >= batch->queued_ns + patience)
        return false;
    if (wrapper->progress.next_ns <= batch->end_ns)
        return true;
    if (wrapper->progress.began_ns >= batch->end_ns || !pl_book_awaits_exit(wrapper->book, batch))
        return false;
    pl_reader_hurry(wrapper->reader);
    return true;
}

bool pl_readings_have_bytes(const struct pl_source_config *config)
{
    return config->plan->readings & ~(1U << PL_OS_RSS);
}

/* An engine leaves times in columns that are not its own. */
static void wipe(const struct pl_plan *plan, const struct pl_batch *batch)
{
    for (size_t i = 0; i < batch->events; i++) {
        for (size_t r = 0; plan->columns[i].origin == PL_FROM_PROC && r < batch->count; r++)
            pl_batch_at(batch, r)->readings[i] = (struct pl_reading){0};
    }
}

/* A budget's account ends with its process, so that news waits for the process's last bytes. */
static void take_peek(void *context, struct pl_batch *batch)
{
    const struct pl_source_config *config = &((struct wrapper *)context)->source.config;

    wipe(config->plan, batch);
    for (size_t r = 0; pl_readings_have_bytes(config) && r < batch->count; r++)
        pl_batch_at(batch, r)->flags &= ~(unsigned)(PL_EXIT | PL_GONE);
    config->peek(config->context, batch);
}

/* Budgets see nothing but peeks. */
static void peek_at_bytes(const struct pl_source *source, const struct pl_batch *batch)
{
    struct pl_peek peek = {.events = batch->events};
    struct pl_reading readings[PL_MAX_EVENTS];

    for (size_t r = 0; r < batch->count; r++) {
        const struct pl_row *row = pl_batch_at(batch, r);

        for (size_t i = 0; i < batch->events; i++)
            readings[i] =
                pl_reading_is_os(&row->readings[i]) ? row->readings[i] : (struct pl_reading){0};
        pl_peek_add(&peek, row->who, readings, row->flags & (PL_EXIT | PL_GONE));
    }
    pl_source_peek(source, &peek, pl_now());
}

static void pass_on_first(struct wrapper *wrapper)
{
    const struct pl_source_config *config = &wrapper->source.config;
    struct pl_batch *batch = wrapper->first;

    wrapper->first = batch->next;
    if (batch->end_ns >= wrapper->edge_ns)
        wrapper->edge_ns +=
            pl_next_multiple(batch->end_ns - wrapper->edge_ns, config->spec->every_ns);
    wipe(config->plan, batch);
    pl_book_write(wrapper->book, batch, &wrapper->notes);
    if (config->peek && pl_readings_have_bytes(config))
        peek_at_bytes(&wrapper->source, batch);
    config->emit(config->context, batch);
}

static void pass_on(struct wrapper *wrapper, uint64_t now)
{
    wrapper->progress = pl_reader_take(wrapper->reader, &wrapper->notes);
    /* At the end the newest is kept back, since it may be the last and take all that is left. */
    while (wrapper->first && !(wrapper->finishing && wrapper->first == wrapper->last)) {
        pl_book_enter(wrapper->book, &wrapper->notes, wrapper->first->end_ns);
        if (must_wait(wrapper, wrapper->first, now))
            return;
        pass_on_first(wrapper);
    }
    if (!wrapper->first)
        pl_book_enter(wrapper->book, &wrapper->notes, wrapper->edge_ns);
}

static void take_batch(void *context, struct pl_batch *batch)
{
    struct wrapper *wrapper = context;

    batch->next = NULL;
    batch->queued_ns = pl_now();
    *(wrapper->first ? &wrapper->last->next : &wrapper->first) = batch;
    wrapper->last = batch;
    pass_on(wrapper, batch->queued_ns);
}

static void schedule(struct wrapper *wrapper, uint64_t now)
{
    struct pl_source *source = &wrapper->source;
    uint64_t sleep = wrapper->first
                         ? MAX(SHORTEST_WAIT, pl_minus(now, wrapper->first->queued_ns) / 2)
                         : LONGEST_SLEEP;

    source->due_ns = MIN(wrapper->engine->due_ns, now + sleep);
    source->over =
        source->config.plan->method == PL_BY_PROC ? wrapper->progress.over : wrapper->engine->over;
}

static int open_wrapper(struct pl_source *source, struct pl_error *error)
{
    struct wrapper *wrapper = (struct wrapper *)source;
    struct pl_source_config config = source->config;

    STAILQ_INIT(&wrapper->notes);
    config.bare = true;
    config.announce = true; /* a sleeping process needs an identity for its level */
    config.emit = take_batch;
    config.peek = config.peek ? take_peek : NULL;
    config.context = wrapper;
    int result = pl_source_open(&config, &wrapper->engine, error);
    if (result)
        return result;
    source->fd = wrapper->engine->fd;
    wrapper->book = pl_book_new(&source->config);
    return wrapper->book ? pl_reader_new(&source->config, &wrapper->reader, error)
                         : pl_no_memory(error);
}

static void start_rounds(struct wrapper *wrapper, uint64_t now)
{
    const struct pl_source *source = &wrapper->source;
    uint64_t every = source->config.spec->every_ns;
    /* The task engine's intervals run from its start; the others' are on the clock's grid. */
    uint64_t origin = source->config.plan->method == PL_BY_TASK ? now : 0;

    wrapper->edge_ns = origin + pl_next_multiple(now - origin, every);
    pl_reader_begin(wrapper->reader, now, origin);
    wrapper->progress = pl_reader_take(wrapper->reader, &wrapper->notes);
    pl_book_enter(wrapper->book, &wrapper->notes, now);
    pl_book_restart(wrapper->book);
    schedule(wrapper, now);
}

static void begin(struct pl_source *source, uint64_t now)
{
    struct wrapper *wrapper = (struct wrapper *)source;

    wrapper->engine->ops->begin(wrapper->engine, now);
    start_rounds(wrapper, now);
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct wrapper *wrapper = (struct wrapper *)source;

    wrapper->engine->ops->restart(wrapper->engine, now);
    while (wrapper->first)
        pass_on_first(wrapper);
    start_rounds(wrapper, now);
}

static void serve(struct pl_source *source, uint64_t now)
{
    struct wrapper *wrapper = (struct wrapper *)source;
    struct pl_source *engine = wrapper->engine;

    /* Its descriptor may have been readable, and asking again would lose a ring's wake-up. */
    if (now >= engine->due_ns || engine->fd >= 0)
        engine->ops->serve(engine, now);
    now = pl_now();
    pass_on(wrapper, now);
    schedule(wrapper, now);
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    struct wrapper *wrapper = (struct wrapper *)source;

    /* The engine first, so that the last round finds every exit that the engine does. */
    wrapper->finishing = true;
    wrapper->engine->ops->finish(wrapper->engine, end_ns);
    pl_reader_finish(wrapper->reader);
    pass_on(wrapper, pl_now());
    pl_book_enter(wrapper->book, &wrapper->notes, PL_NEVER);
    if (wrapper->first)
        pass_on_first(wrapper);
}

static void close_wrapper(struct pl_source *source)
{
    struct wrapper *wrapper = (struct wrapper *)source;

    pl_reader_free(wrapper->reader);
    pl_source_close(wrapper->engine);
    pl_book_free(wrapper->book);
    pl_notes_clear(&wrapper->notes);
    for (struct pl_batch *batch; (batch = wrapper->first);) {
        wrapper->first = batch->next;
        pl_batch_free(batch);
    }
}

const struct pl_source_ops pl_reading_source = {
    .size = sizeof(struct wrapper),
    .open = open_wrapper,
    .begin = begin,
    .serve = serve,
    .restart = restart,
    .finish = finish,
    .close = close_wrapper,
};
