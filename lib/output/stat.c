/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.perf_stat: each interval and the summary as a table, and the order of a table's lines. */
#include "output/stat.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"

void pl_stat_add_time(const struct pl_stat *stat, int width)
{
    pl_buf_printf(stat->out, "%*" PRIu64 ".%09" PRIu64, width, stat->elapsed_ns / PL_SECOND,
                  stat->elapsed_ns % PL_SECOND);
}

const char *pl_stat_absence(const struct pl_stat_event *event)
{
    return event->column->countable ? "<not counted>" : "<not supported>";
}

int pl_stat_digits(const struct pl_stat_event *event)
{
    return floor(event->scale) == event->scale ? 0 : 2;
}

unsigned pl_stat_percent(const struct pl_stat_cell *cell)
{
    return cell->running >= cell->enabled
               ? 100
               : (unsigned)((long double)cell->running * 100 / cell->enabled);
}

static void write_line(struct pl_stat *stat, const struct pl_stat_place *place, size_t event)
{
    struct pl_stat_line line; /* its notes are too many to zero */

    line.event = &stat->events[event];
    line.place = place;
    line.cell = &place->cells[event];
    pl_stat_derive(stat, &line);
    stat->writer->line(stat, &line);
}

static int compare_places(const void *left, const void *right, void *event)
{
    const struct pl_stat_place *a = left, *b = right;
    double first = fmax(a->cells[*(size_t *)event].value, 0);
    double second = fmax(b->cells[*(size_t *)event].value, 0);

    return first == second ? pl_identity_compare(a->who, b->who) : first < second ? 1 : -1;
}

static bool is_shown(const struct pl_stat *stat, const struct pl_stat_cell *cell)
{
    if (stat->by == PL_BY_THREAD) /* most of a machine's threads sleep */
        return stat->output->watch->zeros || cell->value > 0;
    return stat->by != PL_BY_PLACE || cell->cpus;
}

/* Cores and the like go place by place; CPUs and threads go event by event. */
static void write_lines(struct pl_stat *stat)
{
    bool by_places = pl_stat_counts_cpus(stat) || stat->by == PL_BY_CGROUP;

    for (size_t p = 0; by_places && p < stat->place_count; p++) {
        for (size_t e = 0; e < stat->event_count; e++)
            write_line(stat, &stat->places[p], e);
    }
    for (size_t e = 0; !by_places && e < stat->event_count; e++) {
        if (stat->by == PL_BY_THREAD && stat->place_count)
            qsort_r(stat->places, stat->place_count, sizeof(*stat->places), compare_places, &e);
        for (size_t p = 0; p < stat->place_count; p++) {
            if (is_shown(stat, &stat->places[p].cells[e]))
                write_line(stat, &stat->places[p], e);
        }
    }
}

static void write_table(struct pl_stat *stat, const struct pl_batch *batch)
{
    const struct pl_stat_writer *writer = stat->writer;

    if (stat->spec->outcome && stat->spec->outcome->failed)
        return;
    stat->elapsed_ns = batch->end_ns - stat->start_ns;
    stat->duration_ns = batch->end_ns - batch->start_ns;
    if (pl_stat_tabulate(stat, batch)) {
        locale_t before = uselocale(stat->locale);

        if (writer->head)
            writer->head(stat);
        if (writer->line)
            write_lines(stat);
        if (writer->foot)
            writer->foot(stat);
        uselocale(before);
        stat->tables++;
    } else {
        stat->out->failed = true;
    }
    pl_stat_drop_table(stat);
}

static void take_batch(struct pl_output *output, const struct pl_batch *batch)
{
    struct pl_stat *stat = output->state;

    if (!stat->start_ns)
        stat->start_ns = batch->start_ns;
    if ((stat->spec->summary || stat->spec->no_intervals) && !pl_batch_hold(&stat->totals, batch))
        stat->out->failed = true;
    if (!stat->spec->no_intervals)
        write_table(stat, batch);
}

static void end(struct pl_output *output)
{
    struct pl_stat *stat = output->state;

    stat->is_summary = true;
    if (stat->totals && pl_sink_has_readers(output->sink))
        write_table(stat, stat->totals);
}

static void clear(struct pl_output *output)
{
    struct pl_stat *stat = output->state;

    for (size_t i = 0; i < stat->event_count; i++)
        free(stat->events[i].name);
    free(stat->events);
    if (stat->locale)
        freelocale(stat->locale);
    pl_topology_clear(&stat->topology);
    pl_batch_free(stat->totals);
    free(stat);
}

static void choose_places(struct pl_stat *stat)
{
    enum pl_per per = stat->output->schema->per;

    if (per == PL_PER_CPU && stat->spec->level != PL_STAT_ALL)
        stat->by = PL_BY_PLACE;
    else if (per == PL_PER_CGROUP)
        stat->by = PL_BY_CGROUP;
    else if (pl_per_fields(per) & PL_HAS_NAME)
        stat->by = PL_BY_THREAD;
    stat->names_cgroups = stat->by == PL_BY_CGROUP || stat->spec->cgroups.count;
}

/* JSON Lines and emon's layout have no comments. */
static void add_start_line(const struct pl_stat *stat)
{
    const char *path = stat->output->spec->path;
    time_t now = time(NULL);
    char date[32];

    if (strcmp(path, PL_STDOUT) && strcmp(path, PL_STDERR) && stat->spec->form <= PL_STAT_CSV &&
        ctime_r(&now, date))
        pl_buf_printf(stat->out, "# started on %s\n", date);
}

static int begin(struct pl_output *output, struct pl_error *error)
{
    static const struct pl_stat_writer *const writers[] = {[PL_STAT_TEXT] = &pl_stat_text,
                                                           [PL_STAT_CSV] = &pl_stat_csv,
                                                           [PL_STAT_JSON] = &pl_stat_json,
                                                           [PL_STAT_EMON] = &pl_stat_emon};
    const struct pl_stat_spec *spec = &output->spec->stat;
    struct pl_stat *stat = output->state = malloc(sizeof(*stat));

    if (!stat)
        return pl_no_memory(error);
    *stat =
        (struct pl_stat){output, spec, writers[spec->form], spec->separator ? spec->separator : ",",
                         .out = pl_sink_text(output->sink)};
    /* Only people get their own locale's numbers: a decimal comma would break the other forms. */
    if (spec->form == PL_STAT_TEXT)
        stat->locale = newlocale(LC_NUMERIC_MASK, "", NULL);
    if (!stat->locale)
        stat->locale = newlocale(LC_NUMERIC_MASK, "C", NULL);
    choose_places(stat);
    if (!stat->locale || pl_stat_list_events(stat))
        return pl_no_memory(error);
    add_start_line(stat);
    pl_stat_emon_begin(stat);
    return pl_stat_counts_cpus(stat) ? pl_topology_read(&stat->topology, error) : 0;
}

const struct pl_format pl_perf_stat_format = {.name = "perf_stat",
                                              .outlet = &pl_file_outlet,
                                              .for_people = true,
                                              .begin = begin,
                                              .batch = take_batch,
                                              .end = end,
                                              .clear = clear};
