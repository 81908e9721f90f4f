/* SPDX-License-Identifier: GPL-2.0-only */
/* The words, numbers and signs of an expression. */
#ifndef PL_RULE_EXPR_TOKEN_H
#define PL_RULE_EXPR_TOKEN_H

#include <stdbool.h>

#include "rule/expr.h"

enum pl_token_kind {
    PL_TOKEN_END,
    PL_TOKEN_NUMBER,
    PL_TOKEN_WORD,
    PL_TOKEN_LITERAL, /* a word after # */
    PL_TOKEN_SIGN,    /* any other byte */
};

struct pl_token {
    enum pl_token_kind kind;
    const char *start, *end;
};

/* The token that follows the blanks at `text`. */
struct pl_token pl_token_at(const char *text);
/* Whether it is written exactly so. */
bool pl_token_is(const struct pl_token *token, const char *text);
/* A word or a literal as the host gets it. False if it is too long. */
bool pl_token_word(const struct pl_token *token, char word[PL_EXPR_MAX_WORD + 1]);
/* Takes a number off the front of *text, in any locale. False if there is none in range. */
bool pl_token_number(const char **text, double *value);

#endif
