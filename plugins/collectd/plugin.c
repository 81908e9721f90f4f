/* SPDX-License-Identifier: GPL-2.0-only */
/* The collectd read plugin: a session for each Script, rolled up once in each collectd interval. */
#include <collectd/core/daemon/plugin.h>

#include "pmulua.h"

#define NAME "pmulua"
/* A script can hang where no limit reaches it, and the daemon must stop all the same. */
#define SHUTDOWN_PATIENCE MS_TO_CDTIME_T(2000)

struct script {
    struct script *next;
    struct pmulua_session *session;
    bool started, running, was_late;
    char path[];
};

static struct script *scripts;

static void write_log(void *context, enum pmulua_level level, const char *line)
{
    static const int levels[] = {[PMULUA_ERROR] = LOG_ERR,
                                 [PMULUA_WARNING] = LOG_WARNING,
                                 [PMULUA_NOTICE] = LOG_NOTICE,
                                 [PMULUA_INFO] = LOG_INFO};

    (void)context;
    plugin_log(levels[level], NAME ": %s", line);
}

static void notify(void *context, const struct pmulua_notification *alert)
{
    notification_t notification = {
        .severity = !alert->firing   ? NOTIF_OKAY
                    : alert->failure ? NOTIF_FAILURE
                                     : NOTIF_WARNING,
        .time = NS_TO_CDTIME_T(alert->unix_ns),
        .plugin = NAME,
    };

    (void)context;
    snprintf(notification.host, sizeof(notification.host), "%s", hostname_g);
    snprintf(notification.plugin_instance, sizeof(notification.plugin_instance), "%s",
             alert->instance);
    snprintf(notification.type, sizeof(notification.type), "gauge");
    snprintf(notification.type_instance, sizeof(notification.type_instance), "%s", alert->alert);
    snprintf(notification.message, sizeof(notification.message), "%s", alert->message);
    plugin_dispatch_notification(&notification);
}

static void dispatch(void *context, const struct pmulua_value *value)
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

/* It never fails, because collectd would double its interval each time. */
static int read_script(user_data_t *data)
{
    struct script *script = data->data;
    bool late = pmulua_session_collect(script->session, dispatch, NULL) != 0;

    if (late && !script->was_late)
        WARNING(NAME ": %s is busy, so its values are late", script->path);
    script->was_late = late;
    return 0;
}

static void dispatch_total(const char *name, uint64_t total)
{
    dispatch(NULL, &(struct pmulua_value){"", name, .is_total = true, .total = total});
}

static int read_health(void)
{
    struct pmulua_health all = {0}, one;

    for (const struct script *script = scripts; script; script = script->next) {
        pmulua_session_health(script->session, &one);
        all.lost_intervals += one.lost_intervals;
        all.late_intervals += one.late_intervals;
        all.failed_actions += one.failed_actions;
        all.script_errors += one.script_errors;
        all.cpu_ns += one.cpu_ns;
    }
    dispatch_total("lost", all.lost_intervals);
    dispatch_total("late", all.late_intervals);
    dispatch_total("failed_actions", all.failed_actions);
    dispatch_total("script_errors", all.script_errors);
    dispatch_total("cpu_ns", all.cpu_ns);
    return 0;
}

static int load(struct script *script, const oconfig_item_t *item)
{
    char **args = calloc((size_t)item->values_num, sizeof(*args));

    script->session = args ? pmulua_session_new(PMULUA_HOST_DAEMON) : NULL;
    if (!script->session) {
        free(args);
        ERROR(NAME ": out of memory");
        return -1;
    }
    for (int i = 1; i < item->values_num; i++)
        args[i - 1] = item->values[i].value.string;
    pmulua_session_on_log(script->session, write_log, NULL);
    pmulua_session_on_notify(script->session, notify, NULL);
    int result = pmulua_session_load(script->session, script->path, args);
    if (result)
        ERROR(NAME ": %s", pmulua_session_error(script->session));
    free(args);
    return result;
}

/* Loading opens nothing, so it can happen here, before the daemon forks and changes directory. */
static void add_script(const oconfig_item_t *item)
{
    bool strings = item->values_num > 0;

    for (int i = 0; i < item->values_num; i++)
        strings &= item->values[i].type == OCONFIG_TYPE_STRING;
    if (!strings) {
        ERROR(NAME ": Script takes a path, and any arguments, each in double quotes");
        return;
    }
    size_t size = strlen(item->values[0].value.string) + 1;
    struct script *script = calloc(1, sizeof(*script) + size), **last = &scripts;
    if (!script) {
        ERROR(NAME ": out of memory");
        return;
    }
    memcpy(script->path, item->values[0].value.string, size);
    if (load(script, item)) {
        pmulua_session_free(script->session);
        free(script);
        return;
    }
    while (*last)
        last = &(*last)->next;
    *last = script;
}

/* An error would make collectd refuse to start, and one bad script must not stop the others. */
static int configure(oconfig_item_t *block)
{
    for (int i = 0; i < block->children_num; i++) {
        if (!strcasecmp(block->children[i].key, "Script"))
            add_script(&block->children[i]);
        else
            ERROR(NAME ": unknown key \"%s\"; write Script \"/path/to/rules.lua\"",
                  block->children[i].key);
    }
    return 0;
}

/* Threads start here: any that were started before the fork would be gone. */
static int start(void)
{
    int number = 0;

    if (!scripts)
        WARNING(NAME ": there is nothing to watch; put a Script that loads in <Plugin " NAME ">");
    for (struct script *script = scripts; script; script = script->next) {
        char name[DATA_MAX_NAME_LEN];

        snprintf(name, sizeof(name), NAME "/%d", ++number);
        if (script->started) /* collectd may initialise twice */
            continue;
        script->started = true;
        script->running = pmulua_session_start(script->session) == 0;
        /* A callback each, so that a busy script delays only itself. */
        if (script->running)
            plugin_register_complex_read(NAME, name, read_script, 0,
                                         &(user_data_t){.data = script});
        else
            ERROR(NAME ": %s: %s", script->path, pmulua_session_error(script->session));
    }
    return 0;
}

static int stop(void)
{
    cdtime_t deadline = cdtime() + SHUTDOWN_PATIENCE;

    for (struct script *script = scripts; script; script = script->next)
        pmulua_session_stop(script->session);
    while (scripts) {
        struct script *script = scripts;
        cdtime_t now = cdtime();

        scripts = script->next;
        if (pmulua_session_wait(script->session,
                                now < deadline ? (int)CDTIME_T_TO_MS(deadline - now) : 0))
            ERROR(NAME ": %s or one of its outputs is stuck, and is abandoned", script->path);
        else
            pmulua_session_free(script->session);
        free(script);
    }
    return 0;
}

__attribute__((visibility("default"))) void module_register(void)
{
    plugin_register_complex_config(NAME, configure);
    plugin_register_init(NAME, start);
    plugin_register_read(NAME, read_health);
    plugin_register_shutdown(NAME, stop);
}
