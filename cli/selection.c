/* SPDX-License-Identifier: GPL-2.0-only */
#include "selection.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "cli.h"
#include "selection_time.h"

#define MARK_PREFIX "mark:"
#define ALERT_MARGIN (60 * PL_SECOND)

struct resolver {
    struct pl_tape *const *tapes;
    size_t count;
    struct cli_bound start, end; /* of all their intervals */
    struct pl_error *error;
};

struct search {
    const char *name;
    size_t wanted;                 /* from 1 */
    const struct cli_bound *after; /* or NULL */
    size_t seen, named, matches;
    struct cli_bound found;
    struct pl_suggest suggest;
    char first[PL_MARK_SIZE];
};

bool cli_selection_take(struct cli_selection *selection, int option, const char *text)
{
    if (option != CLI_PROCESS) {
        (option == CLI_FROM ? &selection->from : &selection->to)->text = text;
        return true;
    }
    const char **slot = PL_PUSH(selection->globs, selection->glob_count);
    if (slot)
        *slot = text;
    return slot;
}

void cli_selection_clear(struct cli_selection *selection)
{
    free(selection->globs);
    *selection = (struct cli_selection){0};
}

bool cli_same_run(const struct pl_clocks *a, const struct pl_clocks *b)
{
    return a->mono_ns == b->mono_ns && a->realtime_ns == b->realtime_ns;
}

/* Below 0 if the moment is before the bound. */
static int compare(const struct pl_clocks *run, uint64_t mono_ns, uint64_t unix_ns,
                   const struct cli_bound *bound)
{
    if (bound->mono_ns && mono_ns && cli_same_run(run, &bound->run))
        return (mono_ns > bound->mono_ns) - (mono_ns < bound->mono_ns);
    return (unix_ns > bound->unix_ns) - (unix_ns < bound->unix_ns);
}

static int compare_bounds(const struct cli_bound *a, const struct cli_bound *b)
{
    return compare(&a->run, a->mono_ns, a->unix_ns, b);
}

static uint64_t last_offset(const struct pl_track *track)
{
    return track->last_offset_ns ? track->last_offset_ns : track->unix_offset_ns;
}

static struct cli_bound on_track(const struct pl_track *track, uint64_t mono_ns, uint64_t offset_ns)
{
    return (struct cli_bound){
        .unix_ns = mono_ns + offset_ns, .mono_ns = mono_ns, .run = track->run->clocks};
}

static void find_span(struct resolver *resolver)
{
    for (size_t t = 0; t < resolver->count; t++) {
        for (size_t i = 0; i < resolver->tapes[t]->track_count; i++) {
            const struct pl_track *track = resolver->tapes[t]->tracks[i];
            struct cli_bound start = on_track(track, track->start_ns, track->unix_offset_ns),
                             end = on_track(track, track->end_ns, last_offset(track));
            bool first = !resolver->end.mono_ns;

            if (track->end_ns && (first || compare_bounds(&start, &resolver->start) < 0))
                resolver->start = start;
            if (track->end_ns && (first || compare_bounds(&end, &resolver->end) > 0))
                resolver->end = end;
        }
    }
}

static bool look_at(void *context, const struct pl_run *run, const struct pl_mark *mark)
{
    struct search *search = context;
    struct cli_bound at = {NULL, mark->unix_ns, mark->mono_ns, run->clocks, .is_mark = true};

    if (!search->seen++)
        memcpy(search->first, mark->name, sizeof(search->first));
    if (strcmp(mark->name, search->name)) {
        pl_suggest_offer(&search->suggest, mark->name);
        return true;
    }
    search->named++;
    if ((!search->after || compare_bounds(&at, search->after) > 0) &&
        ++search->matches <= search->wanted)
        search->found = at;
    return true;
}

static int search_marks(const struct resolver *resolver, struct search *search)
{
    int result = 0;

    search->suggest.word = search->name;
    for (size_t i = 0; !result && i < resolver->count; i++) {
        struct pl_tape *tape = resolver->tapes[i];

        if (tape->ops->marks)
            result = tape->ops->marks(tape, look_at, search, resolver->error);
    }
    return result;
}

/* Of NAME#3 or NAME#last, leaves NAME and gives the number. 0 if there is none. */
static size_t cut_number(char *name)
{
    char *hash = strrchr(name, '#');
    size_t number = 0;

    if (hash && !strcmp(hash, "#last"))
        number = SIZE_MAX;
    else if (hash && !hash[1 + strspn(hash + 1, "0123456789")] && strlen(hash) < 12)
        number = strtoul(hash + 1, NULL, 10);
    if (number)
        *hash = '\0';
    return number;
}

static int refuse_name(struct search *search, struct pl_error *error)
{
    char example[PL_MARK_SIZE + 32];

    if (!search->seen)
        return pl_fail(error, EINVAL,
                       "it is not a time, and the data has no marks; write an offset such as 10s "
                       "or -2m, a Unix time, or a time such as 2026-01-31T09:30:00");
    snprintf(example, sizeof(example), "the first mark is \"%s\"", search->first);
    return pl_fail(error, EINVAL, "it is neither a time nor the name of a mark; %s",
                   pl_suggest_hint(&search->suggest, example));
}

static int resolve_mark(const struct resolver *resolver, const char *option, const char *text,
                        const struct cli_bound *after, struct cli_bound *bound)
{
    struct search search = {text, 1, .after = after};
    char name[PL_MARK_SIZE + 16];
    int result = search_marks(resolver, &search);

    snprintf(name, sizeof(name), "%s", text);
    size_t number = search.named ? 0 : cut_number(name);
    if (!result && number) {
        search = (struct search){name, .wanted = number};
        result = search_marks(resolver, &search);
    }
    if (result)
        return result;
    if (!search.named)
        return refuse_name(&search, resolver->error);
    if (number != SIZE_MAX && number > search.named)
        return pl_fail(resolver->error, EINVAL, "only %zu %s named \"%s\"", search.named,
                       search.named == 1 ? "mark is" : "marks are", name);
    if (!search.matches)
        return pl_fail(resolver->error, EINVAL, "no mark of that name comes after --from");
    if (!number && search.named > 1)
        cli_error("%zu marks are named \"%s\", and %s takes the first%s; \"%s#2\" is the second, "
                  "and \"%s#last\" the last",
                  search.named, name, option, after ? " after --from" : "", name, name);
    search.found.text = bound->text;
    *bound = search.found;
    return 0;
}

static void place(const struct resolver *resolver, const struct cli_time *time,
                  struct cli_bound *bound)
{
    const char *text = bound->text;

    if (time->kind == CLI_UNIX) {
        *bound = (struct cli_bound){.unix_ns = time->ns};
    } else if (time->kind == CLI_AFTER_START) {
        *bound = resolver->start;
        bound->unix_ns += time->ns;
        bound->mono_ns += time->ns;
    } else {
        *bound = resolver->end;
        bound->unix_ns = pl_minus(bound->unix_ns, time->ns);
        bound->mono_ns = pl_minus(bound->mono_ns, time->ns);
    }
    bound->text = text;
}

/* A time wins over a mark of the same name, so that no recording can change what it means. */
static int resolve_text(const struct resolver *resolver, const char *option,
                        const struct cli_bound *after, struct cli_bound *bound)
{
    struct search search = {.name = bound->text};
    struct pl_error why;
    struct cli_time time;

    if (!strncmp(bound->text, MARK_PREFIX, strlen(MARK_PREFIX)))
        return resolve_mark(resolver, option, bound->text + strlen(MARK_PREFIX), after, bound);
    int form =
        cli_time_parse(bound->text, resolver->start.unix_ns, resolver->end.unix_ns, &time, &why);
    int result = form ? search_marks(resolver, &search) : 0;
    if (result)
        return result;
    if (!form || (form < 0 && search.named))
        return resolve_mark(resolver, option, bound->text, after, bound);
    if (form < 0)
        return pl_fail(resolver->error, EINVAL, "%s", why.text);
    if (search.named)
        cli_error("%s %s is read as a time; for the mark of that name, write " MARK_PREFIX "%s",
                  option, bound->text, bound->text);
    place(resolver, &time, bound);
    return 0;
}

static int resolve_bound(const struct resolver *resolver, const char *option,
                         const struct cli_bound *after, struct cli_bound *bound)
{
    int result = bound->text ? resolve_text(resolver, option, after, bound) : 0;

    if (result == -EINVAL)
        pl_error_prefix(resolver->error, "%s \"%.200s\": ", option, bound->text);
    return result;
}

static int check_range(const struct resolver *resolver, const struct cli_bound *from,
                       const struct cli_bound *to)
{
    const struct cli_bound *start = &resolver->start, *end = &resolver->end;
    bool late = from->text && compare_bounds(from, end) >= 0;
    bool early = to->text && compare_bounds(to, start) <= 0;

    if (from->text && to->text && compare_bounds(from, to) >= 0)
        return pl_fail(resolver->error, EINVAL,
                       "--from \"%.200s\" (%s) is not before --to \"%.200s\" (%s), so the range is "
                       "empty; %s",
                       from->text, cli_time_iso(from->unix_ns).text, to->text,
                       cli_time_iso(to->unix_ns).text,
                       compare_bounds(from, to) ? "swap them" : "widen it");
    if (end->mono_ns && (late || early))
        return pl_fail(resolver->error, EINVAL,
                       "%s \"%.200s\" (%s) leaves nothing: the data covers %s, from %s to %s",
                       late ? "--from" : "--to", (late ? from : to)->text,
                       cli_time_iso((late ? from : to)->unix_ns).text,
                       cli_time_length(pl_minus(end->unix_ns, start->unix_ns)).text,
                       cli_time_iso(start->unix_ns).text, cli_time_iso(end->unix_ns).text);
    return 0;
}

static int check_globs(const struct resolver *resolver, const struct cli_selection *selection)
{
    const struct pl_track *nameless = NULL;

    for (size_t t = 0; t < resolver->count; t++) {
        for (size_t i = 0; i < resolver->tapes[t]->track_count; i++) {
            nameless = resolver->tapes[t]->tracks[i];
            if (cli_selection_has_track(selection, nameless) ||
                (selection->with_samples && nameless->profile.is_profile))
                return 0;
        }
    }
    if (!nameless)
        return 0;
    return pl_fail(resolver->error, EINVAL,
                   "--process needs rows with names, and %.100s has per = \"%s\"; leave it out, or "
                   "record with per = \"process\"",
                   nameless->name, pl_per_names[nameless->schema.per]);
}

int cli_selection_resolve(struct cli_selection *selection, struct pl_tape *const *tapes,
                          size_t count, struct pl_error *error)
{
    struct resolver resolver = {tapes, count, .error = error};
    struct cli_bound *from = &selection->from, *to = &selection->to;

    find_span(&resolver);
    selection->start_unix_ns = resolver.start.unix_ns;
    int result = resolve_bound(&resolver, "--from", NULL, from);
    if (!result)
        result = resolve_bound(&resolver, "--to", from->text ? from : NULL, to);
    if (!result)
        result = check_range(&resolver, from, to);
    return result ? result : check_globs(&resolver, selection);
}

/* An interval goes by its end, and is taken whole. So is the one that a mark at --to falls in. */
static bool has_batch(const struct cli_selection *selection, const struct pl_run *run,
                      const struct pl_batch *batch)
{
    const struct cli_bound *from = &selection->from, *to = &selection->to;
    uint64_t start = batch->start_ns, end = batch->end_ns, offset = batch->unix_offset_ns;

    if (from->text && compare(&run->clocks, end, end + offset, from) <= 0)
        return false;
    if (to->is_mark)
        return compare(&run->clocks, start, start + offset, to) < 0;
    return !to->text || compare(&run->clocks, end, end + offset, to) <= 0;
}

bool cli_selection_has_moment(const struct cli_selection *selection, const struct pl_run *run,
                              uint64_t mono_ns, uint64_t unix_ns)
{
    const struct cli_bound *from = &selection->from, *to = &selection->to;

    return (!from->text || compare(&run->clocks, mono_ns, unix_ns, from) >= 0) &&
           (!to->text || compare(&run->clocks, mono_ns, unix_ns, to) <= 0);
}

static bool is_near(const struct cli_selection *selection, const struct pl_track *track,
                    uint64_t margin_ns)
{
    const struct pl_clocks *run = &track->run->clocks;
    uint64_t start = pl_minus(track->start_ns, margin_ns), end = track->end_ns + margin_ns;
    /* The clock may have been set back in between. Offsets may be below 0. */
    int64_t first = (int64_t)track->unix_offset_ns, last = (int64_t)last_offset(track);

    return (!selection->from.text ||
            compare(run, end, end + (uint64_t)MAX(first, last), &selection->from) > 0) &&
           (!selection->to.text ||
            compare(run, start, start + (uint64_t)MIN(first, last), &selection->to) < 0);
}

bool cli_selection_meets(const struct cli_selection *selection, const struct pl_track *track)
{
    return track->end_ns && is_near(selection, track, 0);
}

struct probe {
    const struct cli_selection *selection;
    bool hit;
};

static bool probe_mark(void *context, const struct pl_run *run, const struct pl_mark *mark)
{
    struct probe *probe = context;

    probe->hit = cli_selection_has_moment(probe->selection, run, mark->mono_ns, mark->unix_ns);
    return !probe->hit;
}

int cli_selection_touches(const struct cli_selection *selection, struct pl_tape *tape,
                          struct pl_error *error)
{
    struct probe probe = {selection, false};

    for (size_t i = 0; i < tape->track_count; i++) {
        const struct pl_track *track = tape->tracks[i];

        /* An alert may be stored ahead of its interval, in another piece of the recording. */
        if (!track->end_ns || is_near(selection, track, track->schema.every_ns + ALERT_MARGIN))
            return 1;
    }
    int result = tape->ops->marks ? tape->ops->marks(tape, probe_mark, &probe, error) : 0;
    return result ? result : probe.hit;
}

static bool is_pid(const char *text, int pid)
{
    char *end;

    return *text >= '0' && *text <= '9' && strtol(text, &end, 10) == pid && !*end;
}

bool cli_selection_has_name(const struct cli_selection *selection, int pid, const char *name)
{
    for (size_t i = 0; i < selection->glob_count; i++) {
        const char *glob = selection->globs[i];

        /* The first test lets a name with brackets or a backslash stand for itself. */
        if (!strcmp(glob, name) || is_pid(glob, pid) || !fnmatch(glob, name, 0))
            return true;
    }
    return !selection->glob_count;
}

bool cli_selection_has_identity(const struct cli_selection *selection,
                                const struct pl_identity *who)
{
    if (who->key == PL_KEY_TOTAL || who->cpu >= 0)
        return !selection->glob_count;
    return cli_selection_has_name(selection, who->pid, who->name);
}

bool cli_selection_has_track(const struct cli_selection *selection, const struct pl_track *track)
{
    return !selection->glob_count ||
           (pl_per_fields(track->schema.per) & (PL_HAS_NAME | PL_HAS_CGROUP));
}

bool cli_selection_has_entry(const struct cli_selection *selection, const struct pl_entry *entry)
{
    const struct pl_notice *notice = entry->notice;

    if (entry->kind == PL_ENTRY_MARK)
        return cli_selection_has_moment(selection, entry->run, entry->mark->mono_ns,
                                        entry->mark->unix_ns);
    if (!cli_selection_has_track(selection, entry->track))
        return false;
    if (entry->kind != PL_ENTRY_ALERT)
        return has_batch(selection, entry->run, entry->batch);
    return cli_selection_has_moment(selection, entry->run, notice->mono_ns, notice->unix_ns) &&
           cli_selection_has_identity(selection, notice->who);
}

bool cli_row_has_level(const struct pl_schema *schema, const struct pl_row *row)
{
    for (size_t i = 0; i < schema->events; i++) {
        if (schema->columns[i].is_level && row->readings[schema->columns[i].first].count)
            return true;
    }
    return false;
}
