/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/region_probes.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/region_elf.h"

#if defined(__x86_64__)
#define STACK_REGISTER (UINT64_C(1) << 7)
#elif defined(__aarch64__)
#define STACK_REGISTER (UINT64_C(1) << 31)
#else
#define STACK_REGISTER 0
#endif

enum {
    RING_BYTES = 4 << 20,
    MOST_MEMBERS = 1 + 2 * PL_MOST_FUNCTIONS + PMULUA_M_COUNTERS
};

struct cpu {
    struct pl_group *group;
    uint64_t leader_id, clock_offset, last_time;
    bool blind; /* `enabled` and `values` are not those of the sample before */
    uint64_t enabled, values[MOST_MEMBERS];
};

struct pl_probes {
    size_t functions, counters, members;
    struct perf_event_attr attrs[MOST_MEMBERS]; /* the switches, the probes, the counters */
    char paths[PL_MOST_FUNCTIONS][PATH_MAX];
    struct cpu *cpus;
    size_t cpu_count;
    struct pl_step *steps;
    size_t step_count, order;
    uint64_t cost_ns;
    bool starved;
};

static struct perf_event_attr sampling(struct perf_event_attr attr)
{
    attr.sample_period = 1;
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_READ;
    return attr;
}

static void set_probes(struct perf_event_attr pair[2], uint32_t type, const char *path,
                       uint64_t offset)
{
    for (unsigned is_return = 0; is_return < 2; is_return++) {
        pair[is_return] = sampling(
            (struct perf_event_attr){type, .config = is_return, .config1 = (uintptr_t)path,
                                     .config2 = offset, .sample_regs_user = STACK_REGISTER});
        pair[is_return].sample_type |= PERF_SAMPLE_REGS_USER;
    }
}

/* As execvp finds it. */
static void find_program(const char *name, char path[PATH_MAX])
{
    const char *at = getenv("PATH");
    struct stat info;

    for (at = at ? at : "/bin:/usr/bin"; !strchr(name, '/'); at++) {
        int length = (int)strcspn(at, ":");

        snprintf(path, PATH_MAX, "%.*s%s%s", length, at, length ? "/" : "", name);
        if (!access(path, X_OK) && !stat(path, &info) && S_ISREG(info.st_mode))
            return;
        if (!*(at += length))
            break;
    }
    snprintf(path, PATH_MAX, "%s", name);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat x, y;

    return !stat(a, &x) && !stat(b, &y) && pl_same_file(&x, &y);
}

static int describe(struct pl_probes *probes, const struct pl_source_config *config,
                    struct pl_error *error)
{
    const struct pl_board *board = config->board;
    struct perf_event_attr *attrs = probes->attrs;
    char type[32];

    if (STACK_REGISTER == 0 ||
        pl_file_read(type, sizeof(type), "/sys/bus/event_source/devices/uprobe/type") <= 0)
        return pl_fail(
            error, ENODEV,
            "functions: it needs x86-64 or arm64, and a kernel with uprobes; use markers");
    probes->functions = board->functions.count;
    probes->counters = board->counters;
    probes->members = 1 + 2 * probes->functions + probes->counters;
    attrs[0] = sampling(pl_software_attr(PERF_COUNT_SW_CONTEXT_SWITCHES));
    attrs[0].pinned = attrs[0].task = attrs[0].comm = attrs[0].sample_id_all = 1;
    for (size_t i = 0; i < probes->functions; i++) {
        const char *text = board->functions.items[i], *name = pl_function_name(text);
        uint64_t offset;

        if (name == text)
            find_program(config->spec->target.command.items[0], probes->paths[i]);
        else
            snprintf(probes->paths[i], PATH_MAX, "%.*s", (int)(name - 1 - text), text);
        if (pl_elf_find_function(probes->paths[i], name, &offset, error))
            return -ENOENT;
        for (size_t j = 0; j < i; j++) {
            if (attrs[1 + 2 * j].config2 == offset &&
                is_same_file(probes->paths[j], probes->paths[i]))
                return pl_fail(
                    error, EINVAL,
                    "functions: \"%.200s\" and \"%.200s\" are one function; leave one out",
                    board->functions.items[j], text);
        }
        set_probes(&attrs[1 + 2 * i], (uint32_t)strtoul(type, NULL, 10), probes->paths[i], offset);
    }
    /* The command has not been let go, so the board is still as we wrote it. */
    for (size_t i = 0; i < probes->counters; i++)
        memcpy(&attrs[1 + 2 * probes->functions + i], board->shared->attrs[i], sizeof(*attrs));
    return 0;
}

static int open_groups(struct pl_probes *probes, const struct pl_ids *online)
{
    int result = 0;

    for (size_t i = 0; i < probes->members; i++) {
        probes->attrs[i].use_clockid = 1;
        probes->attrs[i].clockid = CLOCK_MONOTONIC;
    }
    for (size_t i = 0; !result && i < online->count; i++) {
        struct cpu *cpu = PL_PUSH(probes->cpus, probes->cpu_count);

        if (!cpu)
            return -ENOMEM;
        result = pl_group_open(&cpu->group, probes->attrs, probes->members, -1,
                               (int)online->items[i], NULL);
        if (!result)
            result = pl_ring_map(cpu->group, RING_BYTES);
        for (size_t member = 1; !result && member <= 2 * probes->functions; member++)
            result = pl_ring_attach(cpu->group, cpu->group, member);
        if (!result) {
            cpu->leader_id = pl_group_id(cpu->group, 0);
            cpu->clock_offset = cpu->last_time = pl_now();
            result = pl_group_enable(cpu->group);
        }
    }
    return result;
}

static void specimen(void)
{
    __asm__ volatile("");
}

struct place {
    const char *path;
    uint64_t offset;
};

static int locate_specimen(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uint64_t within = (uintptr_t)specimen - module->dlpi_addr - segment->p_vaddr;

        if (segment->p_type != PT_LOAD || within >= segment->p_filesz)
            continue;
        *(struct place *)context = (struct place){
            *module->dlpi_name ? module->dlpi_name : "/proc/self/exe", segment->p_offset + within};
        return 1;
    }
    return 0;
}

/*
 * On every CPU, as the real ones are, since a hit runs each CPU's handler. It fails only for want
 * of permission, which the real ones would lack too.
 */
static int measure_cost(struct pl_probes *probes, const struct pl_ids *online)
{
    enum {
        ROUNDS = 8,
        CALLS = 32
    };
    struct pl_probes *trial = malloc(sizeof(*trial));
    void (*volatile call)(void) = specimen;
    struct place place;
    uint64_t best = PL_NEVER;

    if (!trial || !dl_iterate_phdr(locate_specimen, &place)) {
        free(trial);
        return 0;
    }
    *trial =
        (struct pl_probes){1, probes->counters, 3 + probes->counters, .attrs = {probes->attrs[0]}};
    set_probes(&trial->attrs[1], probes->attrs[1].type, place.path, place.offset);
    memcpy(&trial->attrs[3], &probes->attrs[1 + 2 * probes->functions],
           probes->counters * sizeof(*trial->attrs));
    int result = open_groups(trial, online);
    for (int round = 0; !result && round < ROUNDS; round++) {
        uint64_t start = pl_now();

        for (int i = 0; i < CALLS; i++)
            call();
        uint64_t each = (pl_now() - start) / CALLS;
        best = MIN(best, each);
    }
    pl_probes_close(trial);
    probes->cost_ns = result ? 0 : best;
    return result == -EACCES || result == -EPERM ? result : 0;
}

static int explain(int result, struct pl_error *error)
{
    if (result)
        pl_error_set(error, "functions: cannot set the probes: %s; %s", strerror(-result),
                     result == -EACCES || result == -EPERM
                         ? "they need root, and markers do not"
                         : "name fewer functions or events, or use markers");
    return result;
}

static int prepare(const struct pl_source_config *config, struct pl_probes **out,
                   struct pl_ids *online, struct pl_error *error)
{
    struct pl_probes *probes = *out = calloc(1, sizeof(*probes));
    int result = probes ? describe(probes, config, error) : pl_no_memory(error);

    if (!result)
        result = pl_probe_online_cpus(online, error);
    return result ? result : explain(measure_cost(probes, online), error);
}

int pl_probes_open(const struct pl_source_config *config, struct pl_probes **out,
                   struct pl_error *error)
{
    struct pl_ids online = {0};
    int result = prepare(config, out, &online, error);

    if (!result)
        result = explain(open_groups(*out, &online), error);
    pl_ids_clear(&online);
    return result;
}

int pl_probes_check(const struct pl_source_config *config, size_t *descriptors,
                    struct pl_error *error)
{
    struct pl_probes *probes;
    struct pl_ids online = {0};
    int result = prepare(config, &probes, &online, error);

    if (!result)
        *descriptors += probes->members * online.count;
    pl_probes_close(probes);
    pl_ids_clear(&online);
    return result;
}

void pl_probes_close(struct pl_probes *probes)
{
    if (!probes)
        return;
    for (size_t i = 0; i < probes->cpu_count; i++)
        pl_group_close(probes->cpus[i].group);
    free(probes->cpus);
    free(probes->steps);
    free(probes);
}

static void add_step(struct pl_probes *probes, struct cpu *cpu, struct pl_step *step)
{
    struct pl_step *slot = PL_PUSH(probes->steps, probes->step_count);

    step->order = probes->order++;
    cpu->last_time = step->time = MAX(step->time, cpu->last_time);
    if (slot)
        *slot = *step;
    probes->starved |= !slot;
}

static void add_loss(struct pl_probes *probes, struct cpu *cpu, uint64_t time)
{
    add_step(probes, cpu, &(struct pl_step){PL_STEP_LOST, .time = time});
}

static void take_sample(struct pl_probes *probes, struct cpu *cpu,
                        const struct perf_event_header *header)
{
    const struct {
        int32_t pid, tid;
        uint64_t time, id, count, enabled, running, values[];
    } *sample = (const void *)(header + 1);
    size_t size = sizeof(*header) + sizeof(*sample) + probes->members * sizeof(uint64_t), hits = 0;

    if (header->size < size)
        return;
    struct pl_step step = {PL_STEP_SWITCH, .pid = sample->pid, .tid = sample->tid};
    /* The probe that was hit is the one whose count has risen. */
    for (size_t i = 0; i < 2 * probes->functions; i++) {
        if (sample->values[1 + i] == cpu->values[1 + i])
            continue;
        hits += sample->values[1 + i] - cpu->values[1 + i];
        step.kind = i % 2 ? PL_STEP_RETURN : PL_STEP_ENTER;
        step.function = i / 2;
    }
    if (header->size >= size + 2 * sizeof(uint64_t))
        step.stack = sample->values[probes->members + 1];
    /* A switch's sample may have the id and the clock of another program's event. */
    if (hits || sample->id == cpu->leader_id)
        cpu->clock_offset = sample->time - sample->enabled;
    step.time = cpu->clock_offset + sample->enabled;
    for (size_t i = 0; i < probes->counters; i++) {
        size_t at = 1 + 2 * probes->functions + i;

        /* A second counter of switches might be raised only after the sample. */
        if (probes->attrs[at].type == PERF_TYPE_SOFTWARE &&
            probes->attrs[at].config == PERF_COUNT_SW_CONTEXT_SWITCHES)
            at = 0;
        step.values[i] = sample->values[at] - cpu->values[at];
    }
    step.values[probes->counters] = sample->enabled - cpu->enabled;
    /* After a switch without a sample, some of these are another task's. */
    step.mixed = sample->values[0] - cpu->values[0] + hits > 1;
    if (cpu->blind || hits > 1)
        add_loss(probes, cpu, step.time);
    else
        add_step(probes, cpu, &step);
    cpu->blind = false;
    cpu->enabled = sample->enabled;
    memcpy(cpu->values, sample->values, probes->members * sizeof(uint64_t));
}

static void take_record(struct pl_probes *probes, struct cpu *cpu,
                        const struct perf_event_header *header)
{
    const int32_t *ids = (const int32_t *)(header + 1);
    /* Every other record ends with its time and its event's id. */
    struct pl_step step = {PL_STEP_END,
                           .time = ((const uint64_t *)header)[header->size / sizeof(uint64_t) - 2]};

    if (header->type == PERF_RECORD_SAMPLE) {
        take_sample(probes, cpu, header);
    } else if (header->type == PERF_RECORD_LOST) {
        add_loss(probes, cpu, 0);
        cpu->blind = true;
    } else if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
        step.kind = header->type == PERF_RECORD_FORK ? PL_STEP_FORK : PL_STEP_END;
        step.pid = ids[0];
        step.parent = ids[1];
        step.tid = ids[2];
        add_step(probes, cpu, &step);
    } else if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC)) {
        step.pid = ids[0];
        step.tid = ids[1];
        add_step(probes, cpu, &step);
    }
}

static int compare_steps(const void *a, const void *b)
{
    const struct pl_step *x = a, *y = b;

    if (x->time != y->time)
        return x->time < y->time ? -1 : 1;
    return x->order < y->order ? -1 : 1;
}

/* A thread leaves a CPU only once its records there are written, so `until` needs no margin. */
void pl_probes_drain(struct pl_probes *probes, uint64_t until,
                     void (*take)(void *context, const struct pl_step *step), void *context)
{
    size_t done = 0;

    for (struct cpu *cpu = probes->cpus; cpu < probes->cpus + probes->cpu_count; cpu++) {
        pl_ring_begin(cpu->group);
        for (const struct perf_event_header *header; (header = pl_ring_next(cpu->group));)
            take_record(probes, cpu, header);
        if (pl_ring_end(cpu->group))
            add_loss(probes, cpu, 0);
    }
    if (probes->starved)
        take(context, &(struct pl_step){PL_STEP_LOST, .time = until});
    probes->starved = false;
    if (!probes->step_count)
        return;
    qsort(probes->steps, probes->step_count, sizeof(*probes->steps), compare_steps);
    for (; done < probes->step_count && probes->steps[done].time <= until; done++)
        take(context, &probes->steps[done]);
    probes->step_count -= done;
    memmove(probes->steps, probes->steps + done, probes->step_count * sizeof(*probes->steps));
}

bool pl_probes_are_whole(struct pl_probes *probes)
{
    for (size_t i = 0; i < probes->cpu_count; i++) {
        if (!pl_group_read(probes->cpus[i].group))
            return false;
    }
    return true;
}

uint64_t pl_probes_cost_ns(const struct pl_probes *probes)
{
    return probes->cost_ns;
}
