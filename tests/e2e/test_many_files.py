"""Many recordings of one program cost little more than one, and add up to what each says alone."""

import glob
import shutil
from collections import Counter

import pytest
from support import SONDE, folded, need, need_perf_events, peak_kb, perf, run, sonde
from tracedat import TraceDat
from twins import build_twin, record


@pytest.fixture(autouse=True)
def program():
    need_perf_events()
    build_twin("old")


@pytest.mark.parametrize("recorder", ["sonde", "sonde -z", "perf"])
def test_each_further_file_costs_little(recorder):
    if recorder == "perf":
        perf("record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-g", "./old", 30)
    else:
        record(*recorder.split()[1:], "./old", 30)
    for command in (["report"], ["script"], ["export", "--format", "pprof", "-o", "out"]):
        few, many = (peak_kb(*command, *["perf.data"] * count) for count in (20, 120))
        assert (many - few) / 100 < 400, command


def test_more_files_than_descriptors():
    record("./old", 10)
    arguments = ["export", "--format", "folded", "--weight", "samples"]
    lines = run("sh", "-c", 'ulimit -n 32; exec "$@"', "sh", SONDE, *arguments,
                *["perf.data"] * 1000).stdout.splitlines()
    assert {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)} == \
        {stack: 1000 * count for stack, count in folded(*arguments[3:]).items()}


def test_too_many_files_are_refused_at_once():
    assert "at most 25000 files" in sonde("report", *["x"] * 25001, status=1).stderr


def test_parts_keep_the_names_that_only_one_of_them_carries():
    record("-N", "--switch-output=0.1s", "sh", "-c", "./old; ls -R /usr/include; ./old 150")
    parts = sorted(glob.glob("perf.data.*"))
    shutil.move("old", "gone")
    alone = sum((Counter(folded("--weight", "samples", part)) for part in parts), Counter())
    assert len(parts) > 1 and Counter(folded("--weight", "samples", *parts)) == alone


def test_a_later_file_keeps_the_tail_calls_that_only_it_carries():
    run(need("gcc"), "-O2", "-xc", "-", "-o", "prog", input="""
        #define KEEP __attribute__((noipa))
        KEEP void work(void) { for (volatile int i = 0; i < 30000000; i++) {} }
        KEEP void jumps(void) { work(); }
        int main(int count, char **words) { count > 1 ? jumps() : work(); return 0; }""")
    sonde("record", "-e", "cpu-clock:u", "-o", "first.data", "./prog")
    sonde("record", "-e", "cpu-clock:u", "-o", "second.data", "./prog", "jump")
    assert "main;jumps;work" in str(folded("first.data", "second.data"))


def test_traces_of_one_boot_hold_their_kallsyms_once():
    kallsyms = "".join(f"{0xffffffff81000000 + 16 * i:x} T f{i}\n" for i in range(100_000))
    TraceDat(version=7, compression="zlib", kallsyms=kallsyms).write("trace.dat")
    few, many = (peak_kb("info", *["trace.dat"] * count) for count in (2, 42))
    assert (many - few) / 40 < 400
