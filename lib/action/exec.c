/* SPDX-License-Identifier: GPL-2.0-only */
#include "action/exec.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "action/protocol.h"
#include "base/thread.h"

#define HELPER "pmulua-spawn"

struct pl_exec {
    int fd;
    pid_t pid;
    const char *user;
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
        return pl_fail(error, code,
                       "cannot start %.500s, which runs pmu.exec: %s; reinstall pmulua", path,
                       strerror(code));
    }
    /* Room for a burst of alerts, as far as the system allows. */
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){4 << 20}, sizeof(int));
    exec->fd = ends[0];
    exec->user = user;
    *out = exec;
    return 0;
}

void pl_exec_free(struct pl_exec *exec)
{
    if (!exec)
        return;
    /* It closes its end only by exiting. A host that reaps its children leaves nothing to wait for.
     */
    waitpid(exec->pid, NULL, exec->fd < 0 ? 0 : WNOHANG);
    pl_close(&exec->fd);
    free(exec);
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

int pl_exec_check(const struct pl_action_spec *action, const struct pl_log *log,
                  struct pl_error *error)
{
    const char *program = action->argv.items[0];
    struct passwd entry, *found = NULL;
    char storage[4096];
    int problem = pl_program_check(program);

    if (problem)
        pl_log(log, PMULUA_WARNING, "pmu.exec: cannot run \"%s\" as things stand: %s; %s", program,
               strerror(-problem),
               strchr(program, ' ')
                   ? "there is no shell, so give each argument as an item of its own"
                   : "check its path and that it is executable");
    if (!action->user)
        return 0;
    getpwnam_r(action->user, &entry, storage, sizeof(storage), &found);
    if (!found)
        return pl_fail(error, ENOENT, "pmu.exec: there is no user \"%.60s\"; give a login name",
                       action->user);
    if (geteuid() != 0 && found->pw_uid != geteuid())
        return pl_fail(error, EPERM,
                       "pmu.exec: only root can run a program as \"%.60s\"; leave user out",
                       action->user);
    return 0;
}

static void add_string(struct pl_buf *packet, const char *text)
{
    pl_buf_add(packet, text, strlen(text) + 1);
}

static void add_bytes(struct pl_buf *out, const char *text)
{
    pl_buf_str(out, text);
}

static void add_variable(struct pl_buf *packet, const struct pl_field *field)
{
    pl_buf_str(packet, "PMULUA_");
    for (const char *at = field->name; *at; at++)
        pl_buf_char(packet, (char)(*at == '_' ? '_' : *at - 'a' + 'A'));
    pl_buf_char(packet, '=');
    pl_field_write(packet, field, add_bytes);
    pl_buf_char(packet, '\0');
}

int pl_exec_run(struct pl_exec *exec, const struct pl_action_spec *action,
                const struct pl_notice *notice, struct pl_error *error)
{
    struct pl_field fields[PL_NOTICE_FIELDS];
    struct pl_spawn_request request = {{(uintptr_t)notice->alert, notice->who->key},
                                       action->timeout_ns,
                                       (uint32_t)action->argv.count,
                                       (uint32_t)pl_notice_fields(notice, fields)};
    struct pl_buf packet = {0};

    pl_buf_add(&packet, &request, sizeof(request));
    add_string(&packet, action->user ? action->user : exec->user ? exec->user : "");
    pl_notice_json(&packet, notice);
    pl_buf_char(&packet, '\0');
    for (size_t i = 0; i < action->argv.count; i++)
        add_string(&packet, action->argv.items[i]);
    for (size_t i = 0; i < request.variables; i++)
        add_variable(&packet, &fields[i]);
    int code = packet.failed ? ENOMEM : packet.size > PL_LARGEST_REQUEST ? E2BIG : 0;
    if (!code && send(exec->fd, packet.data, packet.size, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        code = errno;
    pl_buf_free(&packet);
    if (!code)
        return 0;
    return pl_fail(error, code, "%.500s was not run: %s", action->argv.items[0],
                   code == EAGAIN ? "alerts are coming faster than programs can start"
                   : code == EBADF || code == EPIPE ? HELPER " has been killed"
                                                    : strerror(code));
}

int pl_exec_fd(const struct pl_exec *exec)
{
    return exec ? exec->fd : -1;
}

bool pl_exec_next_failure(struct pl_exec *exec, struct pl_error *failure)
{
    ssize_t size = recv(exec->fd, failure->text, sizeof(failure->text) - 1, MSG_DONTWAIT);

    if (size == 0 || (size < 0 && errno != EAGAIN))
        pl_close(&exec->fd);
    failure->text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

void pl_exec_close(struct pl_exec *exec)
{
    if (exec && exec->fd >= 0)
        shutdown(exec->fd, SHUT_WR);
}
