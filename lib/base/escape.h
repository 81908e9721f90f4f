/* SPDX-License-Identifier: GPL-2.0-only */
/* Any local user chooses process names. They stay bytes, and only this module escapes them. */
#ifndef PL_BASE_ESCAPE_H
#define PL_BASE_ESCAPE_H

#include "base/buf.h"

/* Control characters and invalid UTF-8 become \xNN. */
void pl_escape_terminal(struct pl_buf *out, const char *text);
/* A quoted JSON string. A byte that is not UTF-8 becomes the four characters \xNN. */
void pl_escape_json(struct pl_buf *out, const char *text);
/* Only a byte that is not UTF-8 becomes \xNN. */
void pl_escape_utf8(struct pl_buf *out, const char *text);
bool pl_is_utf8(const char *text);
/* An RFC 4180 field, with a ' in front of what a spreadsheet would run as a formula. */
void pl_escape_csv(struct pl_buf *out, const char *text);
/* Part of a series name: characters outside [A-Za-z0-9_-] become _. True if any did. */
bool pl_escape_series(struct pl_buf *out, const char *text);
/* The same, cut to 40 bytes; if that changed it, a hash of the original keeps it distinct. */
void pl_escape_subject(struct pl_buf *out, const char *text);
/* A Lua field: _ for all but letters and digits. The caller frees it. */
char *pl_escape_field(const char *text);

#endif
