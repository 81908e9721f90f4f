/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A user of the installed library. Each argument is one step, and each row, alert, log line and
 * error is a line on stdout. A byte or the end of stdin ends the step "pause".
 *
 *   KEY=TEXT  KEY#NUMBER  KEY?true    add a value; with no KEY, a listed one
 *   KEY{  KEY{KIND  }                 open a table, an output or an action, and close it
 *   watch  alert                      declare one with the keys so far
 *   define:NAME:EVENT  events:PATH  set:NAME  load:PATH  mark:NAME  check  start  pause  stop  wait
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmulua.h>

enum {
    DEEPEST = 32
};

static struct pmulua_session *session;
static struct pmulua_watch *watch;
static struct pmulua_keys *tables[DEEPEST];
static int depth;

static const char *shown(const char *text)
{
    return text ? text : "";
}

static void print_row(void *context, const struct pmulua_row *row)
{
    unsigned i = 0;

    (void)context;
    flockfile(stdout);
    printf("row\twatch=%s\tpid=%d\ttid=%d\tcpu=%d\tname=%s\tcgroup=%s\tunix_ns=%" PRIu64
           "\tmono_ns=%" PRIu64 "\tduration_ns=%" PRIu64 "\tcoverage=%g\tflags=%u\tnone=%g",
           pmulua_row_watch(row), pmulua_row_pid(row), pmulua_row_tid(row), pmulua_row_cpu(row),
           shown(pmulua_row_name(row)), shown(pmulua_row_cgroup(row)), pmulua_row_unix_ns(row),
           pmulua_row_mono_ns(row), pmulua_row_duration_ns(row), pmulua_row_coverage(row),
           pmulua_row_flags(row), pmulua_row_value(row, "no such column"));
    for (; pmulua_row_column(row, i); i++)
        printf("\t%s=%.17g", pmulua_row_column(row, i), pmulua_row_value_at(row, i));
    printf("\tbeyond=%g\n", pmulua_row_value_at(row, i));
    funlockfile(stdout);
}

static void print_alert(void *context, const struct pmulua_alert *alert)
{
    (void)context;
    printf("alert\talert=%s\tfiring=%d\tname=%s\treason=%s\tpid=%.0f\tvalue=%g\tlimit=%g\ttime=%f"
           "\tunix_ns=%" PRIu64 "\tmono_ns=%" PRIu64 "\tcpu=%g\n",
           pmulua_alert_text(alert, "alert"), pmulua_alert_is_firing(alert),
           shown(pmulua_alert_text(alert, "name")), shown(pmulua_alert_text(alert, "reason")),
           pmulua_alert_number(alert, "pid"), pmulua_alert_number(alert, "value"),
           pmulua_alert_number(alert, "limit"), pmulua_alert_number(alert, "time"),
           pmulua_alert_unix_ns(alert), pmulua_alert_mono_ns(alert),
           pmulua_alert_number(alert, "cpu"));
}

static void print_line(void *context, enum pmulua_level level, const char *line)
{
    (void)context;
    printf("log\tlevel=%d\ttext=%s\n", level, line);
}

static int declare(bool is_watch)
{
    int result = is_watch ? pmulua_session_add_watch(session, tables[0], &watch)
                          : pmulua_watch_add_alert(watch, tables[0]);

    pmulua_keys_free(tables[0]);
    tables[depth = 0] = pmulua_keys_new();
    return result;
}

static int check(void)
{
    char *report;
    int result = pmulua_session_check(session, true, &report);

    printf("report\ttext=%s", report ? report : "\n");
    free(report);
    return result;
}

static int call(const char *name, char *rest)
{
    if (!strcmp(name, "watch") || !strcmp(name, "alert"))
        return declare(*name == 'w');
    if (!strcmp(name, "define")) {
        const char *defined = strsep(&rest, ":");

        return pmulua_session_define(session, defined, rest);
    }
    if (!strcmp(name, "events"))
        return pmulua_session_load_events(session, rest);
    if (!strcmp(name, "load"))
        return pmulua_session_load(session, rest, NULL);
    if (!strcmp(name, "mark"))
        return pmulua_session_mark(session, rest);
    if (!strcmp(name, "check"))
        return check();
    if (!strcmp(name, "start"))
        return pmulua_session_start(session);
    if (!strcmp(name, "wait"))
        return pmulua_session_wait(session, -1);
    if (!strcmp(name, "set"))
        pmulua_keys_add_text(tables[depth], "events", pmulua_event_set(rest));
    else if (!strcmp(name, "stop"))
        pmulua_session_stop(session);
    else if (!strcmp(name, "pause"))
        getchar();
    else if (!strcmp(name, "}") && depth > 0)
        depth--;
    else
        abort();
    return 0;
}

static int step(char *word)
{
    char *end = word + strcspn(word, "=#?{:"), sign = *end, *rest = end + (sign != 0);
    const char *key = end == word ? NULL : word;
    struct pmulua_keys *keys = tables[depth];

    *end = 0;
    if (sign == '=')
        pmulua_keys_add_text(keys, key, rest);
    else if (sign == '#')
        pmulua_keys_add_number(keys, key, strtod(rest, NULL));
    else if (sign == '?')
        pmulua_keys_add_boolean(keys, key, !strcmp(rest, "true"));
    else if (sign == '{' && depth + 1 < DEEPEST)
        tables[++depth] =
            *rest ? pmulua_keys_add_kind(keys, key, rest) : pmulua_keys_add_table(keys, key);
    else
        return call(word, rest);
    return 0;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    session = pmulua_session_new(PMULUA_HOST_COMMAND);
    if (!session)
        return 1;
    pmulua_session_on_row(session, print_row, NULL);
    pmulua_session_on_alert(session, print_alert, NULL);
    pmulua_session_on_log(session, print_line, NULL);
    tables[0] = pmulua_keys_new();
    for (int i = 1; i < argc; i++) {
        int result = step(argv[i]);

        if (result)
            printf("error\tcode=%d\ttext=%s\n", -result, pmulua_session_error(session));
    }
    pmulua_keys_free(tables[0]);
    pmulua_session_free(session);
    return 0;
}
