/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of rotated files: out.csv becomes out-20261225T140000.000123Z.csv. */
#ifndef PL_OUTPUT_ROTATION_H
#define PL_OUTPUT_ROTATION_H

#include <stdbool.h>

/* Whether one is a rotated file of the other, or both are of a third. Neither need exist. */
bool pl_rotation_are_kin(const char *a, const char *b);

/* Each of these gives 0 or a negative errno. A relative `path` starts from the folder `base`. */

/* Renames the file, over no other, to a name that sorts after all that were given before. */
int pl_rotation_shelve(int base, const char *path);
/* Deletes all but the newest `keep` of the regular files that have such names. */
int pl_rotation_prune(int base, const char *path, unsigned keep);
/* Fails now if those would fail later, as far as that can be told. */
int pl_rotation_check(int base, const char *path);

#endif
