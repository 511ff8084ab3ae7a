#include "agent/survey.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/branches.h"
#include "agent/pointers.h"

#if __GLIBC_PREREQ(2, 34)
#ifdef __aarch64__
__asm__(".symver dladdr, dladdr@GLIBC_2.17");
#else
__asm__(".symver dladdr, dladdr@GLIBC_2.2.5");
#endif
#endif

struct survey {
    uint64_t loads; /* the loader's count */
    bool was_injected, is_done, found_runtime;
    size_t objects, old_objects, index;
    void (*visit)(struct survey *survey, const struct object *object);
};

/* The lock that dl_iterate_phdr holds guards these. */
static uint64_t surveyed_loads, surveyed_unloads;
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
    struct object object = {info->dlpi_addr, info->dlpi_phdr, .segment_count = info->dlpi_phnum};

    (void)size;
    return object_segment_at(&object, (uintptr_t)hook->anchor) && *hook->anchor == hook->anchor_value;
}

static bool is_still_loaded(const struct hook *hook)
{
    return !hook->anchor || dl_iterate_phdr(holds_anchor, (void *)hook);
}

static int visit_if_new(struct dl_phdr_info *info, size_t size, void *context)
{
    struct survey *survey = context;
    struct object object;

    (void)size;
    if (survey->index++ < survey->old_objects)
        return 0;
    object_read(&object, info);
    if (!object_segment_at(&object, (uintptr_t)hook_stubs))
        survey->visit(survey, &object);
    return 0;
}

static void visit_new(struct survey *survey, void (*visit)(struct survey *, const struct object *))
{
    survey->index = 0;
    survey->visit = visit;
    dl_iterate_phdr(visit_if_new, survey);
}

static void hook_functions(struct survey *survey, const struct object *object)
{
    size_t before = fresh.count;
    role_set roles = hook_object(object, &fresh);

    survey->found_runtime |= roles != 0;
    /* Operators are called through their vtables. */
    if (fresh.count > before && roles_are_essential(roles))
        redirect_branches(object, &fresh, survey->was_injected && surveyed_loads == 0);
}

static void hook_pointers(struct survey *survey, const struct object *object)
{
    (void)survey;
    redirect_pointers(object, &fresh);
}

/* Nothing is loaded or unmapped while this runs. New objects are the last in the list. */
static int survey_under_lock(struct dl_phdr_info *info, size_t size, void *context)
{
    struct survey *survey = context;

    (void)size;
    survey->is_done = info->dlpi_adds == survey->loads;
    if (!survey->is_done || survey->loads == surveyed_loads)
        return 1;
    if (info->dlpi_subs != surveyed_unloads)
        hooks_free_unless(is_still_loaded);
    dl_iterate_phdr(count_object, &survey->objects);
    survey->old_objects = survey->objects - MIN(survey->objects, survey->loads - surveyed_loads);
    fresh.count = 0;
    visit_new(survey, hook_functions);
    if (fresh.count > 0)
        visit_new(survey, hook_pointers);
    surveyed_loads = survey->loads;
    surveyed_unloads = info->dlpi_subs;
    return 1;
}

bool agent_was_injected(void)
{
    Dl_info agent;

    return dladdr(hook_stubs, &agent) && strncmp(agent.dli_fname, "/proc/", 6) == 0;
}

bool survey_new_objects(void)
{
    struct survey survey = {0};

    /* An object is listed before it is relocated. dladdr waits for any dlopen of another thread to end. */
    while (!survey.is_done) {
        dl_iterate_phdr(read_load_count, &survey.loads);
        survey.was_injected = agent_was_injected();
        dl_iterate_phdr(survey_under_lock, &survey);
    }
    return survey.found_runtime;
}
