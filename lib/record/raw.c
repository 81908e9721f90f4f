/* SPDX-License-Identifier: GPL-2.0-only */
#include "record/raw.h"

#include <stdlib.h>

#define EXACT 0x1p53 /* up to here a double holds every integer */

enum {
    FIELDS = 6
};

static struct pl_reading implied(const struct pl_column *column, double value, uint64_t enabled_ns)
{
    if (column->parts != 1 || column->scale != 1 || !(value >= 0 && value < EXACT))
        return (struct pl_reading){0};
    return pl_reading_of((uint64_t)value, enabled_ns, enabled_ns);
}

static void add_reading(struct pl_buf *out, size_t counter, const struct pl_reading *reading)
{
    pl_buf_char(out, '[');
    pl_buf_uint(out, counter);
    pl_buf_char(out, ',');
    pl_buf_uint(out, reading->count);
    pl_buf_char(out, ',');
    pl_buf_uint(out, reading->enabled);
    /* JSON's readers take no more than 63 bits, so that flag becomes a sign. */
    pl_buf_str(out, pl_reading_is_os(reading) ? ",-" : ",");
    pl_buf_uint(out, reading->running & ~PL_FROM_OS);
    if (reading->inferred || reading->inferred_ns) {
        pl_buf_char(out, ',');
        pl_buf_uint(out, reading->inferred);
        pl_buf_char(out, ',');
        pl_buf_uint(out, reading->inferred_ns);
    }
    pl_buf_char(out, ']');
}

uint64_t pl_raw_write(struct pl_buf *out, const struct pl_schema *schema, const double *values,
                      const struct pl_reading *readings)
{
    size_t start = out->size, event = 0;
    uint64_t enabled_ns = 0;

    for (size_t i = 0; !enabled_ns && i < schema->readings; i++)
        enabled_ns = pl_reading_is_os(&readings[i]) ? 0 : readings[i].enabled;
    for (size_t i = 0; i < schema->readings; i++) {
        struct pl_reading expected = {0};

        if (values && event < schema->events && schema->columns[event].first == i) {
            expected = implied(&schema->columns[event], values[event], enabled_ns);
            event++;
        }
        if (!memcmp(&expected, &readings[i], sizeof(expected)))
            continue;
        pl_buf_char(out, out->size == start ? '[' : ',');
        add_reading(out, i, &readings[i]);
    }
    if (out->size > start)
        pl_buf_char(out, ']');
    return enabled_ns;
}

/* From just after its [ to just after its ], or NULL. */
static const char *take_reading(const char *at, size_t count, struct pl_reading *readings)
{
    uint64_t fields[FIELDS] = {0};

    for (size_t i = 0; i < FIELDS; i++) {
        bool from_os = i == 3 && *at == '-';
        char *end;

        at += from_os;
        if (*at < '0' || *at > '9')
            return NULL;
        fields[i] = strtoull(at, &end, 10) | (from_os ? PL_FROM_OS : 0);
        at = end + 1;
        if (*end == ']' && i >= 3 && fields[0] < count) {
            readings[fields[0]] =
                (struct pl_reading){fields[1], fields[2], fields[3], fields[4], fields[5]};
            return at;
        }
        if (*end != ',')
            return NULL;
    }
    return NULL;
}

bool pl_raw_read(const struct pl_schema *schema, const double *values, uint64_t enabled_ns,
                 const char *raw, struct pl_reading *readings)
{
    for (size_t i = 0; values && i < schema->events; i++)
        readings[schema->columns[i].first] = implied(&schema->columns[i], values[i], enabled_ns);
    if (!raw)
        return true;
    for (char before = '['; raw && raw[0] == before && raw[1] == '['; before = ',')
        raw = take_reading(raw + 2, schema->readings, readings);
    return raw && !strcmp(raw, "]");
}
