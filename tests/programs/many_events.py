"""Fires many kinds of tracepoints. Usage: many_events.py TRACEFS_INSTANCE"""

import fcntl
import mmap
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path


def use_files():
    os.mkdir("folder")
    with open("folder/file", "wb+", buffering=0) as file:
        file.write(b"x" * 300000)
        fcntl.flock(file, fcntl.LOCK_EX)
        fcntl.lockf(file, fcntl.LOCK_EX)
        os.fsync(file.fileno())
        os.posix_fallocate(file.fileno(), 0, 600000)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with mmap.mmap(file.fileno(), 0) as mapping:
            mapping[5000] = mapping[100000]
            mapping.flush()
        os.pread(file.fileno(), 9000, 200000)
        file.truncate(100)
    os.symlink("file", "folder/link")
    os.rename("folder/file", "moved")
    os.unlink("moved")


def use_memory():
    with mmap.mmap(-1, 4 << 20, mmap.MAP_PRIVATE) as mapping:
        mapping.write(b"x" * 200000)
        mapping.madvise(mmap.MADV_DONTNEED)


def use_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client, server.accept()[0] as peer:
            client.send(b"x" * 1000)
            peer.recv(1000)
            peer.send(b"unread")


def use_tasks():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    time.sleep(0.01)
    subprocess.run(["true"], check=True)


instance = Path(sys.argv[1])
(instance / "set_event_pid").write_text(str(os.getpid()))
(instance / "tracing_on").write_text("1")
(instance / "trace_marker").write_text("a marker\n")
(instance / "trace_marker_raw").write_bytes(b"\1\0\0\0data")
(instance / "options/stacktrace").write_text("1")
os.getppid()
(instance / "options/stacktrace").write_text("0")
use_files()
use_memory()
use_network()
use_tasks()
(instance / "tracing_on").write_text("0")
