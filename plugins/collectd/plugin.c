/* SPDX-License-Identifier: GPL-2.0-only */
/* The collectd read plugin: its sessions' lives. Each is rolled up once in a collectd interval. */
#include "parts.h"

/* A script can hang where no limit reaches it, and the daemon must stop all the same. */
#define SHUTDOWN_PATIENCE MS_TO_CDTIME_T(2000)

static struct unit *units;

static void add_unit(struct pmulua_session *session, const char *label)
{
    size_t size = strlen(label) + 1;
    struct unit *unit = calloc(1, sizeof(*unit) + size), **last = &units;

    if (!unit) {
        ERROR(NAME ": %s: out of memory", label);
        pmulua_session_free(session);
        return;
    }
    unit->session = session;
    memcpy(unit->label, label, size);
    while (*last)
        last = &(*last)->next;
    *last = unit;
}

/* An error would make collectd refuse to start, and one bad line must not stop the others. */
static int configure(oconfig_item_t *block)
{
    for (int i = 0; i < block->children_num; i++) {
        const oconfig_item_t *item = &block->children[i];

        if (block_key_is(item, "Script")) {
            struct pmulua_session *session = script_load(item);

            if (session)
                add_unit(session, item->values[0].value.string);
        } else if (block_key_is(item, "Watch") || block_key_is(item, "Define") ||
                   block_key_is(item, "EventList")) {
            watches_add(item);
        } else {
            ERROR(NAME ": unknown key \"%s\"; <Plugin " NAME "> takes Script \"/path/rules.lua\", "
                       "Define, EventList, and <Watch \"name\"> blocks, which hold all other keys "
                       "and <Alert>",
                  item->key);
        }
    }
    return 0;
}

/* It never fails, because collectd would double its interval each time. */
static int read_unit(user_data_t *data)
{
    struct unit *unit = data->data;
    bool late = pmulua_session_collect(unit->session, report_value, NULL) != 0;

    if (late && !unit->was_late)
        WARNING(NAME ": %s is busy, so its values are late", unit->label);
    unit->was_late = late;
    return 0;
}

static int read_health(void)
{
    report_health(units);
    return 0;
}

static void start_unit(struct unit *unit, int number)
{
    char name[DATA_MAX_NAME_LEN];
    uint64_t period_ns =
        pmulua_session_set_interval(unit->session, CDTIME_T_TO_NS(plugin_get_interval()));

    unit->started = true;
    for (const struct unit *other = units; other != unit; other = other->next)
        pmulua_session_yield_names(unit->session, other->session);
    if (pmulua_session_start(unit->session)) {
        ERROR(NAME ": %s: %s", unit->label, pmulua_session_error(unit->session));
        return;
    }
    /* A callback each, so that a busy script delays only itself. */
    snprintf(name, sizeof(name), NAME "/%d", number);
    plugin_register_complex_read(NAME, name, read_unit, NS_TO_CDTIME_T(period_ns),
                                 &(user_data_t){.data = unit});
}

/* Threads start here: any that were started before the fork would be gone. */
static int start(void)
{
    struct pmulua_session *blocks = watches_declare();
    int number = 1;

    if (blocks)
        add_unit(blocks, "<Plugin " NAME ">");
    if (!units)
        WARNING(NAME ": there is nothing to watch; put a Watch block or a Script that loads in "
                     "<Plugin " NAME ">");
    for (struct unit *unit = units; unit; unit = unit->next, number++) {
        if (!unit->started) /* collectd may initialise twice */
            start_unit(unit, number);
    }
    return 0;
}

static int stop(void)
{
    cdtime_t deadline = cdtime() + SHUTDOWN_PATIENCE;

    for (struct unit *unit = units; unit; unit = unit->next)
        pmulua_session_stop(unit->session);
    while (units) {
        struct unit *unit = units;
        cdtime_t now = cdtime();

        units = unit->next;
        if (pmulua_session_wait(unit->session,
                                now < deadline ? (int)CDTIME_T_TO_MS(deadline - now) : 0))
            ERROR(NAME ": %s or one of its outputs is stuck, and is abandoned", unit->label);
        else
            pmulua_session_free(unit->session);
        free(unit);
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
