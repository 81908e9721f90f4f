/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/bpf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/thread.h"
#include "source/bpf_images.inc"
#include "source/bpf_shared.h"

static const struct image {
    const unsigned char *bytes;
    size_t size, table_size;
} images[] = {
    [PL_BPF_MUTE] = {mute, sizeof(mute), sizeof(struct pl_mute_table)},
    [PL_BPF_DOZE] = {doze, sizeof(doze), sizeof(struct pl_doze_table)},
};

enum {
    MOST_LINKS = 2
};

struct pl_bpf {
    const struct image *image;
    size_t outputs_per_cpu;
    pthread_t loader;
    atomic_bool unwanted;
    struct bpf_object *object;
    struct bpf_map *outputs;
    int event_program;
    struct bpf_link *links[MOST_LINKS];
    _Atomic(void *) table;
};

/* libbpf's log is the whole process's. And each load holds the kernel's types, some 10 MB. */
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static bool attach_to_tracepoints(struct pl_bpf *bpf)
{
    struct bpf_program *program;
    size_t count = 0;

    bpf_object__for_each_program(program, bpf->object)
    {
        if (bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT)
            bpf->event_program = bpf_program__fd(program);
        else if (count == MOST_LINKS || !(bpf->links[count++] = bpf_program__attach(program)))
            return false;
    }
    return true;
}

static void *load(struct pl_bpf *bpf)
{
    struct bpf_object_open_opts options = {.sz = sizeof(options), .object_name = "pmulua"};
    int cpus = libbpf_num_possible_cpus();

    bpf->object = bpf_object__open_mem(bpf->image->bytes, bpf->image->size, &options);
    bpf->outputs = bpf->object ? bpf_object__find_map_by_name(bpf->object, "outputs") : NULL;
    if (!bpf->outputs || cpus < 0 ||
        bpf_map__set_max_entries(bpf->outputs, (__u32)((size_t)cpus * bpf->outputs_per_cpu)) ||
        bpf_object__load(bpf->object) || !attach_to_tracepoints(bpf))
        return NULL;
    void *table = mmap(NULL, bpf->image->table_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                       bpf_object__find_map_fd_by_name(bpf->object, ".bss"), 0);
    return table == MAP_FAILED ? NULL : table;
}

static void unload(struct pl_bpf *bpf)
{
    for (size_t i = 0; i < MOST_LINKS; i++) {
        bpf_link__destroy(bpf->links[i]);
        bpf->links[i] = NULL;
    }
    bpf_object__close(bpf->object);
    bpf->object = NULL;
}

static void *run_loader(void *context)
{
    struct pl_bpf *bpf = context;

    pthread_mutex_lock(&loading);
    libbpf_print_fn_t print = libbpf_set_print(NULL);
    void *table = bpf->unwanted ? NULL : load(bpf);
    if (!table)
        unload(bpf);
    libbpf_set_print(print);
    pthread_mutex_unlock(&loading);
    bpf->table = table;
    return NULL;
}

struct pl_bpf *pl_bpf_begin(enum pl_bpf_kind kind, size_t outputs_per_cpu)
{
    struct pl_bpf *bpf = calloc(1, sizeof(*bpf));
    struct pl_error ignored;

    if (!bpf)
        return NULL;
    bpf->image = &images[kind];
    bpf->outputs_per_cpu = outputs_per_cpu;
    if (!pl_thread_start(&bpf->loader, "pmulua-bpf", run_loader, bpf, &ignored))
        return bpf;
    free(bpf);
    return NULL;
}

void pl_bpf_free(struct pl_bpf *bpf)
{
    if (!bpf)
        return;
    bpf->unwanted = true;
    pthread_join(bpf->loader, NULL);
    if (bpf->table)
        munmap(bpf->table, bpf->image->table_size);
    unload(bpf);
    free(bpf);
}

void *pl_bpf_table(struct pl_bpf *bpf)
{
    return bpf ? bpf->table : NULL;
}

bool pl_bpf_set_output(struct pl_bpf *bpf, int cpu, size_t output, int perf_fd)
{
    __u32 key = (__u32)((size_t)cpu * bpf->outputs_per_cpu + output);

    return !bpf_map_update_elem(bpf_map__fd(bpf->outputs), &key, &perf_fd, BPF_ANY);
}

int pl_bpf_program(const struct pl_bpf *bpf)
{
    return bpf->event_program;
}
