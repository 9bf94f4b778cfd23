"""`sonde latency`, and through it the pairing and the statistics that others share."""

import json
import random

import pytest
from spans import Trace, cells, rows
from support import sonde
from tracing import need_tracefs

PAIR = ("latency", "--begin", "start", "--end", "app:stop")
TIMES = "start_ns duration_ns status"


@pytest.fixture
def trace():
    return Trace({"app:start": "int id, u64 block", "app:stop": "u64 block, long done, int id"},
                 comms={7: "=one", 8: "two"})


def test_threads_pair_apart_and_across_cpus(trace):
    trace.add(100, "start").add(150, "start", tid=8).add(170, "stop", tid=8)
    trace.add(400, "stop", cpu=1)
    assert cells(rows(*PAIR, trace.write()), TIMES + " comm cpu") \
        == ["150,20,ok,two,0", "100,300,ok,'=one,0"]
    assert cells(rows(*PAIR, "--cpu", "0", "--tid", "7", "trace.dat"), TIMES) == ["100,300,ok"]
    assert sonde(*PAIR, "trace.dat").stdout.splitlines()[0].split() \
        == "two 8 [000] 0.000000170: span: latency=0.000020ms start=0.000000150".split()


def test_a_name_stands_for_the_events_that_it_matches_best():
    trace = Trace({"app:app": "int id", "app:stop": "int id"})
    trace.add(10, "app").add(30, "stop").add(70, "app")
    assert cells(rows("latency", "--begin", "app", "--end", "stop", trace.write()), TIMES) \
        == ["10,20,ok", "70,,no_end"]


def test_idle_tasks_pair_by_cpu(trace):
    trace.add(10, "start", 0, 0).add(20, "start", 0, 1).add(30, "stop", 0, 0).add(70, "stop", 0, 1)
    assert cells(rows(*PAIR, trace.write()), TIMES) == ["10,20,ok", "20,50,ok"]


def test_halves_get_their_status_and_no_time(trace):
    trace.add(10, "stop").add(20, "start").add(30, "start").add(45, "stop").add(50, "start")
    assert cells(rows(*PAIR, trace.write()), TIMES) \
        == [",,no_begin", "20,,no_end", "30,15,ok", "50,,no_end"]
    assert cells(rows(*PAIR, "--summary", "trace.dat"), "count ok no_begin no_end total_ns") \
        == ["4,1,1,2,15"]
    assert cells(rows(*PAIR, "--nested", "trace.dat"), "status").count("no_end") == 2
    result = sonde(*PAIR, "--min-latency", "15ns", "--format", "jsonl", "trace.dat")
    assert json.loads(result.stdout)["duration_ns"] == 15
    assert "unknown length: 3" in result.stderr


def test_a_loss_spoils_only_the_spans_across_it(trace):
    trace.add(10, "start").add(20, "stop").add(30, "start").lose().add(90, "stop")
    trace.add(100, "start").add(105, "stop")
    assert cells(rows(*PAIR, trace.write()), TIMES) == ["10,10,ok", "30,,crosses_gap", "100,5,ok"]
    sonde(*PAIR, "--strict", "trace.dat", status=3)


def test_a_loss_that_is_told_after_the_span_left_its_cpu(trace):
    trace.add(10, "start").add(15, "stop", cpu=1).add(20, "start").add(50, "stop", cpu=1)
    trace.lose().add(90, "start", tid=8).add(95, "stop", tid=8, cpu=1)
    assert cells(rows(*PAIR, trace.write()), TIMES) == ["10,5,ok", "20,,crosses_gap", "90,5,ok"]


def test_no_span_reaches_from_one_range_of_time_to_the_next(trace):
    trace.add(10, "start").add(30, "stop").add(40, "start").add(60, "stop")
    assert cells(rows(*PAIR, "--time", "5ns,20ns 50ns,70ns", trace.write()), TIMES) \
        == ["10,,crosses_gap"]


def test_keys_pair_across_threads(trace):
    trace.add(10, "start", id=-1, block=5).add(20, "start", id=2, block=5)
    trace.add(40, "stop", tid=8, id=2, block=5).add(70, "stop", tid=8, id=-1, block=5, done=2)
    assert cells(rows(*PAIR, "--key", "id,block", "--tid", "7", trace.write()), "key duration_ns") \
        == ["2,5,20", "'-1,5,60"]
    assert "2,50" in cells(rows(*PAIR, "--key", "id", "--end-key", "done", "trace.dat"),
                           "key duration_ns")


def test_nested_spans_and_intervals(trace):
    trace.add(10, "start").add(20, "start").add(25, "stop").add(50, "stop").add(60, "start")
    assert cells(rows(*PAIR, "--nested", trace.write()), "duration_ns") == ["5", "40", ""]
    assert cells(rows("latency", "--begin", "start", "--end", "start", "trace.dat"),
                 "duration_ns") == ["", "10", "40", ""]


def test_statistics_are_exact(trace):
    durations = [random.Random(n).randrange(10 ** (n % 10 + 1)) for n in range(1500)]
    for n, duration in enumerate(durations, 1):
        trace.add(n * 10**10, "start").add(n * 10**10 + duration, "stop")
    [summary] = rows(*PAIR, "--summary", trace.write())
    durations.sort()
    for name, expected in dict(total=sum(durations), avg=sum(durations) // 1500, min=durations[0],
                               p50=durations[749], p90=durations[1349], p99=durations[1484],
                               p999=durations[1498], max=durations[-1]).items():
        assert int(summary[name + "_ns"]) == expected
    parts = sonde(*PAIR, "--summary", "--top", "3", "trace.dat").stdout.split("\n\n")
    for line in parts[1].splitlines()[2:]:
        low, high, count = map(float, line.split()[:3])
        assert count == sum(low <= duration / 1e6 < high for duration in durations)
    assert sum(int(line.split()[1]) for line in parts[2].splitlines()[2:]) == 1500
    assert [line.split()[5] for line in parts[3].splitlines()[1:]] \
        == [f"latency={duration / 1e6:.6f}ms" for duration in durations[:-4:-1]]


@pytest.mark.parametrize("arguments, status, message", [
    ("--begin start", 2, "name both events"),
    ("--begin start --end nothing", 1, "choose from: app:start, app:stop"),
    ("--begin start --end stop --key done", 1, "a key can be made of id, block, tid"),
    ("--begin start --end stop --key id --end-key id,block", 2, "as many fields"),
    ("--begin start --end stop --min-latency soon", 2, "not a time"),
])
def test_refusals(trace, arguments, status, message):
    trace.add(1, "start").add(2, "stop")
    assert message in sonde("latency", *arguments.split(), trace.write(), status=status).stderr


def test_live_system_calls():
    need_tracefs("events/raw_syscalls")
    pair = ("latency", "--begin", "sys_enter", "--end", "sys_exit")
    sonde("record", "-e", "raw_syscalls:*", "--", "sleep", "0.05")
    table = rows(*pair)
    assert max(int(row["duration_ns"] or 0) for row in table) >= 50_000_000
    assert table[-1]["status"] == "no_end"  # exit_group

    sonde("record", "-e", "raw_syscalls:*", "-c", "3", "--", "sleep", "0")
    assert "ok" not in cells(rows(*pair), "status")
    assert "was sampled" in sonde(*pair).stderr
