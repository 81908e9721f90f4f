/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of the collectd plugin. Each logs its own errors. */
#ifndef PMULUA_COLLECTD_PARTS_H
#define PMULUA_COLLECTD_PARTS_H

#include <collectd/core/daemon/plugin.h>

#include "base/buf.h"
#include "pmulua_daemon.h"

#define NAME "pmulua"

/* A session: one script's, or that of all the Watch blocks. */
struct unit {
    struct unit *next;
    struct pmulua_session *session;
    bool started, was_late;
    char label[]; /* for messages */
};

/* report.c: what goes to collectd. */
struct pmulua_session *report_new_session(void);
pmulua_log_fn report_log;
pmulua_value_fn report_value;
/* The sums over the whole list. */
void report_health(const struct unit *units);

/* notify.c */
pmulua_notify_fn notify_alert;

/* script.c: loads the script of a Script line, or gives NULL. */
struct pmulua_session *script_load(const oconfig_item_t *item);

/* watches.c: Watch blocks, Define and EventList lines, which are kept until collectd initialises.
 */
void watches_add(const oconfig_item_t *item);
/* One session for those that are good, or NULL if none is. It forgets them. */
struct pmulua_session *watches_declare(void);

/* block.c */
/* The keys of a Watch or an Alert block, less a watch's alerts, or NULL and the reason. */
struct pmulua_keys *block_keys(const oconfig_item_t *block, struct pl_error *error);
bool block_key_is(const oconfig_item_t *item, const char *key);
/* <Watch "db">, as it stands in messages. `number` tells those with no name apart. */
void block_label(const oconfig_item_t *block, const char *kind, size_t number,
                 struct pl_error *label);

/* wording.c: adds a message that was written for Lua, with its keys spelled as in a block. */
void wording_respell(struct pl_buf *out, const char *message);

#endif
