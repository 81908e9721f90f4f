/* SPDX-License-Identifier: GPL-2.0-only */
/* The command line, the help text and messages. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/shortage.h"
#include "cli.h"

static const char help[] =
    "Usage: pmulua [-p PID,...] [-d DURATION] [-q] [OPTION...] RULES.lua [ARG...] [-- COMMAND...]\n"
    "       pmulua stat [perf stat's options] [-- COMMAND...]\n"
    "       pmulua top [-H|-G] [-p PID,...] [-e EVENT,...] [-d INTERVAL]\n"
    "       pmulua report RECORDING [--from TIME] [--to TIME] [-o FILE.html]\n"
    "       pmulua export RECORDING... [--format csv|jsonl|perfetto|folded] [OPTION...]\n"
    "       pmulua replay [--actions] RULES.lua FILE... [-- ARG...]\n"
    "       pmulua check [--json] [RULES.lua [ARG...]] [-- COMMAND...]\n"
    "       pmulua list [--json] [--countable] [--event-file FILE] [PATTERN...]\n"
    "       pmulua mark [--control PATH] NAME\n"
    "\n"
    "Watch Linux performance counters, as a Lua script describes.\n"
    "\n"
    "  -p, --pid PID,...        count these processes in watches that name no target\n"
    "  -d, --duration DURATION  end the run after this long, such as 500ms, 10s or 2m\n"
    "  -q, --quiet              do not print the line that starts \"pmulua: watching\"\n"
    "      --fail-on-alert      exit with 3 if an alert fired, or 1 if one could not be decided\n"
    "      --control PATH       take marks on this socket\n"
    "  -h, --help               print this help\n"
    "  -V, --version            print the version\n"
    "\n"
    "Options go before RULES.lua; each ARG goes to the script, in `arg`. A watch that names no\n"
    "target takes the -p pids or the COMMAND, or else the whole system.\n"
    "\n"
    "stat needs no script: it stands in for perf stat.\n"
    "top shows what is busy, live in the terminal.\n"
    "report sums up a recording of pmu.record or stat --record, or draws it as a web page.\n"
    "export writes a recording in other formats.\n"
    "replay runs a script on a recording, or on a file of pmulua or perf stat.\n"
    "check prints what the script would open or, with no script, what this machine allows.\n"
    "list searches events, sets and metrics, and says which this machine can count.\n"
    "mark names this moment in your runs, and starts or stops the watches that wait for it.\n"
    "Each takes --help.\n"
    "\n"
    "A script:\n"
    "  local pmu = require \"pmulua\"\n"
    "  local web = pmu.watch { process = \"nginx\", events = \"page-faults\", every = \"1ms\",\n"
    "                          output = pmu.csv \"web.csv\" }\n"
    "  web:alert { metric = \"page-faults\", above = \"50k/s\", sustained = \"20ms\" }\n"
    "\n"
    "Exit status, the first that applies: 2 for bad usage or a bad script; the command's, if it\n"
    "is not 0; 1 for a failure to start or run, or lost output; 3 for an alert, if asked; 0.\n";

void cli_print_line(void *context, enum pmulua_level level, const char *line)
{
    const struct cli_options *options = context;

    if (level != PMULUA_INFO || !options->quiet)
        fprintf(stderr, "pmulua: %s%s\n", level == PMULUA_WARNING ? "warning: " : "", line);
}

void cli_error(const char *format, ...)
{
    char line[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    pl_log(&(struct pl_log){cli_print_line, NULL}, PMULUA_ERROR, "%s", line);
}

int cli_flush(int status)
{
    int shortage = pl_shortage_take();

    if (shortage) {
        cli_error("the output may be incomplete: %s", strerror(shortage));
        status = status ? status : EXIT_FAILURE;
    }
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    cli_error("cannot write stdout, so some output is lost");
    return status ? status : EXIT_FAILURE;
}

int cli_help(void)
{
    fputs(help, stdout);
    return EXIT_SUCCESS;
}

static int set(struct pmulua_session *session, const char *option, const char *key)
{
    if (!pmulua_session_set(session, key, optarg ? optarg : "true"))
        return KEEP_GOING;
    cli_error("%s: %s", option, pmulua_session_error(session));
    return EXIT_USAGE;
}

static int take_option(struct pmulua_session *session, struct cli_options *options, int option,
                       const char *argument)
{
    switch (option) {
    case 'p':
        return set(session, "-p", "pids");
    case 'd':
        return set(session, "-d", "duration");
    case 'f':
        return set(session, "--fail-on-alert", "fail-on-alert");
    case 'c':
        return set(session, "--control", "control");
    case 'q':
        options->quiet = true;
        return KEEP_GOING;
    case 'h':
        return cli_help();
    case 'V':
        printf("pmulua %s\n", pmulua_version());
        return EXIT_SUCCESS;
    case ':':
        cli_error("%s needs a value; see \"pmulua --help\"", argument);
        return EXIT_USAGE;
    default:
        options->json = option == 'j' && options->checking;
        if (options->json)
            return KEEP_GOING;
        cli_error("unknown option %s; see \"pmulua --help\"", argument);
        return EXIT_USAGE;
    }
}

static int take_options(struct pmulua_session *session, struct cli_options *options, int argc,
                        char **argv)
{
    static const struct option names[] = {
        {"pid", required_argument, NULL, 'p'},
        {"duration", required_argument, NULL, 'd'},
        {"quiet", no_argument, NULL, 'q'},
        {"fail-on-alert", no_argument, NULL, 'f'},
        {"control", required_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {"json", no_argument, NULL, 'j'},
        {0},
    };
    int status = KEEP_GOING;

    for (int at = optind, option;
         status == KEEP_GOING && (option = getopt_long(argc, argv, "+:p:d:qhV", names, NULL)) != -1;
         at = optind)
        status = take_option(session, options, option, argv[at]);
    return status;
}

/* What the script prints would spoil the JSON, so it goes to stderr. */
static int load(struct pmulua_session *session, const struct cli_options *options, char **args)
{
    int saved = options->json ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) : -1;

    if (saved >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    int result = pmulua_session_load(session, options->script, args);
    if (saved >= 0) {
        fflush(stdout);
        dup2(saved, STDOUT_FILENO);
        close(saved);
    }
    return result;
}

int cli_status_of_load(struct pmulua_session *session, int result)
{
    if (result == -ECANCELED)
        return pmulua_session_status(session);
    if (result)
        cli_error("%s", pmulua_session_error(session));
    return !result ? KEEP_GOING : result == -ENOMEM ? EXIT_FAILURE : EXIT_USAGE;
}

int cli_prepare(struct pmulua_session *session, struct cli_options *options, int argc, char **argv)
{
    int end = 1;

    while (end < argc && strcmp(argv[end], "--"))
        end++;
    pmulua_session_on_log(session, cli_print_line, options);
    int status = take_options(session, options, end, argv);
    if (status != KEEP_GOING)
        return status;
    options->script = optind < end ? argv[optind] : NULL;
    if (!options->script && (!options->checking || end < argc)) {
        cli_error("no script is given; run \"pmulua RULES.lua\", or see \"pmulua --help\"");
        return EXIT_USAGE;
    }
    if (end + 1 == argc) {
        cli_error("no command follows --; add one, or leave -- out");
        return EXIT_USAGE;
    }
    int result = end < argc ? pmulua_session_set_command(session, argv + end + 1) : 0;
    argv[end] = NULL;
    if (!result && options->script)
        result = load(session, options, argv + optind + 1);
    return cli_status_of_load(session, result);
}
