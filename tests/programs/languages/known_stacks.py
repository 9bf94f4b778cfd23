"""Spins in each of the cases that its arguments name, and prints the stack that Python sees there.

That is a line of JSON for each: the case, and the callers of spin(), innermost first.
"""

import asyncio
import ctypes
import functools
import json
import os
import sys
import threading
import time

SECONDS = 0.04
LIBC = ctypes.CDLL(None)


def spin(case, seconds=SECONDS):
    frame, callers = sys._getframe(1), []
    while frame:
        code = frame.f_code
        callers.append((getattr(code, "co_qualname", code.co_name), code.co_filename,
                        frame.f_lineno or 0))
        frame = frame.f_back
    os.write(1, json.dumps([case, callers]).encode() + b"\n")
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass
    return 0


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Cart:
    def __init__(self, depth=0):
        if depth:
            self.total()

    def total(self):
        return self.Item.price()

    class Item:
        @staticmethod
        def price():
            return Till().balance


class Till:
    @property
    def balance(self):
        return self.count()

    @classmethod
    @logged
    def count(cls):
        return cls().total()

    @functools.lru_cache
    def total(self):
        def coins():
            class Roll:
                def weigh(self):
                    return spin("methods")

            return (lambda: Roll().weigh())()

        return coins()


def methods():
    # From 3.13 a call that has become hot puts a frame of the interpreter's own under __init__.
    for depth in [0] * 100 + [1]:
        Cart(depth)


def generators():
    def inner():
        yield spin("generators")

    def outer():
        yield from inner()

    for _ in outer():
        pass


def coroutines():
    async def fetch():
        await asyncio.sleep(0)
        spin("coroutines")

    async def serve():
        await fetch()

    asyncio.run(serve())


def sort_key():
    sorted([1], key=lambda _: spin("sort_key"))


def callback():
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(left, right):
        return spin("callback")

    LIBC.qsort((ctypes.c_int * 2)(), 2, 4, compare)


def finalizer():
    class Doomed:
        def __del__(self):
            spin("finalizer")

    def keep(_):
        return None

    list(map(lambda _: keep(Doomed()), [1]))


def threads():
    both = [threading.Thread(target=lambda: spin("threads")),
            threading.Thread(target=lambda: spin("threads_too"))]
    for thread in both:
        thread.start()
    for thread in both:
        thread.join()


def c_threads():
    """Each gets the stack and the thread state of the one before."""
    def run(function):
        thread = ctypes.c_ulong()
        start = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(function)
        LIBC.pthread_create(ctypes.byref(thread), None, start, None)
        LIBC.pthread_join(thread, None)

    run(lambda _: spin("c_threads"))
    run(lambda _: spin("c_threads_too"))


def forked():
    def fork():
        if not os.fork():
            spin("forked")
            time.sleep(0.1)
            os._exit(0)
        os.wait()

    thread = threading.Thread(target=fork)
    thread.start()
    thread.join()


def recursion(depth=200):
    return recursion(depth - 1) if depth else spin("recursion")


def names():
    """Strings of one, two and four bytes for each character."""
    for name in "größe", "цена", "𠀀":
        source = f"def {name}():\n" + "\n" * 300 + f"    spin('names {name}')\n{name}()"
        exec(compile(source, f"/nowhere/{name}.py", "exec"), {"spin": spin})


for name in sys.argv[1:]:
    globals()[name]()
