/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * perf stat's form for people:
 *
 *     [time] [place [cpus]] value [unit] event [cgroup] [# metric] [( +- variance )] [(percent)]
 */
#include "import/parser.h"

enum {
    MOST_IN_THREAD = 9
};

static struct pl_span take_word(struct pl_span *rest)
{
    size_t size;

    *rest = pl_span_trim(*rest);
    size = pl_span_begins(*rest, "<not ") ? strlen("<not ") : 0;
    while (size < rest->size && !pl_is_blank(rest->at[size]))
        size++;
    struct pl_span word = {rest->at, size};
    *rest = pl_span_from(*rest, size);
    return word;
}

/* Some locales part thousands with a plain space. */
static struct pl_span take_value(struct pl_span *rest)
{
    struct pl_span value = take_word(rest);

    while (pl_span_digits(value) && pl_span_begins(*rest, " ") &&
           pl_span_digits(pl_span_from(*rest, 1)) == 3) {
        take_word(rest);
        value = pl_span_between(value.at, rest->at);
    }
    return value;
}

/* Cuts off a last "(46.15%)", or an older "[46.15%]". */
static bool take_share(struct pl_parser *parser, struct pl_span *line)
{
    struct pl_number percent;
    size_t start = line->size;

    if (line->size < 4 || line->at[start - 2] != '%' || !strchr(")]", line->at[start - 1]))
        return false;
    while (start && line->at[start - 1] != '(' && line->at[start - 1] != '[')
        start--;
    if (!start ||
        !pl_perf_percent((struct pl_span){line->at + start, line->size - start - 1}, &percent))
        return false;
    parser->item.coverage = pl_number_value(&percent) / 100;
    line->size = start - 1;
    return true;
}

static bool is_unit(struct pl_span word, size_t gap, struct pl_span next)
{
    static const char *const units[] = {"msec", "ns", "Joules", "MiB", "bytes", "Bytes"};

    if (!next.size || !pl_perf_is_word(word) || next.at[0] == '[' || next.at[0] == '(')
        return false;
    for (size_t i = 0; i < PL_COUNT(units); i++) {
        if (pl_span_is(word, units[i]))
            return true;
    }
    /* An event with no unit stands further from its value, unless the spaces were squeezed. */
    return gap == 1 && next.at[0] != '/' && !pl_span_find(word, "-") && !pl_span_find(word, ":");
}

struct count {
    struct pl_span value, unit, event, cgroup, metric;
};

static bool read_count(struct pl_span rest, struct count *count)
{
    *count = (struct count){.value = take_value(&rest), .unit = pl_span_of("")};
    if (!pl_perf_is_value(count->value))
        return false;
    const char *after = rest.at, *remark = pl_span_find(rest, " #");
    if (remark)
        count->metric = pl_span_between(remark + 2, rest.at + rest.size);
    if (remark || (remark = pl_span_find(rest, " ( +-")))
        rest = pl_span_between(rest.at, remark);
    count->event = take_word(&rest);
    if (is_unit(count->event, (size_t)(count->event.at - after), pl_span_trim(rest))) {
        count->unit = count->event;
        count->event = take_word(&rest);
    }
    if (pl_span_begins(rest, " [")) {
        take_word(&rest);
        count->event = pl_span_between(count->event.at, rest.at);
    }
    if (pl_span_begins(rest, " (msec)")) {
        take_word(&rest);
        count->unit = pl_span_of("msec");
    }
    count->cgroup = pl_span_trim(rest);
    return pl_perf_is_word(count->event) && !pl_span_begins(count->cgroup, "(") &&
           !pl_span_find(count->cgroup, "\t") &&
           !pl_span_find(count->cgroup, pl_span_begins(count->cgroup, "/") ? "  " : " ");
}

static bool read_place(struct pl_item *item, struct pl_span line, struct count *count)
{
    struct pl_span rest = line, word = take_word(&rest), start = word;

    if (read_count(line, count))
        return true;
    if (pl_perf_cpu(item, word))
        return read_count(rest, count);
    if (pl_perf_place(item, word)) {
        struct pl_span after_cpus = rest;

        take_word(&after_cpus);
        return read_count(after_cpus, count) || read_count(rest, count);
    }
    for (int i = 0; word.size && i < MOST_IN_THREAD; i++, word = take_word(&rest)) {
        if (read_count(rest, count) && pl_perf_thread(item, pl_span_between(start.at, rest.at)))
            return true;
    }
    return false;
}

static int read_foot(struct pl_parser *parser, struct pl_span line)
{
    struct pl_span rest = line, first = take_word(&rest);
    struct pl_number seconds;

    if (!pl_fraction_read(first, &seconds))
        return PL_ITEM_ALIEN;
    rest = pl_span_trim(rest);
    /* The second is a line of --table. */
    if (pl_span_is(rest, "seconds user") || pl_span_is(rest, "seconds sys") ||
        pl_span_begins(rest, "(+") || pl_span_begins(rest, "(-"))
        return PL_ITEM_NOTHING;
    if (!pl_span_find(rest, "seconds time elapsed") ||
        !pl_number_scale(&seconds, 9, &parser->item.duration_ns) ||
        parser->item.duration_ns >= PL_LATEST_NS)
        return PL_ITEM_ALIEN;
    parser->pass.in_totals = false;
    return PL_ITEM_ELAPSED;
}

/* A further metric of the event above, which carries that event's percentage. */
static bool is_only_metric(struct pl_span line)
{
    const char *remark = pl_span_find(line, "#");
    struct pl_span rest = pl_span_between(line.at, remark ? remark : line.at + line.size);
    struct pl_span label = pl_span_trim(rest), word = take_word(&rest);
    struct pl_item probe = {0};

    return !word.size || (remark && (pl_perf_cpu(&probe, label) || pl_perf_thread(&probe, label) ||
                                     (pl_perf_place(&probe, word) && pl_span_trim(rest).size < 6)));
}

static bool is_time(struct pl_span word)
{
    size_t whole = pl_span_digits(word);

    return whole && word.size == whole + 10 && word.at[whole] == '.';
}

int pl_perf_text(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    struct pl_item *item = &parser->item;
    bool in_use = parser->pass.form == pl_perf_text;
    struct pl_number used;
    struct count count;

    (void)error;
    /* After another form, only its heading brings this one in. */
    if (parser->pass.form && !in_use)
        return PL_ITEM_ALIEN;
    line = pl_span_trim(line);
    struct pl_span whole = line, rest = line, first = take_word(&rest);
    int kind = in_use ? read_foot(parser, line) : PL_ITEM_ALIEN;
    if (kind != PL_ITEM_ALIEN)
        return kind;
    if (is_time(first) && pl_perf_time(item, first))
        line = rest;
    else if (!parser->pass.in_totals)
        return PL_ITEM_ALIEN;
    item->coverage = 1;
    bool has_share = take_share(parser, &line);
    if (in_use && (has_share || item->timed) && pl_span_trim(line).size && is_only_metric(line))
        return has_share ? PL_ITEM_SHARE : PL_ITEM_NOTHING;
    if (!read_place(item, line, &count))
        return in_use && pl_span_find(line, " #") && is_only_metric(line) ? PL_ITEM_NOTHING
                                                                          : PL_ITEM_ALIEN;
    if (parser->lines.unfinished && !has_share && !count.metric.size)
        pl_parser_note(parser, item->line, PL_TOPIC_UNFINISHED,
                       "it has no newline; if the file was cut there, it may lack its end: %.*s",
                       PL_SHOWN(whole));
    if (pl_span_find(count.metric, "CPUs") && pl_fraction_read(take_word(&count.metric), &used))
        item->cpus_used = pl_number_value(&used);
    item->in_cgroup = count.cgroup.size;
    item->cgroup = count.cgroup;
    parser->pass.in_totals &= !item->timed;
    pl_parser_use(parser, pl_perf_text);
    return pl_perf_count(parser, count.value, count.unit, count.event);
}
