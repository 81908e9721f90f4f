/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Adds up a process's live counts, and ends as soon as they pass a limit of its own.
 *
 *     cc threshold.c $(pkg-config --cflags --libs pmulua) -o threshold
 *     ./threshold PID page-faults 100000
 *
 * The exit status is 3 if they passed it, 0 if the process ended first, and 1 or 2 for an error.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <pmulua.h>

struct tally {
    struct pmulua_session *session;
    double total, limit;
};

/* Runs in the session's thread, once a millisecond. */
static void add_row(void *context, const struct pmulua_row *row)
{
    struct tally *tally = context;
    double count = pmulua_row_value(row, "count");

    if (!isnan(count)) /* what could not be counted is NaN, and never 0 */
        tally->total += count;
    if (tally->total > tally->limit)
        pmulua_session_stop(tally->session);
}

static void print_line(void *context, enum pmulua_level level, const char *line)
{
    (void)context;
    (void)level;
    fprintf(stderr, "threshold: %s\n", line);
}

static int run(struct tally *tally, const char *process, const char *event)
{
    struct pmulua_keys *keys = pmulua_keys_new();

    pmulua_session_on_log(tally->session, print_line, NULL);
    pmulua_session_on_row(tally->session, add_row, tally);

    /* pmu.watch { process = ..., events = { count = ... }, per = "total", every = "1ms" } */
    pmulua_keys_add_text(keys, "process", process);
    pmulua_keys_add_text(pmulua_keys_add_table(keys, "events"), "count", event);
    pmulua_keys_add_text(keys, "per", "total");
    pmulua_keys_add_text(keys, "every", "1ms");
    int result = pmulua_session_add_watch(tally->session, keys, NULL);
    pmulua_keys_free(keys);

    if (!result)
        result = pmulua_session_start(tally->session);
    return result ? result : pmulua_session_wait(tally->session, -1);
}

int main(int argc, char **argv)
{
    char *end = NULL;
    struct tally tally = {.limit = argc == 4 ? strtod(argv[3], &end) : NAN};
    int status = 1;

    if (!end || end == argv[3] || *end || !(tally.limit >= 0)) {
        fputs("usage: threshold PID|NAME EVENT LIMIT\n", stderr);
        return 2;
    }
    tally.session = pmulua_session_new(PMULUA_HOST_COMMAND);
    if (!tally.session || run(&tally, argv[1], argv[2])) {
        print_line(NULL, PMULUA_ERROR,
                   tally.session ? pmulua_session_error(tally.session) : "out of memory");
    } else {
        status = tally.total > tally.limit ? 3 : 0;
        printf("%.0f %s, %s the limit\n", tally.total, argv[2], status ? "past" : "within");
    }
    pmulua_session_free(tally.session);
    return status;
}
