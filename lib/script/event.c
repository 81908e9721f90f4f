/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A tracepoint's sample as Lua sees it. The event is a copy of the sample, so it can be kept, and
 * nothing is decoded until it is read. Reading what it lacks is an error, as it is for rows.
 */
#include "script/event.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/suggest.h"

struct event {
    const struct pl_tracepoint *tracepoint;
    struct pl_sample sample; /* its parts follow */
};

enum {
    TIME,
    MONO,
    PID,
    TID,
    CPU,
    NAME,
    THREAD,
    EVENT,
    FIELDS,
    TEXT,
    HAS,
    KEYS
};
static const char *const keys[KEYS] = {"time",   "mono_ns", "pid",    "tid",  "cpu", "name",
                                       "thread", "event",   "fields", "text", "has"};

/* Scripts cannot reach the metatables, so their functions need not check what they are given. */
static void set_methods(lua_State *lua, const char *name, const luaL_Reg *methods)
{
    luaL_setfuncs(lua, methods, 1);
    lua_pushstring(lua, name);
    lua_setfield(lua, -2, "__name");
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "__metatable");
}

/* The number that the upvalue has for the key at index 2, or -1. */
static lua_Integer number_of_key(lua_State *lua)
{
    lua_pushvalue(lua, 2);
    return lua_rawget(lua, lua_upvalueindex(1)) == LUA_TNIL ? -1 : lua_tointeger(lua, -1);
}

static int refuse_change(lua_State *lua)
{
    return luaL_error(lua, "an event cannot be changed; keep it in a table of your own");
}

static int refuse_data(lua_State *lua, const struct event *event)
{
    return luaL_error(lua, "the data of this %s does not fit its format", event->tracepoint->name);
}

static void push_value(lua_State *lua, const struct event *event, size_t index)
{
    const struct pl_trace_field *field = &event->tracepoint->fields[index];
    const struct pl_sample *sample = &event->sample;
    const void *data = pl_sample_part(sample, sample->data_at);
    size_t length = 0;
    const char *at = data ? pl_trace_field_find(field, data, sample->data_size, &length) : NULL;

    if (!at) {
        refuse_data(lua, event);
    } else if (field->type == PL_TRACE_INTEGER) {
        lua_pushinteger(lua, pl_trace_field_integer(field, at));
    } else if (field->type == PL_TRACE_TEXT) {
        lua_pushlstring(lua, at, length);
    } else {
        lua_createtable(lua, (int)(length / field->width), 0);
        for (size_t i = 0; i < length / field->width; i++) {
            lua_pushinteger(lua, pl_trace_field_integer(field, at + i * field->width));
            lua_rawseti(lua, -2, (lua_Integer)i + 1);
        }
    }
}

static const struct event *event_of_fields(lua_State *lua, int index)
{
    return *(const struct event **)lua_touserdata(lua, index);
}

static int index_fields(lua_State *lua)
{
    const struct event *event = event_of_fields(lua, 1);
    const struct pl_tracepoint *tracepoint = event->tracepoint;
    lua_Integer index = number_of_key(lua);

    if (index >= 0) {
        push_value(lua, event, (size_t)index);
        return 1;
    }
    struct pl_suggest suggest = {.word = luaL_tolstring(lua, 2, NULL)};
    for (size_t i = 0; i < tracepoint->count_with_common; i++)
        pl_suggest_offer(&suggest, tracepoint->fields[i].name);
    return luaL_error(
        lua, "%s has no field \"%s\"; %s", tracepoint->name, suggest.word,
        pl_suggest_hint(&suggest, "pairs(e.fields) lists them, and e:has(name) asks"));
}

/* The upvalues of both iterators are what they walk, and how far they have come. */
static size_t advance(lua_State *lua)
{
    lua_Integer index = lua_tointeger(lua, lua_upvalueindex(2));

    lua_pushinteger(lua, index + 1);
    lua_replace(lua, lua_upvalueindex(2));
    return (size_t)index;
}

static int push_iterator(lua_State *lua, lua_CFunction next)
{
    lua_settop(lua, 1);
    lua_pushinteger(lua, 0);
    lua_pushcclosure(lua, next, 2);
    return 1;
}

static int next_field(lua_State *lua)
{
    const struct event *event = event_of_fields(lua, lua_upvalueindex(1));
    size_t index = advance(lua);

    if (index >= event->tracepoint->count)
        return 0;
    lua_pushstring(lua, event->tracepoint->fields[index].name);
    push_value(lua, event, index);
    return 2;
}

static int walk_fields(lua_State *lua)
{
    return push_iterator(lua, next_field);
}

/* Each tracepoint's fields have a metatable of their own. */
static void push_fields_metatable(lua_State *lua, const struct pl_tracepoint *tracepoint)
{
    static const luaL_Reg methods[] = {
        {"__index", index_fields}, {"__newindex", refuse_change}, {"__pairs", walk_fields}, {0}};

    if (lua_rawgetp(lua, LUA_REGISTRYINDEX, tracepoint) != LUA_TNIL)
        return;
    lua_pop(lua, 1);
    lua_newtable(lua);
    lua_newtable(lua);
    /* Backwards, so that an event's own field wins over a common one of that name. */
    for (size_t i = tracepoint->count_with_common; i--;) {
        lua_pushinteger(lua, (lua_Integer)i);
        lua_setfield(lua, -2, tracepoint->fields[i].name);
    }
    set_methods(lua, "fields", methods);
    lua_pushvalue(lua, -1);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, tracepoint);
}

/* The event at `index` and its fields keep each other alive. */
static void push_fields(lua_State *lua, int index)
{
    const struct event *event = lua_touserdata(lua, index);

    if (lua_getiuservalue(lua, index, 1) != LUA_TNIL)
        return;
    lua_pop(lua, 1);
    *(const struct event **)lua_newuserdatauv(lua, sizeof(const void *), 1) = event;
    push_fields_metatable(lua, event->tracepoint);
    lua_setmetatable(lua, -2);
    lua_pushvalue(lua, index);
    lua_setiuservalue(lua, -2, 1);
    lua_pushvalue(lua, -1);
    lua_setiuservalue(lua, index, 1);
}

static void push_text(lua_State *lua, const struct event *event)
{
    const struct pl_sample *sample = &event->sample;
    struct pl_buf *text = &pl_script_of(lua)->printed;

    pl_buf_clear(text);
    if (!pl_tracepoint_print(event->tracepoint, pl_sample_part(sample, sample->data_at),
                             sample->data_size, text))
        refuse_data(lua, event);
    if (text->failed)
        luaL_error(lua, "out of memory");
    lua_pushlstring(lua, text->data, text->size);
}

static int has_field(lua_State *lua)
{
    lua_rawgetp(lua, LUA_REGISTRYINDEX, keys);
    if (!lua_getmetatable(lua, 1) || !lua_rawequal(lua, -1, -2) || lua_type(lua, 2) != LUA_TSTRING)
        return luaL_error(lua, "has is a method that takes a field's name; write e:has \"fd\"");
    const struct pl_tracepoint *tracepoint = ((struct event *)lua_touserdata(lua, 1))->tracepoint;
    bool found = false;

    for (size_t i = 0; !found && i < tracepoint->count_with_common; i++)
        found = !strcmp(tracepoint->fields[i].name, lua_tostring(lua, 2));
    lua_pushboolean(lua, found);
    return 1;
}

static void push_id(lua_State *lua, int id)
{
    if (id < 0)
        lua_pushnil(lua);
    else
        lua_pushinteger(lua, id);
}

static void push_key(lua_State *lua, int index, size_t key)
{
    const struct event *event = lua_touserdata(lua, index);
    const struct pl_sample *sample = &event->sample;

    if (key == FIELDS)
        push_fields(lua, index);
    else if (key == TIME)
        lua_pushnumber(lua, (double)sample->unix_ns / PL_SECOND);
    else if (key == MONO)
        lua_pushinteger(lua, (lua_Integer)sample->mono_ns);
    else if (key == PID || key == TID || key == CPU)
        push_id(lua, key == PID ? sample->pid : key == TID ? sample->tid : sample->cpu);
    else if (key == NAME || key == THREAD)
        lua_pushstring(lua, pl_sample_part(sample, key == THREAD && sample->thread_at
                                                       ? sample->thread_at
                                                       : sample->process_at));
    else if (key == EVENT)
        lua_pushstring(lua, event->tracepoint->name);
    else if (key == TEXT)
        push_text(lua, event);
    else
        lua_pushcfunction(lua, has_field);
}

static int index_event(lua_State *lua)
{
    lua_Integer key = number_of_key(lua);

    if (key >= 0) {
        push_key(lua, 1, (size_t)key);
        return 1;
    }
    struct pl_suggest suggest = {.word = luaL_tolstring(lua, 2, NULL)};
    for (size_t i = 0; i < KEYS; i++)
        pl_suggest_offer(&suggest, keys[i]);
    return luaL_error(lua, "an event has no \"%s\"; %s", suggest.word,
                      pl_suggest_hint(&suggest, "the tracepoint's own values are in its `fields`"));
}

static int next_key(lua_State *lua)
{
    for (size_t key; (key = advance(lua)) < HAS; lua_pop(lua, 2)) {
        lua_pushstring(lua, keys[key]);
        push_key(lua, lua_upvalueindex(1), key);
        if (!lua_isnil(lua, -1))
            return 2;
    }
    return 0;
}

static int walk_event(lua_State *lua)
{
    return push_iterator(lua, next_key);
}

static int show_event(lua_State *lua)
{
    push_key(lua, 1, EVENT);
    lua_pushliteral(lua, ": ");
    push_key(lua, 1, TEXT);
    lua_concat(lua, 3);
    return 1;
}

static void push_event_metatable(lua_State *lua)
{
    static const luaL_Reg methods[] = {{"__index", index_event},
                                       {"__newindex", refuse_change},
                                       {"__pairs", walk_event},
                                       {"__tostring", show_event},
                                       {0}};

    if (lua_rawgetp(lua, LUA_REGISTRYINDEX, keys) != LUA_TNIL)
        return;
    lua_pop(lua, 1);
    lua_newtable(lua);
    lua_createtable(lua, 0, 4 * KEYS);
    for (int i = 0; i < KEYS; i++) {
        lua_pushinteger(lua, i);
        lua_setfield(lua, -2, keys[i]);
    }
    set_methods(lua, "event", methods);
    lua_pushvalue(lua, -1);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, keys);
}

static void push_event(lua_State *lua, const struct pl_event_call *call)
{
    size_t before = offsetof(struct event, sample);
    char *event = lua_newuserdatauv(lua, before + call->sample->size, 1);

    ((struct event *)event)->tracepoint = call->tracepoint;
    memcpy(event + before, call->sample, call->sample->size);
    push_event_metatable(lua);
    lua_setmetatable(lua, -2);
}

/* As perf's Python handlers get them, with the event in the place of the context. */
static void push_positional(lua_State *lua, int index, enum pl_handler handler)
{
    const struct event *event = lua_touserdata(lua, index);
    const struct pl_tracepoint *tracepoint = event->tracepoint;

    luaL_checkstack(lua, (int)tracepoint->count + LUA_MINSTACK, "too many fields");
    lua_pushstring(lua, tracepoint->handler);
    lua_insert(lua, index++);
    if (handler == PL_HANDLER_UNHANDLED) {
        push_fields(lua, index);
        return;
    }
    push_key(lua, index, CPU);
    lua_pushinteger(lua, (lua_Integer)(event->sample.mono_ns / PL_SECOND));
    lua_pushinteger(lua, (lua_Integer)(event->sample.mono_ns % PL_SECOND));
    push_key(lua, index, TID);
    push_key(lua, index, THREAD);
    lua_pushnil(lua); /* the call chain */
    for (size_t i = 0; i < tracepoint->count; i++)
        push_value(lua, event, i);
}

void pl_script_call_handler(lua_State *lua, const struct pl_event_call *call)
{
    int function = lua_gettop(lua);
    lua_Debug shape;

    shape.nparams = 0;
    if (call->handler != PL_HANDLER_ON_EVENT) {
        lua_pushvalue(lua, function);
        lua_getinfo(lua, ">u", &shape);
    }
    push_event(lua, call);
    if (shape.nparams > 1)
        push_positional(lua, function + 1, call->handler);
    lua_call(lua, lua_gettop(lua) - function, 0);
}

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

int pl_script_emit(struct pl_script *script, const struct pl_value *table, struct pl_error *error)
{
    struct pl_occasion occasion = script->occasion;
    const struct pl_sample *sample = script->sample;

    if (!sample || !occasion.schema || sample->pid < 0)
        return pl_emit(script->session, table, &occasion, error);
    const char *name = pl_sample_part(sample, sample->process_at);
    struct pl_schema schema = *occasion.schema;
    /* The key that pmu.emit gives a pid that it is told. */
    struct pl_identity *who =
        pl_identity_new(UINT64_MAX - (uint32_t)sample->pid, sample->pid, -1, -1, name ? name : "");

    if (!who)
        return pl_no_memory(error);
    schema.per = PL_PER_PROCESS;
    occasion.schema = &schema;
    occasion.who = who;
    int result = pl_emit(script->session, table, &occasion, error);
    pl_identity_drop(who);
    return result;
}
