"""compress.py SECONDS: two threads take turns with the GIL, and one calls a native library."""
import sys
import threading
import time
import zlib

end = time.monotonic() + float(sys.argv[1])


def pack():
    data = bytes(range(256)) * 8000
    while time.monotonic() < end:
        zlib.compress(data)  # line 13


def count():
    while time.monotonic() < end:
        pass


sys.setswitchinterval(0.05)
threading.Thread(target=count, name="counter").start()
pack()
