/* SPDX-License-Identifier: GPL-2.0-only */
/* What CPU this is, in the form that perf and the kernel's tables use. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "base/file.h"
#include "event/shelf.h"

#define MIDR_VERSION 0x00f0000fU /* the variant, and the revision of that */

static void ask_processor(struct pl_cpu_id *id)
{
#if defined(__x86_64__) || defined(__i386__)
    unsigned vendor[3], signature, unused;

    /* Not __get_cpuid, which asks twice: under a hypervisor each question is a trap. */
    __cpuid(0, unused, vendor[0], vendor[2], vendor[1]);
    __cpuid(1, signature, unused, unused, unused);
    unsigned family = signature >> 8 & 0xf, model = signature >> 4 & 0xf;
    if (family == 0xf)
        family += signature >> 20 & 0xff;
    if (family >= 6)
        model |= signature >> 12 & 0xf0;
    snprintf(id->text, sizeof(id->text), "%.12s-%u-%X-%X", (const char *)vendor, family, model,
             signature & 0xf);
#else
    id->text[0] = '\0';
#endif
}

static const char *stand_in(void)
{
    const char *id = secure_getenv("PERF_CPUID");

    return id && *id ? id : NULL;
}

/* Only a CPU that is online has the file. */
static bool read_midr(const char *cpus, struct pl_cpu_id *id)
{
    for (char *end; *cpus >= '0' && *cpus <= '9'; cpus = end + (*end == ',')) {
        unsigned long cpu = strtoul(cpus, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : cpu;

        for (; cpu <= last && cpu <= UINT16_MAX; cpu++)
            if (pl_file_read(id->text, sizeof(id->text),
                             "%s/devices/system/cpu/cpu%lu/regs/identification/midr_el1",
                             pl_sysfs(), cpu) > 0)
                return true;
    }
    return false;
}

struct pl_cpu_id pl_vendor_cpu_id(void)
{
    const char *given = stand_in();
    struct pl_cpu_id id;
    char online[32];

    if (given) {
        snprintf(id.text, sizeof(id.text), "%s", given);
        return id;
    }
    pl_file_read(online, sizeof(online), "%s/devices/system/cpu/online", pl_sysfs());
    online[strcspn(online, ",-")] = '\0';
    if (!read_midr(online, &id))
        ask_processor(&id);
    return id;
}

bool pl_cpu_id_of_pmu(const char *pmu, struct pl_cpu_id *id)
{
    char cpus[256];

    return !stand_in() &&
           pl_file_read(cpus, sizeof(cpus), PL_PMU_ROOT "/%s/cpus", pl_sysfs(), pmu) > 0 &&
           read_midr(cpus, id);
}

bool pl_vendor_cpu_matches(const char *pattern, const char *id)
{
    uint64_t wanted, midr;
    struct pl_cpu_id model;
    unsigned dashes = 0;

    if (pl_term_number(pattern, &wanted))
        return pl_term_number(id, &midr) && ((wanted ^ midr) & ~(uint64_t)MIDR_VERSION) == 0 &&
               (midr & MIDR_VERSION) >= (wanted & MIDR_VERSION);
    for (const char *at = id; *at; at++)
        dashes += *at == '-';
    if (pl_pattern_matches(pattern, id))
        return true;
    if (dashes != 3)
        return false;
    snprintf(model.text, sizeof(model.text), "%.*s", (int)(strrchr(id, '-') - id), id);
    return pl_pattern_matches(pattern, model.text);
}
