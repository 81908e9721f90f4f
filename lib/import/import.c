/* SPDX-License-Identifier: GPL-2.0-only */
#include "import/import.h"

#include <stdlib.h>

#include "import/sheet.h"

static int read_text(struct pl_text_tape *text, const struct pl_log *log, struct pl_error *error)
{
    struct pl_tape *tape = &text->tape;
    int status = pl_survey(text, error);

    if (status < 0) {
        pl_error_prefix(error, "%.300s: ", tape->path);
        return status;
    }
    pl_parser_tell(&text->feed.parser, log, tape->path);
    return tape->ops->rewind(tape, error);
}

int pl_tape_open(const char *path, const struct pl_log *log, struct pl_tape **tape,
                 struct pl_error *error)
{
    struct pl_text_tape *text = calloc(1, sizeof(*text));
    bool is_stdin = !strcmp(path, "-");
    const char *name = is_stdin ? "standard input" : path;

    *tape = NULL;
    if (!text)
        return pl_no_memory(error);
    struct pl_lines *lines = &text->feed.parser.lines;
    int status = pl_lines_open(lines, path, error);
    text->tape.ops = &pl_text_ops;
    if (status == 0 && lines->is_database && (lines->is_copy || is_stdin))
        status = pl_fail(error, ESPIPE, "a recording cannot be piped in; give its path");
    if (status < 0) {
        pl_error_prefix(error, "%.300s: ", name);
    } else if (lines->is_database) {
        pl_tape_close(&text->tape);
        return pl_recording_open(path, tape, error);
    } else {
        text->tape.path = strdup(name);
        status = text->tape.path ? read_text(text, log, error) : pl_no_memory(error);
    }
    if (status < 0)
        pl_tape_close(&text->tape);
    else
        *tape = &text->tape;
    return status;
}
