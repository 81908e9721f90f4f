/* SPDX-License-Identifier: GPL-2.0-only */
/* The key=value terms between slashes, and their numbers. Nothing here depends on the locale. */
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "event/parser.h"

static const char *const sampling_terms[] = {
    "period",      "freq",      "time",         "call-graph", "stack-size", "max-stack",       "nr",
    "branch_type", "overwrite", "no-overwrite", "aux-output", "aux-action", "aux-sample-size",
};
static const char *const stat_terms[] = {"inherit", "no-inherit", "percore", "metric-id"};

bool pl_term_is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

char *pl_term_trim(char *text)
{
    while (pl_term_is_space(*text))
        text++;
    for (size_t size = strlen(text); size > 0 && pl_term_is_space(text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

static bool parse_digits(const char *text, unsigned base, uint64_t *value)
{
    static const char digits[] = "0123456789abcdef";

    *value = 0;
    for (const char *at = text; *at; at++) {
        const char *digit = memchr(digits, *at >= 'A' && *at <= 'F' ? *at - 'A' + 'a' : *at, base);

        if (!digit || __builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit - digits, value))
            return false;
    }
    return *text != '\0';
}

static bool has_hex_prefix(const char *text)
{
    return text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
}

bool pl_term_number(const char *text, uint64_t *value)
{
    return has_hex_prefix(text) ? parse_digits(text + 2, 16, value) : parse_digits(text, 10, value);
}

int pl_term_scale(const char *text, double *scale, const char **unit)
{
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    char *end;

    if (!plain)
        return -ENOMEM;
    *scale = strtod_l(text, &end, plain);
    freelocale(plain);
    while (pl_term_is_space(*end))
        end++;
    *unit = end;
    return isfinite(*scale) && *scale > 0 ? 0 : -EINVAL;
}

bool pl_term_raw(const char *text, uint64_t *value)
{
    return text[0] == 'r' && parse_digits(text + (has_hex_prefix(text + 1) ? 3 : 1), 16, value);
}

/* Ends the term at `text` and returns the next, or NULL. */
static char *cut_term(char *text)
{
    char quote = '\0';

    for (; *text; text++) {
        if (*text == quote) {
            quote = '\0';
        } else if (!quote && (*text == '\'' || *text == '"')) {
            quote = *text;
        } else if (!quote && *text == ',') {
            *text = '\0';
            return text + 1;
        }
    }
    return NULL;
}

static char *unquote(char *text)
{
    size_t size = strlen(text);

    if (size < 2 || (text[0] != '\'' && text[0] != '"') || text[size - 1] != text[0])
        return text;
    text[size - 1] = '\0';
    return text + 1;
}

int pl_terms_split(struct pl_terms *terms, char *text, struct pl_error *error)
{
    terms->count = 0;
    text = pl_term_trim(text);
    if (!*text)
        return 0;
    for (char *next; text; text = next) {
        next = cut_term(text);
        char *value = strchr(text, '=');
        if (value) {
            *value = '\0';
            value = unquote(pl_term_trim(value + 1));
        }
        const char *key = pl_term_trim(text);
        if (!*key)
            return pl_fail(error, EINVAL, "a term has no name; write pmu/term=value,term=value/");
        if (terms->count == PL_EVENT_MAX_TERMS)
            return pl_fail(error, E2BIG, "more than %d terms; give the whole value with config=",
                           PL_EVENT_MAX_TERMS);
        terms->items[terms->count++] = (struct pl_term){.key = key, .value = value};
    }
    return 0;
}

int pl_term_value(const struct pl_term *term, uint64_t *value, struct pl_error *error)
{
    *value = 1;
    if (!term->value || pl_term_number(term->value, value))
        return 0;
    return pl_fail(error, EINVAL,
                   "term " PL_QUOTED " needs a number of at most 64 bits, not " PL_QUOTED
                   "; write it as 60 or 0x3c",
                   term->key, term->value);
}

int pl_term_config_index(const char *key)
{
    static const char *const keys[PL_EVENT_CONFIGS] = {"config", "config1", "config2", "config3"};

    for (int i = 0; i < PL_EVENT_CONFIGS; i++)
        if (strcmp(key, keys[i]) == 0)
            return i;
    return -1;
}

int pl_term_set_config(struct perf_event_attr *attr, int index, uint64_t value,
                       struct pl_error *error)
{
    if (index == 0)
        attr->config = value;
    else if (index == 1)
        attr->config1 = value;
    else if (index == 2)
        attr->config2 = value;
#ifdef PERF_ATTR_SIZE_VER8
    else if (index == 3)
        attr->config3 = value;
#endif
    else if (value != 0)
        return pl_fail(error, ENOTSUP,
                       "this build has no config%d; build against Linux 6.3 or later", index);
    return 0;
}

int pl_term_refuse_tool_option(const struct pl_term *term, struct pl_error *error)
{
    for (size_t i = 0; i < PL_COUNT(sampling_terms); i++)
        if (strcmp(term->key, sampling_terms[i]) == 0)
            return pl_fail(error, EINVAL,
                           "term \"%s\" sets up sampling, and this event is counted; remove it",
                           term->key);
    for (size_t i = 0; i < PL_COUNT(stat_terms); i++)
        if (strcmp(term->key, stat_terms[i]) == 0)
            return pl_fail(error, EINVAL,
                           "term \"%s\" is an option of the perf tool, not part of an event; "
                           "remove it",
                           term->key);
    return 0;
}

static int apply_plain(const struct pl_term *term, struct perf_event_attr *attr,
                       struct pl_error *error)
{
    int index = pl_term_config_index(term->key);
    uint64_t value;
    int status = pl_term_refuse_tool_option(term, error);

    if (status < 0)
        return status;
    if (!attr || index < 0)
        return pl_fail(error, EINVAL, "unknown term " PL_QUOTED "; this event takes only %s",
                       term->key, attr ? "name=, config=, config1= and config2=" : "name=");
    status = pl_term_value(term, &value, error);
    return status < 0 ? status : pl_term_set_config(attr, index, value, error);
}

int pl_terms_apply_plain(const struct pl_phrase *phrase, struct perf_event_attr *attr,
                         struct pl_error *error)
{
    for (size_t i = 0; i < phrase->terms.count; i++) {
        int status = apply_plain(&phrase->terms.items[i], attr, error);

        if (status < 0) {
            pl_error_prefix(error, "event " PL_QUOTED ": ", phrase->written);
            return status;
        }
    }
    return 0;
}
