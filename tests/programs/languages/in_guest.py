"""One thread computes while another wants the GIL. It needs only Debian's python3-minimal."""

import _thread
import time


def hog(done):
    end = time.thread_time() + 4
    while time.thread_time() < end:
        sum(range(10000))
    done.append(True)


def victim():
    done = []
    _thread.start_new_thread(hog, (done,))
    while not done:
        time.sleep(0.01)


victim()
