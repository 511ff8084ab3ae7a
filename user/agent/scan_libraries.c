#include "agent/scan_libraries.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/rows.h"

#if __GLIBC_PREREQ(2, 34)
#ifdef __aarch64__
__asm__(".symver dladdr, dladdr@GLIBC_2.17");
#else
__asm__(".symver dladdr, dladdr@GLIBC_2.2.5");
#endif
#endif

struct library_scan {
    uint64_t loads; /* the loader's count, at a time when all objects were relocated; 0 if we know none */
    bool was_injected, is_done;
    enum object_kind found;
    /* The objects from `first` to before `end` are visited. Those from `first_new` on were not before. */
    size_t first, first_new, end, index;
    void (*visit)(struct library_scan *scan, const struct loaded_object *object);
};

/* The lock that dl_iterate_phdr holds guards changes to these. */
static uint64_t scanned_loads, scanned_unloads;
static uint32_t scanned_generation;
static struct fresh_hooks fresh;

static int read_load_count(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(uint64_t *)loads = info->dlpi_adds;
    return 1;
}

static int count_object(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)info, (void)size;
    ++*(size_t *)count;
    return 0;
}

static int holds_anchor(struct dl_phdr_info *info, size_t size, void *context)
{
    const struct hook *hook = context;
    struct loaded_object object = {info->dlpi_addr, info->dlpi_phdr, .segment_count = info->dlpi_phnum};

    (void)size;
    return object_segment_at(&object, (uintptr_t)hook->anchor) && *hook->anchor == hook->anchor_value;
}

static void free_unloaded_hooks(void)
{
    for_each_library_hook(hook) {
        if (hook->next && !dl_iterate_phdr(holds_anchor, hook))
            SHARED_STORE(&hook->next, 0);
    }
}

static int visit_if_in_range(struct dl_phdr_info *info, size_t size, void *context)
{
    struct library_scan *scan = context;
    struct loaded_object object;
    size_t index = scan->index++;

    (void)size;
    if (index < scan->first || index >= scan->end)
        return 0;
    object_read(&object, info);
    object.has_run = index < scan->first_new || (scan->was_injected && scanned_loads == 0);
    if (!object_segment_at(&object, (uintptr_t)hook_stubs))
        scan->visit(scan, &object);
    return 0;
}

static void visit_range(struct library_scan *scan,
                        void (*visit)(struct library_scan *, const struct loaded_object *))
{
    scan->index = 0;
    scan->visit = visit;
    dl_iterate_phdr(visit_if_in_range, scan);
}

static void hook_functions(struct library_scan *scan, const struct loaded_object *object)
{
    scan->found |= hook_object(object, &fresh);
}

static void hook_pointers(struct library_scan *scan, const struct loaded_object *object)
{
    (void)scan;
    redirect_pointers(object, &fresh);
}

/* Nothing is loaded or unmapped while this runs. New objects are the last in the list. */
static int scan_under_lock(struct dl_phdr_info *info, size_t size, void *context)
{
    struct library_scan *scan = context;
    uint32_t generation = rows_generation();
    size_t count = 0;

    (void)size;
    scan->is_done = info->dlpi_adds == (scan->loads ?: scanned_loads);
    if (scan->loads && !scan->is_done)
        return 1;
    if (info->dlpi_subs != scanned_unloads)
        free_unloaded_hooks();
    scanned_unloads = info->dlpi_subs;
    dl_iterate_phdr(count_object, &count);
    scan->first_new = count - MIN(count, info->dlpi_adds - scanned_loads);
    scan->first = generation == scanned_generation ? scan->first_new : 0;
    scan->end = scan->is_done ? count : scan->first_new;

    /* Only a scan of everything can tell that a slot's new tracer does not want an old hook. */
    bool is_whole = scan->first == 0 && scan->is_done;
    for_each_library_hook(hook) {
        if (is_whole && hook->next)
            hook->found_by = 0;
    }
    fresh.count = 0;
    visit_range(scan, hook_functions);
    if (fresh.count > 0)
        visit_range(scan, hook_pointers);
    for_each_library_hook(hook) {
        if (is_whole && hook->next)
            SHARED_STORE(&hook->wanted_by, hook->found_by);
    }
    if (scan->is_done) {
        SHARED_STORE(&scanned_loads, info->dlpi_adds);
        SHARED_STORE(&scanned_generation, generation);
    }
    return 1;
}

bool agent_was_injected(void)
{
    Dl_info agent;

    return dladdr(hook_stubs, &agent) && strncmp(agent.dli_fname, "/proc/", 6) == 0;
}

bool scan_is_due(void)
{
    uint64_t loads;

    dl_iterate_phdr(read_load_count, &loads);
    return loads != SHARED_LOAD(&scanned_loads);
}

bool scan_old_libraries(void)
{
    struct library_scan scan = {0};

    if (rows_generation() == SHARED_LOAD(&scanned_generation))
        return true;
    dl_iterate_phdr(scan_under_lock, &scan);
    return scan.is_done;
}

enum object_kind scan_libraries(void)
{
    struct library_scan scan = {0};

    /* An object is listed before it is relocated. dladdr waits for any dlopen of another thread to end. */
    while (!scan.is_done) {
        dl_iterate_phdr(read_load_count, &scan.loads);
        scan.was_injected = agent_was_injected();
        dl_iterate_phdr(scan_under_lock, &scan);
    }
    return scan.found;
}
