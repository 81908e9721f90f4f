/* SPDX-License-Identifier: GPL-2.0-only */
/* The Lua functions over run/values.h. */
#ifndef PL_SCRIPT_VALUES_H
#define PL_SCRIPT_VALUES_H

#include "script/script.h"

int pl_script_count(lua_State *lua);
int pl_script_gauge(lua_State *lua);
int pl_script_values(lua_State *lua);

#endif
