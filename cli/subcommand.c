/* SPDX-License-Identifier: GPL-2.0-only */
/* What subcommands do alike: take their options, and end with a message and an exit status. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/shortage.h"
#include "cli.h"

static int bad_option(const char *subcommand, int option, const char *argument)
{
    const char letter[] = {'-', (char)optopt, '\0'};

    /* Among several letters, getopt has not yet stepped past the argument. */
    if (option == '?' && optopt > ' ' && optopt <= '~' && strncmp(argument, "--", 2))
        argument = letter;
    cli_error("%s %s; see \"pmulua %s --help\"", option == ':' ? argument : "unknown option",
              option == ':' ? "needs a value" : argument, subcommand);
    return EXIT_USAGE;
}

int cli_take_options(const struct cli_syntax *syntax, void *context, int argc, char **argv)
{
    for (int option;
         (option = getopt_long(argc, argv, syntax->letters, syntax->names, NULL)) != -1;) {
        if (option == '?' || option == ':')
            return bad_option(argv[0], option, argv[optind - 1]);
        if (option == 'h' && !syntax->help)
            return cli_help();
        if (option == 'h') {
            fputs(syntax->help, stdout);
            return EXIT_SUCCESS;
        }
        int status = syntax->take(context, option);
        if (status != KEEP_GOING)
            return status;
    }
    return KEEP_GOING;
}

int cli_conclude(int result, const struct pl_error *error)
{
    struct pl_error cause = {""};

    if (result)
        cause = *error;
    if (!(result = pl_shortage_check(result, &cause)))
        return EXIT_SUCCESS;
    cli_error("%s", cause.text);
    return result == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
