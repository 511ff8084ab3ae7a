/* Where CPython keeps what we read. The offsets are the same on x86-64 and arm64. */
#pragma once

#include "lib/base/common.h"

#define PYTHON_OLDEST 8
#define PYTHON_NEWEST 12

/* tests/python/layout.c compares all of these with the headers of each version. */
struct python_layout {
    unsigned minor; /* 10 for Python 3.10 */
    struct {
        uint16_t interpreter, gil; /* gil is 0 if the interpreter points to it */
    } runtime;
    struct {
        uint16_t threads, gil;
    } interpreter;
    struct {
        uint16_t frame, pthread;
        uint16_t current_frame; /* from 3.11 on, `frame` leads to a struct that has this member */
    } thread;
    struct {
        uint16_t caller, code, position, state, owner, locals;
    } frame;
    struct {
        uint16_t file, name, first_line, lines, instructions;
    } code;
    struct {
        uint16_t ascii, other;
    } text;
    uint16_t shared_keys; /* in a class: the keys of its instances' attributes */
};

/* These are the same in all versions. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16,
    PYTHON_BYTES_DATA = 32,
    PYTHON_TEXT_STATE = 32,
    PYTHON_THREAD_NEXT = 8,
    PYTHON_GIL_HOLDER = 8,
    PYTHON_GIL_LOCKED = 16,
    PYTHON_GIL_CONDITION = 32,
    PYTHON_GIL_SIZE = 208, /* on arm64 it is larger, but the rest is the tail of a mutex */
    PYTHON_TYPE_DICT_OFFSET = 288,
    PYTHON_DICT_KEYS = 32,
    PYTHON_DICT_VALUES = 40,
};

/* NULL for a version that we cannot read. */
const struct python_layout *python_layout_of(unsigned minor);
