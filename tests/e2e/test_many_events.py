"""Recordings with thousands of events."""

import gzip
import re
from pathlib import Path

import pytest
from exports import fields
from sketch import CODE, SIZE
from sketch_events import RAW, EventSketch
from spans import rows
from support import peak_kb, sonde

PPROF_LIMIT = 1024


def crowd(count):
    """Event N has a function of its own, and N % 3 samples in one that all share."""
    sketch = EventSketch(*((f"e{n}", RAW, n) for n in range(count))).start()
    sketch.map("//anon", size=SIZE * (count + 2))
    sketch.functions = ["main", "shared", *(f"own{n}" for n in range(count))]
    addresses = {name: CODE + SIZE * n + 8 for n, name in enumerate(sketch.functions)}
    sketch.address = addresses.get
    for n in range(count):
        sketch.hit(f"main;own{n}", event=n).hit("main;shared", n % 3, event=n)
    return sketch.save()


def test_each_table_has_its_own_event_alone():
    text = sonde("report", "--stdio", "--no-children", "-g", "none", "-n", "--sort", "symbol",
                 *crowd(3000)).stdout
    tables = [re.findall(r"(\d+) +\[\.\] (\w+)", table) for table in text.split("# Samples")[1:]]
    assert [{name: int(count) for count, name in table} for table in tables] == [
        {f"own{n}": 1, **({"shared": n % 3} if n % 3 else {})} for n in range(3000)]


@pytest.mark.parametrize("command", ["diff perf.data", "export --format perfetto -o out"])
def test_no_table_of_all_places_is_kept_for_each_event(command):
    assert peak_kb(*command.split(), *crowd(10_000)) < 5 * peak_kb(*command.split(), *crowd(2000))


def test_each_diff_has_its_own_event_alone():
    table = rows("diff", *crowd(3000), "perf.data")
    assert {(row["event"], row["symbol"]) for row in table if "own" in row["symbol"]} == {
        (f"e{n}", f"own{n}") for n in range(3000)}


def test_pprof_takes_events_up_to_its_limit():
    sonde("export", "--format", "pprof", "-o", "out.gz", *crowd(PPROF_LIMIT))
    profile = fields(gzip.decompress(Path("out.gz").read_bytes()))
    assert len(profile[1]) == 2 * PPROF_LIMIT  # sample types
    assert len(profile[2]) == PPROF_LIMIT + sum(n % 3 > 0 for n in range(PPROF_LIMIT))

    arguments = ["export", "--format", "pprof", "-o", "more.gz", *crowd(PPROF_LIMIT + 1)]
    assert "more than 1024 events have samples" in sonde(*arguments, status=1).stderr
    assert not Path("more.gz").exists()
    sonde(*arguments, "--event", "e1024")
