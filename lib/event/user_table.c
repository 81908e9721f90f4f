/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a table of a user's JSON file, in perf's layout or Intel's. */
#include <endian.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/buf.h"
#include "event/fields.h"
#include "event/json_file.h"
#include "event/shelf.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

enum {
    LONGEST_NAME = 200
};

struct builder {
    struct pl_buf strings; /* the path, and an empty string at `nothing` */
    uint32_t nothing;
    struct {
        struct pl_row *items;
        size_t count;
    } rows[PL_ROW_KINDS];
    const char *core; /* the Unit of events that give none, or NULL */
    struct pl_error *error;
};

/* Intel has a file for each kind of core in a hybrid CPU, and only its name says which. */
static const char *core_of_file(const char *path)
{
    static const struct {
        const char *pattern, *pmu;
    } files[] = {
        {"*arrowlake_crestmont_core*", "cpu_lowpower"},
        {"*_*mont_core*", "cpu_atom"},
        {"*_*cove_core*", "cpu_core"},
    };

    for (size_t i = 0; i < PL_COUNT(files); i++)
        if (fnmatch(files[i].pattern, basename(path), 0) == 0 && pl_sysfs_is_core(files[i].pmu))
            return files[i].pmu;
    return NULL;
}

/* NULL too for the ways in which Intel writes that there is nothing. */
static const char *text_of(const json_t *value)
{
    static const char *const nothing[] = {"", "na", "n/a", "null", "tbd"};
    const char *text = json_string_value(value);

    for (size_t i = 0; text && i < PL_COUNT(nothing); i++)
        if (pl_name_compare(text, nothing[i]) == 0)
            return NULL;
    return text;
}

static uint32_t here(const struct builder *builder)
{
    return htole32((uint32_t)builder->strings.size);
}

static uint32_t add_text(struct builder *builder, const char *text)
{
    uint32_t offset = here(builder);

    pl_buf_add(&builder->strings, text, strlen(text) + 1);
    return offset;
}

static void add_field(struct builder *builder, const char *key, const json_t *value)
{
    struct pl_buf *strings = &builder->strings;

    if (!*key || strstr(key, "Description") || json_is_null(value) ||
        (json_is_string(value) && !text_of(value)))
        return;
    add_text(builder, key);
    if (json_is_string(value))
        pl_buf_str(strings, json_string_value(value));
    else if (json_is_integer(value))
        pl_buf_printf(strings, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        pl_buf_number(strings, json_real_value(value));
    else if (json_is_boolean(value))
        pl_buf_char(strings, json_is_true(value) ? '1' : '0');
    else /* which any field that matters then refuses */
        pl_buf_str(strings, json_is_array(value) ? "[...]" : "{...}");
    pl_buf_char(strings, '\0');
}

/* The first field of a key counts, so the object's own come before those that it inherits. */
static uint32_t add_fields(struct builder *builder, json_t *object, struct pl_table_entry standard)
{
    uint32_t offset = here(builder);
    const char *key;
    json_t *value;

    json_object_foreach(object, key, value) add_field(builder, key, value);
    if (builder->core) {
        add_text(builder, "Unit");
        add_text(builder, builder->core);
    }
    if (standard.row) {
        for (const char *at = pl_table_text(standard.table, standard.row->own); *at;
             at += strlen(at) + 1)
            add_text(builder, at);
    }
    add_text(builder, "");
    return offset;
}

/* No event text can hold OFFCORE_RESPONSE:request=A:response=B. perf's tables use dots too. */
static uint32_t add_name(struct builder *builder, const char *name)
{
    static const char *const joints[] = {":request=", ":response="};
    uint32_t offset = here(builder);

    for (size_t i = 0; i < PL_COUNT(joints); i++) {
        const char *joint = strstr(name, joints[i]);

        if (joint) {
            pl_buf_printf(&builder->strings, "%.*s.", (int)(joint - name), name);
            name = joint + strlen(joints[i]);
        }
    }
    add_text(builder, name);
    return offset;
}

static uint32_t add_description(struct builder *builder, json_t *object,
                                struct pl_table_entry standard)
{
    static const char *const keys[] = {"BriefDescription", "PublicDescription", "Description"};
    const char *text = NULL;

    for (size_t i = 0; !text && i < PL_COUNT(keys); i++)
        text = text_of(json_object_get(object, keys[i]));
    if (!text && standard.row)
        text = pl_entry_description(standard);
    return text ? add_text(builder, text) : builder->nothing;
}

/* perf's files leave out a code of 0, which uncore clocks and the cores' fixed counters have. */
static bool may_lack_code(struct pl_table_entry entry)
{
    static const char *const families[] = {"INST_RETIRED.", "CPU_CLK_UNHALTED.", "TOPDOWN"};
    const char *name = pl_entry_name(entry);

    for (size_t i = 0; i < PL_COUNT(families); i++)
        if (strncmp(name, families[i], strlen(families[i])) == 0)
            return true;
    return !pl_unit_is_core(entry) || pl_fields_on_fixed_counter(entry);
}

static int check_event(struct pl_table_entry entry, struct pl_error *error)
{
    static const char *const codes[] = {"EventCode", "ConfigCode", "EventidCode"};
    const char *name = pl_entry_name(entry);
    size_t size = strspn(name, LETTERS ".-");
    struct pl_fields fields;
    bool coded = false;

    if (name[size] || size > LONGEST_NAME)
        return pl_fail(error, EINVAL,
                       "a name has at most %d letters, digits, \"_\", \"-\" and \".\"; rename it",
                       LONGEST_NAME);
    if (pl_unit_is_core(entry) && pl_generic_is_taken(name))
        return pl_fail(error, EINVAL, "that is a generic name, or reads as a raw code; rename it");
    int status = pl_fields_read(&fields, entry, error);
    /* An event that Linux cannot count must not spoil the rest of a vendor's file. */
    if (status < 0)
        return status == -ENODEV ? 0 : status;
    for (size_t i = 0; i < PL_COUNT(codes); i++)
        coded |= pl_entry_field(entry, codes[i]) != NULL;
    if (!coded && !may_lack_code(entry))
        return pl_fail(error, EINVAL, "it has no EventCode; add one, as \"EventCode\": \"0x3c\"");
    return 0;
}

static int check_metric(json_t *object, struct pl_table_entry entry, struct pl_error *error)
{
    json_t *expression = json_object_get(object, "MetricExpr");

    if (!pl_entry_field(entry, "MetricExpr") || (expression && !json_is_string(expression)))
        return pl_fail(error, EINVAL,
                       "it has no formula; add one, as \"MetricExpr\": \"instructions / cycles\"");
    return 0;
}

/* 1 if the object is of that kind, 0 if not, or a negative errno. */
static int add_row(struct builder *builder, enum pl_row_kind kind, json_t *object)
{
    const char *key = kind == PL_ROW_EVENT ? "EventName" : "MetricName";
    const char *name = text_of(json_object_get(object, key));
    const char *inherited = text_of(json_object_get(object, "ArchStdEvent"));
    struct pl_table architected = pl_builtin_table(PL_TABLE_STANDARD);
    struct pl_table_entry standard = {
        &architected, inherited ? pl_table_find(&architected, kind, inherited).items : NULL};

    if (!name && !standard.row)
        return 0;
    name = name ? name : pl_entry_name(standard);
    struct pl_row *row = PL_PUSH(builder->rows[kind].items, builder->rows[kind].count);
    if (!row)
        return pl_no_memory(builder->error);
    row->name = add_name(builder, name);
    row->description = add_description(builder, object, standard);
    row->own = add_fields(builder, object, standard);
    row->common = row->own;
    if (builder->strings.failed)
        return pl_no_memory(builder->error);
    struct pl_table_entry entry = {&(struct pl_table){.strings = builder->strings.data}, row};
    int status = kind == PL_ROW_EVENT ? check_event(entry, builder->error)
                                      : check_metric(object, entry, builder->error);
    if (status < 0)
        pl_error_prefix(builder->error, "%s " PL_QUOTED ": ",
                        kind == PL_ROW_EVENT ? "event" : "metric", name);
    return status < 0 ? status : 1;
}

static int add_entry(struct builder *builder, json_t *object, size_t number)
{
    const char *type = text_of(json_object_get(object, "CounterType"));
    const char *inherited = text_of(json_object_get(object, "ArchStdEvent"));

    /* Intel's files lack the codes that Linux gives these, so the built-in events stand. */
    if (type && strcmp(type, "FREERUN") == 0)
        return 0;
    int events = add_row(builder, PL_ROW_EVENT, object);
    int metrics = events < 0 ? events : add_row(builder, PL_ROW_METRIC, object);
    if (events > 0 || metrics != 0)
        return metrics < 0 ? metrics : 0;
    if (inherited)
        return pl_fail(builder->error, EINVAL,
                       "entry %zu: ArchStdEvent " PL_QUOTED " is not known; give its EventName and "
                       "EventCode instead",
                       number, inherited);
    return pl_fail(builder->error, EINVAL,
                   "entry %zu has no name; write it as {\"EventName\": \"X\", \"EventCode\": "
                   "\"0x3c\"}, or with MetricName and MetricExpr",
                   number);
}

static int by_field(struct pl_table_entry a, struct pl_table_entry b, const char *key)
{
    const char *x = pl_entry_field(a, key), *y = pl_entry_field(b, key);

    return pl_name_compare(x ? x : "", y ? y : "");
}

static int by_name_and_unit(const void *left, const void *right, void *table)
{
    struct pl_table_entry a = {table, left}, b = {table, right};
    int order = pl_name_compare(pl_entry_name(a), pl_entry_name(b));

    order = order ? order : by_field(a, b, "Unit");
    return order ? order : by_field(a, b, "Compat");
}

static bool mean_the_same(enum pl_row_kind kind, struct pl_table_entry a, struct pl_table_entry b)
{
    struct pl_fields x, y;
    struct pl_error ignored;

    if (kind == PL_ROW_METRIC)
        return by_field(a, b, "MetricExpr") == 0 && by_field(a, b, "ScaleUnit") == 0;
    bool same = pl_fields_read(&x, a, &ignored) == pl_fields_read(&y, b, &ignored) &&
                x.count == y.count && x.scale == y.scale;
    for (size_t i = 0; same && i < x.count; i++)
        same = x.items[i].value == y.items[i].value && !strcmp(x.items[i].term, y.items[i].term);
    return same;
}

/* Sorts the rows, and drops those that only repeat another. */
static int finish_rows(struct builder *builder, enum pl_row_kind kind, struct pl_table *table)
{
    struct pl_row *rows = builder->rows[kind].items;
    size_t count = builder->rows[kind].count, kept = 0;

    if (count > 0)
        qsort_r(rows, count, sizeof(*rows), by_name_and_unit, table);
    for (size_t i = 0; i < count; i++) {
        struct pl_table_entry entry = {table, &rows[i]};

        if (kept == 0 || by_name_and_unit(&rows[kept - 1], &rows[i], table) != 0)
            rows[kept++] = rows[i];
        else if (!mean_the_same(kind, (struct pl_table_entry){table, &rows[kept - 1]}, entry))
            return pl_fail(builder->error, EINVAL,
                           PL_QUOTED " is there twice, with two meanings; rename or remove one",
                           pl_entry_name(entry));
    }
    table->rows[kind] = (struct pl_rows){.items = rows, .count = kept};
    return 0;
}

static int build(struct builder *builder, const char *path, json_t *entries, struct pl_table *table)
{
    int status = 0;

    add_text(builder, path);
    builder->nothing = add_text(builder, "");
    for (size_t i = 0; status == 0 && i < json_array_size(entries); i++)
        status = add_entry(builder, json_array_get(entries, i), i + 1);
    if (status == 0 && builder->strings.failed)
        status = pl_no_memory(builder->error);
    table->name = table->strings = builder->strings.data;
    for (int kind = 0; status == 0 && kind < PL_ROW_KINDS; kind++)
        status = finish_rows(builder, kind, table);
    if (status < 0)
        pl_error_prefix(builder->error, "%s: ", path);
    return status;
}

int pl_vendor_load(struct pl_event_names *names, const char *path, bool in_daemon,
                   struct pl_error *error)
{
    struct builder builder = {.core = core_of_file(path), .error = error};
    struct pl_table table = {0}, *slot = NULL;
    json_t *entries = NULL;

    if (names->file_count == PL_EVENT_MAX_FILES)
        return pl_fail(error, E2BIG, "%s: more than %d files of events; join some of them", path,
                       PL_EVENT_MAX_FILES);
    int status = pl_json_read_entries(path, in_daemon, &entries, error);
    if (status == 0)
        status = build(&builder, path, entries, &table);
    json_decref(entries);
    if (status == 0)
        slot = PL_PUSH(names->files, names->file_count);
    if (slot) {
        *slot = table;
        return 0;
    }
    pl_buf_free(&builder.strings);
    for (int kind = 0; kind < PL_ROW_KINDS; kind++)
        free(builder.rows[kind].items);
    return status < 0 ? status : pl_no_memory(error);
}

void pl_vendor_unload(struct pl_event_names *names)
{
    for (size_t i = 0; i < names->file_count; i++) {
        free((void *)names->files[i].strings);
        for (int kind = 0; kind < PL_ROW_KINDS; kind++)
            free((void *)names->files[i].rows[kind].items);
    }
    free(names->files);
    names->files = NULL;
    names->file_count = 0;
}
