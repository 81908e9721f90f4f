/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The Watch blocks share one session, as the watches of a script do: two threads serve them all,
 * and they can share an output or start on each other's alerts.
 */
#include "parts.h"

/* A Watch block or a Define or EventList line. */
static struct kept {
    oconfig_item_t *item;
    size_t number; /* among the Watch blocks; 0 for a line */
    bool dropped;
} * kept;
static size_t kept_count, watch_count;

static bool has_strings(const oconfig_item_t *item, int count)
{
    bool all = item->values_num == count && !item->children_num;

    for (int i = 0; all && i < count; i++)
        all = item->values[i].type == OCONFIG_TYPE_STRING;
    return all;
}

/* The file is read after the daemon changes directory, and must be found where a Script would. */
static bool anchor_path(oconfig_item_t *item)
{
    char here[PATH_MAX];
    struct pl_buf path = {0};

    if (!block_key_is(item, "EventList") || !has_strings(item, 1) ||
        item->values[0].value.string[0] == '/' || !getcwd(here, sizeof(here)))
        return true;
    pl_buf_printf(&path, "%s/%s", here, item->values[0].value.string);
    if (!pl_buf_text(&path)) {
        pl_buf_free(&path);
        return false;
    }
    free(item->values[0].value.string);
    item->values[0].value.string = path.data;
    return true;
}

void watches_add(const oconfig_item_t *item)
{
    oconfig_item_t *copy = oconfig_clone(item);
    struct kept *slot = copy && anchor_path(copy) ? PL_PUSH(kept, kept_count) : NULL;

    if (slot) {
        *slot = (struct kept){copy, block_key_is(item, "Watch") ? ++watch_count : 0, false};
        return;
    }
    if (copy)
        oconfig_free(copy);
    ERROR(NAME ": out of memory");
}

static void complain(const char *label, const char *message)
{
    struct pl_buf line = {0};

    wording_respell(&line, message);
    ERROR(NAME ": %s: %s", label, pl_buf_text(&line) ? line.data : message);
    pl_buf_free(&line);
}

/* At the start the library puts the watch's name after its place, which here has it already. */
static void write_log(void *context, enum pmulua_level level, const char *line)
{
    static const char opening[] = "<Watch \"";
    const char *end = strncmp(line, opening, strlen(opening)) ? NULL : strstr(line, "\">: ");
    struct pl_error label;

    if (!end || level != PMULUA_ERROR) {
        report_log(context, level, line);
        return;
    }
    const char *name = line + strlen(opening), *message = end + strlen("\">: ");
    size_t size = (size_t)(end - name);
    if (!strncmp(message, name, size) && !strncmp(message + size, ": ", 2))
        message += size + 2;
    pl_error_set(&label, "%s%.*s\">", opening, (int)size, name);
    complain(label.text, message);
}

static bool define(struct pmulua_session *session, const oconfig_item_t *item)
{
    const oconfig_value_t *values = item->values;

    if (!has_strings(item, 2))
        ERROR(NAME ": Define takes a name and an event, as in Define \"user\" \"cycles:u\"");
    else if (pmulua_session_define(session, values[0].value.string, values[1].value.string))
        ERROR(NAME ": Define: %s", pmulua_session_error(session));
    else
        return true;
    return false;
}

static bool load_events(struct pmulua_session *session, const oconfig_item_t *item)
{
    if (!has_strings(item, 1))
        ERROR(NAME ": EventList takes the path of one JSON file, in double quotes");
    else if (pmulua_session_load_events(session, item->values[0].value.string))
        ERROR(NAME ": EventList: %s", pmulua_session_error(session));
    else
        return true;
    return false;
}

/* A bad alert is left out, and its watch runs. */
static void declare_alerts(struct pmulua_session *session, struct pmulua_watch *watch,
                           const oconfig_item_t *block, const char *where, bool quiet)
{
    size_t number = 0;

    for (int i = 0; i < block->children_num; i++) {
        const oconfig_item_t *item = &block->children[i];
        struct pl_error label, error;

        if (!block_key_is(item, "Alert"))
            continue;
        block_label(item, "Alert", ++number, &label);
        pl_error_prefix(&label, "%s: ", where);
        struct pmulua_keys *keys = block_keys(item, &error);
        if ((!keys || pmulua_watch_add_alert(watch, keys)) && !quiet)
            complain(label.text, keys ? pmulua_session_error(session) : error.text);
        pmulua_keys_free(keys);
    }
}

static bool declare_watch(struct pmulua_session *session, const struct kept *block, bool quiet)
{
    struct pmulua_watch *watch = NULL;
    struct pl_error label, error;
    struct pmulua_keys *keys = block_keys(block->item, &error);

    block_label(block->item, "Watch", block->number, &label);
    if (!keys || pmulua_session_add_watch_at(session, keys, label.text, &watch))
        complain(label.text, keys ? pmulua_session_error(session) : error.text);
    else
        declare_alerts(session, watch, block->item, label.text, quiet);
    pmulua_keys_free(keys);
    return watch;
}

/* Whether any watch is good. With `again`, bad alerts have been logged already. */
static bool declare_all(struct pmulua_session *session, bool again)
{
    bool any = false;

    for (size_t i = 0; i < kept_count; i++) {
        if (block_key_is(kept[i].item, "EventList") && !kept[i].dropped)
            kept[i].dropped = !load_events(session, kept[i].item);
    }
    for (size_t i = 0; i < kept_count; i++) {
        if (block_key_is(kept[i].item, "Define") && !kept[i].dropped)
            kept[i].dropped = !define(session, kept[i].item);
    }
    for (size_t i = 0; i < kept_count; i++) {
        if (!kept[i].number || kept[i].dropped)
            continue;
        kept[i].dropped = !declare_watch(session, &kept[i], again);
        any |= !kept[i].dropped;
    }
    return any;
}

/* Some faults show only among all the watches, such as two that write one CSV file. */
static bool drop_culprit(const char *message)
{
    for (size_t i = 0; i < kept_count; i++) {
        struct pl_error label;

        block_label(kept[i].item, "Watch", kept[i].number, &label);
        if (kept[i].number && !kept[i].dropped &&
            !strncmp(message, label.text, strlen(label.text))) {
            kept[i].dropped = true;
            return true;
        }
    }
    return false;
}

static struct pmulua_session *make_session(void)
{
    for (bool again = false;; again = true) {
        struct pmulua_session *session = report_new_session();

        if (!session)
            return NULL;
        pmulua_session_on_log(session, write_log, NULL);
        bool any = declare_all(session, again);
        if (any && !pmulua_session_seal(session))
            return session;
        if (any)
            write_log(NULL, PMULUA_ERROR, pmulua_session_error(session));
        bool retry = any && drop_culprit(pmulua_session_error(session));
        pmulua_session_free(session);
        if (!retry)
            return NULL;
    }
}

struct pmulua_session *watches_declare(void)
{
    struct pmulua_session *session = kept_count ? make_session() : NULL;

    for (size_t i = 0; i < kept_count; i++)
        oconfig_free(kept[i].item);
    free(kept);
    kept = NULL;
    kept_count = watch_count = 0;
    return session;
}
