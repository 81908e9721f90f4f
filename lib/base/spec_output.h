/* SPDX-License-Identifier: GPL-2.0-only */
/* Outputs, as users declare them. */
#ifndef PL_BASE_SPEC_OUTPUT_H
#define PL_BASE_SPEC_OUTPUT_H

#include <stdint.h>

#include "base/value.h"

struct pl_output_spec {
    const char *kind;
    char *path;
    uint64_t every_ns;
    bool append;
};

struct pl_output_specs {
    struct pl_output_spec *items;
    size_t count;
    bool given;
};

bool pl_value_is_output(const struct pl_value *value);
/* `value` must be an output. */
int pl_output_spec_parse(struct pl_output_spec *output, const struct pl_value *value,
                         struct pl_error *error);
void pl_output_spec_clear(struct pl_output_spec *output);
pl_setter pl_set_outputs; /* struct pl_output_specs */
void pl_output_specs_clear(struct pl_output_specs *outputs);

#endif
