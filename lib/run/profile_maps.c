/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/profile_maps.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "run/profile_image.h"

#define SWEEP_PERIOD (2 * PL_SECOND)
#define REREAD_PERIOD PL_SECOND

struct area {
    uint64_t start, end, offset;
    struct pl_image *image;
};

/* One process's. */
struct space {
    int pid;
    struct area *areas; /* in order, and apart */
    size_t count;
    uint64_t next_read_ns; /* of /proc; 0 until a sample has caused one */
    uint64_t gone_ns;      /* when it was found to be gone, or 0 */
    struct pl_jit_names jit;
};

static void remove_space(struct pl_maps *maps, struct space *space)
{
    pl_map_remove_id(&maps->spaces, (uint64_t)space->pid);
    for (size_t i = 0; i < space->count; i++)
        pl_image_drop(&maps->images, space->areas[i].image);
    pl_jit_names_clear(&space->jit);
    free(space->areas);
    free(space);
}

static struct space *space_of(struct pl_maps *maps, int pid)
{
    struct space *space = pl_map_find_id(&maps->spaces, (uint64_t)pid);

    if (space || pid <= 0 || !(space = calloc(1, sizeof(*space))))
        return space;
    space->pid = pid;
    if (!pl_map_add_id(&maps->spaces, (uint64_t)pid, space))
        return space;
    free(space);
    return NULL;
}

/* The first area that ends after the address. */
static size_t search(const struct space *space, uint64_t address)
{
    size_t low = 0;

    for (size_t high = space->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (space->areas[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct area *area_at(const struct space *space, uint64_t address)
{
    size_t at = space ? search(space, address) : 0;

    return space && at < space->count && space->areas[at].start <= address ? &space->areas[at]
                                                                           : NULL;
}

static void insert(struct space *space, size_t at, struct area area)
{
    if (!PL_PUSH(space->areas, space->count))
        return;
    memmove(&space->areas[at + 1], &space->areas[at], (space->count - 1 - at) * sizeof(area));
    space->areas[at] = area;
    area.image->users++;
}

/* The kernel tells of no munmap: a new area just replaces what it covers. */
static void cover(struct pl_maps *maps, struct space *space, struct area area)
{
    size_t at = search(space, area.start);

    while (at < space->count && space->areas[at].start < area.end) {
        struct area old = space->areas[at];

        memmove(&space->areas[at], &space->areas[at + 1], (--space->count - at) * sizeof(old));
        if (old.end > area.end)
            insert(space, at,
                   (struct area){area.end, old.end, old.offset + area.end - old.start, old.image});
        if (old.start < area.start)
            insert(space, at, (struct area){old.start, area.start, old.offset, old.image});
        pl_image_drop(&maps->images, old.image);
        at = search(space, area.start);
    }
    insert(space, at, area);
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void take_line(struct pl_maps *maps, struct space *space, char *line)
{
    struct area area = {.start = strtoull(line, &line, 16)};

    area.end = *line ? strtoull(line + 1, &line, 16) : 0;
    if (area.end <= area.start || strlen(line) < 6 || line[3] != 'x')
        return;
    area.offset = strtoull(line + 5, &line, 16);
    size_t at = search(space, area.start);
    /* /proc is ahead of the samples, so what the kernel has told in their order stands. */
    if (!*line || !(line = strchr(line + 1, ' ')) ||
        (!maps->blind && at < space->count && space->areas[at].start < area.end &&
         !space->areas[at].image->is_anonymous))
        return;
    uint64_t inode = strtoull(line, &line, 10);
    line[strcspn(line, "\n")] = '\0';
    if (!(area.image = pl_image_get(&maps->images, line + strspn(line, " "), inode, NULL, 0)))
        return;
    cover(maps, space, area);
    pl_image_drop(&maps->images, area.image);
}

void pl_maps_read(struct pl_maps *maps, int pid)
{
    char path[32], *line = NULL;
    size_t room = 0;

    snprintf(path, sizeof(path), "/proc/%d/maps", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    for (struct space *space; getline(&line, &room, file) > 0 && (space = space_of(maps, pid));)
        take_line(maps, space, line);
    free(line);
    fclose(file);
}

static void take_map(struct pl_maps *maps, const struct pl_sample *sample)
{
    const struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, size, offset;
        union {
            struct {
                uint64_t device, inode, generation;
            };
            struct {
                uint8_t id_size, unused[3], id[20];
            };
        };
        uint32_t protection, flags;
        char path[];
    } *map = pl_sample_part(sample, sample->data_at);
    struct space *space = space_of(maps, sample->pid);

    if (!space || !map || sample->data_size <= sizeof(*map) ||
        !memchr(map->path, 0, sample->data_size - sizeof(*map)))
        return;
    bool has_id = map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
    struct pl_image *image =
        pl_image_get(&maps->images, map->path, has_id ? 0 : map->inode, map->id,
                     has_id && map->id_size <= sizeof(map->id) ? map->id_size : 0);
    if (!image)
        return;
    cover(maps, space, (struct area){map->start, map->start + map->size, map->offset, image});
    pl_image_drop(&maps->images, image);
}

/* A process is forgotten once the samples have passed the time at which it was found gone. */
static void sweep(struct pl_maps *maps, uint64_t mono_ns)
{
    struct space *space;
    char path[32];

    if (mono_ns < maps->swept_ns + SWEEP_PERIOD)
        return;
    maps->swept_ns = mono_ns;
    PL_MAP_EACH(space, &maps->spaces) {
        snprintf(path, sizeof(path), "/proc/%d", space->pid);
        if (space->gone_ns && space->gone_ns + PL_SECOND < mono_ns)
            remove_space(maps, space);
        else if (!space->gone_ns && access(path, F_OK))
            space->gone_ns = pl_now();
    }
}

void pl_maps_note(struct pl_maps *maps, const struct pl_sample *sample)
{
    sweep(maps, sample->mono_ns);
    if (sample->kind == PL_SAMPLE_MAP)
        take_map(maps, sample);
    if (sample->kind != PL_SAMPLE_FORK && sample->kind != PL_SAMPLE_EXEC)
        return;
    struct space *space = pl_map_find_id(&maps->spaces, (uint64_t)sample->pid);
    if (space)
        remove_space(maps, space);
    if (!(space = space_of(maps, sample->pid)))
        return;
    space->jit.born_unix_ns = sample->unix_ns;
    const struct space *parent =
        sample->kind == PL_SAMPLE_FORK ? pl_map_find_id(&maps->spaces, sample->amount) : NULL;
    for (size_t i = 0; parent && parent != space && i < parent->count; i++)
        insert(space, space->count, parent->areas[i]);
}

static const struct pl_module unknown = {0, PL_MODULE_OTHER, "[unknown]", ""};

/* The first address in a process is surely code, so if it is in no area, one has been missed. */
static struct space *enter(struct pl_maps *maps, int pid, uint64_t address)
{
    struct space *space = space_of(maps, pid);

    if (space && (!area_at(space, address) || (maps->blind && !space->next_read_ns)) &&
        pl_now() >= space->next_read_ns) {
        pl_maps_read(maps, pid);
        space->next_read_ns = pl_now() + REREAD_PERIOD;
    }
    return space;
}

static struct pl_frame user_frame(struct pl_maps *maps, struct space *space, uint64_t address,
                                  uint64_t mono_ns)
{
    const struct area *area = area_at(space, address);
    struct pl_frame frame = {.module = area ? &area->image->module : &unknown};

    if (area && area->image->is_anonymous) {
        if (!pl_jit_names_refresh(&space->jit, space->pid, mono_ns))
            maps->distrusted_pid = space->pid;
        pl_jit_names_find(&space->jit, address, &frame);
    } else if (area) {
        pl_image_identify(area->image, space->pid);
        frame.offset =
            address - area->start + (frame.module->kind == PL_MODULE_FILE ? area->offset : 0);
    }
    return frame;
}

static uint64_t context_of(const struct pl_sample *sample)
{
    unsigned mode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;

    return mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL
           : mode == PERF_RECORD_MISC_USER ? PERF_CONTEXT_USER
                                           : PERF_CONTEXT_GUEST;
}

size_t pl_maps_resolve(struct pl_maps *maps, const struct pl_sample *sample,
                       struct pl_frame frames[PL_DEEPEST_STACK])
{
    const uint64_t *stack = pl_sample_part(sample, sample->stack_at);
    uint64_t context = context_of(sample), mono_ns = sample->mono_ns;
    struct space *space = NULL;
    bool returns = false; /* the next address is one that a call returns to */
    size_t depth = 0;
    /* The stack starts with the sample's own address, or a less precise one. */
    size_t next = sample->stack_depth > 1 && stack[0] == context ? 2 : 0;

    sweep(maps, mono_ns);
    if (context == PERF_CONTEXT_KERNEL)
        pl_kernel_names_refresh(&maps->kernel);
    for (uint64_t address = sample->address;; address = stack[next++]) {
        if (depth && address >= PERF_CONTEXT_MAX) {
            context = address;
            returns = false;
        } else if (context == PERF_CONTEXT_KERNEL) {
            frames[depth++] = pl_kernel_names_find(&maps->kernel, address - returns);
            returns = true;
        } else if (context == PERF_CONTEXT_USER) {
            space = space ? space : enter(maps, sample->pid, address);
            /* Without frame pointers, the rest is whatever lay on the stack. */
            if (returns && !area_at(space, address - 1))
                break;
            frames[depth++] = user_frame(maps, space, address - returns, mono_ns);
            returns = true;
        } else if (!depth) {
            frames[depth++] = (struct pl_frame){.module = &unknown};
        }
        if (next >= sample->stack_depth || depth == PL_DEEPEST_STACK)
            break;
    }
    return depth;
}

void pl_maps_clear(struct pl_maps *maps)
{
    struct space *space;

    PL_MAP_EACH(space, &maps->spaces)
        remove_space(maps, space);
    pl_kernel_names_clear(&maps->kernel);
}
