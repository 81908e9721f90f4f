/* SPDX-License-Identifier: GPL-2.0-only */
/* A table of vendor events and metrics: one of those built in, or a user's file. */
#ifndef PL_EVENT_TABLE_H
#define PL_EVENT_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Little-endian offsets into the table's strings. `own` and `common` are lists of the JSON's
 * fields: key, value, key, value, and an empty key.
 */
struct pl_row {
    uint32_t name, description, own, common;
};

enum pl_row_kind {
    PL_ROW_EVENT,
    PL_ROW_METRIC,
    PL_ROW_GROUP,
    PL_ROW_KINDS
};

struct pl_table {
    const char *name;    /* a CPU model, or the path of a file */
    const char *pattern; /* of the CPU ids that it is for; NULL for a file */
    const char *strings;
    /* In the order of pl_name_compare. A name is there once for each unit that has it. */
    struct pl_rows {
        const struct pl_row *items;
        size_t count;
    } rows[PL_ROW_KINDS];
};

/* A row with what it takes to read it. */
struct pl_table_entry {
    const struct pl_table *table;
    const struct pl_row *row;
};

/* As strcmp, with ASCII capitals as small letters in any locale. */
int pl_name_compare(const char *a, const char *b);
/* The rows called `name`. */
struct pl_rows pl_table_find(const struct pl_table *table, enum pl_row_kind kind, const char *name);
const char *pl_table_text(const struct pl_table *table, uint32_t offset);
const char *pl_entry_name(struct pl_table_entry entry);
/* These give NULL for what the JSON did not have. */
const char *pl_entry_description(struct pl_table_entry entry);
const char *pl_entry_field(struct pl_table_entry entry, const char *key);
/* Whether the field is there, and is not 0. */
bool pl_entry_flag(struct pl_table_entry entry, const char *key);

/* builtin.c */
enum {
    PL_TABLE_SYSTEMS,  /* of PMUs that belong to no CPU model, by their `identifier` */
    PL_TABLE_STANDARD, /* what ArchStdEvent refers to */
    PL_TABLE_MODELS,   /* the first of them; the first whose pattern matches is the CPU's */
};
size_t pl_builtin_count(void);
struct pl_table pl_builtin_table(size_t index);

#endif
