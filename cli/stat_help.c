/* SPDX-License-Identifier: GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>

#include "stat.h"

static const char help[] =
    "Usage: pmulua stat [OPTION...] [[--] COMMAND...]\n"
    "\n"
    "Count events with perf stat's options, and print what it prints, on stderr.\n"
    "A + marks what perf does not have. Its other options are refused by name.\n"
    "\n"
    "What to count:\n"
    "  -e, --event EVENTS           in perf's syntax; \"pmulua list\" shows them\n"
    "  -M, --metrics NAMES          metrics or groups of them, such as TopdownL1\n"
    "  -d, --detailed               add cache events; up to three times\n"
    "+     --event-file FILE        take more event names from this JSON file\n"
    "\n"
    "Whose (by default the COMMAND and its children; otherwise that only times the run):\n"
    "  -p, --pid PID,...            running processes, and what they start\n"
    "  -t, --tid TID,...            running threads, and what they start\n"
    "+     --process GLOB           the processes with such a name, later ones too\n"
    "  -a, --all-cpus               the whole machine\n"
    "  -C, --cpu LIST               these CPUs, such as 0-3,8\n"
    "  -G, --cgroup NAME,...        with -a or -C: a cgroup for each event so far, or one for all\n"
    "\n"
    "A line for each:\n"
    "  -A, --no-aggr                CPU; or --per-core, --per-die, --per-socket, --per-node\n"
    "      --per-thread             thread\n"
    "+     --per-process            process\n"
    "      --no-merge               kind of core, and box of an uncore PMU\n"
    "\n"
    "When:\n"
    "  -I, --interval-print MS      print every MS milliseconds, from 0.1 (+) up\n"
    "      --interval-count N       count only N intervals\n"
    "      --summary                print the totals after the intervals\n"
    "      --timeout MS             end the run, and the COMMAND, after this long\n"
    "  -D, --delay MS               start counting this late; -1 waits for \"enable\"\n"
    "      --control fifo:CTL[,ACK] take \"enable\" and \"disable\" there; or fd:CTL[,ACK]\n"
    "\n"
    "How:\n"
    "  -x, --field-separator SEP    CSV\n"
    "      --no-csv-summary         without the field \"summary\" before the totals\n"
    "  -j, --json-output            JSON Lines\n"
    "+     --emon                   name, TSC ticks and a count for each CPU, then ==========\n"
    "  -o, --output FILE            write there; with --append, after what it holds\n"
    "      --log-fd N               write to this descriptor\n"
    "+     --record FILE            also save the intervals as a recording\n"
    "+     --explain                also say why an event is not counted, and other warnings\n"
    "\n"
    "Exit status, the first that applies: 2 for bad usage; the command's, if it is not 0;\n"
    "1 for a failure to start, or lost counts or output; 0.\n";

int stat_help(void)
{
    fputs(help, stdout);
    return EXIT_SUCCESS;
}
