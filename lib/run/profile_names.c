/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/profile_names.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "target/procfs.h"

#define KERNEL_REREAD (10 * PL_SECOND)
enum {
    LONGEST_LINE = 1024,          /* the rest of a name is cut off */
    LARGEST_FUNCTION = 128 << 10, /* of the kernel, which tells no sizes */
    MOST_JIT_BYTES = 64 << 20,
    MOST_OVERLAPS = 32
};

static void add_name(struct pl_code_names *names, uint64_t start, uint64_t size, const char *text,
                     const struct pl_module *module)
{
    size_t at = names->texts.size;

    pl_buf_add(&names->texts, text, strlen(text) + 1);
    struct pl_code_name *name = names->texts.failed ? NULL : PL_PUSH(names->items, names->count);
    if (name)
        *name = (struct pl_code_name){start, (uint32_t)MIN(size, UINT32_MAX), (uint32_t)at, module};
}

static int compare_names(const void *a, const void *b)
{
    const struct pl_code_name *left = a, *right = b;

    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    return (left->name_at > right->name_at) - (left->name_at < right->name_at);
}

static void sort_names(struct pl_code_names *names)
{
    if (names->count)
        qsort(names->items, names->count, sizeof(*names->items), compare_names);
}

/* Of the `tries` names that start last before the address, the newest that covers it. */
static void find_name(const struct pl_code_names *names, uint64_t address, size_t tries,
                      struct pl_frame *frame)
{
    const struct pl_code_name *best = NULL;
    size_t low = 0;

    for (size_t high = names->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (names->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low && tries; tries--) {
        const struct pl_code_name *name = &names->items[--low];

        if (address - name->start < name->size && (!best || name->name_at > best->name_at))
            best = name;
    }
    if (best)
        *frame = (struct pl_frame){best->module, address - best->start,
                                   names->texts.data + best->name_at};
}

static void clear_names(struct pl_code_names *names)
{
    free(names->items);
    pl_buf_free(&names->texts);
    *names = (struct pl_code_names){0};
}

static const struct pl_module kernel_module = {0, PL_MODULE_KERNEL, "[kernel]", ""};

static const struct pl_module *module_named(struct pl_kernel_names *kernel, const char *name)
{
    struct pl_module *module = pl_map_find_text(&kernel->modules, name);
    size_t size = strlen(name) + 1;

    if (module)
        return module;
    if ((module = malloc(sizeof(*module) + size)) &&
        !pl_map_add_text(&kernel->modules, name, module)) {
        *module = (struct pl_module){0, PL_MODULE_KERNEL, memcpy(module + 1, name, size), ""};
        return module;
    }
    free(module);
    return &kernel_module;
}

/* ADDRESS TYPE NAME, and a tab and [MODULE] if it has one. Hidden addresses are 0. */
static void take_kernel_line(struct pl_kernel_names *kernel, char *line)
{
    char *at;
    uint64_t start = strtoull(line, &at, 16);

    if (!start || strlen(at) < 4)
        return;
    bool is_code = strchr("tTwW", at[1]);
    char *module = at + 3, *name = strsep(&module, "\t");
    /* What is no code only ends the function before it. */
    add_name(&kernel->names, start, is_code ? LARGEST_FUNCTION : 0, is_code ? name : "",
             module ? module_named(kernel, module) : &kernel_module);
}

/* An address without a name may be in a module that has been loaded since. */
void pl_kernel_names_refresh(struct pl_kernel_names *kernel)
{
    struct pl_code_names *names = &kernel->names;
    char line[LONGEST_LINE];

    if (names->read_ns &&
        (!kernel->missed || !names->count || pl_now() < names->read_ns + KERNEL_REREAD))
        return;
    clear_names(names);
    FILE *file = fopen("/proc/kallsyms", "re");
    while (file && fgets(line, sizeof(line), file)) {
        line[strcspn(line, "\n")] = '\0';
        take_kernel_line(kernel, line);
    }
    if (file)
        fclose(file);
    sort_names(names);
    names->read_ns = pl_now();
    kernel->missed = false;
}

struct pl_frame pl_kernel_names_find(struct pl_kernel_names *kernel, uint64_t address)
{
    /* Never the address itself: a recording must not tell where the kernel lies. */
    struct pl_frame frame = {.module = &kernel_module};

    find_name(&kernel->names, address, 1, &frame);
    kernel->missed |= !frame.symbol;
    return frame;
}

void pl_kernel_names_clear(struct pl_kernel_names *kernel)
{
    clear_names(&kernel->names);
    pl_map_clear(&kernel->modules, free);
}

/* Of a process that has gone already, only our own user's file is believed. */
static void ask_who(struct pl_jit_names *jit, int pid)
{
    int64_t uid = pl_proc_uid(pid);
    struct pl_proc_stat stat;
    struct timespec boot;
    char status[8192];

    jit->has_asked = true;
    jit->owner = uid < 0 ? geteuid() : (uid_t)uid;
    jit->inner_pid = pid;
    pl_file_read(status, sizeof(status), "/proc/%d/status", pid);
    char *at = strstr(status, "\nNSpid:");
    for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';)
        jit->inner_pid = (int)strtol(at, &at, 10);
    if (!jit->born_unix_ns && !pl_proc_stat(pid, pid, &stat) &&
        !clock_gettime(CLOCK_BOOTTIME, &boot))
        jit->born_unix_ns = ((uint64_t)(time(NULL) - boot.tv_sec - 1) +
                             stat.start_ticks / (uint64_t)sysconf(_SC_CLK_TCK)) *
                            PL_SECOND;
}

/* Anyone can put a file, a link or a pipe there, so it is looked at before it is opened. */
static int find_jit_file(const struct pl_jit_names *jit, int pid)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/root/tmp/perf-%d.map", pid, jit->inner_pid);
    int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 || jit->inner_pid != pid)
        return fd;
    return open(strstr(path, "/tmp/"), O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

/* START SIZE NAME, in hexadecimal. A line that is not yet whole waits for the next time. */
static void take_jit_lines(struct pl_jit_names *jit, FILE *file)
{
    static const struct pl_module module = {0, PL_MODULE_JIT, "[jit]", ""};
    char line[LONGEST_LINE], *size_at, *name;
    size_t length = 0;
    off_t at = jit->taken;

    for (int c; at < MOST_JIT_BYTES && (c = getc_unlocked(file)) != EOF;) {
        at++;
        if (c != '\n') {
            line[length] = (char)c;
            length += length < sizeof(line) - 1;
            continue;
        }
        line[length - (length && line[length - 1] == '\r')] = '\0';
        length = 0;
        jit->taken = at;
        uint64_t start = strtoull(line, &size_at, 16), size = strtoull(size_at, &name, 16);
        size_t gap = strspn(name, " \t");
        if (size && gap && name[gap])
            add_name(&jit->names, start, size, name + gap, &module);
    }
    if (at >= MOST_JIT_BYTES)
        jit->taken = at;
    sort_names(&jit->names);
}

static void read_jit_file(struct pl_jit_names *jit, int fd, const struct stat *info)
{
    char path[64];

    if (info->st_ino != jit->inode || info->st_size < jit->taken) {
        clear_names(&jit->names);
        jit->inode = info->st_ino;
        jit->taken = 0;
    }
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    int opened = MIN(info->st_size, MOST_JIT_BYTES) > jit->taken
                     ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                     : -1;
    FILE *file = opened < 0 ? NULL : fdopen(opened, "r");
    if (file && !fseeko(file, jit->taken, SEEK_SET))
        take_jit_lines(jit, file);
    if (file)
        fclose(file);
    else if (opened >= 0)
        close(opened);
}

bool pl_jit_names_refresh(struct pl_jit_names *jit, int pid, uint64_t mono_ns)
{
    uint64_t now = pl_now();
    struct stat info;
    bool trusted = true;

    if (mono_ns <= jit->names.read_ns)
        return true;
    if (!jit->has_asked)
        ask_who(jit, pid);
    int fd = find_jit_file(jit, pid);
    if (fd >= 0 && !fstat(fd, &info)) {
        trusted = S_ISREG(info.st_mode) && info.st_nlink == 1 &&
                  (info.st_uid == jit->owner || !info.st_uid);
        /* Times of files are coarse. */
        if (trusted && (uint64_t)info.st_mtime + 1 >= jit->born_unix_ns / PL_SECOND)
            read_jit_file(jit, fd, &info);
    }
    if (fd >= 0)
        close(fd);
    jit->names.read_ns = MAX(now, mono_ns);
    return trusted;
}

void pl_jit_names_find(const struct pl_jit_names *jit, uint64_t address, struct pl_frame *frame)
{
    find_name(&jit->names, address, MOST_OVERLAPS, frame);
}

void pl_jit_names_clear(struct pl_jit_names *jit)
{
    clear_names(&jit->names);
}
