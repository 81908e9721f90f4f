/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/clock.h"

enum {
    HIGHEST_CPU = 8191
};
#define DAY (86400 * PL_SECOND)

static const struct {
    const char *name;
    uint64_t ns;
} units[] = {
    {"d", DAY},       {"h", 3600 * PL_SECOND}, {"m", 60 * PL_SECOND},
    {"s", PL_SECOND}, {"ms", PL_MS},           {"us", PL_US},
    {"ns", 1},        {"\u00b5s", PL_US},
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* Digits with an optional fraction and exponent. strtod would follow the locale, and take "inf". */
static bool scan_number(const char **text, long double *value)
{
    const char *at = *text;
    long double mantissa = 0;
    long exponent = 0;
    bool digits = false;

    for (; is_digit(*at); at++, digits = true)
        mantissa = mantissa * 10 + (*at - '0');
    if (*at == '.') {
        for (at++; is_digit(*at); at++, exponent--, digits = true)
            mantissa = mantissa * 10 + (*at - '0');
    }
    if ((*at == 'e' || *at == 'E') && is_digit(at[at[1] == '-' || at[1] == '+' ? 2 : 1])) {
        char *end;
        long power = strtol(at + 1, &end, 10);

        if (power > 300 || power < -300)
            return false;
        exponent += power;
        at = end;
    }
    *value = exponent < 0 ? mantissa / powl(10, -exponent) : mantissa * powl(10, exponent);
    *text = skip_blanks(at);
    return digits && isfinite((double)*value);
}

/* The unit that is all of `text` but for blanks, or 0. */
static uint64_t unit_ns(const char *text)
{
    for (size_t i = 0; i < PL_COUNT(units); i++) {
        size_t size = strlen(units[i].name);

        if (!strncmp(text, units[i].name, size) && !*skip_blanks(text + size))
            return units[i].ns;
    }
    return 0;
}

int pl_parse_duration(const char *text, uint64_t *ns, struct pl_error *error)
{
    const char *at = skip_blanks(text);
    long double value;
    bool number = scan_number(&at, &value);

    /* Where 0 is refused, advice to write "0s" would only lead to the next error. */
    if (number && !*at && value == 0) {
        *ns = 0;
        return 0;
    }
    if (number && !*at)
        return pl_fail(error, EINVAL, "\"%.40s\" has no unit; write \"%.40sms\" or \"%.40ss\"",
                       text, text, text);
    if (!number || !unit_ns(at))
        return pl_fail(error, EINVAL,
                       "\"%.40s\" is not a duration; write a number and one of us, ms, s, m, h, "
                       "d, such as \"1.5s\"",
                       text);
    value *= unit_ns(at);
    if (value > 3650 * DAY)
        return pl_fail(error, ERANGE, "\"%.40s\" is too long; the limit is \"3650d\"", text);
    *ns = (uint64_t)llroundl(value);
    return 0;
}

struct pl_duration_text pl_format_duration(uint64_t ns)
{
    struct pl_duration_text out;
    size_t i = 0;

    while (ns % units[i].ns)
        i++;
    snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s", ns / units[i].ns,
             ns ? units[i].name : "s");
    return out;
}

int pl_parse_quantity(const char *text, struct pl_quantity *quantity, struct pl_error *error)
{
    static const char prefixes[] = "kMGT";
    const char *at = skip_blanks(text);
    bool negative = *at == '-';
    long double value = 0;

    at += negative;
    bool valid = scan_number(&at, &value);
    const char *prefix = *at ? strchr(prefixes, *at == 'K' ? 'k' : *at) : NULL;
    if (prefix) {
        value *= powl(1000, prefix - prefixes + 1);
        at = skip_blanks(at + 1);
    }
    uint64_t per = *at == '/' ? unit_ns(skip_blanks(at + 1)) : 0;
    if (per)
        value = value * PL_SECOND / per;
    if (!valid || (*at && !per) || !isfinite((double)value))
        return pl_fail(error, EINVAL,
                       "\"%.40s\" is not a count or a rate; write one like 500, \"20k\" or "
                       "\"5M/s\"",
                       text);
    *quantity = (struct pl_quantity){(double)(negative ? -value : value), per != 0, true};
    return 0;
}

static size_t position(const struct pl_ids *ids, unsigned id)
{
    size_t low = 0, high = ids->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (ids->items[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool pl_ids_has(const struct pl_ids *ids, unsigned id)
{
    size_t at = position(ids, id);

    return at < ids->count && ids->items[at] == id;
}

int pl_ids_add(struct pl_ids *ids, unsigned id)
{
    size_t at = position(ids, id);

    if (pl_ids_has(ids, id))
        return 0;
    if (!PL_PUSH(ids->items, ids->count))
        return -ENOMEM;
    memmove(ids->items + at + 1, ids->items + at, (ids->count - 1 - at) * sizeof(id));
    ids->items[at] = id;
    return 0;
}

void pl_ids_remove(struct pl_ids *ids, unsigned id)
{
    size_t at = position(ids, id);

    if (pl_ids_has(ids, id))
        memmove(ids->items + at, ids->items + at + 1, (--ids->count - at) * sizeof(id));
}

void pl_ids_clear(struct pl_ids *ids)
{
    free(ids->items);
    *ids = (struct pl_ids){0};
}

static bool scan_cpu(const char **text, unsigned long *cpu)
{
    char *end;

    *text = skip_blanks(*text);
    if (!is_digit(**text))
        return false;
    *cpu = strtoul(*text, &end, 10);
    *text = skip_blanks(end);
    return *cpu <= HIGHEST_CPU;
}

int pl_parse_cpus(const char *text, struct pl_ids *cpus, struct pl_error *error)
{
    unsigned long first, last;

    for (const char *at = text; scan_cpu(&at, &first); at++) {
        last = first;
        if (*at == '-') {
            at++;
            if (!scan_cpu(&at, &last) || last < first)
                break;
        }
        for (; first <= last; first++) {
            if (pl_ids_add(cpus, (unsigned)first))
                return pl_no_memory(error);
        }
        if (!*at)
            return 0;
        if (*at != ',')
            break;
    }
    return pl_fail(error, EINVAL,
                   "\"%.40s\" is not a list of CPUs from 0 to %d; write one like \"0-3,8\"", text,
                   HIGHEST_CPU);
}

int pl_parse_pids(const char *text, struct pl_ids *pids, struct pl_error *error)
{
    for (const char *at = text; *at >= '0' && *at <= '9'; at++) {
        char *end;
        unsigned long pid = strtoul(at, &end, 10);

        if (pid < 1 || pid > INT32_MAX)
            break;
        if (pl_ids_add(pids, (unsigned)pid))
            return pl_no_memory(error);
        /* pidof puts spaces between them, and pgrep a newline after each. */
        if (!strchr(", \n", *end))
            break;
        if (!*end || !end[1])
            return 0;
        at = end;
    }
    return pl_fail(error, EINVAL, "\"%.60s\" is not a list of pids; write one like 1234,5678",
                   text);
}
