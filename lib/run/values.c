/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/values.h"

#include <math.h>
#include <stdlib.h>

#include "base/escape.h"

enum {
    MOST_NAMES = 1000,
    LONGEST_TEXT = 1024
};

struct name {
    bool is_total;
    struct pl_buf series;
};

struct entry {
    struct pl_kept_value kept;
    const struct name *name;
    struct pl_buf instance;
    bool sealed;
    char key[]; /* the name, a NUL, the subject, a NUL */
};

struct pl_values {
    struct pl_map names, entries;
    bool was_read, warned;
};

static void free_name(void *value)
{
    struct name *name = value;

    pl_buf_free(&name->series);
    free(name);
}

static void free_entry(void *value)
{
    struct entry *entry = value;

    pl_buf_free(&entry->instance);
    free(entry);
}

void pl_values_free(struct pl_values *values)
{
    if (!values)
        return;
    pl_map_clear(&values->entries, free_entry);
    pl_map_clear(&values->names, free_name);
    free(values);
}

static bool is_taken(const struct pl_schema *schema, const char *series)
{
    struct pl_buf own = {0};
    bool taken = !strcmp(series, "coverage");

    for (size_t i = 0; !taken && i < schema->count; i++) {
        pl_buf_clear(&own);
        pl_escape_series(&own, schema->columns[i].name);
        taken = pl_buf_text(&own) && !strncmp(series, own.data, own.size) &&
                (!series[own.size] || (i < schema->events && !strcmp(series + own.size, "_peak")));
    }
    pl_buf_free(&own);
    return taken;
}

static int add_name(struct pl_watch *watch, const struct pl_kept_value *value, struct name **out,
                    struct pl_error *error)
{
    int result = 0;

    if (pl_map_count(&watch->values->names) >= MOST_NAMES)
        return pl_fail(error, E2BIG, "the limit is %d names; put what varies in the subject",
                       MOST_NAMES);
    struct name *name = calloc(1, sizeof(*name));
    if (!name)
        return pl_no_memory(error);
    name->is_total = value->is_total;
    pl_escape_subject(&name->series, value->name);
    if (pl_buf_text(&name->series) && is_taken(&watch->schema, name->series.data))
        result = pl_fail(error, EINVAL, "%s has a series named \"%s\" already; choose another name",
                         watch->spec.name, name->series.data);
    else if (name->series.failed || pl_map_add_text(&watch->values->names, value->name, name))
        result = pl_no_memory(error);
    if (result)
        free_name(name);
    else
        *out = name;
    return result;
}

static struct entry *add_entry(struct pl_watch *watch, const struct name *name, const char *key,
                               size_t size)
{
    struct entry *entry = calloc(1, sizeof(*entry) + size);

    if (!entry)
        return NULL;
    memcpy(entry->key, key, size);
    entry->name = name;
    entry->kept = (struct pl_kept_value){entry->key, strchr(entry->key, 0) + 1, name->is_total, 0};
    pl_buf_str(&entry->instance, watch->spec.name);
    if (entry->kept.subject[0]) {
        pl_buf_char(&entry->instance, '_');
        pl_escape_subject(&entry->instance, entry->kept.subject);
    }
    if (pl_buf_text(&entry->instance) && !pl_map_add(&watch->values->entries, key, size, entry))
        return entry;
    free_entry(entry);
    return NULL;
}

static int find_entry(struct pl_watch *watch, struct pl_kept_value value, struct entry **entry,
                      struct pl_error *error)
{
    struct pl_values *values = watch->values;
    size_t name_size = strlen(value.name) + 1, size = name_size + strlen(value.subject) + 1;
    char key[2 * (LONGEST_TEXT + 1)];

    if (name_size == 1 || name_size > LONGEST_TEXT + 1 || size - name_size > LONGEST_TEXT + 1)
        return pl_fail(error, EINVAL, "a name has 1 to %d bytes, and a subject at most as many",
                       LONGEST_TEXT);
    memcpy(key, value.name, name_size);
    memcpy(key + name_size, value.subject, size - name_size);
    if ((*entry = pl_map_find(&values->entries, key, size)) &&
        (*entry)->kept.is_total == value.is_total)
        return 0;
    struct name *name = pl_map_find_text(&values->names, value.name);
    int result = name ? 0 : add_name(watch, &value, &name, error);
    if (result)
        return result;
    if (name->is_total != value.is_total)
        return pl_fail(error, EINVAL, "\"%.100s\" belongs to pmu.%s; choose another name",
                       value.name, name->is_total ? "count" : "gauge");
    if (pl_map_count(&values->entries) < watch->spec.max_series || !value.subject[0] ||
        !strcmp(value.subject, "other"))
        return (*entry = add_entry(watch, name, key, size)) ? 0 : pl_no_memory(error);
    if (!values->warned)
        pl_log(&watch->session->log, PMULUA_WARNING,
               "%s: the script keeps %u values, so further subjects go to \"other\"; raise "
               "max_series",
               watch->spec.name, watch->spec.max_series);
    values->warned = true;
    value.subject = "other";
    return find_entry(watch, value, entry, error);
}

int pl_values_put(struct pl_watch *watch, const struct pl_kept_value *value, struct pl_error *error)
{
    struct entry *entry;

    if (value->is_total && !(value->value >= 0 && value->value <= 0x1p63L))
        return pl_fail(error, EINVAL,
                       "an amount is from 0 to 2^63, since a total never falls; for a level, use "
                       "pmu.gauge");
    if (!watch->values && !(watch->values = calloc(1, sizeof(*watch->values))))
        return pl_no_memory(error);
    int result = find_entry(watch, *value, &entry, error);
    if (result)
        return result;
    entry->kept.value = value->value + (value->is_total ? entry->kept.value : 0);
    return 0;
}

const struct pl_map *pl_values_read(struct pl_watch *watch)
{
    if (!watch->values)
        return NULL;
    watch->values->was_read = true;
    return &watch->values->entries;
}

void pl_values_seal(struct pl_watch *watch, pmulua_value_fn *take, void *context)
{
    struct entry *entry;

    if (!watch->values)
        return;
    PL_MAP_EACH(entry, &watch->values->entries) {
        const struct pl_kept_value *kept = &entry->kept;

        take(context, &(struct pmulua_value){
                          entry->instance.data, entry->name->series.data, kept->is_total,
                          .total = kept->is_total ? (uint64_t)fmodl(kept->value, 0x1p63L) : 0,
                          .gauge = isfinite(kept->value) ? (double)kept->value : NAN,
                          .every_ns = watch->spec.every_ns, .is_first = !entry->sealed});
        entry->sealed = true;
    }
}

void pl_values_log(const struct pl_watch *watch)
{
    const struct pl_kept_value *kept;
    struct pl_buf number = {0};

    if (!watch->values || watch->values->was_read)
        return;
    PL_MAP_EACH(kept, &watch->values->entries) {
        pl_buf_clear(&number);
        if (!isfinite(kept->value))
            pl_buf_str(&number, "unknown");
        else if (kept->value >= 0 && kept->value < 0x1p64L && kept->value == floorl(kept->value))
            pl_buf_uint(&number, (uint64_t)kept->value);
        else
            pl_buf_number(&number, (double)kept->value);
        if (pl_buf_text(&number))
            pl_log(&watch->session->log, PMULUA_NOTICE, "value %s: %s%s%s = %s", watch->spec.name,
                   kept->name, kept->subject[0] ? " of " : "", kept->subject, number.data);
    }
    pl_buf_free(&number);
}
