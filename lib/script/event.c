/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A tracepoint's sample as Lua sees it. The event is a copy of the sample, so it can be kept, and
 * nothing is decoded until it is read. Reading what it lacks is an error, as it is for rows.
 */
#include "script/event.h"

#include "base/clock.h"
#include "base/suggest.h"
#include "run/perf_script.h"

/*
 * Lua collects whenever its heap has doubled, which for a small script would be every hundred
 * events. So many bytes, never touched, space that out.
 */
#define BALLAST (512 << 10)

struct event {
    const struct pl_tracepoint *tracepoint;
    const struct names *keys;
    bool has_fields;         /* as its user value */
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

/* The names that __index knows. Lua keeps one copy of a short string, so its address will do. */
struct names {
    size_t count;
    const char *texts[];
};

/* Pushes a userdata, which keeps the strings alive once `set_name` has given them. */
static struct names *push_names(lua_State *lua, size_t count)
{
    struct names *names =
        lua_newuserdatauv(lua, sizeof(*names) + count * sizeof(char *), (int)count);

    names->count = count;
    return names;
}

static void set_name(lua_State *lua, struct names *names, size_t index, const char *text)
{
    names->texts[index] = lua_pushstring(lua, text);
    lua_setiuservalue(lua, -2, (int)index + 1);
}

/* Where the key at index 2 is among the names, or -1. */
static inline int number_of_key(lua_State *lua, const struct names *names)
{
    const char *key = lua_tostring(lua, 2);

    for (size_t i = 0; i < names->count; i++) {
        if (names->texts[i] == key)
            return (int)i;
    }
    for (size_t i = 0; key && i < names->count; i++) {
        if (!strcmp(names->texts[i], key))
            return (int)i;
    }
    return -1;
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
    int index = number_of_key(lua, lua_touserdata(lua, lua_upvalueindex(1)));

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
    struct names *names = push_names(lua, tracepoint->count_with_common);
    for (size_t i = 0; i < names->count; i++)
        set_name(lua, names, i, tracepoint->fields[i].name);
    set_methods(lua, "fields", methods);
    lua_pushvalue(lua, -1);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, tracepoint);
}

/* The event at `index` and its fields keep each other alive. */
static void push_fields(lua_State *lua, int index, struct event *event)
{
    if (event->has_fields) {
        lua_getiuservalue(lua, index, 1);
        return;
    }
    *(const struct event **)lua_newuserdatauv(lua, sizeof(const void *), 1) = event;
    push_fields_metatable(lua, event->tracepoint);
    lua_setmetatable(lua, -2);
    lua_pushvalue(lua, index);
    lua_setiuservalue(lua, -2, 1);
    lua_pushvalue(lua, -1);
    lua_setiuservalue(lua, index, 1);
    event->has_fields = true;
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
    lua_rawgeti(lua, LUA_REGISTRYINDEX, pl_script_of(lua)->event_metatable);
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

static void push_time(lua_State *lua, const struct pl_sample *sample)
{
    struct pmulua_session *session = pl_script_of(lua)->session;

    if (session->perf_script)
        pl_perf_script_doubt_time(session);
    lua_pushnumber(lua, (double)sample->unix_ns / PL_SECOND);
}

static inline void push_key(lua_State *lua, int index, struct event *event, size_t key)
{
    const struct pl_sample *sample = &event->sample;

    if (key == FIELDS)
        push_fields(lua, index, event);
    else if (key == TIME)
        push_time(lua, sample);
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
    struct event *event = lua_touserdata(lua, 1);
    int key = number_of_key(lua, event->keys);

    if (key >= 0) {
        push_key(lua, 1, event, (size_t)key);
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
        push_key(lua, lua_upvalueindex(1), lua_touserdata(lua, lua_upvalueindex(1)), key);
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
    const struct event *event = lua_touserdata(lua, 1);

    lua_pushfstring(lua, "%s: ", event->tracepoint->name);
    push_text(lua, event);
    lua_concat(lua, 2);
    return 1;
}

static void push_event_metatable(lua_State *lua, struct pl_script *script)
{
    static const luaL_Reg methods[] = {{"__index", index_event},
                                       {"__newindex", refuse_change},
                                       {"__pairs", walk_event},
                                       {"__tostring", show_event},
                                       {0}};

    if (script->event_keys) {
        lua_rawgeti(lua, LUA_REGISTRYINDEX, script->event_metatable);
        return;
    }
    lua_newtable(lua);
    struct names *names = push_names(lua, KEYS);
    for (size_t i = 0; i < KEYS; i++)
        set_name(lua, names, i, keys[i]);
    lua_newuserdatauv(lua, BALLAST, 0);
    lua_setfield(lua, LUA_REGISTRYINDEX, "pmulua.ballast");
    set_methods(lua, "event", methods);
    lua_pushvalue(lua, -1);
    script->event_metatable = luaL_ref(lua, LUA_REGISTRYINDEX);
    script->event_keys = names;
}

static void push_event(lua_State *lua, const struct pl_event_call *call)
{
    struct pl_script *script = pl_script_of(lua);
    size_t before = offsetof(struct event, sample);
    struct event *event = lua_newuserdatauv(lua, before + call->sample->size, 1);

    push_event_metatable(lua, script);
    event->tracepoint = call->tracepoint;
    event->keys = script->event_keys;
    event->has_fields = false;
    memcpy((char *)event + before, call->sample, call->sample->size);
    lua_setmetatable(lua, -2);
}

/* As perf's Python handlers get them, with the event in the place of the context. */
static void push_positional(lua_State *lua, int index, enum pl_handler handler)
{
    struct event *event = lua_touserdata(lua, index);
    const struct pl_tracepoint *tracepoint = event->tracepoint;

    luaL_checkstack(lua, (int)tracepoint->count + LUA_MINSTACK, "too many fields");
    lua_pushstring(lua, tracepoint->handler);
    lua_insert(lua, index++);
    if (handler == PL_HANDLER_UNHANDLED) {
        push_fields(lua, index, event);
        return;
    }
    push_key(lua, index, event, CPU);
    lua_pushinteger(lua, (lua_Integer)(event->sample.mono_ns / PL_SECOND));
    lua_pushinteger(lua, (lua_Integer)(event->sample.mono_ns % PL_SECOND));
    push_key(lua, index, event, TID);
    push_key(lua, index, event, THREAD);
    lua_pushnil(lua); /* the call chain */
    for (size_t i = 0; i < tracepoint->count; i++)
        push_value(lua, event, i);
}

/* Of the function on top of the stack. */
static int count_parameters(lua_State *lua, int handle)
{
    struct pl_script *script = pl_script_of(lua);
    lua_Debug shape;

    if (script->last_handler != handle) {
        lua_pushvalue(lua, -1);
        lua_getinfo(lua, ">u", &shape);
        script->last_handler = handle;
        script->last_parameters = shape.nparams;
    }
    return script->last_parameters;
}

void pl_script_call_handler(lua_State *lua, const struct pl_event_call *call)
{
    bool positional =
        call->handler != PL_HANDLER_ON_EVENT && count_parameters(lua, call->function) > 1;
    int function = positional ? lua_gettop(lua) : 0;

    push_event(lua, call);
    if (positional)
        push_positional(lua, function + 1, call->handler);
    lua_call(lua, positional ? lua_gettop(lua) - function : 1, 0);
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
