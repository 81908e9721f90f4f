/* SPDX-License-Identifier: GPL-2.0-only */
#include "hot.h"

#include <stdlib.h>
#include <sys/utsname.h>

struct reader {
    struct hot *hot;
    const struct cli_selection *selection;
    struct cli_selection until; /* only its --to */
    struct utsname here;
    struct pl_map modules; /* by the tape's id and the track */
    hot_fn *take;
    void *context;
    bool failed;
};

static struct symbols_module *module_of(struct reader *reader, const struct pl_track *track,
                                        const struct pl_module *stored)
{
    const uint64_t key[] = {stored->id, track->index};
    struct symbols_module *module = pl_map_find(&reader->modules, key, sizeof(key));
    struct symbols *symbols = &reader->hot->symbols;
    const struct pl_run *run = track->run;

    if (module)
        return module;
    /* A file's age says nothing of another machine's. */
    uint64_t unix_ns =
        strcmp(run->machine.host, reader->here.nodename) ? 0 : run->clocks.realtime_ns;
    module = stored->kind == PL_MODULE_FILE
                 ? symbols_module(symbols, stored->path, stored->build_id, unix_ns)
                 : symbols_virtual(symbols, stored->path);
    return module && !pl_map_add(&reader->modules, key, sizeof(key), module) ? module : NULL;
}

static const struct symbols_line *line_of(struct reader *reader, const struct pl_track *track,
                                          const struct pl_frame *frame)
{
    struct symbols_module *module = module_of(reader, track, frame->module);

    if (!module)
        return NULL;
    if (frame->module->kind == PL_MODULE_FILE)
        return symbols_at(module, frame->offset);
    return symbols_named(module, frame->symbol);
}

static struct hot_stack *stack_of(struct reader *reader, struct hot_profile *profile,
                                  const struct pl_hit *hit)
{
    struct hot_stack *stack = pl_map_find_id(&profile->stacks, hit->stack);

    if (stack || !(stack = calloc(1, sizeof(*stack) + hit->depth * sizeof(stack->lines[0]))))
        return stack;
    while (stack->depth < hit->depth && (stack->lines[stack->depth] = line_of(
                                             reader, profile->track, &hit->frames[stack->depth])))
        stack->depth++;
    if (stack->depth == hit->depth && !pl_map_add_id(&profile->stacks, hit->stack, stack))
        return stack;
    free(stack);
    return NULL;
}

static const char *row_name_of(const struct hot_profile *profile, const struct pl_hit *hit)
{
    const struct pl_identity *cgroup = pl_map_find_id(&profile->cgroups, hit->key);

    return cgroup ? cgroup->name : profile->track->schema.per == PL_PER_THREAD ? hit->thread : NULL;
}

static bool note_resumption(struct hot_profile *profile, int cpu, uint64_t mono_ns)
{
    if (pl_map_find_id(&profile->resumed, (uint64_t)cpu))
        return true;
    uint64_t *time = malloc(sizeof(*time));
    if (time && !pl_map_add_id(&profile->resumed, (uint64_t)cpu, time)) {
        *time = mono_ns;
        return true;
    }
    free(time);
    return false;
}

/* A loss is told at its end, which may be after the range. It began at its CPU's last sample. */
static bool reaches_back(const struct hot_profile *profile, const struct pl_hit *hit)
{
    const uint64_t *resumed = pl_map_find_id(&profile->resumed, (uint64_t)hit->cpu);

    return hit->kind == PL_HIT_LOST && (!resumed || hit->mono_ns <= *resumed);
}

static bool take_hit(struct reader *reader, struct hot_profile *profile, const struct pl_hit *hit)
{
    const struct cli_selection *selection = reader->selection;
    const struct pl_run *run = profile->track->run;
    bool within = cli_selection_has_moment(selection, run, hit->mono_ns, hit->unix_ns);
    bool after = !cli_selection_has_moment(&reader->until, run, hit->mono_ns, hit->unix_ns);
    struct hot_sample sample = {.hit = hit};

    if (hit->kind != PL_HIT_SAMPLE) {
        if (!within && !(after && reaches_back(profile, hit)))
            return true;
        profile->throttles += hit->kind == PL_HIT_THROTTLED;
        profile->gaps += hit->kind == PL_HIT_LOST;
        profile->lost += hit->kind == PL_HIT_LOST ? hit->weight : 0;
    } else {
        if (!within || !hit->depth)
            return !after || (note_resumption(profile, hit->cpu, hit->mono_ns) &&
                              note_resumption(profile, -1, hit->mono_ns));
        sample.row_name = row_name_of(profile, hit);
        if (!cli_selection_has_name(selection, hit->pid, hit->process) &&
            !(sample.row_name && cli_selection_has_name(selection, hit->pid, sample.row_name)))
            return true;
        struct hot_stack *stack = stack_of(reader, profile, hit);
        if (!stack)
            return false;
        hot_sum_add(&stack->sum, hit->weight);
        hot_sum_add(&profile->sum, hit->weight);
        profile->exact += hit->exact;
        sample.stack = stack;
    }
    return !reader->take || reader->take(reader->context, profile, &sample);
}

static bool on_hit(void *context, const struct pl_track *track, const struct pl_hit *hit)
{
    struct reader *reader = context;

    reader->failed = !take_hit(reader, &reader->hot->profiles[track->index], hit);
    return !reader->failed;
}

static bool is_by_cgroup(const struct pl_track *track)
{
    return track->profile.is_profile && track->schema.per == PL_PER_CGROUP;
}

/* A sample has only the key of its cgroup's rows. */
static int learn_cgroups(struct hot *hot, struct pl_tape *tape, struct pl_error *error)
{
    struct pl_entry entry;
    int result = tape->ops->rewind(tape, error);

    while (result >= 0 && (result = tape->ops->next(tape, &entry, error)) > 0) {
        if (entry.kind != PL_ENTRY_BATCH || !is_by_cgroup(entry.track))
            continue;
        struct pl_map *cgroups = &hot->profiles[entry.track->index].cgroups;
        for (size_t i = 0; i < entry.batch->count; i++) {
            struct pl_identity *who = pl_batch_at(entry.batch, i)->who, *held = NULL;

            if (pl_map_find_id(cgroups, who->key))
                continue;
            if (pl_map_add_id(cgroups, who->key, who))
                return pl_no_memory(error);
            pl_identity_assign(&held, who);
        }
    }
    return result ? result : tape->ops->rewind(tape, error);
}

int hot_read(struct hot *hot, struct pl_tape *tape, const struct cli_selection *selection,
             hot_fn *take, void *context, struct pl_error *error)
{
    struct reader reader = {
        hot, selection, {.to = selection->to}, .take = take, .context = context};
    bool any = false, by_cgroup = false;

    for (size_t i = 0; i < tape->track_count; i++) {
        any |= tape->tracks[i]->profile.is_profile;
        by_cgroup |= is_by_cgroup(tape->tracks[i]);
    }
    if (!any || !tape->ops->hits)
        return 0;
    if (!(hot->profiles = calloc(tape->track_count, sizeof(*hot->profiles))))
        return pl_no_memory(error);
    for (; hot->count < tape->track_count; hot->count++)
        hot->profiles[hot->count].track = tape->tracks[hot->count];
    uname(&reader.here);
    int result = by_cgroup ? learn_cgroups(hot, tape, error) : 0;
    if (!result)
        result = tape->ops->hits(tape, on_hit, &reader, error);
    pl_map_clear(&reader.modules, NULL);
    return reader.failed ? pl_no_memory(error) : result;
}

void hot_clear(struct hot *hot)
{
    for (size_t i = 0; i < hot->count; i++) {
        pl_map_clear(&hot->profiles[i].stacks, free);
        pl_map_clear(&hot->profiles[i].cgroups, pl_identity_drop_value);
        pl_map_clear(&hot->profiles[i].resumed, free);
    }
    free(hot->profiles);
    symbols_clear(&hot->symbols);
    *hot = (struct hot){0};
}
