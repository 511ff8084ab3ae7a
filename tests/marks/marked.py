"""Makes the marks of marked.c, for ever."""
import itertools
import time

import bputraced


@bputraced.span("resize")
def resize(size):
    return size // 2


for frame in itertools.count(1):
    bputraced.frame_begin(frame)
    with bputraced.span("preprocess", frame=frame):
        assert resize(8) == 4
    try:
        with bputraced.span("outside"):
            with bputraced.span("in a library"):
                time.sleep(0.002)
            raise KeyError
    except KeyError:
        bputraced.frame_end(frame)
    if frame == 1:
        print("ready", flush=True)
