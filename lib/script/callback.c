/* SPDX-License-Identifier: GPL-2.0-only */
/* Calls of a script's functions. An error is reported once and counted, and the watch goes on. */
#include <math.h>

#include "script/event.h"

struct call {
    int function;
    const struct pl_watch *watch;
    struct pl_view *view;
    const struct pl_batch *batch;
    const struct pl_notice *notice;
    const struct pl_event_call *event;
    double result;
};

/* The values in script->faults. */
static char reported, disabled;

static struct pl_occasion occasion_of(const struct call *call, const struct pl_view *view)
{
    const struct pl_notice *notice = call->notice;
    const struct pl_batch *batch = call->batch;

    if (call->event)
        return (struct pl_occasion){call->watch ? &call->watch->schema : NULL, NULL,
                                    call->event->sample->unix_ns, call->event->sample->mono_ns};
    if (notice)
        return (struct pl_occasion){notice->schema, notice->who, notice->unix_ns, notice->mono_ns};
    if (batch)
        return (struct pl_occasion){&call->watch->schema, NULL,
                                    batch->end_ns + batch->unix_offset_ns, batch->end_ns};
    if (view)
        return (struct pl_occasion){view->schema, view->who, view->unix_ns, view->mono_ns};
    return (struct pl_occasion){0};
}

/* `watch` may be NULL. */
static bool run(struct pl_script *script, lua_CFunction body, struct call *call, const char *watch,
                const char *role)
{
    uint64_t key = (uint64_t)call->function;
    const char *fault = script->faults.head ? pl_map_find_id(&script->faults, key) : NULL;
    struct pl_error error;

    if (fault == &disabled)
        return false;
    struct pl_occasion outer = script->occasion;
    const struct pl_sample *outer_sample = script->sample;
    script->sample = call->event ? call->event->sample : NULL;
    script->occasion = occasion_of(call, call->view ? call->view : script->view);
    bool succeeded = pl_script_protect(script, body, call, &error);
    script->occasion = outer;
    script->sample = outer_sample;
    if (succeeded)
        return true;
    /* Arithmetic on a missing value fails, and only makes the metric missing too. */
    bool overran = pl_script_overran(script);
    if (script->exiting || (script->view && script->read_missing && !overran))
        return false;
    script->session->script_errors++;
    /* Each further call would collect the whole heap in vain, and starve the other watches. */
    bool hopeless = overran || (fault && pl_script_is_full(script));
    if (fault && !hopeless)
        return false;
    pl_map_remove_id(&script->faults, key);
    pl_map_add_id(&script->faults, key, hopeless ? &disabled : &reported);
    pl_log(&script->session->log, PMULUA_ERROR, "%s (in %s%s%s%s)", error.text, role,
           watch ? " of " : "", watch ? watch : "", hopeless ? ", which is not called again" : "");
    return false;
}

static struct call *push_function(lua_State *lua)
{
    struct call *call = lua_touserdata(lua, 1);

    lua_rawgeti(lua, LUA_REGISTRYINDEX, call->function);
    return call;
}

static int metric_body(lua_State *lua)
{
    struct call *call = push_function(lua);

    pl_script_push_reader(lua);
    lua_call(lua, 1, 1);
    if (lua_type(lua, -1) == LUA_TNUMBER)
        call->result = lua_tonumber(lua, -1);
    else if (lua_isboolean(lua, -1))
        call->result = lua_toboolean(lua, -1);
    else if (!lua_isnil(lua, -1))
        luaL_error(lua, "a metric gave a %s; return a number, or nil if there is none",
                   luaL_typename(lua, -1));
    return 0;
}

/* As anywhere in Lua, only nil and false are false. */
static int test_body(lua_State *lua)
{
    struct call *call = push_function(lua);

    pl_script_push_reader(lua);
    lua_call(lua, 1, 1);
    call->result = lua_toboolean(lua, -1);
    return 0;
}

static double read_row(struct pl_script *script, lua_CFunction body, int function,
                       struct pl_view *view, const char *role)
{
    struct call call = {function, .result = NAN};
    /* One metric may read another. */
    struct pl_view *outer_view = script->view;
    bool outer_missing = script->read_missing;

    script->view = view;
    script->read_missing = false;
    run(script, body, &call, view->schema->watch, role);
    if (script->read_missing)
        call.result = NAN;
    script->view = outer_view;
    script->read_missing = outer_missing;
    return call.result;
}

static double call_metric(void *script, int function, struct pl_view *view, size_t column)
{
    return read_row(script, metric_body, function, view, view->schema->columns[column].name);
}

static double call_test(void *script, int function, struct pl_view *view)
{
    return read_row(script, test_body, function, view, "a condition");
}

/* Pushes the rows that have been gathered for on_interval. */
static void push_gathered(lua_State *lua, const struct pl_watch *watch)
{
    if (lua_rawgetp(lua, LUA_REGISTRYINDEX, &watch->spec.on_interval) != LUA_TNIL)
        return;
    lua_pop(lua, 1);
    lua_newtable(lua);
    lua_pushvalue(lua, -1);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &watch->spec.on_interval);
}

static int gather_body(lua_State *lua)
{
    struct call *call = lua_touserdata(lua, 1);

    push_gathered(lua, call->watch);
    pl_script_push_row(lua, call->view);
    lua_rawseti(lua, -2, (lua_Integer)lua_rawlen(lua, -2) + 1);
    return 0;
}

static int row_body(lua_State *lua)
{
    pl_script_push_row(lua, push_function(lua)->view);
    lua_call(lua, 1, 0);
    return 0;
}

static void call_row(void *script, const struct pl_watch *watch, struct pl_view *view)
{
    const struct pl_watch_spec *spec = &watch->spec;

    if (spec->on_interval)
        run(script, gather_body, &(struct call){spec->on_interval, watch, .view = view}, spec->name,
            "on_interval");
    if (spec->on_row)
        run(script, row_body, &(struct call){spec->on_row, watch, .view = view}, spec->name,
            "on_row");
}

static int interval_body(lua_State *lua)
{
    struct call *call = push_function(lua);

    push_gathered(lua, call->watch);
    lua_pushnil(lua);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &call->watch->spec.on_interval);
    pl_script_push_interval(lua, call->batch);
    lua_call(lua, 2, 0);
    return 0;
}

static void call_interval(void *script, const struct pl_watch *watch, const struct pl_batch *batch)
{
    run(script, interval_body, &(struct call){watch->spec.on_interval, watch, .batch = batch},
        watch->spec.name, "on_interval");
}

static int notice_body(lua_State *lua)
{
    pl_script_push_notice(lua, push_function(lua)->notice);
    lua_call(lua, 1, 0);
    return 0;
}

static void call_notice(void *script, int function, const struct pl_notice *notice)
{
    run(script, notice_body, &(struct call){function, .notice = notice}, notice->schema->watch,
        "an action");
}

static int plain_body(lua_State *lua)
{
    struct call *call = push_function(lua);

    lua_call(lua, 0, 1);
    call->result = !lua_isboolean(lua, -1) || lua_toboolean(lua, -1);
    return 0;
}

static bool call_plain(void *script, int function, const char *role)
{
    struct call call = {function, .result = 1};

    run(script, plain_body, &call, NULL, role);
    return call.result != 0;
}

static int event_body(lua_State *lua)
{
    pl_script_call_handler(lua, push_function(lua)->event);
    return 0;
}

static void call_event(void *script, const struct pl_event_call *event)
{
    const char *role = event->handler == PL_HANDLER_NAMED       ? event->tracepoint->handler
                       : event->handler == PL_HANDLER_UNHANDLED ? "trace_unhandled"
                                                                : "on_event";

    run(script, event_body, &(struct call){event->function, event->watch, .event = event},
        event->watch ? event->watch->spec.name : NULL, role);
}

static void forget(void *script, int function)
{
    pl_script_release(((struct pl_script *)script)->lua, &(struct pl_value){.function = function});
}

const struct pl_script_ops pl_lua_ops = {
    call_metric,     call_test,  call_row,         call_interval,      call_notice, call_plain,
    pl_script_close, call_event, pl_script_global, pl_script_handlers, forget,
};
