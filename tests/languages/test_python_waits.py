"""--off-cpu on Python: which line waits, and who holds the GIL meanwhile."""

import re
import subprocess
from collections import Counter

import pytest
from bpf import need_bpf
from recording import recorder, started
from support import PROGRAMS, folded, jsonl, samples, sonde

WAITING = PROGRAMS / "languages/waiting.py"


def line_of(comment):
    lines = WAITING.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def line_in(stack):
    return next((frame["line"] for frame in stack if frame.get("file") == str(WAITING)), None)


def record_waits(python, workload):
    need_bpf()
    sonde("record", "--off-cpu", "--", python, WAITING, workload)
    return [row for row in samples() if "state" in row]


def shares(waits, key):
    """Of their time, by a function of each."""
    sums = Counter()
    for wait in waits:
        sums[key(wait)] += wait["duration_ns"]
    return Counter({value: ns / sum(sums.values()) for value, ns in sums.items()})


def for_gil(waits, comm):
    return [wait for wait in waits if wait["comm"] == comm and wait.get("for_gil")]


def holder(wait):
    return wait.get("holder_comm"), line_in(wait.get("holder_stack", []))


def test_a_sleep_has_its_line(python):
    sleeps = [wait for wait in record_waits(python, "sleeps") if wait["state"] == "asleep"]
    lines = [line_in(wait["stack"]) for wait in sleeps]
    short, long = line_of("short sleep"), line_of("long sleep")
    assert [line for line in lines if line in (short, long)] == [short, long] * 3
    assert not any(wait.get("for_gil") for wait in sleeps)


def test_without_bpf_no_sleep_is_said_to_be_for_something_else():
    sonde("record", "--no-bpf", "--off-cpu", "--", "/usr/bin/python3", WAITING, "sleeps")
    table = sonde("report", "--stdio", "-g", "none", "--no-children", "--sort", "holder").stdout
    assert float(re.search(r"([\d.]+)% +\?", table)[1]) > 10


def test_a_burst_keeps_the_waits_of_two_lines_apart(python):
    waits = [wait for wait in record_waits(python, "ping_pong") if wait["state"] == "runnable"]
    frequent, rare = ([wait for wait in waits if line_in(wait["stack"]) == line_of(comment)]
                      for comment in ("frequent read", "rare read"))
    for found, turns in (frequent, 6000), (rare, 2000):
        assert sum(wait.get("short_waits", 1) for wait in found) == pytest.approx(turns, rel=0.25)
    longest = max(frequent, key=lambda wait: wait.get("short_waits", 1))
    assert any(longest["start_ns"] < wait["time_ns"] and wait["start_ns"] < longest["time_ns"]
               for wait in rare), "the two were not added up in one burst"


def test_a_holder_that_computes(python):
    waits = record_waits(python, "computing_holder")
    victims = for_gil(waits, "victim")
    assert sum(wait["duration_ns"] for wait in victims) > 150e6
    assert shares(victims, holder)["hog", line_of("the hog's line")] > 0.7
    assert shares(victims, lambda wait: line_in(wait["stack"]))[line_of("the victim's sleep")] > 0.9
    assert all(wait["state"] == "asleep" for wait in victims)

    longest = max((wait for wait in waits if wait["comm"] == "bystander"),
                  key=lambda wait: wait["duration_ns"])
    assert line_in(longest["stack"]) == line_of("an ordinary lock") and "for_gil" not in longest


def test_a_holder_that_sleeps_in_every_output(python):
    victims = for_gil(record_waits(python, "sleeping_holder"), "victim")
    found, long = shares(victims, holder), line_of("long doze")
    assert found["dozer", long] == pytest.approx(0.75, abs=0.1)
    assert found["dozer", line_of("short doze")] == pytest.approx(0.25, abs=0.1)

    report = sonde("report", "--stdio", "-g", "none", "--no-children", "--comms", "victim",
                   "--sort", "comm,holder,holder_symbol,holder_srcline").stdout
    rows = [line.split() for line in report.splitlines() if line and not line.startswith("#")]
    tid = next(wait["holder_tid"] for wait in victims if wait.get("holder_comm") == "dozer")
    assert ["victim", f"{tid}:dozer", "dozer", f"waiting.py:{long}"] in [row[1:] for row in rows]
    assert re.search(r"They slept [\d.]+ ms for the GIL", report)
    assert re.search(rf"for the GIL, held by dozer \d+/{tid} in dozer \(waiting.py:{long}\)",
                     sonde("script", "-F", "comm,period").stdout)
    microseconds = sum(count for stack, count in folded("--comms", "victim").items()
                       if stack.endswith(";[GIL];[off-cpu]"))
    assert microseconds == pytest.approx(sum(wait["duration_ns"] for wait in victims) / 1000,
                                         rel=0.01)


def test_two_holders_wait_for_each_other_and_not_for_the_thread_in_between(python):
    waits = record_waits(python, "two_holders")
    for comm, other in ("hog", "rival"), ("rival", "hog"):
        found = shares(for_gil(waits, comm), lambda wait: wait.get("holder_comm"))
        # On a busy machine the victim is preempted now and then with the GIL.
        assert found[other] > max(0.3, found["victim"]) and not found[comm], found


def test_a_holder_that_was_stuck_before_sonde_came(python):
    need_bpf()
    with started(python, WAITING, "stuck_holder", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with recorder("--off-cpu", "-p", process.pid, "--duration", "0.3") as recording:
            assert recording.wait() == 0
    assert shares(for_gil(samples(), "victim"), holder)["stuck", line_of("stuck here")] > 0.8


def test_a_span_that_the_kernel_pairs_has_the_frames_of_its_begin(python):
    need_bpf()
    rows = jsonl("--begin", "syscalls:sys_enter_getpriority", "--end",
                 "syscalls:sys_exit_getpriority", "-g", "--", python, WAITING, "asks",
                 command="latency")
    assert [";asks_[j];" in row["stack"] for row in rows] == [True] * 6
