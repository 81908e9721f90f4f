/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the online CPUs are: their cores, dies, sockets and NUMA nodes. It honours SYSFS_PATH. */
#ifndef PL_BASE_TOPOLOGY_H
#define PL_BASE_TOPOLOGY_H

#include "base/units.h"

/*
 * The kernel's numbers: a die's is within its socket, and a core's within its die. Where sysfs
 * does not say, the socket, die and node are 0, and each CPU is a core.
 */
struct pl_place {
    unsigned cpu;
    int socket, die, core, node;
    /* The lowest CPU of its core. Some machines repeat core numbers, but this is unique. */
    unsigned first_sibling;
};

struct pl_topology {
    struct pl_place *cpus; /* in rising order */
    size_t count;
    size_t cores, dies, sockets, nodes; /* that have an online CPU */
    size_t present;                     /* the highest CPU that exists, online or not, plus 1 */
    bool smt;
};

/* Fills in a zeroed topology, which must be cleared whether or not it succeeds. */
int pl_topology_read(struct pl_topology *topology, struct pl_error *error);
void pl_topology_clear(struct pl_topology *topology);
/* NULL if the CPU was not online. */
const struct pl_place *pl_topology_find(const struct pl_topology *topology, unsigned cpu);
/* Whether `cpus` has all of each core's threads or none. An empty list is every CPU. */
bool pl_topology_whole_cores(const struct pl_topology *topology, const struct pl_ids *cpus);

#endif
