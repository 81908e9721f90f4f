/* SPDX-License-Identifier: GPL-2.0-only */
#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/topology.h"
#include "unit.h"

static char root[32];
static struct pl_topology topology;
static struct pl_error error;

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/devices/system/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

/* What is NULL has no file. */
static void put_cpu(int cpu, const char *socket, const char *die, const char *core,
                    const char *siblings)
{
    const char *const files[][2] = {{"physical_package_id", socket},
                                    {"die_id", die},
                                    {"core_id", core},
                                    {"thread_siblings_list", siblings}};
    char name[64];

    for (size_t i = 0; i < PL_COUNT(files); i++) {
        snprintf(name, sizeof(name), "cpu/cpu%d/topology/%s", cpu, files[i][0]);
        if (files[i][1])
            put(name, files[i][1]);
    }
}

static int set_up(void **state)
{
    (void)state;
    snprintf(root, sizeof(root), "/tmp/pmulua-test.XXXXXX");
    return mkdtemp(root) ? setenv("SYSFS_PATH", root, 1) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    pl_topology_clear(&topology);
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void assert_counts(size_t cpus, size_t cores, size_t dies, size_t sockets, size_t nodes)
{
    assert_int_equal(pl_topology_read(&topology, &error), 0);
    assert_int_equal(topology.count, cpus);
    assert_int_equal(topology.cores, cores);
    assert_int_equal(topology.dies, dies);
    assert_int_equal(topology.sockets, sockets);
    assert_int_equal(topology.nodes, nodes);
}

static void a_server_with_an_offline_cpu_and_a_node_of_memory_alone(void **state)
{
    (void)state;
    put("cpu/online", "0-1,3-4");
    put("cpu/present", "0-7");
    put_cpu(0, "0", "0", "0", "0,4");
    put_cpu(1, "0", "1", "0", "1");
    put_cpu(3, "1", "0", "7", "3");
    put_cpu(4, "0", "0", "0", "0,4");
    put("node/online", "0,2-3");
    put("node/node0/cpulist", "0-1,4");
    put("node/node2/cpulist", "2-3");
    put("node/node3/cpulist", "");
    assert_counts(4, 3, 3, 2, 2);
    assert_int_equal(topology.present, 8);
    assert_true(topology.smt);
    assert_null(pl_topology_find(&topology, 2));
    assert_null(pl_topology_find(&topology, 5));
    assert_memory_equal(pl_topology_find(&topology, 3), (&(struct pl_place){3, 1, 0, 7, 2, 3}),
                        sizeof(struct pl_place));
    assert_true(pl_topology_whole_cores(&topology, &(struct pl_ids){(unsigned[]){0, 3, 4}, 3}));
    assert_false(pl_topology_whole_cores(&topology, &(struct pl_ids){(unsigned[]){3, 4}, 2}));
}

static void clusters_that_repeat_core_numbers_are_no_smt(void **state)
{
    (void)state;
    put("cpu/online", "0-1");
    put_cpu(0, "-1", "-1", "0", "0");
    put_cpu(1, "-1", "-1", "0", "1");
    assert_counts(2, 2, 1, 1, 1);
    assert_false(topology.smt);
    assert_int_equal(topology.cpus[1].socket, 0);
}

static void only_the_list_of_cpus_is_needed(void **state)
{
    (void)state;
    assert_int_equal(pl_topology_read(&topology, &error), -ENOENT);
    assert_has(error.text, "cpu/online");
    put("cpu/online", "");
    assert_int_equal(pl_topology_read(&topology, &error), -EINVAL);
    put("cpu/online", "0-2");
    put_cpu(2, NULL, NULL, "1", NULL);
    assert_counts(3, 2, 1, 1, 1);
    assert_int_equal(topology.present, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_server_with_an_offline_cpu_and_a_node_of_memory_alone,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(clusters_that_repeat_core_numbers_are_no_smt, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(only_the_list_of_cpus_is_needed, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
