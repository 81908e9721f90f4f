/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of outputs. */
#include "base/spec_output.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/units.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"
enum {
    MOST_KEPT = 1000000,
    LONGEST_PART = 127 /* of a series' name, as in collectd */
};

static bool consists_of(const char *text, const char *characters)
{
    return text[0] && !text[strspn(text, characters)];
}

static bool parse_size(const char *text, uint64_t *bytes)
{
    struct pl_quantity size = {0};
    struct pl_error ignored;
    char number[32];
    size_t length = strlen(text);

    if (length < 2 || length > sizeof(number) || text[length - 1] != 'B')
        return false;
    snprintf(number, sizeof(number), "%.*s", (int)length - 1, text);
    if (pl_parse_quantity(number, &size, &ignored) || size.is_rate || size.value < 1e3 ||
        size.value > 1e18)
        return false;
    *bytes = (uint64_t)size.value;
    return true;
}

static int set_rotate(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_rotate_spec *rotate = field;

    if (value->type == PL_STRING && (parse_size(value->string, &rotate->bytes) ||
                                     (!pl_parse_duration(value->string, &rotate->every_ns, error) &&
                                      rotate->every_ns >= PL_SECOND)))
        return 0;
    return pl_value_expected(
        value,
        "a time of \"1s\" or more, such as \"1h\", or a size of \"1kB\" or more, such as \"1GB\"",
        error);
}

int pl_set_keep(void *field, const struct pl_value *value, struct pl_error *error)
{
    return pl_value_whole(value, 1, MOST_KEPT, field, error);
}

/* Text, because Lua would read the number 0660 as decimal. */
static int set_mode(void *field, const struct pl_value *value, struct pl_error *error)
{
    bool octal = value->type == PL_STRING && consists_of(value->string, "01234567");
    unsigned long mode = octal ? strtoul(value->string, NULL, 8) : 0;

    if (mode > 0777 || !(mode & 0222))
        return pl_value_expected(
            value, "permissions in quotes that let someone write, such as \"0660\"", error);
    *(unsigned *)field = (unsigned)mode;
    return 0;
}

static int set_prefix(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (value->type != PL_STRING || !consists_of(value->string, NAME_CHARACTERS) ||
        strlen(value->string) > LONGEST_PART || value->string[0] == '.' ||
        strstr(value->string, ".."))
        return pl_value_expected(
            value, "up to 127 letters, digits, \"_\", \"-\" and single dots, such as \"collectd.\"",
            error);
    return pl_set_string(field, value, error);
}

static int set_host(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (value->type == PL_STRING && strlen(value->string) > LONGEST_PART)
        return pl_value_expected(value, "a name of up to 127 bytes", error);
    return pl_set_string(field, value, error);
}

static int set_form(void *field, const struct pl_value *value, struct pl_error *error)
{
    static const char *const names[] = {"text", "csv", "json", "emon", NULL};
    int index = 0, result = pl_value_choose(value, names, &index, error);

    *(enum pl_stat_form *)field = (enum pl_stat_form)index;
    return result;
}

static int set_level(void *field, const struct pl_value *value, struct pl_error *error)
{
    static const char *const names[] = {"cpu", "core", "die", "socket", "node", NULL};
    int index = 0, result = pl_value_choose(value, names, &index, error);

    *(enum pl_stat_level *)field = (enum pl_stat_level)index;
    return result;
}

static int set_opposite(void *field, const struct pl_value *value, struct pl_error *error)
{
    int result = pl_set_boolean(field, value, error);

    *(bool *)field = !*(bool *)field;
    return result;
}

#define AT(field) offsetof(struct pl_output_spec, field)
static const struct pl_key file_keys[] = {
    {"", pl_set_string, AT(path)},
    {"path", pl_set_string, AT(path)},
    {"every", pl_set_duration, AT(every_ns)},
    {"append", pl_set_boolean, AT(sink.append)},
    {"rotate", set_rotate, AT(sink.rotate)},
    {"keep", pl_set_keep, AT(sink.keep)},
    {0},
};

static const struct pl_key perf_stat_keys[] = {
    {"", pl_set_string, AT(path)},
    {"path", pl_set_string, AT(path)},
    {"every", pl_set_duration, AT(every_ns)},
    {"append", pl_set_boolean, AT(sink.append)},
    {"rotate", set_rotate, AT(sink.rotate)},
    {"keep", pl_set_keep, AT(sink.keep)},
    {"format", set_form, AT(stat.form)},
    {"separator", pl_set_string, AT(stat.separator)},
    {"per", set_level, AT(stat.level)},
    {"summary", pl_set_boolean, AT(stat.summary)},
    {"intervals", set_opposite, AT(stat.no_intervals)},
    {"merge", set_opposite, AT(stat.no_merge)},
    {0},
};

static const struct pl_key socket_keys[] = {
    {"", pl_set_string, AT(path)},
    {"path", pl_set_string, AT(path)},
    {"every", pl_set_duration, AT(every_ns)},
    {"mode", set_mode, AT(sink.mode)},
    {0},
};

static const struct pl_key graphite_keys[] = {
    {"", pl_set_string, AT(path)},
    {"path", pl_set_string, AT(path)},
    {"every", pl_set_duration, AT(every_ns)},
    {"prefix", set_prefix, AT(prefix)},
    {"host", set_host, AT(host)},
    {0},
};

static const struct pl_kind output_kinds[] = {
    {"csv", file_keys},          {"jsonl", file_keys},
    {"table", file_keys},        {"socket", socket_keys},
    {"graphite", graphite_keys}, {"perf_stat", perf_stat_keys},
    {"record", file_keys},       {0}};

bool pl_value_is_output(const struct pl_value *value)
{
    return pl_kind_find(output_kinds, value) != NULL;
}

int pl_parse_address(const char *text, struct pl_address *address, struct pl_error *error)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t length = strspn(host, bracketed ? NAME_CHARACTERS ":%" : NAME_CHARACTERS);
    bool closed = !bracketed || host[length] == ']';
    const char *rest = host + length + (bracketed && closed);
    unsigned long port = !rest[0] ? 2003 : 0;

    if (rest[0] == ':' && consists_of(rest + 1, DIGITS))
        port = strtoul(rest + 1, NULL, 10);
    if (!closed || !length || host[0] == '-' || length >= sizeof(address->host) || !port ||
        port > UINT16_MAX)
        return pl_fail(error, EINVAL,
                       "\"%.60s\" is not an address; write one like \"carbon:2003\" or "
                       "\"[::1]:2003\"",
                       text);
    snprintf(address->host, sizeof(address->host), "%.*s", (int)length, host);
    snprintf(address->port, sizeof(address->port), "%u", (unsigned)(uint16_t)port);
    return 0;
}

static int check_file(const struct pl_output_spec *output, struct pl_error *error)
{
    const char *kind = output->kind;
    bool rotates = output->sink.rotate.every_ns || output->sink.rotate.bytes;

    if (!strcmp(kind, "record") && (!output->path || !strcmp(output->path, "-")))
        return pl_fail(
            error, EINVAL,
            "pmu.record needs a file, as in pmu.record \"run.db\"; for stdout, use pmu.jsonl");
    if (!output->path && strcmp(kind, "table"))
        return pl_fail(error, EINVAL,
                       "pmu.%s needs a path, as in pmu.%s \"out.%s\"; \"-\" is stdout", kind, kind,
                       kind);
    if (rotates && (!output->path || !strcmp(output->path, "-")))
        return pl_fail(error, EINVAL, "pmu.%s: only a file can be rotated; give a path", kind);
    if (output->sink.keep && !rotates)
        return pl_fail(error, EINVAL,
                       "pmu.%s: keep counts rotated files; add rotate, as in rotate = \"1h\"",
                       kind);
    return 0;
}

static int check_socket(const struct pl_output_spec *output, struct pl_error *error)
{
    size_t most = sizeof((struct sockaddr_un){0}.sun_path) - 1;

    if (!output->path || !strcmp(output->path, "-"))
        return pl_fail(error, EINVAL, "pmu.socket needs a path, as in pmu.socket \"live.sock\"");
    if (strlen(output->path) > most)
        return pl_fail(error, ENAMETOOLONG,
                       "pmu.socket: the path has %zu bytes, and the limit is %zu; choose a shorter "
                       "or a relative one",
                       strlen(output->path), most);
    return 0;
}

static int check_graphite(const struct pl_output_spec *output, struct pl_error *error)
{
    struct pl_address address;

    if (!output->path)
        return pl_fail(error, EINVAL,
                       "pmu.graphite needs an address, as in pmu.graphite \"carbon:2003\"");
    if (output->every_ns && output->every_ns < PL_SECOND)
        return pl_fail(error, EINVAL,
                       "pmu.graphite: every: Graphite keeps one value a second; write \"1s\" or "
                       "more, and the _peak series will show what is faster");
    int result = pl_parse_address(output->path, &address, error);
    if (result)
        pl_error_prefix(error, "pmu.graphite: ");
    return result;
}

int pl_output_spec_parse(struct pl_output_spec *output, const struct pl_value *value,
                         struct pl_error *error)
{
    const struct pl_kind *kind = pl_kind_find(output_kinds, value);
    int result = pl_kind_apply(kind, output, value, error);

    output->kind = kind->name;
    if (result)
        return result;
    if (output->stat.separator && output->stat.form == PL_STAT_TEXT)
        output->stat.form = PL_STAT_CSV;
    return kind->keys == socket_keys     ? check_socket(output, error)
           : kind->keys == graphite_keys ? check_graphite(output, error)
                                         : check_file(output, error);
}

static bool merge(unsigned *into, unsigned other)
{
    *into = *into ? *into : other;
    return !other || *into == other;
}

const char *pl_sink_spec_merge(struct pl_sink_spec *into, const struct pl_sink_spec *other)
{
    const struct pl_rotate_spec *rotate = &other->rotate;

    into->append |= other->append;
    merge(&into->fd, other->fd);
    if (!into->rotate.every_ns && !into->rotate.bytes)
        into->rotate = *rotate;
    if ((rotate->every_ns || rotate->bytes) &&
        (into->rotate.every_ns != rotate->every_ns || into->rotate.bytes != rotate->bytes))
        return "rotate";
    return !merge(&into->keep, other->keep)   ? "keep"
           : !merge(&into->mode, other->mode) ? "mode"
                                              : NULL;
}

static int add_output(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_output_specs *outputs = field;

    if (!pl_value_is_output(value))
        return pl_value_expected(value, "an output such as pmu.csv \"out.csv\" or pmu.table()",
                                 error);
    struct pl_output_spec *output = PL_PUSH(outputs->items, outputs->count);
    return output ? pl_output_spec_parse(output, value, error) : pl_no_memory(error);
}

int pl_set_outputs(void *field, const struct pl_value *value, struct pl_error *error)
{
    ((struct pl_output_specs *)field)->given = true;
    return pl_value_each(field, value, add_output, error);
}

void pl_output_spec_clear(struct pl_output_spec *output)
{
    free(output->path);
    free(output->prefix);
    free(output->host);
    free(output->stat.separator);
    free(output->stat.title);
    pl_strings_clear(&output->stat.events);
    pl_strings_clear(&output->stat.cgroups);
}

void pl_output_specs_clear(struct pl_output_specs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        pl_output_spec_clear(&outputs->items[i]);
    free(outputs->items);
    *outputs = (struct pl_output_specs){0};
}
