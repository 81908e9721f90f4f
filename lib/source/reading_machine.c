/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/reading_machine.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    NET_READINGS = 1 << PL_OS_NET_RX | 1 << PL_OS_NET_TX,
    SENT_COLUMN = 8 /* of /proc/net/dev, where the bytes received are column 0 */
};

struct interface {
    uint64_t received, sent, round;
    char name[];
};

/* Anonymous and mapped file pages are what the processes' rss is made of, each page once. */
static void read_vmstat(struct pl_machine *machine, struct pl_note *note, bool *found)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), values[PL_OS_KINDS] = {0};
    const struct {
        const char *key;
        enum pl_os_kind kind;
        uint64_t unit;
    } keys[] = {{"nr_anon_pages ", PL_OS_RSS, page},
                {"nr_mapped ", PL_OS_RSS, page},
                {"pgpgin ", PL_OS_READ, 1024},
                {"pgpgout ", PL_OS_WRITE, 1024}};
    FILE *file = fopen("/proc/vmstat", "re");
    char line[128];

    if (!file)
        return;
    while (!found[PL_OS_WRITE] && fgets(line, sizeof(line), file)) {
        for (size_t i = 0; i < PL_COUNT(keys); i++) {
            size_t size = strlen(keys[i].key);

            if (strncmp(line, keys[i].key, size))
                continue;
            values[keys[i].kind] += strtoull(line + size, NULL, 10) * keys[i].unit;
            found[keys[i].kind] = true;
        }
    }
    (void)fclose(file);
    for (size_t kind = PL_OS_RSS; kind <= PL_OS_WRITE; kind++) {
        if (!found[kind])
            continue;
        if (kind == PL_OS_RSS)
            note->values[kind] = (int64_t)(values[kind] - machine->last[kind]);
        else if (machine->seen[kind])
            note->values[kind] = (int64_t)pl_minus(values[kind], machine->last[kind]);
        machine->last[kind] = values[kind];
        machine->seen[kind] = true;
    }
}

/* Each by itself: their sum would fall when one goes, and leap when one is moved here. */
static void count_interface(struct pl_machine *machine, struct pl_note *note, const char *name,
                            char *columns)
{
    struct interface *interface = pl_map_find_text(&machine->interfaces, name);
    uint64_t received = strtoull(columns, &columns, 10), sent = 0;

    for (int i = 0; i < SENT_COLUMN; i++)
        sent = strtoull(columns, &columns, 10);
    if (interface) {
        note->values[PL_OS_NET_RX] += (int64_t)pl_minus(received, interface->received);
        note->values[PL_OS_NET_TX] += (int64_t)pl_minus(sent, interface->sent);
    } else {
        interface = malloc(sizeof(*interface) + strlen(name) + 1);
        if (!interface || pl_map_add_text(&machine->interfaces, name, interface)) {
            free(interface);
            note->flags |= PL_PARTIAL;
            return;
        }
        memcpy(interface->name, name, strlen(name) + 1);
    }
    interface->received = received;
    interface->sent = sent;
    interface->round = machine->rounds;
}

static bool read_interfaces(struct pl_machine *machine, struct pl_note *note)
{
    FILE *file = fopen("/proc/self/net/dev", "re");
    struct interface *interface;
    char line[512];

    if (!file)
        return false;
    while (fgets(line, sizeof(line), file)) {
        char *name = line + strspn(line, " "), *colon = strchr(name, ':');

        if (!colon)
            continue;
        *colon = '\0';
        if (strcmp(name, "lo"))
            count_interface(machine, note, name, colon + 1);
    }
    (void)fclose(file);
    PL_MAP_EACH(interface, &machine->interfaces) {
        if (interface->round == machine->rounds)
            continue;
        pl_map_remove(&machine->interfaces, interface->name, strlen(interface->name));
        free(interface);
    }
    return true;
}

void pl_machine_read(struct pl_machine *machine, struct pl_notes *notes)
{
    struct pl_note *note = pl_note_add(notes, 0, "");
    bool found[PL_OS_KINDS] = {0};

    if (!note)
        return;
    note->members = !machine->rounds++;
    if (machine->kinds & ~(unsigned)NET_READINGS)
        read_vmstat(machine, note, found);
    if (machine->kinds & NET_READINGS)
        found[PL_OS_NET_RX] = found[PL_OS_NET_TX] = read_interfaces(machine, note);
    for (size_t kind = 0; kind < PL_OS_KINDS; kind++) {
        note->unreadable[kind] = !found[kind] - machine->unreadable[kind];
        machine->unreadable[kind] = !found[kind];
    }
}

void pl_machine_clear(struct pl_machine *machine)
{
    pl_map_clear(&machine->interfaces, free);
}
