/* SPDX-License-Identifier: GPL-2.0-only */
/* Which of the kernel's PMUs a table's `Unit` stands for. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "event/shelf.h"

#define UNCORE "uncore_"

/* Any other is the PMU's name in some letter case, on x86 less its "uncore_". */
static const struct {
    const char *unit, *pmu;
} renamed[] = {
    {"CBO", UNCORE "cbox"},   {"HAC_CBO", UNCORE "hac_cbox"}, {"SBO", UNCORE "sbox"},
    {"QPI LL", UNCORE "qpi"}, {"UPI LL", UNCORE "upi"},       {"iMPH-U", UNCORE "arb"},
    {"NCU", UNCORE "clock"},  {"iMC_DCLK", UNCORE "imc"},     {"L3PMC", "amd_l3"},
    {"DFPMC", "amd_df"},      {"UMCPMC", "amd_umc"},
};

static const char *const unprefixed[] = {"cpu", UNCORE, "amd_", "arm", "hisi_", "imx", "ali_"};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* NULL for every core PMU. */
static const char *unit_of(struct pl_table_entry entry)
{
    const char *unit = pl_entry_field(entry, "Unit");

    return unit && pl_name_compare(unit, "cpu") && pl_name_compare(unit, "core") ? unit : NULL;
}

bool pl_unit_is_core(struct pl_table_entry entry)
{
    const char *unit = unit_of(entry);

    return !unit || starts_with(unit, "cpu_");
}

struct pl_pmu_name pl_unit_pmu(struct pl_table_entry entry)
{
    const char *unit = unit_of(entry), *prefix = unit ? UNCORE : "cpu";
    struct pl_pmu_name name;

    for (size_t i = 0; unit && i < PL_COUNT(renamed); i++)
        if (pl_name_compare(unit, renamed[i].unit) == 0)
            unit = renamed[i].pmu;
    for (size_t i = 0; unit && i < PL_COUNT(unprefixed); i++)
        if (starts_with(unit, unprefixed[i]))
            prefix = "";
    snprintf(name.text, sizeof(name.text), "%s%s", prefix, unit ? unit : "");
    for (char *at = name.text; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
    return name;
}

/* What may follow a family's name: numbers, as in hisi_sccl1_ddrc0_1, or an address. */
static bool is_suffix(const char *text)
{
    if (!text[strspn(text, "0123456789_")])
        return true;
    size_t digits = *text == '_' ? strspn(text + 1, "0123456789abcdef") : 0;
    return digits > 2 && !text[1 + digits];
}

/* In the family "hisi_sccl,ddrc", the comma stands for a number and "_". */
static bool in_family(const char *pmu, const char *family)
{
    for (const char *at = family; *at; at++) {
        if (*at == ',')
            pmu += strspn(pmu, "0123456789_");
        else if (*pmu++ != *at)
            return false;
    }
    /* uncore_cbox_01 would be no kind of uncore_cbox_0. */
    const char *last = strrchr(family, '_');
    return last && last[1] && is_suffix(last) ? !*pmu : is_suffix(pmu);
}

bool pl_unit_names(struct pl_table_entry entry, const char *pmu)
{
    struct pl_pmu_name family = pl_unit_pmu(entry);

    return in_family(pmu, family.text) ||
           (starts_with(family.text, UNCORE) && in_family(pmu, family.text + strlen(UNCORE)));
}

bool pl_unit_covers(struct pl_table_entry entry, const char *pmu)
{
    const char *compatible = pl_entry_field(entry, "Compat");
    char identifier[128];

    if (unit_of(entry) ? !pl_unit_names(entry, pmu) : !pl_sysfs_is_core(pmu))
        return false;
    return !compatible || (pl_file_read(identifier, sizeof(identifier),
                                        PL_PMU_ROOT "/%s/identifier", pl_sysfs(), pmu) > 0 &&
                           pl_pattern_matches(compatible, identifier));
}
