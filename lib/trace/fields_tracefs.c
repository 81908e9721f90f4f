/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds one tracepoint's format in tracefs. Parsing them all would take a third of a second. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "event/parser.h"
#include "trace/fields.h"

enum {
    LONGEST_FORMAT = 256 << 10
};

struct place {
    char system[NAME_MAX + 1], event[NAME_MAX + 1];
};

/* A read of a format ends with the last part that fits in a page, so one read is not enough. */
static ssize_t read_part(int events, const struct place *place, const char *file, char *text,
                         size_t size)
{
    char path[PATH_MAX];
    size_t length = 0;
    ssize_t got;

    snprintf(path, sizeof(path), "%s/%s/%s", place->system, place->event, file);
    int fd = openat(events, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    while ((got = read(fd, text + length, size - 1 - length)) > 0)
        length += (size_t)got;
    got = got < 0 ? -errno : (ssize_t)length;
    text[length] = '\0';
    close(fd);
    return got;
}

static bool has_id(int events, const struct place *place, uint64_t id)
{
    char text[32];

    return read_part(events, place, "id", text, sizeof(text)) > 0 && strtoull(text, NULL, 10) == id;
}

/* Looks through the systems or, once `place` has one, through its events. */
static bool search(int events, struct place *place, uint64_t id, bool in_system)
{
    int fd = openat(events, in_system ? place->system : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    bool found = false;

    if (!folder) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        snprintf(in_system ? place->event : place->system, NAME_MAX + 1, "%s", entry->d_name);
        found = in_system ? has_id(events, place, id) : search(events, place, id, true);
    }
    closedir(folder);
    return found;
}

static int load(int events, const struct place *place, struct pl_tracepoint **tracepoint,
                struct pl_error *error)
{
    char *text = malloc(LONGEST_FORMAT);

    if (!text)
        return pl_no_memory(error);
    ssize_t size = read_part(events, place, "format", text, LONGEST_FORMAT);
    int result = size < 0
                     ? pl_tracefs_fail(error, (int)-size, "a tracepoint's format")
                     : pl_tracepoint_parse(place->system, text, (size_t)size, tracepoint, error);
    free(text);
    return result;
}

int pl_tracepoint_load(uint64_t id, const char *name, struct pl_tracepoint **tracepoint,
                       struct pl_error *error)
{
    struct place place = {0};
    int events = pl_tracefs_open(error), result;

    *tracepoint = NULL;
    if (events < 0)
        return events;
    if ((sscanf(name, "%255[^:/]:%255[^:/]", place.system, place.event) == 2 &&
         has_id(events, &place, id)) ||
        search(events, &place, id, false))
        result = load(events, &place, tracepoint, error);
    else
        result = pl_fail(error, ENOENT, "%.100s: tracefs shows no tracepoint with the id %" PRIu64,
                         name, id);
    close(events);
    return result;
}
