/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions that scripts call. Errors name the line of the call. */
#include <signal.h>

#include "base/suggest.h"
#include "rule/metric.h"
#include "run/perf_script.h"
#include "run/profile.h"
#include "run/regions.h"
#include "run/replay.h"
#include "run/trace.h"
#include "script/event.h"
#include "script/values.h"

#define WATCH "pmulua.watch"
enum {
    DEEPEST_EMIT = 8
};

static struct pmulua_session *session_of(lua_State *lua)
{
    return pl_script_of(lua)->session;
}

static void check(lua_State *lua, int result)
{
    if (result)
        luaL_error(lua, "%s", session_of(lua)->error.text);
}

static const struct pl_value *keys_at(lua_State *lua, int index, const char *function)
{
    if (!lua_istable(lua, index))
        luaL_error(lua, "%s takes a table of keys; write %s { key = value }", function, function);
    return pl_script_convert(lua, index);
}

static int reference(lua_State *lua, int index)
{
    luaL_checktype(lua, index, LUA_TFUNCTION);
    lua_pushvalue(lua, index);
    return luaL_ref(lua, LUA_REGISTRYINDEX);
}

static int declare(lua_State *lua, const char *name, __typeof__(pl_declare_watch) *make)
{
    const struct pl_value *table = keys_at(lua, 1, name);
    struct pl_watch **watch = lua_newuserdatauv(lua, sizeof(*watch), 0);
    struct pl_error where = {"the script"};
    lua_Debug caller;

    if (lua_getstack(lua, 1, &caller) && lua_getinfo(lua, "Sl", &caller) && caller.currentline > 0)
        pl_error_set(&where, "%s:%d", caller.short_src, caller.currentline);
    check(lua, make(session_of(lua), table, where.text, watch));
    luaL_setmetatable(lua, WATCH);
    return 1;
}

static int new_watch(lua_State *lua)
{
    return declare(lua, "pmu.watch", pl_declare_watch);
}

static int new_profile(lua_State *lua)
{
    return declare(lua, "pmu.profile", pl_declare_profile);
}

static int new_regions(lua_State *lua)
{
    return declare(lua, "pmu.regions", pl_declare_regions);
}

static int new_trace(lua_State *lua)
{
    return declare(lua, "pmu.trace",
                   session_of(lua)->perf_script ? pl_perf_script_declare : pl_declare_trace);
}

static struct pl_watch *watch_at(lua_State *lua, const char *method)
{
    struct pl_watch **watch = luaL_testudata(lua, 1, WATCH);

    if (watch && session_of(lua)->perf_script)
        luaL_error(lua,
                   "watch:%s needs rows, and perf script gives a trace only its events; "
                   "count in a handler, and raise alerts with pmu.emit",
                   method);
    if (watch)
        return *watch;
    luaL_error(lua, "%s is a method; write watch:%s with a colon", method, method);
    __builtin_unreachable();
}

static int add_alert(lua_State *lua)
{
    struct pl_watch *watch = watch_at(lua, "alert");

    check(lua, pl_declare_alert(watch, keys_at(lua, 2, "watch:alert")));
    /* Tagged as outputs and actions are, for another watch's start or stop. */
    lua_createtable(lua, 1, 0);
    lua_pushinteger(lua, watch->rules[watch->rule_count - 1]->id);
    lua_rawseti(lua, -2, 1);
    lua_createtable(lua, 0, 1);
    lua_pushliteral(lua, "alert");
    lua_setfield(lua, -2, "__kind");
    lua_setmetatable(lua, -2);
    return 1;
}

static int emit(lua_State *lua)
{
    struct pl_script *script = pl_script_of(lua);
    struct pl_error error;

    if (script->depth > DEEPEST_EMIT)
        return luaL_error(lua, "pmu.emit: its actions emit in turn, %d deep; break the circle",
                          DEEPEST_EMIT);
    const struct pl_value *table = keys_at(lua, 1, "pmu.emit");
    int result = pl_script_emit(script, table, &error);
    pl_script_release(lua, table);
    return result ? luaL_error(lua, "pmu.emit: %s", error.text) : 0;
}

static int mark(lua_State *lua)
{
    struct pl_error error;

    if (pl_cues_mark(session_of(lua), luaL_checkstring(lua, 1), &error))
        return luaL_error(lua, "pmu.mark: %s", error.text);
    return 0;
}

static int get_totals(lua_State *lua)
{
    struct pl_watch *watch = watch_at(lua, "totals");
    struct pl_view view;

    pl_view_init(&view, &watch->schema, watch->totals, pl_batch_at(watch->totals, 0));
    pl_script_push_row(lua, &view);
    return 1;
}

static int get_stats(lua_State *lua)
{
    const struct pl_watch *watch = watch_at(lua, "stats");
    const struct pl_watch_stats *stats = &watch->stats;
    const struct pl_trace *trace = pl_trace_of(watch);

    lua_createtable(lua, 0, 3);
    lua_pushinteger(lua, (lua_Integer)stats->intervals);
    lua_setfield(lua, -2, "intervals");
    lua_pushinteger(lua, (lua_Integer)stats->late);
    lua_setfield(lua, -2, "late");
    lua_pushinteger(lua, (lua_Integer)stats->lost);
    lua_setfield(lua, -2, "lost");
    if (!trace)
        return 1;
    lua_pushinteger(lua, (lua_Integer)trace->seen);
    lua_setfield(lua, -2, "events");
    lua_pushinteger(lua, (lua_Integer)trace->lost);
    lua_setfield(lua, -2, "lost_events");
    lua_pushinteger(lua, (lua_Integer)trace->unordered);
    lua_setfield(lua, -2, "unordered");
    return 1;
}

static int define(lua_State *lua)
{
    struct pmulua_session *session = session_of(lua);

    check(lua, pl_event_define(&session->names, luaL_checkstring(lua, 1), luaL_checkstring(lua, 2),
                               &session->error));
    return 0;
}

static int load_events(lua_State *lua)
{
    size_t size;
    const char *path = lua_type(lua, 1) == LUA_TSTRING ? lua_tolstring(lua, 1, &size) : NULL;

    if (!path || strlen(path) != size || lua_gettop(lua) > 1)
        return luaL_error(lua, "pmu.load_events takes the path of one JSON file; write "
                               "pmu.load_events \"events.json\"");
    check(lua, pmulua_session_load_events(session_of(lua), path));
    return 0;
}

static int supported(lua_State *lua)
{
    struct pl_error why;
    bool yes;

    /* A name that another machine may know is simply not supported here. */
    if (session_of(lua)->replay)
        yes = pl_replay_has_event(session_of(lua), luaL_checkstring(lua, 1), &why);
    else
        pl_check_event(session_of(lua), luaL_checkstring(lua, 1), &yes, &why);
    lua_pushboolean(lua, yes);
    if (!yes)
        lua_pushstring(lua, why.text);
    return yes ? 1 : 2;
}

static int stop(lua_State *lua)
{
    lua_Integer status = luaL_optinteger(lua, 1, 0);

    luaL_argcheck(lua, status >= 0 && status <= 255, 1, "an exit status is from 0 to 255");
    if (status)
        session_of(lua)->script_status = (int)status;
    pl_session_stop(session_of(lua));
    return 0;
}

static int add_timer(lua_State *lua)
{
    int function = reference(lua, 2);

    check(lua, pl_declare_timer(session_of(lua), pl_script_convert(lua, 1), function));
    return 0;
}

static int add_exit(lua_State *lua)
{
    check(lua, pl_declare_exit(session_of(lua), reference(lua, 1)));
    return 0;
}

/* Stops the run and leaves the script at once. The real os.exit would lose rows. */
static int leave(lua_State *lua)
{
    stop(lua);
    pl_script_of(lua)->exiting = true;
    pl_script_unwind(lua);
    return luaL_error(lua, "os.exit");
}

static int write_log(lua_State *lua)
{
    pl_log(&session_of(lua)->log, PMULUA_NOTICE, "%s", luaL_checkstring(lua, 1));
    return 0;
}

static int suggest_key(lua_State *lua)
{
    struct pl_suggest suggest = {.word = luaL_checkstring(lua, 1)};

    luaL_checktype(lua, 2, LUA_TTABLE);
    for (lua_pushnil(lua); lua_next(lua, 2); lua_pop(lua, 1)) {
        if (lua_type(lua, -2) == LUA_TSTRING)
            pl_suggest_offer(&suggest, lua_tostring(lua, -2));
    }
    lua_pushstring(lua, pl_suggest_hint(&suggest, NULL));
    return 1;
}

/* A child inherits the signals that the rules thread blocks, and could then not be interrupted. */
static int with_signals(lua_State *lua)
{
    sigset_t none, old;

    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, &old);
    int status = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return status == LUA_OK ? lua_gettop(lua) : lua_error(lua);
}

static void push_event_sets(lua_State *lua)
{
    const char *name;

    lua_newtable(lua);
    for (unsigned i = 0; (name = pmulua_event_set_name(i)); i++) {
        lua_pushstring(lua, pmulua_event_set(name));
        lua_setfield(lua, -2, name);
    }
}

void pl_script_push_core(lua_State *lua)
{
    static const luaL_Reg methods[] = {
        {"alert", add_alert}, {"totals", get_totals}, {"stats", get_stats}, {0}};
    static const luaL_Reg functions[] = {
        {"watch", new_watch},
        {"regions", new_regions},
        {"define", define},
        {"load_events", load_events},
        {"profile", new_profile},
        {"trace", new_trace},
        {"count", pl_script_count},
        {"gauge", pl_script_gauge},
        {"values", pl_script_values},
        {"supported", supported},
        {"emit", emit},
        {"mark", mark},
        {"stop", stop},
        {"timer", add_timer},
        {"on_exit", add_exit},
        {"exit", leave},
        {"log", write_log},
        {"suggest", suggest_key},
        {"with_signals", with_signals},
        {0},
    };

    luaL_newlib(lua, functions);
    luaL_newmetatable(lua, WATCH);
    luaL_newlib(lua, methods);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -4, "methods");
    lua_setfield(lua, -2, "__index");
    lua_pop(lua, 1);
    lua_newtable(lua);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, LUA_REGISTRYINDEX, "pmulua.constructors");
    lua_setfield(lua, -2, "constructors");
    push_event_sets(lua);
    lua_setfield(lua, -2, "event_sets");
    lua_pushboolean(lua, session_of(lua)->host == PMULUA_HOST_DAEMON);
    lua_setfield(lua, -2, "in_daemon");
    lua_pushstring(lua, pmulua_version());
    lua_setfield(lua, -2, "version");
}
