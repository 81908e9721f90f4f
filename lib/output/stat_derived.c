/* SPDX-License-Identifier: GPL-2.0-only */
/* The comment column: what perf derives from well-known events, then the watch's metrics. */
#include <linux/perf_event.h>
#include <math.h>
#include <stdio.h>

#include "output/stat.h"

/* A generic event as one number, whichever kind of core counts it. */
#define HARDWARE(name) (UINT64_C(1) << 32 | PERF_COUNT_HW_##name)
#define READS(cache) (UINT64_C(2) << 32 | PERF_COUNT_HW_CACHE_##cache)
#define MISSES(cache) (READS(cache) | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)
#define CLOCK UINT64_C(1)
/* Intel gives top-down level 1 as four shares of the pipeline's slots. */
#define TOPDOWN UINT64_C(2)

static const struct share {
    uint64_t part, whole;
    const char *unit;
} shares[] = {
    {HARDWARE(BRANCH_MISSES), HARDWARE(BRANCH_INSTRUCTIONS), "of all branches"},
    {HARDWARE(CACHE_MISSES), HARDWARE(CACHE_REFERENCES), "of all cache refs"},
    {HARDWARE(STALLED_CYCLES_FRONTEND), HARDWARE(CPU_CYCLES), "frontend cycles idle"},
    {HARDWARE(STALLED_CYCLES_BACKEND), HARDWARE(CPU_CYCLES), "backend cycles idle"},
    {MISSES(L1D), READS(L1D), "of all L1-dcache accesses"},
    {MISSES(L1I), READS(L1I), "of all L1-icache accesses"},
    {MISSES(LL), READS(LL), "of all LL-cache accesses"},
    {MISSES(DTLB), READS(DTLB), "of all dTLB cache accesses"},
    {MISSES(ITLB), READS(ITLB), "of all iTLB cache accesses"},
};

static const struct {
    const char *event, *unit;
} topdown[] = {{"topdown-retiring", "Retiring"},
               {"topdown-bad-spec", "Bad Speculation"},
               {"topdown-fe-bound", "Frontend Bound"},
               {"topdown-be-bound", "Backend Bound"}};

static uint64_t role_of(const struct pl_stat_event *event)
{
    const struct pl_counter *counter = event->counter;

    if (event->column->is_clock)
        return CLOCK;
    if (counter->type == PERF_TYPE_HARDWARE || counter->type == PERF_TYPE_HW_CACHE)
        return (counter->type == PERF_TYPE_HARDWARE ? UINT64_C(1) : 2) << 32 |
               (counter->config & UINT32_MAX);
    for (size_t i = 0; counter->on_core && i < PL_COUNT(topdown); i++) {
        if (strstr(event->name, topdown[i].event))
            return TOPDOWN + i;
    }
    return 0;
}

static bool goes_with(const struct pl_stat_event *a, const struct pl_stat_event *b)
{
    bool same_kind = a->counter->left_out == b->counter->left_out &&
                     a->counter->config >> 32 == b->counter->config >> 32;

    return !strcmp(a->cgroup, b->cgroup) && (b->column->is_clock || same_kind);
}

/* The nearest event of this role that counts the same modes, or any clock, in nanoseconds. */
static double partner(const struct pl_stat *stat, const struct pl_stat_line *line, uint64_t role)
{
    size_t own = (size_t)(line->event - stat->events);

    for (size_t step = 0; step < 2 * stat->event_count; step++) {
        size_t i = step % 2 ? own - (step + 1) / 2 : own + step / 2;

        if (i < stat->event_count && !isnan(line->place->cells[i].value) &&
            role_of(&stat->events[i]) == role && goes_with(line->event, &stat->events[i]))
            return line->place->cells[i].value / stat->events[i].scale;
    }
    return NAN;
}

static struct pl_stat_note *add_note(struct pl_stat_line *line, double value, int width, int digits,
                                     const char *suffix, const char *unit)
{
    struct pl_stat_note *note = &line->notes[line->note_count++];

    note->value = isfinite(value) ? value : NAN;
    note->width = width;
    note->digits = digits;
    note->suffix = suffix;
    snprintf(note->unit, sizeof(note->unit), "%s", unit);
    return note;
}

static void add_instructions(const struct pl_stat *stat, struct pl_stat_line *line)
{
    double count = line->cell->value;
    double stalled = fmax(partner(stat, line, HARDWARE(STALLED_CYCLES_FRONTEND)),
                          partner(stat, line, HARDWARE(STALLED_CYCLES_BACKEND)));

    add_note(line, count / partner(stat, line, HARDWARE(CPU_CYCLES)), 7, 2, " ", "insn per cycle");
    if (stalled > 0 && count > 0)
        add_note(line, stalled / count, 7, 2, " ", "stalled cycles per insn");
}

static bool add_share(const struct pl_stat *stat, struct pl_stat_line *line, uint64_t role)
{
    double percent = 100 * line->cell->value, slots = 0;

    for (const struct share *share = shares; share < shares + PL_COUNT(shares); share++) {
        if (share->part != role)
            continue;
        percent /= partner(stat, line, share->whole);
        if (role == HARDWARE(CACHE_MISSES))
            add_note(line, percent, 8, 3, " %", share->unit);
        else
            add_note(line, percent, 7, 2, "%", share->unit);
        return true;
    }
    if (role < TOPDOWN || role >= TOPDOWN + PL_COUNT(topdown))
        return false;
    for (size_t i = 0; i < PL_COUNT(topdown); i++)
        slots += partner(stat, line, TOPDOWN + i);
    if (slots > 0)
        add_note(line, percent / slots, 8, 1, "%", topdown[role - TOPDOWN].unit);
    return slots > 0;
}

static void add_rate(const struct pl_stat *stat, struct pl_stat_line *line)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    double rate = 1e9 * line->cell->value / partner(stat, line, CLOCK);
    size_t unit = 0;

    for (; rate > 1000 && unit + 1 < PL_COUNT(units); unit++)
        rate /= 1000;
    if (isfinite(rate) && !line->event->column->is_level)
        add_note(line, rate, 8, 3, "", units[unit]);
}

static void add_builtin(const struct pl_stat *stat, struct pl_stat_line *line)
{
    uint64_t role = role_of(line->event);
    double value = line->cell->value;

    if (role == CLOCK) {
        add_note(line, value * 1e6 / (double)stat->duration_ns, 8, 3, "", "CPUs utilized");
    } else if (role == HARDWARE(CPU_CYCLES)) {
        value /= partner(stat, line, CLOCK);
        add_note(line, value, 8, 3, "", isfinite(value) ? "GHz" : "Ghz"); /* as perf spells it */
    } else if (role == HARDWARE(INSTRUCTIONS)) {
        add_instructions(stat, line);
    } else if (!add_share(stat, line, role)) {
        add_rate(stat, line);
    }
}

static void add_metrics(const struct pl_stat *stat, struct pl_stat_line *line)
{
    const struct pl_schema *schema = stat->output->schema;

    for (size_t i = schema->events; line->event->has_metrics && i < schema->count; i++) {
        const struct pl_column *metric = &schema->columns[i];
        double value = line->place->metrics[i - schema->events];

        if (metric->problem || &stat->events[pl_stat_host(stat, metric)] != line->event)
            continue;
        struct pl_stat_note *note =
            add_note(line, value, 8, metric->unit ? 1 : 2, "", isnan(value) ? "" : metric->name);
        if (metric->unit && !isnan(value))
            snprintf(note->unit, sizeof(note->unit), "%s  %s", metric->unit, metric->name);
    }
}

void pl_stat_derive(const struct pl_stat *stat, struct pl_stat_line *line)
{
    bool counted = !isnan(line->cell->value);

    line->note_count = 0;
    if (counted) {
        add_builtin(stat, line);
        add_metrics(stat, line);
    }
    /* Only JSON shows this unit, and parsers of perf's know it. */
    if (!line->note_count)
        add_note(line, NAN, 0, 0, "", counted ? "(null)" : "");
}
