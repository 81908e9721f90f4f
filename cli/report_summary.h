/* SPDX-License-Identifier: GPL-2.0-only */
/* What `pmulua report` prints. */
#ifndef CLI_REPORT_SUMMARY_H
#define CLI_REPORT_SUMMARY_H

#include <stdio.h>

#include "selection.h"

/* Reads the tape from where it is to its end. Each list has at most `top` lines, if that is not 0.
 */
int report_write_summary(struct pl_tape *tape, const struct cli_selection *selection, size_t top,
                         FILE *out, struct pl_error *error);

#endif
