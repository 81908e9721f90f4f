/* SPDX-License-Identifier: GPL-2.0-only */
/* perf stat's command line. getopt_long would let our own options spoil perf's abbreviations. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "stat.h"

enum action {
    REFUSE,
    HELP,
    FLAG,
    COUNT,
    SPLIT,
    /* These take a value. */
    TEXT,
    NUMBER,
    LIST,
    STEP,
    INTERVAL
};

#define AT(field) .at = offsetof(struct stat_options, field)
#define NO_BPF "leave it out: pmulua needs no BPF"

static const struct option {
    const char *name;
    char letter;
    enum action action;
    size_t at;           /* or the split */
    bool ours;           /* not perf's, and so never abbreviated */
    const char *instead; /* of a refused one */
} options_table[] = {
    {"all-cpus", 'a', FLAG, AT(all_cpus)},
    {"append", 0, FLAG, AT(append)},
    {"cgroup", 'G', .action = STEP},
    {"control", 0, TEXT, AT(control)},
    {"cpu", 'C', TEXT, AT(cpus)},
    {"delay", 'D', NUMBER, AT(delay_ms)},
    {"detailed", 'd', COUNT, AT(detail)},
    {"event", 'e', .action = STEP},
    {"field-separator", 'x', TEXT, AT(separator)},
    {"interval-count", 0, NUMBER, AT(interval_count)},
    {"interval-print", 'I', .action = INTERVAL},
    {"json-output", 'j', FLAG, AT(json)},
    {"log-fd", 0, NUMBER, AT(log_fd)},
    {"metrics", 'M', LIST, AT(metrics)},
    {"no-aggr", 'A', SPLIT, .at = SPLIT_CPU},
    {"no-csv-summary", 0, FLAG, AT(no_csv_summary)},
    {"no-merge", 0, FLAG, AT(no_merge)},
    {"output", 'o', TEXT, AT(output)},
    {"per-core", 0, SPLIT, .at = SPLIT_CORE},
    {"per-die", 0, SPLIT, .at = SPLIT_DIE},
    {"per-node", 0, SPLIT, .at = SPLIT_NODE},
    {"per-socket", 0, SPLIT, .at = SPLIT_SOCKET},
    {"per-thread", 0, SPLIT, .at = SPLIT_THREAD},
    {"pid", 'p', TEXT, AT(pids)},
    {"summary", 0, FLAG, AT(summary)},
    {"tid", 't', TEXT, AT(tids)},
    {"timeout", 0, NUMBER, AT(timeout_ms)},

    {"emon", 0, FLAG, AT(emon), true},
    {"event-file", 0, LIST, AT(event_files), true},
    {"explain", 0, FLAG, AT(explain), true},
    {"help", 'h', HELP, .ours = true},
    {"per-process", 0, SPLIT, .at = SPLIT_PROCESS, true},
    {"process", 0, LIST, AT(globs), true},
    {"record", 0, TEXT, AT(record), true},

    {"all-kernel", .instead = "write :k after each event"},
    {"all-user", .instead = "write :u after each event"},
    {"big-num", 'B', .instead = "the locale sets the thousands separators; LC_NUMERIC=C has none"},
    {"bpf-attr-map", .instead = NO_BPF},
    {"bpf-counters", .instead = NO_BPF},
    {"bpf-prog", .letter = 'b'},
    {"cputype", .instead = "name the PMU, as in -e cpu_core/cycles/"},
    {.name = "filter"},
    {"for-each-cgroup", .instead = "use -G, or a script's watch with per = \"cgroup\""},
    {"group", 'g', .instead = "put the events in braces, as in -e '{cycles,instructions}'"},
    {"hybrid-merge",
     .instead = "leave it out: kinds of core are added up unless --no-merge is given"},
    {.name = "interval-clear"},
    {.name = "iostat"},
    {.name = "metric-no-group"},
    {.name = "metric-no-merge"},
    {"metric-no-threshold", .instead = "leave it out: no threshold is computed"},
    {"metric-only", .instead = "take the last two fields of -x, or a script's pmu.csv"},
    {"no-inherit", 'i', .instead = "--per-process tells a command from its children"},
    {"null", 'n', .instead = "use -e duration_time"},
    {"per-cache", .instead = "use -A or --per-core"},
    {"per-cluster", .instead = "use -A or --per-core"},
    {"percore-show-thread", .instead = "use --per-core"},
    {"pfm-events", .instead = "-e takes the vendors' names"},
    {"post", .instead = "run that command after pmulua"},
    {"pre", .instead = "run that command before pmulua"},
    {"quiet", .instead = "use -o /dev/null"},
    {.name = "record-tpebs"},
    {"repeat", 'r', .instead = "run it in a loop, with -x, -o FILE and --append"},
    {"scale", .instead = "counts are always scaled, and -x gives each one's running time"},
    {"smi-cost", .instead = "use -e msr/smi/"},
    {"sync", 'S', .instead = "run sync before pmulua"},
    {.name = "table"},
    {"td-level", .instead = "use -M TopdownL1 or -M TopdownL2"},
    {"topdown", .instead = "use -M TopdownL1"},
    {"transaction", 'T', .instead = "use -M transaction"},
    {"verbose", 'v', .instead = "--explain says why an event is not counted"},
    {0},
};

static int take_number(int *field, int least, const char *written, const char *value)
{
    char *end;
    long number = strtol(value, &end, 10);

    if (end == value || *end || number < least || number > INT_MAX) {
        cli_error("%s takes a whole number, not \"%.60s\"", written, value);
        return EXIT_USAGE;
    }
    *field = (int)number;
    return KEEP_GOING;
}

static int take_interval(uint64_t *ns, const char *written, const char *value)
{
    struct pl_error ignored;
    char text[48];

    snprintf(text, sizeof(text), "%s%.40sms", value[0] == '.' ? "0" : "", value);
    if (!value[strspn(value, "0123456789.")] && strlen(value) <= 40 &&
        !pl_parse_duration(text, ns, &ignored) && (!*ns || *ns >= 100 * PL_US) &&
        *ns <= UINT32_MAX * PL_MS)
        return KEEP_GOING;
    cli_error("%s takes milliseconds from 0.1 up, such as 1000, not \"%.60s\"", written, value);
    return EXIT_USAGE;
}

static int add_to(struct pl_strings *list, char letter, const char *value)
{
    struct pl_buf text = {0};

    pl_buf_add(&text, &letter, letter != 0);
    pl_buf_str(&text, value);
    bool added = pl_buf_text(&text) && !pl_strings_add(list, text.data);
    pl_buf_free(&text);
    if (!added)
        cli_error("out of memory");
    return added ? KEEP_GOING : EXIT_FAILURE;
}

static int refuse(const struct option *option, const char *written)
{
    char other[48] = "";

    if (strcmp(written + strspn(written, "-"), option->name))
        snprintf(other, sizeof(other), " (--%s)", option->name);
    cli_error("perf stat's option %s%s is not supported; %s", written, other,
              option->instead ? option->instead : "\"pmulua stat --help\" lists those that are");
    return EXIT_USAGE;
}

static int apply(struct stat_options *options, const struct option *option, const char *written,
                 const char *value)
{
    void *field = (char *)options + option->at;

    if (option->action != REFUSE && (option->action >= TEXT) != (value != NULL)) {
        cli_error("%s %s; see \"pmulua stat --help\"", written,
                  value ? "takes no value" : "needs a value");
        return EXIT_USAGE;
    }
    switch (option->action) {
    case REFUSE:
        return refuse(option, written);
    case HELP:
        return stat_help();
    case FLAG:
        *(bool *)field = true;
        break;
    case COUNT:
        ++*(int *)field;
        break;
    case SPLIT:
        options->split = (enum stat_split)option->at;
        break;
    case TEXT:
        *(const char **)field = value;
        break;
    case NUMBER:
        return take_number(field, option->letter == 'D' ? -1 : 0, written, value);
    case LIST:
        return add_to(field, 0, value);
    case STEP:
        options->has_cgroups |= option->letter == 'G';
        return add_to(&options->steps, option->letter, value);
    case INTERVAL:
        return take_interval(&options->interval_ns, written, value);
    }
    return KEEP_GOING;
}

/* The option that `name` is or begins. *rival is set if it begins another too. */
static const struct option *find_long(const char *name, const struct option **rival)
{
    const struct option *found = NULL;

    for (const struct option *option = options_table; option->name; option++) {
        if (!strcmp(option->name, name)) {
            *rival = NULL;
            return option;
        }
        if (option->ours || !name[0] || strncmp(option->name, name, strlen(name)))
            continue;
        *(found ? rival : &found) = option;
    }
    return found;
}

static int unknown(const char *written)
{
    cli_error("unknown option %s; see \"pmulua stat --help\"", written);
    return EXIT_USAGE;
}

/* Each of these two moves *at past a value that it takes from the next argument. */
static int take_long(struct stat_options *options, char **argv, int *at)
{
    const char *value = strchr(argv[*at], '=');
    const struct option *rival = NULL;
    char written[64];

    snprintf(written, sizeof(written), "%.*s", (int)strcspn(argv[*at], "="), argv[*at]);
    const struct option *option = find_long(written + 2, &rival);
    if (rival) {
        cli_error("%s could be --%s or --%s; write it out", written, option->name, rival->name);
        return EXIT_USAGE;
    }
    /* perf takes "no-" before any option. */
    if (!option && !strncmp(written, "--no-", 5) && (option = find_long(written + 5, &rival)))
        return refuse(option, written);
    if (!option)
        return unknown(written);
    if (value)
        value++;
    else if (option->action >= TEXT && argv[*at + 1])
        value = argv[++*at];
    return apply(options, option, written, value);
}

static int take_letters(struct stat_options *options, char **argv, int *at)
{
    int status = KEEP_GOING;

    for (const char *letter = argv[*at] + 1; status == KEEP_GOING && *letter; letter++) {
        const struct option *option = options_table;
        char written[] = {'-', *letter, '\0'};

        while (option->name && option->letter != *letter)
            option++;
        if (!option->name)
            return unknown(written);
        if (option->action >= TEXT)
            return apply(options, option, written,
                         letter[1]       ? letter + 1
                         : argv[*at + 1] ? argv[++*at]
                                         : NULL);
        status = apply(options, option, written, NULL);
    }
    return status;
}

static bool is_subcommand(const char *word)
{
    size_t size = strlen(word);

    return size > 2 && (!strncmp(word, "record", size) || !strncmp(word, "report", size));
}

int stat_parse(struct stat_options *options, int argc, char **argv)
{
    int at = 1;

    for (; at < argc && argv[at][0] == '-' && argv[at][1] && strcmp(argv[at], "--"); at++) {
        int status = (argv[at][1] == '-' ? take_long : take_letters)(options, argv, &at);

        if (status != KEEP_GOING)
            return status;
    }
    if (at < argc && is_subcommand(argv[at])) {
        cli_error("\"perf stat %s\" is not supported; keep the counts with -x, and -o FILE, or put "
                  "-- before a program of that name",
                  argv[at]);
        return EXIT_USAGE;
    }
    at += at < argc && !strcmp(argv[at], "--");
    options->command = at < argc ? argv + at : NULL;
    if (options->separator && !strcmp(options->separator, "\\t"))
        options->separator = "\t";
    return KEEP_GOING;
}

void stat_options_clear(struct stat_options *options)
{
    pl_strings_clear(&options->steps);
    pl_strings_clear(&options->metrics);
    pl_strings_clear(&options->event_files);
    pl_strings_clear(&options->globs);
}
