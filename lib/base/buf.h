/* SPDX-License-Identifier: GPL-2.0-only */
/* Growing text. A failed allocation sticks, so callers check once, at the end. */
#ifndef PL_BASE_BUF_H
#define PL_BASE_BUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct pl_buf {
    char *data;
    size_t size, capacity;
    bool failed;
};

bool pl_buf_grow(struct pl_buf *buf, size_t more);
void pl_buf_free(struct pl_buf *buf);
/* The text with a final NUL, or NULL if an allocation failed. */
const char *pl_buf_text(struct pl_buf *buf);
void pl_buf_printf(struct pl_buf *buf, const char *format, ...) PL_PRINTF(2, 3);
void pl_buf_uint(struct pl_buf *buf, uint64_t value);
/* A finite number, with a decimal point whatever the locale. */
void pl_buf_number(struct pl_buf *buf, double value);
/* Nanoseconds as seconds with six decimals. */
void pl_buf_seconds(struct pl_buf *buf, uint64_t ns);
/* Adds a newline in place of the spaces at the end. */
void pl_buf_end_line(struct pl_buf *buf);
/* Adds a part to the message at `start`, padded to 8 bytes. Gives its offset; 0 for NULL. */
uint32_t pl_buf_part(struct pl_buf *buf, size_t start, const void *data, size_t size);
uint32_t pl_buf_text_part(struct pl_buf *buf, size_t start, const char *text);

static inline void pl_buf_clear(struct pl_buf *buf)
{
    buf->size = 0;
    buf->failed = false;
}

static inline void pl_buf_add(struct pl_buf *buf, const void *data, size_t size)
{
    if (size == 0 || ((!buf->data || buf->capacity - buf->size < size) && !pl_buf_grow(buf, size)))
        return;
    memcpy(buf->data + buf->size, data, size);
    buf->size += size;
}

static inline void pl_buf_char(struct pl_buf *buf, char c)
{
    pl_buf_add(buf, &c, 1);
}

static inline void pl_buf_str(struct pl_buf *buf, const char *text)
{
    pl_buf_add(buf, text, strlen(text));
}

/* Adds a zeroed element to the array at *(T **)items and returns it, or NULL. */
void *pl_array_push(void *items, size_t *count, size_t item_size);
#define PL_PUSH(items, count)                                                                      \
    ((__typeof__(items))pl_array_push(&(items), &(count), sizeof(*(items))))

#endif
