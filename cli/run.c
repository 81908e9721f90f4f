/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua RULES.lua */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli.h"

/* One Ctrl-C often arrives twice: from the terminal, and from sudo or timeout. */
#define SAME_INTERRUPT PL_SECOND

static struct pmulua_session *_Atomic running;
static atomic_uint_least64_t interrupted_ns;

static void interrupt(int signal)
{
    struct pmulua_session *session = running;

    (void)signal;
    if (interrupted_ns && pl_now() > interrupted_ns + SAME_INTERRUPT)
        _exit(EXIT_FAILURE); /* with no message, because stderr may be what is stuck */
    if (!interrupted_ns)
        interrupted_ns = pl_now();
    if (session)
        pmulua_session_stop(session);
}

static void pass_on(int signal)
{
    struct pmulua_session *session = running;
    int saved = errno;

    if (session)
        pmulua_session_signal(session, signal);
    errno = saved;
}

/* With no file to reopen, it means that the terminal has gone. */
static void hang_up(int signal)
{
    struct pmulua_session *session = running;

    if (session && !pmulua_session_reopen(session) && !interrupted_ns)
        interrupt(signal);
}

void cli_stop_on_interrupt(struct pmulua_session *session)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};

    running = session;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int cli_run(struct pmulua_session *session, int argc, char **argv)
{
    static struct cli_options options; /* the session's log uses it until the end */
    struct sigaction action = {.sa_flags = SA_RESTART};
    bool told = false;

    /* What the script prints then reaches a pipe in whole lines, between those of the outputs. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    int status = cli_prepare(session, &options, argc, argv);
    if (status != KEEP_GOING)
        return status;
    cli_stop_on_interrupt(session);
    /* Under nohup it stays ignored, for the commands too. */
    struct sigaction inherited;
    action.sa_handler = hang_up;
    if (!sigaction(SIGHUP, NULL, &inherited) && inherited.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    action.sa_handler = pass_on;
    for (int signal = 1; signal < NSIG; signal++) {
        if (pmulua_session_wants_signal(session, signal))
            sigaction(signal, &action, NULL);
    }
    if (pmulua_session_start(session))
        cli_error("%s", pmulua_session_error(session));
    while (pmulua_session_wait(session, 2000)) {
        if (!told && interrupted_ns && pl_now() > interrupted_ns + 2 * SAME_INTERRUPT) {
            cli_error("waiting for an output, an action or the script; interrupt again to give up");
            told = true;
        }
    }
    running = NULL;
    return pmulua_session_status(session);
}
