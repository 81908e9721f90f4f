/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/alert.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/suggest.h"
#include "rule/latch.h"
#include "rule/metric.h"
#include "rule/window.h"

struct state {
    struct pl_identity *who;
    struct pl_window window;
    uint64_t whole_from; /* the first slot that it was watched for all of */
    uint64_t unknown_to; /* the slot after the last one for which its counts are missing */
    struct pl_latch latch;
    unsigned ending; /* PL_GONE, perhaps with PL_EXIT */
    bool awake;
};

/* Where each batch in the window began. */
struct step {
    uint64_t first_slot, last_slot, start_ns;
    uint64_t more; /* batches that followed it on time, so that a long window takes one step */
};

struct pl_alert {
    const struct pl_alert_spec *spec;
    const struct pl_schema *schema;
    size_t column;
    struct pl_quantity limit;
    uint64_t window_ns, slots;
    struct pl_map states; /* by key */
    struct pl_map awake;  /* those whose state could change without a row */
    struct step *steps;   /* a ring of `slots` */
    size_t first_step, step_count, batches;
    uint64_t lost_to; /* the slot after the last one with lost records */
    bool evaluated;
    bool stray; /* the unattributed counts would have fired it */
};

static int check_limit(const struct pl_alert *alert, struct pl_error *error)
{
    const struct pl_alert_spec *spec = alert->spec;
    const char *key = spec->above.given ? "above" : "below";
    uint64_t every = alert->schema->every_ns;
    bool is_level =
        alert->column < alert->schema->events && alert->schema->columns[alert->column].is_level;
    bool is_event = alert->column < alert->schema->events && !is_level;

    if (!spec->when && is_event && !alert->limit.is_rate && !spec->window_ns)
        return pl_fail(error, EINVAL,
                       "%s: a count needs a time; write a rate such as \"%.14g/s\", or add "
                       "window = \"%s\"",
                       key, alert->limit.value, pl_format_duration(every).text);
    if (!is_event && alert->limit.is_rate)
        return pl_fail(error, EINVAL, "%s: \"%s\" is a %s, so its limit is a plain number", key,
                       spec->metric, is_level ? "level" : "metric");
    if (is_event && spec->above.given && spec->clear_at.given && spec->clear_at.value <= 0)
        return pl_fail(error, EINVAL, "clear_at: a count never falls past 0; make it higher");
    if (alert->window_ns % every)
        return pl_fail(error, EINVAL,
                       "window: \"%s\" must be a multiple of the watch's every, \"%s\"",
                       pl_format_duration(alert->window_ns).text, pl_format_duration(every).text);
    if (alert->slots > PL_LONGEST_WINDOW)
        return pl_fail(
            error, EINVAL,
            "window: the limit is %d intervals, which is \"%s\" here; use a slower watch",
            PL_LONGEST_WINDOW, pl_format_duration(every * PL_LONGEST_WINDOW).text);
    return 0;
}

int pl_alert_find_column(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                         size_t *column, struct pl_error *error)
{
    struct pl_suggest suggest = {.word = spec->metric};
    int found = spec->metric ? pl_schema_find(schema, spec->metric) : -1;

    *column = found < 0 ? PL_NO_COLUMN : (size_t)found;
    if (found >= 0 || !spec->metric)
        return 0;
    for (size_t i = 0; i < schema->count; i++)
        pl_suggest_offer(&suggest, schema->columns[i].name);
    return pl_fail(error, EINVAL, "metric: the watch has no \"%.100s\"; %s", spec->metric,
                   pl_suggest_hint(&suggest, "add it to its events or metrics"));
}

struct pl_notice pl_alert_notice(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                                 size_t column, const struct pl_identity *who,
                                 const struct pl_batch *batch)
{
    return (struct pl_notice){.schema = schema,
                              .who = who,
                              .alert = spec->name,
                              .metric =
                                  column == PL_NO_COLUMN ? NULL : schema->columns[column].name,
                              .failure = spec->failure,
                              .is_budget = spec->budget.given,
                              .unix_ns = batch->end_ns + batch->unix_offset_ns,
                              .mono_ns = batch->end_ns};
}

int pl_alert_new(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                 struct pl_alert **out, struct pl_error *error)
{
    uint64_t window = spec->window_ns ? spec->window_ns : schema->every_ns;
    struct pl_alert draft = {.spec = spec,
                             .schema = schema,
                             .limit = spec->above.given ? spec->above : spec->below,
                             .window_ns = window,
                             .slots = window / schema->every_ns};
    int result = pl_alert_find_column(spec, schema, &draft.column, error);

    if (!result)
        result = check_limit(&draft, error);
    if (result)
        return result;
    draft.steps = calloc(draft.slots, sizeof(*draft.steps));
    *out = draft.steps ? malloc(sizeof(draft)) : NULL;
    if (!*out) {
        free(draft.steps);
        return pl_no_memory(error);
    }
    **out = draft;
    return 0;
}

static void free_state(void *value)
{
    struct state *state = value;

    pl_identity_drop(state->who);
    pl_window_clear(&state->window);
    free(state);
}

void pl_alert_free(struct pl_alert *alert)
{
    if (!alert)
        return;
    pl_map_clear(&alert->awake, NULL);
    pl_map_clear(&alert->states, free_state);
    free(alert->steps);
    free(alert);
}

bool pl_alert_evaluated(const struct pl_alert *alert)
{
    return alert->evaluated;
}

bool pl_alert_strayed(const struct pl_alert *alert)
{
    return alert->stray;
}

/* Whether its metric may read a level, or pass a limit on a row of zeros. */
static bool is_opaque(const struct pl_alert *alert)
{
    const struct pl_column *column = &alert->schema->columns[alert->column];

    return column->function || column->restless;
}

/* Whether the unattributed counts are held against the limit. No function is asked about them. */
static bool weighs_strays(const struct pl_alert *alert)
{
    return alert->spec->above.given && !is_opaque(alert);
}

static void drop_batch(struct pl_alert *alert)
{
    struct step *step = &alert->steps[alert->first_step];

    alert->batches--;
    if (step->more) {
        *step = (struct step){step->first_slot + 1, step->last_slot + 1,
                              step->start_ns + alert->schema->every_ns, step->more - 1};
    } else {
        alert->first_step = (alert->first_step + 1) % alert->slots;
        alert->step_count--;
    }
}

static void add_batch(struct pl_alert *alert, const struct pl_batch *batch)
{
    size_t end = alert->first_step + alert->step_count;
    struct step *last = &alert->steps[(end + alert->slots - 1) % alert->slots];

    alert->batches++;
    if (alert->step_count && batch->first_slot == last->first_slot + last->more + 1 &&
        batch->last_slot == last->last_slot + last->more + 1 &&
        batch->start_ns == last->start_ns + (last->more + 1) * alert->schema->every_ns) {
        last->more++;
    } else {
        alert->steps[end % alert->slots] =
            (struct step){batch->first_slot, batch->last_slot, batch->start_ns, 0};
        alert->step_count++;
    }
}

/* Moves the window on to end with `batch`, and describes its span as an empty batch. */
static struct pl_batch slide(struct pl_alert *alert, const struct pl_batch *batch)
{
    while (alert->batches &&
           (alert->batches == alert->slots ||
            alert->steps[alert->first_step].last_slot + alert->slots <= batch->last_slot))
        drop_batch(alert);
    add_batch(alert, batch);
    if (batch->flags & PL_LOST)
        alert->lost_to = batch->last_slot + 1;

    const struct step *first = &alert->steps[alert->first_step];
    return (struct pl_batch){.start_ns = first->start_ns,
                             .end_ns = batch->end_ns,
                             .first_slot = first->first_slot,
                             .last_slot = batch->last_slot,
                             .unix_offset_ns = batch->unix_offset_ns,
                             .flags = (batch->flags & PL_SHORT) |
                                      (alert->lost_to > first->first_slot ? PL_LOST : 0)};
}

static void take_row(struct pl_alert *alert, const struct pl_batch *batch, const struct pl_row *row,
                     bool first_batch)
{
    uint64_t key = row->who->key;
    struct state *state = pl_map_find_id(&alert->states, key);

    if (!pl_alert_applies(row->who) && !(key == PL_KEY_UNATTRIBUTED && weighs_strays(alert)))
        return;
    if (!state) {
        state = calloc(1, sizeof(*state));
        if (!state)
            return;
        if (pl_window_init(&state->window, batch->events) ||
            pl_map_add_id(&alert->states, key, state)) {
            free_state(state);
            return;
        }
        /* A newcomer was born, or found, somewhere within this batch. */
        bool from_start = first_batch && !(batch->flags & PL_SHORT) && !(row->flags & PL_PARTIAL);
        state->whole_from = from_start ? batch->first_slot : batch->last_slot + 1;
    }
    pl_identity_assign(&state->who, row->who);
    state->window.sum->who = state->who;
    pl_window_note(&state->window, row->readings);
    state->ending = row->flags & (PL_GONE | PL_EXIT);
    bool usable = (row->flags & (PL_RAN | PL_BACKLOG)) == PL_RAN;
    if ((usable && pl_window_add(&state->window, batch->last_slot, row->readings)) ||
        (row->flags & (PL_LOST | PL_BACKLOG)))
        state->unknown_to = batch->last_slot + 1;
    if (!state->awake)
        state->awake = !pl_map_add_id(&alert->awake, key, state);
}

/* What is known of one identity's window. */
struct evidence {
    struct pl_view view;
    bool whole, lost;
    double value; /* in the limit's unit */
};

static bool gather(const struct pl_alert *alert, const struct state *state,
                   const struct pl_batch *span, struct evidence *seen)
{
    uint64_t slots = span->last_slot - span->first_slot + 1;
    struct pl_view *view = &seen->view;

    seen->whole = slots >= alert->slots && state->whole_from <= span->first_slot &&
                  !(span->flags & PL_SHORT) && !state->ending;
    seen->lost = (span->flags & PL_LOST) || state->unknown_to > span->first_slot;
    seen->value = NAN;
    /* Part of a window can prove that a count is too high, but not that it is too low. */
    if (alert->spec->below.given && (!seen->whole || seen->lost))
        return false;
    pl_view_init(view, alert->schema, span, state->window.sum);
    if (view->coverage < alert->spec->min_coverage)
        return false;
    if (!seen->whole)
        view->duration_ns = MAX(view->duration_ns, alert->window_ns);
    if (alert->column == PL_NO_COLUMN)
        return true;
    seen->value = pl_view_value(view, alert->column);
    if (alert->limit.is_rate)
        seen->value = seen->value * PL_SECOND / (double)view->duration_ns;
    else if (alert->column < alert->schema->events && slots > alert->slots &&
             !alert->schema->columns[alert->column].is_level)
        seen->value = seen->value * (double)alert->window_ns / (double)view->duration_ns;
    return true;
}

static enum pl_verdict ask(const struct pl_alert *alert, int function, struct pl_view *view)
{
    double answer = alert->schema->test(alert->schema->script, function, view);

    return isnan(answer) ? PL_MISSING : answer != 0 ? PL_HOLDS : PL_FAILS;
}

/* What is true of no counts at all may be true only because some are not there. */
static enum pl_verdict ask_when(const struct pl_alert *alert, struct evidence *seen)
{
    enum pl_verdict verdict = ask(alert, alert->spec->when, &seen->view);

    if (verdict != PL_HOLDS || (seen->whole && !seen->lost))
        return verdict;
    struct pl_view zeros = seen->view;
    memset(zeros.progress, 0, sizeof(zeros.progress));
    for (size_t i = 0; i < alert->schema->events; i++)
        zeros.values[i] *= 0;
    for (size_t i = 0; i < alert->schema->spare_count; i++)
        zeros.values[alert->schema->count + i] *= 0;
    return ask(alert, alert->spec->when, &zeros) == PL_HOLDS ? PL_MISSING : PL_HOLDS;
}

static enum pl_verdict compare(const struct pl_alert *alert, double value)
{
    const struct pl_quantity *clear_at = &alert->spec->clear_at;
    double sign = alert->spec->above.given ? 1 : -1;

    if (isnan(value))
        return PL_MISSING;
    if (sign * value > sign * alert->limit.value)
        return PL_HOLDS;
    return clear_at->given && sign * value >= sign * clear_at->value ? PL_LINGERS : PL_FAILS;
}

/* A level is 0 after an exit, which says nothing of how high it was. */
static bool missed_a_level(const struct pl_alert *alert, const struct pl_view *view)
{
    const struct pl_column *columns = alert->schema->columns;
    bool may_read_any = alert->spec->when || is_opaque(alert);

    for (size_t i = 0; i < alert->schema->events; i++) {
        if (columns[i].is_level && view->values[i] == 0 && (may_read_any || i == alert->column))
            return true;
    }
    return false;
}

static enum pl_verdict weigh(struct pl_alert *alert, const struct state *state,
                             const struct pl_batch *span, struct evidence *seen)
{
    const struct pl_alert_spec *spec = alert->spec;

    if (!gather(alert, state, span, seen))
        return PL_MISSING;
    /* The guard goes first, because it may be what keeps a ratio from being missing. */
    enum pl_verdict verdict = spec->only_if ? ask(alert, spec->only_if, &seen->view) : PL_HOLDS;
    if (verdict == PL_HOLDS)
        verdict = spec->when ? ask_when(alert, seen) : compare(alert, seen->value);
    alert->evaluated |= verdict == PL_HOLDS || (verdict != PL_MISSING && !seen->lost &&
                                                !missed_a_level(alert, &seen->view));
    /* Nor can part of a window prove that a count is back under the limit. */
    return verdict != PL_HOLDS && (seen->lost || (span->flags & PL_SHORT)) ? PL_MISSING : verdict;
}

static void judge(struct pl_alert *alert, struct state *state, const struct pl_batch *span,
                  uint64_t step_ns, pl_notice_fn *tell, void *context)
{
    struct evidence seen;
    bool changed = pl_latch_step(&state->latch, alert->spec, weigh(alert, state, span, &seen),
                                 span->end_ns, step_ns);

    if (!changed && !state->ending)
        return;
    struct pl_notice notice =
        pl_alert_notice(alert->spec, alert->schema, alert->column, state->who, span);
    notice.above = alert->spec->above.given;
    notice.is_rate = alert->limit.is_rate;
    notice.exited = state->ending & PL_EXIT;
    notice.value = seen.value;
    notice.limit = alert->limit.given ? alert->limit.value : NAN;
    notice.firing = changed && state->latch.firing;
    if (notice.firing)
        tell(context, &notice);
    if (state->ending ? !changed && !state->latch.firing : notice.firing)
        return;
    notice.firing = false;
    if (state->ending)
        notice.reason = state->ending & PL_EXIT ? "exited" : "unmatched";
    tell(context, &notice);
}

static void judge_strays(struct pl_alert *alert, struct state *state, const struct pl_batch *span,
                         uint64_t step_ns)
{
    struct evidence seen;

    if (gather(alert, state, span, &seen))
        pl_latch_step(&state->latch, alert->spec, compare(alert, seen.value), span->end_ns,
                      step_ns);
    alert->stray |= state->latch.firing;
}

/* Whether zeros will change nothing, so that a sleeping process costs nothing either. */
static bool is_at_rest(const struct pl_alert *alert, const struct state *state)
{
    return alert->evaluated && !state->latch.firing && !state->latch.held_ns &&
           !state->window.count && alert->spec->above.given && alert->limit.value >= 0 &&
           !is_opaque(alert);
}

void pl_alert_feed(struct pl_alert *alert, const struct pl_batch *batch, pl_notice_fn *tell,
                   void *context)
{
    bool first_batch = !alert->step_count;
    struct pl_batch span = slide(alert, batch);
    struct state *state;

    for (size_t i = 0; i < batch->count; i++)
        take_row(alert, batch, pl_batch_at(batch, i), first_batch);
    PL_MAP_EACH(state, &alert->awake) {
        pl_window_slide(&state->window, span.first_slot);
        if (pl_alert_applies(state->who))
            judge(alert, state, &span, batch->end_ns - batch->start_ns, tell, context);
        else
            judge_strays(alert, state, &span, batch->end_ns - batch->start_ns);
        if (!state->ending && !is_at_rest(alert, state))
            continue;
        state->awake = false;
        pl_map_remove_id(&alert->awake, state->who->key);
        if (state->ending) {
            pl_map_remove_id(&alert->states, state->who->key);
            free_state(state);
        }
    }
}
