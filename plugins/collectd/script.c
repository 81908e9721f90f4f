/* SPDX-License-Identifier: GPL-2.0-only */
/* A Script line. Loading opens nothing, so it is done before the daemon changes directory. */
#include "parts.h"

static int load(struct pmulua_session *session, const oconfig_item_t *item)
{
    char **args = calloc((size_t)item->values_num, sizeof(*args));

    if (!args) {
        ERROR(NAME ": out of memory");
        return -ENOMEM;
    }
    for (int i = 1; i < item->values_num; i++)
        args[i - 1] = item->values[i].value.string;
    int result = pmulua_session_load(session, item->values[0].value.string, args);
    if (result)
        ERROR(NAME ": %s", pmulua_session_error(session));
    free(args);
    return result;
}

struct pmulua_session *script_load(const oconfig_item_t *item)
{
    bool strings = item->values_num > 0 && !item->children_num;

    for (int i = 0; i < item->values_num; i++)
        strings &= item->values[i].type == OCONFIG_TYPE_STRING;
    if (!strings) {
        ERROR(NAME ": Script takes a path, and any arguments, each in double quotes");
        return NULL;
    }
    struct pmulua_session *session = report_new_session();
    if (session && load(session, item)) {
        pmulua_session_free(session);
        return NULL;
    }
    return session;
}
