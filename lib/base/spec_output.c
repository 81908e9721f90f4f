/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of outputs. */
#include "base/spec_output.h"

#include <stdlib.h>

#include "base/buf.h"

static const struct pl_key file_keys[] = {
    {"", pl_set_string, offsetof(struct pl_output_spec, path)},
    {"path", pl_set_string, offsetof(struct pl_output_spec, path)},
    {"every", pl_set_duration, offsetof(struct pl_output_spec, every_ns)},
    {"append", pl_set_boolean, offsetof(struct pl_output_spec, append)},
    {0},
};

static const struct pl_kind output_kinds[] = {
    {"csv", file_keys}, {"jsonl", file_keys}, {"table", file_keys}, {0}};

bool pl_value_is_output(const struct pl_value *value)
{
    return pl_kind_find(output_kinds, value) != NULL;
}

int pl_output_spec_parse(struct pl_output_spec *output, const struct pl_value *value,
                         struct pl_error *error)
{
    const struct pl_kind *kind = pl_kind_find(output_kinds, value);
    int result = pl_kind_apply(kind, output, value, error);

    output->kind = kind->name;
    if (!result && !output->path && strcmp(kind->name, "table"))
        return pl_fail(error, EINVAL,
                       "pmu.%s needs a path, as in pmu.%s \"out.%s\"; \"-\" is stdout", kind->name,
                       kind->name, kind->name);
    return result;
}

static int add_output(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_output_specs *outputs = field;

    if (!pl_value_is_output(value))
        return pl_value_expected(value, "an output such as pmu.csv \"out.csv\" or pmu.table()",
                                 error);
    struct pl_output_spec *output = PL_PUSH(outputs->items, outputs->count);
    return output ? pl_output_spec_parse(output, value, error) : pl_no_memory(error);
}

int pl_set_outputs(void *field, const struct pl_value *value, struct pl_error *error)
{
    ((struct pl_output_specs *)field)->given = true;
    return pl_value_each(field, value, add_output, error);
}

void pl_output_spec_clear(struct pl_output_spec *output)
{
    free(output->path);
}

void pl_output_specs_clear(struct pl_output_specs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        pl_output_spec_clear(&outputs->items[i]);
    free(outputs->items);
    *outputs = (struct pl_output_specs){0};
}
