#include "sources/bpu/program.h"

#include <stdlib.h>
#include <string.h>

#define THREAD_LIMIT 4096
#define THREAD_IDLE_NS (120 * NS_PER_S)
#define NAME_LIMIT 16384

enum name_group {
    TOLD_MODELS,
    GUESSED_MODELS,
    ADDRESSES
};

static void send_name(const struct program *program, uint32_t tid, const char *text)
{
    if (program->chosen && text && text[0])
        sink_send(program->decoder->sink, ITEM_NAME, .naming = &(struct naming){program->pid, tid, text});
}

void program_rename(struct program *program, const char *name)
{
    if (name && name != program->name) {
        program->name = name;
        program->is_shown = false;
    }
}

static void free_thread(void *value)
{
    struct thread *thread = value;

    free(thread->calls.items);
    free(thread);
}

struct thread *program_find_thread(const struct program *program, uint32_t tid)
{
    return table_get(&program->threads, 0, tid);
}

struct thread *program_thread(struct program *program, const struct event *event)
{
    struct thread *thread = program_find_thread(program, event->tid);

    if (!thread) {
        if (table_count(&program->threads) == THREAD_LIMIT)
            table_clear(&program->threads, free_thread);
        thread = allocate(sizeof(*thread));
        *thread =
            (struct thread){.tid = event->tid, .last_operator_task = NO_TASK, .completes_core = NO_CORE};
        table_put(&program->threads, 0, event->tid, thread);
    }
    if (!program->is_shown && program->chosen) {
        send_name(program, 0, program->name);
        program->is_shown = true;
    }
    if (memcmp(thread->name, event->thread_name, EVENT_NAME_SIZE - 1) != 0 && program->chosen) {
        memcpy(thread->name, event->thread_name, EVENT_NAME_SIZE - 1);
        send_name(program, thread->tid, thread->name);
    }
    program->seen_at = thread->seen_at = now_of(program);
    return thread;
}

static bool free_if_idle(void *program, uint64_t group, uint64_t tid, void *value)
{
    const struct thread *thread = value;
    bool idle = thread->calls.count == 0 && elapsed(thread->seen_at, now_of(program)) > THREAD_IDLE_NS;

    (void)group, (void)tid;
    if (idle)
        free_thread(value);
    return idle;
}

void program_forget_idle_threads(struct program *program)
{
    table_sweep(&program->threads, free_if_idle, program);
}

void program_forget_all(struct program *program)
{
    table_clear(&program->threads, free_thread);
    table_clear(&program->names, NULL);
}

static void put_name(struct program *program, enum name_group group, uint64_t address, const char *name)
{
    if (table_count(&program->names) >= NAME_LIMIT)
        table_clear(&program->names, NULL);
    table_put(&program->names, group, address, (void *)name);
}

void program_name_model(struct program *program, uint64_t model, const char *name, bool is_guess)
{
    put_name(program, is_guess ? GUESSED_MODELS : TOLD_MODELS, model, name);
}

void program_name_address(struct program *program, uint64_t address, const char *name)
{
    put_name(program, ADDRESSES, address, name);
}

const char *program_model_name(const struct program *program, uint64_t model, bool *is_guess)
{
    const char *told = table_get(&program->names, TOLD_MODELS, model);
    const char *name = told ? told : table_get(&program->names, GUESSED_MODELS, model);

    *is_guess |= name && !told;
    return name;
}

const char *program_address_name(const struct program *program, uint64_t address)
{
    return table_get(&program->names, ADDRESSES, address);
}

static bool copy_name(void *child, uint64_t group, uint64_t address, void *name)
{
    put_name(child, group, address, name);
    return false;
}

void program_inherit_names(struct program *child, struct program *parent)
{
    table_sweep(&parent->names, copy_name, child);
}

void program_suspect_unseen(struct program *program)
{
    program->maybe_unseen = true;
    program->unseen_at = now_of(program);
}
