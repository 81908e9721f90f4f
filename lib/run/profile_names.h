/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of code that no file will tell later: the kernel's, and what a JIT compiler made. */
#ifndef PL_RUN_PROFILE_NAMES_H
#define PL_RUN_PROFILE_NAMES_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/map.h"
#include "record/hit.h"

struct pl_code_names {
    struct pl_code_name {
        uint64_t start;
        uint32_t size, name_at; /* in `texts`, where later ones lie further on */
        const struct pl_module *module;
    } * items;
    size_t count;
    struct pl_buf texts;
    uint64_t read_ns; /* when it was last brought up to date, or 0 */
};

/* Each is ready when zeroed. A symbol that it gives lasts until its next `refresh`. */
struct pl_kernel_names {
    struct pl_code_names names;
    struct pl_map modules; /* by name */
    bool missed;
};

void pl_kernel_names_refresh(struct pl_kernel_names *kernel);
struct pl_frame pl_kernel_names_find(struct pl_kernel_names *kernel, uint64_t address);
void pl_kernel_names_clear(struct pl_kernel_names *kernel);

/* What one process has written to /tmp/perf-PID.map. */
struct pl_jit_names {
    struct pl_code_names names;
    uint64_t born_unix_ns; /* or 0; an older file is an earlier process's */
    bool has_asked;        /* who the process is: */
    int inner_pid;
    uid_t owner;
    ino_t inode;
    off_t taken; /* of the file */
};

/* Sees to it that it has what was written by `mono_ns`. False if the file is another user's. */
bool pl_jit_names_refresh(struct pl_jit_names *jit, int pid, uint64_t mono_ns);
/* Leaves the frame alone if it knows no name. */
void pl_jit_names_find(const struct pl_jit_names *jit, uint64_t address, struct pl_frame *frame);
void pl_jit_names_clear(struct pl_jit_names *jit);

#endif
