#include "analysis/profile/place.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/python/stack.h"

#define CACHE_LIMIT 4096
#define AGENT_FILE "libbputraced"

/* Whose code a frame is, from the least telling to the most. */
enum owner {
    OWNER_NONE, /* it is no function, or has no name */
    OWNER_SYSTEM,
    OWNER_LIBRARY,
    OWNER_PYTHON_LIBRARY,
    OWNER_PROGRAM,
};

/* Each list has the starts of names, and ends in NULL. */
static const char *const system_files[] = {"libc.",   "libc-",     "libm.",  "libm-", "libpthread",
                                           "librt",   "libstdc++", "libgcc", "ld-",   "[vdso]",
                                           "libasan", AGENT_FILE,  NULL};
static const char *const system_functions[] = {"std::", "__gnu_cxx::", "__gthread", "_start", NULL};
static const char *const runtime_files[] = {"libdnn", "libhbucp", "libhbrt", "libcnn_intf", "libbpu.", NULL};
static const char *const driver_files[] = {"libcnn_intf", "libbpu.", NULL};
static const char *const camera_files[] = {"libvio.",    "libvpf.",  "libhbmedia.",
                                           "libspcdev.", "libv4l2.", NULL};
static const char *const camera_functions[] = {"cv::VideoCapture::", NULL};
static const char *const library_files[] = {"libopencv", "libpython", "python3", "libhbmem.",
                                            "libhbtl",   "libhlog",   NULL};
static const char *const library_folders[] = {"/usr/lib",  "/lib",       "/usr/hobot/",
                                              "/opt/ros/", "/opt/tros/", NULL};

/* A sample does not hold the number of the system call on every machine, so its wrapper's name tells it. */
static const struct {
    const char *function; /* the start of its name */
    const char *system_call;
    enum wait_kind wait;
} sleeping_calls[] = {
    {"pthread_cond_", "futex", WAIT_QUEUE},
    {"sem_", "futex", WAIT_QUEUE},
    {"pthread_mutex_", "futex", WAIT_BLOCKING},
    {"pthread_rwlock_", "futex", WAIT_BLOCKING},
    {"lll_lock_wait", "futex", WAIT_BLOCKING},
    {"std::thread::join", "futex", WAIT_BLOCKING},
    {"pthread_join", "futex", WAIT_BLOCKING},
    {"std::__atomic_futex", "futex", WAIT_BLOCKING},
    {"poll", "poll", WAIT_EVENT},
    {"ppoll", "ppoll", WAIT_EVENT},
    {"select", "select", WAIT_EVENT},
    {"pselect", "pselect", WAIT_EVENT},
    {"epoll_", "epoll_wait", WAIT_EVENT},
    {"recv", "recv", WAIT_EVENT},
    {"accept", "accept", WAIT_EVENT},
    {"msgrcv", "msgrcv", WAIT_EVENT},
    {"mq_timedreceive", "mq_timedreceive", WAIT_EVENT},
    {"write", "write", WAIT_BLOCKING},
    {"pwrite", "pwrite", WAIT_BLOCKING},
    {"send", "send", WAIT_BLOCKING},
    {"fsync", "fsync", WAIT_BLOCKING},
    {"fdatasync", "fdatasync", WAIT_BLOCKING},
    {"msync", "msync", WAIT_BLOCKING},
    {"sync", "sync", WAIT_BLOCKING},
    {"flock", "flock", WAIT_BLOCKING},
    {"fcntl", "fcntl", WAIT_BLOCKING},
    {"open", "open", WAIT_BLOCKING},
    {"close", "close", WAIT_BLOCKING},
    {"rename", "rename", WAIT_BLOCKING},
    {"unlink", "unlink", WAIT_BLOCKING},
    {"connect", "connect", WAIT_BLOCKING},
    {"wait4", "wait4", WAIT_BLOCKING},
    {"waitpid", "wait4", WAIT_BLOCKING},
    {"read", "read", WAIT_UNKNOWN},
    {"pread", "pread", WAIT_UNKNOWN},
    {"ioctl", "ioctl", WAIT_UNKNOWN},
    {"clock_nanosleep", "clock_nanosleep", WAIT_UNKNOWN},
    {"nanosleep", "nanosleep", WAIT_UNKNOWN},
};

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && !text_starts_with(text, *starts))
        starts++;
    return *starts;
}

static bool is_installed_python(const char *path)
{
    return strstr(path, "-packages/") || strstr(path, "/lib/python") || text_starts_with(path, "<frozen ");
}

static bool is_installed_library(const char *module, const struct profile_source *source)
{
    const char *path = module;

    array_for_each(binary, &source->binaries) {
        if ((*binary)->touched && strcmp(basename((*binary)->path), module) == 0)
            path = (*binary)->path;
    }
    return starts_with_any(path, library_folders) || is_installed_python(path);
}

/*
 * The compiler inlines a lambda into the library's function that starts a thread or calls a std::function,
 * as in "std::thread::_State_impl<...<main::{lambda()#1}> >::_M_run". Returns where the lambda's name starts.
 */
static const char *inlined_lambda(const char *name)
{
    const char *start = text_starts_with(name, "std::") ? strstr(name, "::{lambda") : NULL;
    int depth = 0;

    if (!start || (!strstr(start, ">::_M_run") && !strstr(start, ">::_M_invoke")))
        return NULL;
    for (; start > name && (depth > 0 || !strchr("< ", start[-1])); start--)
        depth += !!strchr(">)", start[-1]) - !!strchr("<(", start[-1]);
    return start;
}

static enum owner owner_of(const struct stack_frame *frame, const struct profile_source *source)
{
    if (frame->kind == STACK_FRAME_KERNEL || frame->kind == STACK_FRAME_THREAD ||
        frame->kind == STACK_FRAME_NOTE)
        return OWNER_NONE;
    if (frame->path)
        return is_installed_python(frame->path) ? OWNER_PYTHON_LIBRARY : OWNER_PROGRAM;
    if (starts_with_any(frame->module, system_files) ||
        (starts_with_any(frame->name, system_functions) && !inlined_lambda(frame->name)))
        return OWNER_SYSTEM;
    if (starts_with_any(frame->module, runtime_files) || starts_with_any(frame->module, camera_files) ||
        starts_with_any(frame->module, library_files) || text_starts_with(frame->name, "cv::") ||
        is_installed_library(frame->module, source))
        return OWNER_LIBRARY;
    return OWNER_PROGRAM;
}

/* A stripped function is named by its file, as in "libc.so.6+0x85d20" or "[libc.so.6]". */
static bool has_name(const struct stack_frame *frame)
{
    return frame->name[0] != '[' && !strstr(frame->name, "+0x");
}

/* With its debug symbols, the C library calls `write` "__GI___libc_write". */
static const char *plain_name(const char *name)
{
    for (;;) {
        name += strspn(name, "_");
        /* sem_wait ends in a jump to this one, and so is not in the stack. */
        if (text_starts_with(name, "new_sem_wait"))
            return "sem_wait";
        if (!text_starts_with(name, "GI_") && !text_starts_with(name, "libc_"))
            return name;
        name = strchr(name, '_');
    }
}

static void find_system_call(struct place *place, const struct stack_frame *frame)
{
    const char *name = plain_name(frame->name);

    for (size_t i = 0; i < COUNT_OF(sleeping_calls); i++) {
        /* The innermost call counts. But a wait on a condition variable ends by taking its lock. */
        bool counts = !place->system_call[0] || sleeping_calls[i].wait == WAIT_QUEUE;

        if (counts && text_starts_with(name, sleeping_calls[i].function)) {
            place->system_call = sleeping_calls[i].system_call;
            place->wait = sleeping_calls[i].wait;
        }
    }
}

/* The driver's library never calls the program itself, so unknown code right below it is the vendor's. */
static bool is_runtime_thread(const struct stack *stack, const struct profile_source *source)
{
    bool starts_in_runtime = false, in_program = false;

    for (; stack; stack = stack->caller) {
        enum owner owner = owner_of(stack->frame, source);

        if (owner <= OWNER_SYSTEM)
            continue;
        starts_in_runtime = starts_with_any(stack->frame->module, runtime_files);
        if (in_program && starts_in_runtime && !starts_with_any(stack->frame->module, driver_files))
            return false;
        in_program = !starts_in_runtime && (in_program || owner == OWNER_PROGRAM);
    }
    return starts_in_runtime;
}

static bool waits_for_python_thread(const struct stack_frame *frame)
{
    return frame->path && strcmp(basename(frame->path), "threading.py") == 0 &&
           (strcmp(frame->function, "join") == 0 || strcmp(frame->function, "start") == 0);
}

struct place place_of_stack(const struct stack *stack, const struct profile_source *source)
{
    struct place place = {.call = "",
                          .system_call = "",
                          .thread_name = "",
                          .is_runtime_thread = is_runtime_thread(stack, source)};
    enum owner best = OWNER_SYSTEM;
    const char *callee = "";
    bool in_camera = false;

    for (; stack; stack = stack->caller) {
        const struct stack_frame *frame = stack->frame;
        enum owner owner = owner_of(frame, source);

        if (frame->kind == STACK_FRAME_THREAD && !place.thread_name[0])
            place.thread_name = frame->name;
        if (frame->kind == STACK_FRAME_NOTE && strcmp(frame->name, PYTHON_GIL_NOTE) == 0) {
            callee = "a wait for the GIL";
            place.wait = WAIT_BLOCKING;
        }
        /* Python waits for a thread's start or end on a semaphore, as it does for a queue. */
        if (best < OWNER_PROGRAM && waits_for_python_thread(frame))
            place.wait = WAIT_BLOCKING;
        if (owner == OWNER_SYSTEM && !place.own)
            find_system_call(&place, frame);
        if (owner > best) {
            best = owner;
            place.own = stack;
            place.call = callee;
        }
        /* The C library's name for a wait is shorter than that of its C++ wrapper. */
        if (owner != OWNER_NONE && has_name(frame) && !text_starts_with(frame->module, AGENT_FILE) &&
            !(place.system_call[0] && starts_with_any(frame->name, system_functions) && callee[0]))
            callee = plain_name(frame->name);
        in_camera |=
            starts_with_any(frame->module, camera_files) || starts_with_any(frame->name, camera_functions);
    }
    if (!place.own)
        place.call = callee;
    /* These libraries also scale and encode, which is work and not input. */
    if (in_camera && place.wait != WAIT_BLOCKING &&
        (strcasestr(place.call, "get") || starts_with_any(place.call, camera_functions)))
        place.wait = WAIT_CAMERA;
    return place;
}

size_t place_shorten_name(char to[FUNCTION_NAME_SIZE], const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::", lambda[] = "::lambda";
    size_t length = 0, depth = 0;

    for (name = inlined_lambda(name) ?: name; *name && length < FUNCTION_NAME_SIZE - sizeof(lambda); name++) {
        if (text_starts_with(name, anonymous)) {
            name += strlen(anonymous) - 1;
        } else if (!depth && text_starts_with(name, "::{lambda")) {
            const char *parameters = memchr(to, '(', length);

            return stpcpy(parameters ? to + (parameters - to) : to + length, lambda) - to;
        } else if (*name == '<' && length && strchr(name, '>') && name[1] != '<') {
            depth++;
        } else if (*name == '>' && depth) {
            depth--;
        } else if (!depth) {
            to[length++] = *name == HOTSPOT_SEPARATOR ? ',' : *name;
        }
    }
    to[length] = '\0';
    return length;
}

void place_print_stack(const struct place *place, const struct profile_source *source, char *text,
                       size_t size)
{
    enum owner least = place->own ? owner_of(place->own->frame, source) : OWNER_PROGRAM;
    char *end = text + size - 1, *start = end;

    *end = '\0';
    for (const struct stack *stack = place->own; stack; stack = stack->caller) {
        char name[FUNCTION_NAME_SIZE];
        size_t length = place_shorten_name(name, stack->frame->name);

        if (owner_of(stack->frame, source) < least || (stack != place->own && !has_name(stack->frame)))
            continue;
        if (length + 1 > (size_t)(start - text))
            break;
        if (start < end)
            *--start = HOTSPOT_SEPARATOR;
        start = memcpy(start - length, name, length);
    }
    memmove(text, start, end + 1 - start);
}

const struct place *place_cache_get(struct place_cache *cache, const struct stack *stack,
                                    const struct profile_source *source)
{
    struct place *place = table_get(&cache->by_stack, 0, (uintptr_t)stack);

    if (!place) {
        if (table_count(&cache->by_stack) >= CACHE_LIMIT)
            place_cache_clear(cache);
        table_put(&cache->by_stack, 0, (uintptr_t)stack, place = allocate(sizeof(*place)));
        *place = place_of_stack(stack, source);
    }
    return place;
}

void place_cache_clear(struct place_cache *cache)
{
    table_clear(&cache->by_stack, free);
}
