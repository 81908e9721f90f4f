/* SPDX-License-Identifier: GPL-2.0-only */
/* What perf stat's forms share, and its JSON. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "import/parser.h"

static bool is_absent(struct pl_span text)
{
    return pl_span_is(text, "<not counted>") || pl_span_is(text, "<not supported>");
}

bool pl_perf_is_value(struct pl_span text)
{
    struct pl_number number;

    return (pl_number_read(text, &number) && !number.negative) || is_absent(pl_span_trim(text));
}

bool pl_perf_is_word(struct pl_span text)
{
    struct pl_number number;

    if (!text.size || strchr("<(#", text.at[0]))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if ((text.at[i] | 0x20) >= 'a' && (text.at[i] | 0x20) <= 'z')
            return !pl_is_digit(text.at[0]) || !pl_number_read(text, &number);
    }
    return false;
}

bool pl_perf_time(struct pl_item *item, struct pl_span text)
{
    struct pl_number number;

    item->timed = pl_fraction_read(text, &number) && pl_number_scale(&number, 9, &item->end_ns) &&
                  item->end_ns < PL_LATEST_NS;
    item->precision = number.exponent + 9;
    return item->timed;
}

static bool read_id(struct pl_span text, int *id)
{
    uint64_t value;

    if (pl_span_digits(text) != text.size || !pl_whole_read(text, &value) || value > INT_MAX)
        return false;
    *id = (int)value;
    return true;
}

bool pl_perf_cpu(struct pl_item *item, struct pl_span text)
{
    if (!pl_span_begins(text, "CPU") || !read_id(pl_span_from(text, 3), &item->cpu))
        return false;
    item->per = PL_PER_CPU;
    return true;
}

/* As in N0, S0, S0-D0-C1, S0-D0-CLS4 or S0-D0-L3-ID0. What is not known is -1. */
bool pl_perf_place(struct pl_item *item, struct pl_span text)
{
    struct pl_span rest = text;

    if (text.size < 2 || (text.at[0] != 'S' && text.at[0] != 'N') ||
        !(pl_is_digit(text.at[1]) || text.at[1] == '-'))
        return false;
    while (rest.size) {
        size_t letters = 0;

        while (letters < rest.size && rest.at[letters] >= 'A' && rest.at[letters] <= 'Z')
            letters++;
        rest = pl_span_from(rest, letters);
        rest = pl_span_from(rest, pl_span_begins(rest, "-1"));
        size_t digits = pl_span_digits(rest);
        rest = pl_span_from(rest, digits);
        if (!letters || !digits || (rest.size && (rest.at[0] != '-' || rest.size == 1)))
            return false;
        rest = pl_span_from(rest, rest.size > 0);
    }
    item->per = PL_PER_NAME;
    item->name = text;
    return true;
}

bool pl_perf_thread(struct pl_item *item, struct pl_span text)
{
    const char *dash = text.size ? memrchr(text.at, '-', text.size) : NULL;

    if (!dash || !read_id(pl_span_between(dash + 1, text.at + text.size), &item->tid))
        return false;
    /* pmu.perf_stat writes 0 for a row that is no one task's. */
    item->pid = item->tid = item->tid ? item->tid : -1;
    item->per = PL_PER_THREAD;
    item->name = pl_span_between(text.at, dash);
    return true;
}

bool pl_perf_percent(struct pl_span text, struct pl_number *percent)
{
    text = pl_span_trim(text);
    text.size -= text.size && text.at[text.size - 1] == '%';
    /* Threads that come and go can carry it a little past 100. */
    return pl_fraction_read(text, percent) && pl_number_value(percent) < 1000;
}

int pl_perf_count(struct pl_parser *parser, struct pl_span value, struct pl_span unit,
                  struct pl_span event)
{
    struct pl_item *item = &parser->item;
    struct pl_cell *cell = parser->cells;
    bool is_csv = parser->pass.form == pl_perf_csv;
    const char in_csv[] = {'"', parser->pass.separator[0], 0};
    const char *escaped = is_csv ? in_csv : parser->pass.form == pl_perf_text ? "\x7f" : "";

    *cell = (struct pl_cell){.name = event, .unit = unit, .state = PL_CELL_UNKNOWN};
    item->count = 1;
    item->name = pl_name_restore(&parser->name, item->name, is_csv, escaped);
    item->cgroup = pl_name_restore(&parser->cgroup, item->cgroup, is_csv, escaped);
    value = pl_span_trim(value);
    if (!is_absent(value))
        pl_parser_value(parser, value, cell);
    /* perf has a command's user and system time only once it has ended. */
    else if (pl_span_is(value, "<not counted>") && item->coverage >= 1 &&
             !pl_span_begins(event, "user_time") && !pl_span_begins(event, "system_time"))
        cell->state = PL_CELL_SLEPT;
    return PL_ITEM_COUNT;
}

/* As ctime writes it, in any locale. 0 if it is not. */
static uint64_t read_date(struct pl_span text)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    struct tm date = {.tm_isdst = -1};
    char copy[64];

    snprintf(copy, sizeof(copy), "%.*s", PL_SHOWN(text));
    const char *month = text.size > 8 ? memmem(months, sizeof(months), copy + 4, 3) : NULL;
    if (!month || !strptime(copy + 8, "%d %H:%M:%S %Y", &date))
        return 0;
    date.tm_mon = (int)(month - months) / 3;
    time_t seconds = mktime(&date);
    return seconds > 0 && (uint64_t)seconds < PL_LATEST_NS / PL_SECOND
               ? (uint64_t)seconds * PL_SECOND
               : 0;
}

/* perf's hint on freeing a counter. A mark may quote it. */
static bool is_advice(struct pl_span line)
{
    return !pl_span_begins(line, "{") && pl_span_find(line, " > /proc/sys/kernel/nmi_watchdog");
}

int pl_perf_remark(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    static const char started[] = "# started on ", clear[] = "\033[H\033[2J";

    line = pl_span_trim(line);
    line = pl_span_from(line, pl_span_begins(line, clear) ? strlen(clear) : 0);
    line = pl_span_trim(pl_span_from(line, pl_span_begins(line, "\"")));
    if (pl_span_begins(line, started)) {
        parser->clocks =
            (struct pl_clocks){.realtime_ns = read_date(pl_span_from(line, strlen(started)))};
        parser->pass.in_totals = false;
        return PL_ITEM_START;
    }
    if (pl_span_begins(line, "Performance counter stats for")) {
        pl_parser_use(parser, pl_perf_text);
        parser->pass.in_totals = true;
        return PL_ITEM_TITLE;
    }
    if (!parser->pass.rows && (pl_span_is(line, "{}") || pl_span_is(line, "time,") ||
                               pl_span_is(line, "#           time")))
        return pl_refuse(parser, error,
                         "this was written with --metric-only, and has no counts; "
                         "run perf stat without it");
    if (pl_span_begins(line, "#") && pl_span_find(line, " time ") && pl_span_find(line, " counts "))
        pl_parser_use(parser, pl_perf_text);
    /* A thread's name may start with # too. */
    return !line.size || pl_span_is(line, "#") || pl_span_begins(line, "# ") || is_advice(line)
               ? PL_ITEM_NOTHING
               : PL_ITEM_ALIEN;
}

struct object {
    struct pl_span value, unit, event, metric, metric_unit;
    bool is_metric;
};

static bool take_member(struct pl_item *item, struct object *object, struct pl_span key,
                        struct pl_span text)
{
    static const char *const places[] = {"core", "die", "socket", "node", "cache", "cluster"};
    struct pl_number percent;

    if (pl_span_is(key, "counter-value")) {
        object->value = text;
    } else if (pl_span_is(key, "unit")) {
        object->unit = text;
    } else if (pl_span_is(key, "event")) {
        object->event = text;
    } else if (pl_span_is(key, "metric-value")) {
        object->metric = text;
    } else if (pl_span_is(key, "metric-unit") || pl_span_is(key, "metricgroup")) {
        object->metric_unit = text;
        object->is_metric = true;
    } else if (pl_span_is(key, "interval") || pl_span_is(key, "timestamp")) {
        return pl_perf_time(item, text);
    } else if (pl_span_is(key, "event-runtime")) {
        return pl_whole_read(text, &item->running_ns);
    } else if (pl_span_is(key, "pcnt-running")) {
        if (!pl_perf_percent(text, &percent))
            return false;
        item->coverage = pl_number_value(&percent) / 100;
    } else if (pl_span_is(key, "cpu")) {
        item->per = PL_PER_CPU;
        return read_id(text, &item->cpu);
    } else if (pl_span_is(key, "thread")) {
        return pl_perf_thread(item, text);
    } else if (pl_span_is(key, "cgroup")) {
        item->in_cgroup = true;
        item->cgroup = text;
    } else {
        for (size_t i = 0; i < PL_COUNT(places); i++) {
            if (pl_span_is(key, places[i]))
                return pl_perf_place(item, text);
        }
    }
    return true;
}

static bool is_perfs(const struct pl_line_fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (pl_span_is(fields->keys[i], "counter-value") ||
            pl_span_is(fields->keys[i], "metric-unit") ||
            pl_span_is(fields->keys[i], "metricgroup"))
            return true;
    }
    return false;
}

int pl_json_line(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    const struct pl_line_fields *fields = &parser->fields;
    struct object object = {0};
    struct pl_number used;
    bool sound = true;

    if (!pl_fields_cut_json(&parser->fields, line)) {
        if (fields->crowded)
            return pl_refuse(parser, error, "there are more than the limit of %d columns",
                             PL_MAX_EVENTS);
        /* Some versions leave the brace out of a further metric's line. */
        return pl_span_find(line, "\"metric-value\"") && !pl_span_find(line, "\"event")
                   ? PL_ITEM_NOTHING
                   : PL_ITEM_ALIEN;
    }
    if (!is_perfs(fields))
        return pl_own_json(parser, line, error);
    for (size_t i = 0; i < fields->count; i++)
        sound &= take_member(&parser->item, &object, fields->keys[i], fields->values[i]);
    if (!object.event.size && !object.value.size)
        return object.is_metric ? PL_ITEM_NOTHING : pl_own_json(parser, line, error);
    if (!sound || !object.event.size || !pl_perf_is_value(object.value))
        return pl_parser_damage(parser, "one of its members is not as perf writes it", line);
    if (pl_span_begins(object.metric_unit, "CPUs") && pl_fraction_read(object.metric, &used))
        parser->item.cpus_used = pl_number_value(&used);
    pl_parser_use(parser, pl_json_line);
    return pl_perf_count(parser, object.value, object.unit, object.event);
}
