/* SPDX-License-Identifier: GPL-2.0-only */
/* perf stat's -x form. It has no quoting, so a name's separators are escaped like its controls. */
#include <inttypes.h>
#include <math.h>

#include "base/escape.h"
#include "output/stat.h"

static void add_name(const struct pl_stat *stat, const char *name)
{
    size_t size = strlen(stat->separator);
    struct pl_buf safe = {0};

    if (name[0] && strchr("=+-@", name[0]))
        pl_buf_char(stat->out, '\'');
    pl_escape_terminal(&safe, name);
    stat->out->failed |= !pl_buf_text(&safe);
    for (size_t i = 0; !safe.failed && i < safe.size; i++) {
        if (safe.data[i] == '"' || (size && !strncmp(safe.data + i, stat->separator, size)))
            pl_buf_printf(stat->out, "\\x%02x", (unsigned char)safe.data[i]);
        else
            pl_buf_char(stat->out, safe.data[i]);
    }
    pl_buf_free(&safe);
}

static void add_start(const struct pl_stat *stat, const struct pl_stat_line *line)
{
    const char *separator = stat->separator;

    if (!stat->is_summary) {
        pl_stat_add_time(stat, 6);
        pl_buf_str(stat->out, separator);
    } else if (stat->spec->summary && !stat->spec->no_summary_field) {
        pl_buf_printf(stat->out, "%16s%s", "summary", separator);
    }
    if (stat->by == PL_BY_THREAD) {
        add_name(stat, pl_stat_label(stat, line->place).text);
        pl_buf_str(stat->out, separator);
    } else if (stat->by == PL_BY_PLACE) {
        pl_buf_printf(stat->out, "%s%s", pl_stat_label(stat, line->place).text, separator);
    }
    if (pl_stat_counts_cpus(stat))
        pl_buf_printf(stat->out, "%u%s", line->cell->cpus, separator);
}

static void add_count(const struct pl_stat *stat, const struct pl_stat_line *line)
{
    const char *separator = stat->separator;
    struct pl_buf *out = stat->out;

    if (isnan(line->cell->value))
        pl_buf_str(out, pl_stat_absence(line->event));
    else
        pl_buf_printf(out, "%.*f", pl_stat_digits(line->event), line->cell->value);
    pl_buf_str(out, separator);
    pl_escape_terminal(out, line->event->unit);
    pl_buf_str(out, separator);
    /* As it was written, commas included: scripts look for it so. */
    pl_escape_terminal(out, line->event->name);
    if (stat->names_cgroups) {
        pl_buf_str(out, separator);
        add_name(stat, pl_stat_cgroup(stat, line));
    }
    pl_buf_printf(out, "%s%" PRIu64 "%s%u.00", separator, line->cell->running, separator,
                  pl_stat_percent(line->cell));
}

static void add_line(struct pl_stat *stat, const struct pl_stat_line *line)
{
    struct pl_buf *out = stat->out;

    for (size_t i = 0; i < line->note_count; i++) {
        const struct pl_stat_note *note = &line->notes[i];

        add_start(stat, line);
        if (i == 0)
            add_count(stat, line);
        for (int skipped = 0; i > 0 && skipped < 4 + stat->names_cgroups; skipped++)
            pl_buf_str(out, stat->separator);
        pl_buf_str(out, stat->separator);
        if (!isnan(note->value))
            pl_buf_printf(out, "%.*f", note->digits, note->value);
        pl_buf_str(out, stat->separator);
        if (!isnan(note->value))
            pl_escape_terminal(out, note->unit + strspn(note->unit, " "));
        pl_buf_char(out, '\n');
    }
}

const struct pl_stat_writer pl_stat_csv = {.line = add_line};
