/* SPDX-License-Identifier: GPL-2.0-only */
/* From what went wrong in a subcommand to its message and exit status. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cli.h"

int cli_bad_option(const char *subcommand, int option, const char *argument)
{
    const char letter[] = {'-', (char)optopt, '\0'};

    /* Among several letters, getopt has not yet stepped past the argument. */
    if (option == '?' && optopt > ' ' && optopt <= '~' && strncmp(argument, "--", 2))
        argument = letter;
    cli_error("%s %s; see \"pmulua %s --help\"", option == ':' ? argument : "unknown option",
              option == ':' ? "needs a value" : argument, subcommand);
    return EXIT_USAGE;
}

int cli_conclude(int result, const struct pl_error *error)
{
    if (!result)
        return EXIT_SUCCESS;
    cli_error("%s", error->text);
    return result == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
