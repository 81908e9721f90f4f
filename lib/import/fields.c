/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Jansson is not used here. perf's JSON is often not valid: it escapes nothing, and writes decimal
 * commas in some locales. A double would also round counts, and a tree for each line is slow.
 */
#include "import/fields.h"

/* Unescaping never lengthens, so with this much room no field moves. */
static bool begin(struct pl_line_fields *fields, struct pl_span line)
{
    fields->count = fields->unescaped.size = 0;
    fields->open = fields->crowded = false;
    return fields->unescaped.capacity > line.size || pl_buf_grow(&fields->unescaped, line.size + 1);
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && pl_is_blank(*at))
        at++;
    return at;
}

static const char *find_separator(const char *at, const char *end, struct pl_span separator)
{
    for (; at < end; at++) {
        if (*at == separator.at[0] &&
            (separator.size == 1 || pl_span_starts(pl_span_between(at, end), separator)))
            break;
    }
    return at;
}

/* Gives the end of the field, or NULL if the quotes are only a part of it. */
static const char *take_quoted(struct pl_line_fields *fields, const char *at, const char *end,
                               struct pl_span separator, struct pl_span *value)
{
    char *start = fields->unescaped.data + fields->unescaped.size, *to = start;

    for (at++; at < end && (*at != '"' || (at + 1 < end && at[1] == '"')); at++) {
        at += *at == '"';
        *to++ = *at;
    }
    if (at == end) {
        fields->open = true;
        return NULL;
    }
    const char *stop = find_separator(++at, end, separator);
    if (skip_blanks(at, stop) != stop)
        return NULL;
    *value = pl_span_between(start, to);
    fields->unescaped.size += value->size;
    return stop;
}

bool pl_fields_cut_csv(struct pl_line_fields *fields, struct pl_span line, struct pl_span separator)
{
    const char *at = line.at, *end = at + line.size;

    if (!begin(fields, line))
        return false;
    while (fields->count < PL_MOST_FIELDS) {
        struct pl_span *value = &fields->values[fields->count++];
        const char *first = at, *stop = NULL;

        while (first < end && *first == ' ' && separator.at[0] != ' ')
            first++;
        if (first < end && *first == '"')
            stop = take_quoted(fields, first, end, separator, value);
        if (!stop) {
            /* Under -x ' ', these hold the separator. */
            bool absent = pl_span_begins(pl_span_between(at, end), "<not ");

            stop = find_separator(absent ? at + strlen("<not ") : at, end, separator);
            *value = pl_span_between(at, stop);
        }
        if (stop == end)
            return true;
        at = stop + separator.size;
    }
    return fields->crowded = true;
}

static bool read_hex(const char *at, const char *end, uint32_t *code)
{
    *code = 0;
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return false;
    for (int i = 2; i < 6; i++) {
        char letter = (char)(at[i] | 0x20);

        if (!pl_is_digit(at[i]) && (letter < 'a' || letter > 'f'))
            return false;
        *code = *code * 16 + (uint32_t)(pl_is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return *code != 0;
}

static char *put_utf8(char *to, uint32_t code)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *to++ = (char)(leads[more] | code >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return to;
}

/* A backslash that starts no escape is perf's, and stays. */
static struct pl_span unescape(struct pl_line_fields *fields, const char *at, const char *end)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    char *start = fields->unescaped.data + fields->unescaped.size, *to = start;

    while (at < end) {
        const char *letter = *at == '\\' && at + 1 < end && at[1] ? strchr(letters, at[1]) : NULL;
        uint32_t code, low;

        if (letter) {
            *to++ = meanings[letter - letters];
            at += 2;
        } else if (read_hex(at, end, &code)) {
            at += 6;
            if (code >> 10 == 0x36 && read_hex(at, end, &low) && low >> 10 == 0x37) {
                code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
                at += 6;
            }
            to = put_utf8(to, code);
        } else {
            *to++ = *at++;
        }
    }
    fields->unescaped.size += (size_t)(to - start);
    return pl_span_between(start, to);
}

/* It ends at a quote that one of `followers` comes after. Gives that place, or NULL. */
static const char *take_string(struct pl_line_fields *fields, const char *at, const char *end,
                               const char followers[2], struct pl_span *text)
{
    const char *start = ++at;
    bool escapes = false;

    for (; at < end; at++) {
        if (*at == '\\' && at + 1 < end) {
            escapes = true;
            at++;
        } else if (*at == '"') {
            const char *next = skip_blanks(at + 1, end);

            if (next == end || (*next != followers[0] && *next != followers[1]))
                continue;
            *text = escapes ? unescape(fields, start, at) : pl_span_between(start, at);
            return next;
        }
    }
    return NULL;
}

/* A number or a word. null is empty. */
static const char *take_bare(const char *at, const char *end, struct pl_span *text)
{
    const char *start = at;

    while (at < end && *at != '}' && (*at != ',' || (at + 1 < end && pl_is_digit(at[1]))))
        at++;
    *text = pl_span_trim(pl_span_between(start, at));
    if (pl_span_is(*text, "null"))
        text->size = 0;
    return at < end && *start != '{' && *start != '[' ? at : NULL;
}

bool pl_fields_cut_json(struct pl_line_fields *fields, struct pl_span line)
{
    const char *end = line.at + line.size, *at = skip_blanks(line.at, end);

    /* The lines may have been made into an array. */
    if (at < end && *at == '[')
        at = skip_blanks(at + 1, end);
    if (!begin(fields, line) || at == end || *at != '{')
        return false;
    while (*at != '}') {
        at = skip_blanks(at + 1, end);
        if (at < end && *at == '}')
            break;
        fields->crowded = fields->count == PL_MOST_FIELDS;
        if (at == end || *at != '"' || fields->crowded ||
            !(at = take_string(fields, at, end, "::", &fields->keys[fields->count])))
            return false;
        struct pl_span *value = &fields->values[fields->count++];
        at = skip_blanks(at + 1, end);
        at = at < end && *at == '"' ? take_string(fields, at, end, ",}", value)
                                    : take_bare(at, end, value);
        if (!at)
            return false;
    }
    for (at++; at < end && (*at == ',' || *at == ']' || pl_is_blank(*at));)
        at++;
    return at == end;
}
