/* SPDX-License-Identifier: GPL-2.0-only */
#include "import/parser.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"

void pl_parser_note(struct pl_parser *parser, uint64_t line, enum pl_topic topic,
                    const char *format, ...)
{
    struct pl_pass *pass = &parser->pass;
    va_list arguments;

    if (topic && (pass->topics & 1U << topic))
        return;
    pass->topics |= 1U << topic;
    /* A chatty program must not crowd out what is said only once. */
    size_t kept = pass->kept_notes, room = PL_MOST_NOTES - (topic ? 0 : PL_TOPICS);
    if (kept >= room) {
        if (pass->more_notes < PL_COUNT(parser->noted_lines))
            parser->noted_lines[pass->more_notes] = line;
        pass->more_notes++;
        return;
    }
    char *text = parser->notes[pass->kept_notes++];
    size_t size = (size_t)snprintf(text, sizeof(*parser->notes), "line %" PRIu64 ": ", line);
    va_start(arguments, format);
    vsnprintf(text + size, sizeof(*parser->notes) - size, format, arguments);
    va_end(arguments);
}

void pl_parser_tell(const struct pl_parser *parser, const struct pl_log *log, const char *path)
{
    uint64_t more = parser->pass.more_notes;
    struct pl_buf lines = {0};

    for (size_t i = 0; i < parser->pass.kept_notes; i++)
        pl_log(log, PMULUA_WARNING, "%s: %s", path, parser->notes[i]);
    for (size_t i = 0; i < more && i < PL_COUNT(parser->noted_lines); i++)
        pl_buf_printf(&lines, "%s%" PRIu64, i ? ", " : "", parser->noted_lines[i]);
    if (more && pl_buf_text(&lines))
        pl_log(log, PMULUA_WARNING, "%s: %" PRIu64 " more warnings, for lines %s%s", path, more,
               lines.data, more > PL_COUNT(parser->noted_lines) ? " and later ones" : "");
    pl_buf_free(&lines);
}

int pl_parser_damage(struct pl_parser *parser, const char *why, struct pl_span text)
{
    if (!parser->pass.damaged++ && parser->pass.kept_notes < PL_MOST_NOTES - PL_TOPICS)
        parser->pass.first_damage = parser->pass.kept_notes;
    pl_parser_note(parser, parser->item.line, PL_ANY_TOPIC, "skipped, since %s: %.*s",
                   parser->lines.unfinished ? "the file ends in the middle of it" : why,
                   PL_SHOWN(text));
    return PL_ITEM_HOLE;
}

void pl_parser_learn(struct pl_parser *parser, const struct pl_number *number)
{
    parser->pass.points |= number->mark == '.';
    parser->pass.commas |= number->mark == ',';
}

static bool means_unknown(struct pl_span text)
{
    static const char *const words[] = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"};

    for (size_t i = 0; i < PL_COUNT(words); i++) {
        if (text.size == strlen(words[i]) && !strncasecmp(text.at, words[i], text.size))
            return true;
    }
    return false;
}

void pl_parser_value(struct pl_parser *parser, struct pl_span text, struct pl_cell *cell)
{
    struct pl_number *number = &cell->number;
    struct pl_pass *pass = &parser->pass;

    cell->state = PL_CELL_NUMBER;
    if (!pl_number_read(text, number)) {
        cell->state = means_unknown(pl_span_trim(text)) ? PL_CELL_UNKNOWN : PL_CELL_TEXT;
        return;
    }
    pl_parser_learn(parser, number);
    if (number->exponent > 0 && number->digits)
        pl_parser_note(parser, parser->item.line, PL_TOPIC_ROUNDED,
                       "%.*s has been rounded, as spreadsheets do; the original file is exact",
                       PL_SHOWN(text));
    if (pass->form == pl_json_line)
        pl_number_as_fraction(number);
    if (!number->doubtful)
        return;
    pass->doubts_point |= number->doubtful == '.';
    pass->doubts_comma |= number->doubtful == ',';
    if (!pass->doubt_line) {
        pass->doubt_line = parser->item.line;
        snprintf(pass->doubt, sizeof(pass->doubt), "%.*s", PL_SHOWN(pl_span_trim(text)));
    }
    if (number->doubtful == parser->known.mark)
        pl_number_as_fraction(number);
}

static int hex_byte(struct pl_span text)
{
    static const char digits[] = "0123456789abcdef";

    if (text.size < 4 || !pl_span_begins(text, "\\x"))
        return 0;
    size_t high = (size_t)(strchrnul(digits, text.at[2]) - digits),
           low = (size_t)(strchrnul(digits, text.at[3]) - digits);
    return high < 16 && low < 16 ? (int)(high * 16 + low) : 0;
}

struct pl_span pl_name_restore(struct pl_buf *room, struct pl_span name, bool guarded,
                               const char *escaped)
{
    struct pl_buf plain = {0}, again = {0};

    if (guarded && name.size > 1 && name.at[0] == '\'' && strchr("=+-@\t\r", name.at[1]))
        name = pl_span_from(name, 1);
    if (!escaped || !pl_span_find(name, "\\x"))
        return name;
    for (size_t i = 0; i < name.size; i++) {
        int byte = hex_byte(pl_span_from(name, i));
        bool undone = byte >= 0x80 ||
                      (*escaped && byte && (byte < ' ' || byte == 0x7f || strchr(escaped, byte)));

        pl_buf_char(&plain, (char)(undone ? byte : name.at[i]));
        i += undone ? 3 : 0;
    }
    /* JSON never has the bytes of a sound character so: those four letters were the name's own. */
    if (pl_buf_text(&plain) && !*escaped)
        pl_escape_utf8(&again, plain.data);
    bool safe = !plain.failed &&
                (*escaped || pl_span_equals((struct pl_span){again.data, again.size}, name));
    pl_buf_free(&again);
    pl_buf_free(safe ? room : &plain);
    if (!safe)
        return name;
    *room = plain;
    return (struct pl_span){room->data, room->size};
}

static void clear_item(struct pl_item *item)
{
    *item = (struct pl_item){.line = item->line,
                             .offset = item->offset,
                             .per = PL_PER_TOTAL,
                             .pid = -1,
                             .tid = -1,
                             .cpu = -1,
                             .coverage = NAN};
}

static int try_form(struct pl_parser *parser, pl_form_fn *form, struct pl_span line,
                    struct pl_error *error)
{
    clear_item(&parser->item);
    return form(parser, line, error);
}

static int try_forms(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    pl_form_fn *const forms[] = {parser->pass.form, pl_perf_remark,    pl_json_line,
                                 pl_own_header,     pl_perf_csv_sniff, pl_perf_text};
    int kind = PL_ITEM_ALIEN;

    for (size_t i = !forms[0]; kind == PL_ITEM_ALIEN && i < PL_COUNT(forms); i++)
        kind = try_form(parser, forms[i], line, error);
    return kind;
}

/* Where perf's padded time follows what the program left without a newline; or NULL. */
static const char *find_glued(struct pl_span line)
{
    for (size_t i = 1; i + 10 < line.size; i++) {
        if (line.at[i] != '.' || pl_span_digits(pl_span_from(line, i + 1)) != 9)
            continue;
        size_t start = i;
        while (start && pl_is_digit(line.at[start - 1]))
            start--;
        if (start < i && start && pl_is_blank(line.at[start - 1]))
            return line.at + start;
    }
    return pl_span_find(line, "{\"interval\"");
}

static bool may_be_data(struct pl_span line)
{
    for (size_t i = 0; i < line.size; i++) {
        if (pl_is_digit(line.at[i]))
            return true;
    }
    return pl_span_find(line, "<not ");
}

static int give_up(struct pl_parser *parser, struct pl_span line)
{
    struct pl_item probe = {0};
    size_t digits = pl_span_digits(line);

    parser->pass.bracketed |= pl_span_is(line, "{") || pl_span_begins(line, "[{");
    if (!may_be_data(line) && !(parser->lines.unfinished && pl_span_begins(line, "{")))
        return PL_ITEM_NOTHING;
    parser->pass.headless += !parser->pass.header_count;
    if (pl_span_begins(line, "{\"type\":\"row") || pl_span_begins(line, "{\"interval\"") ||
        (line.size >= digits + 10 && pl_perf_time(&probe, (struct pl_span){line.at, digits + 10})))
        return pl_parser_damage(parser, "it is not a whole line of counts", line);
    pl_parser_note(parser, parser->item.line, PL_ANY_TOPIC, "skipped, since it is not a row: %.*s",
                   PL_SHOWN(line));
    return PL_ITEM_NOTHING;
}

static int take_line(struct pl_parser *parser, struct pl_span line, struct pl_error *error)
{
    if (!pl_span_trim(line).size)
        return PL_ITEM_NOTHING;
    if (memchr(line.at, 0, line.size)) {
        clear_item(&parser->item);
        return pl_parser_damage(parser, "it holds NUL bytes", line);
    }
    int kind = try_forms(parser, line, error);
    if (kind != PL_ITEM_ALIEN)
        return kind;
    line = pl_span_trim(line);
    const char *glued = find_glued(line);
    if (glued && parser->pass.form != pl_own_csv)
        kind = try_forms(parser, pl_span_between(glued, line.at + line.size), error);
    /* What is cut off must not have been a row itself. */
    if (kind > PL_ITEM_NOTHING && glued && may_be_data(pl_span_between(line.at, glued)))
        pl_parser_note(parser, parser->item.line, PL_ANY_TOPIC, "skipped its start: %.*s",
                       PL_SHOWN(pl_span_between(line.at, glued)));
    /* A spreadsheet that took the whole line for one cell has quoted it. */
    if (kind == PL_ITEM_ALIEN && line.size > 2 && line.at[0] == '"' &&
        pl_fields_cut_csv(&parser->fields, line, pl_span_of(",")) && parser->fields.count == 1) {
        pl_buf_clear(&parser->whole);
        pl_buf_add(&parser->whole, parser->fields.values->at, parser->fields.values->size);
        if (pl_buf_text(&parser->whole))
            kind = try_forms(parser, pl_span_of(parser->whole.data), error);
    }
    return kind == PL_ITEM_ALIEN ? give_up(parser, line) : kind;
}

/* Gives the kind of the next line's item, or 0 at the end. */
static int step(struct pl_parser *parser, struct pl_error *error)
{
    struct pl_span line;
    int status = pl_lines_next(&parser->lines, &line, error);

    if (status <= 0)
        return status;
    parser->item.line = parser->lines.number;
    parser->item.offset = parser->lines.offset;
    int kind = take_line(parser, line, error);
    if (parser->fields.unescaped.failed || parser->name.failed || parser->event.failed ||
        parser->cgroup.failed || parser->whole.failed)
        return pl_no_memory(error);
    return kind;
}

int pl_parser_next(struct pl_parser *parser, struct pl_error *error)
{
    int kind;

    while ((kind = step(parser, error)) == PL_ITEM_NOTHING)
        continue;
    if (kind <= 0)
        return kind;
    parser->item.kind = (enum pl_item_kind)kind;
    /* A field may have been tried as a time, and been something else. */
    if (kind == PL_ITEM_COUNT && !parser->item.timed)
        parser->item.end_ns = 0;
    parser->pass.rows += kind == PL_ITEM_ROW || kind == PL_ITEM_COUNT;
    return 1;
}

int pl_parser_rewind(struct pl_parser *parser, struct pl_error *error)
{
    int status = 0;

    parser->pass = (struct pl_pass){0};
    if (parser->known.header_offset) {
        pl_lines_seek(&parser->lines, parser->known.header_offset, 1);
        status = step(parser, error);
    }
    pl_lines_seek(&parser->lines, 0, 1);
    return status < 0 ? status : 0;
}

static int refuse_empty(const struct pl_parser *parser, struct pl_error *error)
{
    const struct pl_pass *pass = &parser->pass;

    if (pass->bracketed && !pass->rows)
        return pl_fail(error, EINVAL,
                       "its JSON objects do not have a line each; use jq -c . FILE, or jq -c '.[]' "
                       "FILE for an array");
    if (pass->kept_notes && (pass->damaged || pass->form))
        return pl_fail(error, EINVAL, "%s rows cannot be read; %s", pass->rows ? "most" : "its",
                       parser->notes[pass->first_damage]);
    if (pass->form || !parser->lines.size)
        return pl_fail(error, EINVAL, "it has no rows");
    return pl_fail(error, EINVAL,
                   "it is not a recording, pmulua's CSV with its header, JSON Lines with an object "
                   "on each line, or perf stat's counts, which go to stderr or to -o FILE%s%s",
                   pass->kept_notes ? "; " : "", pass->kept_notes ? parser->notes[0] : "");
}

int pl_parser_finish(struct pl_parser *parser, struct pl_error *error)
{
    const struct pl_pass *pass = &parser->pass;
    char mark = (char)(pass->points == pass->commas ? 0 : pass->points ? '.' : ',');

    /* What came before the header may have been rows. */
    if (pass->header_offset && !parser->known.header_offset && pass->headless &&
        pass->shapes == 1) {
        parser->known.header_offset = pass->header_offset;
        return PL_AGAIN;
    }
    if (!pass->rows || pass->damaged > pass->rows)
        return refuse_empty(parser, error);
    if (!pass->doubt_line || parser->known.mark)
        return 0;
    /* perf itself never writes three places. */
    if (!mark && !pass->points && pass->form != pl_own_csv)
        return 0;
    if (!mark)
        return pl_fail(error, EINVAL,
                       "line %" PRIu64 ": %s may be a fraction or thousands, and the file's other "
                       "numbers do not tell; save it without thousands separators, and with one "
                       "decimal mark",
                       pass->doubt_line, pass->doubt);
    parser->known.mark = mark;
    return (mark == '.' ? pass->doubts_point : pass->doubts_comma) ? PL_AGAIN : 0;
}

void pl_parser_clear(struct pl_parser *parser)
{
    pl_lines_close(&parser->lines);
    pl_buf_free(&parser->fields.unescaped);
    pl_buf_free(&parser->name);
    pl_buf_free(&parser->event);
    pl_buf_free(&parser->cgroup);
    pl_buf_free(&parser->whole);
    pl_buf_free(&parser->header_text);
}
