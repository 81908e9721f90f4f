/* SPDX-License-Identifier: GPL-2.0-only */
/* Rows and alerts as Lua sees them. Reading an undeclared field is an error, not nil. */
#include <math.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "rule/metric.h"
#include "script/script.h"

enum {
    WATCH,
    TIME,
    MONO,
    DURATION,
    COVERAGE,
    FLAGS,
    PID,
    TID,
    NAME,
    CGROUP,
    CPU,
    COMMON
};
static const char *const common[COMMON] = {"watch",    "time",   "mono_ns", "duration_ns",
                                           "coverage", "flags",  "pid",     "tid",
                                           "name",     "cgroup", "cpu"};

static void push_field(lua_State *lua, const struct pl_field *field)
{
    if (field->type == PL_FIELD_TEXT)
        lua_pushstring(lua, field->text);
    else if (field->type == PL_FIELD_INTEGER)
        lua_pushinteger(lua, (lua_Integer)field->integer);
    else if (field->type == PL_FIELD_SECONDS)
        lua_pushnumber(lua, (double)field->integer / PL_SECOND);
    else if (field->type == PL_FIELD_NUMBER)
        lua_pushnumber(lua, field->number);
    else
        lua_pushnil(lua);
}

static void push_flags(lua_State *lua, unsigned flags)
{
    char storage[32];
    struct pl_buf text = {storage, .capacity = sizeof(storage)}; /* they fit, so it never grows */

    pl_flags_text(&text, flags);
    lua_pushlstring(lua, storage, text.size);
}

static void push_identity(lua_State *lua, const struct pl_view *view, const char *name)
{
    struct pl_field fields[PL_IDENTITY_FIELDS];
    size_t count = view->who->key == PL_KEY_TOTAL
                       ? 0
                       : pl_identity_fields(view->schema->per, view->who, fields);

    for (size_t i = 0; i < count; i++) {
        if (!strcmp(fields[i].name, name)) {
            push_field(lua, &fields[i]);
            return;
        }
    }
    lua_pushnil(lua);
}

static void push_common(lua_State *lua, const struct pl_view *view, int field)
{
    if (field == WATCH)
        lua_pushstring(lua, view->schema->watch);
    else if (field == TIME)
        lua_pushnumber(lua, (double)view->unix_ns / PL_SECOND);
    else if (field == MONO || field == DURATION)
        lua_pushinteger(lua, (lua_Integer)(field == MONO ? view->mono_ns : view->duration_ns));
    else if (field == COVERAGE)
        lua_pushnumber(lua, view->coverage);
    else if (field == FLAGS)
        push_flags(lua, view->flags);
    else
        push_identity(lua, view, common[field]);
}

/* Counts are integers, so that they print and compare as such. */
static void push_value(lua_State *lua, struct pl_view *view, size_t column)
{
    double value = pl_view_value(view, column);

    if (isnan(value))
        lua_pushnil(lua);
    else if (column < view->schema->events && view->schema->columns[column].scale == 1 &&
             value < 0x1p63)
        lua_pushinteger(lua, (lua_Integer)value);
    else
        lua_pushnumber(lua, value);
}

static int find_common(const char *name)
{
    for (int i = 0; i < COMMON; i++) {
        if (!strcmp(common[i], name))
            return i;
    }
    return -1;
}

static int no_such_field(lua_State *lua, const struct pl_schema *schema, const char *name)
{
    struct pl_suggest suggest = {.word = name};

    for (size_t i = 0; i < schema->count; i++)
        pl_suggest_offer(&suggest, schema->columns[i].field);
    for (int i = 0; i < COMMON; i++)
        pl_suggest_offer(&suggest, common[i]);
    return luaL_error(lua, "a row of %s has no \"%s\"; %s", schema->watch, name,
                      pl_suggest_hint(&suggest, "add it to the watch's events or metrics"));
}

/* Reached only for what the table lacks: a missing value, or a typo. */
static int index_row(lua_State *lua)
{
    const struct pl_schema *schema = lua_touserdata(lua, lua_upvalueindex(1));
    const char *name = lua_type(lua, 2) == LUA_TSTRING ? lua_tostring(lua, 2) : NULL;

    if (name && pl_schema_find(schema, name) < 0 && find_common(name) < 0)
        return no_such_field(lua, schema, name);
    return 0;
}

void pl_script_push_row(lua_State *lua, struct pl_view *view)
{
    const struct pl_schema *schema = view->schema;

    lua_createtable(lua, 0, COMMON + 2 * (int)schema->count);
    for (int i = 0; i < COMMON; i++) {
        push_common(lua, view, i);
        lua_setfield(lua, -2, common[i]);
    }
    for (size_t i = 0; i < schema->count; i++) {
        push_value(lua, view, i);
        lua_pushvalue(lua, -1);
        lua_setfield(lua, -3, schema->columns[i].name);
        lua_setfield(lua, -2, schema->columns[i].field);
    }
    if (lua_rawgetp(lua, LUA_REGISTRYINDEX, schema) == LUA_TNIL) {
        lua_pop(lua, 1);
        lua_createtable(lua, 0, 1);
        lua_pushlightuserdata(lua, (void *)schema);
        lua_pushcclosure(lua, index_row, 1);
        lua_setfield(lua, -2, "__index");
        lua_pushvalue(lua, -1);
        lua_rawsetp(lua, LUA_REGISTRYINDEX, schema);
    }
    lua_setmetatable(lua, -2);
}

static int index_reader(lua_State *lua)
{
    struct pl_script *script = pl_script_of(lua);
    const char *name = luaL_checkstring(lua, 2);
    struct pl_view *view = script->view;

    if (!view)
        return luaL_error(lua, "a metric's row lasts only for that call; copy the fields you need");
    int column = pl_schema_find(view->schema, name);
    if (column >= 0) {
        push_value(lua, view, (size_t)column);
        script->read_missing |= lua_isnil(lua, -1);
    } else if (find_common(name) >= 0) {
        push_common(lua, view, find_common(name));
    } else {
        return no_such_field(lua, view->schema, name);
    }
    return 1;
}

/* One object serves every call, so that metrics make no garbage. */
void pl_script_push_reader(lua_State *lua)
{
    static const char key = 0;

    if (lua_rawgetp(lua, LUA_REGISTRYINDEX, &key) != LUA_TNIL)
        return;
    lua_pop(lua, 1);
    lua_newuserdatauv(lua, 0, 0);
    luaL_newmetatable(lua, "pmulua.row");
    lua_pushcfunction(lua, index_reader);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
    lua_pushvalue(lua, -1);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &key);
}

void pl_script_push_notice(lua_State *lua, const struct pl_notice *notice)
{
    struct pl_field fields[PL_NOTICE_FIELDS];
    size_t count = pl_notice_fields(notice, fields);

    lua_createtable(lua, 0, (int)count);
    for (size_t i = 0; i < count; i++) {
        double number = fields[i].number;

        /* A count should suit "%d". */
        if (fields[i].type == PL_FIELD_NUMBER && fabs(number) < 0x1p53 && number == floor(number))
            lua_pushinteger(lua, (lua_Integer)number);
        else
            push_field(lua, &fields[i]);
        lua_setfield(lua, -2, fields[i].name);
    }
}

void pl_script_push_interval(lua_State *lua, const struct pl_batch *batch)
{
    static const int fields[] = {TIME, MONO, DURATION, FLAGS};
    struct pl_view view;

    view.unix_ns = batch->end_ns + batch->unix_offset_ns;
    view.mono_ns = batch->end_ns;
    view.duration_ns = batch->end_ns - batch->start_ns;
    view.flags = batch->flags;
    lua_createtable(lua, 0, PL_COUNT(fields));
    for (size_t i = 0; i < PL_COUNT(fields); i++) {
        push_common(lua, &view, fields[i]);
        lua_setfield(lua, -2, common[fields[i]]);
    }
}
