/* SPDX-License-Identifier: GPL-2.0-only */
/* The fields of a vendor's event, as the terms of its PMU. */
#ifndef PL_EVENT_FIELDS_H
#define PL_EVENT_FIELDS_H

#include "event/parser.h"
#include "event/table.h"

enum {
    PL_FIELDS_MOST = 32
};

struct pl_fields {
    struct pl_field {
        char term[32];
        uint64_t value;
    } items[PL_FIELDS_MOST];
    size_t count;
    double scale;     /* 0 if it has none */
    const char *unit; /* with a scale; may be "" */
};

/* -EINVAL for a field that is malformed, and -ENODEV for one that Linux has no term for. */
int pl_fields_read(struct pl_fields *fields, struct pl_table_entry entry, struct pl_error *error);
bool pl_fields_on_fixed_counter(struct pl_table_entry entry);

#endif
