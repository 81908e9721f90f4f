/* SPDX-License-Identifier: GPL-2.0-only */
/* Log lines, values and health, on their way to collectd. */
#include "parts.h"

struct pmulua_session *report_new_session(void)
{
    struct pmulua_session *session = pmulua_session_new(PMULUA_HOST_DAEMON);

    if (!session) {
        ERROR(NAME ": out of memory");
        return NULL;
    }
    pmulua_session_on_log(session, report_log, NULL);
    pmulua_session_on_notify(session, notify_alert, NULL);
    return session;
}

void report_log(void *context, enum pmulua_level level, const char *line)
{
    static const int levels[] = {[PMULUA_ERROR] = LOG_ERR,
                                 [PMULUA_WARNING] = LOG_WARNING,
                                 [PMULUA_NOTICE] = LOG_NOTICE,
                                 [PMULUA_INFO] = LOG_INFO};

    (void)context;
    plugin_log(levels[level], NAME ": %s", line);
}

void report_value(void *context, const struct pmulua_value *value)
{
    value_t number = value->is_total ? (value_t){.derive = (derive_t)value->total}
                                     : (value_t){.gauge = value->gauge};
    value_list_t list = {.values = &number, .values_len = 1, .plugin = NAME};
    cdtime_t every = NS_TO_CDTIME_T(value->every_ns), interval = plugin_get_interval();

    (void)context;
    /* The rows' own time, so that a rate does not depend on when we were asked. */
    list.time = NS_TO_CDTIME_T(value->unix_ns);
    list.interval = every > interval ? every : interval;
    snprintf(list.plugin_instance, sizeof(list.plugin_instance), "%s", value->instance);
    snprintf(list.type, sizeof(list.type), "%s", value->is_total ? "derive" : "gauge");
    snprintf(list.type_instance, sizeof(list.type_instance), "%s", value->name);
    plugin_dispatch_values(&list);
}

static cdtime_t health_time;

/* On the grid, like the watches' values. The first read may repeat a time of the last run. */
static bool health_is_due(void)
{
    static cdtime_t first;
    cdtime_t now = cdtime(), interval = plugin_get_interval(), last = health_time;

    if (!first || now < first)
        first = now;
    health_time = (first / interval + (now - first + interval / 2) / interval) * interval;
    return last && health_time != last;
}

static void report_total(const char *name, uint64_t total)
{
    report_value(NULL, &(struct pmulua_value){"", name, .is_total = true, .total = total,
                                              .unix_ns = CDTIME_T_TO_NS(health_time)});
}

void report_health(const struct unit *units)
{
    struct pmulua_health all = {0}, one;

    if (!health_is_due())
        return;
    for (const struct unit *unit = units; unit; unit = unit->next) {
        pmulua_session_health(unit->session, &one);
        all.lost_intervals += one.lost_intervals;
        all.late_intervals += one.late_intervals;
        all.failed_actions += one.failed_actions;
        all.script_errors += one.script_errors;
        all.cpu_ns += one.cpu_ns;
    }
    report_total("lost", all.lost_intervals);
    report_total("late", all.late_intervals);
    report_total("failed_actions", all.failed_actions);
    report_total("script_errors", all.script_errors);
    report_total("cpu_ns", all.cpu_ns);
}
