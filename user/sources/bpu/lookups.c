/* Turns the addresses in an event into notes with names, at once, while the process is still there. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/elf/demangle.h"
#include "sources/bpu/bpu.h"
#include "sources/bpu/errors.h"
#include "sources/bpu/events.h"
#include "sources/bpu/model_name.h"

/* True of UCP 3.6.1, and checked before it is believed. */
#define UCP_NAME_OFFSET 104

static void learn_name_offset(const struct lookup *lookup)
{
    struct name_place *place = lookup->state;
    const char *name = event_text(lookup->event);
    uint64_t model = lookup->event->value[1];

    if (!name || (int32_t)lookup->event->value[0] != 0 || !lookup_is_first(lookup, NOTE_MODEL_NAME, model) ||
        place->is_sure)
        return;
    place->offset = model_name_locate(lookup->event->pid, model, name);
    place->is_sure = place->offset != NO_NAME_OFFSET;
}

static void name_model(const struct lookup *lookup, uint64_t model, int usual_offset)
{
    const struct name_place *place = lookup->state;

    if (lookup_is_first(lookup, NOTE_MODEL_NAME, model))
        lookup_send_name(lookup, NOTE_MODEL_NAME, model, true,
                         model_name_guess(lookup->event->pid, model,
                                          place->is_sure ? place->offset : usual_offset, place->is_sure));
}

static void check_model_load(const struct lookup *lookup)
{
    int32_t status = (int32_t)lookup->event->value[0];
    const char *file = event_text(lookup->event);

    if (status == 0 || !lookup->chosen)
        return;
    free(*lookup->failure);
    *lookup->failure =
        format_text("process %u failed to load %s, with %s.\n"
                    "  Check that the model file can be read, and was compiled for this board and runtime.",
                    lookup->event->pid, file ? PRINTABLE(file) : "a model", error_name(status));
}

/* "Softmax" of "hobot::dnn::Softmax::Forward(...)", or of "hobot::dnn::Softmax". */
static void send_class_name(const struct lookup *lookup, uint64_t address, const char *mangled)
{
    char *plain = demangle(mangled), *method = strstr(plain, "::Forward("), *name = plain;

    if (method)
        *method = '\0';
    for (char *at = plain; *at && *at != '<'; at++)
        name = at[0] == ':' && at[1] == ':' ? at + 2 : name;
    lookup_send_name(lookup, NOTE_ADDRESS_NAME, address, false, name);
    free(plain);
}

static void name_operator(const struct lookup *lookup, uint64_t address)
{
    bool is_new = lookup->chosen && lookup_is_first(lookup, NOTE_ADDRESS_NAME, address);
    const char *function = is_new ? lookup->function_at(lookup, address) : NULL;

    if (function)
        send_class_name(lookup, address, function);
}

/* Before a vtable lies the address of its type_info, whose second word points to the mangled name. */
static void name_class(const struct lookup *lookup, uint64_t vtable)
{
    pid_t pid = lookup->event->pid;
    uint64_t type_info, name;
    char text[256] = "";

    if (!lookup_is_first(lookup, NOTE_ADDRESS_NAME, vtable))
        return;
    if (proc_read_memory(pid, &type_info, sizeof(type_info), vtable - sizeof(uint64_t)) ==
            sizeof(type_info) &&
        proc_read_memory(pid, &name, sizeof(name), type_info + sizeof(uint64_t)) == sizeof(name) &&
        proc_read_memory(pid, text, sizeof(text) - 1, name) > 0 && text[0]) {
        const char *mangled = text + (text[0] == '*');

        send_class_name(lookup, vtable, mangled + strspn(mangled, "0123456789"));
    }
}

void bpu_look_up(const struct lookup *lookup)
{
    const struct event *event = lookup->event;

    switch (event->type) {
    case EVENT_MODEL_HANDLE | EVENT_RETURN:
        learn_name_offset(lookup);
        break;
    case EVENT_INFER:
        name_model(lookup, event->value[1], NO_NAME_OFFSET);
        break;
    case EVENT_UCP_BUILD:
        name_model(lookup, event->value[2], UCP_NAME_OFFSET);
        break;
    case EVENT_UCP_ADD_MODEL:
        name_model(lookup, event->value[1], UCP_NAME_OFFSET);
        break;
    case EVENT_OPERATOR:
        name_operator(lookup, event->value[0]);
        break;
    case EVENT_UCP_SCHEDULE:
        name_class(lookup, event->value[1]);
        break;
    case EVENT_UCP_OP_START:
        name_class(lookup, event_word(event, 0));
        break;
    case EVENT_MODEL_LOAD | EVENT_RETURN:
        check_model_load(lookup);
        break;
    default:
        break;
    }
}
