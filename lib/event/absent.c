/* SPDX-License-Identifier: GPL-2.0-only */
/* PMUs that other machines have, and why this one does not. */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "base/file.h"
#include "event/shelf.h"

static const struct known {
    const char *pattern;
    enum pl_event_class class;
    const char *needs; /* NULL for a core PMU */
} known[] = {
    {"cpu", PL_EVENT_HARDWARE, NULL},
    {"cpu_core", PL_EVENT_HARDWARE, NULL},
    {"cpu_atom", PL_EVENT_HARDWARE, NULL},
    {"cpu_lowpower", PL_EVENT_HARDWARE, NULL},
    {"cpum_cf", PL_EVENT_HARDWARE, NULL},
    {"armv[789]_*", PL_EVENT_HARDWARE, NULL},
    {"apple_*_pmu", PL_EVENT_HARDWARE, NULL},
    {"msr", PL_EVENT_HARDWARE, "an x86 processor"},
    {"intel_pt", PL_EVENT_HARDWARE, "an Intel processor with Processor Trace"},
    {"intel_bts", PL_EVENT_HARDWARE, "an Intel processor with Branch Trace Store"},
    {"ibs_op", PL_EVENT_HARDWARE, "an AMD processor"},
    {"ibs_fetch", PL_EVENT_HARDWARE, "an AMD processor"},
    {"power", PL_EVENT_UNCORE, "an Intel or AMD processor and the rapl module"},
    {"power_core", PL_EVENT_UNCORE, "an AMD processor and the rapl module"},
    {"uncore_*", PL_EVENT_UNCORE, "an Intel processor with that unit and the intel-uncore module"},
    {"cstate_*", PL_EVENT_UNCORE, "an Intel processor and the intel-cstate module"},
    {"i915", PL_EVENT_UNCORE, "Intel graphics and the i915 module"},
    {"amd_*", PL_EVENT_UNCORE, "an AMD processor with that unit and its driver, as amd-uncore"},
    {"arm_*", PL_EVENT_UNCORE, "an Arm system with that unit and its driver"},
    {"smmuv3_*", PL_EVENT_UNCORE, "an Arm system with that unit and its driver"},
    {"hisi_*", PL_EVENT_UNCORE, "a HiSilicon processor with that unit and its driver"},
    {"nvidia_*", PL_EVENT_UNCORE, "an NVIDIA processor with that unit and its driver"},
    {"hv_24x7", PL_EVENT_UNCORE, "a PowerVM partition"},
    {"hv_gpci", PL_EVENT_UNCORE, "a PowerVM partition"},
    {"software", PL_EVENT_SOFTWARE, "a readable sysfs"},
    {"tracepoint", PL_EVENT_SOFTWARE, "a kernel with CONFIG_EVENT_TRACING"},
    {"breakpoint", PL_EVENT_SOFTWARE, "a kernel with CONFIG_HAVE_HW_BREAKPOINT"},
    {"kprobe", PL_EVENT_SOFTWARE, "a kernel with CONFIG_KPROBE_EVENTS"},
    {"uprobe", PL_EVENT_SOFTWARE, "a kernel with CONFIG_UPROBE_EVENTS"},
};

static bool is_virtual(void)
{
#if defined(__x86_64__) || defined(__i386__)
    enum {
        HYPERVISOR_BIT = 31
    };
    unsigned eax, ebx, ecx, edx;

    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx >> HYPERVISOR_BIT;
#else
    static const struct {
        const char *file, *pattern;
    } signs[] = {
        {"hypervisor/type", "?*"},
        {"firmware/devicetree/base/compatible", "*virt*"},
        {"class/dmi/id/sys_vendor", "QEMU*"},
        {"class/dmi/id/product_name", "*Virtual*"},
        {"class/dmi/id/product_name", "Google Compute Engine"},
    };
    char text[128];

    for (size_t i = 0; i < PL_COUNT(signs); i++)
        if (pl_file_read(text, sizeof(text), "%s/%s", pl_sysfs(), signs[i].file) > 0 &&
            fnmatch(signs[i].pattern, text, 0) == 0)
            return true;
    return false;
#endif
}

bool pl_event_has_core_pmu(void)
{
    return pl_sysfs_count_cores() > 0;
}

unsigned pl_event_core_kinds(void)
{
    int count = pl_sysfs_count_cores();

    return count < 0 ? 0 : (unsigned)count;
}

const char *pl_event_no_pmu_reason(void)
{
    if (is_virtual())
        return "this virtual machine exposes no hardware counters; turn on its virtual PMU or use "
               "software events such as task-clock; " PL_SEE_LIST;
    return "the kernel found no hardware counters on this machine; look for \"PMU\" in dmesg or "
           "use software events such as task-clock; " PL_SEE_LIST;
}

static const struct known *look_up(const char *pmu)
{
    for (size_t i = 0; i < PL_COUNT(known); i++)
        if (fnmatch(known[i].pattern, pmu, 0) == 0)
            return &known[i];
    return NULL;
}

void pl_absent_explain(const char *pmu, const struct pl_dir *pmus, struct pl_error *reason)
{
    static const struct known any_unit = {"", PL_EVENT_UNCORE,
                                          "a processor with that unit and its driver"};
    const struct known *entry = look_up(pmu) ? look_up(pmu) : &any_unit;
    char path[PATH_MAX];
    struct pl_suggest suggest = {.word = pmu};

    snprintf(path, sizeof(path), PL_PMU_ROOT, pl_sysfs());
    if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0 && errno == EACCES) {
        pl_error_set(reason, "no permission to read %s; run as root", path);
        return;
    }
    for (size_t i = 0; i < pmus->count; i++) {
        const char *present = pl_dir_name(pmus, i);

        if (!entry->needs && pl_sysfs_is_core(present)) {
            pl_error_set(reason,
                         "this machine has no PMU " PL_QUOTED ", but has \"%s\"; use that PMU's "
                         "events, or a generic name such as cycles",
                         pmu, present);
            return;
        }
        pl_suggest_offer(&suggest, present);
    }
    if (!entry->needs)
        pl_error_set(reason, "%s", pl_event_no_pmu_reason());
    else
        pl_error_set(reason, "this machine has no PMU " PL_QUOTED ", which needs %s%s; %s", pmu,
                     entry->needs,
                     entry->class == PL_EVENT_UNCORE && is_virtual()
                         ? ", and is seldom passed to a virtual machine"
                         : "",
                     pl_suggest_hint(&suggest, PL_SEE_LIST));
}

int pl_absent_add(struct pl_event_parser *parser, const struct pl_phrase *phrase,
                  enum pl_event_class class, const char *reason)
{
    /* What is wrong on every machine is an error on this one too. */
    for (size_t i = 0; i < phrase->terms.count; i++) {
        int status = pl_term_refuse_tool_option(&phrase->terms.items[i], parser->error);

        if (status < 0) {
            pl_error_prefix(parser->error, "event " PL_QUOTED ": ", phrase->written);
            return status;
        }
    }
    int status = pl_event_add_unavailable(parser, phrase->written, class, reason);
    return status < 0 ? status : 1;
}

int pl_absent_find(struct pl_event_parser *parser, const struct pl_phrase *phrase)
{
    const struct known *entry = look_up(phrase->head);
    struct pl_error reason;
    int status = pl_parser_shelve(parser);

    if (status < 0 || (!entry && !pl_elsewhere_has_pmu(parser->shelf, phrase->head)))
        return status;
    pl_absent_explain(phrase->head, &parser->shelf->pmus, &reason);
    return pl_absent_add(parser, phrase, entry ? entry->class : PL_EVENT_UNCORE, reason.text);
}

void pl_absent_offer(struct pl_suggest *suggest)
{
    struct pl_dir pmus;

    pl_sysfs_list_pmus(&pmus);
    for (size_t i = 0; i < pmus.count; i++)
        pl_suggest_offer(suggest, pl_dir_name(&pmus, i));
    pl_dir_free(&pmus);
    for (size_t i = 0; i < PL_COUNT(known); i++)
        if (!strchr(known[i].pattern, '*'))
            pl_suggest_offer(suggest, known[i].pattern);
}
