/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/region_calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* How far a return moves the stack pointer from where the entry had it. */
#if defined(__x86_64__)
#define RETURN_ADDRESS 8
#else
#define RETURN_ADDRESS 0
#endif

struct path {
    struct pl_identity *who;
    struct path *children[PL_MOST_FUNCTIONS], *next;
    char text[];
};

struct thread {
    uint64_t sums[PMULUA_M_VALUES], mixes;
    uint64_t skipped_stack; /* of the outermost open call that was left out, or 0 */
    struct frame {
        size_t function;
        struct path *path;
        uint64_t stack, mixes, losses, sums[PMULUA_M_VALUES];
    } frames[PMULUA_M_DEPTH];
    size_t depth, path_count;
    struct path *roots[PL_MOST_FUNCTIONS], *paths;
};

static void free_thread(struct pl_calls *calls, struct thread *thread, uint64_t time)
{
    for (struct path *path = thread->paths, *next; path; path = next) {
        next = path->next;
        if (path->who)
            calls->release(calls->context, path->who, time);
        free(path);
    }
    free(thread);
}

static struct path *path_of(const struct pl_calls *calls, struct thread *thread, size_t function)
{
    struct path *parent = thread->depth ? thread->frames[thread->depth - 1].path : NULL;
    struct path **path = parent ? &parent->children[function] : &thread->roots[function];

    if (*path || thread->path_count == PMULUA_M_REGIONS)
        return *path;
    const char *name = pl_function_name(calls->board->functions.items[function]);
    size_t size = (parent ? strlen(parent->text) + 1 : 0) + strlen(name) + 1;
    if (!(*path = calloc(1, sizeof(**path) + size)))
        return NULL;
    snprintf((*path)->text, size, "%s%s%s", parent ? parent->text : "", parent ? "/" : "", name);
    (*path)->next = thread->paths;
    thread->path_count++;
    return thread->paths = *path;
}

/* Calls whose stack has been given up, as by longjmp, will never return. */
static void unwind(struct pl_calls *calls, struct thread *thread, uint64_t stack)
{
    for (; thread->depth && thread->frames[thread->depth - 1].stack < stack; thread->depth--)
        calls->unended++;
}

static void enter(struct pl_calls *calls, struct thread *thread, const struct pl_step *step)
{
    unwind(calls, thread, step->stack);
    /* One stack pointer for two calls is a tail call, unless that function has begun there anew. */
    for (size_t i = thread->depth; i-- > 0 && thread->frames[i].stack == step->stack;) {
        if (thread->frames[i].function != step->function)
            continue;
        calls->unended += thread->depth - i;
        thread->depth = i;
    }
    /* Inside a call that was left out, its children would get the wrong path. */
    bool inside = step->stack < thread->skipped_stack;
    struct path *path =
        !inside && thread->depth < PMULUA_M_DEPTH ? path_of(calls, thread, step->function) : NULL;
    if (!inside)
        thread->skipped_stack = path ? 0 : step->stack;
    if (!path) {
        calls->past_limit++;
        calls->lost(calls->context, step->time);
        return;
    }
    struct frame *frame = &thread->frames[thread->depth++];
    *frame =
        (struct frame){step->function, path, step->stack, thread->mixes, .losses = calls->losses};
    memcpy(frame->sums, thread->sums, sizeof(frame->sums));
}

static void leave(struct pl_calls *calls, struct thread *thread, const struct pl_step *step)
{
    uint64_t tally[PMULUA_M_FIRST + PMULUA_M_EACH * PMULUA_M_VALUES] = {1, 1};
    uint64_t stack = step->stack - RETURN_ADDRESS;

    if (stack >= thread->skipped_stack)
        thread->skipped_stack = 0;
    unwind(calls, thread, stack);
    const struct frame *frame = thread->depth ? &thread->frames[thread->depth - 1] : NULL;
    if (!frame || frame->stack != stack || frame->function != step->function)
        return;
    thread->depth--;
    if (frame->losses != calls->losses) {
        calls->lost(calls->context, step->time);
        return;
    }
    for (size_t i = 0; i <= calls->board->counters; i++) {
        for (size_t word = 0; word < PMULUA_M_EACH; word++)
            tally[PMULUA_M_FIRST + PMULUA_M_EACH * i + word] = thread->sums[i] - frame->sums[i];
    }
    calls->ended(calls->context, step, frame->path->text, &frame->path->who, tally,
                 frame->mixes != thread->mixes ? PL_PARTIAL : 0);
}

static bool is_ours(const struct pl_calls *calls, int pid)
{
    return pid == calls->command_pid || pl_map_find_id(&calls->descendants, (uint64_t)pid);
}

/* A pid stays until a stranger's child takes it. */
static void note_fork(struct pl_calls *calls, const struct pl_step *step)
{
    bool ours = is_ours(calls, step->parent);

    if (step->pid != step->tid || ours == is_ours(calls, step->pid))
        return;
    if (!ours)
        pl_map_remove_id(&calls->descendants, (uint64_t)step->pid);
    else if (pl_map_add_id(&calls->descendants, (uint64_t)step->pid, calls))
        calls->lost(calls->context, step->time);
}

static void note_loss(struct pl_calls *calls, uint64_t time)
{
    calls->losses++;
    calls->lost(calls->context, time);
}

static struct thread *add_thread(struct pl_calls *calls, const struct pl_step *step)
{
    struct thread *thread = calloc(1, sizeof(*thread));

    if (thread && !pl_map_add_id(&calls->threads, (uint64_t)step->tid, thread))
        return thread;
    free(thread);
    note_loss(calls, step->time);
    return NULL;
}

void pl_calls_take(void *context, const struct pl_step *step)
{
    struct pl_calls *calls = context;
    struct thread *thread = pl_map_find_id(&calls->threads, (uint64_t)step->tid);

    if (step->kind == PL_STEP_LOST)
        note_loss(calls, step->time);
    else if (step->kind == PL_STEP_FORK)
        note_fork(calls, step);
    else if (!thread && step->kind == PL_STEP_ENTER && is_ours(calls, step->pid))
        thread = add_thread(calls, step);
    if (!thread || step->kind == PL_STEP_LOST || step->kind == PL_STEP_FORK)
        return;
    for (size_t i = 0; i <= calls->board->counters; i++)
        thread->sums[i] += step->values[i];
    thread->mixes += step->mixed;
    if (step->kind == PL_STEP_ENTER) {
        calls->entries++;
        enter(calls, thread, step);
    } else if (step->kind == PL_STEP_RETURN) {
        leave(calls, thread, step);
    } else if (step->kind == PL_STEP_END) {
        calls->unended += thread->depth;
        pl_map_remove_id(&calls->threads, (uint64_t)step->tid);
        free_thread(calls, thread, step->time);
    }
}

void pl_calls_report(const struct pl_calls *calls, uint64_t cost_ns, const struct pl_log *log,
                     const char *watch)
{
    char cost[100] = "";

    if (cost_ns)
        snprintf(cost, sizeof(cost),
                 ", which added about %" PRIu64 " ns to each, and %" PRIu64 " us in all", cost_ns,
                 cost_ns * calls->entries / 1000);
    pl_log(log, PMULUA_INFO, "%s: %" PRIu64 " calls were probed%s", watch, calls->entries, cost);
    if (calls->past_limit)
        pl_log(log, PMULUA_WARNING,
               "%s: probed calls left out, past %d deep or %d regions in a thread: %" PRIu64, watch,
               PMULUA_M_DEPTH, PMULUA_M_REGIONS, calls->past_limit);
    if (calls->unended)
        pl_log(log, PMULUA_WARNING,
               "%s: probed calls left out because they never returned: %" PRIu64, watch,
               calls->unended);
    if (calls->losses)
        pl_log(log, PMULUA_WARNING,
               "%s: some of the probes' samples were lost, and their calls are left out; probe "
               "functions that are called less often",
               watch);
}

void pl_calls_clear(struct pl_calls *calls)
{
    struct thread *thread;

    PL_MAP_EACH(thread, &calls->threads)
        free_thread(calls, thread, 0);
    pl_map_clear(&calls->threads, NULL);
    pl_map_clear(&calls->descendants, NULL);
}
