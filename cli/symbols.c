/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps one of each module, function and line, so that each address is looked up once. */
#include "symbols.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/shortage.h"

typedef char *demangle_fn(const char *name, char *buffer, size_t *size, int *status);

/* NULL if it is not C++. A machine that runs C++ has its library, and no other needs it. */
static char *demangle(const char *name)
{
    static demangle_fn *call;
    static bool tried;
    int status;

    if (strncmp(name, "_Z", 2))
        return NULL;
    if (!tried) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

        call = library ? (demangle_fn *)dlsym(library, "__cxa_demangle") : NULL;
        tried = true;
    }
    return call ? call(name, NULL, NULL, &status) : NULL;
}

static void free_module(void *value)
{
    struct symbols_module *module = value;

    symbols_file_close(module->file);
    pl_map_clear(&module->places, NULL);
    pl_map_clear(&module->lines, free);
    pl_map_clear(&module->functions, free);
    free(module->path);
    free(module);
}

/* `build_id` is NULL for what is not to be opened. */
static struct symbols_module *find_module(struct symbols *symbols, const char *path,
                                          const char *build_id, const char *problem)
{
    struct pl_buf key = {0};

    pl_buf_printf(&key, "%s %s", build_id ? build_id : "-", path);
    struct symbols_module *module =
        pl_buf_text(&key) ? pl_map_find_text(&symbols->modules, key.data) : NULL;
    if (!module && !key.failed && (module = calloc(1, sizeof(*module)))) {
        snprintf(module->problem, sizeof(module->problem), "%s", problem);
        errno = 0;
        if (build_id)
            module->file =
                symbols_file_open(path, build_id, module->problem, sizeof(module->problem));
        pl_shortage_note(errno); /* libelf and libdw take it for a file without names */
        if (!(module->path = strdup(path)) || (build_id && !module->file && !module->problem[0]) ||
            pl_map_add_text(&symbols->modules, key.data, module)) {
            free_module(module);
            module = NULL;
        }
    }
    pl_buf_free(&key);
    return module;
}

struct symbols_module *symbols_module(struct symbols *symbols, const char *path,
                                      const char *build_id, uint64_t unix_ns)
{
    struct stat status;

    if (!*build_id && !stat(path, &status) &&
        (uint64_t)status.st_ctim.tv_sec * PL_SECOND + (uint64_t)status.st_ctim.tv_nsec > unix_ns)
        return find_module(symbols, path, NULL,
                           "has no build id, and may not be the file that ran");
    return find_module(symbols, path, build_id, "");
}

struct symbols_module *symbols_virtual(struct symbols *symbols, const char *name)
{
    return find_module(symbols, name, NULL, "");
}

static struct symbols_function *new_function(const struct symbols_module *module, const char *name)
{
    /* A symbol's version is no part of its name. */
    char *bare = name && module->file ? strndup(name, strcspn(name, "@")) : NULL;
    char *plain = bare ? demangle(bare) : NULL;
    const char *text = plain ? plain : bare ? bare : name ? name : "[unknown]";
    size_t size = strlen(text) + 1;
    struct symbols_function *function = calloc(1, sizeof(*function) + size);

    if (function) {
        function->module = module;
        function->known = name;
        memcpy(function->name, text, size);
    }
    free(plain);
    free(bare);
    return function;
}

/* Static functions may share a name, so the start tells them apart. */
static const struct symbols_function *find_function(struct symbols_module *module,
                                                    const struct symbols_spot *at)
{
    bool by_name = at->name && !module->file;
    const void *key = by_name ? (const void *)at->name : &at->start;
    size_t size = by_name ? strlen(at->name) + 1 : sizeof(at->start);
    struct symbols_function *function = pl_map_find(&module->functions, key, size);

    if (function || !(function = new_function(module, at->name)))
        return function;
    if (pl_map_add(&module->functions, key, size, function)) {
        free(function);
        return NULL;
    }
    return function;
}

static struct symbols_line *find_line(struct symbols_module *module, const struct symbols_spot *at)
{
    const struct symbols_function *function = find_function(module, at);
    struct pl_buf key = {0};

    if (!function)
        return NULL;
    pl_buf_add(&key, &function, sizeof(function));
    if (at->source)
        pl_buf_printf(&key, "%s:%d", at->source, at->line);
    struct symbols_line *line =
        pl_buf_text(&key) ? pl_map_find(&module->lines, key.data, key.size) : NULL;
    if (!line && !key.failed && (line = calloc(1, sizeof(*line) + key.size))) {
        line->function = function;
        memcpy(line->text, key.data + sizeof(function), key.size - sizeof(function));
        if (pl_map_add(&module->lines, key.data, key.size, line)) {
            free(line);
            line = NULL;
        }
    }
    pl_buf_free(&key);
    return line;
}

const struct symbols_line *symbols_at(struct symbols_module *module, uint64_t offset)
{
    if (!module->file)
        return symbols_named(module, NULL);
    struct symbols_line *line = pl_map_find_id(&module->places, offset);
    if (line)
        return line;
    errno = 0;
    struct symbols_spot spot = symbols_file_find(module->file, offset);
    pl_shortage_note(errno);
    if (!spot.name)
        spot.start = UINT64_MAX;
    line = find_line(module, &spot);
    return line && !pl_map_add_id(&module->places, offset, line) ? line : NULL;
}

const struct symbols_line *symbols_named(struct symbols_module *module, const char *name)
{
    return find_line(module, &(struct symbols_spot){name, .start = UINT64_MAX});
}

void symbols_clear(struct symbols *symbols)
{
    pl_map_clear(&symbols->modules, free_module);
    *symbols = (struct symbols){0};
}
