/* SPDX-License-Identifier: GPL-2.0-only */
/* The Lua binding, the only user of lua.h. Every call into Lua is protected. */
#ifndef PL_SCRIPT_SCRIPT_H
#define PL_SCRIPT_SCRIPT_H

#include <lauxlib.h>
#include <lua.h>

#include "run/session.h"

enum {
    PL_SPARE_SIZES = 32
};

struct pl_script {
    lua_State *lua;
    struct pmulua_session *session;
    size_t bytes, declared_bytes;
    long instructions;    /* left for the outermost call */
    int depth;            /* of calls from C */
    bool exiting;         /* os.exit is unwinding the stack */
    bool starved;         /* the last call ran out of memory */
    atomic_bool disowned; /* its thread was given up on, and is to stop if it ever can */
    struct pl_map faults; /* by function: those that have been reported */
    struct pl_view *view; /* the row whose metric is being computed */
    struct pl_occasion occasion;
    const struct pl_sample *sample; /* that a handler is being called with */
    struct pl_buf printed;          /* an event's text, where an error cannot leak it */
    const void *event_keys;         /* NULL until the first event */
    int event_metatable, last_handler, last_parameters;
    /* Small blocks that Lua has freed, by size. Each starts with the next one's address. */
    void *spare_blocks[PL_SPARE_SIZES];
    size_t spare_bytes;
    bool read_missing; /* that metric has read a missing value */
};

static inline struct pl_script *pl_script_of(lua_State *lua)
{
    return *(struct pl_script **)lua_getextraspace(lua);
}

/* script.c: runs `body` with `argument` as light userdata at index 1, within the limits. */
bool pl_script_protect(struct pl_script *script, lua_CFunction body, void *argument,
                       struct pl_error *error);
/* Makes pcall unable to stop the error that is about to be raised. */
void pl_script_unwind(lua_State *lua);
/* Whether the last call was ended for running too long. */
bool pl_script_overran(const struct pl_script *script);

/* Whether it ran out of memory because the script keeps nearly all that it may have. */
bool pl_script_is_full(const struct pl_script *script);

/* convert.c: the result belongs to a userdata that is left on the stack. Raises errors. */
const struct pl_value *pl_script_convert(lua_State *lua, int index);

/* Lets go of the functions in a value that was converted for a single use. */
void pl_script_release(lua_State *lua, const struct pl_value *value);

/* api.c: pushes the functions that the standard library is built on. */
void pl_script_push_core(lua_State *lua);

/* row.c */
void pl_script_push_row(lua_State *lua, struct pl_view *view);
/* Pushes what a metric reads script->view through. */
void pl_script_push_reader(lua_State *lua);
void pl_script_push_notice(lua_State *lua, const struct pl_notice *notice);
void pl_script_push_interval(lua_State *lua, const struct pl_batch *batch);

/* callback.c */
extern const struct pl_script_ops pl_lua_ops;
bool pl_script_close(void *script);

#endif
