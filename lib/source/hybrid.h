/* SPDX-License-Identifier: GPL-2.0-only */
/* A task's time on each kind of core. No system calls. */
#ifndef PL_SOURCE_HYBRID_H
#define PL_SOURCE_HYBRID_H

#include "source/plan.h"

#endif
