/* SPDX-License-Identifier: GPL-2.0-only */
/* Tracepoints' events in Lua, and the global handlers that perf script has names for. */
#ifndef PL_SCRIPT_EVENT_H
#define PL_SCRIPT_EVENT_H

#include "run/handler.h"
#include "script/script.h"

/* Calls the function on top of the stack. Raises errors. */
void pl_script_call_handler(lua_State *lua, const struct pl_event_call *call);
/* For pl_script_ops. */
int pl_script_global(void *script, const char *name);
int pl_script_handlers(void *script, struct pl_strings *names, struct pl_error *error);
/* pl_emit, on the present occasion: in a handler, that is the event's process and time. */
int pl_script_emit(struct pl_script *script, const struct pl_value *table, struct pl_error *error);

#endif
