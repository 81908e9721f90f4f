/* SPDX-License-Identifier: GPL-2.0-only */
/* perf stat's -j form: one object for each line. */
#include <inttypes.h>
#include <math.h>

#include "base/escape.h"
#include "output/stat.h"

static void add_text(struct pl_buf *out, const char *key, const char *text)
{
    pl_buf_char(out, '"');
    pl_buf_str(out, key);
    pl_buf_str(out, "\" : ");
    pl_escape_json(out, text);
    pl_buf_str(out, ", ");
}

static void add_start(const struct pl_stat *stat, const struct pl_stat_line *line)
{
    static const char *const keys[] = {[PL_STAT_CORE] = "core",
                                       [PL_STAT_DIE] = "die",
                                       [PL_STAT_SOCKET] = "socket",
                                       [PL_STAT_NODE] = "node"};
    struct pl_buf *out = stat->out;

    pl_buf_char(out, '{');
    if (!stat->is_summary) {
        pl_buf_str(out, "\"interval\" : ");
        pl_stat_add_time(stat, 0);
        pl_buf_str(out, ", ");
    }
    if (stat->by == PL_BY_THREAD) {
        add_text(out, "thread", pl_stat_label(stat, line->place).text);
    } else if (pl_stat_counts_cpus(stat)) {
        add_text(out, keys[stat->spec->level], pl_stat_label(stat, line->place).text);
        pl_buf_printf(out, "\"aggregate-number\" : %u, ", line->cell->cpus);
    } else if (stat->by == PL_BY_PLACE) {
        pl_buf_printf(out, "\"cpu\" : \"%u\", ", line->place->where.cpu);
    }
}

static void add_count(const struct pl_stat *stat, const struct pl_stat_line *line)
{
    struct pl_buf *out = stat->out;

    if (isnan(line->cell->value))
        add_text(out, "counter-value", pl_stat_absence(line->event));
    else
        pl_buf_printf(out, "\"counter-value\" : \"%f\", ", line->cell->value);
    add_text(out, "unit", line->event->unit);
    add_text(out, "event", line->event->name);
    if (stat->names_cgroups)
        add_text(out, "cgroup", pl_stat_cgroup(stat, line));
    pl_buf_printf(out, "\"event-runtime\" : %" PRIu64 ", \"pcnt-running\" : %u.00, ",
                  line->cell->running, pl_stat_percent(line->cell));
}

static void add_line(struct pl_stat *stat, const struct pl_stat_line *line)
{
    for (size_t i = 0; i < line->note_count; i++) {
        const struct pl_stat_note *note = &line->notes[i];

        add_start(stat, line);
        if (i == 0)
            add_count(stat, line);
        pl_buf_printf(stat->out, "\"metric-value\" : %f, \"metric-unit\" : ",
                      isnan(note->value) ? 0 : note->value);
        pl_escape_json(stat->out, note->unit);
        pl_buf_str(stat->out, "}\n");
    }
}

const struct pl_stat_writer pl_stat_json = {.line = add_line};
