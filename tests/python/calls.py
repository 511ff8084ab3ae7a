"""calls.py MODE LIBRARY SECONDS: stacks that a reader could get wrong. LIBRARY is built from native.c.

A function whose name ends in _a is only ever called from one that does too, and the same for _b.
"""
import ctypes
import sys
import threading
import time

native = ctypes.CDLL(sys.argv[2])
holding = ctypes.PyDLL(sys.argv[2])  # which keeps the GIL during a call
end = time.monotonic() + float(sys.argv[3])


def inner_a(x):
    return x + 1


def inner_b(x):
    return x + 2


def outer_a(x):
    return inner_a(x)


def outer_b(x):
    return inner_b(x)


def short():
    """Calls that end sooner than they can be read."""
    for i in range(10000):
        outer_a(i)
        outer_b(i)


def call_a(microseconds):
    native.spin_a(microseconds)


def call_b(microseconds):
    native.spin_b(microseconds)


def calls():
    """Native calls, shorter and longer than the time between two readings."""
    for microseconds in 50, 300, 1100, 6000:
        call_a(microseconds)
        call_b(microseconds)
    for _ in range(300000):  # plain Python, during which the interpreter uses its registers in another way
        pass


def lines():
    """The same within one function."""
    for microseconds in 50, 300, 1100, 6000:
        native.spin_a(microseconds)  # line 58
        native.spin_b(microseconds)


def fresh():
    """New code at the address of freed code."""
    for side in "ab":
        names = globals().copy()
        exec(compile(f"def made_{side}(): native.spin_{side}(5000)", f"{side}.py", "exec"), names)
        names.pop(f"made_{side}")()


def hold():
    while time.monotonic() < end:
        holding.rest(30000)


def gil():
    """The main thread waits for the GIL, which the thread "infer" holds while it sleeps."""
    threading.Thread(target=hold, name="infer").start()
    while time.monotonic() < end:
        time.sleep(0.001)


def call(function):
    function(300)


def through_a():
    call(native.spin_a)


def through_b():
    call(native.spin_b)


def shared():
    """One line makes both native calls, as in NumPy's wrappers."""
    through_a()
    through_b()


while time.monotonic() < end:
    globals()[sys.argv[1]]()
