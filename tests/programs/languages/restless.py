"""Programs whose stacks change all the time, or are odd. The argument names one."""

import ctypes
import hashlib
import os
import sys
import threading
import time


def for_a_while(seconds=0.2):
    end = time.process_time() + seconds
    return iter(lambda: time.process_time() < end, False)


def leaf(number):
    return number


def by_map(number):
    return sum(map(leaf, range(4)))


def by_sort(number):
    return sorted(range(4), key=by_map)


def calls(seconds=0.4):
    for _ in for_a_while(seconds):
        max(range(50), key=by_sort)


def run_0(code):
    exec(code, {})


def run_1(code):
    exec(code, {})


def run_2(code):
    exec(code, {})


def fleeting():
    """Each code object is freed at once, and the next gets its memory."""
    for number, _ in enumerate(for_a_while()):
        kind = number % 3
        source = f"def made_{kind}():\n for _ in range(9000): pass\nmade_{kind}()"
        globals()[f"run_{kind}"](compile(source, f"<made {kind}>", "exec"))


def lookalikes():
    """Their names and paths are as long as each other's, and end alike."""
    for letter in "abcdef":
        name = f"{letter}_request_for_the_user"
        source = f"def {name}():\n for _ in range(2000000): pass\n{name}()"
        space = {}
        exec(compile(source, f"/srv/{letter}/templates/index.html", "exec"), space)
        space.clear()


@ctypes.CFUNCTYPE(ctypes.c_int)
def compare():
    return 0


def by_qsort():
    qsort, numbers = ctypes.PyDLL(None).qsort, (ctypes.c_int * 1000)()
    for _ in for_a_while():
        qsort(numbers, len(numbers), 4, compare)


def descend(depth):
    return next(map(descend, [depth - 1])) if depth else by_qsort()


def through_c():
    """Its native stack is deeper than a copy."""
    descend(240)


def sink(depth):
    return sink(depth - 1) if depth else calls(0.06)


def abyss():
    sys.setrecursionlimit(10000)
    sink(3000)


def digest(data):
    for _ in for_a_while():
        hashlib.sha256(data).digest()


def without_gil():
    thread = threading.Thread(target=digest, args=[bytes(1 << 20)])
    thread.start()
    calls(0.2)
    thread.join()


def orphaned():
    """The main thread ends, and another goes on."""
    def survivor():
        time.sleep(0.1)
        calls(0.3)
        os._exit(0)

    threading.Thread(target=survivor).start()
    ctypes.CDLL(None).pthread_exit(0)


def nameless():
    calls.__code__ = calls.__code__.replace(co_qualname="")
    calls()


def green():
    import greenlet
    greenlet.greenlet(calls).switch(0.2)


def subinterpreter():
    import _testcapi
    _testcapi.run_in_subinterp("def guest():\n for _ in range(5000000): pass\nguest()")


def damaged(previous, name):
    """With these offsets, points a frame at itself and at nothing, and then its name at nothing."""
    def victim(address, value):
        word = ctypes.c_uint64.from_address(address(sys._getframe()))
        sound, word.value = word.value, value(ctypes.addressof(word))
        for _ in range(2000000):
            pass
        word.value = sound

    def own(frame):
        is_object = sys.version_info < (3, 11)
        return id(frame) if is_object else ctypes.c_uint64.from_address(id(frame) + 24).value

    victim(lambda frame: own(frame) + int(previous), lambda at: at - int(previous))
    victim(lambda frame: own(frame) + int(previous), lambda at: 8)
    victim(lambda frame: id(frame.f_code) + int(name), lambda at: 8)


globals()[sys.argv[1]](*sys.argv[2:])
