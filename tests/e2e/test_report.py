"""The tables and call trees of `sonde report`, on recordings whose stacks are given."""

import re
from pathlib import Path

import pytest
from sketch import Sketch
from spans import Trace
from support import sonde


@pytest.fixture
def branching():
    sketch = Sketch().start()
    sketch.hit("main;parse;read", 5).hit("main;parse;scan", 3).hit("main;parse").hit("main;draw")
    return sketch.save()


def report(*arguments):
    return sonde("report", "--stdio", *arguments).stdout


def rows(*arguments):
    lines = report("-q", "-g", "none", "-t", "|", *arguments).splitlines()
    return [line.split("|") for line in lines if line]


def tree_below(symbol, text):
    block = re.search(rf"\] {symbol}\n(.*?)\n(\n| +\d+\.\d+%  )", text, re.S)[1]
    return [line[12:].rstrip() for line in block.split("\n")]


def test_header_and_columns(branching):
    assert report("-n", "-g", "none", *branching).splitlines()[:11] == [
        "#",
        "# Total Lost Samples: 0",
        "#",
        "# Samples: 10  of event 'cpu-clock'",
        "# Event count (approx.): 100",
        "#",
        "# Children      Self       Samples  Command  Shared Object  Symbol   ",
        "# ........  ........  ............  .......  .............  .........",
        "#",
        "   100.00%     0.00%             0  app      [JIT]          [.] main",
        "    90.00%    10.00%             1  app      [JIT]          [.] parse",
    ]


def test_graph_from_the_caller_down(branching):
    assert tree_below("main", report(*branching)) == [
        "|",
        "---main",
        "   |",
        "   |--90.00%--parse",
        "   |          |",
        "   |          |--50.00%--read",
        "   |          |",
        "   |           --30.00%--scan",
        "   |",
        "    --10.00%--draw",
    ]


def test_fractal_is_relative_and_shows_the_rest(branching):
    branches = re.findall(r"--([\d.]+)%--(\S+)", "\n".join(
        tree_below("main", report("-g", "fractal,20", *branching))))
    assert branches == [("90.00", "parse"), ("55.56", "read"), ("33.33", "scan"),
                        ("11.11", "[...]"), ("10.00", "[...]")]


def test_without_children_trees_go_to_the_callers(branching):
    assert tree_below("read", report("--no-children", *branching)) == [
        "|", "---read", "   parse", "   main"]
    assert "50.00% main;parse;read\n" in report("--no-children", "-g", "folded,caller", *branching)
    assert "5 read;parse;main\n" in report("--no-children", "-g", "folded,count", *branching)
    assert re.search(r"50.00%\n +read\n +parse\n +main\n",
                     report("--no-children", "-g", "flat", *branching))


def test_recursion_counts_once():
    arguments = Sketch().start().hit("main;walk;walk;walk;leaf").hit("main").save()
    assert rows("--sort", "symbol", *arguments) == [
        ["100.00%", "50.00%", "[.] main"], ["50.00%", "50.00%", "[.] leaf"],
        ["50.00%", "0.00%", "[.] walk"]]


def test_rows_are_weighed_by_period():
    arguments = Sketch().start().hit("rare", period=90).hit("often", 10, period=1).save()
    assert rows("--no-children", "-n", "-s", "sym", *arguments) == [
        ["90.00%", "1", "[.] rare"], ["10.00%", "10", "[.] often"]]


@pytest.fixture
def tasks():
    sketch = Sketch().start("app").start("worker", tid=8).start("other", pid=20)
    return sketch.hit("f", 1).hit("g", 3, tid=8).hit("f", 6, pid=20).save()


@pytest.mark.parametrize("key, expected", [
    ("comm", [["60.00%", "other"], ["30.00%", "worker"], ["10.00%", "app"]]),
    ("pid", [["60.00%", "     20:other"], ["40.00%", "      7:app"]]),
    ("tid", [["60.00%", "     20:other"], ["30.00%", "      8:worker"], ["10.00%", "      7:app"]]),
    ("cpu,host", [["100.00%", "?", "host"]]),
    ("event", [["100.00%", "cpu-clock"]]),
])
def test_sort_keys(tasks, key, expected):
    assert rows("--no-children", "--sort", key, *tasks) == expected


@pytest.mark.parametrize("flags, expected", [
    ("--comms worker,app", [["30.00%", "[.] g"], ["10.00%", "[.] f"]]),
    ("--pid 7 --percentage relative", [["75.00%", "[.] g"], ["25.00%", "[.] f"]]),
    ("--tid 8", [["30.00%", "[.] g"]]),
    ("--symbols f", [["70.00%", "[.] f"]]),
    ("--dsos libc.so.6", []),
    ("--time 1.000007,1.000010", [["75.00%", "[.] g"], ["25.00%", "[.] f"]]),
    ("--time 50%-100%", [["100.00%", "[.] f"]]),
    ("--percent-limit 50", [["70.00%", "[.] f"]]),
])
def test_filters(tasks, flags, expected):
    assert rows("--no-children", "--sort", "symbol", *flags.split(), *tasks) == expected


def test_cpu_filter_is_refused_without_cpus(tasks):
    assert "--sample-cpu" in sonde("report", "--cpu", "0", *tasks, status=1).stderr


def test_caller_passes_over_allocators_and_patterns():
    arguments = Sketch().start().hit("main;load;pool_get;malloc;_int_malloc").save()
    assert rows("--no-children", "-s", "caller", *arguments) == [["100.00%", "[.] pool_get"]]
    assert rows("--no-children", "-s", "caller", "--skip-caller", "pool_*", *arguments) == [
        ["100.00%", "[.] load"]]


def test_several_files_add_up(branching):
    assert rows("--no-children", "-n", "-s", "sym", *branching, "perf.data")[0] == [
        "50.00%", "10", "[.] read"]


def test_a_shortened_chain_is_marked_as_cut(branching):
    text = report("--no-children", "-g", "folded", "--max-stack", "2", *branching)
    assert "50.00% read;parse;[cut]\n" in text


def test_fields_choose_the_columns(branching):
    assert rows("-F", "sym,sample", *branching)[:2] == [["[.] read", "5"], ["[.] scan", "3"]]
    assert rows("-F", "overhead_children,sym", "-s", "symbol", *branching)[0] == \
        ["100.00%", "[.] main"]
    assert rows("--no-children", "-s", "overhead,period,sym", *branching)[0] == \
        ["50.00%", "50", "[.] read"]


def test_stats_in_perfs_layout(branching):
    assert re.search(r"^ +SAMPLE events: +10  \(", report("--stats", *branching), re.M)


def test_an_unnamed_first_sample_does_not_hide_its_whole_thread():
    sketch = Sketch().start().hit("unnamed").hit("f", 9)
    arguments = sketch.save()
    Path("root/tmp/perf-7.map").write_text(f"{sketch.address('f'):x} 8 f\n")
    assert rows("--no-children", "-U", "-s", "comm", *arguments) == [["100.00%", "app"]]
    assert rows("--no-children", "-U", "-s", "sym", *arguments) == [["90.00%", "[.] f"]]


@pytest.mark.parametrize("key, status", [
    ("pfn", 0), ("app:take.pfn", 0), ("take.name", 0), ("fn", 2), ("tkae.pfn", 2), ("give.pfn", 2)])
def test_a_field_to_sort_by_must_exist(key, status):
    trace = Trace({"app:take": "u64 pfn, char name", "app:give": "int id"})
    sonde("report", "--sort", key, trace.add(1, "take", name=b"x").write(), status=status)
