/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/hotplug.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

void pl_hotplug_open(struct pl_hotplug *hotplug)
{
    /* The kernel counts every device that comes or goes, and reading that wakes no other CPU. */
    hotplug->fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
    pl_hotplug_poll(hotplug, pl_now());
}

void pl_hotplug_close(struct pl_hotplug *hotplug)
{
    pl_close(&hotplug->fd);
}

enum pl_hotplug_news pl_hotplug_poll(struct pl_hotplug *hotplug, uint64_t now)
{
    char text[32] = "";
    bool told = hotplug->fd >= 0 && pread(hotplug->fd, text, sizeof(text) - 1, 0) > 0;
    uint64_t changes = strtoull(text, NULL, 10);
    bool changed = changes != hotplug->changes;

    if (!changed && now < hotplug->due_ns)
        return PL_HOTPLUG_NOTHING;
    hotplug->changes = changes;
    hotplug->due_ns = now + (told ? PL_SECOND : 100 * PL_MS);
    return changed ? PL_HOTPLUG_CHANGE : PL_HOTPLUG_ROUTINE;
}

void pl_hotplug_note_lack(struct pl_hotplug *hotplug, const struct pl_source_config *config,
                          const struct pl_error *cause)
{
    /* One look may have caught a CPU on its way in or out. */
    bool lasts = hotplug->lacking && *cause->text;

    if (lasts && !hotplug->warned)
        pl_log(config->log, PMULUA_WARNING,
               "%s: a CPU has come online and is not counted, so rows are flagged \"lost\": %s",
               config->spec->name, cause->text);
    hotplug->warned |= lasts;
    hotplug->lacking = *cause->text;
}
