/* SPDX-License-Identifier: GPL-2.0-only */
/* perf stat's form for people. */
#include <math.h>

#include "base/escape.h"
#include "output/stat.h"

enum {
    HEADING_TABLES = 25,
    VALUE_WIDTH = 18,
    NAME_WIDTH = 32,
    ABSENT_NAME_WIDTH = 25,
    NOTE_WIDTH = 35,
    NOTE_INDENT = 49,
    THREAD_NAME_WIDTH = 16
};

static const struct {
    const char *heading;
    int last_width; /* of the label's last number */
} levels[] = {
    [PL_STAT_CPU] = {" CPU       ", 7},        [PL_STAT_CORE] = {" core            cpus", 8},
    [PL_STAT_DIE] = {" die          cpus", 8}, [PL_STAT_SOCKET] = {" socket cpus", 5},
    [PL_STAT_NODE] = {" node   cpus", 5},
};

static void pad(struct pl_buf *out, size_t start, size_t width)
{
    while (!out->failed && out->size < start + width)
        pl_buf_char(out, ' ');
}

static void add_title(struct pl_stat *stat)
{
    const struct pl_watch_spec *watch = stat->output->watch;
    const struct pl_strings *command = &watch->target.command;

    if (stat->spec->title) {
        pl_escape_terminal(stat->out, stat->spec->title);
    } else if (command->count) {
        for (size_t i = 0; i < command->count; i++) {
            pl_buf_char(stat->out, i ? ' ' : '\'');
            pl_escape_terminal(stat->out, command->items[i]);
        }
        pl_buf_char(stat->out, '\'');
    } else if (pl_target_is_system(&watch->target) && !watch->target.cpus.count) {
        pl_buf_str(stat->out, "'system wide'");
    } else {
        pl_buf_printf(stat->out, "watch '%s'", watch->name);
    }
}

static void add_head(struct pl_stat *stat)
{
    const char *places = stat->by == PL_BY_PLACE    ? levels[stat->spec->level].heading
                         : stat->by == PL_BY_THREAD ? "             comm-pid     "
                                                    : "";

    if (stat->is_summary) {
        pl_buf_str(stat->out, "\n Performance counter stats for ");
        add_title(stat);
        pl_buf_str(stat->out, ":\n\n");
    } else if (stat->tables % HEADING_TABLES == 0) {
        pl_buf_printf(stat->out, "#           time%s             counts %*s events\n", places,
                      stat->unit_width, "unit");
    }
}

static void add_start(struct pl_stat *stat, const struct pl_stat_line *line)
{
    struct pl_buf *out = stat->out;

    if (!stat->is_summary) {
        pl_stat_add_time(stat, 6);
        pl_buf_char(out, ' ');
    }
    if (stat->by != PL_BY_PLACE && stat->by != PL_BY_THREAD)
        return;
    struct pl_stat_label label = pl_stat_label(stat, line->place);
    size_t size = strlen(label.text), stem = size;
    while (stem && label.text[stem - 1] >= '0' && label.text[stem - 1] <= '9')
        stem--;
    if (stat->by == PL_BY_THREAD && stem <= THREAD_NAME_WIDTH)
        pad(out, out->size, THREAD_NAME_WIDTH + 1 - stem);
    pl_escape_terminal(out, label.text);
    pad(out, out->size - (size - stem),
        stat->by == PL_BY_THREAD ? 8 : (size_t)levels[stat->spec->level].last_width);
    if (pl_stat_counts_cpus(stat))
        pl_buf_printf(out, " %4u", line->cell->cpus);
    pl_buf_char(out, ' ');
}

static void add_note(struct pl_buf *out, const struct pl_stat_note *note)
{
    size_t start = out->size;

    if (!isnan(note->value)) {
        pl_buf_printf(out, " # %*.*f%s ", note->width, note->digits, note->value, note->suffix);
        pl_escape_terminal(out, note->unit);
    }
    pad(out, start, NOTE_WIDTH);
}

static void add_line(struct pl_stat *stat, const struct pl_stat_line *line)
{
    const struct pl_stat_cell *cell = line->cell;
    struct pl_buf *out = stat->out;

    add_start(stat, line);
    if (isnan(cell->value))
        pl_buf_printf(out, "%*s ", VALUE_WIDTH, pl_stat_absence(line->event));
    else
        pl_buf_printf(out, "%'*.*f ", VALUE_WIDTH, pl_stat_digits(line->event), cell->value);
    size_t start = out->size;
    pl_escape_terminal(out, line->event->unit);
    pad(out, start, (size_t)stat->unit_width);
    pl_buf_char(out, ' ');
    start = out->size;
    pl_escape_terminal(out, line->event->name);
    pad(out, start, isnan(cell->value) ? ABSENT_NAME_WIDTH : NAME_WIDTH);
    if (stat->names_cgroups) {
        pl_buf_char(out, ' ');
        pl_escape_terminal(out, pl_stat_cgroup(stat, line));
    }
    for (size_t i = 0; i < line->note_count; i++) {
        if (i && !isnan(line->notes[i].value)) {
            bool per_cpu = stat->by == PL_BY_PLACE && !pl_stat_counts_cpus(stat);

            pl_buf_char(out, '\n');
            add_start(stat, line);
            pad(out, out->size, NOTE_INDENT + (per_cpu ? 8 : 0));
        }
        if (!i || !isnan(line->notes[i].value))
            add_note(out, &line->notes[i]);
    }
    if (cell->running < cell->enabled)
        pl_buf_printf(out, "  (%.2f%%)", 100.0 * (double)cell->running / (double)cell->enabled);
    pl_buf_char(out, '\n');
}

static void add_foot(struct pl_stat *stat)
{
    const struct pl_stat_outcome *outcome = stat->spec->outcome;

    if (!stat->is_summary)
        return;
    pl_buf_printf(stat->out, "\n %17.9f seconds time elapsed", (double)stat->duration_ns / 1e9);
    if (outcome && outcome->reaped && stat->output->watch->target.command.count)
        pl_buf_printf(stat->out, "\n\n %17.9f seconds user\n %17.9f seconds sys\n",
                      (double)outcome->user_ns / 1e9, (double)outcome->system_ns / 1e9);
    pl_buf_str(stat->out, "\n\n");
}

const struct pl_stat_writer pl_stat_text = {add_head, add_line, add_foot};
