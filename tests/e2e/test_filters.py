"""The filters that all reading commands share, where they could hide or invent something."""

from pathlib import Path

import pytest
from perfdata_files import IP, LOST_SAMPLES, PERIOD, SAMPLE, TID, Builder
from sketch import Sketch
from spans import Trace, cells, rows
from support import folded, jsonl, sonde


def types(*arguments):
    return [row["type"] for row in jsonl(*arguments)]


def test_a_range_of_time_keeps_the_loss_that_began_in_it():
    trace = Trace({"app:tick": "int id"}).add(10, "tick").add(20, "tick").add(60, "tick", cpu=1)
    path = trace.lose().add(90, "tick").add(100, "tick").write()
    assert types("--time", "15ns,50ns", path) == ["sample", "gap"]
    assert types("--time", "5ns,15ns", path) == types("--time", "95ns,", path) == ["sample"]
    sonde("report", "--strict", "--time", "30ns,50ns", path, status=3)
    sonde("report", "--strict", "--time", "30ns,50ns", "-", input=Path(path).read_bytes(),
          text=False, status=3)


def test_a_range_of_time_keeps_a_loss_without_a_time():
    sketch = Sketch().start().hit("f", 3)
    sketch.add_timed(LOST_SAMPLES, sketch.pack("Q", 9), 0)
    result = sonde("report", "--strict", "--time", "0%-100%", *sketch.save(), status=3)
    assert "9 samples were lost" in result.stderr
    assert types("--time", "0ns,1ns", *sketch.save()) == ["gap"]
    assert cells(rows("script", *sketch.save()), "type time_ns")[-1] == "gap,"
    assert sonde("script", *sketch.save()).stdout.endswith("(certain), 9 samples\n")


@pytest.mark.parametrize("names, count", [
    ("f(int, char)", 1), ("f", 3), ("g<a, b>", 4), ("f(int),g<a, b>,fg", 14), ("g", 0)])
def test_a_symbol_may_hold_commas(names, count):
    sketch = Sketch().start().hit("f(int, char)").hit("f(int)", 2).hit("g<a, b>(int)", 4)
    assert sum(folded("--symbols", names, *sketch.hit("fg", 8).save()).values()) == count


@pytest.mark.parametrize("flag", ["--comms", "--dsos", "--symbols", "--pid", "--time"])
def test_an_empty_filter_is_refused(flag):
    assert flag in sonde("report", flag, "", *Sketch().start().hit("f").save(), status=2).stderr


@pytest.mark.parametrize("command, columns, expected", [
    ("lock report", "wait_total_ns incomplete", "10,0"),
    ("latency --begin contention_begin --end contention_end", "duration_ns status", "10,ok")])
def test_a_filter_on_code_chooses_spans_by_their_begin(command, columns, expected):
    base = 0xffffffff81000000
    trace = Trace({"lock:contention_begin": "void * lock_addr", "lock:contention_end":
                   "void * lock_addr", "ftrace:kernel_stack": "long size, void * caller"},
                  kallsyms=f"{base:x} T _text\n{base + 0x100:x} T one\n{base + 0x200:x} T two\n"
                           f"{base + 0x300:x} T _etext\n")
    for start, end, offset in (10, 20, 0x108), (30, 90, 0x208):
        trace.add(start, "contention_begin")
        trace.add(start, "kernel_stack", size=1, caller=base + offset)
        trace.add(end, "contention_end")
    assert cells(rows(*command.split(), "-S", "one", trace.write()), columns) == [expected]


def test_time_in_percent_is_refused_for_several_files():
    arguments = Sketch().start().hit("f").save()
    for command in "report", "diff":
        result = sonde(command, "--time", "0%-50%", *arguments, "perf.data", status=2)
        assert "one file" in result.stderr


def test_a_filter_on_what_was_not_recorded_is_refused():
    untimed = Builder(fields=IP | TID | PERIOD, flags=0)
    untimed.add(SAMPLE, untimed.pack("QIIQ", 0x1000, 7, 7, 10))
    Path("untimed.data").write_bytes(untimed.file())
    assert "-T" in sonde("script", "--time", "1,2", "untimed.data", status=1).stderr
    latency = ["latency", "--begin", "cpu-clock", "--end", "cpu-clock"]
    arguments = Sketch().start().hit("f", 2).save()
    for flags in ["--cpu", "1"], ["--key", "cpu"]:
        assert "--sample-cpu" in sonde(*latency, *flags, *arguments, status=1).stderr


@pytest.mark.parametrize("command", ["report", "script", "export --format svg"])
def test_a_filter_that_leaves_nothing_is_noted(command):
    arguments = [*command.split(), *Sketch().start().hit("f").save()]
    assert sonde(*arguments, "--comms", "ap").stderr.count("no samples") == 1
    assert sonde(*arguments, "--comms", "app").stderr == ""
