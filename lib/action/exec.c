/* SPDX-License-Identifier: GPL-2.0-only */
#include "action/exec.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "action/protocol.h"
#include "base/descriptors.h"
#include "base/shortage.h"
#include "base/thread.h"

#define HELPER PL_HELPER_NAME
enum {
    MOST_HELD_BYTES = 8 << 20 /* firings get half */
};

struct packet {
    STAILQ_ENTRY(packet) link;
    size_t size;
    char data[];
};

struct pl_exec {
    int fd;
    pid_t pid;
    const char *user;
    /* The socket holds a hundred or so, and one batch can raise thousands of alerts. */
    STAILQ_HEAD(, packet) held;
    size_t held_bytes;
    bool closing, patient;
};

/* Beside the command when that runs from its build tree; otherwise where it was installed. */
static void find_helper(char path[PATH_MAX])
{
    static const char anchor = 0;
    struct link_map *module = NULL;
    Dl_info info;
    bool in_command =
        dladdr1(&anchor, &info, (void **)&module, RTLD_DL_LINKMAP) && !module->l_name[0];
    ssize_t size = in_command ? readlink("/proc/self/exe", path, PATH_MAX - sizeof(HELPER)) : 0;
    char *slash = size > 0 ? memrchr(path, '/', (size_t)size) : NULL;

    if (slash)
        memcpy(slash + 1, HELPER, sizeof(HELPER));
    if (!slash || access(path, X_OK))
        snprintf(path, PATH_MAX, "%s", PL_LIBEXECDIR "/" HELPER);
}

static int spawn_helper(const char *path, int fd, pid_t *pid)
{
    char name[] = HELPER, *argv[] = {name, NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attr;
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attr);
    posix_spawnattr_setsigmask(&attr, &none);
    posix_spawnattr_setsigdefault(&attr, &all);
    /* In a session of its own, Ctrl-C does not cut a page short. */
    posix_spawnattr_setflags(&attr,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&files);
    /* What programs print must stay out of the data on stdout. */
    bool ready =
        !posix_spawn_file_actions_adddup2(&files, fd, PL_HELPER_FD) &&
        !posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
        !posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO) &&
        !posix_spawn_file_actions_addclosefrom_np(&files, PL_HELPER_FD + 1);
    int result = ready ? posix_spawn(pid, path, &files, &attr, argv, environ) : ENOMEM;
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attr);
    return result;
}

int pl_exec_start(const char *user, struct pl_exec **out, struct pl_error *error)
{
    struct pl_exec *exec = calloc(1, sizeof(*exec));
    char path[PATH_MAX];
    int ends[2] = {-1, -1};

    if (!exec)
        return pl_no_memory(error);
    find_helper(path);
    int code = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)
                   ? errno
                   : spawn_helper(path, ends[1], &exec->pid);
    pl_close(&ends[1]);
    if (code) {
        pl_close(&ends[0]);
        free(exec);
        return pl_fail(error, code, "cannot start %.500s, which runs actions: %s; reinstall pmulua",
                       path, strerror(code));
    }
    pl_descriptors_restore(exec->pid);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){PL_LARGEST_REQUEST}, sizeof(int));
    STAILQ_INIT(&exec->held);
    exec->fd = ends[0];
    exec->user = user;
    *out = exec;
    return 0;
}

static void drop_first(struct pl_exec *exec)
{
    struct packet *packet = STAILQ_FIRST(&exec->held);

    STAILQ_REMOVE_HEAD(&exec->held, link);
    exec->held_bytes -= packet->size;
    free(packet);
}

void pl_exec_free(struct pl_exec *exec)
{
    if (!exec)
        return;
    while (!STAILQ_EMPTY(&exec->held))
        drop_first(exec);
    /* It closes its end only by exiting. A host that reaps its children leaves nothing to wait for.
     */
    waitpid(exec->pid, NULL, exec->fd < 0 ? 0 : WNOHANG);
    pl_close(&exec->fd);
    free(exec);
}

void pl_exec_be_patient(struct pl_exec *exec)
{
    exec->patient = true;
}

bool pl_exec_is_behind(const struct pl_exec *exec)
{
    return exec && !STAILQ_EMPTY(&exec->held);
}

int pl_exec_helper_pid(const struct pl_exec *exec)
{
    return exec ? exec->pid : 0;
}

static int check_file(const char *path)
{
    struct stat info;

    if (stat(path, &info) || access(path, X_OK))
        return -errno;
    return S_ISDIR(info.st_mode) ? -EISDIR : 0;
}

int pl_program_check(const char *program)
{
    const char *folders = getenv("PATH");
    char path[PATH_MAX];
    int result = -ENOENT;

    if (strchr(program, '/'))
        return check_file(program);
    for (const char *at = folders ? folders : "/bin:/usr/bin"; result; at++) {
        int size = (int)strcspn(at, ":");

        snprintf(path, sizeof(path), "%.*s%s%s", size, at, size ? "/" : "", program);
        if (!check_file(path))
            result = 0;
        at += size;
        if (!*at)
            break;
    }
    return result;
}

/* The helper replies whenever it has made room, which brings us back here. */
static void send_held(struct pl_exec *exec)
{
    const struct packet *packet;

    for (; (packet = STAILQ_FIRST(&exec->held)); drop_first(exec)) {
        if (send(exec->fd, packet->data, packet->size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
            continue;
        if (!pl_is_shortage(errno))
            break;
        pl_shortage_note(errno); /* no reply would come to make us try again */
    }
    if (!packet && exec->closing)
        shutdown(exec->fd, SHUT_WR);
}

static int hold(struct pl_exec *exec, const struct pl_buf *text, bool firing)
{
    if (text->size > PL_LARGEST_REQUEST)
        return E2BIG;
    if (exec->held_bytes > (firing ? MOST_HELD_BYTES / 2 : MOST_HELD_BYTES))
        return EAGAIN;
    struct packet *packet = text->failed ? NULL : malloc(sizeof(*packet) + text->size);
    if (!packet)
        return ENOMEM;
    packet->size = text->size;
    memcpy(packet->data, text->data, text->size);
    STAILQ_INSERT_TAIL(&exec->held, packet, link);
    exec->held_bytes += packet->size;
    return 0;
}

/* FNV-1a. A collision would only make two programs take turns. */
static uint64_t mix(uint64_t hash, const char *text)
{
    for (const char *at = text ? text : ""; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    return (hash + 1) * UINT64_C(0x100000001b3);
}

static struct pl_spawn_request describe(const struct pl_exec_job *job)
{
    const struct pl_notice *notice = job->notice;
    struct pl_spawn_request request = {
        .line = {mix(mix(mix(0, notice->schema->watch), notice->alert), job->url),
                 notice->who ? notice->who->key : 0},
        .lane = mix(0, job->url),
        .timeout_ns = job->timeout_ns,
        .flags = (notice->firing ? 0 : PL_SPAWN_CLEARS) | (job->url ? PL_SPAWN_CURL : 0),
    };

    while (job->argv[request.arguments])
        request.lane = mix(request.lane, job->argv[request.arguments++]);
    while (job->variables[request.variables])
        request.variables++;
    return request;
}

static void add_string(struct pl_buf *packet, const char *text)
{
    pl_buf_add(packet, text, strlen(text) + 1);
}

int pl_exec_run(struct pl_exec *exec, const struct pl_exec_job *job, struct pl_error *error)
{
    struct pl_spawn_request request = describe(job);
    struct pl_buf packet = {0};

    if (exec->fd < 0 || exec->closing)
        return pl_fail(error, EPIPE, "%.600s was not run: %s", job->label,
                       exec->closing ? "the run has ended" : HELPER " has been killed");
    request.flags |= exec->patient ? PL_SPAWN_PATIENT : 0;
    pl_buf_add(&packet, &request, sizeof(request));
    add_string(&packet, job->label);
    add_string(&packet, job->user ? job->user : exec->user ? exec->user : "");
    add_string(&packet, job->input);
    for (size_t i = 0; i < request.arguments; i++)
        add_string(&packet, job->argv[i]);
    for (size_t i = 0; i < request.variables; i++)
        add_string(&packet, job->variables[i]);
    int code = hold(exec, &packet, job->notice->firing);
    pl_buf_free(&packet);
    send_held(exec);
    if (!code)
        return 0;
    return pl_fail(error, code, "%.600s was not run: %s", job->label,
                   code == EAGAIN  ? "alerts are coming faster than programs can start"
                   : code == E2BIG ? "with the alert's text it passes the limit of 128 KiB"
                                   : strerror(code));
}

int pl_exec_fd(const struct pl_exec *exec)
{
    return exec ? exec->fd : -1;
}

uint64_t pl_exec_next_failures(struct pl_exec *exec, struct pl_error *failure)
{
    struct pl_spawn_reply reply;
    ssize_t size;

    if (pl_exec_fd(exec) < 0)
        return 0;
    while ((size = recv(exec->fd, &reply, sizeof(reply), MSG_DONTWAIT)) == sizeof(reply)) {
        send_held(exec);
        if (reply.failures) {
            pl_error_set(failure, "%.*s", (int)sizeof(reply.text), reply.text);
            return reply.failures;
        }
    }
    if (size < 0 && (errno == EAGAIN || pl_is_shortage(errno)))
        return 0;
    pl_close(&exec->fd);
    /* It cannot say how many jobs it still had, so its own death counts as one. */
    uint64_t lost = !exec->closing || size < 0;
    for (; !STAILQ_EMPTY(&exec->held); lost++)
        drop_first(exec);
    pl_error_set(failure, HELPER " has been killed, so no program or webhook can run; restart");
    return lost;
}

void pl_exec_close(struct pl_exec *exec)
{
    if (pl_exec_fd(exec) < 0)
        return;
    exec->closing = true;
    /* A daemon does not stay to hand over the rest. */
    setsockopt(exec->fd, SOL_SOCKET, SO_SNDBUF, &(int){MOST_HELD_BYTES}, sizeof(int));
    send_held(exec);
}
