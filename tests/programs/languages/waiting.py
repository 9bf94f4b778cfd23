"""Workloads whose waits are known. The first argument names one. Tests find lines by comments."""

import ctypes
import os
import sys
import threading
import time

with_gil = ctypes.PyDLL(None)  # its calls keep the GIL


def start(job, *arguments):
    def named():
        ctypes.CDLL(None).prctl(15, job.__name__.encode())
        job(*arguments)

    thread = threading.Thread(target=named)
    thread.start()
    return thread


def sleeps():
    for _ in range(3):
        time.sleep(0.02)  # short sleep
        time.sleep(0.06)  # long sleep


def asks():
    """Its first calls are left to copies of the stack, and the later ones unwound in the kernel."""
    for _ in range(6):
        time.sleep(0.03)
        os.getpriority(os.PRIO_PROCESS, 0)


def echo(source, sink):
    while os.read(source, 1):
        os.write(sink, b".")


def ping_pong():
    """The two reads have the same native stack, and the second waits three times as often."""
    # So each read sleeps: the answer cannot come before it, from another CPU or by a preemption.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    (their_end, out), (back, their_out) = os.pipe(), os.pipe()
    if not os.fork():
        os.close(out)
        echo(their_end, their_out)
        os._exit(0)
    for turn in range(8000):
        os.write(out, b".")
        if turn % 4:
            os.read(back, 1)  # frequent read
        else:
            os.read(back, 1)  # rare read
    os.close(out)
    os.wait()


def victim(done):
    while not done:
        time.sleep(0.001)  # the victim's sleep


def bystander(lock):
    with lock:  # an ordinary lock
        pass


def with_victim(*jobs):
    done, lock = [], threading.Lock()
    with lock:
        others = [start(victim, done), start(bystander, lock)]
        for thread in [start(job) for job in jobs]:
            thread.join()
    done.append(True)
    for thread in others:
        thread.join()


def hog():
    end = time.monotonic() + 0.3  # no system call, at which a busy machine would preempt it
    while time.monotonic() < end:
        sum(range(100000))  # the hog's line


def dozer():
    for _ in range(4):
        with_gil.usleep(25000)  # short doze
        time.sleep(0.005)
        with_gil.usleep(75000)  # long doze
        time.sleep(0.005)


def computing_holder():
    with_victim(hog)


def sleeping_holder():
    with_victim(dozer)


def rival():
    hog()


def two_holders():
    with_victim(hog, rival)


def stuck():
    time.sleep(0.05)
    with_gil.write(1, b"\n", 1)
    with_gil.sleep(100)  # stuck here


def stuck_holder():
    with_victim(stuck)


globals()[sys.argv[1]]()
