"""A signal ends sonde although nobody reads its output, and a slow reader still gets all of it."""

import fcntl
import os
import pty
import re
import signal
import socket
import subprocess
import termios
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from recording import is_running, pid_in, started, wait_until
from support import SONDE, info, lack, sonde, with_perf_events

pytestmark = with_perf_events
BUSY = ["sh", "-c", "echo $$ >$0; ulimit -t 60; while :; do :; done"]
IDLE = ["sh", "-c", "echo $$ >$0; exec sleep 1000"]
LOST = "it stayed blocked after the signal to end, so the rest is lost"


@contextmanager
def channel(kind):
    """A reading and a writing descriptor."""
    ends = {"pipe": os.pipe, "terminal": pty.openpty,
            "socket": lambda: [end.detach() for end in socket.socketpair()]}[kind]()
    try:
        yield ends
    finally:
        for end in ends:
            os.close(end)


def clog(fd):
    if os.isatty(fd):
        termios.tcflow(fd, termios.TCOOFF)
        return
    # Not by O_NONBLOCK, which sonde would share.
    if Path(f"/proc/self/fd/{fd}").is_socket():
        with socket.socket(fileno=os.dup(fd)) as end, suppress(BlockingIOError):
            while True:
                end.send(b"x", socket.MSG_DONTWAIT)
        return
    with open(os.open(f"/proc/self/fd/{fd}", os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as end:
        while end.write(bytes(4096)) or end.write(b"x"):
            pass


def test_a_signal_ends_each_live_command_and_what_it_started():
    """All at once, as each one waits for its reader first."""
    record, top = ["record", "-e", "cpu-clock:u"], ["top", "-e", "cpu-clock:u", "-d", "0.1"]
    cases = [("pipe", "stdout", signal.SIGTERM, [*record, "-o", "-"], 1),
             ("socket", "stdout", signal.SIGINT, [*record, "-o", "-"], 1),
             ("pipe", "stderr", signal.SIGHUP, record, 0),
             ("terminal", "stdout", signal.SIGTERM, ["stat", "-I", "10", "-o", "-"], 1),
             ("pipe", "stderr", signal.SIGINT, ["stat"], 1),
             ("pipe", "stdout", signal.SIGTERM, [*top, "--stdio"], 1)]
    with ExitStack() as stack:
        running = []
        for i, (kind, stream, number, arguments, _) in enumerate(cases):
            _, output = stack.enter_context(channel(kind))
            process = stack.enter_context(started(SONDE, *arguments, *IDLE, f"pid{i}",
                                                  **{"stderr": subprocess.PIPE, stream: output}))
            running.append((process, pid_in(f"pid{i}")))
            clog(output)
            process.send_signal(number)
        for (process, command), (_, stream, _, arguments, status) in zip(running, cases):
            assert process.wait(60) == status, arguments
            assert not is_running(command), arguments
            assert stream == "stderr" or LOST in process.stderr.read(), arguments
    assert info()["complete"]


def test_the_browser_ends_on_a_stopped_terminal_and_restores_its_modes():
    if "ncursesw): yes" not in sonde("version").stdout:
        lack("ncursesw")
    sonde("record", "-e", "page-faults:u", "-c", "1", "true")
    with channel("terminal") as (master, terminal):
        modes = termios.tcgetattr(terminal)
        with started(SONDE, "report", "--tui", stdout=terminal,
                     env={**os.environ, "TERM": "xterm"}) as browser:
            os.read(master, 1)
            wait_until(lambda: termios.tcgetattr(terminal) != modes, "it has the terminal")
            clog(terminal)
            browser.terminate()
            assert browser.wait(60) == -signal.SIGTERM
        assert termios.tcgetattr(terminal) == modes


def test_a_fifo_without_a_reader_starts_nothing():
    os.mkfifo("fifo")
    with started(SONDE, "record", "-o", "fifo", "touch", "ran", stderr=subprocess.PIPE) as process:
        status = Path(f"/proc/{process.pid}/status")
        wait_until(lambda: int(re.search(r"SigCgt:\s(\w+)", status.read_text())[1], 16)
                   >> signal.SIGURG - 1 & 1, "it has a timer for its wait")
        process.terminate()
        assert process.wait(60) == 1
        assert "nothing was recorded: no reader has opened fifo" in process.stderr.read()
    assert not Path("ran").exists()


@contextmanager
def recorder_behind_a_full_pipe():
    """What had to be read for the command to start is in perf.data."""
    with started(SONDE, "record", "-e", "cpu-clock:u", "-o", "-", *BUSY, "pid",
                 stdout=subprocess.PIPE, stderr=subprocess.PIPE, pipesize=4096) as process:
        with open("perf.data", "wb") as file:
            while not Path("pid").exists():
                file.write(os.read(process.stdout.fileno(), 4096))
        stat = Path(f"/proc/{pid_in('pid')}/stat")
        wait_until(lambda: int(stat.read_text().split()[13]) > 30, "there are some 300 samples")
        yield process


def test_a_reader_that_takes_a_few_bytes_at_a_time_gets_the_whole_recording():
    with recorder_behind_a_full_pipe() as process, open("perf.data", "ab", 0) as file:
        process.send_signal(signal.SIGINT)
        for _ in range(30):
            file.write(os.read(process.stdout.fileno(), 8))
            time.sleep(0.1)
        file.write(process.stdout.buffer.read())
        assert process.wait() == 0
    assert info()["complete"] and info()["samples"] > 100


def test_a_second_signal_does_not_wait_for_a_slow_reader():
    with recorder_behind_a_full_pipe() as process:
        def has_ended():
            process.send_signal(signal.SIGINT)
            os.read(process.stdout.fileno(), 1)
            return process.poll() is not None

        wait_until(has_ended, "it ends")
        assert process.returncode == 1 and LOST in process.stderr.read()


@pytest.mark.parametrize("arguments", [["stat", "-I", "10", "-o", "-"],
                                       ["top", "--stdio", "-d", "0.1"]], ids=["stat", "top"])
def test_a_reader_that_leaves_ends_the_command_too(arguments):
    with started(SONDE, *arguments, *IDLE, "pid", stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE) as process:
        command = pid_in("pid")
        process.stdout.close()
        assert process.wait(60) == 1 and "Broken pipe" in process.stderr.read()
    assert not is_running(command)


def test_a_non_blocking_output_is_waited_for():
    with channel("pipe") as (reading, writing):
        fcntl.fcntl(writing, fcntl.F_SETFL, os.O_NONBLOCK)
        clog(writing)
        with started(SONDE, "--version", stdout=writing) as process:
            state = Path(f"/proc/{process.pid}/stat")
            wait_until(lambda: state.read_text().split()[2] in "SZ", "it has tried to write")
            os.read(reading, 1 << 16)
            assert process.wait(60) == 0
        os.write(writing, b"end")
        assert b"sonde " in os.read(reading, 1 << 20)
