/* SPDX-License-Identifier: GPL-2.0-only */
#include "target/procfs.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"

/* From the kernel's sched.h; /proc/PID/stat shows them. */
enum {
    PF_EXITING = 0x4,
    PF_WQ_WORKER = 0x20,
    PF_FORKNOEXEC = 0x40
};
/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STATE = 3,
    PPID = 4,
    FLAGS = 9,
    REAPED_FAULTS = 11,
    THREADS = 20,
    START_TIME = 22
};
#define FIRST_PID_NAMESPACE 0xeffffffcU

int pl_proc_stat(int pid, int tid, struct pl_proc_stat *stat)
{
    char text[1024];
    uint64_t fields[START_TIME + 1] = {0};
    ssize_t length = tid ? pl_file_read(text, sizeof(text), "/proc/%d/task/%d/stat", pid, tid)
                         : pl_file_read(text, sizeof(text), "/proc/%d/stat", pid);
    char *open = strchr(text, '('), *close = strrchr(text, ')'); /* a name may hold either */

    if (length < 0)
        return (int)length;
    if (!open || !close || strlen(close) < 4)
        return -ESRCH;
    snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(close - open - 1), open + 1);
    char *at = close + 3;
    for (int field = STATE + 1; field <= START_TIME; field++)
        fields[field] = strtoull(at, &at, 10);
    stat->state = close[2];
    stat->reaped_faults = fields[REAPED_FAULTS];
    stat->ppid = (int)fields[PPID];
    stat->threads = (int)fields[THREADS];
    stat->start_ticks = fields[START_TIME];
    stat->exiting = fields[FLAGS] & PF_EXITING;
    stat->has_execed = !(fields[FLAGS] & PF_FORKNOEXEC);
    /* /proc adds a worker's latest job to its name, which would make a series of each. */
    if ((fields[FLAGS] & PF_WQ_WORKER) && (at = strchr(stat->comm, ':')))
        at[strcspn(at, "-+")] = '\0';
    return 0;
}

int pl_proc_list(int pid, struct pl_ids *ids)
{
    char path[32] = "/proc";
    int result = 0;

    if (pid)
        snprintf(path, sizeof(path), "/proc/%d/task", pid);
    ids->count = 0;
    DIR *directory = opendir(path);
    if (!directory)
        return -errno;
    for (const struct dirent *entry; !result;) {
        errno = 0;
        if (!(entry = readdir(directory))) {
            /* What is missing from the list is taken to have exited. */
            result = pl_is_shortage(errno) ? -errno : 0;
            break;
        }
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            result = pl_ids_add(ids, (unsigned)strtoul(entry->d_name, NULL, 10));
    }
    closedir(directory);
    return result;
}

char *pl_proc_cmdline(int pid)
{
    char text[4096];
    ssize_t length = pl_file_read(text, sizeof(text), "/proc/%d/cmdline", pid);

    while (length > 0 && !text[length - 1])
        length--;
    for (ssize_t i = 0; i < length; i++) {
        if (!text[i])
            text[i] = ' ';
    }
    return length > 0 ? strdup(text) : NULL;
}

int pl_proc_cgroup(int pid, char path[PATH_MAX])
{
    char text[2 * PATH_MAX] = "\n";
    ssize_t length = pl_file_read(text + 1, sizeof(text) - 1, "/proc/%d/cgroup", pid);
    const char *line = strstr(text, "\n0::"), *own = line ? line + strlen("\n0::") : "";

    snprintf(path, PATH_MAX, "%.*s", (int)strcspn(own, "\n"), own);
    return length < 0 ? (int)length : 0;
}

int64_t pl_proc_uid(int pid)
{
    char text[1024];

    pl_file_read(text, sizeof(text), "/proc/%d/status", pid);
    char *at = strstr(text, "\nUid:");
    if (!at)
        return -1;
    strtoul(at + strlen("\nUid:"), &at, 10); /* the real uid comes first */
    return (int64_t)strtoul(at, NULL, 10);
}

static bool extends(const char *path, const char *comm, char name[PL_NAME_SIZE])
{
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;

    if (strncmp(base, comm, PL_COMM_BYTES))
        return false;
    snprintf(name, PL_NAME_SIZE, "%s", base);
    return true;
}

bool pl_proc_full_name(int pid, const char *comm, char name[PL_NAME_SIZE])
{
    char text[PATH_MAX], path[32];

    /* The executable is tried first: a program may write a title over its arguments. */
    snprintf(path, sizeof(path), "/proc/%d/exe", pid);
    ssize_t length = readlink(path, text, sizeof(text) - 1);
    text[length > 0 ? length : 0] = '\0';
    char *deleted = strstr(text, " (deleted)");
    if (deleted)
        *deleted = '\0';
    if (extends(text, comm, name))
        return true;

    /* A link is named by the first argument; a script follows its interpreter and one option. */
    length = pl_file_read(text, sizeof(text), "/proc/%d/cmdline", pid);
    const char *argument = text;
    for (int i = 0; i < 3 && argument - text < length; i++, argument += strlen(argument) + 1) {
        if (extends(argument, comm, name))
            return true;
    }
    return false;
}

int pl_proc_last_pid(void)
{
    char text[128];

    pl_file_read(text, sizeof(text), "/proc/loadavg");
    const char *last = strrchr(text, ' ');
    return last ? (int)strtol(last, NULL, 10) : -1;
}

int pl_proc_check(struct pl_error *error)
{
    char self[32] = "";

    if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return 0;
    return pl_fail(error, ENOENT,
                   "cannot name processes: /proc is missing or shows another pid namespace; "
                   "mount one for this namespace (unshare --mount-proc)");
}

uint64_t pl_proc_cpu_ns(int pid)
{
    clockid_t clock;

    return clock_getcpuclockid(pid, &clock) ? 0 : pl_clock(clock);
}

bool pl_proc_in_namespace(void)
{
    struct stat info;

    return !stat("/proc/self/ns/pid", &info) && info.st_ino != FIRST_PID_NAMESPACE;
}

int64_t pl_proc_clock_offset(void)
{
    char text[256];

    pl_file_read(text, sizeof(text), "/proc/self/timens_offsets");
    char *at = strstr(text, "monotonic");
    if (!at)
        return 0;
    int64_t seconds = strtoll(at + strlen("monotonic"), &at, 10);
    return seconds * (int64_t)PL_SECOND + strtoll(at, NULL, 10);
}
