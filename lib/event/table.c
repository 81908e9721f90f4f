/* SPDX-License-Identifier: GPL-2.0-only */
#include "event/table.h"

#include <endian.h>
#include <string.h>

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : (unsigned char)c;
}

/* Not strcasecmp: in a Turkish locale, I is not the capital of i. */
int pl_name_compare(const char *a, const char *b)
{
    for (; *a && lower(*a) == lower(*b); a++)
        b++;
    return lower(*a) - lower(*b);
}

const char *pl_table_text(const struct pl_table *table, uint32_t offset)
{
    return table->strings + le32toh(offset);
}

struct pl_rows pl_table_find(const struct pl_table *table, enum pl_row_kind kind, const char *name)
{
    const struct pl_rows *rows = &table->rows[kind];
    size_t low = 0, high = rows->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (pl_name_compare(pl_table_text(table, rows->items[middle].name), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < rows->count &&
           pl_name_compare(pl_table_text(table, rows->items[high].name), name) == 0)
        high++;
    return (struct pl_rows){.items = high > low ? &rows->items[low] : NULL, .count = high - low};
}

const char *pl_entry_name(struct pl_table_entry entry)
{
    return pl_table_text(entry.table, entry.row->name);
}

const char *pl_entry_description(struct pl_table_entry entry)
{
    const char *text = pl_table_text(entry.table, entry.row->description);

    return *text ? text : NULL;
}

/* In any case: a "Umask" that went unread would count something else. */
static const char *find_field(const char *list, const char *key)
{
    while (*list) {
        const char *value = list + strlen(list) + 1;

        if (pl_name_compare(list, key) == 0)
            return value;
        list = value + strlen(value) + 1;
    }
    return NULL;
}

const char *pl_entry_field(struct pl_table_entry entry, const char *key)
{
    const char *value = find_field(pl_table_text(entry.table, entry.row->own), key);

    return value ? value : find_field(pl_table_text(entry.table, entry.row->common), key);
}

bool pl_entry_flag(struct pl_table_entry entry, const char *key)
{
    const char *value = pl_entry_field(entry, key);

    return value && value[strspn(value, "0xX")];
}
