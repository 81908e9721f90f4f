/* SPDX-License-Identifier: GPL-2.0-only */
/* The Lua state, its limits, and loading a script. */
#include "script/script.h"

#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "run/trace.h"
#include "script/deadline.h"

enum {
    MOST_BYTES = 256 << 20,
    MOST_SPARE_BYTES = 2 << 20,
    GRAIN = 16,
    LARGEST_SCRIPT = 4 << 20,
    MOST_INSTRUCTIONS = 200000000,
    HOOK_STEP = 10000,
    /* In a daemon, for what the hook cannot reach: a finaliser, a pattern, a blocked read. */
    LOAD_SECONDS = 5,
    CLOSE_SECONDS = 1,
};

/* The standard library in scripts/, as the arrays `guard` and `pmulua`. */
#include "base/shortage.h"
#include "script/prelude.inc"

/* The collector frees events by the thousand, which overflows malloc's own quick lists. */
static void give_back(struct pl_script *script, void *block, size_t size)
{
    size_t grains = (size + GRAIN - 1) / GRAIN;

    if (!block || grains >= PL_SPARE_SIZES || script->spare_bytes > MOST_SPARE_BYTES) {
        free(block);
        return;
    }
    *(void **)block = script->spare_blocks[grains];
    script->spare_blocks[grains] = block;
    script->spare_bytes += grains * GRAIN;
}

static void *resize(struct pl_script *script, void *block, size_t size)
{
    size_t grains = (size + GRAIN - 1) / GRAIN;

    if (block || grains >= PL_SPARE_SIZES || !script->spare_blocks[grains])
        return realloc(block, grains * GRAIN);
    block = script->spare_blocks[grains];
    script->spare_blocks[grains] = *(void **)block;
    script->spare_bytes -= grains * GRAIN;
    return block;
}

static void free_spares(struct pl_script *script)
{
    for (size_t i = 0; i < PL_SPARE_SIZES; i++) {
        for (void *block; (block = script->spare_blocks[i]); free(block))
            script->spare_blocks[i] = *(void **)block;
    }
}

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct pl_script *script = context;

    old_size = block ? old_size : 0;
    if (size == 0) {
        give_back(script, block, old_size);
        script->bytes -= old_size;
        return NULL;
    }
    if (size > old_size && size - old_size > MOST_BYTES - script->bytes)
        return NULL;
    block = resize(script, block, size);
    if (block)
        script->bytes += size - old_size;
    return block;
}

static void count_instructions(lua_State *lua, lua_Debug *frame)
{
    struct pl_script *script = pl_script_of(lua);

    (void)frame;
    script->instructions -= lua_gethookcount(lua);
    if (script->instructions > 0 && !script->exiting && !script->disowned) {
        if (lua_gethookcount(lua) != HOOK_STEP) /* a coroutine that outlived an unwinding */
            lua_sethook(lua, count_instructions, LUA_MASKCOUNT, HOOK_STEP);
        return;
    }
    pl_script_unwind(lua);
    luaL_where(lua, 0);
    lua_pushfstring(lua, "stopped after %d instructions in one call; look for an endless loop",
                    MOST_INSTRUCTIONS);
    lua_concat(lua, 2);
    lua_error(lua);
}

void pl_script_unwind(lua_State *lua)
{
    /* The next instruction after any pcall raises it again. */
    lua_sethook(lua, count_instructions, LUA_MASKCOUNT, 1);
    lua_sethook(pl_script_of(lua)->lua, count_instructions, LUA_MASKCOUNT, 1);
}

bool pl_script_overran(const struct pl_script *script)
{
    return script->instructions <= 0;
}

bool pl_script_is_full(const struct pl_script *script)
{
    return script->starved && script->bytes > (size_t)MOST_BYTES / 8 * 7;
}

static int describe_error(lua_State *lua)
{
    if (!lua_isstring(lua, 1))
        luaL_tolstring(lua, 1, NULL);
    return 1;
}

bool pl_script_protect(struct pl_script *script, lua_CFunction body, void *argument,
                       struct pl_error *error)
{
    lua_State *lua = script->lua;
    int top = lua_gettop(lua), status = LUA_ERRMEM;
    unsigned shortages = pl_shortage_count();

    if (script->depth++ == 0) {
        script->instructions = MOST_INSTRUCTIONS;
        script->exiting = false;
        if (lua_gethookcount(lua) != HOOK_STEP)
            lua_sethook(lua, count_instructions, LUA_MASKCOUNT, HOOK_STEP);
    }
    if (lua_checkstack(lua, 3)) {
        lua_pushcfunction(lua, describe_error);
        lua_pushcfunction(lua, body);
        lua_pushlightuserdata(lua, argument);
        status = lua_pcall(lua, 1, 0, top + 1);
    }
    script->depth--;
    script->starved = status == LUA_ERRMEM;
    if (status == LUA_ERRMEM && pl_shortage_count() != shortages)
        pl_error_set(error, "out of memory");
    else if (status == LUA_ERRMEM)
        pl_error_set(error, "the script ran out of memory, of which it may use %d MiB; keep less",
                     MOST_BYTES >> 20);
    else if (status != LUA_OK)
        pl_error_set(error, "%s",
                     lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "error");
    lua_settop(lua, top);
    return status == LUA_OK;
}

/* A script that is disowned may still use its session, so neither is ever freed. */
static bool finishes(struct pl_script *script, void (*work)(void *), void *argument,
                     unsigned seconds)
{
    if (script->session->host != PMULUA_HOST_DAEMON)
        work(argument);
    else if (!pl_finishes_within(seconds * PL_SECOND, work, argument))
        script->disowned = true;
    return !script->disowned;
}

static void close_state(void *lua)
{
    lua_close(lua);
}

bool pl_script_close(void *context)
{
    struct pl_script *script = context;

    if (script->disowned)
        return false;
    if (script->lua && !finishes(script, close_state, script->lua, CLOSE_SECONDS)) {
        pl_log(&script->session->log, PMULUA_ERROR,
               "a script is stuck in a __gc function, and is abandoned; look for an endless loop");
        return false;
    }
    pl_map_clear(&script->faults, NULL);
    pl_buf_free(&script->printed);
    free_spares(script);
    free(script);
    return true;
}

/* It holds copies, because a load that is stuck outlives its caller. */
struct loading {
    struct pl_script *script;
    char *path;
    struct pl_strings args;
    struct pl_buf text;
    struct pl_error error;
    int result;
};

static void run_prelude(lua_State *lua, const char *name, const unsigned char *text, size_t size,
                        int core)
{
    if (luaL_loadbufferx(lua, (const char *)text, size, name, "t") != LUA_OK)
        lua_error(lua);
    lua_pushvalue(lua, core);
    lua_call(lua, 1, 0);
}

static int run_script(lua_State *lua)
{
    struct loading *loading = lua_touserdata(lua, 1);
    const char *text = loading->text.data;
    int count = 0;

    luaL_openlibs(lua);
    pl_script_push_core(lua);
    run_prelude(lua, "=pmulua", guard, sizeof(guard), 2);
    run_prelude(lua, "=pmulua", pmulua, sizeof(pmulua), 2);

    lua_newtable(lua);
    lua_pushstring(lua, loading->path);
    lua_rawseti(lua, -2, 0);
    for (; (size_t)count < loading->args.count; count++) {
        lua_pushstring(lua, loading->args.items[count]);
        lua_rawseti(lua, -2, count + 1);
    }
    lua_setglobal(lua, "arg");

    text = pl_skip_bom(text);
    text += *text == '#' ? strcspn(text, "\r\n") : 0; /* a #! line */
    const char *name = lua_pushfstring(lua, "@%s", loading->path);
    size_t size = loading->text.size - (size_t)(text - loading->text.data);
    if (luaL_loadbufferx(lua, text, size, name, "t") != LUA_OK) {
        const char *byte = strstr(lua_tostring(lua, -1), "near '<\\");

        if (byte && strtol(byte + strlen("near '<\\"), NULL, 10) > 127)
            return luaL_error(
                lua, "%s; that is not ASCII, so look for a curly quote or a no-break space",
                lua_tostring(lua, -1));
        return lua_error(lua);
    }
    luaL_checkstack(lua, count, "too many arguments");
    for (int i = 0; i < count; i++)
        lua_pushstring(lua, loading->args.items[i]);
    lua_call(lua, count, 0);
    return 0;
}

static int check_text(const struct loading *loading, struct pl_error *error)
{
    const char *text = loading->text.data, *path = loading->path;

    if (loading->text.size > LARGEST_SCRIPT)
        return pl_fail(error, EFBIG, "%s: the limit for a script is %d MiB", path,
                       LARGEST_SCRIPT >> 20);
    if (!strncmp(text, LUA_SIGNATURE, strlen(LUA_SIGNATURE)))
        return pl_fail(error, EINVAL, "%s: binary chunks are not loaded; give the script's source",
                       path);
    if (strnlen(text, 4) < 4 && loading->text.size >= 4)
        return pl_fail(error, EINVAL, "%s: this is UTF-16 or not text at all; save it as UTF-8",
                       path);
    return 0;
}

static int read_script(const struct pmulua_session *session, struct loading *loading,
                       struct pl_error *error)
{
    FILE *file = fopen(loading->path, "re");
    char block[8192];
    struct stat info;
    int result = 0;

    if (file && session->host == PMULUA_HOST_DAEMON && !fstat(fileno(file), &info) &&
        (info.st_mode & S_IWOTH))
        result = pl_fail(error, EPERM,
                         "%s is writable by others, who could run code in the daemon through it; "
                         "run chmod o-w on it",
                         loading->path);
    for (size_t size; file && !result && loading->text.size <= LARGEST_SCRIPT &&
                      (size = fread(block, 1, sizeof(block), file));)
        pl_buf_add(&loading->text, block, size);
    if (!file || ferror(file))
        result = pl_fail(error, EINVAL, "cannot read %s: %s; give the path of a Lua script",
                         loading->path, strerror(errno));
    if (file)
        fclose(file);
    if (!result && !pl_buf_text(&loading->text))
        return pl_no_memory(error);
    return result ? result : check_text(loading, error);
}

static void load(void *context)
{
    struct loading *loading = context;
    struct pl_script *script = loading->script;
    struct pl_error *error = &loading->error;

    pl_shortage_take(); /* of an earlier call */
    loading->result = read_script(script->session, loading, error);
    if (!loading->result && !script->disowned &&
        !pl_script_protect(script, run_script, loading, error))
        loading->result =
            script->exiting ? pl_fail(error, ECANCELED, "the script called os.exit") : -EINVAL;
    loading->result = pl_shortage_check(loading->result, error);
}

static int load_in_time(struct pl_script *script, const char *path, char *const args[],
                        struct pl_error *error)
{
    struct loading *loading = calloc(1, sizeof(*loading));

    if (!loading)
        return pl_no_memory(error);
    loading->script = script;
    loading->path = strdup(path);
    bool copied = loading->path != NULL;
    for (size_t i = 0; copied && args && args[i]; i++)
        copied = !pl_strings_add(&loading->args, args[i]);
    if (!copied)
        loading->result = pl_no_memory(&loading->error);
    else if (!finishes(script, load, loading, LOAD_SECONDS))
        return pl_fail(error, ETIMEDOUT,
                       "the script has not loaded in %d s, and is abandoned; look for an endless "
                       "loop, a pattern that backtracks, or a read that blocks",
                       LOAD_SECONDS);
    int result = loading->result;
    *error = loading->error;
    pl_buf_free(&loading->text);
    pl_strings_clear(&loading->args);
    free(loading->path);
    free(loading);
    return result;
}

int pmulua_session_load(struct pmulua_session *session, const char *path, char *const args[])
{
    struct pl_error error;

    if (session->script || session->sealed)
        return pl_fail(&session->error, EINVAL, "a session loads one script, before it starts");
    struct pl_script *script = calloc(1, sizeof(*script));
    if (!script)
        return pl_no_memory(&session->error);
    session->script = script;
    session->script_ops = &pl_lua_ops;
    script->session = session;
    script->lua = lua_newstate(allocate, script);
    if (!script->lua)
        return pl_no_memory(&session->error);
    *(struct pl_script **)lua_getextraspace(script->lua) = script;

    int result = load_in_time(script, path, args, &error);
    if (result) {
        session->error = error;
        if (result != -ECANCELED &&
            !strstr(error.text, strrchr(path, '/') ? strrchr(path, '/') : path))
            pl_error_prefix(&session->error, "%s: ", path);
        return result;
    }
    result = session->perf_script ? 0 : pl_traces_settle(session, path);
    if (!result)
        result = pl_declare_end(session, path);
    session->loaded = !result;
    return result;
}
