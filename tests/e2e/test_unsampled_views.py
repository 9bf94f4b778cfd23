"""Unsampled time is a row under its command, and no sample. test_weights.py has its share."""

import re
from pathlib import Path

import pytest
from exports import PerfettoTrace, export, read_firefox
from perfdata_files import USUAL_FIELDS
from sketch_events import MILLISECOND, AccountedSketch, unsampled_recording
from spans import rows
from support import folded, info, jsonl, need, run, sonde
from views import VIEWS, of_page


def table(*arguments):
    text = sonde("report", "--no-children", "-g", "none", "-q", "-t", ",", *arguments).stdout
    return [[cell.strip() for cell in line.split(",")] for line in text.splitlines() if line]


def test_it_is_under_its_command_and_counts_as_no_sample():
    arguments = unsampled_recording()
    assert table("-n", "--sort", "comm,dso", *arguments) == [
        ["60.00%", "60", "app", "[JIT]"], ["30.00%", "0", "short", "[unsampled]"],
        ["10.00%", "0", "app", "[unsampled]"]]
    result = sonde("report", *arguments)
    assert "# Samples: 60 " in result.stdout and result.stderr == ""
    assert info(*arguments)["samples"] == 60
    sampled = {"app;main_[j]": 15, "app;main_[j];steady_[j]": 45}
    assert folded(*arguments) == sampled | {"app;[unsampled]": 10, "short;[unsampled]": 30}
    assert folded("--weight", "samples", *arguments) == sampled
    assert "main in [JIT]: 15.00% self" in sonde("annotate", *arguments).stdout


def test_the_exports_count_no_sample_for_it():
    arguments = unsampled_recording()
    raw = run(need("go"), "tool", "pprof", "-raw", export("pprof", *arguments)).stdout
    assert "Period: 1000000\n" in raw and re.search(r"^ +0 +30000000: ", raw, re.M)
    threads = read_firefox("--weight", "samples", *arguments)["threads"]
    assert [thread["samples"]["length"] for thread in threads] == [60]
    assert not PerfettoTrace(export("perfetto", *arguments)).marks


def test_the_page_counts_no_sample_for_it(browser):
    of_page(browser, *unsampled_recording())
    assert browser.texts("#summary") == ["60 samples, 100 ms of cpu-clock"]
    assert browser.hover(".flame canvas", 0.9, 27)[:2] == ["short", "30.00% · 30 ms"]


@pytest.mark.parametrize("key, value", [
    ("srcline", "[unsampled]"), ("srcfile", "[unsampled]"), ("caller", "[.] [unsampled]"),
    ("pid", "9:short"), ("tid", "9:short"), ("cpu", "?"), ("daddr", "?"), ("trace", "?")])
def test_each_sort_key_has_a_value_for_it(key, value):
    assert table("--sort", key, "--comms", "short", *unsampled_recording()) == [["30.00%", value]]


def test_script_prints_it_with_its_period():
    arguments = ["--comms", "short", *unsampled_recording()]
    assert re.fullmatch(r"short +9 +[\d.]+: +30000000 cpu-clock: \n\t +0 \[unsampled\] .*\n\n",
                        sonde("script", *arguments).stdout)
    [row] = jsonl(*arguments)
    assert (row["type"], row["unsampled"], row["period"], row["stack"]) \
        == ("sample", True, 30 * MILLISECOND, [{"symbol": "[unsampled]", "inlined": False}])
    [row] = rows("script", *arguments)
    assert [row[name] for name in ("type", "period", "ip", "symbol", "stack")] \
        == ["sample", "30000000", "", "[unsampled]", "[unsampled]"]
    Path("show.py").write_text("def process_event(it): print(it['unsampled'], it['symbol'])")
    assert sonde("script", "-s", "show.py", *arguments).stdout == "True [unsampled]\n"


@pytest.mark.parametrize("view", VIEWS)
def test_a_recording_with_no_samples_and_no_call_graphs_has_the_row(view):
    sketch = AccountedSketch()
    sketch.fields = USUAL_FIELDS
    assert view(*sketch.start().account(30).save()) == {"[unsampled]": 100}


def test_it_keeps_the_name_from_before_an_exec():
    sketch = AccountedSketch().start().hit("main", 10, period=MILLISECOND).account(10)
    sketch.start("shell", pid=9).account(10, pid=9).start("tool", pid=9, is_exec=True)
    sketch.map("//anon", pid=9)
    arguments = sketch.hit("main", 5, period=MILLISECOND, pid=9).account(5, pid=9).save()
    assert ["40.00%", "9:shell"] in table("--sort", "pid", *arguments)
    assert [thread["processName"] for thread in read_firefox(*arguments)["threads"]] \
        == ["app", "tool", "shell"]
    assert PerfettoTrace(export("perfetto", *arguments)).processes[9] == "tool"
