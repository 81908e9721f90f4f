/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes a track's batches to a watch: between its start and its stop, and folded to its `every`. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "rule/roster.h"
#include "run/parts.h"
#include "run/replay_head.h"

/* How long a live run may take to obey a mark, a date or its duration. */
#define SAMPLER_LAG (100 * PL_MS)

void pl_head_free(struct pl_head *head)
{
    if (!head)
        return;
    pl_sieve_clear(&head->rows);
    pl_sieve_clear(&head->peeks);
    pl_batch_free(head->held);
    pl_wants_clear(&head->wants);
    for (size_t i = 0; i < head->tap_count; i++) {
        free(head->taps[i].name);
        free(head->taps[i].text);
    }
    free(head->taps);
    free(head->chosen);
    free(head->wiring.items);
    free(head);
}

static struct pl_replay *replay_of(const struct pl_head *head)
{
    return head->watch->session->replay;
}

static void tell_of_filters(const struct pl_head *head)
{
    const struct pl_watch_spec *spec = &head->watch->spec;
    struct pl_buf keys = {0};
    /* Its own track has been through them already, unless the script has changed. */
    bool expected =
        head->own && head->track->schema.per == spec->per &&
        (pl_track_is_text(head->track) || head->track->scope == pl_scope_of(&spec->target));

    pl_track_list_unfiltered(head->track, &spec->target, &keys);
    if (keys.size && pl_buf_text(&keys))
        pl_replay_tell(replay_of(head), expected ? PMULUA_INFO : PMULUA_WARNING,
                       "%s: the rows of the file cannot be filtered by %s, so that is left aside",
                       spec->name, keys.data);
    pl_buf_free(&keys);
}

/* The state of alerts belongs to one run, and what the script keeps belongs to all. */
static int begin_run(struct pl_head *head, struct pl_error *error)
{
    struct pl_watch *watch = head->watch;
    uint64_t first_key = (uint64_t)(replay_of(head)->epoch - 1) << 40;
    int result = 0;

    for (size_t i = 0; !result && watch->stats.intervals && i < watch->rule_count; i++)
        result = pl_rule_renew(watch->rules[i], error);
    pl_roster_clear(&watch->roster);
    pl_roster_clear(&watch->arrivals);
    pl_sieve_clear(&head->rows);
    pl_sieve_clear(&head->peeks);
    head->rows = (struct pl_sieve){&watch->spec, first_key, .most = watch->spec.max_series};
    head->peeks = (struct pl_sieve){&watch->spec, first_key, .most = SIZE_MAX};
    head->last = (struct pl_batch){0};
    head->slot_shift = 0;
    head->started = head->over = false;
    return result;
}

int pl_head_mount(struct pl_head *head, const struct pl_track *track, struct pl_error *error)
{
    struct pl_watch *watch = head->watch;
    struct pl_replay *replay = replay_of(head);

    head->track = track;
    head->own = pl_head_owns(head, track);
    int result = track ? pl_head_wire(head, error) : 0;
    if (result || !track)
        return result;
    if (!head->wiring.count || !pl_track_gives(track, watch->spec.per)) {
        pl_replay_tell(replay, PMULUA_WARNING, "%s: %s has %s, so it is passed over",
                       watch->spec.name, replay->reel->path,
                       head->wiring.count ? "rows of another kind" : "none of its events");
        head->track = NULL;
        return 0;
    }
    if (head->epoch != replay->epoch)
        result = begin_run(head, error);
    head->rebase = head->last.end_ns && pl_track_is_text(track);
    /* Only the cpu engine misses no start of a process. */
    watch->plan.method = strcmp(track->engine, "cpu") ? PL_BY_TASK : PL_BY_SWITCH;
    pl_head_pace(head);
    pl_sieve_mount(&head->rows, track, &head->wiring);
    pl_sieve_mount(&head->peeks, track, &head->wiring);
    tell_of_filters(head);
    return result;
}

/* Whether the live run had this very budget, and so left the peeks at which it spoke. */
static bool was_peeked(const struct pl_head *head, const struct pl_rule *rule)
{
    const struct pl_track *track = head->track;
    struct pl_limit ours = pl_rule_limit(rule);
    struct pl_found found = {0};

    for (size_t i = 0; i < head->tap_count; i++) {
        const struct pl_tap *tap = &head->taps[i];

        if (tap->first == head->watch->schema.columns[rule->column].first)
            pl_track_find(track, &(struct pl_want){tap->name, tap->text}, &found);
    }
    if (!found.column || found.count != found.column->parts ||
        track->schema.per != head->watch->spec.per ||
        (track->schema.per == PL_PER_CGROUP && !head->own))
        return false;
    for (size_t i = 0; i < track->limit_count; i++) {
        const struct pl_limit *limit = &track->limits[i];

        if (limit->kind == PL_LIMIT_BUDGET && limit->value == ours.value && limit->metric &&
            !strcmp(limit->metric, found.column->name))
            return true;
    }
    return false;
}

static void choose_diets(struct pl_head *head, bool whole)
{
    const struct pl_watch *watch = head->watch;

    head->takes_peeks = head->takes_steps = false;
    for (size_t i = 0; i < watch->rule_count; i++) {
        struct pl_rule *rule = watch->rules[i];

        if (!rule->budget)
            continue;
        rule->unpeeked = !whole || !was_peeked(head, rule);
        *(rule->unpeeked ? &head->takes_steps : &head->takes_peeks) = true;
    }
}

static bool has_functions(const struct pl_watch *watch)
{
    bool any = watch->spec.on_row || watch->spec.on_interval;

    for (size_t i = 0; i < watch->action_count; i++)
        any |= watch->actions[i]->function != 0;
    return any;
}

static bool mark_may_come(const struct pl_head *head, const char *name)
{
    const struct pmulua_session *session = head->watch->session;
    bool scripted = session->timer_count || session->cues.count;

    for (size_t i = 0; i < session->watch_count; i++)
        scripted |= session->watches[i] != head->watch && has_functions(session->watches[i]);
    return pl_reels_have_mark(session->replay, name) || (scripted && !head->own);
}

/* If only the watch that waited was recorded, its track is all that is left of the alert. */
static bool alert_may_come(const struct pl_head *head)
{
    const struct pmulua_session *session = head->watch->session;

    for (size_t w = 0; w < session->watch_count; w++) {
        const struct pl_watch *other = session->watches[w];
        bool reads = other != head->watch && other->head->track && (other->head->own || !head->own);

        for (size_t i = 0; reads && i < other->rule_count; i++) {
            if (pl_cue_matches(&head->watch->spec.start, &(struct pl_cue){.rule = other->rules[i]}))
                return true;
        }
    }
    return false;
}

static uint64_t time_of(const struct pl_trigger_spec *trigger, const struct pl_track *track)
{
    return trigger->unix_ns ? pl_minus(trigger->unix_ns, track->unix_offset_ns) : PL_NEVER;
}

void pl_head_arm(struct pl_head *head)
{
    const struct pl_watch_spec *spec = &head->watch->spec;
    struct pl_replay *replay = replay_of(head);
    const struct pl_track *track = head->track;

    if (!track || head->epoch == replay->epoch)
        return;
    head->epoch = replay->epoch;
    head->due_ns = head->stop_ns = PL_NEVER;
    pl_head_stop(head, time_of(&spec->stop, track), SAMPLER_LAG);
    pl_head_stop(head, replay->stop_ns, PL_REPLAY_LAG);
    choose_diets(head, true);
    head->start_ns = spec->start.given ? time_of(&spec->start, track) : 0;
    if (!spec->start.given)
        return;
    bool may_come = head->start_ns < track->end_ns || alert_may_come(head) ||
                    (spec->start.mark && mark_may_come(head, spec->start.mark));
    if ((may_come && !(head->own && spec->start.signal)) || !track->end_ns)
        return;
    head->start_ns = 0;
    pl_replay_tell(replay, head->own ? PMULUA_INFO : PMULUA_WARNING,
                   "%s: its start cannot come in this replay, so it takes the file from the "
                   "beginning",
                   spec->name);
}

void pl_head_stop(struct pl_head *head, uint64_t at_ns, uint64_t grace_ns)
{
    if (at_ns >= head->stop_ns)
        return;
    head->stop_ns = at_ns;
    head->grace_ns = grace_ns;
}

/* One cue does one thing to a watch, so that the same mark can start it and then stop it. */
void pl_head_cue(struct pl_head *head, const struct pl_cue *cue, bool recorded)
{
    const struct pl_watch_spec *spec = &head->watch->spec;
    uint64_t time = cue->mark.mono_ns;
    bool waiting = !head->started && time < head->start_ns;

    if (!head->track || !pl_cue_matches(waiting ? &spec->start : &spec->stop, cue))
        return;
    if (waiting)
        head->start_ns = time;
    else
        pl_head_stop(head, time, recorded ? SAMPLER_LAG : PL_REPLAY_LAG);
}

/* Where the live run was stopped just then, it went on until it had heard. */
static bool is_stopped(const struct pl_head *head, const struct pl_batch *batch)
{
    const struct pl_track *track = head->track;

    return batch->start_ns >= head->stop_ns && !(head->own && (track->end_flags & PL_STOPPED) &&
                                                 track->end_ns <= head->stop_ns + head->grace_ns);
}

/* An interval is never split, so it goes to the side of `due_ns` that has most of it. */
static bool is_overdue(const struct pl_head *head, const struct pl_batch *batch)
{
    const struct pl_track *track = head->track;

    return head->started &&
           batch->start_ns + (batch->end_ns - batch->start_ns) / 2 > head->due_ns &&
           !(head->own && batch->end_ns == track->end_ns &&
             (batch->start_ns < head->due_ns ||
              ((batch->flags & PL_SHORT) && batch->start_ns < head->due_ns + SAMPLER_LAG)));
}

static uint64_t slot_of(const struct pl_head *head, uint64_t slot)
{
    return head->slots_out == 1
               ? slot / head->slots_in
               : (uint64_t)floorl((long double)slot * (long double)head->slots_out /
                                  (long double)head->slots_in);
}

static void release(struct pl_head *head)
{
    struct pl_batch *batch = head->held;
    struct pl_watch *watch = head->watch;

    if (!batch)
        return;
    head->held = NULL;
    if (head->slots_out == 1 && batch->last_slot - batch->first_slot + 1 < head->slots_in)
        batch->flags |= PL_SHORT;
    uint64_t first = slot_of(head, batch->first_slot);
    batch->last_slot = MAX(first + 1, slot_of(head, batch->last_slot + 1)) - 1;
    batch->first_slot = first;
    if (pl_map_count(&watch->arrivals)) {
        pl_roster_fill(&watch->arrivals, batch);
        pl_roster_clear(&watch->arrivals);
    }
    replay_of(head)->now = (struct pl_moment){batch->end_ns + batch->unix_offset_ns, batch->end_ns};
    pl_replay_wait(watch);
    pl_rules_take(watch, batch);
}

/* Takes the step over. Its slots are the track's until it is released. */
static void fold(struct pl_head *head, struct pl_batch *step)
{
    /* A file that is rotated by size may leave some rows of its last interval to the next. */
    bool may_go_on = step->end_ns == head->track->end_ns && replay_of(head)->may_continue;
    bool ends = slot_of(head, step->last_slot + 1) > slot_of(head, step->first_slot);

    if (head->held && slot_of(head, step->first_slot) > slot_of(head, head->held->first_slot))
        release(head);
    if (head->held) {
        pl_batch_fold(head->held, step, SIZE_MAX);
        pl_batch_free(step);
    } else {
        head->held = step;
    }
    if (ends && !may_go_on)
        release(head);
}

static void end(struct pl_head *head)
{
    if (head->held && head->stop_ns <= head->last.end_ns)
        head->held->flags |= PL_STOPPED;
    release(head);
    head->over = true;
}

/* Each text file numbers its own slots. */
static void rebase(struct pl_head *head, const struct pl_batch *batch)
{
    uint64_t every = head->track->schema.every_ns;
    uint64_t slot = batch->end_ns == head->last.end_ns
                        ? head->last.first_slot
                        : head->last.last_slot + 1 +
                              (pl_minus(batch->start_ns, head->last.end_ns) + every / 2) / every;

    head->slot_shift = slot - batch->first_slot;
    head->rebase = false;
    if (head->held)
        head->held->flags &= ~(unsigned)PL_SHORT;
}

static struct pl_batch *sift(struct pl_head *head, struct pl_sieve *sieve,
                             const struct pl_batch *batch)
{
    struct pl_watch *watch = head->watch;
    bool overflowed = sieve->overflowed, blinded = sieve->blinded;
    struct pl_batch *step = pl_sieve_pass(sieve, batch);

    if (!step) {
        pl_replay_tell(replay_of(head), PMULUA_ERROR, "out of memory");
        watch->session->failed = true;
        return NULL;
    }
    if (sieve->overflowed && !overflowed)
        pl_replay_tell(replay_of(head), PMULUA_WARNING,
                       "%s: max_series is %u, so further identities fold into the row \"other\"",
                       watch->spec.name, watch->spec.max_series);
    if (sieve->blinded && !blinded)
        pl_replay_tell(replay_of(head), PMULUA_WARNING,
                       "%s: the file's row \"other\" is left out, though some of it may match",
                       watch->spec.name);
    step->flags &= ~(unsigned)PL_STOPPED;
    step->first_slot += head->slot_shift;
    step->last_slot += head->slot_shift;
    return step;
}

/* As live, a watch that names only pids ends with them. */
static bool has_outlived_its_pids(const struct pl_head *head)
{
    size_t pids = pl_target_pid_count(&head->watch->spec.target);

    return pids && head->rows.narrowed && !head->rows.matched && head->rows.exits >= pids;
}

void pl_head_take(struct pl_head *head, const struct pl_batch *batch)
{
    struct pl_watch *watch = head->watch;

    if (head->over)
        return;
    if (is_stopped(head, batch) || is_overdue(head, batch) || has_outlived_its_pids(head)) {
        end(head);
        return;
    }
    bool joins = head->rebase;
    if (joins)
        rebase(head, batch);
    struct pl_batch *step = sift(head, &head->rows, batch);
    if (!step)
        return;
    if (joins && batch->end_ns < head->track->end_ns) /* the edge of a piece has cut nothing */
        step->flags &= ~(unsigned)PL_SHORT;
    head->last = *step;
    if (!head->started && step->end_ns <= head->start_ns) {
        if (head->takes_peeks) /* they would count from before the start */
            choose_diets(head, false);
        pl_roster_learn(&watch->arrivals, step);
        pl_batch_free(step);
        return;
    }
    if (!head->started && watch->spec.duration_ns)
        head->due_ns = MAX(head->start_ns, step->start_ns) + watch->spec.duration_ns;
    if (!head->started && watch->totals->end_ns) /* their duration is that of all runs together */
        watch->totals->start_ns += step->start_ns - watch->totals->end_ns;
    head->started = true;
    if (head->takes_steps)
        pl_alerts_peek(watch, step, true);
    fold(head, step);
}

void pl_head_peek(struct pl_head *head, const struct pl_batch *peek)
{
    if (head->over || !head->takes_peeks)
        return;
    if (!head->started && peek->end_ns <= head->start_ns) {
        choose_diets(head, false);
        return;
    }
    /* The last ones were folded until the end of the live run, and end with its last batch. */
    struct pl_batch end_of_it = {.start_ns = pl_minus(peek->end_ns, 1), .end_ns = peek->end_ns};
    if (is_stopped(head, &end_of_it) ||
        (peek->end_ns > head->due_ns && head->track->end_ns > head->due_ns + PL_REPLAY_LAG))
        return;
    struct pl_batch *step = sift(head, &head->peeks, peek);
    if (step)
        pl_alerts_peek(head->watch, step, false);
    pl_batch_free(step);
}

void pl_head_end_run(struct pl_head *head)
{
    struct pl_watch *watch = head->watch;

    if (head->epoch != replay_of(head)->epoch || !head->epoch)
        return;
    end(head);
    pl_feeds_release(watch);
    pl_alerts_finish(watch);
    if (!head->started && head->last.end_ns && !watch->session->stopping)
        pl_replay_tell(replay_of(head), PMULUA_WARNING, "%s: its start never came",
                       watch->spec.name);
}
