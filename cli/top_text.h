/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers, names and sparklines as text of a known width. Nothing here knows the terminal. */
#ifndef TOP_TEXT_H
#define TOP_TEXT_H

#include "top_model.h"

struct top_text {
    char text[64];
};

/* The most cells that a value takes. */
int top_value_width(enum top_kind kind, enum top_span span);
/* Unknown is "?", undefined is "-", and only zero is "0". */
struct top_text top_value_text(double value, enum top_kind kind, enum top_span span);
/* "SWITCH/s" or "SWITCH". A long one is cut. */
struct top_text top_title(const struct top_column *column, enum top_span span);
/* The flag that matters most, in four letters, or "". */
const char *top_flag_text(unsigned flags);
/* One cell of a sparkline. */
const char *top_spark(double value, double peak, bool utf8);

/*
 * Adds any bytes as printable text of at most `width` cells, and returns how many it takes. What
 * is too long loses its end, or with `keep_end` its beginning. `utf8` must agree with the locale.
 */
int top_fit(struct pl_buf *out, const char *text, int width, bool keep_end, bool utf8);

#endif
