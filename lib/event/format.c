/* SPDX-License-Identifier: GPL-2.0-only */
#include "event/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "base/file.h"
#include "base/topology.h"
#include "event/fields.h"
#include "event/shelf.h"

enum {
    FILE_SIZE = 4096 + 1
}; /* sysfs gives at most a page */

struct encoder {
    struct pl_event *event;
    const char *pmu;
    const struct pl_terms *terms;
    const struct pl_shelf *shelf;
    struct pl_error *error;
    struct pl_dir fields, aliases;
    /* As in perf, config= replaces a word, and fields are ORed into it wherever they stand. */
    uint64_t words[PL_EVENT_CONFIGS], bits[PL_EVENT_CONFIGS];
    const char *named; /* the alias, vendor's or generic name, once there is one */
    bool generic, per_package;
};

static int unreadable(const struct encoder *encoder, int status)
{
    if (status == -ENOMEM)
        return pl_no_memory(encoder->error);
    pl_error_set(encoder->error, "cannot read " PL_PMU_ROOT "/%s: %s; %s", pl_sysfs(), encoder->pmu,
                 strerror(-status),
                 status == -EACCES ? "run as root, or make its files readable"
                                   : "check that sysfs is mounted there");
    return status;
}

static int garbled(const struct encoder *encoder, const char *what, const char *text)
{
    return pl_fail(encoder->error, EINVAL,
                   "sysfs describes \"%s\" of PMU \"%s\" as " PL_QUOTED
                   ", which is not understood; give the encoding with config=",
                   what, encoder->pmu, text);
}

/* "config:0-7,32-35" */
static bool parse_field(const char *description, int *index, uint64_t *mask)
{
    char copy[256], *text = copy;

    snprintf(copy, sizeof(copy), "%s", description);
    *index = pl_term_config_index(strsep(&text, ":"));
    *mask = 0;
    while (text) {
        char *last = strsep(&text, ","), *first = strsep(&last, "-");
        uint64_t low, high;

        if (!pl_term_number(pl_term_trim(first), &low) ||
            !pl_term_number(pl_term_trim(last ? last : first), &high) || low > high || high > 63)
            return false;
        *mask |= (UINT64_MAX >> (63 - high)) & (UINT64_MAX << low);
    }
    return *index >= 0 && *mask != 0;
}

static int set_field(struct encoder *encoder, const char *field, uint64_t value)
{
    char text[256];
    uint64_t mask;
    int index;
    int status = (int)pl_file_read(text, sizeof(text), PL_PMU_ROOT "/%s/format/%s", pl_sysfs(),
                                   encoder->pmu, field);

    if (status < 0)
        return unreadable(encoder, status);
    if (!parse_field(text, &index, &mask))
        return garbled(encoder, field, text);
    uint64_t most = UINT64_MAX >> (64 - __builtin_popcountll(mask));
    if (value > most)
        return pl_fail(encoder->error, ERANGE,
                       "%s=%#" PRIx64 " does not fit its field; the maximum is %" PRIu64
                       " (%#" PRIx64 ")",
                       field, value, most, most);
    for (; value; value >>= 1, mask &= mask - 1)
        if (value & 1)
            encoder->bits[index] |= mask & -mask;
    return 0;
}

static bool has_term(const struct encoder *encoder, const char *key)
{
    return pl_term_config_index(key) >= 0 || pl_dir_find(&encoder->fields, key, false);
}

static int set_value(struct encoder *encoder, const char *key, uint64_t value)
{
    int index = pl_term_config_index(key);

    if (index < 0)
        return set_field(encoder, key, value);
    encoder->words[index] = value;
    return 0;
}

/* A config word or a field: 1 if the term is one, 0 if not, or a negative errno. */
static int set_number(struct encoder *encoder, const struct pl_term *term)
{
    uint64_t value;

    if (!has_term(encoder, term->key))
        return 0;
    int status = pl_term_value(term, &value, encoder->error);
    if (status == 0)
        status = set_value(encoder, term->key, value);
    return status < 0 ? status : 1;
}

/* A file that need not exist: 1 with its text, 0 without, or a negative errno. */
static int read_optional(const struct encoder *encoder, char text[FILE_SIZE], const char *directory,
                         const char *name, const char *suffix)
{
    ssize_t size = pl_file_read(text, FILE_SIZE, PL_PMU_ROOT "/%s/%s%s%s", pl_sysfs(), encoder->pmu,
                                directory, name, suffix);

    if (size == -ENOENT)
        return 0;
    return size < 0 ? unreadable(encoder, (int)size) : 1;
}

static int set_unit(struct encoder *encoder, const char *unit)
{
    encoder->event->unit = *unit ? strdup(unit) : NULL;
    return encoder->event->unit || !*unit ? 0 : pl_no_memory(encoder->error);
}

static int read_scale_and_unit(struct encoder *encoder, const char *alias)
{
    char text[FILE_SIZE];
    const char *rest = "";
    int found = read_optional(encoder, text, "events/", alias, ".scale");

    if (found < 0)
        return found;
    int status = found ? pl_term_scale(text, &encoder->event->scale, &rest) : 0;
    if (status == -ENOMEM)
        return pl_no_memory(encoder->error);
    if (status < 0 || *rest)
        return garbled(encoder, alias, text);
    found = read_optional(encoder, text, "events/", alias, ".unit");
    return found <= 0 ? found : set_unit(encoder, text);
}

static int set_alias_term(struct encoder *encoder, const char *alias, const struct pl_term *term)
{
    struct pl_error ignored;

    if (term->value && strcmp(term->value, "?") == 0) {
        for (size_t i = 0; i < encoder->terms->count; i++)
            if (strcmp(encoder->terms->items[i].key, term->key) == 0)
                return 0;
        return pl_fail(encoder->error, EINVAL, "\"%s\" needs a value for \"%s\"; write %s/%s,%s=N/",
                       alias, term->key, encoder->pmu, alias, term->key);
    }
    int found = set_number(encoder, term);
    /* An alias may carry a default sampling period, which counting has no use for. */
    if (found == 0 && pl_term_refuse_tool_option(term, &ignored) == 0)
        return garbled(encoder, alias, term->key);
    return found < 0 ? found : 0;
}

static int claim_name(struct encoder *encoder, const char *name)
{
    if (encoder->named)
        return pl_fail(encoder->error, EINVAL,
                       "\"%s\" and \"%s\" are two events; write %s/%s/,%s/%s/", encoder->named,
                       name, encoder->pmu, encoder->named, encoder->pmu, name);
    encoder->named = name;
    return 0;
}

static int set_alias(struct encoder *encoder, const char *alias)
{
    char text[FILE_SIZE];
    struct pl_terms terms;
    int status = claim_name(encoder, alias);

    if (status < 0)
        return status;
    status = read_optional(encoder, text, "events/", alias, "");
    if (status <= 0)
        return status < 0 ? status : unreadable(encoder, -ENOENT);
    status = pl_terms_split(&terms, text, encoder->error);
    for (size_t i = 0; status == 0 && i < terms.count; i++)
        status = set_alias_term(encoder, alias, &terms.items[i]);
    return status < 0 ? status : read_scale_and_unit(encoder, alias);
}

static int set_vendor_field(struct encoder *encoder, const struct pl_field *field)
{
    static const char *const thresholds[] = {"thresh", "threshold"};
    const char *term = field->term;

    /* Uncore drivers have other words for it. */
    for (size_t i = 0; strcmp(field->term, "cmask") == 0 && i < PL_COUNT(thresholds); i++)
        if (!has_term(encoder, term) && has_term(encoder, thresholds[i]))
            term = thresholds[i];
    if (!has_term(encoder, term))
        return pl_fail(
            encoder->error, ENODEV,
            "it needs the term \"%s\", which PMU \"%s\" lacks here; a virtual machine or "
            "an old kernel may hide it",
            term, encoder->pmu);
    int status = set_value(encoder, term, field->value);
    return status == -ERANGE ? -ENODEV : status;
}

static int set_vendor_event(struct encoder *encoder, struct pl_table_entry entry)
{
    const char *alias = pl_dir_find(&encoder->aliases, pl_entry_name(entry), true);
    struct pl_fields fields;
    int status = claim_name(encoder, pl_entry_name(entry));

    encoder->event->class = pl_unit_is_core(entry) ? PL_EVENT_HARDWARE : PL_EVENT_UNCORE;
    if (status == 0)
        status = pl_fields_read(&fields, entry, encoder->error);
    for (size_t i = 0; status == 0 && i < fields.count; i++)
        status = set_vendor_field(encoder, &fields.items[i]);
    if (status < 0)
        return status;
    encoder->per_package = pl_entry_flag(entry, "PerPkg");
    if (fields.scale == 0)
        return alias ? read_scale_and_unit(encoder, alias) : 0;
    encoder->event->scale = fields.scale;
    return set_unit(encoder, fields.unit);
}

/* cpu/cycles/: 1 if the word is a generic name that this PMU can take. */
static int set_generic(struct encoder *encoder, const char *word)
{
    uint32_t type;
    uint64_t config;

    if (!pl_sysfs_is_core(encoder->pmu))
        return 0;
    int status = pl_generic_hardware(word, &type, &config, encoder->error);
    if (status <= 0)
        return status;
    status = claim_name(encoder, word);
    if (status < 0)
        return status;
    int cores = pl_sysfs_count_cores();
    if (cores < 0)
        return unreadable(encoder, cores);
    /* Kernels that have one kind of core may not know the PMU in the upper half. */
    if (cores > 1)
        config |= (uint64_t)encoder->event->attr.type << PERF_PMU_TYPE_SHIFT;
    encoder->event->attr.type = type;
    encoder->event->attr.config = config;
    encoder->generic = true;
    return 1;
}

static int unknown_term(const struct encoder *encoder, const struct pl_term *term)
{
    struct pl_suggest suggest = {.word = term->key};
    char known[400] = "its terms are name, config";
    int status = pl_term_refuse_tool_option(term, encoder->error);

    if (status < 0)
        return status;
    if (!term->value && encoder->shelf)
        status = pl_elsewhere_explain(encoder->shelf, term->key, encoder->pmu,
                                      &encoder->event->class, encoder->error);
    if (status < 0)
        return status;
    if (pl_dir_find(&encoder->aliases, term->key, true))
        return pl_fail(encoder->error, EINVAL,
                       "\"%s\" is an event and takes no value; write %s/%s/", term->key,
                       encoder->pmu, term->key);
    for (size_t i = 0; i < encoder->fields.count; i++) {
        size_t used = strlen(known);

        pl_suggest_offer(&suggest, pl_dir_name(&encoder->fields, i));
        snprintf(known + used, sizeof(known) - used, ", %s", pl_dir_name(&encoder->fields, i));
    }
    pl_suggest_offer(&suggest, "name");
    pl_suggest_offer(&suggest, "config");
    if (!term->value && encoder->shelf)
        pl_shelf_offer(encoder->shelf, &suggest);
    if (!term->value && encoder->aliases.count > 0) {
        for (size_t i = 0; i < encoder->aliases.count; i++)
            pl_suggest_offer(&suggest, pl_dir_name(&encoder->aliases, i));
        snprintf(known, sizeof(known),
                 "\"pmulua list\" shows its events, and " PL_PMU_ROOT "/%s/format its terms",
                 pl_sysfs(), encoder->pmu);
    }
    if (!term->value && pl_sysfs_is_core(encoder->pmu))
        pl_generic_offer(NULL, &suggest);
    /* A software name is generic, but not this PMU's. */
    if (strcmp(suggest.best, term->key) == 0)
        suggest.best[0] = '\0';
    return pl_fail(encoder->error, ENOENT, "PMU \"%s\" has no %s " PL_QUOTED "; %s", encoder->pmu,
                   term->value ? "term" : "event or term", term->key,
                   pl_suggest_hint(&suggest, known));
}

/* What would be the name of an event, if the term is one: NAME, NAME=1 or event=NAME. Else "". */
static const char *name_in(const struct encoder *encoder, const struct pl_term *term)
{
    if (term->value && strcmp(term->key, "event") == 0)
        return term->value;
    if ((term->value && strcmp(term->value, "1") != 0) || has_term(encoder, term->key))
        return "";
    return term->key;
}

static int set_term(struct encoder *encoder, const struct pl_term *term)
{
    const char *name = name_in(encoder, term);
    const char *alias = pl_dir_find(&encoder->aliases, name, true);
    struct pl_table_entry entry;
    uint64_t code;

    if (encoder->shelf && pl_shelf_find(encoder->shelf, name, encoder->pmu, &entry))
        return set_vendor_event(encoder, entry);
    if (alias)
        return set_alias(encoder, alias);
    int found = set_number(encoder, term);
    if (found == 0 && !term->value && pl_term_raw(term->key, &code)) {
        encoder->words[0] = code;
        return 0;
    }
    if (found == 0 && !term->value)
        found = set_generic(encoder, term->key);
    if (found == 0)
        return unknown_term(encoder, term);
    return found < 0 ? found : 0;
}

static int set_configs(struct encoder *encoder)
{
    int status = 0;

    if (encoder->generic && (encoder->words[0] || encoder->bits[0]))
        return pl_fail(encoder->error, EINVAL,
                       "the generic event \"%s\" has no fields to set; give its code with event=",
                       encoder->named);
    for (int i = encoder->generic; status == 0 && i < PL_EVENT_CONFIGS; i++)
        status = pl_term_set_config(&encoder->event->attr, i, encoder->words[i] | encoder->bits[i],
                                    encoder->error);
    return status;
}

static int read_type(struct encoder *encoder)
{
    char text[32];
    uint64_t type;
    ssize_t size =
        pl_file_read(text, sizeof(text), PL_PMU_ROOT "/%s/type", pl_sysfs(), encoder->pmu);

    if (size < 0)
        return unreadable(encoder, (int)size);
    if (!pl_term_number(text, &type) || type >= PL_EVENT_NO_TYPE)
        return garbled(encoder, "type", text);
    encoder->event->attr.type = (uint32_t)type;
    return 0;
}

/* Every CPU of a package would read the same count, so one of each stands for it. */
static int choose_cpus(struct encoder *encoder)
{
    struct pl_topology topology = {0};
    struct pl_buf cpus = {0};
    int status = pl_topology_read(&topology, encoder->error);

    for (size_t i = 0; status == 0 && i < topology.count; i++) {
        const struct pl_place *place = &topology.cpus[i], *first = topology.cpus;

        while (first->socket != place->socket || first->die != place->die)
            first++;
        if (first == place)
            pl_buf_printf(&cpus, "%s%u", i ? "," : "", place->cpu);
    }
    pl_topology_clear(&topology);
    if (status == 0 && !pl_buf_text(&cpus))
        status = pl_no_memory(encoder->error);
    encoder->event->class = PL_EVENT_UNCORE;
    encoder->event->cpus = cpus.data;
    return status;
}

static int classify(struct encoder *encoder)
{
    struct pl_event *event = encoder->event;
    char cpus[FILE_SIZE];

    pl_event_classify(event);
    event->on_core |= pl_sysfs_is_core(encoder->pmu);
    if (strcmp(encoder->pmu, "kprobe") == 0 || strcmp(encoder->pmu, "uprobe") == 0) {
        event->class = PL_EVENT_SOFTWARE;
        event->kernel_only = encoder->pmu[0] == 'k';
    }
    int found = read_optional(encoder, cpus, "", "cpus", "");
    if (found == 0) {
        found = read_optional(encoder, cpus, "", "cpumask", "");
        if (found > 0)
            event->class = PL_EVENT_UNCORE;
    }
    if (found == 0 && encoder->per_package)
        return choose_cpus(encoder);
    if (found <= 0)
        return found;
    event->cpus = strdup(cpus);
    return event->cpus ? 0 : pl_no_memory(encoder->error);
}

int pl_format_encode(struct pl_event *event, const char *pmu, const struct pl_terms *terms,
                     const struct pl_shelf *shelf, struct pl_error *error)
{
    struct encoder encoder = {
        .event = event, .pmu = pmu, .terms = terms, .shelf = shelf, .error = error};
    int status = pl_sysfs_list_fields(&encoder.fields, pmu);

    if (status == 0)
        status = pl_sysfs_list_aliases(&encoder.aliases, pmu);
    status = status < 0 ? unreadable(&encoder, status) : read_type(&encoder);
    for (size_t i = 0; status == 0 && i < terms->count; i++)
        status = set_term(&encoder, &terms->items[i]);
    if (status == 0)
        status = set_configs(&encoder);
    if (status == 0)
        status = classify(&encoder);
    pl_dir_free(&encoder.fields);
    pl_dir_free(&encoder.aliases);
    return status;
}
