/* SPDX-License-Identifier: GPL-2.0-only */
/* What the first pass keeps as it goes. */
#ifndef PL_IMPORT_SURVEY_H
#define PL_IMPORT_SURVEY_H

#include "import/sheet.h"

struct pl_survey {
    struct pl_text_tape *tape;
    struct pl_parser *parser;
    struct pl_error *error;
    size_t sheets, marks;
    /* A run has been announced, and begins with the next row unless that continues this one. */
    uint64_t start_item;
    struct pl_clocks clocks;
    bool titled;
};

/* The current run, or NULL. */
static inline struct pl_reel *pl_survey_reel(const struct pl_survey *survey)
{
    return survey->tape->reel_count ? &survey->tape->reels[survey->tape->reel_count - 1] : NULL;
}

/* runs.c */
int pl_survey_begin(struct pl_survey *survey);
/* The sheet of the parser's item, in a new run if the item begins one. */
int pl_survey_sheet(struct pl_survey *survey, struct pl_sheet **found);

#endif
