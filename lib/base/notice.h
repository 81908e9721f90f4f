/* SPDX-License-Identifier: GPL-2.0-only */
/* The forms that an alert takes on its way out. */
#ifndef PL_BASE_NOTICE_H
#define PL_BASE_NOTICE_H

#include "base/view.h"

/* One field of a row's identity or of an alert. With neither text nor number it is unknown. */
struct pl_field {
    const char *name;
    const char *text;
    enum {
        PL_FIELD_TEXT,
        PL_FIELD_INTEGER,
        PL_FIELD_SECONDS,
        PL_FIELD_NUMBER,
        PL_FIELD_NONE
    } type;
    uint64_t integer; /* nanoseconds, for PL_FIELD_SECONDS */
    double number;
};

enum {
    PL_IDENTITY_FIELDS = 3,
    PL_NOTICE_FIELDS = 14
};

/* Each returns how many fields it filled in. With `who` NULL only their names mean anything. */
size_t pl_identity_fields(enum pl_per per, const struct pl_identity *who, struct pl_field *fields);
size_t pl_notice_fields(const struct pl_notice *notice, struct pl_field *fields);

/* The value, with `escape` applied to text; nothing if it is unknown. */
void pl_field_write(struct pl_buf *out, const struct pl_field *field,
                    void (*escape)(struct pl_buf *out, const char *text));
/* ,"name":value for each. */
void pl_fields_json(struct pl_buf *out, const struct pl_field *fields, size_t count);
/* One line of JSON, with its newline. */
void pl_notice_json(struct pl_buf *out, const struct pl_notice *notice);
/* A sentence for people. The names in it are not escaped. */
void pl_notice_sentence(struct pl_buf *out, const struct pl_notice *notice);
/* WATCH_SUBJECT, which names the identity's series in collectd. */
void pl_series_instance(struct pl_buf *out, const struct pl_schema *schema,
                        const struct pl_identity *who);

#endif
