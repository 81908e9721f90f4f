/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Prints the nanoseconds for a pair of markers, of bare group reads and, with -DWITH_PAPI and where
 * it can count, of PAPI's calls. They take turns, and each gives its best.
 */
#include "pmulua_marker.h"

#ifdef WITH_PAPI
#include <papi.h>
#endif

enum {
    PAIRS = 5000,
    TURNS = 20
};

static int leader = -1;

static void markers(void)
{
    pmulua_marker_begin("pair");
    pmulua_marker_end();
}

static void reads(void)
{
    uint64_t values[8];

    for (int i = 0; i < 2; i++) {
        if (read(leader, values, sizeof(values)) < 0)
            exit(1);
    }
}

static void open_counter(uint64_t config)
{
    struct perf_event_attr attr = {PERF_TYPE_SOFTWARE, sizeof(attr), config,
                                   .read_format = PERF_FORMAT_GROUP |
                                                  PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                  PERF_FORMAT_TOTAL_TIME_RUNNING};
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);

    leader = leader < 0 ? fd : leader;
}

#ifdef WITH_PAPI
static void papi(void)
{
    if (PAPI_hl_region_begin("pair") != PAPI_OK || PAPI_hl_region_end("pair") != PAPI_OK)
        exit(1);
}

static int papi_counts(void)
{
    int set = PAPI_NULL;

    return PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT &&
           PAPI_create_eventset(&set) == PAPI_OK &&
           PAPI_add_named_event(set, "perf::PAGE-FAULTS") == PAPI_OK &&
           PAPI_cleanup_eventset(set) == PAPI_OK;
}
#endif

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(void)
{
    void (*ways[3])(void) = {markers, reads};
    double best[3] = {0};

    open_counter(PERF_COUNT_SW_PAGE_FAULTS);
    open_counter(PERF_COUNT_SW_CONTEXT_SWITCHES);
#ifdef WITH_PAPI
    ways[2] = papi_counts() ? papi : NULL;
#endif
    for (int turn = 0; turn < TURNS; turn++) {
        for (size_t way = 0; way < 3 && ways[way]; way++) {
            double start = now();

            for (int i = 0; i < PAIRS; i++)
                ways[way]();
            double each = (now() - start) / PAIRS;
            best[way] = !turn || each < best[way] ? each : best[way];
        }
    }
    printf("%f %f %f %d\n", best[0], best[1], best[2], PAIRS * TURNS);
    return 0;
}
