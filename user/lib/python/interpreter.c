#include "lib/python/interpreter.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/python/layout.h"
#include "lib/system/proc.h"

bool python_is_usual_name(const char *path)
{
    return text_starts_with(basename(path), "python") || text_starts_with(basename(path), "libpython");
}

/*
 * A file's name does not tell: a virtual environment's copy is called "python". Each of these functions came
 * with one version, and the stable ABI keeps it in all later ones.
 */
static unsigned minor_version(struct elf_file *file)
{
    static const char *const added[] = {"Py_BytesMain",   "PyFrame_GetCode",          "Py_NewRef",
                                        "PyType_GetName", "PyErr_GetRaisedException", "Py_GetConstant"};
    unsigned count = 0;

    _Static_assert(COUNT_OF(added) == PYTHON_NEWEST - PYTHON_OLDEST + 2, "one for each version and the next");
    while (count < COUNT_OF(added) && elf_file_find(file, added[count]))
        count++;
    return PYTHON_OLDEST - 1 + count;
}

static void say_unknown(unsigned minor)
{
    static bool said;

    if (!said)
        say("this Python is %s than the versions that bputraced can read (3.%d to 3.%d), so its stacks show "
            "only native functions.",
            minor < PYTHON_OLDEST ? "older" : "newer", PYTHON_OLDEST, PYTHON_NEWEST);
    said = true;
}

bool python_interpreter_in(struct elf_file *file, uint64_t start, uint64_t offset,
                           struct python_interpreter *interpreter)
{
    uint64_t runtime = 0, code_offset;
    /* This look at the exports is cheap, whereas most files that get here are large and no interpreter. */
    bool is_python = elf_file_variable(file, "_Py_NoneStruct", &runtime);
    const struct elf_function *evaluator = is_python ? elf_file_find(file, "PyEval_EvalCode") : NULL;

    if (!evaluator || !elf_file_code_offset(file, evaluator->address, &code_offset))
        return false;
    interpreter->minor = minor_version(file);
    if (!python_layout_of(interpreter->minor) || !elf_file_variable(file, "_PyRuntime", &runtime)) {
        say_unknown(interpreter->minor);
        return false;
    }
    interpreter->runtime = runtime + (start + code_offset - offset) - evaluator->address;
    return true;
}

struct interpreter_search {
    pid_t pid;
    struct python_interpreter *interpreter;
    bool is_past_program, found;
};

static void try_mapping(void *context, const struct mapping *mapping)
{
    struct interpreter_search *search = context;
    bool is_candidate = !search->is_past_program || python_is_usual_name(mapping->path);
    int fd = is_candidate && !search->found ? proc_open_mapped(search->pid, mapping) : -1;

    search->is_past_program = true;
    if (fd < 0)
        return;

    struct elf_file *file = elf_file_open(fd);
    search->found = file && python_interpreter_in(file, mapping->start, mapping->offset, search->interpreter);
    elf_file_close(file);
    close(fd);
}

bool python_interpreter_of(pid_t pid, struct python_interpreter *interpreter)
{
    struct interpreter_search search = {.pid = pid, .interpreter = interpreter};

    proc_visit_code(pid, try_mapping, &search);
    return search.found;
}
