#include "sources/bpu/model_name.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/names.h"
#include "lib/base/text.h"

#define OBJECT_WORDS 128
#define NEAR_WORDS 32
#define INLINE_LIMIT 15
#define LENGTH_LIMIT 512

struct object {
    pid_t pid;
    uint64_t address, words[OBJECT_WORDS];
    size_t count;
};

static void read_object(struct object *object, pid_t pid, uint64_t address)
{
    ssize_t size = proc_read_memory(pid, object->words, sizeof(object->words), address);

    object->pid = pid;
    object->address = address;
    object->count = MAX(size, 0) / sizeof(uint64_t);
}

/* A string is a pointer, a length, and then its bytes if they are few, or else its capacity. */
static bool read_string(const struct object *object, size_t word, char text[LENGTH_LIMIT + 1])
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

int model_name_locate(pid_t pid, uint64_t model, const char *name)
{
    char text[LENGTH_LIMIT + 1];
    struct object object;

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
enum likelihood {
    NO_STRING,
    SOMETHING_ELSE,
    LIKE_A_TENSOR,
    ODD,
    PLAIN,
    LIKE_ITS_FILE
};

/* The object also holds its file's path, versions, a description, its tensors' names and the like. */
static enum likelihood likelihood(const char *text, const char *file)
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

static void find_file_name(const struct object *object, char name[LENGTH_LIMIT + 1])
{
    char text[LENGTH_LIMIT + 1];

    name[0] = '\0';
    for (size_t word = 0; word < object->count && !name[0]; word++) {
        if (read_string(object, word, text) && is_file_name(text))
            snprintf(name, LENGTH_LIMIT + 1, "%s", basename(text));
    }
}

const char *model_name_guess(pid_t pid, uint64_t model, int offset, bool offset_is_sure)
{
    char text[LENGTH_LIMIT + 1], best[LENGTH_LIMIT + 1], file[LENGTH_LIMIT + 1];
    enum likelihood best_likelihood = NO_STRING;
    struct object object;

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
