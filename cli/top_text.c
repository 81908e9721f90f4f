/* SPDX-License-Identifier: GPL-2.0-only */
#include "top_text.h"

#include <stdio.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/escape.h"

enum {
    LONGEST_TITLE = 30
};

int top_value_width(enum top_kind kind, enum top_span span)
{
    return span == TOP_TOTAL && (kind == TOP_CPU || kind == TOP_COUNT) ? 7 : 6;
}

/* Three digits and a power of a thousand. */
static void abbreviate(struct top_text *out, double value)
{
    const char *unit = "kMGTPE";

    for (value /= 1000; fabs(value) >= 999.5 && unit[1]; unit++)
        value /= 1000;
    double size = fabs(value);
    if (size >= 999.5) {
        snprintf(out->text, sizeof(out->text), "%shuge", value < 0 ? "-" : "");
        return;
    }
    snprintf(out->text, sizeof(out->text), "%.*f%c",
             size < 9.995   ? 2
             : size < 99.95 ? 1
                            : 0,
             value, *unit);
}

struct top_text top_value_text(double value, enum top_kind kind, enum top_span span)
{
    bool is_total = span == TOP_TOTAL && (kind == TOP_CPU || kind == TOP_COUNT);
    bool is_count = kind == TOP_COUNT || kind == TOP_LEVEL;
    double size = fabs(value);
    bool is_whole = size > 0.5 && fabs(size - round(size)) < 0.05;
    struct top_text out;
    int decimals = kind == TOP_METRIC || is_total ? 2 : 1;

    if ((is_count && (size >= 9.95 || is_whole)) || size >= (kind == TOP_METRIC ? 99.995 : 9999.9))
        decimals = 0;
    if (!isfinite(value) || value == 0)
        snprintf(out.text, sizeof(out.text), "%s", isnan(value) ? "?" : value == 0 ? "0" : "-");
    else if (size >= (is_total ? 9999999.5 : is_count ? 9999.5 : 99999.5))
        abbreviate(&out, value);
    else if (size < 0.5 * pow(10, -decimals))
        snprintf(out.text, sizeof(out.text), "%s%.*f", value < 0 ? ">-" : "<", decimals,
                 pow(10, -decimals));
    else
        snprintf(out.text, sizeof(out.text), "%.*f", decimals, value);
    return out;
}

struct top_text top_title(const struct top_column *column, enum top_span span)
{
    struct top_text out;

    snprintf(out.text, sizeof(out.text), "%.*s%s", LONGEST_TITLE,
             column->kind == TOP_CPU && span == TOP_TOTAL ? "SECONDS" : column->title,
             column->kind == TOP_COUNT && span == TOP_NOW ? "/s" : "");
    return out;
}

const char *top_flag_text(unsigned flags)
{
    return flags & PL_LOST      ? "lost"
           : flags & PL_PARTIAL ? "part"
           : flags & PL_LATE    ? "late"
           : flags & PL_EXIT    ? "exit"
                                : "";
}

const char *top_spark(double value, double peak, bool utf8)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[] = {"_", ".", ":", "-", "=", "+", "*", "#"};

    if (isnan(value))
        return "?";
    if (value <= 0 || peak <= 0)
        return " ";
    return (utf8 ? blocks : plain)[(int)fmin(fmax(ceil(value / peak * 8) - 1, 0), 7)];
}

/* A character, or a byte that has to be written as \xNN. */
struct glyph {
    size_t size;
    int width;
    bool escaped;
};

/* Terminals disagree about characters of no width, so those are escaped too. */
static struct glyph glyph_at(const char *text, bool utf8)
{
    mbstate_t state = {0};
    wchar_t code;

    if ((unsigned char)*text < 0x80)
        return (struct glyph){1, 1, false};
    size_t size = utf8 ? mbrtowc(&code, text, strnlen(text, 4), &state) : 0;
    int width = size >= 2 && size <= 4 ? wcwidth(code) : 0;
    return width > 0 ? (struct glyph){size, width, false} : (struct glyph){1, 4, true};
}

int top_fit(struct pl_buf *out, const char *text, int width, bool keep_end, bool utf8)
{
    const char *ellipsis = utf8 ? "…" : "~";
    struct pl_buf safe = {0};
    struct glyph glyph;
    int whole = 0, used = 0;

    if (width <= 0)
        return 0;
    pl_escape_terminal(&safe, text);
    text = pl_buf_text(&safe) ? safe.data : "";
    for (const char *at = text; *at; at += glyph.size)
        whole += (glyph = glyph_at(at, utf8)).width;
    bool cut = whole > width;
    if (cut && keep_end) {
        pl_buf_str(out, ellipsis);
        for (; whole > width - 1; text += glyph.size)
            whole -= (glyph = glyph_at(text, utf8)).width;
    }
    for (; *text && used + (glyph = glyph_at(text, utf8)).width <= width - cut;
         text += glyph.size) {
        if (glyph.escaped)
            pl_buf_printf(out, "\\x%02x", (unsigned char)*text);
        else
            pl_buf_add(out, text, glyph.size);
        used += glyph.width;
    }
    if (cut && !keep_end)
        pl_buf_str(out, ellipsis);
    pl_buf_free(&safe);
    return used + cut;
}
