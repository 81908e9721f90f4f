/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * perf stat's -x form, which has no header and no quotes:
 *
 *     [time] [place [cpus]] value unit event [cgroup] [variance] running percent [metric unit]
 *
 * Names and decimal commas add fields, so a line is read by what its fields look like.
 */
#include <math.h>
#include <stdio.h>

#include "import/parser.h"

enum {
    /* The time, and a thread's name that is all separators. */
    MOST_BEFORE = 18,
    MOST_IN_NAME = 64,
    MOST_SEPARATORS = 16
};

/* Where each part starts among the fields. `running` is 0 if the line ends with its event. */
struct layout {
    size_t value, unit, event, event_end, cgroup_end, running;
    struct pl_number percent;
};

static struct pl_span field(const struct pl_parser *parser, size_t i)
{
    return pl_span_trim(pl_field_at(&parser->fields, i));
}

static bool is_digits(struct pl_span text)
{
    return text.size && pl_span_digits(text) == text.size;
}

static bool is_variance(struct pl_span text)
{
    return text.size > 1 && pl_is_digit(text.at[0]) && text.at[text.size - 1] == '%';
}

static struct pl_span join(const struct pl_parser *parser, size_t first, size_t end,
                           struct pl_buf *room)
{
    if (end <= first + 1)
        return end > first ? parser->fields.values[first] : pl_span_of("");
    pl_buf_clear(room);
    for (size_t i = first; i < end; i++) {
        pl_buf_str(room, i > first ? parser->pass.separator : "");
        pl_buf_add(room, parser->fields.values[i].at, parser->fields.values[i].size);
    }
    return pl_span_of(pl_buf_text(room) ? room->data : "");
}

/* Commas stand only between a PMU's slashes. Other separators may be anywhere in a name. */
static size_t find_event_end(const struct pl_parser *parser, size_t first, size_t end)
{
    const char *separator = parser->pass.separator;
    size_t slashes = 0;

    if (!separator[1] && strchr(":-_/=.", separator[0]))
        return end - (end > first + 1 && pl_span_begins(field(parser, end - 1), "/"));
    for (size_t i = first; i < end && !pl_span_begins(field(parser, first), "mem:"); i++) {
        struct pl_span text = parser->fields.values[i];

        for (size_t at = 0; at < text.size; at++)
            slashes += text.at[at] == '/';
        if (slashes % 2 == 0 && !(i + 1 < end && pl_span_begins(field(parser, i + 1), "[")))
            return i + 1;
    }
    return first + 1;
}

static bool find_tail(struct pl_parser *parser, struct layout *layout)
{
    size_t count = parser->fields.count, first = layout->event + 1;

    for (size_t i = first; i + 1 < count && i < first + MOST_IN_NAME; i++) {
        size_t at = i;

        if (is_digits(field(parser, at)) && is_variance(field(parser, at + 1)) &&
            field(parser, at + 1).size == 3 && is_digits(field(parser, at + 2)) &&
            is_digits(field(parser, at + 3)))
            at++;
        at += is_variance(field(parser, at));
        if (!pl_whole_read(field(parser, at), &parser->item.running_ns) ||
            !pl_perf_percent(field(parser, at + 1), &layout->percent))
            continue;
        layout->running = at;
        layout->cgroup_end = i;
        layout->event_end = find_event_end(parser, layout->event, i);
        return true;
    }
    /* Before Linux 4.1 there was no more. */
    parser->item.running_ns = 0;
    while (!field(parser, count - 1).size)
        count--;
    layout->running = 0;
    layout->event_end = layout->cgroup_end = find_event_end(parser, layout->event, count);
    return !parser->pass.has_times && layout->event_end == count;
}

static bool read_place(struct pl_parser *parser, size_t first, size_t end)
{
    struct pl_item *item = &parser->item;

    if (first == end)
        return true;
    if (first + 1 == end && pl_perf_cpu(item, field(parser, first)))
        return true;
    if (first + 1 < end && is_digits(field(parser, end - 1)) &&
        pl_perf_place(item, pl_span_trim(join(parser, first, end - 1, &parser->name))))
        return true;
    struct pl_span label = join(parser, first, end, &parser->name);
    /* A name may start with a space, unless every field does. */
    if (pl_span_begins(pl_field_at(&parser->fields, end), " "))
        label = pl_span_trim(label);
    /* A core has no count of CPUs beside it under -A. */
    return pl_perf_thread(item, label) ||
           (first + 1 == end && pl_perf_place(item, pl_span_trim(label)));
}

/* The fields before `end`. */
static bool read_start(struct pl_parser *parser, size_t end)
{
    struct pl_item *item = &parser->item;

    item->summary = end && pl_span_is(field(parser, 0), "summary");
    item->timed = false;
    bool first = end && (item->summary || pl_perf_time(item, field(parser, 0)));
    if (!read_place(parser, first, end))
        return false;
    /* Not the count of a socket's CPUs, taken for the whole part of a value. */
    return item->per != PL_PER_NAME || end > first + 1U || pl_span_find(item->name, "-C");
}

/* Whether the first field is a value's whole part, and not a time that a spreadsheet has cut. */
static bool has_decimal_commas(const struct pl_parser *parser, const struct layout *layout)
{
    struct pl_span places = field(parser, layout->running + 2);

    return !layout->running || pl_span_is(places, "00") ||
           (pl_span_is(places, "0") && field(parser, layout->unit).size);
}

static bool fits(struct pl_parser *parser, struct layout *layout, bool split)
{
    size_t at = layout->value;

    if (!pl_perf_is_value(field(parser, at)))
        return false;
    if (split && !(is_digits(field(parser, at)) && is_digits(field(parser, at + 1))))
        return false;
    layout->unit = at + 1 + split;
    layout->event = layout->unit + 1;
    struct pl_span unit = field(parser, layout->unit);
    if ((unit.size && !pl_perf_is_word(unit) && !pl_span_is(unit, "%")) ||
        !pl_perf_is_word(field(parser, layout->event)) || !find_tail(parser, layout) ||
        (split && !has_decimal_commas(parser, layout)))
        return false;
    /* Such a value has a fraction, so these two are its halves, and neither is a time. */
    if (!split && unit.size && !pl_span_is(unit, "ns") && is_digits(field(parser, at)) && at == 1 &&
        is_digits(field(parser, 0)))
        return false;
    parser->item.per = PL_PER_TOTAL;
    parser->item.name.size = 0;
    parser->item.pid = parser->item.tid = parser->item.cpu = -1;
    /* S0-D0-C0,1,53 is one CPU and 53, though S0-D0-C0,1,1,53 has a decimal comma. */
    return read_start(parser, at) &&
           !(split && parser->item.per == PL_PER_NAME && !is_digits(field(parser, at - 1)));
}

static bool find_layout(struct pl_parser *parser, struct layout *layout)
{
    for (size_t i = 0; i + 2 < parser->fields.count && i <= MOST_BEFORE; i++) {
        layout->value = i;
        if (fits(parser, layout, false) || fits(parser, layout, true))
            return true;
    }
    return false;
}

/* A further metric of the event above has a line with no value, unit or event. */
static bool is_only_metric(struct pl_parser *parser)
{
    size_t end = 0;

    while (end <= MOST_BEFORE && field(parser, end).size)
        end++;
    return end + 4 < parser->fields.count && !field(parser, end).size &&
           !field(parser, end + 1).size && !field(parser, end + 2).size && read_start(parser, end);
}

static int finish(struct pl_parser *parser, const struct layout *layout, struct pl_span line)
{
    struct pl_item *item = &parser->item;
    size_t percent = layout->running + 1;
    struct pl_number used;
    char value[128];

    /* "100.00" may have been cut to "1", and an event's name anywhere. */
    if (parser->lines.unfinished && parser->pass.rows &&
        (!layout->running || (percent + 1 == parser->fields.count && !layout->percent.mark &&
                              layout->percent.digits != 100)))
        return pl_parser_damage(parser, "", line);
    if (layout->running) {
        parser->pass.has_times = true;
        item->coverage = pl_number_value(&layout->percent) / 100;
        pl_parser_learn(parser, &layout->percent);
        if (pl_span_begins(field(parser, percent + 2), "CPUs") &&
            pl_fraction_read(field(parser, percent + 1), &used))
            item->cpus_used = pl_number_value(&used);
    }
    item->in_cgroup = layout->cgroup_end > layout->event_end;
    item->cgroup = join(parser, layout->event_end, layout->cgroup_end, &parser->cgroup);
    struct pl_span number = field(parser, layout->value);
    if (layout->unit > layout->value + 1) {
        struct pl_span places = field(parser, layout->value + 1);

        /* perf writes two places, and a spreadsheet makes 6 of 06. */
        snprintf(value, sizeof(value), "%.*s,%s%.*s", PL_SHOWN(number), places.size == 1 ? "0" : "",
                 PL_SHOWN(places));
        number = pl_span_of(value);
    }
    return pl_perf_count(
        parser, number, field(parser, layout->unit),
        pl_span_trim(join(parser, layout->event, layout->event_end, &parser->event)));
}

static bool cut(struct pl_parser *parser, struct pl_span line)
{
    /* The time is padded with spaces, but a thread's name is not. */
    struct pl_span bare = line;

    while (pl_span_begins(bare, " "))
        bare = pl_span_from(bare, 1);
    if (pl_span_digits(bare) || pl_span_begins(bare, "summary"))
        line = bare;
    return pl_fields_cut_csv(&parser->fields, line, pl_span_of(parser->pass.separator));
}

int pl_perf_csv(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    struct layout layout;

    if (!cut(parser, line))
        return pl_no_memory(error);
    if (find_layout(parser, &layout))
        return finish(parser, &layout, line);
    return is_only_metric(parser) ? PL_ITEM_NOTHING : PL_ITEM_ALIEN;
}

static bool try_separator(struct pl_parser *parser, struct pl_span line, struct pl_span separator,
                          struct layout *layout)
{
    if (separator.size > MOST_SEPARATORS ||
        !memmem(line.at, line.size, separator.at, separator.size))
        return false;
    snprintf(parser->pass.separator, sizeof(parser->pass.separator), "%.*s", (int)separator.size,
             separator.at);
    if (!cut(parser, line) || !find_layout(parser, layout))
        return false;
    /* Without its times, little tells a line from a program's own. */
    return layout->running ||
           (!parser->pass.form && separator.size == 1 && strchr(",;", separator.at[0]) &&
            !field(parser, layout->unit).size && !pl_span_find(field(parser, layout->event), " "));
}

static bool find_separator(struct pl_parser *parser, struct pl_span line, struct layout *layout)
{
    size_t tries = 0;

    for (const char *usual = ",;\t|"; *usual; usual++) {
        if (try_separator(parser, line, (struct pl_span){usual, 1}, layout))
            return true;
    }
    /* Any other stands between two numbers: the running time and its percentage. */
    for (size_t at = 0, start = 0; at < line.size && tries < MOST_IN_NAME; at++) {
        if (!pl_is_digit(line.at[at]))
            continue;
        struct pl_span between = {line.at + start, at - start};
        tries += between.size > 0;
        if (start && between.size && !pl_span_is(between, ".") &&
            try_separator(parser, line, between, layout))
            return true;
        start = at + 1;
    }
    return false;
}

int pl_perf_csv_sniff(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    char before[sizeof(parser->pass.separator)];
    struct layout layout;

    (void)error;
    memcpy(before, parser->pass.separator, sizeof(before));
    if (!find_separator(parser, line, &layout)) {
        memcpy(parser->pass.separator, before, sizeof(before));
        return PL_ITEM_ALIEN;
    }
    parser->pass.form = NULL;
    pl_parser_use(parser, pl_perf_csv);
    return finish(parser, &layout, line);
}
