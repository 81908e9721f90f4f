/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds a batch's rows up to places, such as cores or sockets, and works out each one's cells. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "output/stat.h"

struct entry {
    const struct pl_row *row;
    struct pl_place where; /* with 0 for what its level does not tell apart */
};

static struct pl_place locate(const struct pl_stat *stat, int cpu)
{
    enum pl_stat_level level = stat->by == PL_BY_PLACE ? stat->spec->level : PL_STAT_ALL;
    const struct pl_place *found = pl_topology_find(&stat->topology, (unsigned)cpu);
    /* A CPU that was offline at the start has no known place. */
    struct pl_place known = found ? *found : (struct pl_place){0, -1, -1, -1, -1, 0};

    return (struct pl_place){
        .cpu = level == PL_STAT_CPU ? (unsigned)cpu : 0,
        .core = level == PL_STAT_CORE ? known.core : 0,
        .die = level == PL_STAT_CORE || level == PL_STAT_DIE ? known.die : 0,
        .socket = level >= PL_STAT_CORE && level <= PL_STAT_SOCKET ? known.socket : 0,
        .node = level == PL_STAT_NODE ? known.node : 0};
}

static bool is_own_place(const struct pl_stat *stat)
{
    return stat->by == PL_BY_THREAD || stat->by == PL_BY_CGROUP;
}

static int compare_entries(const void *left, const void *right, void *stat)
{
    const struct entry *a = left, *b = right;
    int steps[] = {a->where.node - b->where.node, a->where.socket - b->where.socket,
                   a->where.die - b->where.die, a->where.core - b->where.core,
                   (int)a->where.cpu - (int)b->where.cpu};

    for (size_t i = 0; i < PL_COUNT(steps); i++) {
        if (steps[i])
            return steps[i];
    }
    return is_own_place(stat) ? pl_identity_compare(a->row->who, b->row->who) : 0;
}

static bool is_counted_on(const struct pl_counter *counter, int cpu)
{
    return cpu < 0 || !counter->cpus.count || pl_ids_has(&counter->cpus, (unsigned)cpu);
}

static bool is_in(const struct pl_stat *stat, const struct pl_row *row, const char *cgroup)
{
    return !stat->spec->cgroups.count || !strcmp(row->who->name, cgroup);
}

static unsigned count_cpus(const struct pl_stat *stat, const struct entry *entries, size_t count,
                           const char *cgroup, size_t first, size_t parts)
{
    unsigned cpus = 0;

    for (size_t i = 0; i < count; i++) {
        bool on = false;

        for (size_t r = first; !on && r < first + parts; r++)
            on = is_counted_on(&stat->output->counters[r], entries[i].row->who->cpu);
        cpus += on && is_in(stat, entries[i].row, cgroup);
    }
    return cpus;
}

static void add_up(const struct pl_stat *stat, const struct entry *entries, size_t count,
                   const char *cgroup, struct pl_row *sum)
{
    const struct pl_schema *schema = stat->output->schema;

    memset(sum, 0, pl_row_size(schema->readings));
    for (size_t i = 0; i < count; i++) {
        const struct pl_row *row = entries[i].row;

        if (!is_in(stat, row, cgroup))
            continue;
        sum->who = row->who;
        sum->flags |= row->flags;
        for (size_t r = 0; r < schema->readings; r++) {
            if (is_counted_on(&stat->output->counters[r], row->who->cpu))
                pl_readings_add(&sum->readings[r], &row->readings[r], 1);
        }
    }
    /* What none of these CPUs counts is unknown to metrics, not zero. */
    for (const struct pl_column *column = schema->columns;
         column < schema->columns + schema->events; column++) {
        if (!count_cpus(stat, entries, count, cgroup, column->first, column->parts))
            sum->readings[column->first].enabled = 1;
    }
}

static struct pl_stat_cell tool_cell(const struct pl_stat *stat, enum pl_stat_tool tool)
{
    const struct pl_stat_outcome *outcome = stat->spec->outcome;
    uint64_t time = tool == PL_TOOL_DURATION ? stat->duration_ns : 0;

    if (tool != PL_TOOL_DURATION && stat->is_summary && outcome && outcome->reaped)
        time = tool == PL_TOOL_USER ? outcome->user_ns : outcome->system_ns;
    return (struct pl_stat_cell){time ? (double)time : NAN, time, time, 1};
}

static struct pl_stat_cell make_cell(const struct pl_stat *stat, const struct pl_stat_event *event,
                                     const struct pl_row *sum, const struct pl_view *view)
{
    const struct pl_reading *readings = &sum->readings[event->first];
    struct pl_stat_cell cell = {view->values[event->column - view->schema->columns], 0, 0, 0};

    if (pl_reading_is_os(readings))
        return (struct pl_stat_cell){cell.value, stat->duration_ns, stat->duration_ns, 0};
    for (size_t i = 0; event->column->countable && i < event->parts; i++) {
        cell.enabled += readings[i].enabled;
        cell.running += readings[i].running;
    }
    /* "<not counted>" at 100% says that it slept, which is not known where counts are missing. */
    if (event->column->countable && (isnan(cell.value) || (view->flags & PL_PARTIAL)) &&
        !cell.enabled)
        cell.enabled = stat->duration_ns;
    if (event->parts < event->column->parts)
        cell.value = pl_parts_estimate(readings, event->parts) * event->column->scale;
    cell.value = cell.running ? cell.value * (event->scale / event->column->scale) : NAN;
    return cell;
}

static void fill_metrics(const struct pl_stat *stat, struct pl_stat_place *place, size_t event,
                         const struct pl_view *view)
{
    const struct pl_schema *schema = view->schema;

    for (size_t i = schema->events; stat->events[event].has_metrics && i < schema->count; i++) {
        if (pl_stat_host(stat, &schema->columns[i]) == event)
            place->metrics[i - schema->events] = view->values[i];
    }
}

static void fill_place(const struct pl_stat *stat, struct pl_stat_place *place,
                       const struct pl_batch *batch, const struct entry *entries, size_t count,
                       struct pl_row *sum)
{
    struct pl_view view;

    for (size_t e = 0; e < stat->event_count; e++) {
        const struct pl_stat_event *event = &stat->events[e];
        struct pl_stat_cell *cell = &place->cells[e];

        if (e == 0 || strcmp(event->cgroup, event[-1].cgroup)) {
            add_up(stat, entries, count, event->cgroup, sum);
            stat->output->look(&view, stat->output->schema, batch, sum);
        }
        fill_metrics(stat, place, e, &view);
        if (event->tool) {
            if (place == stat->places || is_own_place(stat))
                *cell = tool_cell(stat, event->tool);
            else
                cell->value = NAN;
            continue;
        }
        unsigned cpus = count_cpus(stat, entries, count, event->cgroup, event->first, event->parts);
        *cell = cpus ? make_cell(stat, event, sum, &view) : (struct pl_stat_cell){.value = NAN};
        cell->cpus = cpus;
    }
}

static bool add_place(struct pl_stat *stat, const struct pl_batch *batch,
                      const struct entry *entries, size_t count, struct pl_row *sum)
{
    const struct pl_schema *schema = stat->output->schema;
    struct pl_stat_place *place = PL_PUSH(stat->places, stat->place_count);

    if (!place)
        return false;
    place->cells = calloc(stat->event_count, sizeof(*place->cells));
    place->metrics = calloc(schema->count - schema->events + 1, sizeof(*place->metrics));
    if (!place->cells || !place->metrics)
        return false;
    if (count) {
        place->who = entries->row->who;
        place->where = entries->where;
    }
    fill_place(stat, place, batch, entries, count, sum);
    return true;
}

/* perf knows no idle task, and a task that has only been announced has nothing to show. */
static bool takes_part(const struct pl_stat *stat, const struct pl_row *row)
{
    return !is_own_place(stat) ||
           (row->who->key != PL_KEY_IDLE && (stat->output->watch->zeros || (row->flags & PL_RAN)));
}

bool pl_stat_tabulate(struct pl_stat *stat, const struct pl_batch *batch)
{
    struct entry *entries = calloc(batch->count + 1, sizeof(*entries));
    struct pl_row *sum = malloc(pl_row_size(batch->events));
    bool made = entries && sum;
    size_t count = 0;

    for (size_t i = 0; made && i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);

        if (takes_part(stat, row))
            entries[count++] = (struct entry){row, locate(stat, row->who->cpu)};
    }
    if (made)
        qsort_r(entries, count, sizeof(*entries), compare_entries, stat);
    for (size_t i = 0, end = 1; made && i < count; i = end++) {
        while (end < count && !compare_entries(&entries[i], &entries[end], stat))
            end++;
        made = add_place(stat, batch, entries + i, end - i, sum);
    }
    if (made && !count && stat->by == PL_BY_NOTHING)
        made = add_place(stat, batch, entries, 0, sum);
    free(entries);
    free(sum);
    return made;
}

void pl_stat_drop_table(struct pl_stat *stat)
{
    for (size_t i = 0; i < stat->place_count; i++) {
        free(stat->places[i].cells);
        free(stat->places[i].metrics);
    }
    free(stat->places);
    stat->places = NULL;
    stat->place_count = 0;
}

struct pl_stat_label pl_stat_label(const struct pl_stat *stat, const struct pl_stat_place *place)
{
    const struct pl_identity *who = place->who;
    const struct pl_place *at = &place->where;
    enum pl_stat_level level = stat->by == PL_BY_PLACE ? stat->spec->level : PL_STAT_ALL;
    struct pl_stat_label label = {""};
    size_t size = sizeof(label.text);

    if (stat->by == PL_BY_THREAD) {
        int id = stat->output->schema->per == PL_PER_THREAD ? who->tid : who->pid;

        snprintf(label.text, size, "%.300s-%d", who->name, id < 0 ? 0 : id);
    } else if (level == PL_STAT_CPU) {
        snprintf(label.text, size, "CPU%u", at->cpu);
    } else if (level == PL_STAT_CORE) {
        snprintf(label.text, size, "S%d-D%d-C%d", at->socket, at->die, at->core);
    } else if (level == PL_STAT_DIE) {
        snprintf(label.text, size, "S%d-D%d", at->socket, at->die);
    } else if (level == PL_STAT_SOCKET) {
        snprintf(label.text, size, "S%d", at->socket);
    } else if (level == PL_STAT_NODE) {
        snprintf(label.text, size, "N%d", at->node);
    }
    return label;
}
