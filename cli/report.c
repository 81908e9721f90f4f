/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua report: a recording's summary, or its page. */
#include <getopt.h>
#include <stdlib.h>

#include "cli.h"
#include "infile.h"
#include "outfile.h"
#include "report_page.h"
#include "report_summary.h"

enum {
    DEFAULT_TOP = 10
};

static const char help[] =
    "Usage: pmulua report RECORDING [--from TIME] [--to TIME] [--process GLOB] [-o FILE.html]\n"
    "\n"
    "Sum up a recording, or draw it as one web page that works offline. It may also be what\n"
    "perf stat wrote.\n"
    "\n" CLI_SELECTION_HELP
    "      --top N          list this many processes, functions, alerts and marks; 10 by default,\n"
    "                       0 for all\n"
    "  -o, --output FILE    write the page\n"
    "  -h, --help           print this help\n"
    "\n" CLI_TIME_HELP;

struct request {
    struct cli_selection selection;
    const char *input, *output;
    size_t top;
};

static int take_top(struct request *request)
{
    char *end;

    request->top = strtoul(optarg, &end, 10);
    if (*optarg >= '0' && *optarg <= '9' && !*end)
        return KEEP_GOING;
    cli_error("--top takes a whole number, or 0 for all, not \"%s\"", optarg);
    return EXIT_USAGE;
}

static int take_option(void *context, int option)
{
    struct request *request = context;

    switch (option) {
    case 't':
        return take_top(request);
    case 'o':
        request->output = optarg;
        return KEEP_GOING;
    default:
        return cli_selection_take(&request->selection, option, optarg) ? KEEP_GOING : EXIT_FAILURE;
    }
}

static int parse(struct request *request, int argc, char **argv)
{
    static const struct option names[] = {CLI_SELECTION_OPTIONS,
                                          {"top", required_argument, NULL, 't'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    static const struct cli_syntax syntax = {":o:h", names, help, take_option};
    int status = cli_take_options(&syntax, request, argc, argv);

    if (status != KEEP_GOING)
        return status;
    request->input = argv[optind];
    if (optind + 1 == argc)
        return KEEP_GOING;
    cli_error("report takes one recording, and %s given; see \"pmulua report --help\"",
              optind == argc ? "none is" : "several are");
    return EXIT_USAGE;
}

static int report(struct request *request, struct pl_tape *tape, struct pl_error *error)
{
    struct cli_outfile out = {0};
    int result = cli_selection_resolve(&request->selection, &tape, 1, error);

    if (!result)
        result = cli_outfile_open(&out, request->output, &tape, 1, error);
    if (!result && request->output)
        result = report_write_page(tape, &request->selection, out.file, error);
    else if (!result)
        result = report_write_summary(tape, &request->selection, request->top, out.file, error);
    return cli_outfile_close(&out, result, error);
}

int cli_report(struct pmulua_session *session, int argc, char **argv)
{
    struct request request = {.selection.with_samples = true, .top = DEFAULT_TOP};
    struct pl_tape *tape = NULL;
    struct pl_error error;
    int status = parse(&request, argc, argv);

    (void)session;
    if (status == KEEP_GOING) {
        int result = cli_infile_open(request.input, &tape, &error);

        status = cli_conclude(result ? result : report(&request, tape, &error), &error);
    }
    pl_tape_close(tape);
    cli_selection_clear(&request.selection);
    return status;
}
