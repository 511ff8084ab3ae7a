/* Compares our offsets with the headers of the CPython that it is built with, and names those that differ. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "lib/python/layout.h"

static int differences;

static void compare(const char *name, size_t ours, size_t theirs)
{
    if (ours != theirs)
        printf("%s is %zu, but should be %zu\n", name, ours, theirs);
    differences += ours != theirs;
}

#define CHECK(ours, type, member) compare(#ours, ours, offsetof(type, member))

static void check_common(const struct python_layout *layout)
{
    CHECK(layout->runtime.interpreter, _PyRuntimeState, interpreters.main);
    CHECK(layout->thread.pthread, PyThreadState, thread_id);
    CHECK(layout->code.file, PyCodeObject, co_filename);
    CHECK(layout->code.name, PyCodeObject, co_name);
    CHECK(layout->code.first_line, PyCodeObject, co_firstlineno);
    compare("text.ascii", layout->text.ascii, sizeof(PyASCIIObject));
    compare("text.other", layout->text.other, sizeof(PyCompactUnicodeObject));
    CHECK(PYTHON_OBJECT_TYPE, PyObject, ob_type);
    CHECK(PYTHON_OBJECT_LENGTH, PyVarObject, ob_size);
    CHECK(PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
    CHECK(PYTHON_TEXT_STATE, PyASCIIObject, state);
    CHECK(PYTHON_THREAD_NEXT, PyThreadState, next);
    CHECK(PYTHON_GIL_HOLDER, struct _gil_runtime_state, last_holder);
    CHECK(PYTHON_GIL_LOCKED, struct _gil_runtime_state, locked);
    CHECK(PYTHON_GIL_CONDITION, struct _gil_runtime_state, cond);
    CHECK(PYTHON_TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
    CHECK(PYTHON_DICT_KEYS, PyDictObject, ma_keys);
    CHECK(PYTHON_DICT_VALUES, PyDictObject, ma_values);
#if PY_MINOR_VERSION < 12
    CHECK(layout->runtime.gil, _PyRuntimeState, ceval.gil);
#else
    CHECK(layout->interpreter.gil, PyInterpreterState, ceval.gil);
#endif
}

static void check_frames(const struct python_layout *layout)
{
#if PY_MINOR_VERSION < 11
    CHECK(layout->interpreter.threads, PyInterpreterState, tstate_head);
    CHECK(layout->thread.frame, PyThreadState, frame);
    CHECK(layout->frame.caller, PyFrameObject, f_back);
    CHECK(layout->frame.code, PyFrameObject, f_code);
    CHECK(layout->frame.position, PyFrameObject, f_lasti);
    CHECK(layout->frame.locals, PyFrameObject, f_localsplus);
    CHECK(layout->code.instructions, PyCodeObject, co_code);
#else
    CHECK(layout->interpreter.threads, PyInterpreterState, threads.head);
    CHECK(layout->thread.frame, PyThreadState, cframe);
    CHECK(layout->thread.current_frame, _PyCFrame, current_frame);
    CHECK(layout->frame.caller, _PyInterpreterFrame, previous);
    CHECK(layout->frame.code, _PyInterpreterFrame, f_code);
    CHECK(layout->frame.position, _PyInterpreterFrame, prev_instr);
    CHECK(layout->frame.state, _PyInterpreterFrame, stacktop);
    CHECK(layout->frame.owner, _PyInterpreterFrame, owner);
    CHECK(layout->frame.locals, _PyInterpreterFrame, localsplus);
    CHECK(layout->code.instructions, PyCodeObject, co_code_adaptive);
    CHECK(layout->shared_keys, PyHeapTypeObject, ht_cached_keys);
#endif
#if PY_MINOR_VERSION < 10
    CHECK(layout->frame.state, PyFrameObject, f_executing);
    CHECK(layout->code.lines, PyCodeObject, co_lnotab);
#else
    CHECK(layout->code.lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION == 10
    CHECK(layout->frame.state, PyFrameObject, f_state);
#endif
}

int main(void)
{
    check_common(python_layout_of(PY_MINOR_VERSION));
    check_frames(python_layout_of(PY_MINOR_VERSION));
    return differences != 0;
}
