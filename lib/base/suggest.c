/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/suggest.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST = 127
};

static int fold(char c)
{
    return c == '_' ? '-' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Edits between two words. Swapping neighbours is one; letter case and _ for - are free. */
static size_t distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    size_t rows[3][LONGEST + 1] = {{0}};

    for (size_t j = 0; j <= b_size; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_size; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *twice_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_size; j++) {
            size_t replaced = above[j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));

            row[j] = MIN(replaced, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                fold(a[i - 2]) == fold(b[j - 1]))
                row[j] = MIN(row[j], twice_above[j - 2] + 1);
        }
    }
    return rows[a_size % 3][b_size];
}

void pl_suggest_offer(struct pl_suggest *suggest, const char *candidate)
{
    size_t word_size = strlen(suggest->word), size = strlen(candidate);

    if (word_size > LONGEST || size > LONGEST)
        return;
    size_t edits = distance(suggest->word, word_size, candidate, size);
    if (edits > MIN(4, MAX(1, (word_size + 1) / 3)))
        return;
    if (!suggest->best[0] || edits < suggest->distance) {
        suggest->distance = edits;
        memcpy(suggest->best, candidate, size + 1);
    }
}

const char *pl_suggest_hint(struct pl_suggest *suggest, const char *otherwise)
{
    if (!suggest->best[0])
        return otherwise;
    snprintf(suggest->hint, sizeof(suggest->hint), "did you mean \"%s\"?", suggest->best);
    return suggest->hint;
}
