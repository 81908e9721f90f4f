/* SPDX-License-Identifier: GPL-2.0-only */
/* An alert as a notification, with its fields as metadata. */
#include "parts.h"

#include "base/escape.h"
#include "base/notice.h"

static void add_field(notification_t *notification, const struct pl_field *field)
{
    struct pl_buf text = {0};

    switch (field->type) {
    case PL_FIELD_INTEGER:
        plugin_notification_meta_add_unsigned_int(notification, field->name, field->integer);
        break;
    case PL_FIELD_NUMBER:
        plugin_notification_meta_add_double(notification, field->name, field->number);
        break;
    /*
     * The exec plugin prints a line for each field, so a newline in a process name would forge
     * another. It prints seven digits of a double, which is too few for a time.
     */
    case PL_FIELD_TEXT:
    case PL_FIELD_SECONDS:
        pl_field_write(&text, field, pl_escape_terminal);
        if (pl_buf_text(&text))
            plugin_notification_meta_add_string(notification, field->name, text.data);
        break;
    case PL_FIELD_NONE:
        break;
    }
    pl_buf_free(&text);
}

/* Half a character would make the JSON of collectd's writers invalid. */
static void copy_whole_characters(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);

    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    snprintf(to, size, "%.*s", (int)length, text);
}

void notify_alert(void *context, const struct pmulua_notification *alert)
{
    notification_t notification = {
        .severity = !alert->firing   ? NOTIF_OKAY
                    : alert->failure ? NOTIF_FAILURE
                                     : NOTIF_WARNING,
        .time = NS_TO_CDTIME_T(alert->unix_ns),
        .plugin = NAME,
        .type = "gauge",
    };
    struct pl_field fields[PL_NOTICE_FIELDS];
    size_t count = pl_notice_fields(alert->notice, fields);

    (void)context;
    snprintf(notification.host, sizeof(notification.host), "%s", hostname_g);
    snprintf(notification.plugin_instance, sizeof(notification.plugin_instance), "%s",
             alert->instance);
    snprintf(notification.type_instance, sizeof(notification.type_instance), "%s", alert->alert);
    copy_whole_characters(notification.message, sizeof(notification.message), alert->message);
    for (size_t i = 0; i < count; i++)
        add_field(&notification, &fields[i]);
    plugin_dispatch_notification(&notification);
    if (notification.meta)
        plugin_notification_meta_free(notification.meta);
}
