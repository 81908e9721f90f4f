/* SPDX-License-Identifier: GPL-2.0-only */
/* The command line of `pmulua top`. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "top.h"

static const char help[] =
    "Usage: pmulua top [OPTION...]\n"
    "\n"
    "Show which processes, threads or cgroups are busy, and with what, live in the terminal.\n"
    "\n"
    "  -H, --threads           a row for each thread\n"
    "  -G, --cgroups           a row for each cgroup\n"
    "  -p, --pid PID,...       only these processes\n"
    "  -u, --user USER         only this user's processes\n"
    "  -e, --event EVENT,...   these events, in place of the usual columns\n"
    "  -M, --metric METRIC,... these metrics, likewise; \"pmulua list\" shows both kinds\n"
    "      --event-file FILE   also know the events and metrics of this JSON file\n"
    "  -d, --every INTERVAL    from 100ms to 1m; a plain number is seconds (default: 1s)\n"
    "  -s, --sort COLUMN       sort by this event, metric or title, or by pid or name\n"
    "  -f, --filter TEXT       only rows with this in their name, or with this pid\n"
    "  -i, --active            only rows that ran\n"
    "  -t, --totals            counts since the start, in place of rates\n"
    "      --ascii             draw with ASCII alone, whatever the locale\n"
    "      --no-color          use no colours; so does NO_COLOR in the environment\n"
    "  -h, --help              print this help\n"
    "\n"
    "While it runs, h lists the keys and q quits. Without privilege it shows your own processes,\n"
    "and without hardware counters it shows software events.\n"
    "\n"
    "Exit status: 2 for bad usage; 1 if it cannot count, or has no terminal; otherwise 0.\n";

enum {
    EVENT_FILE = 256,
    ASCII,
    NO_COLOR
};

static const struct option table[] = {
    {"threads", no_argument, NULL, 'H'},
    {"cgroups", no_argument, NULL, 'G'},
    {"pid", required_argument, NULL, 'p'},
    {"user", required_argument, NULL, 'u'},
    {"event", required_argument, NULL, 'e'},
    {"metric", required_argument, NULL, 'M'},
    {"event-file", required_argument, NULL, EVENT_FILE},
    {"every", required_argument, NULL, 'd'},
    {"sort", required_argument, NULL, 's'},
    {"filter", required_argument, NULL, 'f'},
    {"active", no_argument, NULL, 'i'},
    {"totals", no_argument, NULL, 't'},
    {"ascii", no_argument, NULL, ASCII},
    {"no-color", no_argument, NULL, NO_COLOR},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static int add(struct pl_strings *strings, struct pl_error *error)
{
    return pl_strings_add(strings, optarg) ? pl_no_memory(error) : 0;
}

static int set_every(uint64_t *every_ns, struct pl_error *error)
{
    char text[64];

    snprintf(text, sizeof(text), "%s%s", optarg, optarg[strspn(optarg, "0123456789.")] ? "" : "s");
    if (pl_parse_duration(text, every_ns, error) || *every_ns < TOP_FASTEST ||
        *every_ns > TOP_SLOWEST)
        return pl_fail(
            error, EINVAL,
            "-d: \"%.60s\" is not an interval from 100ms to 1m; write one like 500ms or 2", optarg);
    return 0;
}

static int set_pids(struct pl_ids *pids, struct pl_error *error)
{
    int result = pl_parse_pids(optarg, pids, error);

    if (result)
        pl_error_prefix(error, "-p: ");
    return result;
}

static int set_per(struct top_options *options, enum pl_per per, struct pl_error *error)
{
    if (options->per != PL_PER_PROCESS && options->per != per)
        return pl_fail(error, EINVAL, "-H and -G are both given; choose one");
    options->per = per;
    return 0;
}

static int set(struct top *top, int option, struct pl_error *error)
{
    struct top_options *options = &top->options;

    switch (option) {
    case 'H':
    case 'G':
        return set_per(options, option == 'H' ? PL_PER_THREAD : PL_PER_CGROUP, error);
    case 'p':
        return set_pids(&options->pids, error);
    case 'e':
        return add(&options->events, error);
    case 'M':
        return add(&options->metrics, error);
    case EVENT_FILE:
        return add(&options->event_files, error);
    case 'd':
        return set_every(&options->every_ns, error);
    case 'f':
        if (strlen(optarg) >= sizeof(top->choice.filter))
            return pl_fail(error, EINVAL, "-f: the limit is %zu bytes; give a part of the name",
                           sizeof(top->choice.filter) - 1);
        snprintf(top->choice.filter, sizeof(top->choice.filter), "%s", optarg);
        return 0;
    default:
        options->user = option == 'u' ? optarg : options->user;
        options->sort = option == 's' ? optarg : options->sort;
        options->ascii |= option == ASCII;
        options->plain |= option == NO_COLOR;
        top->choice.active_only |= option == 'i';
        top->choice.span = option == 't' ? TOP_TOTAL : top->choice.span;
        return 0;
    }
}

static int take_option(void *top, int option)
{
    struct pl_error error;
    int result = set(top, option, &error);

    return result ? cli_conclude(result, &error) : KEEP_GOING;
}

int top_parse(struct top *top, int argc, char **argv)
{
    static const struct cli_syntax syntax = {"+:HGp:u:e:M:d:s:f:ith", table, help, take_option};
    const char *no_color = getenv("NO_COLOR");

    top->options = (struct top_options){PL_PER_PROCESS, PL_SECOND, .plain = no_color && *no_color};
    int status = cli_take_options(&syntax, top, argc, argv);
    if (status != KEEP_GOING || optind == argc)
        return status;
    cli_error("top takes only options, and \"%.60s\" is none; choose processes with -p, -u or -f",
              argv[optind]);
    return EXIT_USAGE;
}

void top_options_clear(struct top_options *options)
{
    pl_strings_clear(&options->events);
    pl_strings_clear(&options->metrics);
    pl_strings_clear(&options->event_files);
    pl_ids_clear(&options->pids);
}
