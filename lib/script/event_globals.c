/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the global functions that have the names of perf script's handlers. */
#include <stdlib.h>

#include "script/event.h"

struct lookup {
    const char *name;
    int function;
    struct pl_strings *names;
};

/* Raw, because a script may have made it an error to read a global that is not there. */
static int find_global(lua_State *lua)
{
    struct lookup *lookup = lua_touserdata(lua, 1);

    luaL_getsubtable(lua, LUA_REGISTRYINDEX, "pmulua.handlers");
    lua_pushglobaltable(lua);
    lua_pushstring(lua, lookup->name);
    if (lua_rawget(lua, 3) != LUA_TFUNCTION)
        return 0;
    /* One handle for each function, so that its errors are reported once. */
    lua_pushvalue(lua, 4);
    if (lua_rawget(lua, 2) == LUA_TNUMBER) {
        lookup->function = (int)lua_tointeger(lua, -1);
        return 0;
    }
    lua_copy(lua, 4, 5);
    lookup->function = luaL_ref(lua, LUA_REGISTRYINDEX);
    lua_pushinteger(lua, lookup->function);
    lua_rawset(lua, 2);
    return 0;
}

int pl_script_global(void *script, const char *name)
{
    struct lookup lookup = {.name = name};
    struct pl_error error;

    if (!pl_script_protect(script, find_global, &lookup, &error)) {
        struct pmulua_session *session = ((struct pl_script *)script)->session;

        session->script_errors++;
        pl_log(&session->log, PMULUA_ERROR, "cannot look for %s: %s", name, error.text);
    }
    return lookup.function;
}

static int list_handlers(lua_State *lua)
{
    struct lookup *lookup = lua_touserdata(lua, 1);

    lua_pushglobaltable(lua);
    for (lua_pushnil(lua); lua_next(lua, 2); lua_pop(lua, 1)) {
        if (lua_type(lua, -2) != LUA_TSTRING || !lua_isfunction(lua, -1))
            continue;
        const char *name = lua_tostring(lua, -2), *joint = strstr(name, "__");
        if (joint && joint != name && joint[2] && pl_strings_add(lookup->names, name))
            return luaL_error(lua, "out of memory");
    }
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int pl_script_handlers(void *script, struct pl_strings *names, struct pl_error *error)
{
    if (!pl_script_protect(script, list_handlers, &(struct lookup){.names = names}, error))
        return -ENOMEM;
    if (names->count)
        qsort(names->items, names->count, sizeof(*names->items), compare_names);
    return 0;
}
