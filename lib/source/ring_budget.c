/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/ring_budget.h"

#include <linux/capability.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "source/plan.h"

enum {
    FOR_A_WATCH = 128 << 20, /* on all CPUs, unless its rings would be less than AMPLE */
    AMPLE = 1 << 20,
    FOR_A_CPU = 32 << 20, /* among all watches, unless their rings would be less than SMALLEST */
    SMALLEST = 64 << 10
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pl_map members; /* by address */

int pl_ring_budget_join(const struct pl_watch_spec *spec)
{
    const char *reason;
    int result = 0;

    if (!spec->sampled && pl_plan_choose(spec, true, &reason) != PL_BY_SWITCH)
        return 0;
    pthread_mutex_lock(&lock);
    if (!pl_map_find_id(&members, (uintptr_t)spec))
        result = pl_map_add_id(&members, (uintptr_t)spec, &members);
    pthread_mutex_unlock(&lock);
    return result;
}

void pl_ring_budget_leave(const struct pl_watch_spec *spec)
{
    pthread_mutex_lock(&lock);
    pl_map_remove_id(&members, (uintptr_t)spec);
    pthread_mutex_unlock(&lock);
}

/* As the kernel's perf_mmap reckons it. */
static uint64_t lockable_bytes(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    struct rlimit limit;
    char text[32];

    syscall(SYS_capget, &header, held);
    if ((held[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK)) ||
        pl_probe_paranoid() < 0 || getrlimit(RLIMIT_MEMLOCK, &limit) ||
        limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    pl_file_read(text, sizeof(text), "/proc/sys/kernel/perf_event_mlock_kb");
    return limit.rlim_cur +
           strtoull(text, NULL, 10) * 1024 * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

struct pl_ring_sizes pl_ring_budget_share(size_t wanted, size_t cpus, size_t sharers)
{
    pthread_mutex_lock(&lock);
    uint64_t watches = (pl_map_count(&members) + sharers - 1) / sharers;
    pthread_mutex_unlock(&lock);

    while (((uint64_t)wanted * cpus > FOR_A_WATCH && wanted > AMPLE) ||
           (wanted * watches > FOR_A_CPU && wanted > SMALLEST))
        wanted /= 2;
    struct pl_ring_sizes sizes = {wanted, wanted};
    uint64_t lockable = watches > 1 ? lockable_bytes() : UINT64_MAX;
    uint64_t header = (uint64_t)sysconf(_SC_PAGESIZE);
    while ((sizes.allowed + header) * cpus * watches > lockable && sizes.allowed > SMALLEST)
        sizes.allowed /= 2;
    return sizes;
}
