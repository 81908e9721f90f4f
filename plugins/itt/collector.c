/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What ITT's client library loads from INTEL_LIBITTNOTIFY64: each task becomes a region. The client
 * looks these functions up by name, for the groups in INTEL_ITTNOTIFY_GROUPS.
 */
#define INTEL_NO_MACRO_BODY
#include <ittnotify.h>
#include <search.h>

#include "pmulua_marker.h"

/* The client's header has macros of these names. */
#define EXPORT(name) __asm__("__itt_" #name) __attribute__((visibility("default")))
const char *itt_version(void) EXPORT(api_version);
__itt_domain *itt_domain(const char *name) EXPORT(domain_create);
__itt_string_handle *itt_string(const char *name) EXPORT(string_handle_create);
void itt_begin(const __itt_domain *domain, __itt_id id, __itt_id parent, __itt_string_handle *name)
    EXPORT(task_begin);
void itt_begin_function(const __itt_domain *domain, __itt_id id, __itt_id parent, void *function)
    EXPORT(task_begin_fn);
void itt_end(const __itt_domain *domain) EXPORT(task_end);

/* One name always gives the same handle, which lasts as long as the process. */
struct handles {
    const char *name;
    __itt_domain domain;
    __itt_string_handle string;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct handles *)a)->name, ((const struct handles *)b)->name);
}

static struct handles *add(const char *name)
{
    size_t size = strlen(name) + 1;
    struct handles *made = malloc(sizeof(*made) + size);

    if (!made)
        return NULL;
    name = memcpy(made + 1, name, size);
    *made = (struct handles){name, {.flags = 1, .nameA = name}, {.strA = name}};
    if (tsearch(made, &tree, compare))
        return made;
    free(made);
    return NULL;
}

static struct handles *handles_of(const char *name)
{
    static struct handles nameless = {"", {.flags = 1, .nameA = ""}, {.strA = ""}};
    struct pmulua_m_thread *self = pmulua_m_thread1;
    int saved = errno, paused = pmulua_m_pause(self);

    take_lock();
    struct handles **found = name ? tfind(&(struct handles){.name = name}, &tree, compare) : NULL;
    struct handles *handles = found ? *found : name ? add(name) : NULL;
    drop_lock();
    if (paused)
        pmulua_m_resume(self);
    errno = saved;
    return handles ? handles : &nameless;
}

const char *itt_version(void)
{
    return "pmulua " PL_VERSION;
}

__itt_domain *itt_domain(const char *name)
{
    return &handles_of(name)->domain;
}

__itt_string_handle *itt_string(const char *name)
{
    return &handles_of(name)->string;
}

void itt_begin(const __itt_domain *domain, __itt_id id, __itt_id parent, __itt_string_handle *name)
{
    (void)id;
    (void)parent;
    pmulua_marker_begin(name ? name->strA : domain ? domain->nameA : NULL);
}

/* Its end is __itt_task_end too, which would otherwise end the task around it. */
void itt_begin_function(const __itt_domain *domain, __itt_id id, __itt_id parent, void *function)
{
    (void)function;
    itt_begin(domain, id, parent, NULL);
}

void itt_end(const __itt_domain *domain)
{
    (void)domain;
    pmulua_marker_end();
}
