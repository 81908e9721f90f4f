/* SPDX-License-Identifier: GPL-2.0-only */
#include "metric/platform.h"

#include <stdlib.h>

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "base/clock.h"
#include "base/file.h"
#include "base/suggest.h"
#include "event/sysfs.h"
#include "event/table.h"

enum literal {
    SMT_ON,
    CORE_WIDE,
    NUM_CPUS,
    NUM_CPUS_ONLINE,
    NUM_CORES,
    NUM_DIES,
    NUM_PACKAGES,
    SLOTS,
    SYSTEM_TSC_FREQ,
    HAS_PMEM,
    LITERALS
};

static const char *const literals[LITERALS] = {
    "smt_on",   "core_wide",    "num_cpus", "num_cpus_online", "num_cores",
    "num_dies", "num_packages", "slots",    "system_tsc_freq", "has_pmem"};

#if defined(__x86_64__) || defined(__i386__)
/* The TSC and the clock at one moment: of several tries, the one that was disturbed least. */
static void read_both(double *ticks, double *ns)
{
    uint64_t least = UINT64_MAX;

    for (int i = 0; i < 8; i++) {
        uint64_t before = __builtin_ia32_rdtsc(), now = pl_clock(CLOCK_MONOTONIC_RAW),
                 took = __builtin_ia32_rdtsc() - before;

        if (i == 0 || took < least) {
            least = took;
            *ticks = (double)before + (double)took / 2;
            *ns = (double)now;
        }
    }
}

static double tsc_hz(void)
{
    unsigned under, over, crystal_hz, unused;
    double ticks[2], ns[2];

    if (__get_cpuid(0x15, &under, &over, &crystal_hz, &unused) && under && over && crystal_hz)
        return (double)crystal_hz * over / under;
    /* AMD's, older and virtual CPUs do not say. A millisecond gives it to 0.01%. */
    read_both(&ticks[0], &ns[0]);
    do
        read_both(&ticks[1], &ns[1]);
    while (ns[1] - ns[0] < PL_MS);
    return (ticks[1] - ticks[0]) / (ns[1] - ns[0]) * PL_SECOND;
}
#else
static double tsc_hz(void)
{
    return 0;
}
#endif

static int read_tsc_hz(struct pl_platform *platform, double *value, struct pl_error *error)
{
    if (platform->tsc_hz <= 0)
        platform->tsc_hz = tsc_hz();
    *value = platform->tsc_hz;
    return *value > 0 ? 0 : pl_fail(error, ENODEV, "it needs the TSC, which only x86 CPUs have");
}

static int read_slots(double *value, struct pl_error *error)
{
    struct pl_dir pmus;
    char text[32];

    if (pl_sysfs_list_pmus(&pmus) == -ENOMEM)
        return pl_no_memory(error);
    *value = 0;
    for (size_t i = 0; i < pmus.count && *value == 0; i++) {
        pl_file_read(text, sizeof(text), PL_PMU_ROOT "/%s/caps/slots", pl_sysfs(),
                     pl_dir_name(&pmus, i));
        *value = (double)strtoul(text, NULL, 0);
    }
    pl_dir_free(&pmus);
    if (*value == 0)
        return pl_fail(error, ENODEV,
                       "it needs #slots, the width of the pipeline, and the PMU has none in "
                       "caps/slots; a hypervisor may hide it");
    return 0;
}

static bool has_pmem(void)
{
    char text[2];
    ssize_t result = pl_file_read(text, sizeof(text), "%s/firmware/acpi/tables/NFIT", pl_sysfs());

    return result >= 0 || result == -EACCES; /* only root may read it */
}

static int read_shape(struct pl_platform *platform, enum literal literal, double *value,
                      struct pl_error *error)
{
    struct pl_topology *topology = &platform->topology;
    int result = topology->count ? 0 : pl_topology_read(topology, error);

    if (result) {
        pl_topology_clear(topology);
        return result == -ENOMEM ? result : -ENODEV;
    }
    const size_t values[] = {
        [SMT_ON] = topology->smt,
        [CORE_WIDE] = platform->total_of && pl_topology_whole_cores(topology, platform->total_of),
        [NUM_CPUS] = topology->present,
        [NUM_CPUS_ONLINE] = topology->count,
        [NUM_CORES] = topology->cores,
        [NUM_DIES] = topology->dies,
        [NUM_PACKAGES] = topology->sockets,
    };
    *value = (double)values[literal];
    return 0;
}

int pl_platform_literal(struct pl_platform *platform, const char *word, double *value,
                        struct pl_error *error)
{
    struct pl_suggest suggest = {.word = word};
    enum literal literal = 0;

    for (; literal < LITERALS && pl_name_compare(word, literals[literal]); literal++)
        pl_suggest_offer(&suggest, literals[literal]);
    switch (literal) {
    case LITERALS:
        return pl_fail(error, EINVAL, "unknown literal \"#%.60s\"; %s", word,
                       pl_suggest_hint(&suggest, "metrics.md lists those there are"));
    case SLOTS:
        return read_slots(value, error);
    case SYSTEM_TSC_FREQ:
        return read_tsc_hz(platform, value, error);
    case HAS_PMEM:
        *value = has_pmem();
        return 0;
    default:
        return read_shape(platform, literal, value, error);
    }
}

static void free_counters(void *counters)
{
    pl_event_list_clear(counters);
    free(counters);
}

int pl_platform_event(struct pl_platform *platform, const char *text,
                      const struct pl_event_names *names, const struct pl_event_list **counters,
                      struct pl_error *error)
{
    *counters = pl_map_find_text(&platform->events, text);
    if (*counters)
        return 0;
    struct pl_event_list *list = calloc(1, sizeof(*list));
    int result = list ? pl_event_parse(list, text, names, error) : pl_no_memory(error);

    if (!result && pl_event_parts(list, 0) != list->count)
        result = pl_fail(error, EINVAL, "\"%.100s\" is several events; name each, and add them up",
                         text);
    if (!result && pl_map_add_text(&platform->events, text, list))
        result = pl_no_memory(error);
    if (result)
        free_counters(list);
    else
        *counters = list;
    return result;
}

void pl_platform_clear(struct pl_platform *platform)
{
    pl_topology_clear(&platform->topology);
    pl_map_clear(&platform->events, free_counters);
}
