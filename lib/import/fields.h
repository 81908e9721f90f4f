/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts a line of CSV or of flat JSON into its fields. */
#ifndef PL_IMPORT_FIELDS_H
#define PL_IMPORT_FIELDS_H

#include "base/view.h"
#include "import/span.h"

enum {
    PL_MOST_FIELDS = PL_MAX_EVENTS + PL_MAX_METRICS + 64
};

/* They last as long as the line, and until the next one is cut. */
struct pl_line_fields {
    struct pl_span keys[PL_MOST_FIELDS], values[PL_MOST_FIELDS];
    size_t count;
    bool open;    /* CSV: the last one's quotes are not closed */
    bool crowded; /* there are more */
    struct pl_buf unescaped;
};

/* Each is false without memory. This one is also false if the line is not one whole object. */
bool pl_fields_cut_json(struct pl_line_fields *fields, struct pl_span line);
bool pl_fields_cut_csv(struct pl_line_fields *fields, struct pl_span line,
                       struct pl_span separator);

/* Empty past the last. */
static inline struct pl_span pl_field_at(const struct pl_line_fields *fields, size_t i)
{
    return i < fields->count ? fields->values[i] : (struct pl_span){"", 0};
}

#endif
