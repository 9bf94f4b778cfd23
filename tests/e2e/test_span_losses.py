"""No span is whole across a loss on any CPU, however the recording is read."""

import csv
import os
import random

import pytest
from spans import CONTENTION, DIRECT, PerfTrace, Trace, cells, piped, rows
from support import SONDE, need, run, sonde

PAIR = ("latency", "--begin", "start", "--end", "stop")
APP = {"app:start": "int id", "app:stop": "int id", "app:tick": "int id"}


def statuses(path):
    """By start; the same from a file and from a pipe."""
    table = rows(*PAIR, path)
    assert table == list(csv.DictReader(piped(path, *PAIR, "--format", "csv").splitlines()))
    return {int(row["start_ns"]): row["status"] for row in table}


@pytest.mark.parametrize("form", [Trace, PerfTrace])
def test_a_span_may_have_visited_a_cpu_that_was_losing(form):
    trace = form(APP).add(10, "start").add(20, "stop").add(25, "start").add(30, "tick", 8, cpu=1)
    trace.add(40, "stop").add(50, "start").add(60, "stop")
    trace.lose(1) if form is Trace else trace.tell_loss(70, cpu=1)
    trace.add(70, "tick", 8, cpu=1).add(80, "start").add(90, "stop")
    assert statuses(trace.write()) == {10: "ok", 25: "crosses_gap", 50: "crosses_gap", 80: "ok"}


def test_a_closing_total_spoils_all_since_a_cpu_fell_silent():
    trace = PerfTrace(APP).add(10, "start").add(20, "stop").add(30, "tick", 8, cpu=1)
    trace.add(40, "start").add(50, "stop").add(60, "tick")
    assert statuses(trace.write()) == {10: "ok", 40: "ok"}
    assert statuses(trace.tell_total().write()) == {10: "ok", 40: "crosses_gap"}


def test_a_cut_file_may_lack_a_whole_cpu():
    trace = Trace(APP).add(10, "start").add(20, "stop", cpu=1).add(30, "start", cpu=1)
    path = trace.add(40, "stop").write()
    path.write_bytes(path.read_bytes()[:-2 * 4096])
    assert statuses(path) == {10: "crosses_gap"}


def test_sondes_own_report_of_a_loss_comes_before_its_end():
    trace = PerfTrace(APP).note(1, bytes(4)).add(10, "tick", 8, cpu=1).tell_loss(20, cpu=1)
    trace.add(30, "start").add(40, "stop").add(50, "tick", 8, cpu=1)
    trace.add(60, "start").add(70, "stop")
    assert statuses(trace.write()) == {30: "crosses_gap", 60: "ok"}


@pytest.mark.parametrize("seed", range(3))
def test_every_whole_span_is_a_true_one(seed):
    """Threads hop between CPUs whose rings drop all for a while."""
    chance, trace = random.Random(seed), PerfTrace(APP)
    began, truth, dropping = {}, set(), [0, 0]
    for time in range(10, 40000, 10):
        tid, cpu = chance.randrange(1, 4), chance.randrange(2)
        event = "stop" if tid in began else "start"
        if tid in began:
            truth.add(f"{began.pop(tid)},{time}")
        else:
            began[tid] = time
        if dropping[cpu] == 1:
            trace.tell_loss(time, cpu)
        if dropping[cpu] <= 1:
            trace.add(time, event, tid, cpu)
        dropping[cpu] = max(dropping[cpu] - 1, 0) or (chance.random() < .01) * 30
    path = trace.tell_total().write()
    table = rows(*PAIR, path)
    whole = set(cells([row for row in table if row["status"] == "ok"], "start_ns end_ns"))
    assert whole <= truth and len(whole) > len(truth) / 4
    assert piped(path, *PAIR) == sonde(*PAIR, path).stdout


def test_other_events_keep_their_place_among_spans_that_wait():
    trace = PerfTrace(DIRECT | APP).add(5, "tick", 8, cpu=1)
    for start in 10, 40:
        trace.add(start, "direct_reclaim_begin").add(start + 10, "direct_reclaim_end")
        trace.add(start + 20, "tick")
    text = piped(trace.tell_loss(90, cpu=1).write(), "reclaim", "report")
    assert text == sonde("reclaim", "report", "perf.data").stdout
    assert text.count("status=crosses_gap") == 2


def test_lock_waits_too():
    trace = PerfTrace(CONTENTION | APP)
    trace.add(10, "contention_begin").add(13, "contention_end").add(20, "tick", 8, cpu=1)
    trace.add(30, "contention_begin").add(80, "contention_end").tell_loss(90, cpu=1)
    command = "lock", "report", "--format", "csv"
    for text in piped(trace.write(), *command), sonde(*command, "perf.data").stdout:
        assert cells(csv.DictReader(text.splitlines()), "wait_total_ns incomplete") == ["3,1"]


def test_spans_that_wait_take_no_memory():
    def peak_kb(count):
        trace = PerfTrace(APP).add(5, "tick", 8, cpu=1)
        for time in range(10, 10 + 2 * count, 2):
            trace.add(time, "start").add(time + 1, "stop")
            if time % 1000 == 0:
                trace.out.add(68)  # the end of a round
        result = run(need("time"), "-f", "%M", SONDE, *PAIR, "--format", "csv", "-", text=False,
                     input=trace.tell_loss(10**9, cpu=1).write().read_bytes(),
                     env={**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"})
        starts = [int(line.split(b",")[0]) for line in result.stdout.splitlines()[1:]]
        assert starts == list(range(10, 10 + 2 * count, 2))
        assert result.stdout.count(b"crosses_gap") == count
        return int(result.stderr.split()[-1])

    # Kept in memory, the further spans would take 20 MB.
    assert peak_kb(200_000) < peak_kb(50_000) + 8000
