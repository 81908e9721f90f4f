/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/rotation.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/file.h"

#define STAMP "-YYYYMMDDThhmmss.uuuuuuZ"
#define MILLION UINT64_C(1000000)

/* A file's folder, and the rotated files in it. */
struct shelf {
    DIR *folder;
    int fd; /* of that */
    const char *name;
    size_t stem;      /* the bytes of `name` before its extension */
    uint64_t *stamps; /* Unix microseconds, rising */
    size_t count;
};

static void spell(const struct shelf *shelf, uint64_t stamp, char name[NAME_MAX + 1])
{
    time_t seconds = (time_t)(stamp / MILLION);
    struct tm utc = {0};
    char date[sizeof(STAMP)] = "";

    gmtime_r(&seconds, &utc);
    strftime(date, sizeof(date), "%Y%m%dT%H%M%S", &utc);
    snprintf(name, NAME_MAX + 1, "%.*s-%s.%06uZ%s", (int)shelf->stem, shelf->name, date,
             (unsigned)(stamp % MILLION), shelf->name + shelf->stem);
}

/* Only a name that we would spell in just this way counts as ours. */
static bool read_stamp(const struct shelf *shelf, const char *name, uint64_t *stamp)
{
    char ours[NAME_MAX + 1];
    struct tm utc = {0};

    if (strncmp(name, shelf->name, shelf->stem))
        return false;
    const char *fraction = strptime(name + shelf->stem, "-%Y%m%dT%H%M%S.", &utc);
    if (!fraction)
        return false;
    *stamp = (uint64_t)timegm(&utc) * MILLION + strtoull(fraction, NULL, 10);
    spell(shelf, *stamp, ours);
    return !strcmp(name, ours);
}

/* The name that it had before it was rotated, and its folder. */
static void trace_back(const char *path, char name[NAME_MAX + 1], struct stat *folder)
{
    const char *slash = strrchr(path, '/'), *own = slash ? slash + 1 : path;
    char place[PATH_MAX];

    snprintf(place, sizeof(place), "%.*s.", (int)(own - path), path);
    if (stat(place, folder))
        *folder = (struct stat){0};
    snprintf(name, NAME_MAX + 1, "%s", own);
    char *dash = strrchr(name, '-');
    const char *fraction = dash ? strptime(dash, "-%Y%m%dT%H%M%S.", &(struct tm){0}) : NULL;
    if (fraction && strlen(dash) >= strlen(STAMP) && dash[strlen(STAMP) - 1] == 'Z')
        memmove(dash, dash + strlen(STAMP), strlen(dash + strlen(STAMP)) + 1);
}

bool pl_rotation_are_kin(const char *a, const char *b)
{
    char names[2][NAME_MAX + 1];
    struct stat folders[2];

    trace_back(a, names[0], &folders[0]);
    trace_back(b, names[1], &folders[1]);
    return !strcmp(names[0], names[1]) && pl_same_file(&folders[0], &folders[1]);
}

static int compare_stamps(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static int list(struct shelf *shelf)
{
    for (const struct dirent *entry; (entry = readdir(shelf->folder));) {
        uint64_t stamp;

        if (!read_stamp(shelf, entry->d_name, &stamp))
            continue;
        uint64_t *slot = PL_PUSH(shelf->stamps, shelf->count);
        if (!slot)
            return -ENOMEM;
        *slot = stamp;
    }
    if (shelf->count)
        qsort(shelf->stamps, shelf->count, sizeof(*shelf->stamps), compare_stamps);
    return 0;
}

static int open_shelf(struct shelf *shelf, int base, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    char folder[PATH_MAX];

    *shelf = (struct shelf){.name = name,
                            .stem = dot && dot != name ? (size_t)(dot - name) : strlen(name)};
    if (strlen(name) + strlen(STAMP) > NAME_MAX)
        return -ENAMETOOLONG;
    snprintf(folder, sizeof(folder), "%.*s.", (int)(name - path), path);
    int fd = openat(base, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    shelf->fd = fd;
    shelf->folder = fdopendir(fd);
    if (!shelf->folder) {
        close(fd);
        return -ENOMEM;
    }
    return list(shelf);
}

static int close_shelf(struct shelf *shelf, int result)
{
    if (shelf->folder)
        closedir(shelf->folder);
    free(shelf->stamps);
    return result;
}

int pl_rotation_check(int base, const char *path)
{
    struct shelf shelf;
    int result = open_shelf(&shelf, base, path);

    if (!result && faccessat(shelf.fd, ".", W_OK, AT_EACCESS))
        result = -errno;
    return close_shelf(&shelf, result);
}

int pl_rotation_shelve(int base, const char *path)
{
    struct shelf shelf;
    char name[NAME_MAX + 1];
    int result = open_shelf(&shelf, base, path);

    if (result)
        return close_shelf(&shelf, result);
    /* If the date was set back, the newest file must still not be the first to be deleted. */
    uint64_t now = pl_clock(CLOCK_REALTIME) / PL_US;
    spell(&shelf, shelf.count ? MAX(now, shelf.stamps[shelf.count - 1] + 1) : now, name);
    if (renameat(shelf.fd, shelf.name, shelf.fd, name))
        result = -errno;
    return close_shelf(&shelf, result);
}

int pl_rotation_prune(int base, const char *path, unsigned keep)
{
    struct shelf shelf;
    int result = open_shelf(&shelf, base, path);

    for (size_t i = result ? 0 : shelf.count, seen = 0; i-- > 0;) {
        char name[NAME_MAX + 1];
        struct stat info;

        spell(&shelf, shelf.stamps[i], name);
        if (!fstatat(shelf.fd, name, &info, AT_SYMLINK_NOFOLLOW) && S_ISREG(info.st_mode) &&
            ++seen > keep && unlinkat(shelf.fd, name, 0) && errno != ENOENT)
            result = -errno;
    }
    return close_shelf(&shelf, result);
}
