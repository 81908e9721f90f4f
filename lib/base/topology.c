/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/topology.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

#define CPU_ROOT "%s/devices/system/cpu"
#define NODE_ROOT "%s/devices/system/node"

enum {
    LIST_SIZE = 8192
};

/* The number that a CPU's file begins with. The kernel writes -1 where it does not know. */
static int read_number(unsigned cpu, const char *file, int otherwise)
{
    char text[32], *end;

    pl_file_read(text, sizeof(text), CPU_ROOT "/cpu%u/topology/%s", pl_sysfs(), cpu, file);
    long number = strtol(text, &end, 10);
    return end == text || number < 0 || number > INT_MAX ? otherwise : (int)number;
}

static void read_place(struct pl_topology *topology, unsigned cpu)
{
    struct pl_place *place = &topology->cpus[topology->count];
    int sibling = read_number(cpu, "thread_siblings_list", -1);

    if (sibling < 0)
        sibling = read_number(cpu, "core_cpus_list", -1);
    *place = (struct pl_place){.cpu = cpu,
                               .socket = read_number(cpu, "physical_package_id", 0),
                               .die = read_number(cpu, "die_id", 0),
                               .core = read_number(cpu, "core_id", (int)cpu),
                               .first_sibling = sibling < 0 ? cpu : (unsigned)sibling};
    for (const struct pl_place *other = topology->cpus; sibling < 0 && other < place; other++) {
        if (other->socket == place->socket && other->die == place->die &&
            other->core == place->core)
            place->first_sibling = other->first_sibling;
    }
    topology->count++;
}

/* A list that is missing or empty, as that of a node with only memory is, adds nothing. */
static int add_optional(const char *text, struct pl_ids *ids)
{
    struct pl_error ignored;

    return pl_parse_cpus(text, ids, &ignored) == -ENOMEM ? -ENOMEM : 0;
}

static int read_nodes(struct pl_topology *topology)
{
    struct pl_ids nodes = {0};
    char text[LIST_SIZE];

    pl_file_read(text, sizeof(text), NODE_ROOT "/online", pl_sysfs());
    int result = add_optional(text, &nodes);
    for (size_t n = 0; !result && n < nodes.count; n++) {
        struct pl_ids cpus = {0};

        pl_file_read(text, sizeof(text), NODE_ROOT "/node%u/cpulist", pl_sysfs(), nodes.items[n]);
        result = add_optional(text, &cpus);
        for (size_t i = 0; i < topology->count; i++) {
            if (pl_ids_has(&cpus, topology->cpus[i].cpu))
                topology->cpus[i].node = (int)nodes.items[n];
        }
        pl_ids_clear(&cpus);
    }
    pl_ids_clear(&nodes);
    return result;
}

static int read_present(struct pl_topology *topology, struct pl_ids *online)
{
    char text[LIST_SIZE];

    pl_file_read(text, sizeof(text), CPU_ROOT "/present", pl_sysfs());
    int result = add_optional(text, online);
    topology->present = online->items[online->count - 1] + 1;
    return result;
}

static void count_places(struct pl_topology *topology)
{
    char active[8];

    for (size_t i = 0; i < topology->count; i++) {
        const struct pl_place *place = &topology->cpus[i];
        bool core = true, die = true, socket = true, node = true;

        for (const struct pl_place *other = topology->cpus; other < place; other++) {
            core &= other->first_sibling != place->first_sibling;
            die &= other->socket != place->socket || other->die != place->die;
            socket &= other->socket != place->socket;
            node &= other->node != place->node;
        }
        topology->cores += core;
        topology->dies += die;
        topology->sockets += socket;
        topology->nodes += node;
    }
    topology->smt = pl_file_read(active, sizeof(active), CPU_ROOT "/smt/active", pl_sysfs()) > 0
                        ? active[0] == '1'
                        : topology->cores < topology->count;
}

static int read_places(struct pl_topology *topology, struct pl_ids *online)
{
    topology->cpus = calloc(online->count, sizeof(*topology->cpus));
    if (!topology->cpus)
        return -ENOMEM;
    for (size_t i = 0; i < online->count; i++)
        read_place(topology, online->items[i]);
    if (read_nodes(topology) || read_present(topology, online))
        return -ENOMEM;
    count_places(topology);
    return 0;
}

int pl_topology_read(struct pl_topology *topology, struct pl_error *error)
{
    struct pl_ids online = {0};
    char text[LIST_SIZE];
    ssize_t length = pl_file_read(text, sizeof(text), CPU_ROOT "/online", pl_sysfs());

    if (length < 0)
        return pl_fail(error, (int)-length, "cannot read " CPU_ROOT "/online: %s; is sysfs there?",
                       pl_sysfs(), strerror((int)-length));
    int result = pl_parse_cpus(text, &online, error);
    if (result)
        pl_error_prefix(error, CPU_ROOT "/online: ", pl_sysfs());
    else if (read_places(topology, &online))
        result = pl_no_memory(error);
    pl_ids_clear(&online);
    return result;
}

void pl_topology_clear(struct pl_topology *topology)
{
    free(topology->cpus);
    *topology = (struct pl_topology){0};
}

const struct pl_place *pl_topology_find(const struct pl_topology *topology, unsigned cpu)
{
    /* With no gaps below it, a CPU is at its own number. */
    for (size_t i = cpu < topology->count ? cpu + 1 : topology->count; i-- > 0;) {
        if (topology->cpus[i].cpu == cpu)
            return &topology->cpus[i];
    }
    return NULL;
}

bool pl_topology_whole_cores(const struct pl_topology *topology, const struct pl_ids *cpus)
{
    for (size_t i = 0; i < topology->count; i++) {
        const struct pl_place *place = &topology->cpus[i];

        if (pl_ids_has(cpus, place->cpu) != pl_ids_has(cpus, place->first_sibling))
            return false;
    }
    return true;
}
