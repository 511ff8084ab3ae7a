"""tasks.py MODE LIBRARY: runs the simulated model through the tutorial's binding, which it loads late."""
import ctypes
import multiprocessing
import queue
import sys
import threading
import time


def load():
    return ctypes.PyDLL(sys.argv[2]).forward


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(100))


def run(tasks):
    forward = load()
    for frame in range(tasks):
        forward(frame)


def late():
    time.sleep(0.2)
    run(5)


def workers():
    forked = multiprocessing.get_context("fork").Process
    spawned = multiprocessing.get_context("spawn").Process
    processes = [kind(target=run, args=(5,)) for kind in (forked, forked, spawned, spawned)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()


def in_threads(*functions):
    threads = [threading.Thread(target=function, name=f"infer{i}") for i, function in enumerate(functions)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def holding():
    """Each of three threads prepares a frame for 4 ms, and then runs the model."""
    forward = load()

    def loop():
        for frame in range(30):
            compute(0.004)
            forward(frame)

    in_threads(loop, loop, loop)


def feeder():
    """One thread prepares frames in many short steps that release the GIL, and another runs the model."""
    forward = load()
    frames: "queue.Queue[int]" = queue.Queue(2)

    def feed():
        for frame in range(80):
            for _ in range(4):
                time.sleep(0.001)
            frames.put(frame)

    in_threads(feed, lambda: [forward(frames.get()) for _ in range(80)])


def thread_for_each_task():
    forward = load()

    def infer():
        forward(0)
        compute(0.008)

    for _ in range(30):
        thread = threading.Thread(target=infer)
        thread.start()
        thread.join()


def read_camera():
    time.sleep(0.01)


def save_result():
    time.sleep(0.5)


def stall():
    forward = load()
    for frame in range(80):
        read_camera()
        forward(frame)
        if frame == 60:
            save_result()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
