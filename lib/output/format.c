/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/format.h"

#include "output/capture.h"

const struct pl_format *pl_format_find(const char *name)
{
    static const struct pl_format *const formats[] = {
        &pl_csv_format,      &pl_jsonl_format,     &pl_table_format,  &pl_socket_format,
        &pl_graphite_format, &pl_perf_stat_format, &pl_record_format, &pl_capture_format};

    for (size_t i = 0; i < PL_COUNT(formats); i++) {
        if (!strcmp(formats[i]->name, name))
            return formats[i];
    }
    return NULL;
}
