/* SPDX-License-Identifier: GPL-2.0-only */
/* Durations, quantities and lists of numbers, as users write them in any locale. */
#ifndef PL_BASE_UNITS_H
#define PL_BASE_UNITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* "250us", "1.5s", "7d"; only "0" needs no unit */
int pl_parse_duration(const char *text, uint64_t *ns, struct pl_error *error);

struct pl_duration_text {
    char text[32];
};
/* In the largest unit that keeps it whole. */
struct pl_duration_text pl_format_duration(uint64_t ns);

struct pl_quantity {
    double value; /* per second, for a rate */
    bool is_rate;
    bool given;
};
/* "0.5", "20k", "5M/s" */
int pl_parse_quantity(const char *text, struct pl_quantity *quantity, struct pl_error *error);

/* Distinct numbers in rising order: CPUs, pids, uids. */
struct pl_ids {
    unsigned *items;
    size_t count;
};
int pl_ids_add(struct pl_ids *ids, unsigned id);
void pl_ids_remove(struct pl_ids *ids, unsigned id);
bool pl_ids_has(const struct pl_ids *ids, unsigned id);
void pl_ids_clear(struct pl_ids *ids);
/* Adds the CPUs of "0-3,8". */
int pl_parse_cpus(const char *text, struct pl_ids *cpus, struct pl_error *error);
/* Adds the pids of "1234,5678". */
int pl_parse_pids(const char *text, struct pl_ids *pids, struct pl_error *error);

#endif
