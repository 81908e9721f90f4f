/* SPDX-License-Identifier: GPL-2.0-only */
/* From Lua's tables to values that the key tables can check. */
#include <stdlib.h>

#include "script/script.h"

#define OWNER "pmulua.value"
enum {
    DEEPEST = 16,
    MOST_VALUES = 100000,
    MOST_BYTES = 64 << 20
};

/* Made before anything is allocated, so that an error cannot leak it. */
struct owner {
    struct pl_value value;
    size_t count, bytes;
};

static int free_owner(lua_State *lua)
{
    pl_value_clear(&((struct owner *)lua_touserdata(lua, 1))->value);
    return 0;
}

/* Copies lie outside the script's own memory, and those made while it loads are kept. */
static void charge(lua_State *lua, struct owner *owner, size_t bytes)
{
    struct pl_script *script = pl_script_of(lua);
    size_t *spent = script->session->sealed ? &owner->bytes : &script->declared_bytes;

    if (bytes > MOST_BYTES - *spent)
        luaL_error(lua, "the limit is %d MiB of declarations; shorten their texts and lists",
                   MOST_BYTES >> 20);
    *spent += bytes;
}

static char *copy_string(lua_State *lua, struct owner *owner, int index)
{
    size_t size;
    const char *text = lua_tolstring(lua, index, &size);

    charge(lua, owner, size);
    if (strlen(text) != size)
        luaL_error(lua, "\"%s\" is followed by a NUL byte; remove it", text);
    char *copy = strdup(text);
    if (!copy)
        luaL_error(lua, "out of memory");
    return copy;
}

static void convert(lua_State *lua, struct owner *owner, struct pl_value *value, int depth);

/* Takes the item from the top of the stack. */
static void add_item(lua_State *lua, struct owner *owner, struct pl_value *table, bool keyed,
                     int depth)
{
    struct pl_value *item = PL_PUSH(table->items, table->count);

    if (!item) {
        luaL_error(lua, "out of memory");
        return;
    }
    if (keyed)
        item->key = copy_string(lua, owner, -2);
    convert(lua, owner, item, depth + 1);
    lua_pop(lua, 1);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct pl_value *)a)->key, ((const struct pl_value *)b)->key);
}

static void convert_table(lua_State *lua, struct owner *owner, struct pl_value *table, int depth)
{
    lua_Integer listed = 0;

    if (luaL_getmetafield(lua, -1, "__kind") != LUA_TNIL) {
        table->kind = lua_type(lua, -1) == LUA_TSTRING ? copy_string(lua, owner, -1) : NULL;
        lua_pop(lua, 1);
    }
    for (; lua_rawgeti(lua, -1, listed + 1) != LUA_TNIL; listed++)
        add_item(lua, owner, table, false, depth);
    /* That nil begins the walk over the keys. */
    while (lua_next(lua, -2)) {
        if (lua_type(lua, -2) == LUA_TSTRING)
            add_item(lua, owner, table, true, depth);
        else if (!lua_isinteger(lua, -2) || lua_tointeger(lua, -2) < 1)
            luaL_error(lua, "a table has the key %s; keys are names",
                       luaL_tolstring(lua, -2, NULL));
        else if (lua_tointeger(lua, -2) > listed)
            luaL_error(lua, "item %I of a list is nil; check it for a typo or a missing argument",
                       listed + 1);
        else
            lua_pop(lua, 1);
    }
    if (table->count > (size_t)listed)
        qsort(table->items + listed, table->count - (size_t)listed, sizeof(*table->items),
              compare_keys);
}

/* Converts the top of the stack, and leaves it there. */
static void convert(lua_State *lua, struct owner *owner, struct pl_value *value, int depth)
{
    if (depth > DEEPEST)
        luaL_error(lua, "tables nest more than %d deep, or one holds itself", DEEPEST);
    if (++owner->count > MOST_VALUES)
        luaL_error(lua, "the limit is %d values in one declaration", MOST_VALUES);
    charge(lua, owner, sizeof(*value));
    luaL_checkstack(lua, 4, NULL);
    switch (lua_type(lua, -1)) {
    case LUA_TBOOLEAN:
        value->type = PL_BOOLEAN;
        value->boolean = lua_toboolean(lua, -1);
        break;
    case LUA_TNUMBER:
        value->type = PL_NUMBER;
        value->number = lua_tonumber(lua, -1);
        break;
    case LUA_TSTRING:
        value->type = PL_STRING;
        value->string = copy_string(lua, owner, -1);
        break;
    case LUA_TFUNCTION:
        value->type = PL_FUNCTION;
        /* pmu.table without its call would otherwise pass for a callback. */
        lua_getfield(lua, LUA_REGISTRYINDEX, "pmulua.constructors");
        lua_pushvalue(lua, -2);
        if (lua_rawget(lua, -2) == LUA_TSTRING)
            luaL_error(lua, "pmu.%s must be called; write pmu.%s(...)", lua_tostring(lua, -1),
                       lua_tostring(lua, -1));
        lua_pop(lua, 2);
        lua_pushvalue(lua, -1);
        value->function = luaL_ref(lua, LUA_REGISTRYINDEX);
        break;
    case LUA_TTABLE:
        value->type = PL_TABLE;
        convert_table(lua, owner, value, depth);
        break;
    default:
        luaL_error(lua, "a %s cannot stand here; give text, a number, a table or a function",
                   luaL_typename(lua, -1));
    }
}

void pl_script_release(lua_State *lua, const struct pl_value *value)
{
    if (value->function) {
        luaL_unref(lua, LUA_REGISTRYINDEX, value->function);
        pl_map_remove_id(&pl_script_of(lua)->faults, (uint64_t)value->function);
    }
    for (size_t i = 0; i < value->count; i++)
        pl_script_release(lua, &value->items[i]);
}

const struct pl_value *pl_script_convert(lua_State *lua, int index)
{
    index = lua_absindex(lua, index);
    struct owner *owner = lua_newuserdatauv(lua, sizeof(*owner), 0);

    *owner = (struct owner){0};
    if (luaL_newmetatable(lua, OWNER)) {
        lua_pushcfunction(lua, free_owner);
        lua_setfield(lua, -2, "__gc");
    }
    lua_setmetatable(lua, -2);
    lua_pushvalue(lua, index);
    convert(lua, owner, &owner->value, 0);
    lua_pop(lua, 1);
    return &owner->value;
}
