/* SPDX-License-Identifier: GPL-2.0-only */
/* The layout of Intel's EMON: a line for each event, with tabs between its counts on each CPU. */
#include <math.h>

#include "base/clock.h"
#include "base/escape.h"
#include "output/stat.h"

/* The TSC, or Arm's generic timer. Elsewhere a tick is a nanosecond. */
static uint64_t read_ticks(void)
{
#if defined(__x86_64__) || defined(__i386__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return pl_now();
#endif
}

/* The tightest of a few tries, in case one is interrupted. */
static void read_both(uint64_t *ticks, uint64_t *ns)
{
    uint64_t tightest = PL_NEVER;

    for (int i = 0; i < 3; i++) {
        uint64_t before = pl_now(), read = read_ticks(), spread = pl_now() - before;

        if (spread < tightest) {
            tightest = spread;
            *ticks = read;
            *ns = before + spread / 2;
        }
    }
}

void pl_stat_emon_begin(struct pl_stat *stat)
{
    if (stat->writer == &pl_stat_emon)
        read_both(&stat->first_tsc, &stat->first_tsc_ns);
}

/* The counter runs at a constant rate, so its rate since the start gives any interval's ticks. */
static uint64_t ticks_in_table(const struct pl_stat *stat)
{
    uint64_t ticks = 0, ns = 0;

    read_both(&ticks, &ns);
    double rate = (double)(ticks - stat->first_tsc) / fmax((double)(ns - stat->first_tsc_ns), 1);
    return (uint64_t)round(rate * (double)stat->duration_ns);
}

static void add_count(struct pl_buf *out, const struct pl_stat_event *event,
                      const struct pl_stat_cell *cell)
{
    bool slept = event->column->countable && cell->cpus && !cell->enabled && !event->tool;

    pl_buf_char(out, '\t');
    if (isnan(cell->value))
        pl_buf_str(out, slept ? "0" : "N/A");
    else
        pl_buf_number(out, event->column->is_clock ? round(cell->value * 1e6) : cell->value);
}

static void add_table(struct pl_stat *stat)
{
    uint64_t ticks = ticks_in_table(stat);

    for (size_t e = 0; e < stat->event_count; e++) {
        pl_escape_terminal(stat->out, stat->events[e].name);
        pl_buf_char(stat->out, '\t');
        pl_buf_uint(stat->out, ticks);
        for (size_t p = 0; p < stat->place_count; p++)
            add_count(stat->out, &stat->events[e], &stat->places[p].cells[e]);
        pl_buf_char(stat->out, '\n');
    }
    pl_buf_str(stat->out, "==========\n");
}

const struct pl_stat_writer pl_stat_emon = {.head = add_table};
