/* SPDX-License-Identifier: GPL-2.0-only */
/* A tracepoint's format, and the values in its raw data. No read goes outside that data. */
#ifndef PL_TRACE_FIELDS_H
#define PL_TRACE_FIELDS_H

#include "base/buf.h"

struct pl_trace_field {
    const char *name;
    enum {
        PL_TRACE_INTEGER,
        PL_TRACE_TEXT,
        PL_TRACE_ARRAY /* of integers, or of bytes where the element's type is not known */
    } type;
    enum {
        PL_TRACE_FIXED,
        PL_TRACE_DATA_LOC,
        PL_TRACE_REL_LOC,
        PL_TRACE_REST /* of the data */
    } place;
    uint32_t offset, size;
    uint32_t width; /* of an integer or an element: 1, 2, 4 or 8 */
    bool is_signed;
    bool is_widened; /* a system call's 32-bit argument, in 8 bytes whose upper half is noise */
};

struct pl_tracepoint {
    char *name;    /* sched:sched_switch */
    char *handler; /* sched__sched_switch */
    uint64_t id;
    struct pl_trace_field *fields; /* its own `count`, then the common_ ones */
    size_t count, count_with_common;
    struct tep_handle *tep;
    struct tep_event *event;
};

/* From the text of a format file. */
int pl_tracepoint_parse(const char *system, const char *text, size_t size,
                        struct pl_tracepoint **tracepoint, struct pl_error *error);
/* From tracefs, by attr.config. `name` saves a search if it is system:event, and may be any text.
 */
int pl_tracepoint_load(uint64_t id, const char *name, struct pl_tracepoint **tracepoint,
                       struct pl_error *error);
void pl_tracepoint_free(struct pl_tracepoint *tracepoint);

/* Whether the data has this tracepoint's id, and holds every field. */
bool pl_tracepoint_fits(const struct pl_tracepoint *tracepoint, const void *data, size_t size);
/* Adds the form that the kernel prints. False if the data does not fit. */
bool pl_tracepoint_print(const struct pl_tracepoint *tracepoint, const void *data, size_t size,
                         struct pl_buf *text);

/* The field's bytes, for a text up to its NUL; or NULL if they are not all within the data. */
const char *pl_trace_field_find(const struct pl_trace_field *field, const void *data, size_t size,
                                size_t *length);
/* The integer, or the element, at `at`. An unsigned one above INT64_MAX wraps. */
int64_t pl_trace_field_integer(const struct pl_trace_field *field, const char *at);

#endif
