"""moments.py LIBRARY spin|nap PROCESSES THREADS: the native leaf tells the true Python caller."""

import ctypes
import os
import sys
import threading
import time

library, kind, processes, threads = sys.argv[1:]
a, b, c = (getattr(ctypes.CDLL(library), f"{kind}_{name}") for name in "abc")


def call_a():
    a()


def call_b():
    b()


def call_c():
    c()


def work():
    end = time.thread_time() + (0.8 if kind == "spin" else 0.02) / int(processes) / int(threads)
    while time.thread_time() < end:
        for _ in range(30):
            call_a()
            call_b()
            call_c()


def work_in_threads():
    others = [threading.Thread(target=work) for _ in range(int(threads) - 1)]
    for thread in others:
        thread.start()
    work()
    for thread in others:
        thread.join()


for _ in range(int(processes) - 1):
    if not os.fork():
        work_in_threads()
        os._exit(0)
work_in_threads()
for _ in range(int(processes) - 1):
    os.wait()
