/* SPDX-License-Identifier: GPL-2.0-only */
/* Alerts for a program's callback. Behind the opaque type is a notice. */
#include <math.h>

#include "base/notice.h"
#include "run/session.h"

void pmulua_session_on_alert(struct pmulua_session *session, pmulua_alert_fn *take, void *context)
{
    session->on_alert = take;
    session->alert_context = context;
}

static const struct pl_notice *notice_of(const struct pmulua_alert *alert)
{
    return (const struct pl_notice *)alert;
}

static struct pl_field field_of(const struct pmulua_alert *alert, const char *name)
{
    struct pl_field fields[PL_NOTICE_FIELDS];

    for (size_t i = pl_notice_fields(notice_of(alert), fields); i-- > 0;) {
        if (!strcmp(fields[i].name, name))
            return fields[i];
    }
    return (struct pl_field){.type = PL_FIELD_NONE};
}

bool pmulua_alert_is_firing(const struct pmulua_alert *alert)
{
    return notice_of(alert)->firing;
}

uint64_t pmulua_alert_unix_ns(const struct pmulua_alert *alert)
{
    return notice_of(alert)->unix_ns;
}

uint64_t pmulua_alert_mono_ns(const struct pmulua_alert *alert)
{
    return notice_of(alert)->mono_ns;
}

const char *pmulua_alert_text(const struct pmulua_alert *alert, const char *field)
{
    struct pl_field found = field_of(alert, field);

    return found.type == PL_FIELD_TEXT ? found.text : NULL;
}

double pmulua_alert_number(const struct pmulua_alert *alert, const char *field)
{
    struct pl_field found = field_of(alert, field);

    switch (found.type) {
    case PL_FIELD_INTEGER:
        return (double)found.integer;
    case PL_FIELD_SECONDS:
        return (double)found.integer / 1e9;
    case PL_FIELD_NUMBER:
        return found.number;
    default:
        return NAN;
    }
}
