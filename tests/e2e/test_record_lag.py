"""A recorder that is kept from running: what it misses is told, and in the right file."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from recording import started, wait_until
from support import (SONDE, compile_program, info, jsonl, need, need_root, preloading,
                     with_perf_events)

pytestmark = with_perf_events
WRITE = "syscalls:sys_enter_write"
WRITES = 20000


@contextmanager
def shell_under(*arguments, **options):
    """A recorder, and in it a shell on one CPU that runs what `tell` gives it."""
    pinned = (need("taskset"), "-c", min(os.sched_getaffinity(0)))
    with started(SONDE, *arguments, *pinned, "sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE, **options) as recording:
        tell(recording, "true")
        yield recording


def tell(recording, command):
    recording.stdin.write(f"{command}; echo\n")
    recording.stdin.flush()
    assert recording.stdout.readline() == "\n"


def write(recording, count):
    tell(recording, f"dd if=/dev/zero of=/dev/null bs=7 count={count} status=none")


@contextmanager
def stopped(recording):
    recording.send_signal(signal.SIGSTOP)
    os.waitpid(recording.pid, os.WUNTRACED)
    yield
    recording.send_signal(signal.SIGCONT)


@contextmanager
def overflowed(*flags, event=WRITE, **options):
    need_root()
    with shell_under("record", "-m", 16, "-e", event, "--filter", "count == 7", *flags,
                     **options) as recording:
        with stopped(recording):
            write(recording, WRITES)
        yield recording


def accounted(*file):
    facts = info(*file)
    return facts["samples"] + facts["lost_records"]


def has_gap(*file):
    return any(row.get("cause") == "lost_records" for row in jsonl(*file))


def turn(recording):
    recording.send_signal(signal.SIGUSR2)
    return Path(recording.stderr.readline().split()[-1])


def test_a_dump_tells_of_a_loss_that_no_record_has_followed():
    with overflowed("--overwrite") as recording:
        assert accounted(turn(recording)) == WRITES
        recording.communicate()


def test_a_loss_is_told_once_and_in_its_own_part():
    with overflowed("--switch-output") as recording:
        first = turn(recording)
        write(recording, 1)
        recording.communicate()
    last = max(Path().glob("perf.data.*"))
    assert accounted(first) == WRITES and accounted(last) == 1 and not has_gap(last)


def test_a_loss_reaches_the_file_while_the_target_is_idle():
    with overflowed() as recording:
        wait_until(lambda: accounted() == WRITES, "the file tells of the loss")
        recording.communicate()


def test_a_group_that_is_read_with_each_sample_tells_of_its_losses():
    with overflowed(event=f"{{{WRITE}}}:S") as recording:
        wait_until(has_gap, "the file tells of the loss")
        said = recording.communicate()[1]
    assert accounted() == WRITES and f"lost {info()['lost_records']} records" in said


def test_a_kernel_that_does_not_count_losses_leaves_a_gap_all_the_same():
    old_kernel = compile_program("no_loss_counts.c", "-D_GNU_SOURCE", "-shared", "-fPIC")
    with overflowed(env=preloading(old_kernel)) as recording:
        assert "lost an unknown number of records" in recording.communicate()[1]
    assert has_gap()
