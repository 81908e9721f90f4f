/* SPDX-License-Identifier: GPL-2.0-only */
#include "event/fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "event/shelf.h"

enum {
    CYCLES = 0x3c,
    INSTRUCTIONS = 0xc0,
    FIXED_CYCLES_MASK = 2, /* with event 0, Intel's way to write fixed counter 1 */
    UNCORE_FIXED = 0xff,
};

/* The fields that are terms as they stand. */
static const struct {
    const char *key, *term;
} plain[] = {
    {"CounterMask", "cmask"},       {"EdgeDetect", "edge"}, {"Invert", "inv"},
    {"AnyThread", "any"},           {"Equal", "eq"},        {"PortMask", "ch_mask"},
    {"FCMask", "fc_mask"},          {"NodeType", "type"},   {"RdWrMask", "rdwrmask"},
    {"EnAllCores", "enallcores"},   {"SliceId", "sliceid"}, {"ThreadMask", "threadmask"},
    {"EnAllSlices", "enallslices"},
};

/* The registers that hold the second half of an event. */
static const struct {
    uint64_t address;
    const char *term;
} registers[] = {
    {0x1a6, "offcore_rsp"},
    {0x1a7, "offcore_rsp"},
    {0x3f6, "ldlat"},
    {0x3f7, "frontend"},
};

/* Intel lists these with codes that mean nothing to Linux, which knows them as follows. */
static const struct {
    const char *name;
    uint64_t event, umask;
} fixed[] = {
    {"INST_RETIRED.ANY", INSTRUCTIONS, 0},      {"INST_RETIRED.ANY_P", INSTRUCTIONS, 0},
    {"CPU_CLK_UNHALTED.THREAD", CYCLES, 0},     {"CPU_CLK_UNHALTED.CORE", CYCLES, 0},
    {"CPU_CLK_UNHALTED.THREAD_ANY", CYCLES, 0}, {"CPU_CLK_UNHALTED.REF", 0, 3},
};

struct reader {
    struct pl_fields *fields;
    struct pl_table_entry entry;
    struct pl_error *error;
    int status; /* the first failure */
};

static void refuse(struct reader *reader, const char *key, const char *remedy)
{
    if (reader->status == 0)
        reader->status = pl_fail(reader->error, EINVAL, "%s is " PL_QUOTED "; %s", key,
                                 pl_entry_field(reader->entry, key), remedy);
}

/* 0 if absent. Of "0xB7, 0xBB" the first will do: the kernel moves to the other when it must. */
static uint64_t number(struct reader *reader, const char *key)
{
    const char *text = pl_entry_field(reader->entry, key);
    char first[64];
    uint64_t value = 0;

    if (!text)
        return 0;
    size_t size = strcspn(text, ",");
    snprintf(first, sizeof(first), "%.*s", (int)size, text);
    if (size < sizeof(first) && pl_term_number(pl_term_trim(first), &value))
        return value;
    refuse(reader, key, "write a whole number of at most 64 bits, as 60 or 0x3c");
    return 0;
}

/* A field whose further bits are in another. */
static uint64_t extended(struct reader *reader, const char *key, const char *extension)
{
    uint64_t low = number(reader, key), high = number(reader, extension);

    if (high >> 56)
        refuse(reader, extension, "it has at most 56 bits");
    return high << 8 | low;
}

/* A term of 0 is left out, so that the PMU need not have it. */
static void add(struct reader *reader, const char *term, uint64_t value)
{
    struct pl_fields *fields = reader->fields;

    if (value == 0)
        return;
    if (fields->count == PL_FIELDS_MOST || strlen(term) >= sizeof(fields->items[0].term)) {
        refuse(reader, "Filter", "it has too many terms, or too long a one");
        return;
    }
    snprintf(fields->items[fields->count].term, sizeof(fields->items[0].term), "%s", term);
    fields->items[fields->count++].value = value;
}

bool pl_fields_on_fixed_counter(struct pl_table_entry entry)
{
    const char *counter = pl_entry_field(entry, "Counter");
    char start[sizeof("fixed")];

    snprintf(start, sizeof(start), "%s", counter ? counter : "");
    return pl_name_compare(start, "fixed") == 0;
}

static bool runs_free(struct pl_table_entry entry)
{
    const char *type = pl_entry_field(entry, "CounterType");

    return type && strcmp(type, "FREERUN") == 0;
}

static void translate_fixed(struct pl_table_entry entry, uint64_t *event, uint64_t *umask)
{
    if (!pl_unit_is_core(entry)) {
        if (pl_fields_on_fixed_counter(entry)) {
            *event = UNCORE_FIXED;
            *umask = 0;
        }
        return;
    }
    /* A user who gives one of these names a code of their own means it. */
    if (!entry.table->pattern && *event != 0 && !pl_fields_on_fixed_counter(entry))
        return;
    for (size_t i = 0; i < PL_COUNT(fixed); i++) {
        if (pl_name_compare(pl_entry_name(entry), fixed[i].name) == 0) {
            *event = fixed[i].event;
            *umask = fixed[i].umask;
        }
    }
    if (*event == 0 && *umask == FIXED_CYCLES_MASK && pl_fields_on_fixed_counter(entry)) {
        *event = CYCLES;
        *umask = 0;
    }
}

static void add_code(struct reader *reader)
{
    struct pl_table_entry entry = reader->entry;
    uint64_t event = extended(reader, "EventCode", "ExtSel");
    uint64_t umask = extended(reader, "UMask", "UMaskExt");

    translate_fixed(entry, &event, &umask);
    /* The upper part then only repeats these two, and Linux has no room for it in umask. */
    if (pl_entry_flag(entry, "PortMask") || pl_entry_flag(entry, "FCMask"))
        umask &= 0xff;
    if (pl_entry_field(entry, "ConfigCode"))
        add(reader, "config", number(reader, "ConfigCode"));
    else if (pl_entry_field(entry, "EventidCode"))
        add(reader, "eventid", number(reader, "EventidCode"));
    else
        add(reader, "event", event);
    add(reader, "umask", umask);
}

/* In perf's files, terms. In Intel's, a register's name, and only Filter1 comes with a value. */
static void add_filter(struct reader *reader)
{
    const char *filter = pl_entry_field(reader->entry, "Filter");
    struct pl_error ignored;
    struct pl_terms terms;
    char text[512];

    if (filter && strcmp(filter, "Filter1") == 0) {
        uint64_t value = number(reader, "FILTER_VALUE");

        if (value >> 32)
            refuse(reader, "FILTER_VALUE", "it has at most 32 bits");
        add(reader, "config1", value << 32);
    }
    if (!filter || !strchr(filter, '='))
        return;
    bool good = snprintf(text, sizeof(text), "%s", filter) < (int)sizeof(text) &&
                pl_terms_split(&terms, text, &ignored) == 0;
    for (size_t i = 0; good && i < terms.count; i++) {
        uint64_t value;

        good = pl_term_value(&terms.items[i], &value, &ignored) == 0;
        if (good)
            add(reader, terms.items[i].key, value);
    }
    if (!good)
        refuse(reader, "Filter", "write terms, as in filter_opc=0x182,filter_nc=1");
}

static void read_scale(struct reader *reader)
{
    const char *text = pl_entry_field(reader->entry, "ScaleUnit");
    int status = text ? pl_term_scale(text, &reader->fields->scale, &reader->fields->unit) : 0;

    if (status == -ENOMEM)
        reader->status = pl_no_memory(reader->error);
    else if (status < 0)
        refuse(reader, "ScaleUnit", "write a number above 0 and a unit, as in 64Bytes");
}

static void add_register(struct reader *reader)
{
    uint64_t address = number(reader, "MSRIndex"), value = number(reader, "MSRValue");

    for (size_t i = 0; i < PL_COUNT(registers); i++) {
        if (registers[i].address == address) {
            add(reader, registers[i].term, value);
            return;
        }
    }
    if (address != 0 && reader->status == 0)
        reader->status = pl_fail(reader->error, ENODEV,
                                 "it sets MSR %#" PRIx64 ", for which no term is known; in its "
                                 "file, put the kernel's term for it under Filter instead",
                                 address);
}

int pl_fields_read(struct pl_fields *fields, struct pl_table_entry entry, struct pl_error *error)
{
    struct reader reader = {.fields = fields, .entry = entry, .error = error};

    *fields = (struct pl_fields){0};
    if (runs_free(entry))
        return pl_fail(error, ENODEV,
                       "it is a free-running counter, whose code its table lacks; use an alias of "
                       "a PMU uncore_*_free_running");
    add_code(&reader);
    for (size_t i = 0; i < PL_COUNT(plain); i++)
        add(&reader, plain[i].term, number(&reader, plain[i].key));
    add_filter(&reader);
    read_scale(&reader);
    add_register(&reader);
    return reader.status;
}
