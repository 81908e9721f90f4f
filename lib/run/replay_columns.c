/* SPDX-License-Identifier: GPL-2.0-only */
/* The events of a watch that is replayed: named by its script, and shaped as the files have them.
 */
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "run/parts.h"
#include "run/replay_head.h"

/* The first of the chosen tracks that has counts of it, or else that has its column; or NULL. */
static const struct pl_track *look_for(const struct pl_head *head, const struct pl_want *want,
                                       struct pl_found *found)
{
    for (int any = 0; any < 2; any++) {
        for (size_t i = 0; i < head->chosen_count; i++) {
            if (pl_track_find(head->chosen[i], want, found) && (any || found->column->countable))
                return head->chosen[i];
        }
    }
    return NULL;
}

static void take_coding(struct pl_event *event, const struct pl_coding *coding)
{
    struct pl_event_list parsed = {0};
    struct pl_error ignored;
    char text[80];

    event->attr = (struct perf_event_attr){.type = coding->type,
                                           .config = coding->config,
                                           .config1 = coding->config1,
                                           .config2 = coding->config2,
                                           .exclude_user = coding->left_out & 1,
                                           .exclude_kernel = coding->left_out >> 1 & 1,
                                           .exclude_hv = coding->left_out >> 2 & 1,
                                           .exclude_host = coding->left_out >> 3 & 1,
                                           .exclude_idle = coding->left_out >> 4 & 1};
    snprintf(text, sizeof(text), "proc/%s/", coding->reading ? coding->reading : "");
    if (coding->reading && !pl_event_parse(&parsed, text, NULL, &ignored)) {
        event->class = PL_EVENT_READING;
        event->attr.config = parsed.items[0].attr.config;
    }
    pl_event_list_clear(&parsed);
}

static bool shape(struct pl_event *event, const struct pl_track *track,
                  const struct pl_column *column, size_t reading)
{
    const struct pl_coding *coding = track->codings ? &track->codings[reading] : NULL;

    event->scale = column->scale;
    event->class = column->is_clock ? PL_EVENT_CLOCK : PL_EVENT_SOFTWARE;
    if (coding)
        take_coding(event, coding);
    return (!column->unit || (event->unit = strdup(column->unit))) &&
           (!coding || !coding->part || (event->part = strdup(coding->part)));
}

static bool excuse(const struct pl_head *head, struct pl_event *event)
{
    struct pl_buf why = {0};

    pl_buf_str(&why, head->watch->session->replay->reel_count > 1
                         ? "no file has such counts; the best match has "
                         : "the file has no such counts; it has ");
    pl_track_list(head->chosen[0], &why);
    event->unavailable = pl_buf_text(&why) ? why.data : NULL;
    if (!event->unavailable)
        pl_buf_free(&why);
    return event->unavailable;
}

/* That of a text file is only what makes its fractions whole. */
static double finest_scale(const struct pl_head *head, const struct pl_want *want, double scale)
{
    struct pl_found found;

    for (size_t i = 0; i < head->chosen_count; i++) {
        if (pl_track_find(head->chosen[i], want, &found) && found.column->countable)
            scale = fmin(scale, found.column->scale);
    }
    return scale;
}

static int add_tap(struct pl_head *head, const struct pl_want *want, size_t spare_at,
                   struct pl_error *error)
{
    struct pl_event_list *events = &head->watch->events;
    struct pl_found found;
    const struct pl_track *track = look_for(head, want, &found);
    size_t parts = track ? found.count : 1;

    if (events->count + parts > PL_EVENT_MAX_LIST)
        return pl_fail(error, E2BIG, "the watch would have more than %d counters; name fewer",
                       PL_EVENT_MAX_LIST);
    struct pl_tap *tap = PL_PUSH(head->taps, head->tap_count);
    if (!tap)
        return pl_no_memory(error);
    *tap = (struct pl_tap){strdup(want->name), strdup(want->text), events->count, parts, spare_at};
    bool whole = tap->name && tap->text;
    for (size_t i = 0; whole && i < parts; i++) {
        struct pl_event *event = PL_PUSH(events->items, events->count);

        if (!event)
            return pl_no_memory(error);
        *event = (struct pl_event){.name = strdup(want->name),
                                   .continues = i > 0,
                                   .attr.type = PL_EVENT_NO_TYPE,
                                   .class = PL_EVENT_SOFTWARE,
                                   .scale = 1,
                                   .spare = spare_at > 0};
        whole = event->name && (!track || shape(event, track, found.column, found.readings[i])) &&
                ((track && found.column->countable) || excuse(head, event));
        if (track)
            event->scale = finest_scale(head, want, event->scale);
        /* A text file does not know a level under an alias. */
        if ((track && found.column->is_level) || pl_spellings_agree(want->text, "proc/rss/")) {
            event->class = PL_EVENT_READING;
            event->attr.config = PL_OS_RSS;
        }
    }
    return whole ? 0 : pl_no_memory(error);
}

/* A plain word that neither a file nor any machine knows is a slip of the pen, as it is live. */
static int check_spelling(const struct pl_head *head, const struct pl_want *want,
                          struct pl_error *error)
{
    struct pl_event_list parsed = {0};
    struct pl_buf has = {0};
    struct pl_found found;

    if (strpbrk(want->text, ".:/*?[") || look_for(head, want, &found))
        return 0;
    int result = pl_event_parse(&parsed, want->text, &head->watch->session->names, error);
    pl_event_list_clear(&parsed);
    if (!result)
        return 0;
    struct pl_error why = *error;
    pl_track_list(head->chosen[0], &has);
    pl_error_set(error, "%.500s (the file has %s)", why.text, pl_buf_text(&has) ? has.data : "");
    pl_buf_free(&has);
    return result;
}

/* Sets overlap, so an event that is named twice is taken once. */
static int add_event(struct pl_head *head, const struct pl_want *want, struct pl_error *error)
{
    for (size_t i = 0; i < head->tap_count; i++) {
        if (!strcmp(head->taps[i].name, want->name) &&
            pl_spellings_agree(head->taps[i].text, want->text))
            return 0;
    }
    int result = check_spelling(head, want, error);
    return result ? result : add_tap(head, want, 0, error);
}

static int add_matches(struct pl_head *head, const char *glob, struct pl_error *error)
{
    const struct pl_schema *schema = &head->chosen[0]->schema;
    int result = 0;

    for (size_t i = 0; !result && i < schema->events; i++) {
        char *name = schema->columns[i].name;

        if (!fnmatch(glob, name, 0))
            result = add_event(head, &(struct pl_want){name, name}, error);
    }
    return result;
}

static int add_events(struct pl_head *head, struct pl_error *error)
{
    struct pl_found found;
    int result = 0;

    for (size_t i = 0; !result && i < head->event_wants; i++) {
        const struct pl_want *want = &head->wants.items[i];

        if (pl_want_is_glob(want) && !strcmp(want->name, want->text) &&
            pl_track_find(head->chosen[0], want, &found))
            result = add_matches(head, want->text, error);
        else
            result = add_event(head, want, error);
    }
    return result;
}

int pl_head_need(struct pl_head *head, const char *text, size_t *first, struct pl_error *error)
{
    struct pl_want want = {(char *)text, (char *)text};
    struct pl_found ours, theirs;
    const struct pl_track *track = look_for(head, &want, &ours);

    for (size_t i = 0; i < head->tap_count; i++) {
        const struct pl_tap *tap = &head->taps[i];

        *first = tap->first;
        if (tap->spare_at)
            continue;
        if (track ? pl_track_find(track, &(struct pl_want){tap->name, tap->text}, &theirs) &&
                        theirs.readings[0] == ours.readings[0] && theirs.count == ours.count
                  : pl_spellings_agree(tap->text, text))
            return 0;
    }
    *first = head->watch->events.count;
    return add_tap(head, &want, 0, error);
}

int pl_head_need_spare(struct pl_head *head, size_t shown, size_t recorded_first, size_t *first,
                       struct pl_error *error)
{
    struct pl_want want = {0};

    for (size_t i = 0; i < head->tap_count; i++) {
        *first = head->taps[i].first;
        if (head->taps[i].spare_at == recorded_first + 1)
            return 0;
        if (*first == shown)
            want = (struct pl_want){head->taps[i].name, head->taps[i].text};
    }
    *first = want.name ? head->watch->events.count : shown;
    return want.name ? add_tap(head, &want, recorded_first + 1, error) : 0;
}

static void mark_extremes(struct pl_head *head)
{
    struct pl_column *column = head->watch->schema.columns;
    struct pl_found found;

    for (const struct pl_tap *tap = head->taps; tap < head->taps + head->tap_count; tap++) {
        if (tap->spare_at)
            continue;
        if (look_for(head, &(struct pl_want){tap->name, tap->text}, &found))
            column->extreme = found.column->extreme;
        column++;
    }
}

int pl_head_make_columns(struct pl_head *head, struct pl_error *error)
{
    struct pl_watch *watch = head->watch;
    struct pl_binding binding = {.events = &watch->events, .names = &watch->session->names};

    pl_columns_begin(watch);
    int result = add_events(head, error);
    if (!result)
        result = pl_head_bind_metrics(head, &binding, error);
    if (!result && !watch->events.count && !binding.count)
        result = pl_fail(error, EINVAL, PL_NO_EVENTS);
    if (!result)
        result = pl_binding_to_columns(&binding, &watch->schema, error);
    if (!result)
        mark_extremes(head);
    pl_binding_clear(&binding);
    return result;
}

int pl_head_check_columns(struct pl_watch *watch, struct pl_error *error)
{
    struct pl_plan *plan = &watch->plan;
    const char *problem = NULL;
    struct pl_buf lacking = {0};
    bool any = false;

    plan->events = &watch->events;
    plan->columns = calloc(watch->events.count + 1, sizeof(*plan->columns));
    for (size_t i = 0; plan->columns && i < watch->events.count; i++) {
        struct pl_event *event = &watch->events.items[i];

        any |= !event->unavailable;
        if (event->unavailable && !event->continues && !event->spare)
            pl_columns_quote(&lacking, event->name);
        problem = event->unavailable ? event->unavailable : problem;
        plan->columns[i].problem = event->unavailable;
        event->unavailable = NULL;
    }
    for (size_t i = 0; !watch->events.count && i < watch->schema.count; i++) {
        pl_columns_quote(&lacking, watch->schema.columns[i].name);
        problem = watch->schema.columns[i].problem;
    }
    int result = plan->columns && pl_buf_text(&lacking) ? pl_columns_apply_plan(watch, error)
                                                        : pl_no_memory(error);
    if (!result && !any)
        result = pl_fail(error, ENODEV, "nothing is left to replay: cannot count %s: %s",
                         lacking.data, problem ? problem : "it reads no event");
    else if (!result && problem)
        pl_log(&watch->session->log, PMULUA_WARNING, "%s: cannot count %s: %s", watch->spec.name,
               lacking.data, problem);
    pl_buf_free(&lacking);
    return result;
}

/* A spare is read where it was, if this track has it too. Otherwise its event will do. */
static size_t spare_shift(const struct pl_track *track, const struct pl_tap *tap,
                          const struct pl_found *found)
{
    const struct pl_schema *schema = &track->schema;

    for (size_t i = 0; found->count == found->column->parts && i < schema->spare_count; i++) {
        if (schema->spares[i].first + 1 == tap->spare_at &&
            &schema->columns[schema->spares[i].column] == found->column)
            return schema->spares[i].first - found->column->first;
    }
    return 0;
}

static bool wire_tap(struct pl_head *head, const struct pl_tap *tap, struct pl_column *column)
{
    struct pl_watch *watch = head->watch;
    struct pl_replay *replay = watch->session->replay;
    const struct pl_event *event = &watch->events.items[tap->first];
    struct pl_found found;
    bool lacking = watch->plan.columns[tap->first].problem;
    bool has = !lacking &&
               pl_track_find(head->track, &(struct pl_want){tap->name, tap->text}, &found) &&
               found.column->countable;
    double factor = has ? found.column->scale / event->scale : 0;

    has = has && factor < 1e18 && fabs(factor - round(factor)) < 1e-9 * factor;
    if (column)
        column->countable = has;
    if (!has && !lacking)
        pl_replay_tell(
            replay, PMULUA_WARNING,
            "%s: %s has no such counts of \"%s\" as the others, so there they are unknown",
            watch->spec.name, replay->reel->path, tap->name);
    if (has && found.user_only)
        pl_replay_tell(replay, PMULUA_WARNING,
                       "%s: \"%s\" is taken from \"%s\", which leaves the kernel's share out",
                       watch->spec.name, tap->name, found.column->name);
    for (size_t i = 0; has && i < found.count; i++) {
        struct pl_wire *wire = PL_PUSH(head->wiring.items, head->wiring.count);

        if (!wire)
            return false;
        *wire = (struct pl_wire){found.readings[i] + spare_shift(head->track, tap, &found),
                                 tap->first + MIN(i, tap->parts - 1), (uint64_t)round(factor),
                                 pl_event_is_level(event) && !found.column->extreme,
                                 pl_event_is_level(event) && !found.column->is_level};
    }
    return true;
}

int pl_head_wire(struct pl_head *head, struct pl_error *error)
{
    struct pl_schema *schema = &head->watch->schema;

    free(head->wiring.items);
    head->wiring = (struct pl_wiring){.readings = schema->readings};
    for (size_t i = 0, column = 0; i < head->tap_count; i++) {
        if (!wire_tap(head, &head->taps[i],
                      head->taps[i].spare_at ? NULL : &schema->columns[column++]))
            return pl_no_memory(error);
    }
    return 0;
}

bool pl_replay_has_event(const struct pmulua_session *session, const char *text,
                         struct pl_error *why)
{
    const struct pl_replay *replay = session->replay;
    struct pl_wants wants = {0};
    struct pl_found found;
    bool all = !pl_wants_add(&wants, NULL, text, &session->names, why);

    for (size_t w = 0; all && w < wants.count; w++) {
        all = false;
        for (size_t r = 0; !all && r < replay->reel_count; r++) {
            const struct pl_tape *tape = replay->reels[r].tape;

            for (size_t i = 0; tape && !all && i < tape->track_count; i++)
                all = pl_track_find(tape->tracks[i], &wants.items[w], &found) &&
                      found.column->countable;
        }
        if (!all)
            pl_error_set(why, "no file has counts of \"%.100s\"", wants.items[w].text);
    }
    pl_wants_clear(&wants);
    return all;
}
