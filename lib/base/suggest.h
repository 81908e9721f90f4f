/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the name that a mistyped word most likely meant. */
#ifndef PL_BASE_SUGGEST_H
#define PL_BASE_SUGGEST_H

#include <stddef.h>

/* Start with {.word = typed}, offer each candidate, then ask for the hint. */
struct pl_suggest {
    const char *word;
    size_t distance;
    char best[128]; /* empty while nothing is close */
    char hint[160];
};

void pl_suggest_offer(struct pl_suggest *suggest, const char *candidate);
/* `did you mean "x"?`, or `otherwise` if nothing was close. */
const char *pl_suggest_hint(struct pl_suggest *suggest, const char *otherwise);

#endif
