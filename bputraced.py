"""Marks for bputraced: they tell it what your own code does, and to which frame.

    import bputraced

    bputraced.frame_begin(n)
    with bputraced.span("preprocess", frame=n):
        ...
    bputraced.frame_end(n)

    @bputraced.span("decode boxes")
    def decode_boxes(output): ...

This file needs only Python 3.8. You may copy it into your project, under the terms of bputraced's LICENSE.

A tracer can hook only machine code. So the import builds, in memory, a library with the two empty functions
and the ELF notes of bputraced.h. Where that fails, or if BPUTRACED_DISABLE is set, marks do nothing.
"""

import functools
import operator
import os
import struct
import sys
from typing import Any, Callable, Tuple, TypeVar, cast

__all__ = ["frame_begin", "frame_end", "span"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Hook = Callable[[Any, int], None]

_END, _FRAME_BEGIN, _FRAME_END = range(3)
_HOOKS = (b"bputraced_hook_begin", b"bputraced_hook_event")
_POINTERS_SYMBOL = "bputraced_python_pointers"
_NAME_LIMIT = 255

# For each machine: its number in ELF, its type of relative relocation, and an empty function.
_MACHINES = {
    "aarch64": (183, 1027, bytes.fromhex("5f2403d5 c0035fd6")),  # bti c; ret
    "x86_64": (62, 8, bytes.fromhex("f30f1efa 90 c3")),  # endbr64; nop; ret
}


def _build_library(machine: int, relative: int, body: bytes) -> bytes:
    """The file is mapped three times, a page of the largest size apart: to be read, as code, and as data.

    The code is not first, because the loader changes the size of its first mapping. A tracer finds a file
    that has no name only by the exact range that the kernel reported.
    """
    notes, symbols, strings, hashes, relocations, code, dynamic, pointers, end = (
        0x190, 0x210, 0x240, 0x270, 0x290, 0x2C0, 0x300, 0x3A0, 0x3B0)
    page, data = 0x10000, 0x20000
    note = struct.Struct("<3I12s2iI24s")
    image = bytearray(end)

    struct.pack_into("<16s2HI3QI6H", image, 0, b"\x7fELF\2\1\1", 3, machine, 1,
                     0, 64, 0, 0, 64, 56, 6, 64, 0, 0)
    segments = (  # type, rights, offset, address, size, alignment
        (1, 4, 0, 0, code, page),  # PT_LOAD
        (1, 5, code, page + code, dynamic - code, page),
        (1, 6, dynamic, data + dynamic, end - dynamic, page),
        (2, 6, dynamic, data + dynamic, pointers - dynamic, 8),  # PT_DYNAMIC
        (4, 4, notes, notes, len(_HOOKS) * note.size, 4),  # PT_NOTE
        (0x6474E551, 6, 0, 0, 0, 16),  # PT_GNU_STACK; without it the loader makes the stacks executable
    )
    for i, (kind, rights, offset, address, size, alignment) in enumerate(segments):
        struct.pack_into("<2I6Q", image, 64 + 56 * i, kind, rights, offset,
                         address, address, size, size, alignment)
    for i, name in enumerate(_HOOKS):
        at, function, pointer = notes + note.size * i, page + code + 32 * i, data + pointers + 8 * i
        note.pack_into(image, at, 10, 36, 1, b"bputraced",
                       function - (at + 24), pointer - (at + 28), len(body), name)
        struct.pack_into("<3Q", image, relocations + 24 * i, pointer, relative, function)
        struct.pack_into("32s", image, function - page, body)

    # One global object, in a hash table of one bucket.
    struct.pack_into("<I2BH2Q", image, symbols + 24, 1, 0x11, 0, 1, data + pointers, end - pointers)
    struct.pack_into("<x32s", image, strings, _POINTERS_SYMBOL.encode())
    struct.pack_into("<5I", image, hashes, 1, 2, 1, 0, 0)
    # DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ, DT_RELAENT, DT_STRSZ and DT_SYMENT.
    struct.pack_into("<16Q", image, dynamic, 4, hashes, 5, strings, 6, symbols, 7, relocations,
                     8, 24 * len(_HOOKS), 9, 24, 10, hashes - strings, 11, 24)
    return bytes(image)


def _load_hooks() -> Tuple[_Hook, _Hook]:
    import ctypes

    image = _build_library(*_MACHINES[os.uname().machine])
    # Some builds of Python have no os.memfd_create. The flag is MFD_CLOEXEC.
    program = ctypes.CDLL(None)
    fd = program.memfd_create(b"bputraced.py", 1)
    os.write(fd, image)
    # The descriptor stays open, for debuggers and for a tracer that is not root. The loader knows a library
    # by its path, so the "." keeps ours apart from one that gets the same descriptor later.
    library = ctypes.CDLL(f"/proc/{os.readlink('/proc/self')}/fd/./{fd}")
    pointers = ctypes.addressof(ctypes.c_void_p.in_dll(library, _POINTERS_SYMBOL))

    # A library's start-up code calls this, and so the agent learns of it. Ours has no such code.
    if hasattr(program, "bputraced_agent_is_loaded"):
        program["__gmon_start__"]()

    # These read the pointer at each call. They keep the GIL, so a mark never lets another thread run.
    begin: Any = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint64)
    event: Any = ctypes.PYFUNCTYPE(None, ctypes.c_uint64, ctypes.c_uint64)
    return begin.from_address(pointers), event.from_address(pointers + 8)


def _do_nothing(first: Any, second: int) -> None:
    pass


_begin: _Hook = _do_nothing
_event: _Hook = _do_nothing
if sys.platform == "linux" and sys.maxsize > 2**32 and not os.environ.get("BPUTRACED_DISABLE"):
    try:
        _begin, _event = _load_hooks()
    except (ImportError, AttributeError, KeyError, OSError, ValueError):
        pass


def _as_id(frame: Any) -> int:
    """Takes numpy's integers too. A mark must not raise, so anything else is 0."""
    try:
        return operator.index(frame)
    except TypeError:
        return 0


def frame_begin(id: int) -> None:
    """The frame starts now. Give each frame in progress a different id."""
    _event(_FRAME_BEGIN, _as_id(id))


def frame_end(id: int) -> None:
    """The frame has its result. Any thread may say so."""
    _event(_FRAME_END, _as_id(id))


class span:
    """A span of this thread's time, as a context manager or a decorator.

    A `frame` of 0 means the frame of the enclosing span, or no frame. Spans must nest on their thread, so
    do not `await` or `yield` inside one.
    """

    __slots__ = ("_name", "_frame")

    def __init__(self, name: str, frame: int = 0) -> None:
        self._name = name[:_NAME_LIMIT] if isinstance(name, bytes) else (
            str(name)[:_NAME_LIMIT].encode("utf-8", "surrogatepass"))
        self._frame = _as_id(frame)

    def __enter__(self) -> "span":
        _begin(self._name, self._frame)
        return self

    def __exit__(self, *exception: object) -> None:
        _event(_END, 0)

    def __call__(self, function: _Function) -> _Function:
        import inspect

        # Calling one of these only creates an object, and a wrapper would hide what kind of function it is.
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function) or (
                inspect.isasyncgenfunction(function)):
            return function

        @functools.wraps(function)
        def marked(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        return cast(_Function, marked)
