/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua export: its command line. */
#include "export.h"

#include <getopt.h>
#include <stdlib.h>
#include <strings.h>

#include "base/suggest.h"
#include "cli.h"

static const char help[] =
    "Usage: pmulua export RECORDING... [--format csv|jsonl|perfetto|folded] [OPTION...] [-o FILE]\n"
    "\n"
    "Write the rows of recordings as CSV, as JSON Lines, or as a trace for Perfetto; or a\n"
    "profile's samples as folded stacks. A RECORDING may also be what perf stat wrote.\n"
    "\n"
    "  -f, --format FORMAT  by default what FILE ends in (.csv, .jsonl, .json, .folded), or "
    "csv\n" CLI_SELECTION_HELP "      --watch NAME     only this watch; may be repeated\n"
    "      --every DURATION fold to this multiple of the recorded interval, such as 1s\n"
    "  -o, --output FILE    write here, and not to stdout\n"
    "  -h, --help           print this help\n"
    "\n" CLI_TIME_HELP;

static const struct export_format *const formats[] = {&export_csv, &export_jsonl, &export_perfetto,
                                                      &export_folded};

struct request {
    struct export_job job;
    const char *format, *output;
};

static int take_every(struct export_job *job)
{
    struct pl_error error;

    if (pl_parse_duration(optarg, &job->every_ns, &error))
        cli_error("--every: %s", error.text);
    else if (!job->every_ns)
        cli_error("--every must be longer than 0; leave it out to keep the recorded interval");
    else
        return KEEP_GOING;
    return EXIT_USAGE;
}

static int take_option(void *context, int option)
{
    struct request *request = context;
    struct export_job *job = &request->job;

    switch (option) {
    case 'w':
        if (!PL_PUSH(job->watches, job->watch_count))
            return EXIT_FAILURE;
        job->watches[job->watch_count - 1] = optarg;
        return KEEP_GOING;
    case 'e':
        return take_every(job);
    case 'f':
        request->format = optarg;
        return KEEP_GOING;
    case 'o':
        request->output = optarg;
        return KEEP_GOING;
    default:
        return cli_selection_take(&job->selection, option, optarg) ? KEEP_GOING : EXIT_FAILURE;
    }
}

static int parse(struct request *request, int argc, char **argv)
{
    static const struct option names[] = {CLI_SELECTION_OPTIONS,
                                          {"watch", required_argument, NULL, 'w'},
                                          {"every", required_argument, NULL, 'e'},
                                          {"format", required_argument, NULL, 'f'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    static const struct cli_syntax syntax = {":f:o:h", names, help, take_option};
    int status = cli_take_options(&syntax, request, argc, argv);

    if (status != KEEP_GOING || optind < argc)
        return status;
    cli_error("no recording is given; run \"pmulua export run.db\", or see \"pmulua export "
              "--help\"");
    return EXIT_USAGE;
}

/* NULL if the name ends in something else, such as .gz, which it would be wrong to put text in. */
static const char *guess_format(const char *path)
{
    static const char *const endings[][2] = {{".csv", "csv"},        {".jsonl", "jsonl"},
                                             {".ndjson", "jsonl"},   {".json", "perfetto"},
                                             {".trace", "perfetto"}, {".pftrace", "perfetto"},
                                             {".folded", "folded"}};
    const char *dot = path ? strrchr(path, '.') : NULL;

    if (!dot || strchr(dot, '/'))
        return "csv";
    for (size_t i = 0; i < PL_COUNT(endings); i++) {
        if (!strcasecmp(dot, endings[i][0]))
            return endings[i][1];
    }
    return NULL;
}

static int choose_format(struct request *request, struct pl_error *error)
{
    const char *name = request->format ? request->format : guess_format(request->output);
    struct pl_suggest suggest = {.word = name};

    if (!name)
        return pl_fail(error, EINVAL,
                       "the name %.500s does not tell the format; end it in .csv, .jsonl or .json, "
                       "or add --format csv, jsonl, perfetto or folded",
                       request->output);
    for (size_t i = 0; i < PL_COUNT(formats); i++) {
        request->job.format = formats[i];
        if (!strcasecmp(name, formats[i]->name))
            return 0;
        pl_suggest_offer(&suggest, formats[i]->name);
    }
    if (!strcasecmp(name, "json"))
        return pl_fail(error, EINVAL,
                       "two formats are JSON; write jsonl for rows, or perfetto for a trace");
    return pl_fail(error, EINVAL, "unknown format \"%.100s\"; %s", name,
                   pl_suggest_hint(&suggest, "use csv, jsonl, perfetto or folded"));
}

static int run(struct request *request, char *const *paths, size_t count, struct pl_error *error)
{
    struct export_job *job = &request->job;
    int result = choose_format(request, error);

    if (!result)
        result = export_open(job, paths, count, error);
    if (result)
        return result;
    result = job->format->begin(job, error);
    if (!result)
        result = cli_outfile_open(&job->out, request->output, job->tapes, job->tape_count, error);
    if (!result)
        result = job->format->all ? job->format->all(job, error) : export_stream(job, error);
    job->format->clear(job);
    return cli_outfile_close(&job->out, result, error);
}

int cli_export(struct pmulua_session *session, int argc, char **argv)
{
    struct request request = {0};
    struct pl_error error;
    int status = parse(&request, argc, argv);

    (void)session;
    if (status == KEEP_GOING)
        status =
            cli_conclude(run(&request, argv + optind, (size_t)(argc - optind), &error), &error);
    for (size_t i = 0; i < request.job.tape_count; i++)
        pl_tape_close(request.job.tapes[i]);
    free(request.job.tapes);
    free(request.job.watches);
    cli_selection_clear(&request.job.selection);
    return status;
}
