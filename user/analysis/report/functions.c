#include "analysis/report/functions.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

#define DEPTH_LIMIT 64
/* About 10 samples. */
#define LEAST_RUNNING_NS (50 * NS_PER_MS)
/* A function with less of the time on a CPU is not worth its name. */
#define LEAST_SHARE 0.15
/* One with more than this of its caller's time is all that its caller does. */
#define WHOLE_SHARE 0.9
#define SHOWN_CALLERS 2
/* Whoever ran for less than this share of a wait for a CPU does not explain it. */
#define LEAST_RIVAL_SHARE 0.5
#define OWN_RIVALS_SHARE 0.7

/* A part of a hotspot's stack. */
struct function_name {
    const char *text;
    int length;
};

/* The path from the outermost function to the hottest, with the time in and below each. */
struct hot_path {
    struct function_name names[DEPTH_LIMIT];
    double ns[DEPTH_LIMIT];
    size_t depth;
};

static struct function_name first_name(const char *stack)
{
    return (struct function_name){stack, strchrnul(stack, HOTSPOT_SEPARATOR) - stack};
}

static const char *after_name(struct function_name name)
{
    return name.text + name.length + (name.text[name.length] != '\0');
}

/* The lines of a Python function, as in "decode (detect.py:12)", are one function. */
static bool is_same_function(struct function_name one, struct function_name other)
{
    const char *colon = memrchr(one.text, ':', one.length);
    bool has_line = colon && one.text[one.length - 1] == ')' && colon[1] >= '0' && colon[1] <= '9';
    int length = has_line ? colon + 1 - one.text : one.length;

    return (has_line ? other.length > length : other.length == length) &&
           memcmp(one.text, other.text, length) == 0;
}

/* The rest of the stack below the path; NULL if it does not start with the path. */
static const char *below_path(const struct hot_path *path, const char *stack)
{
    for (size_t i = 0; i < path->depth; i++) {
        if (!*stack || !is_same_function(path->names[i], first_name(stack)))
            return NULL;
        stack = after_name(first_name(stack));
    }
    return stack;
}

struct callee {
    struct function_name name; /* of its hotspot with the most time */
    double ns, most_ns;
};

/* Adds the callee with the most time, unless its caller has more by itself. */
static bool extend_path(struct hot_path *path, const struct thread_set *set, double least_ns)
{
    struct callee callees[DEPTH_LIMIT] = {0}, *best = callees;
    double own_ns = 0;

    array_for_each(entry, &set->report->hotspots.list) {
        double ns = thread_set_time(set, *entry, HOTSPOT_RUNNING);
        const char *rest = ns > 0 ? below_path(path, (*entry)->stack) : NULL;
        struct callee *callee = callees;

        own_ns += rest && !*rest && path->depth ? ns : 0;
        if (!rest || !*rest)
            continue;
        while (callee < callees + DEPTH_LIMIT && callee->name.text &&
               !is_same_function(callee->name, first_name(rest)))
            callee++;
        if (callee == callees + DEPTH_LIMIT)
            continue;
        callee->ns += ns;
        if (ns > callee->most_ns)
            *callee = (struct callee){first_name(rest), callee->ns, ns};
        best = callee->ns > best->ns ? callee : best;
    }
    if (!best->name.text || best->ns < MAX(least_ns, own_ns) || path->depth == DEPTH_LIMIT)
        return false;
    path->names[path->depth] = best->name;
    path->ns[path->depth++] = best->ns;
    return true;
}

/* The library's function in which the end of the path spends over half of `of_ns`, or NULL. */
static const char *hottest_call(const struct hot_path *path, const struct thread_set *set, double of_ns)
{
    const char *call = NULL;
    double most_ns = of_ns / 2;

    array_for_each(entry, &set->report->hotspots.list) {
        double ns = thread_set_time(set, *entry, HOTSPOT_RUNNING);
        const char *rest = ns > most_ns ? below_path(path, (*entry)->stack) : NULL;

        if (rest && !*rest && (*entry)->call[0]) {
            most_ns = ns;
            call = (*entry)->call;
        }
    }
    return call;
}

static void add_name(char **text, const char *before, struct function_name name)
{
    text_append(text, "%s%.*s", before, name.length, name.text);
}

/* A small helper's name says little without those of its callers. */
static void add_callers(char **text, const char *start, const struct function_name *names, size_t index,
                        size_t limit)
{
    size_t shown = 0;

    while (index-- > 0 && shown < limit && !text_starts_with(names[index].text, "main;") &&
           !text_starts_with(names[index].text, "<module>")) {
        if (!is_same_function(names[index], names[index + 1]))
            add_name(text, shown++ ? " in " : start, names[index]);
    }
}

void add_hottest_function(char **text, const struct thread_set *set, double running_ns, const char *of_what)
{
    double all_ns = thread_set_total(set, HOTSPOT_RUNNING);
    struct hot_path path = {0};
    size_t named = 1;

    while (all_ns >= LEAST_RUNNING_NS && extend_path(&path, set, LEAST_SHARE * all_ns))
        continue;
    if (!path.depth)
        return;
    /* The first function that is only a part of its caller's work is the one to make faster. */
    while (named < path.depth && path.ns[named] > WHOLE_SHARE * path.ns[named - 1])
        named++;
    named = MIN(named, path.depth - 1);

    size_t last = path.depth - 1;
    while (last > named && path.ns[last] <= path.ns[named] / 2)
        last--;

    const char *call = hottest_call(&path, set, path.ns[named]);
    add_name(text,
             memmem(path.names[named].text, path.names[named].length, "+0x", 3) ? " The stripped function at "
                                                                                : " ",
             path.names[named]);
    text_append(text, " takes %s of %s", format_time(running_ns * path.ns[named] / all_ns).text, of_what);
    if (last > named)
        add_name(text, ", mostly in ", path.names[last]);
    if (call)
        text_append(text, last > named ? ", which calls %s" : ", mostly in %s", call);
    if (last == named)
        add_callers(text, "; it is called from ", path.names, named, SHOWN_CALLERS);
    text_append(text, ".");
}

bool sleep_has_name(const struct hotspot *sleep)
{
    return sleep && (sleep->stack[0] || sleep->call[0]);
}

void add_sleep_place(char **text, const struct hotspot *sleep)
{
    struct function_name names[2];
    const char *call = sleep->call[0] ? sleep->call : sleep->system_call;
    size_t count = 0;

    for (const char *rest = sleep->stack; *rest; rest = after_name(names[count - 1])) {
        if (count == COUNT_OF(names))
            memmove(names, names + 1, --count * sizeof(*names));
        names[count++] = first_name(rest);
    }
    if (count)
        add_name(text, "", names[count - 1]);
    else
        text_append(text, "%s", call);
    if (sleep->system_call[0] && count && !text_starts_with(call, sleep->system_call))
        text_append(text, " (%s, system call %s)", call, sleep->system_call);
    else if (sleep->system_call[0])
        text_append(text, " (system call %s)", sleep->system_call);
    else if (count && call[0])
        text_append(text, " (%s)", call);
    if (count)
        add_callers(text, ", called from ", names, count - 1, 1);
}

void add_thread_name(char **text, const struct report *report, struct track thread)
{
    const char *name = report_thread_name(report, thread.pid, thread.thread);

    if (name)
        text_append(text, "thread %s", name);
    else
        text_append(text, "thread %u", thread.thread);
}

void add_other_thread(char **text, const struct report *report, struct track thread)
{
    add_thread_name(text, report, thread);
    if (report_thread_name(report, thread.pid, thread.thread))
        text_append(text, " (tid %u)", thread.thread);
}

static bool is_rival_of(const struct hotspot *hotspot, uint32_t pid)
{
    return hotspot->state == HOTSPOT_RIVAL && hotspot->track.pid == pid;
}

/* Processes of one name, such as a build's compilers, count together. */
struct rival {
    const struct hotspot *first;
    uint64_t ns, count;
};

static int by_stack(const void *one, const void *other)
{
    return strcmp((*(const struct hotspot *const *)one)->stack,
                  (*(const struct hotspot *const *)other)->stack);
}

static struct rival busiest_process(const struct hotspots *hotspots, uint32_t pid)
{
    ARRAY(const struct hotspot *) sorted = {0};
    struct rival busiest = {0}, rival = {0};

    array_for_each(entry, &hotspots->list) {
        if (is_rival_of(*entry, pid))
            *array_append(&sorted) = *entry;
    }
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof(const struct hotspot *), by_stack);
    array_for_each(entry, &sorted) {
        if (!rival.first || by_stack(&rival.first, entry) != 0)
            rival = (struct rival){.first = *entry};
        rival.ns += (*entry)->ns;
        rival.count++;
        busiest = rival.ns > busiest.ns ? rival : busiest;
    }
    free(sorted.items);
    return busiest;
}

/* The program's threads outside the set. `first` is the busiest place of those that are listed. */
static struct rival other_threads(const struct thread_set *set, uint32_t pid)
{
    struct rival others = {0};

    array_for_each(entry, &set->report->hotspots.list) {
        const struct hotspot *each = *entry;

        if (each->state != HOTSPOT_RUNNING || each->track.pid != pid || thread_set_has(set, each->track))
            continue;
        others.ns += each->ns;
        if (each->track.thread && (!others.first || each->ns > others.first->ns))
            others.first = each;
    }
    return others;
}

void add_cpu_rival(char **text, const struct thread_set *set, uint32_t pid, double waited_ns)
{
    struct rival own = other_threads(set, pid), rival = busiest_process(&set->report->hotspots, pid);
    bool names_own = own.first && own.ns >= MAX(LEAST_RUNNING_NS, LEAST_RIVAL_SHARE * waited_ns);
    /* If the program's own threads can explain the waits, another process may just have used another CPU. */
    bool names_rival = rival.first && rival.ns >= LEAST_RIVAL_SHARE * waited_ns &&
                       !(names_own && own.ns >= OWN_RIVALS_SHARE * waited_ns);

    if (!names_rival && !names_own)
        return;
    text_append(text, " We did not see who had the CPU in those waits. Busy at the time: ");
    if (names_own) {
        text_append(text, "the program's own threads, such as ");
        add_other_thread(text, set->report, own.first->track);
    }
    if (names_own && names_rival)
        text_append(text, ", and ");
    if (names_rival && rival.count == 1)
        text_append(text, "%s (pid %u)", rival.first->stack, (uint32_t)rival.first->other);
    else if (names_rival)
        text_append(text, "processes named %s", rival.first->stack);
    text_append(text, ".");
}
