/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua mark */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/spec.h"
#include "cli.h"
#include "run/control.h"

int cli_mark(int argc, char **argv)
{
    static const struct option names[] = {
        {"control", required_argument, NULL, 'c'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *path = getenv(PL_CONTROL_VARIABLE);
    struct pl_error error;
    int option;

    while ((option = getopt_long(argc, argv, ":h", names, NULL)) == 'c')
        path = optarg;
    if (option == 'h')
        return cli_help();
    if (option != -1 || optind + 1 != argc) {
        cli_error("mark takes one name; run \"pmulua mark [--control PATH] NAME\"");
        return EXIT_USAGE;
    }
    int status = pl_mark_check(argv[optind], &error) ? EXIT_USAGE
                 : pl_control_send(path && *path ? path : NULL, argv[optind], &error) ? EXIT_FAILURE
                                                                                      : 0;
    if (status)
        cli_error("%s", error.text);
    return status;
}
