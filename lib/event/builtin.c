/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kernel's tables, as compile_tables.py packed them. They hold no pointers, so loading the
 * program costs nothing, and only the pages that a search touches are ever read.
 */
#include <endian.h>

#include "event/table.h"

__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        ".globl pl_packed_tables\n"
        ".hidden pl_packed_tables\n"
        "pl_packed_tables:\n"
        ".incbin \"lib/event/tables.bin\"\n"
        ".popsection\n");

extern __attribute__((visibility("hidden"))) const struct {
    uint32_t count;
    struct packed_table {
        uint32_t pattern, name;
        struct {
            uint32_t offset, count;
        } rows[PL_ROW_KINDS];
    } tables[];
} pl_packed_tables;

size_t pl_builtin_count(void)
{
    return le32toh(pl_packed_tables.count);
}

struct pl_table pl_builtin_table(size_t index)
{
    const struct packed_table *packed = &pl_packed_tables.tables[index];
    struct pl_table table = {.strings = (const char *)&pl_packed_tables};

    table.name = pl_table_text(&table, packed->name);
    table.pattern = pl_table_text(&table, packed->pattern);
    for (int kind = 0; kind < PL_ROW_KINDS; kind++) {
        table.rows[kind].items = (const void *)pl_table_text(&table, packed->rows[kind].offset);
        table.rows[kind].count = le32toh(packed->rows[kind].count);
    }
    return table;
}
