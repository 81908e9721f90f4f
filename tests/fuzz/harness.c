/* SPDX-License-Identifier: GPL-2.0-only */
#include "harness.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

/* Of CPU time. libFuzzer's own limit is of wall time, which a busy machine can pass. */
enum {
    SLOWEST_SECONDS = 5
};

struct pl_error fuzz_error;
static char folder[] = "/tmp/pmulua-fuzz-XXXXXX";

void fuzz_fail(const char *file, int line, const char *claim)
{
    fprintf(stderr, "%s:%d: not so: %s\nthe last message: %s\n", file, line, claim,
            fuzz_error.text);
    abort();
}

bool fuzz_succeeded(int status)
{
    CHECK(status >= 0 || (fuzz_error.text[0] && status != -ENOMEM));
    return status >= 0;
}

const char *fuzz_file(const void *data, size_t size)
{
    static char path[32];
    static int fd = -1;

    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    }
    CHECK(pwrite(fd, data, size, 0) == (ssize_t)size && !ftruncate(fd, (off_t)size));
    return path;
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_path(const char *name)
{
    static char path[PATH_MAX];

    if (!path[0])
        CHECK(mkdtemp(folder) && !atexit(remove_folder));
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return path;
}

int fuzz_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = (struct timespec){.tv_sec = FUZZ_NOW / PL_SECOND};
    return 0;
}

static void too_slow(int number)
{
    static const char message[] = "this input takes too long\n";

    (void)number;
    (void)!write(STDERR_FILENO, message, sizeof(message) - 1);
    abort();
}

/* The default of 256 MB makes each allocation a cache miss. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): ASan's name */
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=8:malloc_context_size=8";
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    signal(SIGPROF, too_slow);
    fuzz_set_up();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = malloc(size + 1);

    CHECK(text);
    memcpy(text, data, size);
    text[size] = '\0';
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = SLOWEST_SECONDS}, NULL);
    fuzz_one(text, size);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    free(text);
    return 0;
}
