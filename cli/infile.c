/* SPDX-License-Identifier: GPL-2.0-only */
#include "infile.h"

#include "cli.h"
#include "import/import.h"

int cli_infile_open(const char *path, struct pl_tape **tape, struct pl_error *error)
{
    static struct cli_options aloud;
    static const struct pl_log log = {cli_print_line, &aloud};
    int result = pl_tape_open(path, &log, tape, error);

    /* Of text files, only perf's have `zeros`. In ours a ratio looks like a count. */
    for (size_t i = 0; !result && i < (*tape)->track_count; i++) {
        if (!cli_track_is_text((*tape)->tracks[i]) || (*tape)->tracks[i]->zeros)
            continue;
        result = pl_fail(error, EMEDIUMTYPE,
                         "%.500s is pmulua's CSV or JSON Lines, which does not say which columns "
                         "may be added up; give a recording, or name its events in a script for "
                         "\"pmulua replay\"",
                         (*tape)->path);
        pl_tape_close(*tape);
        *tape = NULL;
    }
    return result == -EINVAL ? -EBADMSG : result;
}
