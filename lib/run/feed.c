/* SPDX-License-Identifier: GPL-2.0-only */
/* Connects watches to their outputs, and takes their rows there. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "output/capture.h"
#include "rule/metric.h"
#include "run/census.h"
#include "run/parts.h"
#include "run/replay.h"

enum {
    MOST_SINKS = 2000, /* each has a thread and a buffer */
    MOST_FEEDS = 20000
};

static struct pl_sink *find_sink(const struct pmulua_session *session,
                                 const struct pl_outlet *outlet, const char *path)
{
    return pl_sink_find(session->sinks, session->sink_count, outlet, path);
}

static struct pl_sink *sink_for(struct pmulua_session *session, const struct pl_format *format,
                                const char *path)
{
    struct pl_sink *sink = find_sink(session, format->outlet, path);

    if (sink)
        return sink;
    sink = pl_sink_new(format->outlet, &format->layout, path, &session->log);
    struct pl_sink **slot = sink ? PL_PUSH(session->sinks, session->sink_count) : NULL;
    if (!slot) {
        pl_sink_free(sink);
        return NULL;
    }
    return *slot = sink;
}

static int check_sharing(const struct pmulua_session *session, struct pl_output *output,
                         struct pl_error *error)
{
    for (size_t w = 0; w < session->watch_count; w++) {
        for (size_t i = 0; i < session->watches[w]->feed_count; i++) {
            struct pl_output *other = &session->watches[w]->feeds[i].output;

            if (other == output || other->sink != output->sink)
                continue;
            bool same_columns = other->notices_only && output->notices_only &&
                                other->schema->per == output->schema->per;
            if (other->format != output->format || !(output->format->shareable || same_columns))
                return pl_fail(error, EINVAL,
                               "pmu.%s of %s writes to %.300s too, and their lines could not be "
                               "told apart; give each its own path, or use pmu.jsonl for both",
                               other->format->name, other->schema->watch,
                               pl_sink_name(output->sink));
            if (other->schema != output->schema)
                other->shares_sink = output->shares_sink = true;
        }
    }
    return 0;
}

static int set_up(struct pl_watch *watch, struct pl_feed *feed, struct pl_error *error)
{
    struct pl_output *output = &feed->output;
    struct pl_sink_spec keys = feed->spec->sink;

    if (output->notices_only && !output->format->notice)
        return pl_fail(error, EINVAL,
                       "pmu.%s takes values, not alerts; make it an output of the watch",
                       output->format->name);
    if (output->notices_only && output->format->peek)
        return pl_fail(
            error, EINVAL,
            "pmu.record takes a watch's rows with all its alerts; make it an output of the watch");
    keys.append |= watch->session->host == PMULUA_HOST_DAEMON;
    if (watch->head) /* the old files are another run's */
        keys.keep = 0;
    int result = check_sharing(watch->session, output, error);
    if (!result)
        result = pl_sink_configure(output->sink, &keys, error);
    if (!result && output->format->value)
        result = pl_rollup_new(&watch->schema, watch->spec.max_series, &feed->rollup, error);
    return result;
}

static int check_room(const struct pmulua_session *session, struct pl_error *error)
{
    size_t feeds = 0;

    for (size_t i = 0; i < session->watch_count; i++)
        feeds += session->watches[i]->feed_count;
    if (session->sink_count > MOST_SINKS)
        return pl_fail(error, E2BIG, "the limit is %d files and sockets; let outputs share some",
                       MOST_SINKS);
    if (feeds > MOST_FEEDS)
        return pl_fail(error, E2BIG,
                       "the limit is %d outputs in all; a watch's pmu.jsonl carries all its alerts",
                       MOST_FEEDS);
    return 0;
}

static int add_feed(struct pl_watch *watch, const struct pl_output_spec *spec, const char *path,
                    bool notices_only)
{
    struct pmulua_session *session = watch->session;
    const struct pl_format *format = pl_format_find(spec->kind);
    struct pl_sink *sink = sink_for(session, format, path);
    struct pl_feed *feed = sink ? PL_PUSH(watch->feeds, watch->feed_count) : NULL;

    if (!feed)
        return pl_no_memory(&session->error);
    feed->spec = spec;
    feed->output =
        (struct pl_output){format, sink, &watch->schema, spec, .notices_only = notices_only};
    int result = check_room(session, &session->error);
    if (!result)
        result = set_up(watch, feed, &session->error);
    if (result)
        pl_error_prefix(&session->error, "%s: ", watch->where);
    return result;
}

/* With `fallback` NULL, those that name a path; otherwise the tables that do not. */
static int add_if(struct pl_watch *watch, const struct pl_output_spec *spec, const char *fallback,
                  bool notices_only)
{
    if (!spec->kind || !spec->path == !fallback)
        return 0;
    if (watch->head && !fallback && pl_replay_skips(watch->session, spec, spec->path))
        return 0;
    return add_feed(watch, spec, fallback ? fallback : spec->path, notices_only);
}

static int add_feeds(struct pl_watch *watch, const char *fallback)
{
    static const struct pl_output_spec table = {.kind = "table"};
    const struct pl_watch_spec *spec = &watch->spec;
    bool is_unheard = !pl_watch_is_prompt(watch) && !pl_map_count(&watch->session->captures) &&
                      watch->session->host == PMULUA_HOST_COMMAND;
    int result = 0;

    if (!spec->outputs.given && is_unheard)
        return add_if(watch, &table, fallback, false);
    for (size_t i = 0; !result && i < spec->outputs.count; i++)
        result = add_if(watch, &spec->outputs.items[i], fallback, false);
    for (size_t i = 0; !result && i < watch->action_count; i++)
        result = pl_action_is_capture(watch->actions[i])
                     ? 0
                     : add_if(watch, &watch->actions[i]->output, fallback, true);
    /* A replay may have skipped them all. */
    if (!result && spec->outputs.count && !watch->feed_count && is_unheard)
        return add_if(watch, &table, fallback, false);
    return result;
}

/* Every watch of the session feeds it, once however many alerts name its path. */
static int add_capture(struct pmulua_session *session, const struct pl_action_spec *action)
{
    const char *path = action->output.path;
    bool is_fed = find_sink(session, &pl_capture_outlet, path);
    int result = 0;

    for (size_t i = 0; !result && !is_fed && i < session->watch_count; i++)
        result = add_feed(session->watches[i], &action->output, path, false);
    if (result)
        return result;
    struct pl_sink *sink = find_sink(session, &pl_capture_outlet, path);
    if (!sink) /* it is /dev/null */
        return pl_fail(&session->error, EINVAL,
                       "pmu.capture: %.500s is no file's name; give one such as \"burst.db\"",
                       path);
    if ((result = pl_sink_configure(sink, &action->output.sink, &session->error)))
        return result;
    pl_capture_remember(sink, action->before_ns);
    return pl_map_add_id(&session->captures, (uintptr_t)action, sink)
               ? pl_no_memory(&session->error)
               : 0;
}

int pl_feeds_make(struct pmulua_session *session)
{
    int result = 0;

    /* First, so that a sink at a capture's path is a capture's. */
    for (size_t w = 0; !session->replay && w < session->watch_count; w++) {
        const struct pl_watch *watch = session->watches[w];

        for (size_t i = 0; !result && i < watch->action_count; i++)
            result = pl_action_is_capture(watch->actions[i])
                         ? add_capture(session, watch->actions[i])
                         : 0;
    }
    for (size_t i = 0; !result && i < session->watch_count; i++)
        result = add_feeds(session->watches[i], NULL);
    /* A table gives way to a command's output, and to data. */
    const char *fallback = session->launch_count || find_sink(session, &pl_file_outlet, PL_STDOUT)
                               ? PL_STDERR
                               : PL_STDOUT;
    for (size_t i = 0; !result && i < session->watch_count; i++)
        result = add_feeds(session->watches[i], fallback);
    return result;
}

int pl_feeds_open(struct pl_watch *watch, struct pl_error *error)
{
    int result = 0;

    for (size_t i = 0; !result && i < watch->feed_count; i++) {
        struct pl_output *output = &watch->feeds[i].output;

        result = pl_sink_open(output->sink, error);
        if (!result && output->format->batch)
            result = pl_counters_describe(watch, output, error);
        if (!result && output->format->peek)
            result = pl_track_describe(watch, output, error);
        if (!result && output->format->begin)
            result = output->format->begin(output, error);
    }
    return result;
}

static void show_row(struct pl_watch *watch, const struct pl_batch *batch, const struct pl_row *row,
                     struct pl_feed *only)
{
    const struct pl_watch_spec *spec = &watch->spec;
    struct pl_view view;

    if (!pl_row_is_shown(row, spec->per, spec->zeros))
        return;
    pl_view_init(&view, &watch->schema, batch, row);
    pl_view_complete(&view);
    for (size_t i = 0; i < watch->feed_count; i++) {
        struct pl_feed *feed = &watch->feeds[i];

        if ((only ? feed == only : feed->direct) && feed->output.format->row)
            feed->output.format->row(&feed->output, &view);
    }
    if (!only && watch->session->on_row)
        watch->session->on_row(watch->session->row_context, (const struct pmulua_row *)&view);
    if (!only && (spec->on_row || spec->on_interval))
        watch->session->script_ops->row(watch->session->script, watch, &view);
}

/* To one feed, or else to the direct feeds and the callbacks, which share each row's metrics. */
static void show(struct pl_watch *watch, const struct pl_batch *batch, struct pl_feed *only)
{
    size_t count = batch->count;

    if (only && only->output.format->batch) {
        only->output.format->batch(&only->output, batch);
        return;
    }
    const struct pl_row *few[64];
    const struct pl_row **rows = count <= PL_COUNT(few) ? few : calloc(count, sizeof(*rows));

    for (size_t i = 0; rows && i < count; i++)
        rows[i] = pl_batch_at(batch, i);
    if (rows && count > 1)
        qsort(rows, count, sizeof(*rows), pl_row_compare);
    /* Without memory they go unsorted. */
    for (size_t i = 0; i < count; i++)
        show_row(watch, batch, rows ? rows[i] : pl_batch_at(batch, i), only);
    if (rows != few)
        free(rows);
}

static void release(struct pl_watch *watch, struct pl_feed *feed)
{
    if (feed->rollup && !watch->head && ++feed->seals % PL_EXPIRY_SEALS == 0)
        pl_census_expire(feed->rollup, &watch->spec);
    if (feed->rollup)
        pl_rollup_seal(feed->rollup, feed->output.format->value, &feed->output);
    if (feed->held && pl_sink_has_readers(feed->output.sink))
        show(watch, feed->held, feed);
    pl_batch_free(feed->held);
    feed->held = NULL;
}

/* A replay waits for its outputs instead. */
static bool must_hold(const struct pl_watch *watch, const struct pl_feed *feed)
{
    return !watch->head && pl_sink_congested(feed->output.sink);
}

static void fold(struct pl_watch *watch, struct pl_feed *feed, const struct pl_batch *batch,
                 uint64_t slots)
{
    if (!pl_batch_hold(&feed->held, batch)) {
        show(watch, batch, feed);
        return;
    }
    struct pl_batch *held = feed->held;
    if (held->last_slot - held->first_slot >= slots)
        held->flags |= PL_LATE;
    if (pl_batch_ends_interval(batch, slots) && !must_hold(watch, feed))
        release(watch, feed);
}

static void roll_up(struct pl_watch *watch, struct pl_feed *feed, const struct pl_batch *batch)
{
    uint64_t period = MAX(feed->spec->every_ns, PL_SECOND), every = watch->spec.every_ns;

    pl_rollup_add(feed->rollup, batch);
    if (pl_batch_ends_interval(batch, (period + every - 1) / every))
        release(watch, feed);
}

void pl_feeds_take(struct pl_watch *watch, const struct pl_batch *batch)
{
    bool wanted = watch->spec.on_row || watch->spec.on_interval || watch->session->on_row;

    for (size_t i = 0; i < watch->feed_count; i++) {
        struct pl_feed *feed = &watch->feeds[i];
        uint64_t slots = MAX(feed->spec->every_ns / watch->spec.every_ns, 1);
        bool open = !feed->output.notices_only && pl_sink_has_readers(feed->output.sink);

        if (feed->rollup) {
            roll_up(watch, feed, batch);
            continue;
        }
        feed->direct = open && slots == 1 && !feed->held && !must_hold(watch, feed);
        wanted |= feed->direct && feed->output.format->row;
        if (feed->direct && feed->output.format->batch)
            show(watch, batch, feed);
        else if (open && !feed->direct)
            fold(watch, feed, batch, slots);
        else if (feed->held) /* its readers have gone, and the next must get no row with a gap */
            release(watch, feed);
    }
    if (wanted)
        show(watch, batch, NULL);
    if (watch->spec.on_interval)
        watch->session->script_ops->interval(watch->session->script, watch, batch);
}

void pl_feeds_peek(struct pl_watch *watch, const struct pl_batch *peek, bool spoke)
{
    for (size_t i = 0; i < watch->feed_count; i++) {
        struct pl_output *output = &watch->feeds[i].output;

        if (output->format->peek && pl_sink_admits_notice(output->sink))
            output->format->peek(output, peek, spoke);
    }
}

void pl_feeds_release(struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->feed_count; i++)
        release(watch, &watch->feeds[i]);
}

void pl_feeds_finish(struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->feed_count; i++) {
        struct pl_output *output = &watch->feeds[i].output;

        release(watch, &watch->feeds[i]);
        if (output->state && !watch->failed)
            output->format->end(output);
    }
}

void pl_feeds_free(struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->feed_count; i++) {
        struct pl_output *output = &watch->feeds[i].output;

        if (output->state)
            output->format->clear(output);
        for (size_t r = 0; output->counters && r < watch->schema.readings; r++)
            pl_ids_clear(&output->counters[r].cpus);
        free(output->counters);
        if (output->track)
            pl_track_clear(output->track);
        free(output->track);
        pl_batch_free(watch->feeds[i].held);
        pl_rollup_free(watch->feeds[i].rollup);
        pl_buf_free(&output->root);
    }
    free(watch->feeds);
}

bool pl_feeds_are_live(const struct pl_watch *watch, bool now)
{
    for (size_t i = 0; i < watch->feed_count; i++) {
        const struct pl_output *output = &watch->feeds[i].output;

        if (pl_sink_is_live(output->sink) && (!now || pl_sink_has_readers(output->sink)))
            return true;
    }
    return false;
}

bool pl_feeds_want_sleepers(const struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->feed_count; i++) {
        if (watch->feeds[i].rollup || watch->feeds[i].output.format->peek)
            return true;
    }
    return false;
}

bool pmulua_session_reopen(struct pmulua_session *session)
{
    bool any = false;

    for (size_t i = 0; session->loaded && i < session->sink_count; i++)
        any |= pl_sink_reopen(session->sinks[i]);
    return any;
}
