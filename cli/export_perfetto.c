/* SPDX-License-Identifier: GPL-2.0-only */
/* The JSON trace that Perfetto reads: its frame, its processes and its instants. */
#include "export_perfetto.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/notice.h"

enum {
    /* What is no process goes under its watch, which gets a pid above any that Linux gives. */
    FIRST_WATCH_PID = (1 << 22) + 1
};

void perfetto_add_time(struct pl_buf *out, uint64_t ns)
{
    const char digits[] = {'.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10),
                           (char)('0' + ns % 10)};

    pl_buf_str(out, "\"ts\":");
    pl_buf_uint(out, ns / PL_US);
    pl_buf_add(out, digits, ns % PL_US ? sizeof(digits) : 0);
}

void perfetto_add_piece(struct pl_buf *out, const char *text)
{
    size_t start = out->size;

    pl_escape_json(out, text);
    if (out->failed)
        return;
    out->size -= 2;
    memmove(out->data + start, out->data + start + 1, out->size - start);
}

void perfetto_name_process(struct pl_buf *out, int pid, const char *prefix, const char *name)
{
    pl_buf_printf(out,
                  ",\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"%s",
                  pid, prefix);
    perfetto_add_piece(out, name);
    pl_buf_str(out, "\"}}");
}

int perfetto_pid_of_watch(struct trace *trace, const char *name)
{
    int *pid = pl_map_find_text(&trace->watch_pids, name);

    if (pid)
        return *pid;
    if (!(pid = malloc(sizeof(*pid))) || pl_map_add_text(&trace->watch_pids, name, pid)) {
        free(pid);
        trace->text.failed = true;
        return 0;
    }
    *pid = FIRST_WATCH_PID + (int)pl_map_count(&trace->watch_pids) - 1;
    perfetto_name_process(&trace->text, *pid, *name ? "pmulua " : "pmulua", name);
    return *pid;
}

static void write_mark(struct export_job *job, const struct pl_mark *mark)
{
    pl_buf_str(job->text, ",\n{\"ph\":\"i\",\"s\":\"g\",\"cat\":\"mark\",\"name\":");
    pl_escape_json(job->text, mark->name);
    pl_buf_printf(job->text, ",\"pid\":%d,", FIRST_WATCH_PID);
    perfetto_add_time(job->text, mark->mono_ns);
    pl_buf_char(job->text, '}');
}

static void write_notice(struct export_job *job, const struct pl_notice *notice)
{
    struct trace *trace = job->state;
    struct pl_buf *out = job->text;
    struct pl_field fields[PL_NOTICE_FIELDS];
    int pid = notice->who->pid > 0 ? notice->who->pid
                                   : perfetto_pid_of_watch(trace, notice->schema->watch);

    pl_buf_printf(out, ",\n{\"ph\":\"i\",\"s\":\"p\",\"cat\":\"alert\",\"pid\":%d,\"name\":\"",
                  pid);
    perfetto_add_piece(out, notice->alert);
    pl_buf_str(out, notice->firing ? " firing\"," : " cleared\",");
    perfetto_add_time(out, notice->mono_ns);
    pl_buf_str(out, ",\"args\":{\"type\":\"alert\"");
    pl_fields_json(out, fields, pl_notice_fields(notice, fields));
    pl_buf_str(out, "}}");
}

/* perf stat names no boot, and counts each run's times from 0. */
static int check_boots(const struct export_job *job, struct pl_error *error)
{
    struct export_cursor at = {0};
    const struct pl_track *first = export_next_track(job, &at), *track;

    while ((track = export_next_track(job, &at))) {
        const struct pl_clocks *ours = &first->run->clocks, *its = &track->run->clocks;

        if (track->run != first->run && (strcmp(ours->boot_id, its->boot_id) || !its->mono_ns))
            return pl_fail(error, EINVAL,
                           "a trace has one monotonic clock, and a run in %.500s %s; export them "
                           "one at a time, or choose with --from and --to",
                           job->tapes[at.tape]->path,
                           ours->mono_ns && its->mono_ns
                               ? "is from another boot or machine than the first"
                               : "shares none with the first");
    }
    return 0;
}

static int begin(struct export_job *job, struct pl_error *error)
{
    struct trace *trace = job->state = calloc(1, sizeof(*trace));
    struct export_cursor at = {0};
    const struct pl_track *first = export_next_track(job, &at);

    if (!trace)
        return pl_no_memory(error);
    job->text = &trace->text;
    pl_buf_str(job->text, "{\"traceEvents\":[");
    /* Each event begins with a comma, which the first must do without. */
    size_t comma = job->text->size;
    perfetto_pid_of_watch(trace, first ? first->name : "");
    if (!job->text->failed)
        job->text->data[comma] = ' ';
    return check_boots(job, error);
}

static void end(struct export_job *job)
{
    pl_buf_str(job->text, "\n]}\n");
}

static void clear(struct export_job *job)
{
    struct trace *trace = job->state;

    if (!trace)
        return;
    pl_buf_free(&trace->text);
    pl_buf_free(&trace->scratch);
    pl_map_clear(&trace->watch_pids, free);
    free(trace);
}

const struct export_format export_perfetto = {.name = "perfetto",
                                              .begin = begin,
                                              .batch = perfetto_write_batch,
                                              .mark = write_mark,
                                              .notice = write_notice,
                                              .part = perfetto_part,
                                              .end_lane = perfetto_end_lane,
                                              .end = end,
                                              .clear = clear};
