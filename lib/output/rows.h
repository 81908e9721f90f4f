/* SPDX-License-Identifier: GPL-2.0-only */
/* Where text that consists of whole rows may be cut. */
#ifndef PL_OUTPUT_ROWS_H
#define PL_OUTPUT_ROWS_H

#include <stdbool.h>
#include <stddef.h>

/* With `quotes`, a line end between double quotes is part of its row. */

/* The bytes of the first row, with its line end. */
size_t pl_rows_first(const char *text, size_t size, bool quotes);
/* The bytes of as many rows as fit into `room`, which may be none. */
size_t pl_rows_within(const char *text, size_t size, size_t room, bool quotes);

#endif
