#include "sources/bpu/lookups.h"

#include <stdlib.h>
#include <string.h>

#include "capture/probes/callback.h"
#include "lib/elf/demangle.h"
#include "sources/bpu/model_name.h"

#define LOOKUP_LIMIT 8192
/* True of UCP 3.6.1, and checked before it is believed. */
#define UCP_NAME_OFFSET 104

struct lookup {
    struct targets *targets;
    struct process *process;
    const struct event *event;
};

static bool is_first(struct process *process, enum event_type kind, uint64_t address)
{
    if (!address || table_get(&process->looked_up, kind, address) ||
        table_count(&process->looked_up) >= LOOKUP_LIMIT)
        return false;
    table_put(&process->looked_up, kind, address, process);
    return true;
}

static void send_name(const struct lookup *lookup, enum event_type type, uint64_t address, bool is_guess,
                      const char *name)
{
    if (name)
        stream_note(lookup->targets->notes, name, .type = type, .time = lookup->event->time,
                    .pid = lookup->event->pid, .value = {address, is_guess});
}

static void learn_name_offset(const struct lookup *lookup)
{
    struct process *process = lookup->process;
    const char *name = event_text(lookup->event);
    uint64_t model = lookup->event->value[1];

    if (!name || (int32_t)lookup->event->value[0] != 0 || !is_first(process, NOTE_MODEL_NAME, model) ||
        process->name_offset != NO_NAME_OFFSET)
        return;
    process->name_offset = model_name_locate(process->pid, model, name);
}

static void name_model(const struct lookup *lookup, uint64_t model, int usual_offset)
{
    struct process *process = lookup->process;
    bool is_sure = process->name_offset != NO_NAME_OFFSET;
    int offset = is_sure ? process->name_offset : usual_offset;

    if (is_first(process, NOTE_MODEL_NAME, model))
        send_name(lookup, NOTE_MODEL_NAME, model, true,
                  model_name_guess(process->pid, model, offset, is_sure));
}

/* "Softmax" of "hobot::dnn::Softmax::Forward(...)", or of "hobot::dnn::Softmax". */
static void send_class_name(const struct lookup *lookup, uint64_t address, const char *mangled)
{
    char *plain = demangle(mangled), *method = strstr(plain, "::Forward("), *name = plain;

    if (method)
        *method = '\0';
    for (char *at = plain; *at && *at != '<'; at++)
        name = at[0] == ':' && at[1] == ':' ? at + 2 : name;
    send_name(lookup, NOTE_ADDRESS_NAME, address, false, name);
    free(plain);
}

static void name_operator(const struct lookup *lookup, uint64_t address)
{
    struct process *process = lookup->process;

    if (!process->chosen || !is_first(process, NOTE_ADDRESS_NAME, address))
        return;
    if (!process_function_at(process, address))
        process_scan(process, &lookup->targets->files);

    const char *function = process_function_at(process, address);
    if (function)
        send_class_name(lookup, address, function);
}

/* Before a vtable lies the address of its type_info, whose second word points to the mangled name. */
static void name_class(const struct lookup *lookup, uint64_t vtable)
{
    pid_t pid = lookup->process->pid;
    uint64_t type_info, name;
    char text[256] = "";

    if (!is_first(lookup->process, NOTE_ADDRESS_NAME, vtable))
        return;
    if (proc_read_memory(pid, &type_info, sizeof(type_info), vtable - sizeof(uint64_t)) ==
            sizeof(type_info) &&
        proc_read_memory(pid, &name, sizeof(name), type_info + sizeof(uint64_t)) == sizeof(name) &&
        proc_read_memory(pid, text, sizeof(text) - 1, name) > 0 && text[0]) {
        const char *mangled = text + (text[0] == '*');

        send_class_name(lookup, vtable, mangled + strspn(mangled, "0123456789"));
    }
}

void lookups_take(struct targets *targets, struct process *process, const struct event *event)
{
    struct lookup lookup = {targets, process, event};

    switch (event->type) {
    case EVENT_MODEL_HANDLE | EVENT_RETURN:
        learn_name_offset(&lookup);
        break;
    case EVENT_INFER:
        name_model(&lookup, event->value[1], NO_NAME_OFFSET);
        break;
    case EVENT_UCP_BUILD:
        name_model(&lookup, event->value[2], UCP_NAME_OFFSET);
        break;
    case EVENT_UCP_ADD_MODEL:
        name_model(&lookup, event->value[1], UCP_NAME_OFFSET);
        break;
    case EVENT_OPERATOR:
        name_operator(&lookup, event->value[0]);
        break;
    case EVENT_UCP_SCHEDULE:
        name_class(&lookup, event->value[1]);
        break;
    case EVENT_UCP_OP_START:
        name_class(&lookup, event_word(event, 0));
        break;
    case EVENT_SET_CALLBACK:
        if (process->chosen && is_first(process, EVENT_CALLBACK, event->value[1]))
            callback_probe(process, &targets->files, event->value[1]);
        break;
    default:
        break;
    }
}
