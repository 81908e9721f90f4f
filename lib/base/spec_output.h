/* SPDX-License-Identifier: GPL-2.0-only */
/* Outputs, as users declare them. */
#ifndef PL_BASE_SPEC_OUTPUT_H
#define PL_BASE_SPEC_OUTPUT_H

#include <stdint.h>

#include "base/value.h"

/* The keys that belong to a file or socket, whichever of its outputs gives them. 0 is not given. */
struct pl_sink_spec {
    bool append;
    struct pl_rotate_spec {
        uint64_t every_ns, bytes;
    } rotate;
    unsigned keep, mode;
};

struct pl_output_spec {
    const char *kind;
    char *path; /* or address */
    uint64_t every_ns;
    struct pl_sink_spec sink;
    char *prefix, *host; /* of Graphite's names */
};

struct pl_address {
    char host[256], port[6];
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
/* Returns the name of a key that both give differently, or NULL. */
const char *pl_sink_spec_merge(struct pl_sink_spec *into, const struct pl_sink_spec *other);
/* "host:2003", "[::1]:2003", or a host alone for carbon's usual port. */
int pl_parse_address(const char *text, struct pl_address *address, struct pl_error *error);

#endif
