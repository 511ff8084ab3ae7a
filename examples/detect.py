"""The Python program of docs/tutorial.md. It runs a model on 100 frames, and decodes the results."""
from __future__ import annotations

import argparse
import ctypes
import math
import threading
import time
from pathlib import Path

FRAMES = 100
CELLS = 120000
THRESHOLD = 0.999


def decode_boxes(scores: list[float]) -> list[int]:
    boxes = []
    for cell, score in enumerate(scores):
        if 1 / (1 + math.exp(-score)) > THRESHOLD:
            boxes.append(cell)
    return boxes


def run(binding: ctypes.CDLL, frames: range, scores: list[float]) -> None:
    for frame in frames:
        if binding.forward(frame) < 0:
            raise RuntimeError("the model failed")
        decode_boxes(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1, help="share the frames among this many threads")
    count = parser.parse_args().threads
    # Like the vendor's binding, PyDLL keeps the GIL during a call.
    binding = ctypes.PyDLL(str(Path(__file__).parent.parent / "build/examples/libbinding.so"))
    scores = [7 * math.sin(cell) for cell in range(CELLS)]
    threads = [threading.Thread(target=run, args=(binding, range(i, FRAMES, count), scores),
                                name=f"worker{i}")
               for i in range(count)]
    start = time.monotonic()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(f"detect.py: {FRAMES / (time.monotonic() - start):.1f} frames/s")


if __name__ == "__main__":
    main()
