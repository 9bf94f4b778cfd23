"""Spans in recordings of only some tasks or CPUs, and whose spans they are."""

import subprocess

import pytest
from recording import started
from spans import PerfTrace, cells, rows
from support import need, perf, sonde
from tracing import need_tracefs

SCHED = {"sched:sched_waking": "char comm, int pid",
         "sched:sched_switch": "char prev_comm, int prev_pid, char next_comm, int next_pid"}
WAKE_UP = ("latency", "--begin", "sched_waking", "--key", "pid", "--end", "sched_switch",
           "--end-key", "next_pid")
APP = {"app:start": "int id", "app:stop": "int id"}
PAIR = ("latency", "--begin", "start", "--end", "stop")
IN_INTERRUPT, USER = 8, 2


def wake_up(trace, start, end):
    """Task 7 wakes task 8, and later gives way to it."""
    trace.add(start, "sched_waking", comm=b"sleeper", pid=8)
    return trace.add(end, "sched_switch", prev_pid=7, next_comm=b"sleeper", next_pid=8)


@pytest.mark.parametrize("command, at_exec, is_whole", [
    ("perf record -a -e x sleep 1", False, True),
    ("perf record -age x -- ssh -p 22 -C 0 -G host", False, True),
    ("perf record -a -o -p.data make -C dir -t 3", False, True),
    ("perf sched record sleep 1", False, True),
    ("perf record -C 0-1", False, True),
    ("sonde reclaim record -D 100", False, True),
    ("perf record ls -a", True, False),
    ("sonde record -D 100 -e x make", False, False),
    ("perf record -gp7", False, False),
    ("perf record -e x --filter pid > 1 --pid=7", False, False),
    ("perf record -a --tid 7", False, False),
    ("perf record -u nobody", False, False),
    ("perf record -a -C 0,0 sleep 1", False, False),
    ("perf record --cpu 1", False, False),
    ("perf record -a -e x -G web", False, False),
])
def test_a_wake_up_is_timed_only_if_no_switch_can_be_missing(command, at_exec, is_whole):
    path = wake_up(PerfTrace(SCHED, command, at_exec), 10, 50).write()
    assert cells(rows(*WAKE_UP, path), "status duration_ns") \
        == ["ok,40" if is_whole else "crosses_gap,"]
    assert ("with -a" in sonde(*WAKE_UP, path).stderr) != is_whole


def test_a_missing_end_gets_the_same_advice():
    path = PerfTrace(SCHED, "perf record -p 7").add(10, "sched_waking", pid=8).write()
    assert "1 span may have ended in a task that was not recorded" in sonde(*WAKE_UP, path).stderr


def test_a_recorded_task_that_shows_no_sign_of_life_has_waited():
    trace = PerfTrace(SCHED, "perf record app", at_exec=True)
    wake_up(trace.add(5, "sched_switch", 8, prev_pid=8, next_pid=7), 10, 20)
    trace.add(25, "sched_switch", 8, prev_pid=8, next_pid=7).add(30, "sched_waking", pid=8)
    trace.add(40, "sched_switch", 8, cpu=1, prev_pid=8).add(90, "sched_switch", next_pid=8)
    assert cells(rows(*WAKE_UP, "--tid", "8", trace.write()), "status") == ["ok", "crosses_gap"]


def test_a_span_is_the_waiting_tasks():
    trace = PerfTrace(SCHED, comms={7: "waker"})
    wake_up(wake_up(trace, 10, 20).add(25, "sched_switch", 8, process=3, next_pid=7,
                                       next_comm=b"waker"), 30, 70)
    assert cells(rows(*WAKE_UP, trace.write()), "status pid tid comm") \
        == ["ok,,8,sleeper", "no_begin,7,7,waker", "ok,3,8,sleeper"]
    assert cells(rows(*WAKE_UP, "--comms", "sleeper", "perf.data"), "duration_ns") == ["10", "40"]
    by_task = sonde(*WAKE_UP, "--summary", "perf.data").stdout.split("By task\n")[1]
    assert by_task.splitlines()[1].split()[:2] == ["sleeper-8", "2"]


def test_a_field_that_is_paired_with_a_tid_names_a_task():
    trace = PerfTrace(APP, "perf record app", at_exec=True, comms={8: "worker"})
    trace.add(10, "start", id=8).add(30, "stop", 8)
    assert cells(rows(*PAIR, "--key", "id", "--end-key", "tid", trace.write()), "status tid comm") \
        == ["ok,8,worker"]


@pytest.mark.parametrize("command, begin, end, status", [
    ("-p 7", {}, {"cpu": 1}, "ok"),
    ("-a -G web", {}, {"cpu": 1}, "ok"),
    ("-p 7,8", {}, {"tid": 8}, "crosses_gap"),
    ("-p 7", {}, {"flags": IN_INTERRUPT}, "crosses_gap"),
    ("-a", {}, {"tid": 8, "flags": IN_INTERRUPT}, "ok"),
    ("-p 7", {"mode": USER}, {"tid": 8, "process": 7, "mode": USER}, "ok"),
    ("-t 7,8", {"mode": USER}, {"tid": 8, "process": 7, "mode": USER}, "crosses_gap"),
])
def test_keyed_spans_that_a_task_ends_itself_stay_whole(command, begin, end, status):
    trace = PerfTrace(APP, f"perf record {command}").add(10, "start", **begin)
    trace.add(20, "stop", **end)
    assert cells(rows(*PAIR, "--key", "id", trace.write()), "status") == [status]


def test_a_thread_may_end_its_span_on_a_cpu_that_is_not_recorded():
    trace = PerfTrace(APP | SCHED, "perf record -C 0").add(10, "start").add(20, "stop")
    trace.add(30, "start").add(35, "sched_switch", prev_pid=7).add(90, "stop")
    assert cells(rows(*PAIR, trace.write()), "status") == ["ok", "crosses_gap"]
    PerfTrace(APP, "perf record -C 0").add(10, "start").add(20, "stop").write()
    assert cells(rows(*PAIR), "status") == ["crosses_gap"]
    assert cells(rows(*PAIR, "--key", "cpu"), "status") == ["ok"]


@pytest.mark.parametrize("recorder", [sonde, perf])
@pytest.mark.parametrize("attached", [False, True])
def test_live_recordings_of_one_task(recorder, attached):
    """It wakes a process that is not recorded, again and again."""
    need_tracefs("events/raw_syscalls")
    script = "for i in 1 2 3 4 5 6 7 8; do echo; sleep .02; done"
    record = ("record", "-o", "perf.data", "-e", "sched:sched_waking,sched:sched_switch",
              "-e", "raw_syscalls:*")
    with started(need("cat"), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as outsider:
        pipe = f"/proc/{outsider.pid}/fd/0"
        if attached:
            with started("sh", "-c", f"while :; do {script}; done >{pipe}") as task:
                recorder(*record, "-p", task.pid, "sleep", ".3")
        else:
            recorder(*record, "sh", "-c", f"{script} >{pipe}")
    waits = rows(*WAKE_UP, "--tid", outsider.pid)
    assert {row["comm"] for row in waits} == {"cat"} and "ok" not in cells(waits, "status")
    calls = rows("latency", "--begin", "sys_enter", "--end", "sys_exit", "--key", "tid,id")
    assert "crosses_gap" not in cells(calls, "status") and "ok" in cells(calls, "status")
