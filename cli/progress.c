/* SPDX-License-Identifier: GPL-2.0-only */
#include "progress.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"

#define PATIENCE (500 * PL_MS)
#define PERIOD (100 * PL_MS)

void cli_progress_begin(struct cli_progress *progress, const char *doing, FILE *data)
{
    uint64_t now = pl_clock(CLOCK_MONOTONIC_COARSE);

    *progress = (struct cli_progress){doing, now, .due_ns = now + PATIENCE};
    progress->wanted = isatty(STDERR_FILENO) && !(data && isatty(fileno(data)));
}

/* Blanks rather than an escape sequence, so that any terminal will do. */
static void draw(struct cli_progress *progress, const char *line, int size)
{
    fprintf(stderr, "\r%-*.*s\r", progress->drawn, size, line);
    progress->drawn = size;
}

void cli_progress_show(struct cli_progress *progress, double done)
{
    uint64_t now = progress->wanted ? pl_clock(CLOCK_MONOTONIC_COARSE) : 0;
    struct winsize window = {0};
    char line[128], left[32] = "";

    if (!progress->wanted || now < progress->due_ns)
        return;
    progress->due_ns = now + PERIOD;
    /* A job in the background would write over the prompt. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return;
    done = fmin(fmax(done, 0), 1);
    double seconds = ceil((double)(now - progress->start_ns) / 1e9 * (1 - done) / done);
    if (done >= 0.01)
        snprintf(left, sizeof(left), ", %.0f %s left", seconds < 120 ? seconds : seconds / 60,
                 seconds < 120 ? "s" : "min");
    int size = snprintf(line, sizeof(line), "pmulua: %.60s, %d%%%s", progress->doing,
                        (int)(done * 100), left);
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    draw(progress, line, window.ws_col && size >= window.ws_col ? window.ws_col - 1 : size);
}

void cli_progress_erase(struct cli_progress *progress)
{
    if (progress->drawn)
        draw(progress, "", 0);
}
