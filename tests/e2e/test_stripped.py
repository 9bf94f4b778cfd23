"""A function without a symbol is one function all the same, where unwind tables bound it."""

import shutil
from pathlib import Path

import pytest
from bpf import both_ways
from recording import forget_files
from support import folded, jsonl, need, need_perf_events, perf, run, samples, share, sonde
from symbol_tools import functions

SOURCE = """
    volatile long sum;
    #define WORK(n) for (long i = 0; i < n; i++) \\
        { _Pragma("GCC unroll 64") for (int j = 0; j < 64; j++) sum += i * j; }
    __attribute__((noipa)) static void hot(void) { WORK(1500000) }
    __attribute__((noipa)) static void warm(void) { WORK(500000) }
    int main(void) { for (int i = 0; i < 3; i++) { hot(); warm(); } }
"""


def build(*flags):
    """Makes ./prog, and returns the names that its functions should get, by nm and readelf."""
    need_perf_events()
    Path("prog.c").write_text(SOURCE)
    run(need("gcc"), "-O2", "prog.c", *flags, "-o", "whole")
    run("strip", "--keep-section=.debug_frame", "whole", "-o", "prog")
    [code] = [line.split() for line in run("readelf", "-lW", "whole").stdout.splitlines()
              if "LOAD" in line and " E " in line]
    bias = int(code[2], 16) - int(code[1], 16)
    return {name: f"prog+{start - bias:#x}" for name, (start, _) in functions("whole").items()}


def assert_whole(names):
    stacks = folded()
    hot, warm = (share(stacks, f"{names['main']};{names[name]}") for name in ("hot", "warm"))
    assert hot > warm > 0.1 and hot + warm > 0.8
    report = sonde("report", "--stdio", "--no-children", "-g", "none", "--sort", "symbol").stdout
    rows = [line.split() for line in report.splitlines() if line and not line.startswith("#")]
    assert [row[-1] for row in rows[:2]] == [names["hot"], names["warm"]]


@pytest.mark.parametrize("flags", ["-pie", "-static", "-g -fno-asynchronous-unwind-tables"])
@both_ways
def test_a_stripped_function_is_named_after_its_file_and_start(flags):
    names = build(*flags.split())
    sonde("record", "./prog")
    assert_whole(names)


def test_a_recording_without_bounds_gets_them_from_the_file():
    names = build()
    perf("record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "./prog")
    assert share(folded(), names["hot"]) > 0.5


@both_ways
def test_the_recording_carries_the_bounds():
    names = build()
    sonde("record", "./prog")
    forget_files(Path("prog"))
    assert_whole(names)


def test_each_sample_keeps_its_own_address():
    build()
    sonde("record", "./prog")
    leaves = [row["stack"][0] for row in samples() if row["stack"]]
    leaves = [leaf for leaf in leaves if leaf.get("dso", "").endswith("/prog")]
    assert len({leaf["ip"] for leaf in leaves}) > 10
    assert not any(leaf.get("symbol") for leaf in leaves)


def test_diff_tells_stripped_functions_apart_within_one_build():
    def compared():
        rows = jsonl("old.data", "perf.data", command="diff")
        return {row["symbol"] for row in rows if row.get("dso") == "prog"}

    names = build()
    sonde("record", "./prog")
    shutil.copy("perf.data", "old.data")
    assert {names["hot"], names["warm"]} <= compared()
    perf("record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "./prog")
    assert {names["hot"], names["warm"]} <= compared()
    build("-falign-functions=4096")
    sonde("record", "./prog")
    assert compared() == {"[unnamed in prog]"}
