/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.count, pmu.gauge and pmu.values. */
#include "script/values.h"

#include <math.h>

#include "run/values.h"

/* The callback's own or, for a timer and the like, the first that runs. */
static struct pl_watch *present_watch(const struct pl_script *script)
{
    const struct pmulua_session *session = script->session;
    const struct pl_schema *schema = script->occasion.schema;

    for (size_t i = 0; session->sealed && i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];

        if (schema ? schema->watch == watch->spec.name : !watch->failed)
            return watch;
    }
    return NULL;
}

static const char *check_text(lua_State *lua, int index, const char *text)
{
    luaL_argcheck(lua, strlen(text) == lua_rawlen(lua, index), index, "it has a NUL byte");
    return text;
}

static int put(lua_State *lua, const char *function, bool is_total, long double absent)
{
    struct pl_kept_value value = {check_text(lua, 1, luaL_checkstring(lua, 1)),
                                  check_text(lua, 3, luaL_optstring(lua, 3, "")), is_total, absent};
    struct pl_watch *watch = present_watch(pl_script_of(lua));
    struct pl_error error;

    if (lua_isinteger(lua, 2))
        value.value = (long double)lua_tointeger(lua, 2);
    else if (!lua_isnoneornil(lua, 2))
        value.value = luaL_checknumber(lua, 2);
    if (!watch)
        return luaL_error(lua, "%s: the run has not begun; call it from a callback", function);
    return pl_values_put(watch, &value, &error) ? luaL_error(lua, "%s: %s", function, error.text)
                                                : 0;
}

int pl_script_count(lua_State *lua)
{
    return put(lua, "pmu.count", true, 1);
}

int pl_script_gauge(lua_State *lua)
{
    return put(lua, "pmu.gauge", false, NAN);
}

static void push_value(lua_State *lua, const char *watch, const struct pl_kept_value *kept)
{
    lua_createtable(lua, 0, 4);
    lua_pushstring(lua, watch);
    lua_setfield(lua, -2, "watch");
    lua_pushstring(lua, kept->name);
    lua_setfield(lua, -2, "name");
    lua_pushstring(lua, kept->subject[0] ? kept->subject : NULL);
    lua_setfield(lua, -2, "subject");
    if (!isfinite(kept->value))
        return;
    if (fabsl(kept->value) < 0x1p63L && kept->value == floorl(kept->value))
        lua_pushinteger(lua, (lua_Integer)kept->value);
    else
        lua_pushnumber(lua, (lua_Number)kept->value);
    lua_setfield(lua, -2, "value");
}

int pl_script_values(lua_State *lua)
{
    const struct pmulua_session *session = pl_script_of(lua)->session;
    const struct pl_kept_value *kept;
    lua_Integer count = 0;

    lua_newtable(lua);
    for (size_t i = 0; i < session->watch_count; i++) {
        const struct pl_map *values = pl_values_read(session->watches[i]);

        if (!values)
            continue;
        PL_MAP_EACH(kept, values) {
            push_value(lua, session->watches[i]->spec.name, kept);
            lua_rawseti(lua, -2, ++count);
        }
    }
    return 1;
}
