/* SPDX-License-Identifier: GPL-2.0-only */
/* Rows for a program's callback. Behind the opaque type is a view whose metrics are computed. */
#include <math.h>

#include "run/session.h"

_Static_assert((int)PMULUA_LATE == PL_LATE && (int)PMULUA_LOST == PL_LOST &&
                   (int)PMULUA_PARTIAL == PL_PARTIAL && (int)PMULUA_EXIT == PL_EXIT,
               "the flags are part of the ABI");

void pmulua_session_on_row(struct pmulua_session *session, pmulua_row_fn *take, void *context)
{
    session->on_row = take;
    session->row_context = context;
}

static const struct pl_view *view_of(const struct pmulua_row *row)
{
    return (const struct pl_view *)row;
}

static bool has(const struct pmulua_row *row, unsigned field)
{
    return pl_per_fields(view_of(row)->schema->per) & field;
}

const char *pmulua_row_watch(const struct pmulua_row *row)
{
    return view_of(row)->schema->watch;
}

int pmulua_row_pid(const struct pmulua_row *row)
{
    return has(row, PL_HAS_PID) ? view_of(row)->who->pid : -1;
}

int pmulua_row_tid(const struct pmulua_row *row)
{
    return has(row, PL_HAS_TID) ? view_of(row)->who->tid : -1;
}

int pmulua_row_cpu(const struct pmulua_row *row)
{
    return has(row, PL_HAS_CPU) ? view_of(row)->who->cpu : -1;
}

const char *pmulua_row_name(const struct pmulua_row *row)
{
    return has(row, PL_HAS_NAME) ? view_of(row)->who->name : NULL;
}

const char *pmulua_row_cgroup(const struct pmulua_row *row)
{
    return has(row, PL_HAS_CGROUP) ? view_of(row)->who->name : NULL;
}

uint64_t pmulua_row_unix_ns(const struct pmulua_row *row)
{
    return view_of(row)->unix_ns;
}

uint64_t pmulua_row_mono_ns(const struct pmulua_row *row)
{
    return view_of(row)->mono_ns;
}

uint64_t pmulua_row_duration_ns(const struct pmulua_row *row)
{
    return view_of(row)->duration_ns;
}

double pmulua_row_coverage(const struct pmulua_row *row)
{
    return view_of(row)->coverage;
}

unsigned pmulua_row_flags(const struct pmulua_row *row)
{
    return view_of(row)->flags & PL_PUBLIC_FLAGS;
}

double pmulua_row_value(const struct pmulua_row *row, const char *column)
{
    int index = pl_schema_find(view_of(row)->schema, column);

    return index < 0 ? NAN : view_of(row)->values[index];
}

const char *pmulua_row_column(const struct pmulua_row *row, unsigned index)
{
    const struct pl_schema *schema = view_of(row)->schema;

    return index < schema->count ? schema->columns[index].name : NULL;
}

double pmulua_row_value_at(const struct pmulua_row *row, unsigned index)
{
    return index < view_of(row)->schema->count ? view_of(row)->values[index] : NAN;
}
