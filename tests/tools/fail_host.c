/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A host that lives on, as collectd does. It runs a session in which a call may fail, and then one
 * in which none does. Each lasts from the line "pmulua: watching" until a byte comes on stdin, and
 * ends with a line: its status, its lost intervals, its alerts, and the page faults of its roll-up.
 *
 *   fail_host PROCESS [leak|descriptor|mapping|miscount|crash]
 *
 * The last word plants that bug in the handling of a failure, to show that the test would see it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "fail.h"
#include "pmulua_daemon.h"

#pragma weak fail_no_more

static uint64_t faults, alerts;
static void *volatile planted;

static void take_line(void *context, enum pmulua_level level, const char *line)
{
    (void)context;
    if (level != PMULUA_INFO)
        fprintf(stderr, "pmulua: %s\n", line);
}

static void take_alert(void *context, const struct pmulua_notification *notification)
{
    (void)context;
    alerts += notification->firing;
}

static void take_value(void *context, const struct pmulua_value *value)
{
    (void)context;
    if (value->is_total && strstr(value->name, "faults"))
        faults += value->total;
}

static int declare(struct pmulua_session *session, const char *process)
{
    struct pmulua_keys *keys = pmulua_keys_new_block(), *limit = pmulua_keys_new_block();
    struct pmulua_watch *watch;

    pmulua_session_on_log(session, take_line, NULL);
    pmulua_session_on_notify(session, take_alert, NULL);
    pmulua_keys_add_text(keys, "Name", "w");
    pmulua_keys_add_text(keys, "Process", process);
    pmulua_keys_add_text(keys, "Events", "page-faults");
    pmulua_keys_add_text(keys, "Engine", "task");
    pmulua_keys_add_text(keys, "Every", "10ms");
    pmulua_keys_add_text(limit, "Metric", "page-faults");
    pmulua_keys_add_text(limit, "Budget", "50");
    int result = pmulua_session_add_watch(session, keys, &watch);
    if (!result)
        result = pmulua_watch_add_alert(watch, limit);
    pmulua_session_set_interval(session, 3600 * PL_SECOND);
    pmulua_keys_free(keys);
    pmulua_keys_free(limit);
    return result;
}

static void plant(const char *bug)
{
    if (!strcmp(bug, "leak"))
        planted = malloc(1);
    else if (!strcmp(bug, "descriptor"))
        open("/dev/null", O_RDONLY | O_CLOEXEC);
    else if (!strcmp(bug, "mapping"))
        planted = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else if (!strcmp(bug, "crash"))
        abort();
}

static void live(const char *process, const char *bug)
{
    struct pmulua_session *session = pmulua_session_new(PMULUA_HOST_DAEMON);
    struct pmulua_health health = {0};
    int status = 1;
    char byte;

    faults = alerts = 0;
    if (session && !declare(session, process) && !pmulua_session_start(session)) {
        fprintf(stderr, "pmulua: watching\n");
        syscall(SYS_read, STDIN_FILENO, &byte, 1); /* in a way that cannot fail */
        pmulua_session_stop(session);
        pmulua_session_wait(session, -1);
        pmulua_session_collect(session, take_value, NULL);
        pmulua_session_health(session, &health);
        status = pmulua_session_status(session);
    } else {
        take_line(NULL, PMULUA_ERROR, session ? pmulua_session_error(session) : "out of memory");
        plant(bug);
        status = strcmp(bug, "miscount") != 0;
    }
    pmulua_session_free(session);
    fprintf(stderr, "ended %d %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", status, health.lost_intervals,
            alerts, faults);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    live(argv[1], argc > 2 ? argv[2] : "");
    if (fail_no_more)
        fail_no_more();
    live(argv[1], "");
    return 0;
}
