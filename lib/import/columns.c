/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a track's columns from a sheet's headings. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/escape.h"
#include "import/sheet.h"

enum {
    MOST_PLACES = 12,
    MSEC_PLACES = 6
};

/* A double holds whole numbers up to here. */
#define EXACT 9e15

static bool is_named_clock(const struct pl_heading *heading)
{
    const char *name = heading->name;
    size_t size = !strncmp(name, "task-clock", 10) ? 10 : !strncmp(name, "cpu-clock", 9) ? 9 : 0;

    return size && strchr(":/ ", name[size]);
}

static bool is_msec(const struct pl_sheet *sheet, const struct pl_heading *heading)
{
    /* Old versions give a clock no unit and six places; some new ones, no unit and nanoseconds. */
    return !strcmp(heading->unit, "msec") ||
           (sheet->is_perf && !*heading->unit && is_named_clock(heading) && heading->places);
}

static int choose(struct pl_sheet *sheet, struct pl_heading *heading, struct pl_parser *parser,
                  struct pl_error *error)
{
    bool msec = is_msec(sheet, heading);

    heading->used = !heading->negative && (heading->known || !heading->text_line);
    if (heading->negative)
        pl_parser_note(parser, heading->line, PL_ANY_TOPIC,
                       "%.60s is below 0, so that column holds no counts and is left out",
                       heading->name);
    else if (heading->known && heading->text_line)
        pl_parser_note(parser, heading->text_line, PL_ANY_TOPIC,
                       "%.60s is not a number there, and is taken as unknown", heading->name);
    else if (heading->text_line)
        pl_parser_note(parser, heading->text_line, PL_ANY_TOPIC,
                       "%.60s holds no numbers, so that column is left out", heading->name);
    heading->is_level = !strncmp(heading->name, "proc/rss/", strlen("proc/rss/"));
    heading->from_os = !strncmp(heading->name, "proc/", strlen("proc/")) || heading->not_counter;
    sheet->has_levels |= heading->used && heading->is_level;
    heading->shift = msec ? MSEC_PLACES : MIN(heading->places, MOST_PLACES);
    while (!msec && heading->shift && heading->most * pow(10, heading->shift) > EXACT)
        heading->shift--;
    if (heading->used && heading->most * pow(10, heading->shift) > (double)UINT64_MAX)
        return pl_fail(error, ERANGE, "line %" PRIu64 ": %.60s is too big for a counter of 64 bits",
                       heading->line, heading->name);
    return 0;
}

/* The name of the event that this is one box of, which the caller frees; or NULL. */
static char *merged_name(const char *name)
{
    const char *bracket = strstr(name, " ["), *slash = strchr(name, '/');
    const char *last = strrchr(name, '/'), *stem = slash;
    char *merged;

    if (bracket && name[strlen(name) - 1] == ']')
        return strndup(name, (size_t)(bracket - name));
    if (slash == last || strstr(last, " #"))
        return NULL;
    if (!strncmp(name, "cpu_core/", 9) || !strncmp(name, "cpu_atom/", 9) ||
        !strncmp(name, "cpu_lowpower/", 13))
        return asprintf(&merged, "%.*s%s%s", (int)(last - slash - 1), slash + 1, last[1] ? ":" : "",
                        last + 1) < 0
                   ? NULL
                   : merged;
    while (stem > name && pl_is_digit(stem[-1]))
        stem--;
    if (stem == slash || stem == name || stem[-1] != '_')
        return NULL;
    return asprintf(&merged, "%.*s%s", (int)(stem - 1 - name), name, slash) < 0 ? NULL : merged;
}

/* perf scales each kind of core to the whole time, so their sum would be too high. */
static bool is_stretched(const struct pl_sheet *sheet, const struct pl_heading *heading)
{
    const char *box = strstr(heading->name, " ["), *pmu = box ? box + 2 : heading->name;

    return sheet->is_perf && heading->dimmed &&
           (!strncmp(pmu, "cpu_", 4) || !strncmp(pmu, "armv", 4));
}

static struct pl_column *add_column(struct pl_sheet *sheet, const struct pl_heading *heading,
                                    const char *name)
{
    struct pl_schema *schema = &sheet->track->schema;
    struct pl_column *column = PL_PUSH(schema->columns, schema->count);
    bool msec = is_msec(sheet, heading), clock = msec || is_named_clock(heading);
    const char *unit = clock ? "" : !strncmp(name, "proc/", 5) ? "bytes" : heading->unit;

    if (!column)
        return NULL;
    schema->events = schema->count;
    *column = (struct pl_column){.name = strdup(name),
                                 .field = pl_escape_field(name),
                                 .countable = heading->known,
                                 .is_clock = clock,
                                 .is_level = heading->is_level,
                                 .is_stretched = is_stretched(sheet, heading),
                                 .scale = msec ? 1 : 1 / pow(10, heading->shift),
                                 .first = heading->reading,
                                 .parts = 1,
                                 .unit = *unit ? strdup(unit) : NULL};
    return column->name && column->field && (column->unit || !*unit) ? column : NULL;
}

struct box {
    struct pl_heading *heading;
    char *merged;
    size_t parts; /* in the first of its event's */
    bool placed;
};

/* Gives the boxes of one event neighbouring readings and one scale. */
static void gather(struct pl_sheet *sheet, struct box *first, const struct box *end,
                   struct pl_parser *parser)
{
    bool addable = true;
    int shift = 0;

    for (struct box *box = first; box < end; box++) {
        if (box != first && !(first->merged && box->merged && !strcmp(first->merged, box->merged)))
            continue;
        box->placed = true;
        box->heading->reading = sheet->track->schema.readings++;
        first->parts++;
        shift = MAX(shift, box->heading->shift);
        addable &= box->heading->known && !strcmp(box->heading->unit, first->heading->unit) &&
                   !is_stretched(sheet, box->heading);
    }
    for (struct box *box = first; addable && box < end; box++) {
        if (box->placed && box->heading->reading >= first->heading->reading)
            box->heading->shift = shift;
    }
    if (!first->merged || addable)
        return;
    pl_parser_note(parser, sheet->first_line, PL_TOPIC_BOXES,
                   "the parts of %.60s were not each counted all the time, so they cannot be added "
                   "up; name them one by one, as in %.80s",
                   first->merged, first->heading->name);
    first->parts = 0;
}

static bool add_columns(struct pl_sheet *sheet, struct box *boxes, size_t count,
                        struct pl_parser *parser)
{
    struct pl_schema *schema = &sheet->track->schema;

    for (struct box *box = boxes; box < boxes + count; box++) {
        if (!box->placed)
            gather(sheet, box, boxes + count, parser);
    }
    for (const struct box *box = boxes; box < boxes + count; box++) {
        if (!add_column(sheet, box->heading, box->heading->name))
            return false;
    }
    for (const struct box *box = boxes; box < boxes + count; box++) {
        if (!box->merged || !box->parts || schema->count == PL_MAX_EVENTS ||
            pl_map_find_text(&sheet->by_name, box->merged))
            continue;
        if (!add_column(sheet, box->heading, box->merged))
            return false;
        schema->columns[schema->count - 1].parts = box->parts;
    }
    return true;
}

int pl_sheet_columns(struct pl_sheet *sheet, struct pl_parser *parser, struct pl_error *error)
{
    struct box boxes[PL_MAX_EVENTS];
    size_t count = 0;
    int status = 0;

    for (size_t i = 0; status == 0 && i < sheet->heading_count; i++) {
        struct pl_heading *heading = sheet->headings[i];

        status = choose(sheet, heading, parser, error);
        if (heading->used)
            boxes[count++] = (struct box){
                .heading = heading, .merged = sheet->is_perf ? merged_name(heading->name) : NULL};
    }
    if (status == 0 && !count)
        status = pl_fail(error, EINVAL, "line %" PRIu64 ": these rows have no column of counts",
                         sheet->first_line);
    if (status == 0 && !add_columns(sheet, boxes, count, parser))
        status = pl_no_memory(error);
    while (count)
        free(boxes[--count].merged);
    return status;
}
