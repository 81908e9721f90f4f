/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/view.h"

#include <stdlib.h>

int pl_schema_find(const struct pl_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->count; i++) {
        if (!strcmp(schema->columns[i].field, name) || !strcmp(schema->columns[i].name, name))
            return (int)i;
    }
    return -1;
}

void pl_schema_clear(struct pl_schema *schema)
{
    for (size_t i = 0; i < schema->count; i++) {
        free(schema->columns[i].name);
        free(schema->columns[i].field);
        free(schema->columns[i].unit);
        free(schema->columns[i].expr);
        free(schema->columns[i].inputs);
        free(schema->columns[i].problem);
    }
    free(schema->columns);
    free(schema->spares);
    *schema = (struct pl_schema){0};
}

void pl_flags_text(struct pl_buf *out, unsigned flags)
{
    static const char *const names[] = {"late", "lost", "partial", "exit"};

    flags &= PL_PUBLIC_FLAGS;
    for (size_t i = 0; flags; i++, flags >>= 1) {
        if (!(flags & 1))
            continue;
        pl_buf_str(out, names[i]);
        if (flags > 1)
            pl_buf_char(out, '|');
    }
}
