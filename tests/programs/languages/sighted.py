"""Workloads whose Python stacks are known. The first argument names one."""

import ctypes
import hashlib
import inspect
import os
import sys
import threading
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def plain(seconds="0.2"):
    spin(float(seconds))


def in_kernel():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        os.urandom(1 << 18)


def hash_without_gil():
    data = bytes(1 << 20)
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        hashlib.sha256(data)


def hold_gil():
    spin(0.1)


def crowd():
    """The two that work are the oldest, and so the last in the interpreter's list."""
    go, done = threading.Event(), threading.Event()

    def work(job):
        print(job.__name__, threading.get_native_id(), flush=True)
        go.wait()
        job()

    workers = [threading.Thread(target=work, args=[job]) for job in (hash_without_gil, hold_gil)]
    idlers = [threading.Thread(target=done.wait) for _ in range(300)]
    for thread in workers + idlers:
        thread.start()
        if thread in workers:
            time.sleep(0.05)
    go.set()
    for thread in workers:
        thread.join()
    done.set()


def forks():
    """Each child runs code that only it has, at the addresses of its siblings', and is gone."""
    for number in range(20):
        if not os.fork():
            exec(f"def child_{os.getpid()}(): spin(0.008)\nchild_{os.getpid()}()", globals())
            os._exit(number)
        os.wait()


def make_and_call(name):
    scope = {"spin": spin}
    exec(f"def {name}(): spin(0.001)", scope)
    scope.pop(name)()


def even(number):
    make_and_call(f"even_{number:03}")


def odds(number):
    make_and_call(f"odds_{number:03}")


def churn():
    for number in range(150):
        even(number)
        odds(number)


def descend(depth):
    return descend(depth - 1) if depth else spin(0.1)


def deep(depth):
    sys.setrecursionlimit(5000)
    descend(int(depth))


def unwalkable(library):
    ctypes.CDLL(library).spin_on_other_register()


def callbacks(library):
    """A thread of C gets a new thread state for each call, and another may get its old one."""
    def first():
        spin(0.001)

    def second():
        spin(0.001)

    callback = ctypes.CFUNCTYPE(None)
    ctypes.CDLL(library).call_from_two_threads(callback(first), callback(second))


def subinterpreters():
    """The second thread runs one that the first has made."""
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13)
                              else "_xxsubinterpreters")
    source = inspect.getsource(spin)

    def enter(interpreter, name):
        interpreters.run_string(interpreter, f"import time\n{source}\n"
                                             f"def {name}(): spin(0.1)\n{name}()")

    own, other = interpreters.create(), interpreters.create()
    thread = threading.Thread(target=enter, args=[other, "in_second"])
    thread.start()
    enter(own, "in_first")
    thread.join()


def attached():
    print(flush=True)
    while True:
        spin(1)


globals()[sys.argv[1]](*sys.argv[2:])
