/* SPDX-License-Identifier: GPL-2.0-only */
/* The names that mean the same on every machine, and raw codes. */
#include <stdio.h>
#include <string.h>

#include "event/parser.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

static const struct symbol {
    const char *name;
    uint32_t type, config;
} symbols[] = {
    {"cycles", HARDWARE(CPU_CYCLES)},
    {"cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", SOFTWARE(CPU_CLOCK)},
    {"task-clock", SOFTWARE(TASK_CLOCK)},
    {"page-faults", SOFTWARE(PAGE_FAULTS)},
    {"faults", SOFTWARE(PAGE_FAULTS)},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES)},
    {"cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
    {"dummy", SOFTWARE(DUMMY)},
    {"bpf-output", SOFTWARE(BPF_OUTPUT)},
    {"cgroup-switches", SOFTWARE(CGROUP_SWITCHES)},
};

/* perf works these out itself; the kernel has no such counters. */
static const struct tool_event {
    const char *name, *instead;
} tool_events[] = {
    {"duration_time", "every row has duration_ns"},
    {"user_time", "task-clock gives user and system time together"},
    {"system_time", "task-clock gives user and system time together"},
};

/* A cache event is CACHE[-OPERATION][-RESULT]. Each table is in the kernel's order. */
enum {
    SPELLINGS = 5
};
typedef const char *const spellings[SPELLINGS];

static spellings caches[] = {
    {"L1-dcache", "l1-d", "l1d", "L1-data"},
    {"L1-icache", "l1-i", "l1i", "L1-instruction"},
    {"LLC", "L2"},
    {"dTLB", "d-tlb", "Data-TLB"},
    {"iTLB", "i-tlb", "Instruction-TLB"},
    {"branch", "branches", "bpu", "btb", "bpc"},
    {"node"},
};
static spellings operations[] = {
    {"load", "loads", "read"},
    {"store", "stores", "write"},
    {"prefetch", "prefetches", "speculative-read", "speculative-load"},
};
static spellings results[] = {
    {"refs", "Reference", "ops", "access"},
    {"misses", "miss"},
};

static bool cache_has(int cache, int operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* The row that has the word at *text, which then moves past it; or -1. */
static int take_word(const char **text, spellings *table, size_t rows)
{
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < SPELLINGS && table[row][i]; i++) {
            size_t size = strlen(table[row][i]);

            if (strncmp(*text, table[row][i], size) == 0 &&
                ((*text)[size] == '\0' || (*text)[size] == '-')) {
                *text += size;
                return (int)row;
            }
        }
    }
    return -1;
}

static int encode_cache(const char *word, uint64_t *config, struct pl_error *error)
{
    const char *at = word;
    int cache = take_word(&at, caches, PL_COUNT(caches)), operation = -1, result = -1;

    if (cache < 0)
        return 0;
    while (*at) {
        const char *part = ++at;

        if (operation < 0)
            operation = take_word(&at, operations, PL_COUNT(operations));
        if (at == part && result < 0)
            result = take_word(&at, results, PL_COUNT(results));
        if (at == part)
            return 0;
    }
    if (operation < 0)
        operation = PERF_COUNT_HW_CACHE_OP_READ;
    if (result < 0)
        result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
    if (!cache_has(cache, operation))
        return pl_fail(error, ENOENT, "unknown event \"%s\": %s has no %s; try \"%s-loads\"", word,
                       caches[cache][0], operations[operation][1], caches[cache][0]);
    *config = (uint64_t)cache | (uint64_t)operation << 8 | (uint64_t)result << 16;
    return 1;
}

static int encode(const char *word, uint32_t *type, uint64_t *config, struct pl_error *error)
{
    for (size_t i = 0; i < PL_COUNT(symbols); i++) {
        if (strcmp(word, symbols[i].name) == 0) {
            *type = symbols[i].type;
            *config = symbols[i].config;
            return 1;
        }
    }
    for (size_t i = 0; i < PL_COUNT(tool_events); i++)
        if (strcmp(word, tool_events[i].name) == 0)
            return pl_fail(error, EINVAL, "\"%s\" is perf's own measurement, not a counter; %s",
                           word, tool_events[i].instead);
    *type = PERF_TYPE_RAW;
    if (pl_term_raw(word, config))
        return 1;
    *type = PERF_TYPE_HW_CACHE;
    return encode_cache(word, config, error);
}

int pl_generic_hardware(const char *word, uint32_t *type, uint64_t *config, struct pl_error *error)
{
    int found = encode(word, type, config, error);

    return found <= 0 ? found : *type == PERF_TYPE_HARDWARE || *type == PERF_TYPE_HW_CACHE;
}

bool pl_event_generic(const char *word, uint32_t *type, uint64_t *config)
{
    struct pl_error ignored;

    return encode(word, type, config, &ignored) > 0;
}

bool pl_generic_is_taken(const char *word)
{
    uint32_t type;
    uint64_t config;

    return pl_event_generic(word, &type, &config);
}

int pl_generic_find(struct pl_event_parser *parser, const char *word,
                    const struct pl_phrase *phrase)
{
    struct pl_event *event;
    uint32_t type;
    uint64_t config;
    int status = encode(word, &type, &config, parser->error);

    if (status <= 0)
        return status;
    struct perf_event_attr attr = pl_event_default_attr();
    attr.type = type;
    attr.config = config;
    status = pl_terms_apply_plain(phrase, &attr, parser->error);
    if (status == 0 && type != PERF_TYPE_SOFTWARE)
        status = pl_cores_find(parser, word, &attr);
    if (status == 0)
        status = pl_event_add(parser, &event, "%s", word);
    if (status != 0)
        return status;
    event->attr = attr;
    pl_event_classify(event);
    return 1;
}

void pl_generic_offer(const struct pl_event_parser *parser, struct pl_suggest *suggest)
{
    char name[64];

    (void)parser;
    for (size_t i = 0; i < PL_COUNT(symbols); i++)
        pl_suggest_offer(suggest, symbols[i].name);
    for (int cache = 0; cache < (int)PL_COUNT(caches); cache++) {
        for (int operation = 0; operation < (int)PL_COUNT(operations); operation++) {
            if (!cache_has(cache, operation))
                continue;
            snprintf(name, sizeof(name), "%s-%s", caches[cache][0], operations[operation][1]);
            pl_suggest_offer(suggest, name);
            snprintf(name, sizeof(name), "%s-%s-misses", caches[cache][0],
                     operations[operation][0]);
            pl_suggest_offer(suggest, name);
        }
    }
}
