/* SPDX-License-Identifier: GPL-2.0-only */
#include "action/helper_job.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

void job_free(struct job *job)
{
    if (!job)
        return;
    if (job->errors >= 0)
        close(job->errors);
    if (job->answer >= 0)
        close(job->answer);
    free(job->arguments);
    free(job);
}

static bool split(struct job *job, size_t size)
{
    char **first[] = {&job->label, &job->user, &job->input}, *at = job->text;
    size_t arguments = job->request.arguments, listed = arguments + job->request.variables;

    job->arguments = arguments && listed <= size ? calloc(listed + 2, sizeof(char *)) : NULL;
    if (!job->arguments)
        return false;
    job->variables = job->arguments + arguments + 1;
    for (size_t i = 0; i < 3 + listed; i++, at += strlen(at) + 1) {
        if (at >= job->text + size)
            return false;
        if (i < 3)
            *first[i] = at;
        else /* with a NULL after the arguments */
            job->arguments[i - 3 + (i - 3 >= arguments)] = at;
    }
    return true;
}

struct job *job_parse(const char *packet, size_t size)
{
    bool whole = size > sizeof(struct pl_spawn_request) && !packet[size - 1];
    struct job *job = whole ? calloc(1, sizeof(*job) + size) : NULL;

    if (!job)
        return NULL;
    job->errors = job->answer = -1;
    job->size = sizeof(*job) + size;
    memcpy(&job->request, packet, sizeof(job->request));
    size -= sizeof(job->request);
    memcpy(job->text, packet + sizeof(job->request), size);
    if (split(job, size))
        return job;
    job_free(job);
    return NULL;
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

/* What a server or curl says may repeat a secret. */
static bool hide_output(const struct job *job)
{
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

    return nowhere >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0 &&
           dup2(job->answer, STDERR_FILENO) >= 0;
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
        (job->answer >= 0 && !hide_output(job)) || (job->user[0] && !become(job->user)))
        return;
    for (char **variable = job->variables; *variable; variable++)
        putenv(*variable);
    execvp(job->arguments[0], job->arguments);
}

bool job_start(struct job *job)
{
    bool curl = job->request.flags & PL_SPAWN_CURL;
    int errors[2] = {-1, -1};

    job->answer = curl ? memfd_create("answer", MFD_CLOEXEC) : -1;
    pid_t pid = (curl && job->answer < 0) || pipe2(errors, O_CLOEXEC | O_NONBLOCK) ? -1 : fork();
    if (pid == 0) {
        execute(job);
        int code = errno;
        _exit(write(errors[1], &code, sizeof(code)) < 0 ? 126 : 127);
    }
    if (pid < 0)
        job_report(job, "could not be started: %s", strerror(errno));
    if (errors[1] >= 0)
        close(errors[1]);
    job->errors = errors[0];
    if (pid < 0)
        return false;
    setpgid(pid, pid);
    job->pid = pid;
    job->deadline_ns = pl_now() + job->request.timeout_ns;
    return true;
}

void job_kill(struct job *job)
{
    kill(-job->pid, SIGKILL);
    kill(job->pid, SIGKILL); /* in case it has left its group */
    job->killed = true;
}

static void judge_curl(const struct job *job, int status)
{
    static const char *const reasons[] = {
        [3] = "the URL is malformed",
        [5] = "the proxy's name is unknown",
        [6] = "the host's name is unknown",
        [7] = "no connection could be made",
        [28] = "the server did not answer in time",
        [35] = "the TLS handshake failed",
        [52] = "the server hung up without an answer",
        [56] = "the connection broke",
        [60] = "the server's certificate is not trusted",
        [77] = "curl has no certificates to trust; install ca-certificates",
    };
    bool known = (size_t)status < sizeof(reasons) / sizeof(reasons[0]) && reasons[status];
    char digits[4] = "";

    /* The last three bytes, in case the loader has put a warning first. */
    if (pread(job->answer, digits, 3, lseek(job->answer, 0, SEEK_END) - 3) != 3)
        digits[0] = '\0';
    long http = strtol(digits, NULL, 10);
    if (status)
        job_report(job, "failed: %s (curl's status %d)",
                   known ? reasons[status] : "see EXIT CODES in curl(1)", status);
    else if (http / 100 != 2)
        job_report(job, "failed: the server answered with HTTP status %ld%s", http,
                   http / 100 == 3 ? "; give the URL that it redirects to" : "");
}

bool job_has_ended(struct job *job)
{
    int status, code;

    if (waitpid(job->pid, &status, WNOHANG) != job->pid)
        return false;
    if (read(job->errors, &code, sizeof(code)) == sizeof(code))
        job_report(job, "%s%s%s: %s", job->answer < 0 ? "could not be run" : "could not run curl",
                   job->user[0] ? " as " : "", job->user, strerror(code));
    else if (job->killed)
        job_report(job, "was killed after its timeout of %g s",
                   (double)job->request.timeout_ns / PL_SECOND);
    else if (WIFSIGNALED(status))
        job_report(job, "was killed by signal %d", WTERMSIG(status));
    else if (job->answer >= 0)
        judge_curl(job, WEXITSTATUS(status));
    else if (WEXITSTATUS(status))
        job_report(job, "exited with status %d", WEXITSTATUS(status));
    return true;
}
