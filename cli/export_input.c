/* SPDX-License-Identifier: GPL-2.0-only */
/* The files to export: opened, put in order, and checked against the options. */
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "cli.h"
#include "export.h"
#include "infile.h"

bool export_is_named(const struct export_job *job, const struct pl_track *track)
{
    for (size_t i = 0; i < job->watch_count; i++) {
        if (!strcmp(job->watches[i], track->name))
            return true;
    }
    return !job->watch_count;
}

bool export_wants(const struct export_job *job, const struct pl_track *track)
{
    return export_is_named(job, track) && cli_selection_has_track(&job->selection, track);
}

static const struct pl_track *next_of_all(const struct export_job *job, struct export_cursor *at)
{
    for (; at->tape < job->tape_count; at->tape++, at->track = 0) {
        if (at->track < job->tapes[at->tape]->track_count)
            return job->tapes[at->tape]->tracks[at->track++];
    }
    return NULL;
}

const struct pl_track *export_next_track(const struct export_job *job, struct export_cursor *at)
{
    const struct pl_track *track;

    while ((track = next_of_all(job, at)) &&
           !(export_wants(job, track) && cli_selection_meets(&job->selection, track)))
        continue;
    return track;
}

/* In Unix time. A file with no rows goes by its run. */
static uint64_t start_of(const struct pl_tape *tape)
{
    uint64_t start = PL_NEVER;

    for (size_t i = 0; i < tape->track_count; i++) {
        const struct pl_track *track = tape->tracks[i];

        if (track->end_ns)
            start = MIN(start, track->start_ns + track->unix_offset_ns);
    }
    return start == PL_NEVER && tape->run_count ? tape->runs[0]->clocks.realtime_ns : start;
}

/* Stable, and quick for what a shell's glob gives: all in order but the current file. */
static void put_in_order(struct export_job *job)
{
    for (size_t i = 1; i < job->tape_count; i++) {
        struct pl_tape *tape = job->tapes[i];
        uint64_t start = start_of(tape);
        size_t at = i;

        for (; at && start_of(job->tapes[at - 1]) > start; at--)
            job->tapes[at] = job->tapes[at - 1];
        job->tapes[at] = tape;
    }
}

static bool overlap(const struct pl_track *a, const struct pl_track *b)
{
    return a->start_ns < b->end_ns && b->start_ns < a->end_ns && a->run->clocks.mono_ns &&
           cli_same_run(&a->run->clocks, &b->run->clocks) && !strcmp(a->name, b->name);
}

/* A file and its copy begin alike, so they are neighbours. */
static int check_twins(const struct pl_tape *a, const struct pl_tape *b, struct pl_error *error)
{
    for (size_t i = 0; i < a->track_count; i++) {
        for (size_t j = 0; j < b->track_count; j++) {
            if (overlap(a->tracks[i], b->tracks[j]))
                return pl_fail(error, EINVAL,
                               "%.400s and %.400s hold the same rows, which would count twice; "
                               "give only one of them",
                               a->path, b->path);
        }
    }
    return 0;
}

static int check_watch(const struct export_job *job, const char *name, struct pl_error *error)
{
    struct pl_suggest suggest = {.word = name};
    struct export_cursor at = {0};
    char otherwise[160] = "leave --watch out";

    for (const struct pl_track *track; (track = next_of_all(job, &at));) {
        if (!strcmp(track->name, name) &&
            (cli_selection_has_track(&job->selection, track) ||
             (job->selection.with_samples && track->profile.is_profile)))
            return 0;
        if (!strcmp(track->name, name))
            return pl_fail(error, EINVAL,
                           "--process needs rows with names, and %.100s has per = \"%s\"; leave it "
                           "out, or choose another watch",
                           name, pl_per_names[track->schema.per]);
        pl_suggest_offer(&suggest, track->name);
        if (track->name[0])
            snprintf(otherwise, sizeof(otherwise), "one is named \"%.100s\"", track->name);
    }
    return pl_fail(error, EINVAL, "no watch is named \"%.100s\"; %s", name,
                   pl_suggest_hint(&suggest, otherwise));
}

static int check_every(const struct export_job *job, struct pl_error *error)
{
    struct export_cursor at = {0};
    const char *scripted = NULL;

    for (const struct pl_track *track; (track = export_next_track(job, &at));) {
        const struct pl_schema *schema = &track->schema;
        uint64_t every = schema->every_ns;

        if (job->every_ns % every)
            return pl_fail(error, EINVAL,
                           "--every %s folds whole intervals, so it must be a multiple of the %s "
                           "that %.100s has, such as %s",
                           pl_format_duration(job->every_ns).text, pl_format_duration(every).text,
                           track->name[0] ? track->name : job->tapes[at.tape]->path,
                           pl_format_duration(pl_next_multiple(job->every_ns, every)).text);
        for (size_t i = schema->events; !scripted && job->every_ns > every && i < schema->count;
             i++)
            scripted = schema->columns[i].function ? schema->columns[i].name : NULL;
    }
    if (scripted)
        cli_error("warning: a script's metrics, such as \"%s\", are unknown with --every, because "
                  "a recording holds their values and not their code; \"pmulua replay\" can "
                  "compute them",
                  scripted);
    return 0;
}

/* A month of hourly files is more than the usual soft limit allows. */
static void allow_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit))
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int export_open(struct export_job *job, char *const *paths, size_t count, struct pl_error *error)
{
    int result = 0;

    allow_descriptors();
    job->selection.with_samples = job->format == &export_folded;
    job->tapes = calloc(count, sizeof(*job->tapes));
    if (!job->tapes)
        return pl_no_memory(error);
    for (job->tape_count = 0; job->tape_count < count; job->tape_count++) {
        result = cli_infile_open(paths[job->tape_count], &job->tapes[job->tape_count], error);
        if (result)
            return result;
    }
    put_in_order(job);
    for (size_t i = 1; !result && i < count; i++)
        result = check_twins(job->tapes[i - 1], job->tapes[i], error);
    if (!result)
        result = cli_selection_resolve(&job->selection, job->tapes, count, error);
    for (size_t i = 0; !result && i < job->watch_count; i++)
        result = check_watch(job, job->watches[i], error);
    return result ? result : check_every(job, error);
}
