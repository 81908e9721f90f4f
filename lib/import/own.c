/* SPDX-License-Identifier: GPL-2.0-only */
/* The lines of our own CSV and JSON Lines. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <sys/param.h>

#include "base/clock.h"
#include "import/parser.h"

enum {
    FORMAT_VERSION = 1,
    LONGEST_NAME = 4096
};

static enum pl_role role_of(struct pl_span name, bool any_case)
{
    return pl_role_of(name.at, name.size, any_case);
}

static bool read_flags(struct pl_span text, unsigned *flags)
{
    static const char *const names[] = {"late", "lost", "partial", "exit"};

    for (text = pl_span_trim(text); text.size;) {
        size_t size = 0, i = 0;

        while (size < text.size && !strchr("|,; ", text.at[size]))
            size++;
        while (i < PL_COUNT(names) &&
               (size != strlen(names[i]) || strncasecmp(text.at, names[i], size)))
            i++;
        if (i == PL_COUNT(names) && size)
            return false;
        *flags |= size ? 1U << i : 0;
        text = pl_span_from(text, MIN(size + 1, text.size));
    }
    return true;
}

static bool read_id(struct pl_span text, int *id)
{
    uint64_t value;

    if (!pl_span_trim(text).size)
        return true;
    if (!pl_whole_read(text, &value) || value > INT_MAX)
        return false;
    *id = (int)value;
    return true;
}

static bool read_coverage(struct pl_parser *parser, struct pl_span text)
{
    struct pl_number number;

    text = pl_span_trim(text);
    if (!text.size)
        return true;
    bool percent = text.at[text.size - 1] == '%';
    if (!pl_fraction_read((struct pl_span){text.at, text.size - percent}, &number))
        return false;
    pl_parser_learn(parser, &number);
    parser->item.coverage = pl_number_value(&number) / (percent ? 100 : 1);
    return parser->item.coverage <= 1;
}

/* Gives 1, 0 if it has no time, or PL_AGAIN. */
static int read_times(struct pl_parser *parser, const struct pl_span *parts)
{
    struct pl_item *item = &parser->item;
    struct pl_number time, mono;
    bool has_time = pl_fraction_read(parts[PL_ROLE_TIME], &time) &&
                    pl_number_scale(&time, 9, &item->unix_ns) && item->unix_ns < PL_LATEST_NS;

    if (has_time)
        pl_parser_learn(parser, &time);
    else
        item->unix_ns = 0;
    if (!parts[PL_ROLE_MONO].at || parser->known.by_unix) {
        item->end_ns = item->unix_ns;
        item->precision = has_time ? time.exponent + 9 : 0;
        return has_time;
    }
    if (!pl_number_read(parts[PL_ROLE_MONO], &mono) || pl_number_places(&mono) ||
        !pl_number_scale(&mono, 0, &item->end_ns))
        return 0;
    item->precision = mono.exponent;
    if (mono.exponent > 3 && has_time && time.exponent + 9 < mono.exponent) {
        parser->known.by_unix = true;
        return PL_AGAIN;
    }
    if (!has_time && parts[PL_ROLE_TIME].at)
        pl_parser_note(parser, item->line, PL_TOPIC_TIME,
                       "the time \"%.*s\" is not Unix seconds, so mono_ns stands in for it",
                       PL_SHOWN(parts[PL_ROLE_TIME]));
    return 1;
}

static enum pl_per per_of(const struct pl_span *parts)
{
    return parts[PL_ROLE_TID].at      ? PL_PER_THREAD
           : parts[PL_ROLE_PID].at    ? PL_PER_PROCESS
           : parts[PL_ROLE_NAME].at   ? PL_PER_NAME
           : parts[PL_ROLE_CGROUP].at ? PL_PER_CGROUP
           : parts[PL_ROLE_CPU].at    ? PL_PER_CPU
                                      : PL_PER_TOTAL;
}

/* Of the fields, with these names and the parser's roles. */
static int read_row(struct pl_parser *parser, const struct pl_span *names, size_t count,
                    struct pl_span line)
{
    struct pl_span parts[PL_ROLE_NONE + 1] = {0};
    struct pl_item *item = &parser->item;
    bool is_csv = names == parser->header;

    for (size_t i = 0; i < count; i++)
        parts[parser->roles[i]] = pl_field_at(&parser->fields, i);
    if (!pl_whole_read(parts[PL_ROLE_DURATION], &item->duration_ns))
        return PL_ITEM_ALIEN;
    int status = read_times(parser, parts);
    if (status < 0)
        return status;
    if (!status || item->end_ns >= PL_LATEST_NS || item->duration_ns > item->end_ns)
        return pl_parser_damage(parser, "its time or mono_ns is not a time", line);
    if (!item->duration_ns)
        return pl_parser_damage(parser, "its duration_ns is 0, so it has no rate", line);
    if (!read_coverage(parser, parts[PL_ROLE_COVERAGE]))
        return pl_parser_damage(parser, "its coverage is not from 0 to 1", line);
    if (!read_flags(parts[PL_ROLE_FLAGS], &item->flags))
        return pl_parser_damage(parser, "its flags are not late, lost, partial or exit", line);
    if (!read_id(parts[PL_ROLE_PID], &item->pid) || !read_id(parts[PL_ROLE_TID], &item->tid) ||
        !read_id(parts[PL_ROLE_CPU], &item->cpu))
        return pl_parser_damage(parser, "its pid, tid or cpu is not a number", line);
    for (enum pl_role role = PL_ROLE_NAME; is_csv && parser->pass.padded && role <= PL_ROLE_WATCH;
         role++)
        parts[role] = pl_span_trim(parts[role]);
    for (size_t i = 0; (item->flags & PL_EXIT) && i < line.size; i++)
        item->hash = item->hash * 131 + (unsigned char)line.at[i];
    item->timed = true;
    item->per = per_of(parts);
    item->watch = parts[PL_ROLE_WATCH];
    item->name = pl_name_restore(&parser->name,
                                 parts[parts[PL_ROLE_NAME].at ? PL_ROLE_NAME : PL_ROLE_CGROUP],
                                 is_csv, is_csv ? NULL : "");
    for (size_t i = 0; i < count; i++) {
        if (parser->roles[i] != PL_ROLE_VALUE)
            continue;
        struct pl_cell *cell = &parser->cells[item->count++];
        cell->name = names[i];
        cell->unit = pl_span_of("");
        pl_parser_value(parser, pl_field_at(&parser->fields, i), cell);
    }
    return PL_ITEM_ROW;
}

/* A name may hold a newline. Gives 1 if the line has grown. */
static int close_quotes(struct pl_parser *parser, struct pl_span *line, struct pl_error *error)
{
    struct pl_span separator = pl_span_of(parser->pass.separator);
    size_t size = line->size;
    int status = 1;

    while (status > 0 && parser->fields.open && line->size - size < LONGEST_NAME &&
           (status = pl_lines_extend(&parser->lines, line, error)) > 0)
        pl_fields_cut_csv(&parser->fields, *line, separator);
    if (status < 0 || !parser->fields.open)
        return status;
    pl_lines_seek(&parser->lines, parser->item.offset, parser->item.line);
    return MIN(pl_lines_next(&parser->lines, line, error), 0);
}

static bool is_open_in_name(const struct pl_parser *parser)
{
    const struct pl_line_fields *fields = &parser->fields;

    for (size_t i = 0; fields->open && i < MIN(fields->count, parser->pass.header_count); i++) {
        if (pl_span_begins(fields->values[i], "\""))
            return parser->roles[i] == PL_ROLE_NAME || parser->roles[i] == PL_ROLE_CGROUP;
    }
    return false;
}

/* Whether the line has a row's times, or is a cut one that may have had. */
static bool starts_as_row(const struct pl_parser *parser)
{
    struct pl_number number;

    for (size_t i = 0; i < parser->pass.header_count; i++) {
        if (parser->roles[i] <= PL_ROLE_MONO &&
            pl_number_read(pl_field_at(&parser->fields, i), &number) &&
            (parser->fields.count > 2 || parser->lines.unfinished))
            return true;
    }
    return false;
}

int pl_own_csv(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    const struct pl_line_fields *fields = &parser->fields;
    size_t wanted = parser->pass.header_count;

    if (!pl_fields_cut_csv(&parser->fields, line, pl_span_of(parser->pass.separator)))
        return pl_no_memory(error);
    if (is_open_in_name(parser)) {
        int status = close_quotes(parser, &line, error);

        if (status <= 0)
            return status ? status : pl_parser_damage(parser, "a quote is not closed", line);
    }
    size_t count = fields->count;
    while (count > wanted && !pl_span_trim(fields->values[count - 1]).size)
        count--;
    const char *why = count <= wanted ? NULL
                                      : "it has more cells than the header, as when numbers have "
                                        "commas but no quotes";
    for (size_t i = count; i < wanted; i++) {
        if (parser->roles[i] < PL_ROLE_VALUE || parser->lines.unfinished)
            why = "it has fewer cells than the header";
    }
    int kind = why ? PL_ITEM_ALIEN : read_row(parser, parser->header, wanted, line);
    if (kind == PL_ITEM_ALIEN && starts_as_row(parser))
        return pl_parser_damage(parser, why ? why : "its duration_ns is not a number", line);
    if (kind == PL_ITEM_ROW && count < wanted && parser->roles[count] == PL_ROLE_VALUE)
        pl_parser_note(parser, parser->item.line, PL_ANY_TOPIC,
                       "it has fewer cells than the header; the last ones are taken as unknown");
    if (kind == PL_ITEM_ROW && parser->lines.unfinished)
        pl_parser_note(parser, parser->item.line, PL_TOPIC_UNFINISHED,
                       "it has no newline; if the file was cut there, its last value is wrong");
    return kind;
}

static int check_header(struct pl_parser *parser, const size_t *uses, struct pl_error *error)
{
    for (enum pl_role role = 0; role < PL_ROLE_VALUE; role++) {
        if (uses[role] > 1)
            return pl_refuse(parser, error, "the header has %s twice; rename or remove one",
                             pl_role_name(role));
    }
    if (parser->fields.crowded)
        return pl_refuse(parser, error, "there are more than the limit of %d columns",
                         PL_MAX_EVENTS);
    if (uses[PL_ROLE_PID] && !uses[PL_ROLE_NAME])
        pl_parser_note(parser, parser->item.line, PL_ANY_TOPIC,
                       "the header has no name, so no process can be chosen by its name");
    if (uses[PL_ROLE_DURATION])
        return 0;
    for (size_t i = 0; i < parser->fields.count; i++) {
        if (pl_span_is(parser->fields.values[i], "alert"))
            return pl_refuse(parser, error, "these are alerts; give the file of the watch's rows");
    }
    return pl_refuse(parser, error,
                     "the header has no duration_ns, which rows need for their "
                     "rates; give the file with all its columns");
}

static int keep_header(struct pl_parser *parser, char separator, struct pl_error *error)
{
    const struct pl_line_fields *fields = &parser->fields;
    struct pl_pass *pass = &parser->pass;
    struct pl_buf text = {0};
    size_t count = fields->count;

    while (!pl_span_trim(fields->values[count - 1]).size)
        count--;
    for (size_t i = 0; i < count; i++) {
        struct pl_span name = pl_name_restore(NULL, pl_span_trim(fields->values[i]), true, NULL);

        pl_buf_add(&text, name.at, name.size);
        pl_buf_char(&text, 0);
    }
    if (text.failed) {
        pl_buf_free(&text);
        return pl_no_memory(error);
    }
    bool same =
        pass->form == pl_own_csv &&
        pl_span_equals((struct pl_span){text.data, text.size},
                       (struct pl_span){parser->header_text.data, parser->header_text.size});
    pl_buf_free(&parser->header_text);
    parser->header_text = text;
    for (size_t i = 0, at = 0; i < count; at += parser->header[i++].size + 1) {
        parser->header[i] = pl_span_of(text.data + at);
        /* pandas calls its index so. */
        parser->roles[i] = pl_span_begins(parser->header[i], "Unnamed: ")
                               ? PL_ROLE_NONE
                               : role_of(parser->header[i], true);
    }
    snprintf(pass->separator, sizeof(pass->separator), "%c", separator);
    pass->header_count = count;
    pass->padded = fields->values[1].size != pl_span_trim(fields->values[1]).size;
    pass->header_offset = parser->item.offset;
    pass->form = pl_own_csv;
    pass->shapes += !same;
    parser->clocks = (struct pl_clocks){0};
    return same ? PL_ITEM_NOTHING : PL_ITEM_START;
}

int pl_own_header(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    if (!pl_span_find(line, "_ns") && !pl_span_find(line, "_NS") && !pl_span_find(line, "_Ns"))
        return PL_ITEM_ALIEN;
    for (const char *separator = ",;\t|:~^"; *separator; separator++) {
        size_t uses[PL_ROLE_NONE + 1] = {0};

        if (!pl_fields_cut_csv(&parser->fields, line, (struct pl_span){separator, 1}))
            return pl_no_memory(error);
        for (size_t i = 0; i < parser->fields.count; i++)
            uses[role_of(pl_span_trim(parser->fields.values[i]), true)]++;
        if (!!uses[PL_ROLE_TIME] + !!uses[PL_ROLE_MONO] + !!uses[PL_ROLE_DURATION] < 2)
            continue;
        int status = check_header(parser, uses, error);
        return status < 0 ? status : keep_header(parser, *separator, error);
    }
    return PL_ITEM_ALIEN;
}

static struct pl_span member(const struct pl_parser *parser, const char *key)
{
    for (size_t i = 0; i < parser->fields.count; i++) {
        if (pl_span_is(parser->fields.keys[i], key))
            return parser->fields.values[i];
    }
    return (struct pl_span){"", 0};
}

static uint64_t whole_member(const struct pl_parser *parser, const char *key)
{
    uint64_t value;

    return pl_whole_read(member(parser, key), &value) ? value : 0;
}

static int read_start(struct pl_parser *parser, struct pl_error *error)
{
    uint64_t version = whole_member(parser, "version");

    if (version > FORMAT_VERSION)
        return pl_refuse(parser, error,
                         "this is version %.*s of JSON Lines, and this pmulua reads "
                         "version %d; use a newer one",
                         PL_SHOWN(member(parser, "version")), FORMAT_VERSION);
    parser->clocks =
        (struct pl_clocks){whole_member(parser, "realtime_ns"), whole_member(parser, "mono_ns"),
                           whole_member(parser, "mono_raw_ns"), whole_member(parser, "boot_ns"),
                           whole_member(parser, "tsc"),         ""};
    snprintf(parser->clocks.boot_id, sizeof(parser->clocks.boot_id), "%.*s",
             PL_SHOWN(member(parser, "boot_id")));
    return version ? PL_ITEM_START : PL_ITEM_ALIEN;
}

static int read_mark(struct pl_parser *parser)
{
    struct pl_span parts[PL_ROLE_VALUE] = {member(parser, "time"), member(parser, "mono_ns")};
    int status = read_times(parser, parts);

    parser->item.name = pl_name_restore(&parser->name, member(parser, "name"), false, "");
    return status > 0 ? PL_ITEM_MARK : status;
}

int pl_own_json(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    const struct pl_line_fields *fields = &parser->fields;
    struct pl_span type = member(parser, "type");

    /* A filter may have left only some of a row's members. */
    if (pl_span_is(type, "row") || (!type.size && member(parser, "duration_ns").size)) {
        pl_parser_use(parser, pl_json_line);
        for (size_t i = 0; i < fields->count; i++)
            parser->roles[i] = role_of(fields->keys[i], false);
        int kind = read_row(parser, fields->keys, fields->count, line);
        return kind ? kind : pl_parser_damage(parser, "it has no duration_ns", line);
    }
    if (pl_span_is(type, "start"))
        return read_start(parser, error);
    if (pl_span_is(type, "mark"))
        return read_mark(parser);
    if (pl_span_is(type, "lost") && whole_member(parser, "rows")) {
        pl_parser_note(parser, parser->item.line, PL_ANY_TOPIC,
                       "the subscriber lost %.*s rows here", PL_SHOWN(member(parser, "rows")));
        return PL_ITEM_HOLE;
    }
    if (!pl_span_is(type, "alert") && !pl_span_is(type, "lost"))
        return PL_ITEM_ALIEN;
    pl_parser_use(parser, pl_json_line);
    return PL_ITEM_NOTHING;
}
