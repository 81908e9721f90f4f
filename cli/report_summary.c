/* SPDX-License-Identifier: GPL-2.0-only */
#include "report_summary.h"

#include "base/clock.h"
#include "selection_time.h"

int report_write_summary(struct pl_tape *tape, const struct cli_selection *selection, size_t top,
                         FILE *out, struct pl_error *error)
{
    (void)top;
    (void)error;
    fprintf(out, "%zu watches, for %s from %s\n", tape->track_count,
            cli_time_length(pl_minus(selection->end_unix_ns, selection->start_unix_ns)).text,
            cli_time_iso(selection->start_unix_ns).text);
    return 0;
}
