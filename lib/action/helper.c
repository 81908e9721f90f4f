/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * pmulua-spawn starts the programs of alerts. A host such as collectd ignores or steals SIGCHLD and
 * holds descriptors and signal settings that they must not inherit, so it cannot do that itself.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "action/protocol.h"
#include "base/clock.h"

enum {
    MOST_RUNNING = 8,
    MOST_JOBS = 1024
};
/* How long after the end of the run waiting jobs may still start. */
#define GRACE (10 * PL_SECOND)

struct job {
    TAILQ_ENTRY(job) link;
    struct pl_spawn_request request;
    char *user, *input, **arguments, **variables;
    pid_t pid;  /* 0 while it waits */
    int errors; /* gives the errno of a failed exec */
    uint64_t deadline_ns;
    bool killed;
    char text[];
};

struct queue {
    TAILQ_HEAD(, job) jobs;
    size_t count, running;
    uint64_t closed_ns; /* when the library stopped sending, or 0 */
};

__attribute__((format(printf, 2, 3))) static void report(const struct job *job, const char *format,
                                                         ...)
{
    char line[PL_LARGEST_REPLY];
    int used = snprintf(line, sizeof(line), "%.500s ", job->arguments[0]);
    va_list args;

    va_start(args, format);
    vsnprintf(line + used, sizeof(line) - (size_t)used, format, args);
    va_end(args);
    send(PL_HELPER_FD, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void free_job(struct job *job)
{
    if (job)
        free(job->arguments);
    free(job);
}

static void remove_job(struct queue *queue, struct job *job)
{
    TAILQ_REMOVE(&queue->jobs, job, link);
    queue->count--;
    free_job(job);
}

static struct job *parse(const char *packet, size_t size)
{
    struct job *job = calloc(1, sizeof(*job) + size);

    if (!job || size <= sizeof(job->request) || packet[size - 1]) {
        free(job);
        return NULL;
    }
    memcpy(&job->request, packet, sizeof(job->request));
    size -= sizeof(job->request);
    memcpy(job->text, packet + sizeof(job->request), size);
    size_t arguments = job->request.arguments, strings = 2 + arguments + job->request.variables;
    job->arguments = arguments && strings <= size ? calloc(strings, sizeof(char *)) : NULL;
    char *at = job->text;
    for (size_t i = 0; job->arguments && at < job->text + size; i++, at += strlen(at) + 1) {
        if (i < 2)
            *(i ? &job->input : &job->user) = at;
        else /* with a NULL after the arguments */
            job->arguments[i - 2 + (i - 2 >= arguments)] = at;
        if (i + 1 == strings) {
            job->variables = job->arguments + arguments + 1;
            return job;
        }
    }
    free_job(job);
    return NULL;
}

static void receive(struct queue *queue)
{
    static char packet[PL_LARGEST_REQUEST];
    ssize_t size;

    while ((size = recv(PL_HELPER_FD, packet, sizeof(packet), MSG_DONTWAIT)) > 0) {
        struct job *job = parse(packet, (size_t)size);

        if (job && queue->count < MOST_JOBS) {
            TAILQ_INSERT_TAIL(&queue->jobs, job, link);
            queue->count++;
        } else if (job) {
            report(job, "was not run: %d programs are waiting already", MOST_JOBS);
            free_job(job);
        }
    }
    if (size == 0 || errno != EAGAIN)
        queue->closed_ns = pl_now();
}

static bool become(const char *user)
{
    const struct passwd *entry = getpwnam(user);

    if (!entry) {
        errno = EPERM;
        return false;
    }
    return entry->pw_uid == geteuid() ||
           !(initgroups(user, entry->pw_gid) || setgid(entry->pw_gid) || setuid(entry->pw_uid) ||
             setenv("HOME", entry->pw_dir, 1) || setenv("USER", user, 1) ||
             setenv("LOGNAME", user, 1));
}

/* Returns only if it fails. */
static void execute(const struct job *job)
{
    /* A file, not a pipe: the program need not read it. */
    int input = memfd_create("alert", MFD_CLOEXEC);
    size_t size = strlen(job->input);
    sigset_t none;

    sigemptyset(&none);
    if (setpgid(0, 0) || sigprocmask(SIG_SETMASK, &none, NULL) || input < 0 ||
        pwrite(input, job->input, size, 0) != (ssize_t)size || dup2(input, STDIN_FILENO) < 0 ||
        (job->user[0] && !become(job->user)))
        return;
    for (char **variable = job->variables; *variable; variable++)
        putenv(*variable);
    execvp(job->arguments[0], job->arguments);
}

static bool start(struct job *job)
{
    int errors[2];

    if (pipe2(errors, O_CLOEXEC | O_NONBLOCK))
        return false;
    job->pid = fork();
    if (job->pid == 0) {
        execute(job);
        int code = errno;
        _exit(write(errors[1], &code, sizeof(code)) < 0 ? 126 : 127);
    }
    int code = errno;
    close(errors[1]);
    if (job->pid < 0) {
        close(errors[0]);
        errno = code;
        return false;
    }
    setpgid(job->pid, job->pid);
    job->errors = errors[0];
    job->deadline_ns = pl_now() + job->request.timeout_ns;
    return true;
}

static bool has_its_turn(const struct queue *queue, const struct job *job)
{
    for (const struct job *other = TAILQ_FIRST(&queue->jobs); other != job;
         other = TAILQ_NEXT(other, link)) {
        if (!memcmp(other->request.line, job->request.line, sizeof(job->request.line)))
            return false;
    }
    return true;
}

static void start_some(struct queue *queue)
{
    for (struct job *job = TAILQ_FIRST(&queue->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->pid)
            continue;
        if (queue->closed_ns && pl_now() > queue->closed_ns + GRACE) {
            report(job, "was not run: the run ended while it waited for its turn");
            remove_job(queue, job);
        } else if (queue->running < MOST_RUNNING && has_its_turn(queue, job)) {
            if (start(job)) {
                queue->running++;
                continue;
            }
            report(job, "could not be started: %s", strerror(errno));
            remove_job(queue, job);
        }
    }
}

static void report_end(const struct job *job, int status)
{
    int code;

    if (read(job->errors, &code, sizeof(code)) == sizeof(code))
        report(job, "could not be run%s%s: %s", job->user[0] ? " as " : "", job->user,
               strerror(code));
    else if (job->killed)
        report(job, "was killed after its timeout of %g s",
               (double)job->request.timeout_ns / PL_SECOND);
    else if (WIFSIGNALED(status))
        report(job, "was killed by signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status))
        report(job, "exited with status %d", WEXITSTATUS(status));
}

/* Returns how long the next timeout is away, as poll takes it. */
static int supervise(struct queue *queue)
{
    uint64_t now = pl_now(), soonest = now + 3600 * PL_SECOND;

    for (struct job *job = TAILQ_FIRST(&queue->jobs), *next; job; job = next) {
        int status;

        next = TAILQ_NEXT(job, link);
        if (job->pid && waitpid(job->pid, &status, WNOHANG) == job->pid) {
            report_end(job, status);
            close(job->errors);
            queue->running--;
            remove_job(queue, job);
        }
    }
    start_some(queue);
    for (struct job *job = TAILQ_FIRST(&queue->jobs); job; job = TAILQ_NEXT(job, link)) {
        if (!job->pid || job->killed)
            continue;
        job->killed = now >= job->deadline_ns;
        if (job->killed) {
            kill(-job->pid, SIGKILL);
            kill(job->pid, SIGKILL); /* in case it has left its group */
        } else {
            soonest = MIN(soonest, job->deadline_ns);
        }
    }
    return (int)((soonest - now) / PL_MS) + 1;
}

int main(void)
{
    struct queue queue = {.jobs = TAILQ_HEAD_INITIALIZER(queue.jobs)};
    struct signalfd_siginfo ended;
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    int signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 || fcntl(PL_HELPER_FD, F_SETFD, FD_CLOEXEC)) {
        fputs("pmulua-spawn is started by pmulua, and does nothing by itself\n", stderr);
        return 2;
    }
    for (;;) {
        int timeout = supervise(&queue);
        struct pollfd fds[] = {{queue.closed_ns ? -1 : PL_HELPER_FD, POLLIN, 0},
                               {signals, POLLIN, 0}};

        if (queue.closed_ns && !queue.count)
            return 0;
        poll(fds, 2, timeout);
        if (fds[0].revents)
            receive(&queue);
        while (read(signals, &ended, sizeof(ended)) > 0)
            continue;
    }
}
