/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/expr_token.h"

#include <string.h>

#include "base/units.h"

#define DIGITS "0123456789"

static bool is_word_byte(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c && strchr(DIGITS "_.:@", c));
}

static const char *word_end(const char *at)
{
    while (is_word_byte(*at) || (*at == '\\' && at[1]))
        at += *at == '\\' ? 2 : 1;
    return at;
}

static const char *number_end(const char *text)
{
    size_t whole = strspn(text, DIGITS);
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    const char *at = text + whole + (text[whole] == '.') + fraction;

    if (!whole && !fraction)
        return text;
    if (*at != 'e' && *at != 'E')
        return at;
    const char *power = at + 1 + (at[1] == '-' || at[1] == '+');
    return strspn(power, DIGITS) ? power + strspn(power, DIGITS) : at;
}

struct pl_token pl_token_at(const char *text)
{
    const char *start = text + strspn(text, " \t\r\n");
    const char *number = number_end(start), *word = word_end(start + (*start == '#'));

    if (!*start)
        return (struct pl_token){PL_TOKEN_END, start, start};
    if (*start == '#' && word > start + 1)
        return (struct pl_token){PL_TOKEN_LITERAL, start, word};
    /* The longer wins: 1e-3 is a number, and 0x410fd493 is a word. */
    if (number > start && number >= word)
        return (struct pl_token){PL_TOKEN_NUMBER, start, number};
    if (*start != '#' && word > start)
        return (struct pl_token){PL_TOKEN_WORD, start, word};
    return (struct pl_token){PL_TOKEN_SIGN, start, start + 1};
}

bool pl_token_is(const struct pl_token *token, const char *text)
{
    size_t size = (size_t)(token->end - token->start);

    return strlen(text) == size && !memcmp(token->start, text, size);
}

bool pl_token_word(const struct pl_token *token, char word[PL_EXPR_MAX_WORD + 1])
{
    size_t size = 0;

    for (const char *at = token->start + (token->kind == PL_TOKEN_LITERAL); at < token->end; at++) {
        if (size == PL_EXPR_MAX_WORD)
            return false;
        if (*at == '@') {
            word[size++] = '/';
            continue;
        }
        at += *at == '\\';
        word[size++] = *at;
    }
    word[size] = '\0';
    return true;
}

bool pl_token_number(const char **text, double *value)
{
    size_t size = (size_t)(number_end(*text) - *text);
    char digits[64] = "";
    struct pl_quantity quantity;
    struct pl_error ignored;

    if (!size || size >= sizeof(digits))
        return false;
    memcpy(digits, *text, size);
    if (pl_parse_quantity(digits, &quantity, &ignored))
        return false;
    *value = quantity.value;
    *text += size;
    return true;
}
