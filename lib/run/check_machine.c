/* SPDX-License-Identifier: GPL-2.0-only */
/* What this machine allows this user. */
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/escape.h"
#include "event/vendor.h"
#include "run/check.h"
#include "target/cgroups.h"

const char *const pl_access_names[][2] = {
    [PL_ACCESS_NONE] = {"nothing", "none"},
    [PL_ACCESS_USER] = {"own_processes", "your processes"},
    [PL_ACCESS_KERNEL] = {"kernel_mode", "kernel mode"},
    [PL_ACCESS_CPUS] = {"all_processes", "all processes"},
};

/* One thing that a machine can do or not. */
static void add_ability(struct pl_buf *out, bool json, const char *key, const char *label,
                        const char *problem)
{
    if (json) {
        pl_buf_printf(out, ",\"%s\":%s", key, problem ? "false" : "true");
        return;
    }
    pl_buf_printf(out, "%-20s%s", label, problem ? "no: " : "yes");
    pl_escape_terminal(out, problem ? problem : "");
    pl_buf_char(out, '\n');
}

void pl_check_describe_machine(struct pmulua_session *session, bool json, struct pl_buf *out)
{
    static const char *const events[][3] = {{"hardware", "hardware counters", "instructions"},
                                            {"tracepoints", "tracepoints", "sched:sched_switch"},
                                            {"breakpoints", "breakpoints", "mem:0x1000/8:w:u"}};
    enum pl_access access = pl_probe_access();
    struct pl_cgroups *cgroups = NULL;
    struct pl_ids cpus = {0};
    struct rlimit files = {0};
    struct utsname system;
    struct pl_error why;

    uname(&system);
    getrlimit(RLIMIT_NOFILE, &files);
    pl_probe_online_cpus(&cpus, &why);
    pl_buf_str(out, json ? "\"machine\":{\"kernel\":" : "kernel              ");
    (json ? pl_escape_json : pl_escape_terminal)(out, system.release);
    pl_buf_str(out, json ? ",\"cpu_id\":" : "\nCPU id              ");
    (json ? pl_escape_json : pl_escape_terminal)(out, pl_vendor_cpu_id().text);
    if (json)
        pl_buf_printf(out, ",\"cpus\":%zu,\"descriptor_limit\":%ju", cpus.count,
                      (uintmax_t)files.rlim_max);
    else
        pl_buf_printf(out, "\nCPUs                %zu\ndescriptor limit    %ju\n", cpus.count,
                      (uintmax_t)files.rlim_max);
    pl_ids_clear(&cpus);
    for (enum pl_access level = PL_ACCESS_USER; level <= PL_ACCESS_CPUS; level++) {
        pl_probe_explain_access(level, &why);
        add_ability(out, json, pl_access_names[level][0], pl_access_names[level][1],
                    access < level ? why.text : NULL);
    }
    for (size_t i = 0; i < PL_COUNT(events); i++) {
        bool supported;

        pl_check_event(session, events[i][2], &supported, &why);
        add_ability(out, json, events[i][0], events[i][1], supported ? NULL : why.text);
    }
    pl_probe_explain_access(PL_ACCESS_CPUS, &why);
    bool by_cgroup =
        access == PL_ACCESS_CPUS && !pl_cgroups_new(&(struct pl_strings){0}, &cgroups, &why);
    add_ability(out, json, "cgroups", "cgroups", by_cgroup ? NULL : why.text);
    pl_cgroups_free(cgroups);
    pl_buf_str(out, json ? "}," : "");
}
