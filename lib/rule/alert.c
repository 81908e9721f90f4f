/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/alert.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/suggest.h"
#include "rule/metric.h"
#include "rule/window.h"

struct state {
    struct pl_identity *who;
    struct pl_window window;
    uint64_t whole_from; /* the first slot that it was watched for all of */
    uint64_t unknown_to; /* the slot after the last one for which its counts are missing */
    uint64_t held_ns;
    unsigned ending; /* PL_GONE, perhaps with PL_EXIT */
    bool firing, awake;
};

/* Where each batch in the window began. */
struct step {
    uint64_t first_slot, last_slot, start_ns;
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
    size_t first_step, step_count;
    uint64_t lost_to; /* the slot after the last one with lost records */
};

static int check_limit(const struct pl_alert *alert, struct pl_error *error)
{
    const struct pl_alert_spec *spec = alert->spec;
    const char *key = spec->above.given ? "above" : "below";
    uint64_t every = alert->schema->every_ns;
    bool is_event = alert->column < alert->schema->events;

    if (is_event && !alert->limit.is_rate && !spec->window_ns)
        return pl_fail(error, EINVAL,
                       "%s: a count needs a time; write a rate such as \"%.14g/s\", or add "
                       "window = \"%s\"",
                       key, alert->limit.value, pl_format_duration(every).text);
    if (!is_event && alert->limit.is_rate)
        return pl_fail(error, EINVAL, "%s: \"%s\" is a metric, so its limit is a plain number", key,
                       spec->metric);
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

int pl_alert_new(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                 struct pl_alert **out, struct pl_error *error)
{
    int column = pl_schema_find(schema, spec->metric);
    uint64_t window = spec->window_ns ? spec->window_ns : schema->every_ns;
    struct pl_alert draft = {.spec = spec,
                             .schema = schema,
                             .column = (size_t)column,
                             .limit = spec->above.given ? spec->above : spec->below,
                             .window_ns = window,
                             .slots = window / schema->every_ns};

    if (column < 0) {
        struct pl_suggest suggest = {.word = spec->metric};

        for (size_t i = 0; i < schema->count; i++)
            pl_suggest_offer(&suggest, schema->columns[i].name);
        return pl_fail(error, EINVAL, "metric: the watch has no \"%.100s\"; %s", spec->metric,
                       pl_suggest_hint(&suggest, "add it to its events or metrics"));
    }
    int result = check_limit(&draft, error);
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

size_t pl_alert_column(const struct pl_alert *alert)
{
    return alert->column;
}

/* Moves the window on to end with `batch`, and describes its span as an empty batch. */
static struct pl_batch slide(struct pl_alert *alert, const struct pl_batch *batch)
{
    while (alert->step_count &&
           (alert->step_count == alert->slots ||
            alert->steps[alert->first_step].last_slot + alert->slots <= batch->last_slot)) {
        alert->first_step = (alert->first_step + 1) % alert->slots;
        alert->step_count--;
    }
    alert->steps[(alert->first_step + alert->step_count++) % alert->slots] =
        (struct step){batch->first_slot, batch->last_slot, batch->start_ns};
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

    /* Neither is a program that anyone could be paged about. */
    if (key == PL_KEY_IDLE || key == PL_KEY_UNATTRIBUTED)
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
    state->ending = row->flags & (PL_GONE | PL_EXIT);
    if (((row->flags & PL_RAN) && pl_window_add(&state->window, batch->last_slot, row->readings)) ||
        (row->flags & PL_LOST))
        state->unknown_to = batch->last_slot + 1;
    if (!state->awake)
        state->awake = !pl_map_add_id(&alert->awake, key, state);
}

/* The value over the window, in the limit's unit. NaN if there is no telling. */
static double measure(const struct pl_alert *alert, const struct state *state,
                      const struct pl_batch *span)
{
    uint64_t slots = span->last_slot - span->first_slot + 1;
    bool whole = slots >= alert->slots && state->whole_from <= span->first_slot &&
                 !(span->flags & PL_SHORT) && !state->ending;
    bool lost = (span->flags & PL_LOST) || state->unknown_to > span->first_slot;
    struct pl_view view;

    /* Part of a window can prove that a count is too high, but not that it is too low. */
    if (alert->spec->below.given && (!whole || lost))
        return NAN;
    pl_view_init(&view, alert->schema, span, state->window.sum);
    if (view.coverage < alert->spec->min_coverage)
        return NAN;
    if (!whole)
        view.duration_ns = MAX(view.duration_ns, alert->window_ns);
    double value = pl_view_value(&view, alert->column);
    if (alert->limit.is_rate)
        value = value * PL_SECOND / (double)view.duration_ns;
    else if (alert->column < alert->schema->events && slots > alert->slots)
        value = value * (double)alert->window_ns / (double)view.duration_ns;
    /* Nor can it prove that the count is back under the limit. */
    return (lost || (span->flags & PL_SHORT)) && value <= alert->limit.value &&
                   alert->spec->above.given
               ? NAN
               : value;
}

static void judge(const struct pl_alert *alert, struct state *state, const struct pl_batch *span,
                  uint64_t step_ns, pl_notice_fn *tell, void *context)
{
    const struct pl_alert_spec *spec = alert->spec;
    double value = measure(alert, state, span);
    bool holds = spec->above.given ? value > alert->limit.value : value < alert->limit.value;
    struct pl_notice notice = {.schema = alert->schema,
                               .who = state->who,
                               .alert = spec->name,
                               .metric = alert->schema->columns[alert->column].name,
                               .failure = spec->failure,
                               .above = spec->above.given,
                               .is_rate = alert->limit.is_rate,
                               .unix_ns = span->end_ns + span->unix_offset_ns,
                               .mono_ns = span->end_ns,
                               .value = value,
                               .limit = alert->limit.value};

    /* Missing data neither fires nor clears, and pauses `sustained`. */
    if (!isnan(value))
        state->held_ns = holds ? state->held_ns + step_ns : 0;
    if (holds && !state->firing && state->held_ns >= spec->sustained_ns) {
        notice.firing = state->firing = true;
        tell(context, &notice);
    }
    if (state->firing && (state->ending || (!holds && !isnan(value)))) {
        notice.firing = state->firing = false;
        if (state->ending)
            notice.reason = state->ending & PL_EXIT ? "exited" : "unmatched";
        tell(context, &notice);
    }
}

/* Whether zeros will change nothing, so that a sleeping process costs nothing either. */
static bool is_at_rest(const struct pl_alert *alert, const struct state *state)
{
    return !state->firing && !state->held_ns && !state->window.count && alert->spec->above.given &&
           alert->limit.value >= 0 && !alert->schema->columns[alert->column].function;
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
        judge(alert, state, &span, batch->end_ns - batch->start_ns, tell, context);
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
