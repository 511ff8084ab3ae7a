#include "lib/python/threads.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/python/frames.h"
#include "lib/system/proc.h"

#define THREAD_LIMIT 256
#define NUMBERED_NAME "Thread-"
#define LAST_SHOWN_NUMBER 16
#define NAME_LIFE_NS (500 * NS_PER_MS)
#define LISTING_PAUSE_NS (20 * NS_PER_MS)

/* Where glibc keeps the thread's id in a pthread_t. */
#if defined(__aarch64__)
#define PTHREAD_TID 208
#else
#define PTHREAD_TID 720
#endif

struct python_thread {
    uint32_t id;
    int system_call; /* its file in /proc */
    uint64_t state;  /* its PyThreadState */
    uint64_t seen_at, named_at;
    char name[PYTHON_THREAD_NAME_SIZE];
};

struct python_process {
    struct python_memory memory;
    struct table threads; /* by the id that the process knows, which differs in a container */
    uint64_t listed_at;
    uint64_t gil;
    struct python_thread *current[THREAD_LIMIT];
    size_t count;
};

struct python_process *python_process_open(pid_t pid, const struct python_interpreter *interpreter,
                                           int *error)
{
    struct python_process *process = allocate(sizeof(*process));

    process->memory.layout = python_layout_of(interpreter->minor);
    process->memory.runtime = interpreter->runtime;
    *error = python_memory_open(&process->memory, pid);
    if (!*error)
        return process;
    python_process_close(process);
    return NULL;
}

static void free_thread(void *value)
{
    struct python_thread *thread = value;

    if (thread->system_call >= 0)
        close(thread->system_call);
    free(thread);
}

void python_process_close(struct python_process *process)
{
    if (!process)
        return;
    python_memory_close(&process->memory);
    table_clear(&process->threads, free_thread);
    free(process);
}

static struct python_thread *add_thread(struct python_process *process, uint32_t inner_id, uint64_t now)
{
    pid_t pid = process->memory.pid;
    uint32_t id = proc_inner_id(pid, inner_id) == inner_id ? inner_id : 0;
    pid_array ids = {0};

    if (!id && now - process->listed_at >= LISTING_PAUSE_NS) {
        process->listed_at = now;
        proc_list_threads(pid, &ids);
    }
    for (size_t i = 0; i < ids.count && !id; i++)
        id = proc_inner_id(pid, ids.items[i]) == inner_id ? ids.items[i] : 0;
    free(ids.items);
    if (!id)
        return NULL;

    struct python_thread *thread = allocate(sizeof(*thread));
    thread->id = id;
    thread->system_call = open_formatted(O_RDONLY, "/proc/%d/task/%d/syscall", pid, id);
    table_put(&process->threads, 0, inner_id, thread);
    return thread;
}

static bool free_if_unseen(void *now, uint64_t group, uint64_t id, void *thread)
{
    (void)group, (void)id;
    if (((struct python_thread *)thread)->seen_at == *(const uint64_t *)now)
        return false;
    free_thread(thread);
    return true;
}

/*
 * Python's list begins with the newest thread. Until that has started, it can have the pthread_t of its
 * creator, so of two with one id the later in the list counts.
 */
static void list_threads(struct python_process *process)
{
    struct python_memory *memory = &process->memory;
    const struct python_layout *layout = memory->layout;
    uint64_t now = monotonic_ns();

    python_memory_refresh(memory);

    uint64_t interpreter = python_pointer(memory, memory->runtime, layout->runtime.interpreter);
    uint64_t state = python_pointer(memory, interpreter, layout->interpreter.threads);
    process->gil = layout->runtime.gil ? memory->runtime + layout->runtime.gil
                                       : python_pointer(memory, interpreter, layout->interpreter.gil);
    process->count = 0;
    for (size_t step = 0; state && step < THREAD_LIMIT; step++) {
        uint32_t id =
            python_number(memory, python_pointer(memory, state, layout->thread.pthread), PTHREAD_TID, 4);
        struct python_thread *thread = table_get(&process->threads, 0, id);

        if (thread || (id && (thread = add_thread(process, id, now)))) {
            if (thread->seen_at != now)
                process->current[process->count++] = thread;
            thread->seen_at = now;
            thread->state = state;
        }
        state = python_pointer(memory, state, PYTHON_THREAD_NEXT);
    }
    table_sweep(&process->threads, free_if_unseen, &now);
}

/* The file says "running", or gives the number of a system call and its arguments. */
static bool read_state(const struct python_process *process, const struct python_thread *thread,
                       enum python_state *state)
{
    char text[64] = "", *rest;

    if (pread(thread->system_call, text, sizeof(text) - 1, 0) <= 0)
        return false;

    bool is_futex = strtol(text, &rest, 10) == SYS_futex;
    uint64_t place = strtoull(rest, NULL, 16) - process->gil;
    if (is_futex && place >= PYTHON_GIL_CONDITION && place < PYTHON_GIL_SIZE)
        *state = PYTHON_WAITING_FOR_GIL;
    else
        *state = text[0] == 'r' ? PYTHON_RUNNING : PYTHON_ASLEEP;
    return true;
}

/*
 * Python numbers the threads that get no name, as in "Thread-41 (infer)". With a thread for each inference,
 * each number would make stacks of its own without end, so the later ones share "Thread-N (infer)".
 */
static void merge_numbered_name(char *name)
{
    char *number = name + strlen(NUMBERED_NAME), *rest;

    if (text_starts_with(name, NUMBERED_NAME) && strtoul(number, &rest, 10) > LAST_SHOWN_NUMBER) {
        *number = 'N';
        memmove(number + 1, rest, strlen(rest) + 1);
    }
}

/* A thread that has only just started has no name yet, so we soon ask again. */
static void copy_name(struct python_process *process, struct python_thread *thread, char *to)
{
    uint64_t now = monotonic_ns();

    if (thread->id != (uint32_t)process->memory.pid &&
        now - thread->named_at >= (thread->name[0] ? NAME_LIFE_NS : LISTING_PAUSE_NS)) {
        thread->named_at = now;
        python_read_thread_name(&process->memory, thread->state, thread->name);
        merge_numbered_name(thread->name);
    }
    memcpy(to, thread->name, sizeof(thread->name));
}

static void describe_holder(struct python_process *process, struct python_reading *reading)
{
    struct python_memory *memory = &process->memory;
    enum python_state state;

    python_memory_refresh(memory);
    if (python_number(memory, process->gil, PYTHON_GIL_LOCKED, 4) != 1)
        return;

    uint64_t holder = python_pointer(memory, process->gil, PYTHON_GIL_HOLDER);
    for (size_t i = 0; i < process->count; i++) {
        struct python_thread *thread = process->current[i];

        if (thread->state != holder || thread->id == reading->thread)
            continue;
        reading->gil_holder = thread->id;
        reading->is_holder_asleep = read_state(process, thread, &state) && state == PYTHON_ASLEEP;
        copy_name(process, thread, reading->holder_name);
    }
}

static bool read_thread(struct python_process *process, struct python_thread *thread,
                        enum python_detail detail, union python_reading_buffer *buffer)
{
    struct python_reading *reading = memset(&buffer->reading, 0, sizeof(*reading));

    reading->begin = monotonic_ns();
    reading->thread = thread->id;
    if (!read_state(process, thread, &reading->state) ||
        (detail == PYTHON_GIL_WAITS && reading->state != PYTHON_WAITING_FOR_GIL))
        return false;
    if (detail == PYTHON_ALL_STACKS || reading->state == PYTHON_RUNNING)
        python_read_frames(&process->memory, thread->state, buffer);
    if (detail != PYTHON_RUNNING_STACKS && reading->state == PYTHON_WAITING_FOR_GIL)
        describe_holder(process, reading);
    reading->end = monotonic_ns();
    copy_name(process, thread, reading->name);
    return true;
}

bool python_process_read(struct python_process *process, enum python_detail detail, uint32_t chosen,
                         python_reading_handler *handle, void *context)
{
    static union python_reading_buffer buffer;
    bool saw_gil_wait = false;

    list_threads(process);
    if (detail == PYTHON_GIL_WAITS &&
        (process->count < 2 || !python_number(&process->memory, process->gil, PYTHON_GIL_LOCKED, 4)))
        return false;
    for (size_t i = 0; i < process->count; i++) {
        if ((chosen && process->current[i]->id != chosen) ||
            !read_thread(process, process->current[i], detail, &buffer))
            continue;
        saw_gil_wait |= buffer.reading.state == PYTHON_WAITING_FOR_GIL;
        handle(context, &buffer.reading);
    }
    return saw_gil_wait;
}
