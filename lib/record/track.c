/* SPDX-License-Identifier: GPL-2.0-only */
#include "record/track.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"

const char *const pl_limit_names[] = {"above", "below", "budget", "absent", "when", NULL};
const char *const pl_scope_names[] = {"system", "process", "cgroup", "command", NULL};
const char *const pl_skid_names[] = {"none", "timer", "some", NULL};
const char *const pl_module_kind_names[] = {"file", "kernel", "jit", "other", NULL};

static void read_model(char *model, size_t size)
{
    char text[1024];

    pl_file_read(text, sizeof(text), "/proc/cpuinfo");
    const char *line = strstr(text, "model name"), *value = line ? strstr(line, ": ") : NULL;
    if (value)
        snprintf(model, size, "%.*s", (int)strcspn(value + 2, "\n"), value + 2);
}

void pl_run_begin(struct pl_run *run)
{
    struct pl_machine *machine = &run->machine;
    struct utsname names = {0};

    *run = (struct pl_run){pl_clocks_read(), .version = PL_VERSION};
    uname(&names);
    snprintf(machine->host, sizeof(machine->host), "%s", names.nodename);
    snprintf(machine->kernel, sizeof(machine->kernel), "%s", names.release);
    snprintf(machine->architecture, sizeof(machine->architecture), "%s", names.machine);
    read_model(machine->cpu, sizeof(machine->cpu));
    machine->cpus = (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    machine->memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

void pl_track_clear(struct pl_track *track)
{
    for (size_t i = 0; i < track->coding_count; i++) {
        free(track->codings[i].part);
        free(track->codings[i].reading);
    }
    for (size_t i = 0; i < track->limit_count; i++) {
        free(track->limits[i].alert);
        free(track->limits[i].metric);
    }
    pl_schema_clear(&track->schema);
    free(track->codings);
    free(track->limits);
    free(track->name);
    *track = (struct pl_track){0};
}
