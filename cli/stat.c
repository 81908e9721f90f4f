/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua stat: runs the command, keeps the time, and ends as perf stat does. */
#include "stat.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

struct run {
    struct stat_options options;
    struct stat_control control;
    struct pl_stat_outcome outcome;
    struct pl_watch *watch;
    struct pl_launch *launch; /* or NULL */
    uint64_t enable_ns, timeout_ns;
    bool timed_out;
    int status; /* the command's */
};

static volatile sig_atomic_t caught;

static void note_signal(int signal)
{
    if (caught != SIGTERM)
        caught = signal;
}

/* Scripts parse stderr, so it gets only what ends in a failure, unless more is asked for. */
static void print_line(void *context, enum pmulua_level level, const char *line)
{
    const struct stat_options *options = context;

    if (level == PMULUA_ERROR || options->explain)
        fprintf(stderr, "pmulua: %s%s\n", level == PMULUA_WARNING ? "warning: " : "", line);
}

/* It stays a zombie, so that /proc can name it until it has been counted. */
static void take_exit(struct run *run)
{
    siginfo_t info = {0};
    struct rusage usage = {0};

    syscall(SYS_waitid, P_PID, run->launch->pid, &info, WEXITED | WNOWAIT, &usage);
    run->outcome.user_ns = usage.ru_utime.tv_sec * PL_SECOND + usage.ru_utime.tv_usec * PL_US;
    run->outcome.system_ns = usage.ru_stime.tv_sec * PL_SECOND + usage.ru_stime.tv_usec * PL_US;
    run->outcome.reaped = true;
    if (info.si_code == CLD_EXITED) {
        run->status = info.si_status;
        return;
    }
    psignal(info.si_status, run->options.command[0]);
    /* An end that the user asked for is no failure. */
    if (info.si_status != SIGINT && !(info.si_status == SIGTERM && run->timed_out))
        run->status = 128 + info.si_status;
}

static void start_timeout(struct run *run)
{
    int ms = run->options.timeout_ms;

    run->timeout_ns = ms ? pl_now() + (uint64_t)ms * PL_MS : PL_NEVER;
}

/* False if the run is over. */
static bool keep_time(struct run *run)
{
    uint64_t now = pl_now();

    if (now >= run->enable_ns) {
        run->enable_ns = PL_NEVER;
        pl_hosted_switch(run->watch, NULL, true);
        fputs("Events enabled\n", stderr);
        start_timeout(run);
    }
    if (now < run->timeout_ns)
        return true;
    run->timeout_ns = PL_NEVER;
    run->timed_out = true;
    if (run->launch)
        kill(run->launch->pid, SIGTERM);
    return run->launch;
}

/* Ctrl-C reaches the command too, and without intervals it is the command's to act on. */
static bool is_interrupted(const struct run *run)
{
    return caught == SIGTERM || (caught && (!run->launch || run->options.interval_ns));
}

static void follow(struct run *run, const sigset_t *unblocked)
{
    while (keep_time(run) && !is_interrupted(run)) {
        struct pollfd fds[] = {{run->launch ? run->launch->pidfd : -1, POLLIN, 0},
                               {run->control.fd, POLLIN, 0},
                               {run->watch->session->done_bell, POLLIN, 0}};
        uint64_t due = MIN(run->enable_ns, run->timeout_ns);
        struct timespec wait = pl_timespec(pl_minus(due, pl_now()));

        ppoll(fds, PL_COUNT(fds), due == PL_NEVER ? NULL : &wait, unblocked);
        if (fds[1].revents)
            stat_control_serve(&run->control, run->watch);
        if (run->launch && fds[0].revents)
            take_exit(run);
        if (fds[0].revents || fds[2].revents)
            return;
    }
    if (run->launch && caught == SIGTERM)
        kill(run->launch->pid, SIGTERM);
}

static int start(struct pmulua_session *session, struct run *run)
{
    int result = pmulua_session_start(session);

    if (!result)
        result = stat_check_events(run->watch);
    if (!result && run->options.delay_ms)
        fputs("Events disabled\n", stderr);
    run->launch = session->launch_count ? session->launches[0] : NULL;
    run->enable_ns = run->timeout_ns = PL_NEVER;
    if (run->options.delay_ms > 0)
        run->enable_ns = pl_now() + (uint64_t)run->options.delay_ms * PL_MS;
    else
        start_timeout(run);
    if (!result && run->launch)
        result = pl_launch_release(run->launch, &session->error);
    if (result) {
        cli_error("%s", pmulua_session_error(session));
        run->outcome.failed = true;
    }
    return result;
}

static int judge(struct pmulua_session *session, const struct run *run)
{
    uint64_t lost = session->lost_intervals;

    if (lost && !run->outcome.failed)
        cli_error("counts were lost in %llu of %llu intervals, because pmulua was held up or ran "
                  "short, or a CPU went offline",
                  (unsigned long long)lost, (unsigned long long)run->watch->stats.intervals);
    if (run->status)
        return run->status;
    return run->outcome.failed || lost || session->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void handle(const sigset_t *signals, void (*handler)(int))
{
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(signals, number) == 1)
            signal(number, handler);
    }
}

static int count(struct pmulua_session *session, struct run *run)
{
    sigset_t ours, before;

    /* Blocked but while waiting, so that none is missed. The command gets a clean mask. */
    sigemptyset(&ours);
    sigaddset(&ours, SIGINT);
    sigaddset(&ours, SIGTERM);
    sigprocmask(SIG_BLOCK, &ours, &before);
    handle(&ours, note_signal);
    if (!start(session, run))
        follow(run, &before);
    pl_session_stop(session);
    /* One Ctrl-C often arrives twice. After that, another gives up on an output that is stuck. */
    if (pmulua_session_wait(session, 1000)) {
        handle(&ours, SIG_IGN); /* which drops those that are pending */
        handle(&ours, SIG_DFL);
        sigprocmask(SIG_SETMASK, &before, NULL);
        pmulua_session_wait(session, -1);
    }
    int status = judge(session, run);
    /* So that a shell's loop ends too. */
    if (is_interrupted(run) && !run->outcome.reaped) {
        handle(&ours, SIG_DFL);
        raise(caught);
        sigprocmask(SIG_UNBLOCK, &ours, NULL);
    }
    return status;
}

int cli_stat(struct pmulua_session *session, int argc, char **argv)
{
    static struct run run; /* the session uses it until the end */
    int status = stat_parse(&run.options, argc, argv);

    pmulua_session_on_log(session, print_line, &run.options);
    if (status == KEEP_GOING && !stat_control_open(&run.control, run.options.control))
        status = EXIT_USAGE;
    if (status == KEEP_GOING) {
        pl_hosted_begin(session);
        status = stat_declare(session, &run.options, &run.outcome, &run.watch);
    }
    if (status == KEEP_GOING)
        status = count(session, &run);
    stat_options_clear(&run.options);
    return status;
}
