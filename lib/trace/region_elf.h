/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where a function's code is in its file, which is what a uprobe needs. It does without libelf,
 * which can crash its host when memory runs out.
 */
#ifndef PL_TRACE_REGION_ELF_H
#define PL_TRACE_REGION_ELF_H

#include <stdint.h>

#include "base/error.h"

int pl_elf_find_function(const char *path, const char *name, uint64_t *offset,
                         struct pl_error *error);

#endif
