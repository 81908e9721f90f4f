/* SPDX-License-Identifier: GPL-2.0-only */
/* Decimal numbers as locales and spreadsheets write them, kept exact. */
#ifndef PL_IMPORT_NUMBER_H
#define PL_IMPORT_NUMBER_H

#include <stdint.h>

#include "import/span.h"

/* digits * 10^exponent. Trailing zeros are kept, so the exponent is also its precision. */
struct pl_number {
    uint64_t digits;
    int exponent;
    bool negative;
    char mark;     /* the decimal mark that it shows the file to have, or 0 */
    char doubtful; /* as in 1,234: this was taken to part thousands, but may be the decimal mark */
};

bool pl_number_read(struct pl_span text, struct pl_number *number);
/* Takes its doubtful mark for the decimal one. */
void pl_number_as_fraction(struct pl_number *number);
/* It times 10^shift, to the nearest. False if that is negative or too big. */
bool pl_number_scale(const struct pl_number *number, int shift, uint64_t *value);
double pl_number_value(const struct pl_number *number);
/* How many places it needs after the decimal mark. */
int pl_number_places(const struct pl_number *number);
/* Reads one that has no fraction. */
bool pl_whole_read(struct pl_span text, uint64_t *value);
/* Reads one that has no thousands. */
bool pl_fraction_read(struct pl_span text, struct pl_number *number);

#endif
