/* Turns the addresses in an event into notes with names, at once, while the process is still there. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/names.h"
#include "lib/base/text.h"
#include "lib/elf/demangle.h"
#include "lib/system/proc.h"
#include "sources/bpu/bpu.h"
#include "sources/bpu/errors.h"
#include "sources/bpu/events.h"

#define NO_NAME_OFFSET (-1)
#define OBJECT_WORDS 128
#define NEAR_WORDS 32
#define INLINE_LIMIT 15
#define LENGTH_LIMIT 512
/* True of UCP 3.6.1, and checked before it is believed. */
#define UCP_NAME_OFFSET 104

/* After a late attach we have missed hbDNNGetModelHandle, so a model's name is searched for in its object. */
struct model_object {
    pid_t pid;
    uint64_t address, words[OBJECT_WORDS];
    size_t count;
};

static void read_object(struct model_object *object, pid_t pid, uint64_t address)
{
    ssize_t size = proc_read_memory(pid, object->words, sizeof(object->words), address);

    object->pid = pid;
    object->address = address;
    object->count = MAX(size, 0) / sizeof(uint64_t);
}

/* A string is a pointer, a length, and then its bytes if they are few, or else its capacity. */
static bool read_string(const struct model_object *object, size_t word, char text[LENGTH_LIMIT + 1])
{
    if (word + 4 > object->count)
        return false;

    uint64_t pointer = object->words[word], length = object->words[word + 1],
             capacity = object->words[word + 2];
    bool is_inline = pointer == object->address + (word + 2) * sizeof(uint64_t);
    bool fits = is_inline ? length <= INLINE_LIMIT
                          : length <= capacity && capacity > INLINE_LIMIT && capacity <= 16ULL * LENGTH_LIMIT;
    return fits && length > 0 && length <= LENGTH_LIMIT &&
           proc_read_memory(object->pid, text, length + 1, pointer) == (ssize_t)length + 1 &&
           strnlen(text, length + 1) == length;
}

/* Where the libstdc++ string that holds `name` lies in the object. */
static int model_name_locate(pid_t pid, uint64_t model, const char *name)
{
    char text[LENGTH_LIMIT + 1];
    struct model_object object;

    read_object(&object, pid, model);
    for (size_t word = 0; word < object.count; word++) {
        if (read_string(&object, word, text) && strcmp(text, name) == 0)
            return word * sizeof(uint64_t);
    }
    return NO_NAME_OFFSET;
}

static bool matches_any(const char *text, const char *const *globs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(globs[i], text, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static bool is_file_name(const char *text)
{
    return text[0] == '/' || text_ends_with(text, ".bin") || text_ends_with(text, ".hbm");
}

/* Worst first. */
enum name_likelihood {
    NO_STRING,
    SOMETHING_ELSE,
    LIKE_A_TENSOR,
    ODD,
    PLAIN,
    LIKE_ITS_FILE
};

/* The object also holds its file's path, versions, a description, its tensors' names and the like. */
static enum name_likelihood likelihood(const char *text, const char *file)
{
    static const char *const others[] = {"[{[]*", "[0-9].[0-9]*", "v[0-9].[0-9]*", "bernoulli", "bernoulli2",
                                         "bayes", "bayes-?",      "nash-?",        "x2a",       "b2[5e]",
                                         "b25e",  "[bc]pu",       "n[hc][wh][cw]", "nv12"};
    static const char *const tensors[] = {"input*", "output*", "image",       "images",
                                          "data",   "data_*",  "*featuremap*"};

    if (is_file_name(text) || matches_any(text, others, COUNT_OF(others)))
        return SOMETHING_ELSE;
    if (text_starts_with(file, text) && (file[strlen(text)] == '.' || file[strlen(text)] == '_'))
        return LIKE_ITS_FILE;
    if (matches_any(text, tensors, COUNT_OF(tensors)))
        return LIKE_A_TENSOR;
    return strpbrk(text, "/ ") ? ODD : PLAIN;
}

static void find_file_name(const struct model_object *object, char name[LENGTH_LIMIT + 1])
{
    char text[LENGTH_LIMIT + 1];

    name[0] = '\0';
    for (size_t word = 0; word < object->count && !name[0]; word++) {
        if (read_string(object, word, text) && is_file_name(text))
            snprintf(name, LENGTH_LIMIT + 1, "%s", basename(text));
    }
}

/* The string at `offset`, if that is sure or looks like a name; or else the likeliest of all; or NULL. */
static const char *model_name_guess(pid_t pid, uint64_t model, int offset, bool offset_is_sure)
{
    char text[LENGTH_LIMIT + 1], best[LENGTH_LIMIT + 1], file[LENGTH_LIMIT + 1];
    enum name_likelihood best_likelihood = NO_STRING;
    struct model_object object;

    read_object(&object, pid, model);
    if (offset != NO_NAME_OFFSET && read_string(&object, offset / sizeof(uint64_t), text) &&
        (offset_is_sure || likelihood(text, "") >= ODD))
        return name_from(text);
    find_file_name(&object, file);
    for (size_t word = 0; word < object.count; word++) {
        if (!read_string(&object, word, text))
            continue;
        /* The object's size is unknown, and the next model's may follow it. */
        if (best_likelihood >= ODD &&
            (word >= NEAR_WORDS || (is_file_name(text) && strcmp(basename(text), file) != 0)))
            break;
        if (likelihood(text, file) > best_likelihood) {
            best_likelihood = likelihood(text, file);
            memcpy(best, text, sizeof(best));
        }
    }
    return best_likelihood != NO_STRING ? name_from(best) : NULL;
}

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
