/* SPDX-License-Identifier: GPL-2.0-only */
/* A replay's files: their order, and keeping outputs away from them and from other runs' data. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "output/rotation.h"
#include "run/replay_head.h"

/* Further files wait closed for their turn, and have no say in a watch's columns. */
enum {
    MOST_OPEN = 32
};

static void say_nothing(void *context, enum pmulua_level level, const char *line)
{
    (void)context;
    (void)level;
    (void)line;
}

int pl_reel_open(const struct pl_replay *replay, struct pl_reel *reel, struct pl_error *error)
{
    static const struct pl_log again = {say_nothing, NULL};

    return reel->tape ? 0 : replay->options.open(reel->path, &again, &reel->tape, error);
}

void pl_reel_close(struct pl_reel *reel)
{
    pl_tape_close(reel->tape);
    reel->tape = NULL;
}

bool pl_runs_are_one(const struct pl_run *a, const struct pl_run *b)
{
    return a->clocks.mono_ns && a->clocks.mono_ns == b->clocks.mono_ns &&
           a->clocks.realtime_ns == b->clocks.realtime_ns &&
           !strcmp(a->clocks.boot_id, b->clocks.boot_id);
}

struct pl_moment pl_run_start(const struct pl_tape *tape, const struct pl_run *run)
{
    struct pl_moment start = {run->clocks.realtime_ns, run->clocks.mono_ns};
    bool found = false;

    for (size_t i = 0; i < tape->track_count; i++) {
        const struct pl_track *track = tape->tracks[i];

        if (track->run != run || !track->end_ns || (found && track->start_ns >= start.mono_ns))
            continue;
        start = (struct pl_moment){track->start_ns + track->unix_offset_ns, track->start_ns};
        found = true;
    }
    return start;
}

static int add_reel(struct pl_replay *replay, const char *path, struct pl_error *error)
{
    struct pl_reel *reel = PL_PUSH(replay->reels, replay->reel_count);

    if (!reel || !(reel->path = strdup(path)))
        return pl_no_memory(error);
    if (strcmp(path, "-") ? stat(path, &reel->file) : fstat(STDIN_FILENO, &reel->file))
        reel->file = (struct stat){0};
    int result = replay->options.open(path, &replay->session->log, &reel->tape, error);
    if (result)
        return result;
    if (reel->tape->run_count) {
        reel->run = *reel->tape->runs[0];
        reel->start = pl_run_start(reel->tape, reel->tape->runs[0]);
    }
    if (replay->reel_count > MOST_OPEN && S_ISREG(reel->file.st_mode) && strcmp(path, "-"))
        pl_reel_close(reel);
    return 0;
}

/* The pieces of one output are played by their times, and everything else as it was given. */
static bool goes_before(const struct pl_reel *a, const struct pl_reel *b)
{
    return a->start.unix_ns < b->start.unix_ns &&
           (pl_runs_are_one(&a->run, &b->run) || pl_rotation_are_kin(a->path, b->path));
}

static void put_in_order(struct pl_replay *replay)
{
    for (size_t i = 1; i < replay->reel_count; i++) {
        struct pl_reel reel = replay->reels[i];
        size_t at = 0;

        while (at < i && !goes_before(&reel, &replay->reels[at]))
            at++;
        memmove(&replay->reels[at + 1], &replay->reels[at], (i - at) * sizeof(reel));
        replay->reels[at] = reel;
    }
}

int pl_reels_open(struct pl_replay *replay, char *const paths[], size_t count,
                  struct pl_error *error)
{
    int result = 0;

    for (size_t i = 0; !result && i < count; i++)
        result = add_reel(replay, paths[i], error);
    if (!result)
        put_in_order(replay);
    return result;
}

struct search {
    const struct pl_run *run;
    const char *name;
    bool found;
};

static bool check_mark(void *context, const struct pl_run *run, const struct pl_mark *mark)
{
    struct search *search = context;

    search->found = !strcmp(mark->name, search->name) &&
                    (run == search->run || pl_runs_are_one(run, search->run));
    return !search->found;
}

static void search_reel(const struct pl_replay *replay, struct pl_reel *reel, struct search *search)
{
    struct pl_error ignored; /* it will come again when the file is played */
    bool was_open = reel->tape;

    if (!pl_reel_open(replay, reel, &ignored) && reel->tape->ops->marks)
        reel->tape->ops->marks(reel->tape, check_mark, search, &ignored);
    if (!was_open)
        pl_reel_close(reel);
}

bool pl_reels_have_mark(struct pl_replay *replay, const char *name)
{
    struct search search = {replay->playing, name, false};

    for (struct pl_reel *reel = replay->reel;
         !search.found && reel < replay->reels + replay->reel_count; reel++) {
        if (reel == replay->reel || pl_runs_are_one(&reel->run, replay->playing))
            search_reel(replay, reel, &search);
    }
    return search.found;
}

static bool is_file(const char *path, const char *suffix, const struct stat *file)
{
    char whole[PATH_MAX];
    struct stat info;

    snprintf(whole, sizeof(whole), "%s%s", path, suffix);
    return !stat(whole, &info) && S_ISREG(info.st_mode) && pl_same_file(&info, file);
}

/* By any name, and with the files that SQLite keeps beside it. */
static bool harms_input(const struct pl_replay *replay, const struct pl_output_spec *spec,
                        const char *path)
{
    bool rotates = spec->sink.rotate.every_ns || spec->sink.rotate.bytes;
    struct stat output = {0};

    stat(path, &output);
    for (size_t i = 0; i < replay->reel_count; i++) {
        const struct pl_reel *reel = &replay->reels[i];

        if (is_file(path, "", &reel->file) || is_file(reel->path, "-wal", &output) ||
            is_file(reel->path, "-shm", &output) ||
            (rotates && pl_rotation_are_kin(path, reel->path)))
            return true;
    }
    return false;
}

/* Only what a replay has made can be made again. */
static bool is_original(const char *path)
{
    struct pl_tape *tape = NULL;
    struct pl_error ignored;
    bool original = false;

    if (pl_recording_open(path, &tape, &ignored))
        return false;
    for (size_t i = 0; i < tape->track_count; i++)
        original |= strcmp(tape->tracks[i]->engine, PL_REPLAY_ENGINE) != 0;
    pl_tape_close(tape);
    return original;
}

bool pl_replay_skips(struct pmulua_session *session, const struct pl_output_spec *spec,
                     const char *path)
{
    struct pl_replay *replay = session->replay;
    const struct pl_outlet *outlet = pl_format_find(spec->kind)->outlet;
    const char *why = NULL;

    if (!strcmp(path, PL_STDOUT) || !strcmp(path, PL_STDERR))
        return false;
    if (outlet != &pl_carbon_outlet && harms_input(replay, spec, path))
        why = "it is being replayed";
    else if (outlet == &pl_carbon_outlet || outlet == &pl_socket_outlet)
        why = replay->options.actions ? NULL : "that takes --actions";
    else if (is_original(path))
        why = "it is the recording of a live run; move it away, or choose another path";
    if (why)
        pl_replay_tell(replay, PMULUA_NOTICE, "not writing to %s: %s", path, why);
    return why;
}
