/* SPDX-License-Identifier: GPL-2.0-only */
/* Graphite's plain text, under the names that collectd's write_graphite gives our values. */
#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "output/format.h"

static int begin(struct pl_output *output, struct pl_error *error)
{
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof(host) - 1);
    pl_buf_str(&output->root, output->spec->prefix ? output->spec->prefix : "");
    pl_escape_series(&output->root, output->spec->host ? output->spec->host
                                    : host[0]          ? host
                                                       : "localhost");
    pl_buf_str(&output->root, ".pmulua-");
    return output->root.failed ? pl_no_memory(error) : 0;
}

/* Carbon keeps one point a second, so a run's last sliver must not replace the peak before it. */
static uint64_t second_of(struct pl_output *output, uint64_t unix_ns)
{
    uint64_t second = unix_ns / PL_SECOND;

    if (unix_ns != output->stamp.unix_ns) {
        bool taken = second <= output->second && second + 2 > output->second;

        output->second = taken ? output->second + 1 : second;
        output->stamp.unix_ns = unix_ns;
    }
    return output->second;
}

static void write_value(void *context, const struct pmulua_value *value)
{
    struct pl_output *output = context;
    struct pl_buf *out = pl_sink_text(output->sink);

    if (!value->is_total && !isfinite(value->gauge))
        return;
    pl_buf_add(out, output->root.data, output->root.size);
    pl_buf_str(out, value->instance);
    pl_buf_str(out, value->is_total ? ".derive-" : ".gauge-");
    pl_buf_str(out, value->name);
    pl_buf_char(out, ' ');
    if (value->is_total)
        pl_buf_uint(out, value->total);
    else
        pl_buf_number(out, value->gauge);
    pl_buf_char(out, ' ');
    pl_buf_uint(out, second_of(output, value->unix_ns));
    pl_buf_char(out, '\n');
}

const struct pl_format pl_graphite_format = {.name = "graphite",
                                             .outlet = &pl_carbon_outlet,
                                             .shareable = true,
                                             .begin = begin,
                                             .value = write_value};
