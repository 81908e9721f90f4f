/* SPDX-License-Identifier: GPL-2.0-only */
/* A piece of a line, with no final NUL. */
#ifndef PL_IMPORT_SPAN_H
#define PL_IMPORT_SPAN_H

#include <stdbool.h>
#include <string.h>

struct pl_span {
    const char *at;
    size_t size;
};

/* The arguments of "%.*s", cut to suit a message. */
#define PL_SHOWN(span) (int)((span).size < 60 ? (span).size : 60), (span).size ? (span).at : ""

static inline bool pl_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool pl_is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline struct pl_span pl_span_of(const char *text)
{
    return (struct pl_span){text, strlen(text)};
}

static inline struct pl_span pl_span_between(const char *start, const char *end)
{
    return (struct pl_span){start, (size_t)(end - start)};
}

static inline struct pl_span pl_span_from(struct pl_span span, size_t offset)
{
    return (struct pl_span){span.at + offset, span.size - offset};
}

static inline bool pl_span_starts(struct pl_span span, struct pl_span start)
{
    return span.size >= start.size &&
           (!start.size || (span.at[0] == start.at[0] && !memcmp(span.at, start.at, start.size)));
}

static inline bool pl_span_equals(struct pl_span a, struct pl_span b)
{
    return a.size == b.size && pl_span_starts(a, b);
}

static inline bool pl_span_is(struct pl_span span, const char *text)
{
    return pl_span_equals(span, pl_span_of(text));
}

static inline bool pl_span_begins(struct pl_span span, const char *text)
{
    return pl_span_starts(span, pl_span_of(text));
}

/* Where `text` first is in it, or NULL. */
static inline const char *pl_span_find(struct pl_span span, const char *text)
{
    return span.size ? memmem(span.at, span.size, text, strlen(text)) : NULL;
}

/* How many digits it starts with. */
static inline size_t pl_span_digits(struct pl_span span)
{
    size_t count = 0;

    while (count < span.size && pl_is_digit(span.at[count]))
        count++;
    return count;
}

static inline struct pl_span pl_span_trim(struct pl_span span)
{
    while (span.size && pl_is_blank(span.at[span.size - 1]))
        span.size--;
    while (span.size && pl_is_blank(span.at[0]))
        span = pl_span_from(span, 1);
    return span;
}

#endif
