"""Without BPF, Python's frames are read after the sample. They must still be of its moment."""

import os
import shutil
import subprocess
from collections import Counter

import pytest
from recording import KNOWN_NAMES, started
from support import PROGRAMS, compile_program, need, need_root, samples, sonde, with_perf_events

pytestmark = with_perf_events


def moments(kind, processes=1, threads=1):
    library = compile_program("languages/moments.c", "-shared", "-fPIC", *KNOWN_NAMES)
    shutil.copy(PROGRAMS / "languages/moments.py", ".")
    return need("/usr/bin/python3"), "moments.py", library, kind, processes, threads


def verdicts(kind):
    """Counts the samples in the library by whether they have the caller that they must have."""
    counts = Counter()
    for row in samples():
        names = [frame.get("symbol") or "" for frame in row["stack"]]
        callers = [frame["symbol"] for frame in row["stack"] if frame.get("language")
                   and "reason" not in frame]
        for callee in (name for name in names if name.startswith(f"{kind}_")):
            if callers:
                counts["right" if callers[:2] == [f"call_{callee[-1]}", "work"] else "wrong"] += 1
            else:
                counts["marked" if "[missing]" in names else "unmarked"] += 1
    return counts


def assert_never_wrong(counts, at_least):
    """How many are read in time depends on the load. `make bench` measures that."""
    assert not counts["wrong"] and not counts["unmarked"], counts
    assert counts["right"] > max(at_least * counts.total(), 50), counts


@pytest.mark.parametrize("processes, threads", [(1, 1), (6, 1), (2, 4)])
def test_without_root(nobody, processes, threads):
    nobody("record", "-F", 2000, "--", *moments("spin", processes, threads))
    assert_never_wrong(verdicts("spin"), at_least=0.5)


def test_a_reader_that_may_not_preempt_marks_the_stack(nobody):
    command = need("chrt"), "--other", 0, *moments("spin")
    nobody("record", "--", *command, prefix=(need("chrt"), "--batch", 0))
    counts = verdicts("spin")
    assert not counts["wrong"] and not counts["unmarked"] and counts["marked"] > 100, counts


@pytest.mark.parametrize("threads", [1, 8])
def test_waits(threads):
    need_root()
    sonde("record", "--off-cpu", "--no-bpf", "--", *moments("nap", threads=threads))
    assert_never_wrong(verdicts("nap"), at_least=0.5 / threads)


def test_events_that_bpf_does_not_unwind():
    need_root()
    sonde("record", "-e", "cpu-clock", "-d", "--", *moments("spin"))
    assert_never_wrong(verdicts("spin"), at_least=0.5)


def test_a_sleep_has_its_line_without_root(nobody):
    script = "import time\ndef rest():\n    time.sleep(0.5)\nrest()"
    nobody("record", "--off-cpu", "--", need("/usr/bin/python3"), "-c", script)
    longest = max(samples(), key=lambda row: row["period"])
    assert [(frame["symbol"], frame["line"]) for frame in longest["stack"]
            if frame.get("language")] == [("rest", 3), ("<module>", 4)]


def test_a_thread_that_sleeps_already_has_its_line(python, unwinding):
    script = "import os\ndef rest():\n    os.write(1, b'\\n'), os.read(0, 1)\nrest()"
    with started(python, "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        sonde("record", "--off-cpu", "-p", program.pid, "--duration", "200ms")
    longest = max(samples(), key=lambda row: row["period"])
    assert [(frame["symbol"], frame["line"]) for frame in longest["stack"]
            if frame.get("language")] == [("rest", 3), ("<module>", 4)]


def test_the_readers_start_only_for_python():
    def readers(*command):
        script = '"$@"; cat /proc/$PPID/task/*/comm'
        output = sonde("record", "--no-bpf", "--", "sh", "-c", script, "sh", *command).stdout
        return output.split().count("sonde-reader")

    assert readers("sleep", 0.1) == 0
    assert readers(need("/usr/bin/python3"), "-c", "import time; time.sleep(0.5)") \
        >= len(os.sched_getaffinity(0))
