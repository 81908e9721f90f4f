/* SPDX-License-Identifier: GPL-2.0-only */
/* One text as a duration, a quantity, a list of CPUs and a time. */
#include "../../cli/selection_time.h"
#include "base/buf.h"
#include "base/units.h"
#include "harness.h"

/* Data that runs over midnight, and over the hour at which the clocks go back. */
#define START (UINT64_C(1792872000) * PL_SECOND)
#define END (START + 36000 * PL_SECOND)

void fuzz_set_up(void)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
}

static bool is_near(long double a, long double b, long double slack)
{
    return fabsl(a - b) <= slack + fabsl(b) * 1e-15L;
}

/* The C library's reading of the number that it starts with, and a "1" in front of the rest. */
static long double split_number(const char *text, struct pl_buf *unit)
{
    char *rest;
    long double number = strtold(text, &rest);

    pl_buf_char(unit, '1');
    pl_buf_str(unit, rest);
    return number;
}

static void try_duration(const char *text)
{
    struct pl_buf unit = {0};
    uint64_t ns, again, one = 0;

    if (!SUCCEEDS(pl_parse_duration(text, &ns, &fuzz_error)))
        return;
    CHECK(SUCCEEDS(pl_parse_duration(pl_format_duration(ns).text, &again, &fuzz_error)));
    CHECK(again == ns);
    long double number = split_number(text, &unit);
    /* Zero needs no unit. */
    CHECK(!number || SUCCEEDS(pl_parse_duration(pl_buf_text(&unit), &one, &fuzz_error)));
    CHECK(is_near(ns, number * one, 0.5L));
    CHECK(cli_time_length(ns).text[0]);
    pl_buf_free(&unit);
}

static void try_quantity(const char *text)
{
    struct pl_quantity quantity, one;
    struct pl_buf unit = {0};

    if (!SUCCEEDS(pl_parse_quantity(text, &quantity, &fuzz_error)))
        return;
    CHECK(quantity.given && isfinite(quantity.value));
    CHECK(quantity.is_rate == (strchr(text, '/') != NULL));
    long double number = split_number(text, &unit);
    CHECK(SUCCEEDS(pl_parse_quantity(pl_buf_text(&unit), &one, &fuzz_error)));
    CHECK(is_near(quantity.value, number * one.value, 1e-300L));
    pl_buf_free(&unit);
}

static void write_ranges(struct pl_buf *out, const struct pl_ids *cpus)
{
    for (size_t first = 0, last = 0; first < cpus->count; first = ++last) {
        while (last + 1 < cpus->count && cpus->items[last + 1] == cpus->items[last] + 1)
            last++;
        CHECK(!first || cpus->items[first] > cpus->items[first - 1]);
        pl_buf_str(out, first ? "," : "");
        pl_buf_uint(out, cpus->items[first]);
        pl_buf_char(out, '-');
        pl_buf_uint(out, cpus->items[last]);
    }
}

static void try_cpus(const char *text)
{
    struct pl_ids cpus = {0}, again = {0};
    struct pl_buf ranges = {0};

    if (SUCCEEDS(pl_parse_cpus(text, &cpus, &fuzz_error))) {
        CHECK(pl_ids_has(&cpus, (unsigned)strtoul(text, NULL, 10)));
        write_ranges(&ranges, &cpus);
        CHECK(SUCCEEDS(pl_parse_cpus(pl_buf_text(&ranges), &again, &fuzz_error)));
        CHECK(again.count == cpus.count);
        CHECK(!memcmp(again.items, cpus.items, cpus.count * sizeof(*cpus.items)));
    }
    pl_buf_free(&ranges);
    pl_ids_clear(&cpus);
    pl_ids_clear(&again);
}

static void try_time(const char *text)
{
    struct cli_time time, again;
    int found;

    if (!SUCCEEDS(found = cli_time_parse(text, START, END, &time, &fuzz_error)) || !found)
        return;
    CHECK(time.ns <= INT64_MAX);
    if (time.kind != CLI_UNIX)
        return;
    CHECK(cli_time_parse(cli_time_iso(time.ns).text, START, END, &again, &fuzz_error) == 1);
    CHECK(again.kind == CLI_UNIX && again.ns == time.ns - time.ns % PL_MS);
}

void fuzz_one(char *text, size_t size)
{
    (void)size;
    try_duration(text);
    try_quantity(text);
    try_cpus(text);
    try_time(text);
}
