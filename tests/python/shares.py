"""shares.py spin|sleep SECONDS: spends 60%, 30% and 10% of its time in three functions, in a named thread.

It prints the shares that it measured itself."""
import sys
import threading
import time

SLEEPS = sys.argv[1] == "sleep"
clock = time.monotonic if SLEEPS else time.thread_time
spent: "dict[str, float]" = {}
due: "dict[str, float]" = {}


def spend(name, seconds):
    start, due[name] = clock(), due.get(name, 0) + seconds
    while spent.get(name, 0) + clock() - start < due[name]:
        if SLEEPS:
            time.sleep(max(0, due[name] - spent.get(name, 0) - clock() + start))
        total = 0
        for i in range(2000):
            total += i * i
    spent[name] = spent.get(name, 0) + clock() - start


def 解码():
    spend("解码", 0.036)  # line 26


def resize():
    spend("resize", 0.018)


def draw():
    spend("draw", 0.006)


def loop():
    while sum(spent.values()) < float(sys.argv[2]):
        解码()
        resize()
        draw()


thread = threading.Thread(target=loop, name="后处理")
thread.start()
thread.join()
print(*(round(100 * part / sum(spent.values()), 1) for part in spent.values()))
