/* SPDX-License-Identifier: GPL-2.0-only */
#include "event/json_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"

#define LAYOUT "write a list of events, as in [{\"EventName\": \"X\", \"EventCode\": \"0x3c\"}]"

enum {
    LARGEST_MIB = 16
};

static int unreadable(const char *path, int code, struct pl_error *error)
{
    return pl_fail(error, code, "cannot read %s: %s; give the path of a JSON file of events", path,
                   strerror(code));
}

static int read_open_file(int fd, const char *path, bool in_daemon, struct pl_buf *text,
                          struct pl_error *error)
{
    struct stat info;
    char block[16384];

    if (fstat(fd, &info) < 0)
        return unreadable(path, errno, error);
    if (!S_ISREG(info.st_mode))
        return pl_fail(error, EINVAL, "%s is not a plain file; give the path of one JSON file",
                       path);
    if (in_daemon && (info.st_mode & S_IWOTH))
        return pl_fail(error, EPERM,
                       "%s is writable by others, who could choose what the daemon counts through "
                       "it; run chmod o-w on it",
                       path);
    for (ssize_t size; !text->failed && (size = read(fd, block, sizeof(block))) != 0;) {
        if (size < 0)
            return unreadable(path, errno, error);
        pl_buf_add(text, block, (size_t)size);
        if (text->size > (size_t)LARGEST_MIB << 20)
            return pl_fail(error, EFBIG, "%s is larger than %d MiB; split it into several", path,
                           LARGEST_MIB);
    }
    return 0;
}

static int parse(const char *path, struct pl_buf *text, json_t **root, struct pl_error *error)
{
    json_error_t problem;

    if (!pl_buf_text(text))
        return pl_no_memory(error);
    size_t mark = (size_t)(pl_skip_bom(text->data) - text->data);
    if (strncmp(text->data, "\xff\xfe", 2) == 0 || strncmp(text->data, "\xfe\xff", 2) == 0 ||
        (text->size >= 2 && !text->data[0] != !text->data[1]))
        return pl_fail(error, EINVAL, "%s is in UTF-16; save it as UTF-8", path);
    if (!text->data[mark + strspn(text->data + mark, " \t\r\n")])
        return pl_fail(error, EINVAL, "%s is empty; " LAYOUT, path);
    /* Jansson takes some failed allocations for bad syntax. */
    errno = 0;
    *root = json_loadb(text->data + mark, text->size - mark, JSON_REJECT_DUPLICATES, &problem);
    if (errno == ENOMEM && !*root)
        return pl_no_memory(error);
    if (*root)
        return 0;
    enum json_error_code code = json_error_code(&problem);
    return pl_fail(error, EINVAL, "%s:%d: %s; %s", path, problem.line, problem.text,
                   code == json_error_invalid_utf8       ? "save it as UTF-8"
                   : code == json_error_numeric_overflow ? "put so large a number in quotes"
                                                         : "correct the JSON there");
}

static int find_entries(const char *path, json_t *root, json_t **entries, struct pl_error *error)
{
    json_t *list = json_is_object(root) ? json_object_get(root, "Events") : root;

    if (!list && json_object_get(root, "Metrics"))
        return pl_fail(error, EINVAL,
                       "%s has metrics in Intel's own notation; load the file that Intel gives "
                       "for perf, in metrics/perf",
                       path);
    if (json_array_size(list) == 0)
        return pl_fail(error, EINVAL, "%s has no events; " LAYOUT ", alone or under \"Events\"",
                       path);
    *entries = json_incref(list);
    return 0;
}

int pl_json_read_entries(const char *path, bool in_daemon, json_t **entries, struct pl_error *error)
{
    /* Without O_NONBLOCK, a FIFO would wait here for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct pl_buf text = {0};
    json_t *root = NULL;

    if (fd < 0)
        return unreadable(path, errno, error);
    int status = read_open_file(fd, path, in_daemon, &text, error);
    close(fd);
    if (status == 0)
        status = parse(path, &text, &root, error);
    if (status == 0)
        status = find_entries(path, root, entries, error);
    json_decref(root);
    pl_buf_free(&text);
    return status;
}
