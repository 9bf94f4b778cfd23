"""The filters that all reading commands share, where they could hide or invent something."""

from pathlib import Path

import pytest
from perfdata_files import LOST_SAMPLES
from sketch import Sketch
from spans import Trace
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


@pytest.mark.parametrize("names, count", [
    ("f(int, char)", 1), ("f", 3), ("g<a, b>", 4), ("f(int),g<a, b>,fg", 14), ("g", 0)])
def test_a_symbol_may_hold_commas(names, count):
    sketch = Sketch().start().hit("f(int, char)").hit("f(int)", 2).hit("g<a, b>(int)", 4)
    assert sum(folded("--symbols", names, *sketch.hit("fg", 8).save()).values()) == count


@pytest.mark.parametrize("flag", ["--comms", "--dsos", "--symbols", "--pid", "--time"])
def test_an_empty_filter_is_refused(flag):
    assert flag in sonde("report", flag, "", *Sketch().start().hit("f").save(), status=2).stderr
