/* SPDX-License-Identifier: GPL-2.0-only */
/* Configuration in a form that belongs to no language, and the key tables that validate it. */
#ifndef PL_BASE_VALUE_H
#define PL_BASE_VALUE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct pl_value {
    enum {
        PL_BOOLEAN,
        PL_NUMBER,
        PL_STRING,
        PL_TABLE,
        PL_FUNCTION
    } type;
    char *key; /* in its table; NULL for a listed item */
    /* A block's key as it was written; `key` is then in lower case, with no underscores. */
    const char *spelling;
    bool boolean;
    double number;
    char *string;
    int function; /* the script's handle, above 0 */
    char *kind;   /* "csv" for the table that pmu.csv made, and so on */
    /* The listed items come first, then the keyed ones by name. */
    struct pl_value *items;
    size_t count;
};

void pl_value_clear(struct pl_value *value);
/* Fails with "expected WHAT, not a table". */
int pl_value_expected(const struct pl_value *value, const char *what, struct pl_error *error);

typedef int pl_setter(void *field, const struct pl_value *value, struct pl_error *error);

/* A table of keys ends with an entry that has no setter. The name "" takes the listed items. */
struct pl_key {
    const char *name;
    pl_setter *set;
    size_t offset;
};

/* Sets each key of `table` in `object`. An unknown key is an error with a suggestion. */
int pl_keys_apply(const struct pl_key *keys, void *object, const struct pl_value *table,
                  struct pl_error *error);

/* What pmu.csv, pmu.exec and the like make. A table of them ends with an entry that has no name. */
struct pl_kind {
    const char *name;
    const struct pl_key *keys;
};

const struct pl_kind *pl_kind_find(const struct pl_kind *kinds, const struct pl_value *value);
int pl_kind_apply(const struct pl_kind *kind, void *object, const struct pl_value *value,
                  struct pl_error *error);

/* Wherever a list goes, one item may stand, and lists may nest. */
int pl_value_each(void *field, const struct pl_value *value, pl_setter *set,
                  struct pl_error *error);
/* Sets *index to the position of the value in `names`, which ends with NULL. */
int pl_value_choose(const struct pl_value *value, const char *const *names, int *index,
                    struct pl_error *error);
/* A whole number from `least` to `most`. */
int pl_value_whole(const struct pl_value *value, double least, double most, unsigned *whole,
                   struct pl_error *error);

struct pl_strings {
    char **items; /* ends with NULL unless it is empty */
    size_t count;
};

int pl_strings_add(struct pl_strings *strings, const char *text);
bool pl_strings_has(const struct pl_strings *strings, const char *text);
void pl_strings_clear(struct pl_strings *strings);

pl_setter pl_set_boolean;   /* bool */
pl_setter pl_set_string;    /* char *, not empty */
pl_setter pl_set_strings;   /* struct pl_strings, at least one */
pl_setter pl_set_arguments; /* the same, but numbers and empty strings are allowed */
pl_setter pl_set_duration;  /* uint64_t, above 0 */
pl_setter pl_set_quantity;  /* struct pl_quantity */
pl_setter pl_set_function;  /* int */

#endif
