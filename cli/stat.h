/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files of `pmulua stat` share. A function that fails has said why. */
#ifndef CLI_STAT_H
#define CLI_STAT_H

#include "cli.h"
#include "run/hosted.h"

/* What each line is of. The last such option wins, as in perf. */
enum stat_split {
    SPLIT_NOTHING,
    SPLIT_CPU,
    SPLIT_CORE,
    SPLIT_DIE,
    SPLIT_SOCKET,
    SPLIT_NODE,
    SPLIT_THREAD,
    SPLIT_PROCESS
};

struct stat_options {
    /* -e and -G, in order, each after its letter: a cgroup belongs to the events before it. */
    struct pl_strings steps;
    struct pl_strings metrics, event_files, globs;
    const char *pids, *tids, *cpus;
    const char *separator, *output, *control, *record;
    bool all_cpus, json, emon, append, summary, no_csv_summary, no_merge, explain, has_cgroups;
    enum stat_split split;
    int detail, delay_ms, timeout_ms, interval_count, log_fd;
    uint64_t interval_ns;
    char **command; /* or NULL */
};

/* stat_options.c: gives an exit status or KEEP_GOING. */
int stat_parse(struct stat_options *options, int argc, char **argv);
void stat_options_clear(struct stat_options *options);

/* stat_help.c */
int stat_help(void);

/* stat_events.c. These leave their message in the session. */
int stat_add_events(struct pmulua_session *session, const struct stat_options *options,
                    struct pl_watch_spec *spec);
/* Once planned. Fails where perf does: for want of privilege, or of anything to show. */
int stat_check_events(const struct pl_watch *watch);

/* stat_watch.c: declares the one watch. Gives an exit status or KEEP_GOING. */
int stat_declare(struct pmulua_session *session, struct stat_options *options,
                 const struct pl_stat_outcome *outcome, struct pl_watch **watch);

/* stat_control.c: perf's --control. */
struct stat_control {
    int fd, ack_fd; /* or -1 */
    size_t size;
    char line[256];
};
bool stat_control_open(struct stat_control *control, const char *text);
/* When `fd` is readable. */
void stat_control_serve(struct stat_control *control, struct pl_watch *watch);

#endif
