/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/escape.h"

enum {
    SUBJECT_BYTES = 40
};

static bool is_alnum(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

/* The length of the well-formed UTF-8 character at text, or 0. */
static size_t decode_utf8(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)text;

    *code = at[0];
    if (at[0] < 0x80)
        return 1;
    if (at[0] < 0xc0 || at[0] > 0xf4)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
        return 0;
    return length;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
           /* Line separators and changes of writing direction can forge a line too. */
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static void escape_bytes(struct pl_buf *out, const char *text, bool controls)
{
    while (*text) {
        uint32_t code;
        size_t length = decode_utf8(text, &code);

        if (length && !(controls && is_control(code))) {
            pl_buf_add(out, text, length);
            text += length;
        } else {
            pl_buf_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

void pl_escape_terminal(struct pl_buf *out, const char *text)
{
    escape_bytes(out, text, true);
}

void pl_escape_utf8(struct pl_buf *out, const char *text)
{
    escape_bytes(out, text, false);
}

bool pl_is_utf8(const char *text)
{
    uint32_t code;

    for (size_t length; *text && (length = decode_utf8(text, &code));)
        text += length;
    return !*text;
}

void pl_escape_json(struct pl_buf *out, const char *text)
{
    const char *start = text;

    /* Most names need nothing, and each row of JSON Lines has several. */
    while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
        text++;
    pl_buf_char(out, '"');
    pl_buf_add(out, start, (size_t)(text - start));
    while (*text) {
        uint32_t code;
        size_t length = decode_utf8(text, &code);

        if (!length) {
            pl_buf_printf(out, "\\\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (code == '"' || code == '\\')
            pl_buf_char(out, '\\');
        if (is_control(code))
            pl_buf_printf(out, "\\u%04x", code);
        else
            pl_buf_add(out, text, length);
        text += length;
    }
    pl_buf_char(out, '"');
}

void pl_escape_csv(struct pl_buf *out, const char *text)
{
    bool quoted = text[strcspn(text, ",\"\r\n")] != '\0';

    if (quoted)
        pl_buf_char(out, '"');
    if (text[0] && strchr("=+-@\t\r", text[0]))
        pl_buf_char(out, '\'');
    if (!quoted) {
        pl_buf_str(out, text);
        return;
    }
    for (; *text; text++) {
        if (*text == '"')
            pl_buf_char(out, '"');
        pl_buf_char(out, *text);
    }
    pl_buf_char(out, '"');
}

bool pl_escape_series(struct pl_buf *out, const char *text)
{
    bool changed = false;

    for (; *text; text++) {
        bool plain = is_alnum(*text) || *text == '_' || *text == '-';

        pl_buf_add(out, plain ? text : "_", 1);
        changed |= !plain;
    }
    return changed;
}

void pl_escape_subject(struct pl_buf *out, const char *text)
{
    size_t start = out->size;
    bool changed = pl_escape_series(out, text) || !*text;
    uint32_t hash = 2166136261U; /* FNV-1a */

    if (out->size - start > SUBJECT_BYTES) {
        out->size = start + SUBJECT_BYTES;
        changed = true;
    }
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    if (changed)
        pl_buf_printf(out, "-%08x", hash);
}

char *pl_escape_field(const char *text)
{
    char *field = strdup(text);

    for (char *at = field; at && *at; at++) {
        if (!is_alnum(*at))
            *at = '_';
    }
    return field;
}
