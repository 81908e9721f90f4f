/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * pmu.signal. A pid is only a number, so each comes with a time by which its process had started:
 * one that started later has taken the number over.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "action/action.h"
#include "action/protocol.h"
#include "base/clock.h"
#include "base/file.h"
#include "target/procfs.h"

struct target {
    int pid;
    uint64_t started_by; /* on CLOCK_BOOTTIME, as /proc has it */
    uid_t owner;         /* unless it is 0, the process must be this user's */
};

/* Rounded up, since the other clock is read first. */
static uint64_t to_boot_time(clockid_t clock, uint64_t ns)
{
    uint64_t now = pl_clock(clock);

    return pl_minus(ns + pl_clock(CLOCK_BOOTTIME), now);
}

static int read_pidfile(const char *path, struct target *target, struct pl_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY), code = errno;
    char text[64] = "", *end;
    struct stat info;

    if (fd < 0)
        return pl_fail(error, code == ENOENT ? ESRCH : code, "%s",
                       code == ELOOP ? "it is a symbolic link; name the file itself"
                                     : strerror(code));
    bool plain = !fstat(fd, &info) && S_ISREG(info.st_mode);
    ssize_t size = plain ? read(fd, text, sizeof(text) - 1) : -1;
    close(fd);
    if (size < 0)
        return pl_fail(error, EINVAL, "it is not a readable file");
    if (info.st_mode & S_IWOTH)
        return pl_fail(error, EPERM, "anyone may write to it; chmod o-w");
    const char *digits = pl_skip_bom(text);
    long pid = strtol(digits, &end, 10);
    if (end == digits || !strchr(" \t\r\n", *end) || pid < 0 || pid > INT32_MAX)
        return pl_fail(error, size ? EINVAL : ESRCH, "it holds no pid");
    /* File times lag by a tick, and some file systems keep whole seconds. */
    uint64_t written = (uint64_t)info.st_mtim.tv_sec * PL_SECOND + (uint64_t)info.st_mtim.tv_nsec +
                       (info.st_mtim.tv_nsec ? 20 * PL_MS : PL_SECOND);
    *target = (struct target){(int)pid, to_boot_time(CLOCK_REALTIME, written),
                              info.st_uid == geteuid() ? 0 : info.st_uid};
    return 0;
}

static int find_target(const struct pl_signal_spec *spec, const struct pl_notice *notice,
                       struct target *target, struct pl_error *error)
{
    const struct pl_identity *who = notice ? notice->who : NULL;

    if (spec->pidfile)
        return read_pidfile(spec->pidfile, target, error);
    if (spec->pid) {
        *target = (struct target){(int)spec->pid, spec->named_boot_ns, 0};
        return 0;
    }
    if (!who || who->pid < 0)
        return pl_fail(error, EINVAL, "the alert is about no one process; add to");
    /* A process may outlive any thread but its first. */
    if (notice->exited && (who->tid <= 0 || who->tid == who->pid))
        return pl_fail(error, ESRCH, "it has exited");
    *target = (struct target){
        who->pid, MIN(who->made_boot_ns, to_boot_time(CLOCK_MONOTONIC, notice->mono_ns)), 0};
    return 0;
}

static bool belongs_to(int pid, uid_t owner)
{
    char text[1024];

    pl_file_read(text, sizeof(text), "/proc/%d/status", pid);
    const char *at = strstr(text, "\nUid:");
    return at && strtoul(at + strlen("\nUid:"), NULL, 10) == owner;
}

/* With the pidfd open first, /proc shows its process or a later one, and never an earlier. */
static int vet(const struct target *target, int pidfd, struct pl_error *error)
{
    struct pl_proc_stat stat;
    bool hidden = pl_proc_stat(target->pid, 0, &stat);
    bool owned = !target->owner || belongs_to(target->pid, target->owner);

    if (poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0) == 1)
        return pl_fail(error, ESRCH, "it has exited");
    if (hidden)
        return pl_fail(error, EACCES, "/proc hides it, so there is no telling which process it is");
    if (stat.start_ticks * (PL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)) > target->started_by)
        return pl_fail(error, ESRCH, "its pid now belongs to a later process");
    /* By name, because in a daemon each script has a helper. */
    if (stat.ppid == getpid() && !strcmp(stat.comm, PL_HELPER_NAME))
        return pl_fail(error, EPERM, "pmulua never signals itself");
    if (!owned)
        return pl_fail(error, EPERM, "the process does not belong to the file's owner");
    return 0;
}

/* -ESRCH if the process has gone. Signal 0 makes every check and sends nothing. */
static int send_to(const struct target *target, int number, struct pl_error *error)
{
    if (target->pid <= 1)
        return pl_fail(error, EPERM, "pid %d is never signalled", target->pid);
    if (target->pid == getpid())
        return pl_fail(error, EPERM, "pmulua never signals itself");
    int pidfd = pidfd_open(target->pid, 0), code = errno;
    /* The id of a thread gives one of the last two. */
    if (pidfd < 0 && (code == ESRCH || code == EINVAL || code == ENOENT))
        return pl_fail(error, ESRCH, "there is no such process");
    if (pidfd < 0)
        return pl_fail(error, code, "cannot open a pidfd: %s", strerror(code));
    int result = vet(target, pidfd, error);
    if (!result && pidfd_send_signal(pidfd, number, NULL, 0)) {
        code = errno;
        result = pl_fail(error, code, "%s%s", strerror(code),
                         code == EPERM ? "; another user's process takes root or CAP_KILL" : "");
    }
    close(pidfd);
    return result;
}

/* No message has a row's pid, so that a storm makes one and not thousands. */
static int deliver(const struct pl_signal_spec *spec, int number, const struct pl_notice *notice,
                   struct pl_error *error)
{
    struct target target = {0};
    int result = find_target(spec, notice, &target, error);

    if (!result)
        result = send_to(&target, number, error);
    if (result && spec->pidfile)
        pl_error_prefix(error, "pmu.signal: cannot signal the process of %.500s: ", spec->pidfile);
    else if (result && spec->pid)
        pl_error_prefix(error, "pmu.signal: cannot signal pid %u: ", spec->pid);
    else if (result)
        pl_error_prefix(error, "pmu.signal: cannot signal the process of alert %.200s: ",
                        notice ? notice->alert : "");
    return result;
}

/* A pidfile is left alone: its daemon may well start later. */
static int check(const struct pl_action_spec *action, const struct pl_log *log,
                 struct pl_error *error)
{
    struct pl_error problem;

    (void)error;
    if (action->signal.pid && deliver(&action->signal, 0, NULL, &problem))
        pl_log(log, PMULUA_WARNING, "%s", problem.text);
    return 0;
}

static int run(const struct pl_action_spec *action, const struct pl_notice *notice,
               struct pl_exec *exec, struct pl_error *error)
{
    const struct pl_signal_spec *spec = &action->signal;
    int result = deliver(spec, spec->number, notice, error);

    (void)exec;
    /* An exit is no failure, unless a process that was named should have heard of a firing. */
    return result == -ESRCH && !(notice->firing && (spec->pid || spec->pidfile)) ? 0 : result;
}

static void describe(const struct pl_action_spec *action, const struct pl_notice *notice,
                     struct pl_buf *out)
{
    const struct pl_signal_spec *spec = &action->signal;
    const char *name = sigabbrev_np(spec->number);

    if (name)
        pl_buf_printf(out, "send signal %s to ", name);
    else
        pl_buf_printf(out, "send signal %d to ", spec->number);
    if (spec->pidfile)
        pl_buf_printf(out, "the process of %s", spec->pidfile);
    else if (spec->pid || notice->who->pid >= 0)
        pl_buf_printf(out, "pid %d", spec->pid ? (int)spec->pid : notice->who->pid);
    else
        pl_buf_str(out, "its process");
}

const struct pl_action_kind pl_signal_action = {"signal", false, check, run, describe};
