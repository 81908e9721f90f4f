/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/rows.h"

#include <string.h>

size_t pl_rows_first(const char *text, size_t size, bool quotes)
{
    bool quoted = false;

    if (!quotes) {
        const char *end = memchr(text, '\n', size);

        return end ? (size_t)(end + 1 - text) : size;
    }
    for (size_t i = 0; i < size; i++) {
        quoted ^= text[i] == '"';
        if (text[i] == '\n' && !quoted)
            return i + 1;
    }
    return size;
}

size_t pl_rows_within(const char *text, size_t size, size_t room, bool quotes)
{
    size_t taken = 0;

    if (size <= room)
        return size;
    if (!quotes) {
        const char *end = memrchr(text, '\n', room);

        return end ? (size_t)(end + 1 - text) : 0;
    }
    for (size_t next; (next = taken + pl_rows_first(text + taken, size - taken, true)) <= room;)
        taken = next;
    return taken;
}
