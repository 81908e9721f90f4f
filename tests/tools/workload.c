/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Work with known counts. With arguments it runs them as commands and exits. Without, it prints
 * "ready", runs a command for each line of stdin, and answers each with one line.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "resident.h"

/* The same in every process, so that a breakpoint on it sees rivals too. */
#define WATCHED ((volatile uint64_t *)0x10000000) /* NOLINT(performance-no-int-to-ptr) */
enum {
    MOST_THREADS = 1024,
    MOST_WORDS = 64,
    STACK = 128 << 10,
    BLOCK = 64 << 10,
    DATAGRAM = 1000,
    MOST_COUNTERS = 32,
    LOOP_LENGTH = 100
};

struct task {
    char **words;
    int count;
};

static long run_command(char **words, int count);

static void need(int succeeded, const char *what)
{
    if (succeeded)
        return;
    perror(what);
    _exit(99);
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static void take_faults(long count)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *page =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    need(page != MAP_FAILED, "mmap");
    for (long i = 0; i < count; i++) {
        *page = 1;
        madvise((void *)page, size, MADV_DONTNEED);
    }
    munmap((void *)page, size);
}

/* N each of page faults, calls of getppid, and writes to the watched address. */
static long work(struct task args)
{
    long count = number(args.words[0]);

    take_faults(count);
    for (long i = 0; i < count; i++) {
        syscall(SYS_getppid);
        *WATCHED = (uint64_t)i;
    }
    return count;
}

static long faults(struct task args)
{
    take_faults(number(args.words[0]));
    return 0;
}

/* Works for so many milliseconds. */
static long busy(struct task args)
{
    uint64_t end = pl_now() + (uint64_t)number(args.words[0]) * PL_MS;
    char ten[] = "10", *words[] = {ten};
    long done = 0;

    while (pl_now() < end)
        done += work((struct task){words, 1});
    return done;
}

/* Gives the nanoseconds that so many rounds of arithmetic took. */
static long compute(struct task args)
{
    uint64_t start = pl_now(), state = 1;

    for (long i = number(args.words[0]); i > 0; i--) {
        state = state * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return (long)(pl_now() - start);
}

/*
 * N US: takes N page faults amid two spins of that long. Gives the millisecond of the clock in
 * which they all fell, or 0.
 */
static long amid(struct task args)
{
    uint64_t spin = (uint64_t)number(args.words[1]) * PL_US, end = pl_now() + spin;

    while (pl_now() < end)
        continue;
    uint64_t first = pl_now() / PL_MS;
    take_faults(number(args.words[0]));
    uint64_t last = pl_now() / PL_MS;
    for (end = pl_now() + spin; pl_now() < end;)
        continue;
    return first == last ? (long)first : 0;
}

/* Exactly so many instructions, to a multiple of LOOP_LENGTH. False on other kinds of CPU. */
static bool run_loop(long instructions)
{
    long rounds = instructions / LOOP_LENGTH;

#if defined(__x86_64__)
    if (rounds > 0)
        __asm__ volatile("1: .rept 98; nop; .endr; dec %0; jnz 1b" : "+r"(rounds) : : "cc");
    return true;
#elif defined(__aarch64__)
    if (rounds > 0)
        __asm__ volatile("1: .rept 98; nop; .endr; subs %0, %0, 1; b.ne 1b"
                         : "+r"(rounds)
                         :
                         : "cc");
    return true;
#else
    return !rounds;
#endif
}

static long loop(struct task args)
{
    errno = ENOTSUP;
    need(run_loop(number(args.words[0])), "loop");
    return 0;
}

/* ROUNDS INSTRUCTIONS BYTES: in each round a loop, and then the kernel makes random bytes. */
static long mix(struct task args)
{
    static char bytes[BLOCK];
    long instructions = number(args.words[1]), size = number(args.words[2]);

    for (long i = number(args.words[0]); i > 0; i--)
        need(run_loop(instructions) && size <= BLOCK && syscall(SYS_getrandom, bytes, size, 0) >= 0,
             "mix");
    return 0;
}

/* Takes so many hardware counters for as long as this thread runs. Gives 1 if it got them. */
static long hog(struct task args)
{
    static int fds[MOST_COUNTERS], held;
    uint64_t value = 0;

    while (held)
        close(fds[--held]);
    for (long left = MIN(number(args.words[0]), MOST_COUNTERS); left > 0; left--) {
        struct perf_event_attr attr = {.size = sizeof(attr),
                                       .config = PERF_COUNT_HW_INSTRUCTIONS,
                                       .disabled = !held,
                                       .pinned = !held,
                                       .exclude_kernel = 1,
                                       .exclude_hv = 1};

        fds[held] = (int)syscall(SYS_perf_event_open, &attr, 0, -1, held ? fds[0] : -1, 0);
        if (fds[held] < 0)
            return 0;
        held++;
    }
    /* A pinned group that finds no room reads as empty. */
    return held && !ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0) && run_loop(LOOP_LENGTH) &&
           read(fds[0], &value, sizeof(value)) == sizeof(value) && value > 0;
}

/* Gives how many counters can count instructions at once. */
static long counters(struct task args)
{
    char text[16], *words[] = {text};
    int count = 0;

    (void)args;
    do
        snprintf(text, sizeof(text), "%d", count + 1);
    while (hog((struct task){words, 1}) && ++count < MOST_COUNTERS);
    strcpy(text, "0");
    hog((struct task){words, 1});
    return count;
}

static long nap(struct task args)
{
    struct timespec time = pl_timespec((uint64_t)number(args.words[0]) * PL_MS);

    return nanosleep(&time, NULL);
}

/* PERIOD PHASE, in microseconds: wakes for one page fault in each period, for ever. */
_Noreturn static long pulse(struct task args)
{
    uint64_t period = (uint64_t)number(args.words[0]) * PL_US;
    uint64_t phase = (uint64_t)number(args.words[1]) * PL_US;

    for (;;) {
        struct timespec due = pl_timespec(pl_next_multiple(pl_now() - phase, period) + phase);

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        take_faults(1);
    }
}

static pid_t fork_child(void)
{
    pid_t pid = fork();

    need(pid >= 0, "fork");
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

static int there[2], back[2];

/* Forks the partner for `pingpong`. */
static long partner(struct task args)
{
    char ball;

    (void)args;
    need(!pipe(there) && !pipe(back), "pipe");
    pid_t pid = fork_child();
    while (pid == 0 && read(there[0], &ball, 1) == 1)
        need(write(back[1], &ball, 1) == 1, "write");
    return pid;
}

/* Gives the nanoseconds that so many round trips took. */
static long pingpong(struct task args)
{
    uint64_t start = pl_now();
    char ball = 0;

    for (long i = number(args.words[0]); i > 0; i--)
        need(write(there[1], &ball, 1) == 1 && read(back[0], &ball, 1) == 1, "pingpong");
    return (long)(pl_now() - start);
}

static void *run_task(void *argument)
{
    const struct task *task = argument;

    run_command(task->words, task->count);
    return NULL;
}

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t attr;
    pthread_t thread;

    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, STACK);
    errno = pthread_create(&thread, &attr, run, argument);
    need(!errno, "pthread_create");
    return thread;
}

/* COUNT COMMAND...: runs it in that many new threads. */
static long threads(struct task args)
{
    struct task task = {args.words + 1, args.count - 1};
    pthread_t started[MOST_THREADS];
    long count = number(args.words[0]);

    for (long i = 0; i < count; i++)
        started[i] = start_thread(run_task, &task);
    for (long i = 0; i < count; i++)
        pthread_join(started[i], NULL);
    return count;
}

static pthread_barrier_t pool_gate;
static struct task pool_task;

static void *serve_pool(void *argument)
{
    (void)argument;
    prctl(PR_SET_NAME, "pooled");
    for (;;) {
        pthread_barrier_wait(&pool_gate);
        run_task(&pool_task);
        pthread_barrier_wait(&pool_gate);
    }
    return NULL;
}

/* COMMAND...: runs it in each thread of the pool. */
static long pooled(struct task args)
{
    pool_task = args;
    pthread_barrier_wait(&pool_gate);
    pthread_barrier_wait(&pool_gate);
    return 0;
}

static long pool(struct task args)
{
    char verb[] = "work", none[] = "0", *warm_up[] = {verb, none};

    pthread_barrier_init(&pool_gate, NULL, (unsigned)number(args.words[0]) + 1);
    for (long i = number(args.words[0]); i > 0; i--)
        start_thread(serve_pool, NULL);
    return pooled((struct task){warm_up, 2});
}

static void *churn_for_ever(void *argument)
{
    char one[] = "1", verb[] = "nap", *words[] = {one, verb, one};

    for (;;)
        threads((struct task){words, 3});
    return argument;
}

/* From now on, threads are born all the time. */
static long churn(struct task args)
{
    (void)args;
    start_thread(churn_for_ever, NULL);
    return 0;
}

/* COUNT COMMAND...: runs it in that many children, one after another, which nobody reaps. */
static long children(struct task args)
{
    (void)signal(SIGCHLD, SIG_IGN);
    for (long i = number(args.words[0]); i > 0; i--) {
        pid_t pid = fork_child();

        if (pid == 0) {
            run_command(args.words + 1, args.count - 1);
            _exit(0);
        }
        waitpid(pid, NULL, 0); /* with SIGCHLD ignored, this returns when the child is gone */
    }
    (void)signal(SIGCHLD, SIG_DFL);
    return 0;
}

static int crowd_gate[2];

/* COUNT COMMAND...: forks that many children, which run it in the two seconds after `go`. */
static long crowd(struct task args)
{
    char none;

    need(!pipe(crowd_gate), "pipe");
    for (long i = number(args.words[0]); i > 0; i--) {
        if (fork_child())
            continue;
        struct timespec turn =
            pl_timespec(2 * PL_SECOND * (uint64_t)i / (uint64_t)number(args.words[0]));

        close(crowd_gate[1]);
        if (read(crowd_gate[0], &none, 1) == 0 && !nanosleep(&turn, NULL))
            run_command(args.words + 1, args.count - 1);
        _exit(0);
    }
    return close(crowd_gate[0]);
}

/* COUNT: lets the crowd go, and waits for so many children. */
static long go(struct task args)
{
    close(crowd_gate[1]);
    for (long i = number(args.words[0]); i > 0; i--)
        need(wait(NULL) > 0, "wait");
    return 0;
}

/* COMMAND...: runs it in a child, and gives the page faults that the kernel says that took. */
static long child(struct task args)
{
    struct rusage usage;
    pid_t pid = fork_child();

    if (pid == 0) {
        run_command(args.words, args.count);
        _exit(0);
    }
    need(wait4(pid, NULL, 0, &usage) == pid, "wait4");
    return usage.ru_minflt + usage.ru_majflt;
}

static long execute(struct task args)
{
    args.words[args.count] = NULL;
    execv(args.words[0], args.words);
    need(0, args.words[0]);
    return 0;
}

static long set_name(struct task args)
{
    return prctl(PR_SET_NAME, args.words[0]);
}

static long pin(struct task args)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(number(args.words[0]), &set);
    need(!sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
    return 0;
}

static long set_user(struct task args)
{
    need(!setuid((uid_t)number(args.words[0])), "setuid");
    return 0;
}

/* Holds so many MiB of memory, in place of what it held before. */
static long hold(struct task args)
{
    static char *held;
    static size_t size;

    if (size)
        munmap(held, size);
    size = (size_t)number(args.words[0]) << 20;
    if (!size)
        return 0;
    held = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    need(held != MAP_FAILED, "mmap");
    memset(held, 1, size);
    return 0;
}

/* PATH MIB, past the page cache. Gives the time at which it was done. */
static long transfer(struct task args, int mode)
{
    static char block[BLOCK] __attribute__((aligned(4096)));
    int fd = open(args.words[0], mode | O_DIRECT | O_CLOEXEC);

    need(fd >= 0, args.words[0]);
    for (long left = number(args.words[1]) << 20; left > 0; left -= BLOCK)
        need((mode == O_RDONLY ? read(fd, block, BLOCK) : write(fd, block, BLOCK)) == BLOCK, "I/O");
    close(fd);
    return (long)pl_now();
}

static long store(struct task args)
{
    return transfer(args, O_WRONLY);
}

static long fetch(struct task args)
{
    return transfer(args, O_RDONLY);
}

/* ADDRESS COUNT: sends that many UDP datagrams of 1000 bytes to its discard port. */
static long send_datagrams(struct task args)
{
    static const char data[DATAGRAM];
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(9)};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    need(fd >= 0 && inet_pton(AF_INET, args.words[0], &to.sin_addr) == 1, "socket");
    for (long i = number(args.words[1]); i > 0; i--)
        need(sendto(fd, data, DATAGRAM, 0, (struct sockaddr *)&to, sizeof(to)) > 0, "sendto");
    return close(fd);
}

static long leave(struct task args)
{
    _exit((int)number(args.words[0]));
}

/* Commands are parted by "+". A "/" takes the place of "+" in those that another one runs. */
static long run_command(char **words, int count)
{
    static const struct {
        const char *name;
        long (*run)(struct task args);
        int least;
    } commands[] = {
        {"work", work, 1},       {"faults", faults, 1},     {"busy", busy, 1},
        {"compute", compute, 1}, {"loop", loop, 1},         {"mix", mix, 3},
        {"hog", hog, 1},         {"counters", counters, 0}, {"nap", nap, 1},
        {"pulse", pulse, 2},     {"partner", partner, 0},   {"pingpong", pingpong, 1},
        {"threads", threads, 2}, {"pool", pool, 1},         {"pooled", pooled, 1},
        {"churn", churn, 0},     {"children", children, 2}, {"child", child, 1},
        {"exec", execute, 1},    {"name", set_name, 1},     {"pin", pin, 1},
        {"user", set_user, 1},   {"exit", leave, 1},        {"hold", hold, 1},
        {"store", store, 2},     {"fetch", fetch, 2},       {"send", send_datagrams, 2},
        {"amid", amid, 2},       {"crowd", crowd, 2},       {"go", go, 1},
    };
    char *own[MOST_WORDS + 1];
    static char plus[] = "+";
    int size = 0;

    for (; size < count && strcmp(words[size], "+"); size++)
        own[size] = strcmp(words[size], "/") ? words[size] : plus;
    for (size_t i = 0; size && i < sizeof(commands) / sizeof(commands[0]); i++) {
        if (strcmp(commands[i].name, own[0]) || size <= commands[i].least)
            continue;
        long result = commands[i].run((struct task){own + 1, size - 1});
        return size < count ? run_command(words + size + 1, count - size - 1) : result;
    }
    errno = EINVAL;
    need(0, size ? own[0] : "no command");
    return 0;
}

static void answer(const char *text)
{
    need(write(STDOUT_FILENO, text, strlen(text)) > 0, "write");
}

int main(int argc, char **argv)
{
    char line[4096], *words[MOST_WORDS];

    need(mmap((void *)WATCHED, 8, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1,
              0) != MAP_FAILED,
         "mmap");
    if (argc > 1)
        return argc > MOST_WORDS || run_command(argv + 1, argc - 1) < 0;
    stay_resident();
    answer("ready\n");
    for (ssize_t size; (size = read(STDIN_FILENO, line, sizeof(line) - 1)) > 0;) {
        int count = 0;

        line[size] = '\0';
        for (char *word = strtok(line, " \n"); word && count < MOST_WORDS;
             word = strtok(NULL, " \n"))
            words[count++] = word;
        snprintf(line, sizeof(line), "%ld\n", run_command(words, count));
        answer(line);
    }
    return 0;
}
