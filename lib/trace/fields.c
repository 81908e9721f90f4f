/* SPDX-License-Identifier: GPL-2.0-only */
/* libtraceevent parses formats and prints. It checks few bounds, so values are read here. */
#include "trace/fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <traceevent/event-parse.h>

enum {
    PADDING = 4096 /* zeroes after the data that is printed, for a text without its NUL */
};

/* The library's parser keeps its state in globals. */
static pthread_mutex_t library = PTHREAD_MUTEX_INITIALIZER;

/* Whether the type, without its qualifiers and brackets, is one of the |-separated names. */
static bool is_among(const char *type, const char *names)
{
    static const char *const prefixes[] = {"__data_loc ", "__rel_loc ", "const "};
    char word[64];

    for (size_t i = 0; i < PL_COUNT(prefixes); i++)
        type += strncmp(type, prefixes[i], strlen(prefixes[i])) ? 0 : strlen(prefixes[i]);
    size_t length = strcspn(type, "[");
    while (length && type[length - 1] == ' ')
        length--;
    snprintf(word, sizeof(word), "|%.*s|", (int)length, type);
    return strstr(names, word) != NULL;
}

#define SIGNED_32 "|int|s32|__s32|pid_t|clockid_t|timer_t|key_t|key_serial_t|mqd_t|rwf_t|"
#define UNSIGNED_32 "|unsigned int|unsigned|u32|__u32|uint32_t|uid_t|gid_t|"

static bool is_width(unsigned size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static uint32_t element_width(const struct tep_format_field *from)
{
    if (from->arraylen && is_width(from->elementsize))
        return from->elementsize;
    if (strchr(from->type, '*') || is_among(from->type, "|long|unsigned long|size_t|"))
        return sizeof(long);
    if (is_among(from->type, "|u64|s64|__u64|__s64|uint64_t|long long|unsigned long long|"))
        return 8;
    if (is_among(from->type, SIGNED_32 UNSIGNED_32))
        return 4;
    return is_among(from->type, "|u16|s16|__u16|__s16|uint16_t|short|unsigned short|") ? 2 : 1;
}

static struct pl_trace_field describe(const struct tep_format_field *from, bool of_call)
{
    struct pl_trace_field field = {from->name, .offset = (uint32_t)from->offset,
                                   .size = (uint32_t)from->size,
                                   .is_signed = from->flags & TEP_FIELD_IS_SIGNED};

    if (!strncmp(from->type, "__data_loc", strlen("__data_loc")))
        field.place = PL_TRACE_DATA_LOC;
    else if (!strncmp(from->type, "__rel_loc", strlen("__rel_loc")))
        field.place = PL_TRACE_REL_LOC;
    else if (!field.size)
        field.place = PL_TRACE_REST;
    bool is_array = field.place != PL_TRACE_FIXED || (from->flags & TEP_FIELD_IS_ARRAY);
    if (is_array || !is_width(field.size)) {
        /* The library takes arrays of u8 for texts too, but they are addresses and the like. */
        field.type = is_array && is_among(from->type, "|char|") ? PL_TRACE_TEXT : PL_TRACE_ARRAY;
        field.width = is_array ? element_width(from) : 1;
        return field;
    }
    field.width = field.size;
    field.is_widened = of_call && field.size == 8 && is_among(from->type, SIGNED_32 UNSIGNED_32);
    if (field.is_widened)
        field.is_signed = is_among(from->type, SIGNED_32);
    return field;
}

static size_t count_declared(const char *text, size_t size)
{
    const char *end = text + size;
    size_t count = 0;

    for (; (text = memmem(text, (size_t)(end - text), "\n\tfield", strlen("\n\tfield"))); text++)
        count++;
    return count;
}

static int take_fields(struct pl_tracepoint *tracepoint, const char *system, size_t declared,
                       struct pl_error *error)
{
    const struct tep_event *event = tracepoint->event;
    const struct tep_format_field *lists[] = {event->format.fields, event->format.common_fields};
    char *name, *handler;

    tracepoint->id = (uint64_t)event->id;
    tracepoint->name = asprintf(&name, "%s:%s", system, event->name) < 0 ? NULL : name;
    tracepoint->handler = asprintf(&handler, "%s__%s", system, event->name) < 0 ? NULL : handler;
    if (!tracepoint->name || !tracepoint->handler)
        return pl_no_memory(error);
    for (char *at = tracepoint->handler; *at; at++) {
        if (!isalnum((unsigned char)*at))
            *at = '_';
    }
    for (size_t i = 0; i < PL_COUNT(lists); i++) {
        tracepoint->count = tracepoint->count_with_common;
        for (const struct tep_format_field *from = lists[i]; from; from = from->next) {
            struct pl_trace_field *field =
                PL_PUSH(tracepoint->fields, tracepoint->count_with_common);

            if (!field)
                return pl_no_memory(error);
            *field = describe(from, !strcmp(system, "syscalls"));
        }
    }
    if (tracepoint->count_with_common != declared || !event->format.common_fields)
        return pl_fail(error, EINVAL, "libtraceevent reads only %zu of the %zu fields of %s",
                       tracepoint->count_with_common, declared, tracepoint->name);
    return 0;
}

int pl_tracepoint_parse(const char *system, const char *text, size_t size,
                        struct pl_tracepoint **tracepoint, struct pl_error *error)
{
    struct pl_tracepoint *made = calloc(1, sizeof(*made));
    enum tep_endian endian = tep_is_bigendian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN;

    *tracepoint = NULL;
    if (!made || !(made->tep = tep_alloc())) {
        free(made);
        return pl_no_memory(error);
    }
    tep_set_long_size(made->tep, sizeof(long));
    tep_set_file_bigendian(made->tep, endian);
    tep_set_local_bigendian(made->tep, endian);
    pthread_mutex_lock(&library);
    tep_set_loglevel(TEP_LOG_NONE);
    errno = 0;
    bool parsed = !tep_parse_format(made->tep, &made->event, text, size, system) && made->event;
    bool starved = errno == ENOMEM; /* it goes on without a name or a field */
    pthread_mutex_unlock(&library);
    int result = starved ? pl_no_memory(error)
                 : parsed
                     ? take_fields(made, system, count_declared(text, size), error)
                     : pl_fail(error, EINVAL, "libtraceevent cannot read a format of %s", system);
    if (result)
        pl_tracepoint_free(made);
    else
        *tracepoint = made;
    return result;
}

void pl_tracepoint_free(struct pl_tracepoint *tracepoint)
{
    if (!tracepoint)
        return;
    tep_free(tracepoint->tep);
    free(tracepoint->fields);
    free(tracepoint->name);
    free(tracepoint->handler);
    free(tracepoint);
}

const char *pl_trace_field_find(const struct pl_trace_field *field, const void *data, size_t size,
                                size_t *length)
{
    size_t offset = field->offset, bytes = field->size;

    if (offset > size || bytes > size - offset)
        return NULL;
    if (field->place == PL_TRACE_REST) {
        bytes = size - offset;
    } else if (field->place != PL_TRACE_FIXED) {
        uint32_t where;

        if (bytes != sizeof(where))
            return NULL;
        memcpy(&where, (const char *)data + offset, sizeof(where));
        offset = (where & 0xffff) + (field->place == PL_TRACE_REL_LOC ? offset + bytes : 0);
        bytes = where >> 16;
        if (offset > size || bytes > size - offset)
            return NULL;
    }
    const char *at = (const char *)data + offset;
    *length = field->type == PL_TRACE_TEXT ? strnlen(at, bytes) : bytes;
    return at;
}

int64_t pl_trace_field_integer(const struct pl_trace_field *field, const char *at)
{
    uint64_t wide;
    uint32_t word;
    uint16_t half;

    if (field->width == 1)
        return field->is_signed ? (int64_t)(int8_t)*at : (uint8_t)*at;
    if (field->width == 2) {
        memcpy(&half, at, sizeof(half));
        return field->is_signed ? (int64_t)(int16_t)half : half;
    }
    if (field->width == 8) {
        memcpy(&wide, at, sizeof(wide));
        if (!field->is_widened)
            return (int64_t)wide;
        word = (uint32_t)wide;
    } else {
        memcpy(&word, at, sizeof(word));
    }
    return field->is_signed ? (int64_t)(int32_t)word : word;
}

bool pl_tracepoint_fits(const struct pl_tracepoint *tracepoint, const void *data, size_t size)
{
    uint16_t id;
    size_t length;

    if (!data || size < sizeof(id))
        return false;
    memcpy(&id, data, sizeof(id));
    for (size_t i = 0; i < tracepoint->count_with_common; i++) {
        const struct pl_trace_field *field = &tracepoint->fields[i];

        if (field->place == PL_TRACE_FIXED ? (uint64_t)field->offset + field->size > size
                                           : !pl_trace_field_find(field, data, size, &length))
            return false;
    }
    return id == tracepoint->id;
}

/* For a format that calls on helpers that only the kernel has. */
static void print_plainly(const struct pl_tracepoint *tracepoint, const void *data, size_t size,
                          struct pl_buf *text)
{
    for (size_t i = 0; i < tracepoint->count; i++) {
        const struct pl_trace_field *field = &tracepoint->fields[i];
        size_t length = 0;
        const char *at = pl_trace_field_find(field, data, size, &length);

        pl_buf_printf(text, "%s%s=", i ? " " : "", field->name);
        if (field->type == PL_TRACE_TEXT) {
            pl_buf_add(text, at, length);
            continue;
        }
        for (size_t done = 0; done + field->width <= length; done += field->width)
            pl_buf_printf(text, field->is_signed ? "%s%" PRId64 : "%s%" PRIu64, done ? "," : "",
                          pl_trace_field_integer(field, at + done));
    }
}

bool pl_tracepoint_print(const struct pl_tracepoint *tracepoint, const void *data, size_t size,
                         struct pl_buf *text)
{
    struct trace_seq line;

    if (!pl_tracepoint_fits(tracepoint, data, size))
        return false;
    struct tep_record record = {.size = (int)size, .data = calloc(1, size + PADDING)};
    if (!record.data) {
        text->failed = true;
        return true;
    }
    memcpy(record.data, data, size);
    trace_seq_init(&line);
    pthread_mutex_lock(&library);
    if (!(tracepoint->event->flags & TEP_EVENT_FL_FAILED))
        tep_print_event(tracepoint->tep, &line, &record, "%s", TEP_PRINT_INFO);
    bool failed = tracepoint->event->flags & TEP_EVENT_FL_FAILED; /* printing may set it too */
    pthread_mutex_unlock(&library);
    if (failed || line.state != TRACE_SEQ__GOOD)
        print_plainly(tracepoint, data, size, text);
    else
        pl_buf_add(text, line.buffer, line.len);
    trace_seq_destroy(&line);
    free(record.data);
    return true;
}
