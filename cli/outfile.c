/* SPDX-License-Identifier: GPL-2.0-only */
#include "outfile.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* Where the text is until it is whole. A signal handler reads it. */
static char draft[PATH_MAX + 32];

static void abandon(int number)
{
    unlink(draft);
    signal(number, SIG_DFL);
    raise(number);
}

static void guard_draft(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

    for (size_t i = 0; i < PL_COUNT(numbers); i++) {
        if (signal(numbers[i], abandon) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
    }
}

static int check_inputs(const struct cli_outfile *out, const struct stat *info,
                        struct pl_tape *const *inputs, size_t count, struct pl_error *error)
{
    static const char *const endings[] = {"", "-wal", "-shm", "-journal"};
    char real[PATH_MAX], path[PATH_MAX + 16];
    struct stat other;

    if (S_ISREG(info->st_mode) && !fstat(STDIN_FILENO, &other) && pl_same_file(info, &other) &&
        (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return pl_fail(error, EINVAL,
                       "%.300s is the input, which would be lost; write to another file",
                       out->name);
    for (size_t i = 0; S_ISREG(info->st_mode) && i < count; i++) {
        for (size_t e = 0; e < PL_COUNT(endings) && realpath(inputs[i]->path, real); e++) {
            snprintf(path, sizeof(path), "%s%s", real, endings[e]);
            if (!stat(path, &other) && pl_same_file(info, &other))
                return pl_fail(error, EINVAL,
                               "%.300s is %sthe input %.300s, which would be lost; write to "
                               "another file",
                               out->name, e ? "part of " : "", inputs[i]->path);
        }
    }
    return 0;
}

/* As in `-o *.db`, where the first of the inputs has become the output. */
static int check_kind(const char *path, struct pl_error *error)
{
    char start[32];
    ssize_t size = pl_file_read(start, sizeof(start), "%s", path);

    if (size > 0 && pl_recording_starts(start, (size_t)size))
        return pl_fail(error, EINVAL,
                       "%.500s is a recording or another database, which would be lost; write to "
                       "another file, or remove it first",
                       path);
    return 0;
}

/* Beside the file that links lead to. `old` is NULL if there is none yet. */
static int open_draft(struct cli_outfile *out, const char *path, const struct stat *old)
{
    mode_t mask = umask(0);

    umask(mask);
    out->target = old ? realpath(path, NULL) : strdup(path);
    if (!out->target || (old && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS)))
        return -1;
    const char *slash = strrchr(out->target, '/');
    snprintf(draft, sizeof(draft), "%.*s.pmulua-XXXXXX", slash ? (int)(slash + 1 - out->target) : 0,
             out->target);
    guard_draft();
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) {
        draft[0] = '\0';
        return -1;
    }
    /* Without the old owner, its group's rights would go to some other group. */
    bool same_owner = !old || !fchown(fd, old->st_uid, old->st_gid);
    fchmod(fd, old ? old->st_mode & (same_owner ? 0777 : 0707) : 0666 & ~mask);
    return fd;
}

static void forget(struct cli_outfile *out)
{
    if (draft[0])
        unlink(draft);
    draft[0] = '\0';
    free(out->target);
    out->target = NULL;
    out->file = NULL;
}

int cli_outfile_open(struct cli_outfile *out, const char *path, struct pl_tape *const *inputs,
                     size_t count, struct pl_error *error)
{
    struct stat info, standard;
    bool is_stdout = !path || !strcmp(path, "-");
    bool exists = !(is_stdout ? fstat(STDOUT_FILENO, &info) : stat(path, &info));
    int fd;

    *out = (struct cli_outfile){.name = is_stdout ? "stdout" : path};
    if (!is_stdout && !*path)
        return pl_fail(error, EINVAL, "-o is empty; name a file, or - for stdout");
    /* So that a limit on the size of files is an error, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    int result = exists ? check_inputs(out, &info, inputs, count, error) : 0;
    if (!result && !is_stdout && exists && S_ISREG(info.st_mode))
        result = check_kind(path, error);
    if (result)
        return result;
    /* A stream of its own, so that its errors are told once. */
    if (is_stdout || (exists && !fstat(STDOUT_FILENO, &standard) && pl_same_file(&info, &standard)))
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    else if (exists && !S_ISREG(info.st_mode))
        fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else
        fd = open_draft(out, path, exists ? &info : NULL);
    if (fd >= 0 && (out->file = fdopen(fd, "w")))
        return 0;
    result = pl_fail(error, EIO, "cannot write %.500s: %s", out->name, strerror(errno));
    if (fd >= 0)
        close(fd);
    forget(out);
    return result;
}

bool cli_outfile_write(struct cli_outfile *out, const void *data, size_t size)
{
    if (!out->failure && size && fwrite(data, 1, size, out->file) < size)
        out->failure = errno;
    return !out->failure;
}

int cli_outfile_close(struct cli_outfile *out, int result, struct pl_error *error)
{
    int failure = out->failure;

    if (!out->file)
        return result;
    if (!failure && (fflush(out->file) || ferror(out->file)))
        failure = errno ? errno : EIO;
    if (fclose(out->file) && !failure)
        failure = errno;
    if (!result && !failure && draft[0] && rename(draft, out->target))
        failure = errno;
    else if (!result && !failure)
        draft[0] = '\0';
    if (!result && failure && failure != EPIPE)
        result = pl_fail(error, EIO, "cannot write %.500s: %s; %s", out->name, strerror(failure),
                         draft[0] ? "it is left as it was" : "some output is lost");
    forget(out);
    return result;
}
