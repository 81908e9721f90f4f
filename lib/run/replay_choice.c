/* SPDX-License-Identifier: GPL-2.0-only */
/* Which track a watch reads, and what that leaves of its `per` and its `every`. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "run/replay_head.h"

/* How well a track suits a watch. The earlier a line, the more it weighs. */
enum {
    NAMED,     /* it has the name that the script gave the watch */
    EVENTS,    /* how many of its events and metrics it has */
    NUMBERED,  /* it has the same name by default, such as watch1 */
    GIVES_PER, /* the lines from here on never make a choice certain */
    FILTERS,
    PACE,
    MERITS
};

bool pl_head_owns(const struct pl_head *head, const struct pl_track *track)
{
    return track && track->name && !strcmp(track->name, head->watch->spec.name);
}

static uint64_t round_up(uint64_t ns, uint64_t step)
{
    return (ns + step - 1) / step * step;
}

/* How many of its intervals make that long, or 0. A text file's `every` is only an estimate. */
static uint64_t steps_in(uint64_t ns, const struct pl_track *track)
{
    uint64_t step = track->schema.every_ns, count = (ns + step / 2) / step;
    uint64_t miss = MAX(count * step, ns) - MIN(count * step, ns);

    if (miss <= (pl_track_is_text(track) ? ns / 50 : 0))
        return count;
    /* All of it fits into one. */
    return track->end_ns - track->start_ns <= ns ? round_up(ns, step) / step : 0;
}

static uint64_t fit_every(uint64_t wanted, const struct pl_track *track)
{
    /* A run of stat with no -I is one interval, however long that was meant to be. */
    uint64_t whole = round_up(track->end_ns - track->start_ns, PL_MS);

    return steps_in(wanted, track) ? wanted : MIN(round_up(wanted, track->schema.every_ns), whole);
}

static void weigh(const struct pl_head *head, const struct pl_track *track, int64_t merits[MERITS])
{
    const struct pl_watch_spec *spec = &head->watch->spec;
    struct pl_buf unfiltered = {0};
    struct pl_found found;

    merits[EVENTS] = 0;
    for (size_t i = 0; i < head->wants.count; i++)
        merits[EVENTS] += pl_track_find(track, &head->wants.items[i], &found) &&
                          (found.column->countable || pl_head_owns(head, track));
    for (size_t i = 0; i < spec->metrics.count; i++)
        merits[EVENTS] +=
            spec->metrics.items[i].text && pl_track_has_metric(track, spec->metrics.items[i].text);
    merits[NUMBERED] = pl_head_owns(head, track);
    merits[NAMED] =
        merits[NUMBERED] && !head->watch->numbered && (merits[EVENTS] || !head->wants.count);
    merits[GIVES_PER] = pl_track_gives(track, spec->per) + (track->schema.per == spec->per);
    pl_track_list_unfiltered(track, &spec->target, &unfiltered);
    merits[FILTERS] = !unfiltered.size;
    pl_buf_free(&unfiltered);
    merits[PACE] = -(int64_t)fit_every(head->declared_every_ns, track);
}

/* The first line in which they differ, or MERITS. */
static size_t first_difference(const int64_t *a, const int64_t *b)
{
    size_t at = 0;

    while (at < MERITS && a[at] == b[at])
        at++;
    return at;
}

static bool is_better(const int64_t *a, const int64_t *b)
{
    size_t at = first_difference(a, b);

    return at < MERITS && a[at] > b[at];
}

static bool is_anothers(const struct pl_head *head, const struct pl_track *track)
{
    const struct pmulua_session *session = head->watch->session;

    for (size_t i = 0; i < session->watch_count; i++) {
        if (session->watches[i] != head->watch && pl_head_owns(session->watches[i]->head, track))
            return true;
    }
    return false;
}

const struct pl_track *pl_head_choose(const struct pl_head *head, const struct pl_tape *tape,
                                      const struct pl_run *run, bool aloud)
{
    const struct pl_track *best = NULL, *rival = NULL;
    int64_t most[MERITS] = {0}, merits[MERITS];

    for (size_t i = 0; i < tape->track_count; i++) {
        const struct pl_track *track = tape->tracks[i];

        /* Where each watch had a file of its own, none reads another's. */
        if (track->run != run || (head->named_in_files && is_anothers(head, track)))
            continue;
        weigh(head, track, merits);
        if (best && first_difference(merits, most) >= GIVES_PER)
            rival = is_better(merits, most) ? best : track;
        else if (is_better(merits, most))
            rival = NULL;
        if (!best || is_better(merits, most)) {
            best = track;
            memcpy(most, merits, sizeof(most));
        }
    }
    if (rival && aloud)
        pl_replay_tell(head->watch->session->replay, PMULUA_WARNING,
                       "%s: the watches \"%.60s\" and \"%.60s\" of %s both have its events, and it "
                       "takes \"%.60s\"; give it the name of the one that you mean",
                       head->watch->spec.name, best->name, rival->name, tape->path, best->name);
    else if (best && aloud && is_anothers(head, best))
        pl_replay_tell(head->watch->session->replay, PMULUA_INFO,
                       "%s: it reads the rows that were stored for \"%.60s\"",
                       head->watch->spec.name, best->name);
    return best;
}

static int add_chosen(struct pl_head *head, const struct pl_track *track, struct pl_error *error)
{
    int64_t merits[MERITS], most[MERITS];

    if (!track)
        return 0;
    if (!PL_PUSH(head->chosen, head->chosen_count))
        return pl_no_memory(error);
    head->chosen[head->chosen_count - 1] = track;
    weigh(head, track, merits);
    weigh(head, head->chosen[0], most);
    if (is_better(merits, most)) {
        head->chosen[head->chosen_count - 1] = head->chosen[0];
        head->chosen[0] = track;
    }
    return 0;
}

/* What the watch will not read must not shape it. */
static void drop_strangers(struct pl_head *head)
{
    int64_t merits[MERITS];
    size_t kept = 1;

    weigh(head, head->chosen[0], merits);
    head->named_in_files = merits[NUMBERED] && merits[EVENTS];
    for (size_t i = 1; i < head->chosen_count; i++) {
        const struct pl_track *track = head->chosen[i];

        weigh(head, track, merits);
        if (merits[EVENTS] && (!head->named_in_files || merits[NUMBERED] || !track->name[0]))
            head->chosen[kept++] = track;
    }
    head->chosen_count = kept;
}

static int choose_all(struct pl_head *head, struct pl_error *error)
{
    const struct pl_replay *replay = head->watch->session->replay;
    int result = 0;

    for (size_t r = 0; r < replay->reel_count; r++) {
        const struct pl_tape *tape = replay->reels[r].tape;

        for (size_t i = 0; !result && tape && i < tape->run_count; i++)
            result = add_chosen(head, pl_head_choose(head, tape, tape->runs[i], false), error);
    }
    if (!result && !head->chosen_count)
        return pl_fail(error, ENODATA, "the files hold no watch to replay");
    if (!result)
        drop_strangers(head);
    return result;
}

static bool all_give(const struct pl_head *head, enum pl_per per)
{
    for (size_t i = 0; i < head->chosen_count; i++) {
        if (!pl_track_gives(head->chosen[i], per))
            return false;
    }
    return true;
}

static void settle_per(struct pl_head *head, bool given)
{
    struct pl_watch_spec *spec = &head->watch->spec;
    enum pl_per theirs = head->chosen[0]->schema.per;

    head->declared_per = spec->per;
    /* Live, the command line would have decided. */
    if (!given && pl_target_is_system(&spec->target))
        spec->per = theirs;
    if (all_give(head, spec->per))
        return;
    spec->per = all_give(head, theirs) ? theirs : PL_PER_TOTAL;
    if (given)
        pl_replay_tell(head->watch->session->replay, PMULUA_WARNING,
                       "%s: the rows of the file cannot be parted by %s, so per is \"%s\"",
                       spec->name, pl_per_names[head->declared_per], pl_per_names[spec->per]);
}

/* Such as the last piece of a rotated CSV, whose few rows are a poor guide to its `every`. */
static bool is_scrap(const struct pl_track *track)
{
    return pl_track_is_text(track) && !track->zeros &&
           (track->end_ns - track->start_ns) / track->schema.every_ns < 8;
}

static void settle_every(struct pl_head *head)
{
    struct pl_watch_spec *spec = &head->watch->spec;
    uint64_t step = 0;
    bool all_scraps = true;

    for (size_t i = 0; i < head->chosen_count; i++)
        all_scraps &= is_scrap(head->chosen[i]);
    for (size_t i = 0; i < head->chosen_count; i++) {
        uint64_t every = fit_every(head->declared_every_ns, head->chosen[i]);

        if (every <= spec->every_ns || (is_scrap(head->chosen[i]) && !all_scraps))
            continue;
        step = MIN(every, head->chosen[i]->schema.every_ns);
        spec->every_ns = every;
    }
    if (spec->every_ns == head->declared_every_ns)
        return;
    for (size_t i = 0; i < spec->outputs.count; i++)
        spec->outputs.items[i].every_ns = round_up(spec->outputs.items[i].every_ns, spec->every_ns);
    pl_replay_tell(head->watch->session->replay, PMULUA_WARNING,
                   "%s: the file has intervals of %s, which are never split, so every is %s and "
                   "not %s",
                   spec->name, pl_format_duration(step).text,
                   pl_format_duration(spec->every_ns).text,
                   pl_format_duration(head->declared_every_ns).text);
}

/* A column of perf's may have a name that would pass for a list. */
static bool is_one_column(const struct pl_replay *replay, const char *text)
{
    for (size_t r = 0; strchr(text, ',') && r < replay->reel_count; r++) {
        const struct pl_tape *tape = replay->reels[r].tape;

        for (size_t i = 0; tape && i < tape->track_count; i++) {
            if (pl_schema_find(&tape->tracks[i]->schema, text) >= 0)
                return !strstr(text, "name=");
        }
    }
    return false;
}

static int want_events(struct pl_head *head, struct pl_error *error)
{
    const struct pmulua_session *session = head->watch->session;
    const struct pl_column_specs *events = &head->watch->spec.events;
    int result =
        events->given ? 0 : pl_wants_add(&head->wants, NULL, PL_DEFAULT_EVENTS, NULL, error);

    for (size_t i = 0; !result && i < events->count; i++) {
        const char *key = events->items[i].key, *text = events->items[i].text;

        if (is_one_column(session->replay, text))
            result = pl_wants_push(&head->wants, key ? key : text, text, error);
        else
            result = pl_wants_add(&head->wants, key, text, &session->names, error);
    }
    head->event_wants = head->wants.count;
    return result ? result : pl_head_want_metrics(head, error);
}

int pl_replay_declare(struct pl_watch *watch, bool per_given, struct pl_error *error)
{
    struct pl_head *head = watch->head = calloc(1, sizeof(*head));

    if (!head)
        return pl_no_memory(error);
    head->watch = watch;
    head->declared_every_ns = watch->spec.every_ns;
    int result = want_events(head, error);
    if (!result)
        result = choose_all(head, error);
    if (result)
        return result;
    head->scope = head->chosen[0]->scope;
    head->cpus = head->chosen[0]->cpus;
    settle_per(head, per_given);
    settle_every(head);
    return pl_head_make_columns(head, error);
}

enum pl_per pl_replay_declared_per(const struct pl_watch *watch)
{
    return watch->head->declared_per;
}

void pl_replay_fit_alert(struct pl_rule *rule)
{
    const struct pl_watch *watch = rule->watch;
    struct pl_alert_spec *spec = &rule->spec;
    uint64_t asked = spec->window_ns;
    struct pl_error ignored;
    size_t column;

    /* A window that would be refused live is refused here. */
    if (asked % watch->spec.every_ns == 0 || asked % watch->head->declared_every_ns ||
        pl_alert_find_column(spec, &watch->schema, &column, &ignored))
        return;
    spec->window_ns = round_up(asked, watch->spec.every_ns);
    bool is_count = column < watch->schema.events && !watch->schema.columns[column].is_level &&
                    !spec->above.is_rate && !spec->below.is_rate && !spec->when;
    double factor = is_count ? (double)spec->window_ns / (double)asked : 1;
    spec->above.value *= factor;
    spec->below.value *= factor;
    spec->clear_at.value *= factor;
    pl_replay_tell(watch->session->replay, PMULUA_WARNING,
                   "%s: the window of the alert \"%.100s\" is %s and not %s%s", watch->spec.name,
                   spec->name, pl_format_duration(spec->window_ns).text,
                   pl_format_duration(asked).text,
                   is_count ? ", and its limit has grown with it" : "");
}

void pl_head_pace(struct pl_head *head)
{
    uint64_t every = head->watch->spec.every_ns, step = head->track->schema.every_ns;
    uint64_t fits = steps_in(every, head->track);

    if (head->rebase && is_scrap(head->track))
        return;
    head->slots_in = fits ? fits : every;
    head->slots_out = fits ? 1 : step;
    if (!fits)
        pl_replay_tell(head->watch->session->replay, PMULUA_WARNING,
                       "%s: the intervals of %s, %s, do not add up to %s, so its rows are uneven",
                       head->watch->spec.name, head->watch->session->replay->reel->path,
                       pl_format_duration(step).text, pl_format_duration(every).text);
}

void pl_replay_describe(const struct pl_watch *watch, struct pl_track *track)
{
    if (track->scope == PL_SCOPE_SYSTEM)
        track->scope = watch->head->scope;
    track->cpus =
        watch->spec.target.cpus.count ? (unsigned)watch->spec.target.cpus.count : watch->head->cpus;
    memcpy(track->engine, PL_REPLAY_ENGINE, sizeof(PL_REPLAY_ENGINE));
}
