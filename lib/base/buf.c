/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/buf.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_DIGITS = 20
};

bool pl_buf_grow(struct pl_buf *buf, size_t more)
{
    size_t capacity = buf->capacity ? buf->capacity : 128;

    while (capacity - buf->size < more)
        capacity *= 2;
    char *data = realloc(buf->data, capacity);
    if (!data) {
        buf->failed = true;
        return false;
    }
    buf->data = data;
    buf->capacity = capacity;
    return true;
}

void pl_buf_free(struct pl_buf *buf)
{
    free(buf->data);
    *buf = (struct pl_buf){0};
}

const char *pl_buf_text(struct pl_buf *buf)
{
    pl_buf_char(buf, '\0');
    if (buf->failed)
        return NULL;
    buf->size--;
    return buf->data;
}

uint32_t pl_buf_part(struct pl_buf *buf, size_t start, const void *data, size_t size)
{
    static const char padding[8];
    size_t at = buf->size;

    if (!data)
        return 0;
    pl_buf_add(buf, data, size);
    pl_buf_add(buf, padding, -size % sizeof(padding));
    return (uint32_t)(at - start);
}

uint32_t pl_buf_text_part(struct pl_buf *buf, size_t start, const char *text)
{
    return text ? pl_buf_part(buf, start, text, strlen(text) + 1) : 0;
}

void pl_buf_printf(struct pl_buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (buf->capacity - buf->size <= size && !pl_buf_grow(buf, size + 1))
        return;
    va_start(args, format);
    vsnprintf(buf->data + buf->size, size + 1, format, args);
    va_end(args);
    buf->size += size;
}

/* printf would be most of the cost of a row. */
static inline void add_digits(struct pl_buf *buf, uint64_t value, int least)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    char digits[2 * MOST_DIGITS] = "";
    char *end = digits + MOST_DIGITS, *at = end - 2;

    if (buf->capacity - buf->size < MOST_DIGITS && !pl_buf_grow(buf, MOST_DIGITS))
        return;
    if (value < 10 && least == 1) {
        buf->data[buf->size++] = (char)('0' + value);
        return;
    }
    for (; value >= 100; value /= 100, at -= 2)
        memcpy(at, &pairs[value % 100 * 2], 2);
    memcpy(at, &pairs[value * 2], 2);
    for (at += value < 10; end - at < least;)
        *--at = '0';
    /* A copy of a fixed size is two instructions, and the surplus is written over. */
    memcpy(buf->data + buf->size, at, MOST_DIGITS);
    buf->size += (size_t)(end - at);
}

void pl_buf_uint(struct pl_buf *buf, uint64_t value)
{
    add_digits(buf, value, 1);
}

static void add_scientific(struct pl_buf *buf, double value)
{
    char text[48];
    bool point = false;

    snprintf(text, sizeof(text), "%.*g", value < 1 ? 9 : 15, value);
    for (const char *at = text; *at; at++) {
        if (strchr("0123456789e+-", *at)) {
            pl_buf_char(buf, *at);
        } else if (!point) { /* the locale's separator, which may be several bytes */
            pl_buf_char(buf, '.');
            point = true;
        }
    }
}

void pl_buf_number(struct pl_buf *buf, double value)
{
    if (value < 0) {
        pl_buf_char(buf, '-');
        value = -value;
    }
    if (value < 0x1p64 && value == (double)(uint64_t)value) {
        pl_buf_uint(buf, (uint64_t)value);
        return;
    }
    if (value < 1e-3 || value >= 1e6) {
        add_scientific(buf, value);
        return;
    }
    uint64_t billionths = (uint64_t)llround(value * 1e9);
    uint64_t fraction = billionths % 1000000000;
    int places = 9;
    pl_buf_uint(buf, billionths / 1000000000);
    if (fraction == 0)
        return;
    for (; fraction % 10 == 0; places--)
        fraction /= 10;
    pl_buf_char(buf, '.');
    add_digits(buf, fraction, places);
}

void pl_buf_seconds(struct pl_buf *buf, uint64_t ns)
{
    pl_buf_uint(buf, ns / 1000000000);
    pl_buf_char(buf, '.');
    add_digits(buf, ns % 1000000000 / 1000, 6);
}

void pl_buf_end_line(struct pl_buf *buf)
{
    while (buf->size && buf->data[buf->size - 1] == ' ')
        buf->size--;
    pl_buf_char(buf, '\n');
}

void *pl_array_push(void *items, size_t *count, size_t item_size)
{
    char *array;

    memcpy(&array, items, sizeof(array));
    /* The capacity is the next power of two, so it needs no field. */
    if ((*count & (*count - 1)) == 0) {
        array = reallocarray(array, *count ? *count * 2 : 1, item_size);
        if (!array)
            return NULL;
        memcpy(items, &array, sizeof(array));
    }
    return memset(array + (*count)++ * item_size, 0, item_size);
}
