/* SPDX-License-Identifier: GPL-2.0-only */
/* Plays the files, run after run, and keeps the script's clock by them. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "output/rotation.h"
#include "run/parts.h"
#include "run/replay_head.h"
#include "target/procfs.h"

enum {
    MOST_TOLD = 10000,
    MOST_ECHOES = 10000,
    ENTRIES_IN_A_ROUND = 256
};

/* The marks of one name that have come from the script or the file, and not yet from the other. */
struct echo {
    int64_t unpaired; /* above 0 for the script's */
    uint64_t mono_ns;
};

void pl_replay_tell(struct pl_replay *replay, enum pmulua_level level, const char *format, ...)
{
    char line[1500];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    if (pl_map_find_text(&replay->told, line) || pl_map_count(&replay->told) >= MOST_TOLD)
        return;
    pl_map_add_text(&replay->told, line, replay);
    pl_log(&replay->session->log, level, "%s", line);
}

int pl_replay_open(struct pmulua_session *session, const struct pl_replay_options *options,
                   char *const paths[], size_t count)
{
    struct pl_replay *replay = session->replay = calloc(1, sizeof(*replay));

    if (!replay)
        return pl_no_memory(&session->error);
    session->names.of_elsewhere = true;
    *replay = (struct pl_replay){session, *options, .here = pl_clocks_read(), .stop_ns = PL_NEVER};
    int result = pl_reels_open(replay, paths, count, &session->error);
    if (!result && count)
        replay->now = replay->reels[0].start;
    return result;
}

void pl_replay_free(struct pl_replay *replay)
{
    if (!replay)
        return;
    for (size_t i = 0; i < replay->reel_count; i++) {
        pl_reel_close(&replay->reels[i]);
        free(replay->reels[i].path);
    }
    free(replay->reels);
    pl_map_clear(&replay->told, NULL);
    pl_map_clear(&replay->echoes, free);
    free(replay);
}

struct pl_moment pl_replay_now(const struct pl_replay *replay)
{
    return replay->now;
}

bool pl_replay_acts(const struct pl_replay *replay)
{
    return replay->options.actions;
}

/* The action itself sees to it that the pid has not been taken over since. */
int pl_replay_vet(const struct pl_replay *replay, const struct pl_action_spec *action,
                  const struct pl_notice *notice, struct pl_error *error)
{
    const struct pl_identity *who = notice->who;
    char name[64];

    if (strcmp(action->kind, "signal") || action->signal.pid || action->signal.pidfile ||
        who->pid < 0 || notice->exited)
        return 0;
    if (replay->is_text || !who->made_boot_ns || !replay->here.boot_id[0] ||
        strcmp(replay->run.clocks.boot_id, replay->here.boot_id))
        return pl_fail(error, ESRCH,
                       "pmu.signal: no process is signalled, because the file is not a recording "
                       "of this machine since it last started");
    /* A container may have numbered its processes otherwise. */
    pl_file_read(name, sizeof(name), "/proc/%d/task/%d/comm", who->pid,
                 who->tid > 0 ? who->tid : who->pid);
    size_t size = strlen(name);
    if (size && who->name[0] &&
        (strncmp(name, who->name, size) || (size < PL_COMM_BYTES && who->name[size])))
        return pl_fail(error, ESRCH,
                       "pmu.signal: the process of alert %.200s is not signalled, because its pid "
                       "has another name now",
                       notice->alert);
    return 0;
}

static bool is_congested(const struct pl_watch *watch)
{
    bool any = false;

    for (size_t i = 0; !watch->session->replay->over && i < watch->feed_count; i++) {
        struct pl_sink *sink = watch->feeds[i].output.sink;

        pl_sink_flush(sink, false, 0);
        any |= pl_sink_congested(sink) && pl_sink_has_readers(sink);
    }
    return any || pl_exec_is_behind(watch->session->exec);
}

void pl_replay_wait(struct pl_watch *watch)
{
    while (is_congested(watch) && !watch->session->interrupted)
        pl_rules_wait(watch->session, pl_now() + PL_MS);
}

/* A recording has the marks that the script set live, and now the script sets them again. */
static bool is_echo(struct pl_replay *replay, const struct pl_mark *mark, int side)
{
    struct echo *echo = pl_map_find_text(&replay->echoes, mark->name);

    if (!echo && pl_map_count(&replay->echoes) >= MOST_ECHOES)
        pl_map_clear(&replay->echoes, free);
    if (!echo && (!(echo = calloc(1, sizeof(*echo))) ||
                  pl_map_add_text(&replay->echoes, mark->name, echo))) {
        free(echo);
        return false;
    }
    if (MAX(mark->mono_ns, echo->mono_ns) - MIN(mark->mono_ns, echo->mono_ns) > PL_REPLAY_LAG)
        echo->unpaired = 0;
    bool pairs = echo->unpaired * side < 0;
    echo->unpaired += side;
    echo->mono_ns = pairs ? echo->mono_ns : mark->mono_ns;
    return pairs;
}

static void obey(struct pl_replay *replay, const struct pl_cue *cue, bool recorded)
{
    struct pmulua_session *session = replay->session;

    if (cue->mark.name[0] && is_echo(replay, &cue->mark, recorded ? -1 : 1))
        return;
    for (size_t i = 0; i < session->watch_count; i++)
        pl_head_cue(session->watches[i]->head, cue, recorded);
    if (cue->mark.name[0])
        pl_cues_show(session, &cue->mark);
}

/* After anything that may have called the script. */
static void obey_script(struct pl_replay *replay)
{
    struct pmulua_session *session = replay->session;

    if (session->cues.count) {
        struct pl_cues cues = session->cues;

        session->cues = (struct pl_cues){0};
        for (size_t i = 0; i < cues.count; i++)
            obey(replay, &cues.items[i], false);
        free(cues.items);
        pl_session_write_deferred(session);
    }
    if (!session->stopping || replay->stop_ns != PL_NEVER)
        return;
    replay->stop_ns = replay->now.mono_ns;
    for (size_t i = 0; i < session->watch_count; i++)
        pl_head_stop(session->watches[i]->head, replay->stop_ns, PL_REPLAY_LAG);
}

/* Whether any watch may yet take something from the present run. */
static bool is_wanted(const struct pl_replay *replay)
{
    const struct pmulua_session *session = replay->session;

    for (size_t i = 0; i < session->watch_count; i++) {
        const struct pl_head *head = session->watches[i]->head;

        if (head->track && !head->over)
            return true;
    }
    return false;
}

/* A timer sees the batches that end by its time, and no others. */
static void pass_time(struct pl_replay *replay, struct pl_moment until)
{
    struct pmulua_session *session = replay->session;

    for (uint64_t due; session->timer_count && !session->stopping &&
                       (due = pl_timers_due(session)) < until.mono_ns;) {
        replay->now = (struct pl_moment){until.unix_ns - (until.mono_ns - due), due};
        pl_replay_wait(session->watches[0]);
        pl_timers_run(session);
        obey_script(replay);
    }
    replay->now = until;
}

static void play_entry(struct pl_replay *replay, const struct pl_entry *entry)
{
    struct pmulua_session *session = replay->session;
    const struct pl_batch *batch = entry->batch;

    if (entry->kind == PL_ENTRY_MARK && entry->mark->mono_ns <= replay->stop_ns)
        obey(replay, &(struct pl_cue){.mark = *entry->mark}, true);
    if (entry->kind != PL_ENTRY_BATCH && entry->kind != PL_ENTRY_PEEK)
        return;
    struct pl_moment end = {batch->end_ns + batch->unix_offset_ns, batch->end_ns};
    for (size_t i = 0; i < session->watch_count; i++) {
        struct pl_head *head = session->watches[i]->head;

        if (head->track != entry->track || head->over)
            continue;
        /* Peeks run ahead of the batches, which timers must not overtake. */
        if (entry->kind == PL_ENTRY_PEEK) {
            replay->now = end;
            pl_head_peek(head, batch);
        } else {
            pass_time(replay, end);
            pl_head_take(head, batch);
        }
        obey_script(replay);
    }
}

static void end_run(struct pl_replay *replay)
{
    for (size_t i = 0; i < replay->session->watch_count; i++)
        pl_head_end_run(replay->session->watches[i]->head);
    obey_script(replay);
}

/* Text files tell it only by their times, and leave out the intervals in which all slept. */
static bool head_goes_on(const struct pl_replay *replay, const struct pl_head *head,
                         const struct pl_track *track, bool is_kin)
{
    const struct pl_batch *last = &head->last;
    uint64_t shift = track->unix_offset_ns - last->unix_offset_ns;
    bool sleeps = track->schema.per != PL_PER_TOTAL && track->schema.per != PL_PER_CPU;

    if (!pl_track_is_text(track))
        return track->start_ns >= last->end_ns;
    return replay->is_text && track->start_ns && MIN(shift, -shift) < PL_SECOND &&
           track->start_ns >= last->start_ns &&
           (track->start_ns <= last->end_ns + track->schema.every_ns / 2 || (is_kin && sleeps));
}

static bool goes_on(const struct pl_replay *replay, const struct pl_run *run)
{
    const struct pmulua_session *session = replay->session;
    const struct pl_reel *reel = replay->reel;
    bool is_one = replay->epoch && pl_runs_are_one(run, &replay->run) && !replay->is_text;
    bool is_kin = reel > replay->reels && run == reel->tape->runs[0] &&
                  pl_rotation_are_kin(reel->path, reel[-1].path);

    for (size_t i = 0; replay->epoch && i < session->watch_count; i++) {
        const struct pl_head *head = session->watches[i]->head;
        const struct pl_track *track = pl_head_choose(head, reel->tape, run, false);

        if (track && track->end_ns && head->epoch == replay->epoch && head->last.end_ns)
            return (is_one || pl_track_is_text(track)) && head_goes_on(replay, head, track, is_kin);
    }
    return is_one;
}

static void start_timers(struct pl_replay *replay, const struct pl_run *run,
                         const struct pl_batch *anew)
{
    struct pmulua_session *session = replay->session;
    bool waited = true;

    replay->now = pl_run_start(replay->reel->tape, run);
    for (size_t i = 0; i < session->watch_count; i++) {
        const struct pl_watch *watch = session->watches[i];

        waited &= !watch->head->track || (watch->head->own && watch->spec.start.given);
    }
    /* The live run began before any of its tracks did. */
    if (waited && run->clocks.mono_ns && run->clocks.mono_ns < replay->now.mono_ns)
        replay->now = (struct pl_moment){run->clocks.realtime_ns, run->clocks.mono_ns};
    if (anew)
        replay->now = (struct pl_moment){anew->start_ns + anew->unix_offset_ns, anew->start_ns};
    for (size_t i = 0; i < session->timer_count; i++)
        session->timers[i].due_ns = replay->now.mono_ns + session->timers[i].period_ns;
}

/* The batch, if the clock goes back with it: a replay stores all its runs as one. */
static const struct pl_batch *setback(const struct pl_replay *replay, const struct pl_entry *entry)
{
    const struct pmulua_session *session = replay->session;

    for (size_t i = 0; entry->kind == PL_ENTRY_BATCH && i < session->watch_count; i++) {
        const struct pl_head *head = session->watches[i]->head;

        if (head->track == entry->track && entry->batch->end_ns < head->last.end_ns)
            return entry->batch;
    }
    return NULL;
}

/* With `anew`, a run begins with that batch. Gives 1 if the script has stopped the replay. */
static int mount(struct pl_replay *replay, const struct pl_run *run, const struct pl_batch *anew,
                 struct pl_error *error)
{
    struct pmulua_session *session = replay->session;
    const struct pl_tape *tape = replay->reel->tape;
    bool is_new = anew || !goes_on(replay, run);
    int result = 0;

    if (is_new) {
        end_run(replay);
        if (replay->epoch && session->stopping)
            return 1;
        pl_map_clear(&replay->echoes, free);
        replay->epoch++;
    }
    replay->run = *run;
    replay->playing = run;
    replay->is_text = tape->track_count && pl_track_is_text(tape->tracks[0]);
    replay->may_continue = replay->is_text && replay->reel + 1 < replay->reels + replay->reel_count;
    for (size_t i = 0; !result && i < session->watch_count; i++) {
        struct pl_head *head = session->watches[i]->head;

        result = pl_head_mount(head, pl_head_choose(head, tape, run, true), error);
    }
    for (size_t i = 0; !result && i < session->watch_count; i++)
        pl_head_arm(session->watches[i]->head);
    if (is_new)
        start_timers(replay, run, anew);
    return result;
}

static void look_around(struct pl_replay *replay)
{
    const struct pl_replay_options *options = &replay->options;
    double done = (double)(replay->reel - replay->reels) + replay->reel->tape->progress;

    pl_rules_flush(replay->session);
    if (replay->session->exec)
        pl_respond_to_failures(replay->session);
    if (options->progress)
        options->progress(options->context, done / (double)replay->reel_count);
}

/* Gives 1 if the rest of the files are not needed. */
static int play_reel(struct pl_replay *replay, struct pl_error *error)
{
    struct pmulua_session *session = replay->session;
    struct pl_tape *tape = replay->reel->tape;
    bool is_last = replay->reel + 1 == replay->reels + replay->reel_count;
    struct pl_entry entry;
    int result = 0;

    replay->playing = NULL;
    for (uint64_t count = 1; !session->interrupted; count++) {
        if ((result = tape->ops->next(tape, &entry, error)) <= 0)
            return result;
        const struct pl_batch *anew = entry.run == replay->playing ? setback(replay, &entry) : NULL;
        if ((anew || entry.run != replay->playing) &&
            (result = mount(replay, entry.run, anew, error)))
            return result;
        obey_script(replay);
        if (is_wanted(replay))
            play_entry(replay, &entry);
        else if (session->stopping || (is_last && entry.run == tape->runs[tape->run_count - 1]))
            return 1;
        if (count % ENTRIES_IN_A_ROUND == 0)
            look_around(replay);
    }
    return 1;
}

static void play(struct pl_replay *replay)
{
    struct pmulua_session *session = replay->session;
    struct pl_error error;
    int result = 0;

    for (size_t r = 0; !result && r < replay->reel_count; r++) {
        replay->reel = &replay->reels[r];
        result = pl_reel_open(replay, replay->reel, &error);
        if (!result)
            result = play_reel(replay, &error);
        for (size_t i = 0; i < session->watch_count; i++)
            session->watches[i]->head->track = NULL;
        pl_reel_close(replay->reel);
    }
    end_run(replay);
    if (result < 0) {
        pl_log(&session->log, PMULUA_ERROR, "%s", error.text);
        session->failed = true;
    }
    if (session->interrupted) {
        pl_log(&session->log, PMULUA_NOTICE, "interrupted, so the rest is not replayed");
        session->failed |= session->gated && !session->fired;
    }
}

int pl_replay_run(struct pmulua_session *session)
{
    struct pl_replay *replay = session->replay;

    session->started = session->released = true;
    for (size_t i = 0; i < session->sink_count; i++)
        pl_sink_set_run(session->sinks[i], &replay->reels[0].run);
    int result = pl_start_watches(session, pl_head_check_columns);
    if (result) {
        session->failed = true;
        return result;
    }
    play(replay);
    replay->over = true;
    pl_rules_end(session);
    return 0;
}
