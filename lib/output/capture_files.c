/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/capture_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "output/outlet.h"
#include "record/layout.h"

#define HIGHEST_NUMBER UINT64_C(9999999999)
enum {
    MOST_TRIES = 100000,
    PATH_BYTES = sizeof(((struct pl_capture_files *)0)->path)
};

struct numbers {
    uint64_t *items; /* falling */
    size_t count;
};

int pl_capture_files_open(struct pl_capture_files *files, const char *path, const char *shown,
                          unsigned keep, struct pl_error *error)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = *name ? strrchr(name + 1, '.') : NULL;
    char copy[PATH_MAX];
    struct stat info;

    if (!*name || pl_path_is_stream(path) || strlen(name) > NAME_MAX - 16 ||
        (!stat(path, &info) && !S_ISREG(info.st_mode)))
        return pl_fail(error, EINVAL,
                       "cannot capture into %.500s: it is no file's name; give one such as "
                       "\"burst.db\"",
                       shown);
    snprintf(copy, sizeof(copy), "%s", path);
    if (!realpath(dirname(copy), files->folder) ||
        faccessat(AT_FDCWD, files->folder, W_OK | X_OK | (keep ? R_OK : 0), AT_EACCESS))
        return pl_fail(error, errno,
                       "cannot capture into %.500s: %s; choose a folder that you can write", shown,
                       strerror(errno));
    snprintf(files->name, sizeof(files->name), "%s", name);
    files->stem = (int)(dot ? (size_t)(dot - name) : strlen(name));
    files->keep = keep;
    files->number = 1;
    return 0;
}

static void spell(const struct pl_capture_files *files, uint64_t number, char path[PATH_BYTES])
{
    char infix[24] = "";

    if (number > 1)
        snprintf(infix, sizeof(infix), "-%" PRIu64, number);
    snprintf(path, PATH_BYTES, "%s/%.*s%s%s", files->folder, files->stem, files->name, infix,
             files->name + files->stem);
}

/* Only a name that we would spell in just this way is ours. Any other gives 0. */
static uint64_t number_of(const struct pl_capture_files *files, const char *name)
{
    char path[PATH_BYTES];

    if (strncmp(name, files->name, (size_t)files->stem))
        return 0;
    uint64_t number = name[files->stem] == '-' ? strtoull(name + files->stem + 1, NULL, 10) : 1;
    spell(files, number, path);
    return number < HIGHEST_NUMBER && !strcmp(strrchr(path, '/') + 1, name) ? number : 0;
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left < right) - (left > right);
}

static int list(const struct pl_capture_files *files, struct numbers *numbers)
{
    DIR *folder = opendir(files->folder);
    int result = 0;

    if (!folder)
        return -errno;
    for (const struct dirent *entry; !result && (entry = readdir(folder));) {
        uint64_t number = number_of(files, entry->d_name), *slot;

        if (number && (slot = PL_PUSH(numbers->items, numbers->count)))
            *slot = number;
        else if (number)
            result = -ENOMEM;
    }
    closedir(folder);
    if (numbers->count)
        qsort(numbers->items, numbers->count, sizeof(*numbers->items), compare_numbers);
    return result;
}

int pl_capture_files_add(struct pl_capture_files *files)
{
    struct numbers taken = {0};

    /* A number that pruning has freed would make the newest file the first to go. */
    if (files->keep && !list(files, &taken) && taken.count)
        files->number = MAX(files->number, taken.items[0]);
    free(taken.items);
    for (int i = 0; i < MOST_TRIES; i++, files->number++) {
        spell(files, files->number, files->path);
        int fd = open(files->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0)
            return close(fd) ? -errno : 0;
        if (errno != EEXIST)
            break;
    }
    return -errno;
}

/* With the log that a full disk or a reader may have left beside it. */
static int delete_recording(const char *path)
{
    static const char *const endings[] = {"-wal", "-shm"};
    char beside[PATH_BYTES + 4];

    if (unlink(path) && errno != ENOENT)
        return -errno;
    for (size_t i = 0; i < PL_COUNT(endings); i++) {
        snprintf(beside, sizeof(beside), "%s%s", path, endings[i]);
        unlink(beside);
    }
    return 0;
}

/* Names such as burst-2024.db are common, so the name alone does not make a file ours. */
static bool is_recording(const char *path)
{
    struct stat info;
    struct pl_error ignored;
    struct pl_db db;

    if (lstat(path, &info) || !S_ISREG(info.st_mode))
        return false;
    pl_db_open(&db, path, false);
    bool is_one = pl_layout_check(&db, path, &ignored) > 0;
    pl_db_close(&db);
    return is_one;
}

int pl_capture_files_prune(const struct pl_capture_files *files)
{
    struct numbers taken = {0};
    int result = files->keep ? list(files, &taken) : 0;
    size_t count = result || taken.count <= files->keep ? 0 : taken.count;

    for (size_t i = 0, seen = 0; i < count; i++) {
        char path[PATH_BYTES];

        spell(files, taken.items[i], path);
        int failure = is_recording(path) && ++seen > files->keep ? delete_recording(path) : 0;
        result = result ? result : failure;
    }
    free(taken.items);
    return result;
}

void pl_capture_files_undo(const struct pl_capture_files *files)
{
    delete_recording(files->path);
}
