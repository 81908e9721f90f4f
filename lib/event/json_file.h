/* SPDX-License-Identifier: GPL-2.0-only */
/* A user's JSON file of events. */
#ifndef PL_EVENT_JSON_FILE_H
#define PL_EVENT_JSON_FILE_H

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

/* The list of its entries, which the caller releases. */
int pl_json_read_entries(const char *path, bool in_daemon, json_t **entries,
                         struct pl_error *error);

#endif
