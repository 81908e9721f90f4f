/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/launch.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "action/exec.h"
#include "base/shortage.h"
#include "base/thread.h"
#include "run/control.h"

enum {
    TERM_PATIENCE_MS = 2000
};

static int fail_to_run(const struct pl_launch *launch, int code, struct pl_error *error)
{
    const char *program = launch->argv->items[0];

    return pl_fail(error, code, "cannot run \"%.500s\": %s; %s", program, strerror(code),
                   strchr(program, ' ')
                       ? "there is no shell, so give each argument as an item of its own"
                       : "check its path and that it is executable");
}

_Noreturn static void wait_and_exec(int gate, char *const argv[], char *const variables[])
{
    sigset_t none;
    char go;
    ssize_t got;

    do
        got = read(gate, &go, 1);
    while (got < 0 && errno == EINTR);
    if (got == 1) {
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        execvpe(argv[0], argv, variables);
        send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
    }
    _exit(127);
}

static bool is_replaced(const struct pl_launch *launch, const char *variable)
{
    for (size_t i = 0; launch->variables && i < launch->variables->count; i++) {
        if (!strncmp(launch->variables->items[i], variable, strcspn(variable, "=") + 1))
            return true;
    }
    return false;
}

/* Made before the fork, after which a host with threads may not allocate. */
static int make_environment(struct pl_strings *variables, const struct pl_launch *launch,
                            const char *control)
{
    static const char key[] = PL_CONTROL_VARIABLE "=";
    char own[sizeof(key) + PATH_MAX];
    int result = 0;

    for (char **at = environ; !result && at && *at; at++) {
        if (strncmp(*at, key, strlen(key)) && !is_replaced(launch, *at))
            result = pl_strings_add(variables, *at);
    }
    for (size_t i = 0; !result && launch->variables && i < launch->variables->count; i++)
        result = pl_strings_add(variables, launch->variables->items[i]);
    snprintf(own, sizeof(own), "%s%s", key, control ? control : "");
    return result ? result : pl_strings_add(variables, own);
}

static int fork_with(struct pl_launch *launch, char *const variables[], struct pl_error *error)
{
    /* Found out now, a wrong name leaves the old output files as they are. */
    int problem = pl_program_check(launch->argv->items[0]), ends[2];

    if (problem)
        return fail_to_run(launch, -problem, error);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail_to_run(launch, errno, error);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        if (launch->kept_fd > 0)
            fcntl(launch->kept_fd, F_SETFD, 0);
        wait_and_exec(ends[1], launch->argv->items, variables);
    }
    launch->pid = pid < 0 ? 0 : pid;
    launch->pidfd = pid < 0 ? -1 : pidfd_open(pid, 0);
    int code = errno;
    launch->gate = ends[0];
    close(ends[1]);
    if (launch->pidfd < 0)
        return pl_fail(error, code, "cannot start a process: %s; check ulimit -u and ulimit -n",
                       strerror(code));
    return 0;
}

int pl_launch_fork(struct pl_launch *launch, const char *control, struct pl_error *error)
{
    struct pl_strings variables = {0};

    if (launch->hosted)
        return fork_with(launch, environ, error);
    int result = make_environment(&variables, launch, control)
                     ? pl_no_memory(error)
                     : fork_with(launch, variables.items, error);

    pl_strings_clear(&variables);
    return result;
}

int pl_launch_release(struct pl_launch *launch, struct pl_error *error)
{
    int code = 0;

    if (send(launch->gate, "", 1, MSG_NOSIGNAL) == 1) {
        while (recv(launch->gate, &code, sizeof(code), MSG_WAITALL) < 0 && errno == EINTR)
            continue;
    } else if (pl_is_shortage(errno)) {
        code = errno;
    }
    pl_close(&launch->gate);
    return code ? fail_to_run(launch, code, error) : 0;
}

static bool exits_within(const struct pl_launch *launch, int timeout_ms)
{
    return poll(&(struct pollfd){launch->pidfd, POLLIN, 0}, 1, timeout_ms) == 1;
}

void pl_launch_end(struct pl_launch *launch, const struct pl_log *log)
{
    bool held = launch->gate >= 0, running = !held && !exits_within(launch, 0);
    int status = 0;

    if (launch->hosted && running)
        launch->pid = 0;
    launch->cut_short |= launch->pid && running;
    if (launch->pid && (held || running))
        kill(launch->pid, held ? SIGKILL : SIGTERM);
    if (launch->pid && running && !exits_within(launch, TERM_PATIENCE_MS))
        pl_log(log, PMULUA_WARNING, "%s (pid %d) has not ended on SIGTERM, and is left running",
               launch->argv->items[0], launch->pid);
    else if (launch->pid && waitpid(launch->pid, &status, 0) > 0 && !held && !running)
        launch->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    launch->pid = 0;
    pl_close(&launch->pidfd);
    pl_close(&launch->gate);
}
