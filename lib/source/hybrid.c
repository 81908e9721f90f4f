/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/hybrid.h"
