"""Generated code gets its names, lines and stacks, however its JIT maps it and tells of it."""

import os
import platform
import re
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from bpf import both_ways
from recording import build_case, forget_files, profile, recorder, started
from sketch import CODE, Sketch
from support import (folded, need, need_perf_events, need_root, peak_kb, perf, run, samples, share,
                     sonde)

FIRST, SECOND = "main;run;jit_first_[j]", "main;run;jit_second_[j]"
EVENT = ("-e", "cpu-clock:u")


@pytest.fixture
def jit():
    """Records jit_ways.c, and removes its perf map when the test ends."""
    need_perf_events()
    if platform.machine() != "x86_64":
        pytest.skip("holds x86_64 code")
    program, maps = build_case("jit_ways.c", "-fno-omit-frame-pointer"), []

    def record(*habits, flags=(), tool=sonde):
        quiet = ("--no-bpf-event", "-g", "-o", "perf.data") if tool is perf else ()
        pid, memory = tool("record", *quiet, *EVENT, *flags, program, *habits).stdout.split()
        maps.append(Path(f"/tmp/perf-{pid}.map"))
        if tool is sonde:
            maps[-1].unlink(missing_ok=True)
        return maps[-1], int(memory, 16)

    yield record
    for path in maps:
        path.unlink(missing_ok=True)


def assert_halves(*arguments):
    stacks = folded(*arguments)
    assert min(share(stacks, FIRST), share(stacks, SECOND)) > 0.35, stacks
    assert share(stacks, FIRST) + share(stacks, SECOND) > 0.9, stacks


def assert_ambiguous():
    assert share(folded(), "[ambiguous: jit_first or jit_second]_[j]") > 0.9


@pytest.mark.parametrize("memory", ["twice", "shared", "image", "moved"])
@pytest.mark.parametrize("tool, habit, mode", [
    (sonde, "map", "auto"), (sonde, "dump", "dwarf"), (sonde, "dump", "fp"), (perf, "map", "fp"),
    (perf, "dump", "fp")])
def test_code_in_any_memory(jit, memory, tool, habit, mode):
    jit(memory, habit, tool=tool, flags=("--call-graph", mode))
    Path("code.bin").unlink(missing_ok=True)
    assert_halves()


@pytest.mark.parametrize("habits", [
    "map rewritten", "map rewritten reused", "map renamed", "map unended", "map unended reused",
    "map at_exit", "dump at_exit", "dump at_exit reused", "dump cycles at_exit reused",
    "dump wall_clock reused", "dump image at_exit", "map copied at_exit", "map forks at_exit",
    "dump forks at_exit", "map image at_exit", "dump reused",
    "map at_exit late", "map guarded reused", "map guarded reused forks"])
def test_each_way_of_telling(jit, habits):
    jit(*habits.split())
    forget_files(*Path().glob("jit-*.dump"))
    assert_halves()


@pytest.mark.parametrize("tool", [sonde, perf])
@both_ways
def test_two_jits_in_one_process(jit, tool):
    jit("dump", "two_dumps", "at_exit", tool=tool)
    assert_halves()


def test_a_child_has_no_code_that_its_parent_made_after_the_fork(jit):
    jit("dump", "parted", tool=perf, flags=("-k", "1"))
    assert_halves()


def test_perf_cannot_tell_what_a_child_runs_at_an_address_used_twice(jit):
    jit("map", "guarded", "reused", "forks", tool=perf)
    assert_ambiguous()


def test_an_address_used_twice_in_a_container(jit):
    need_root()
    profile("unshare", "-mpf", "sh", "-c",
            "mount -t tmpfs none /tmp && exec ./prog map guarded reused")
    assert_halves()


def test_a_program_in_a_memfd_is_no_generated_code_whatever_its_name():
    need_perf_events()
    Path("hot.c").write_text("""#include <time.h>
        int main(void) { while (clock() < 300000) for (volatile int i = 0; i < 999999; i++); }""")
    run(need("gcc"), "-Wl,--build-id", "hot.c", "-o", "hot")
    sonde("record", *EVENT, sys.executable, "-c", """if True:
        import os
        fd = os.memfd_create("jit-module")
        os.write(fd, open("hot", "rb").read())
        os.execve(fd, ["hot"], {})""")
    assert share(folded(), "main") > 0.5


def test_a_late_map_with_an_address_used_twice_says_so(jit):
    jit("map", "at_exit", "reused")
    stacks = folded()
    assert sum(n for stack, n in stacks.items() if "[ambiguous: jit_" in stack) > 0.85 * sum(
        n for stack, n in stacks.items() if "[unsampled]" not in stack), stacks


@pytest.mark.parametrize("flags", [("-k", "boottime"), ("-z",), ("--overwrite",)])
def test_late_names_in_each_kind_of_file(jit, flags):
    jit("dump", "at_exit", "reused", flags=flags)
    assert_halves()
    sonde("export", "--format", "perf.data", "-o", "copy.data")
    assert_halves("copy.data")


def test_the_times_of_a_jitdump_serve_on_the_clock_that_perf_used(jit):
    jit("dump", "reused", tool=perf, flags=("-k", "1"))
    assert_halves()
    for habit, flags in [("dump", ()), ("cycles", ("-k", "1")), ("wall_clock", ("-k", "1"))]:
        jit("dump", "reused", habit, tool=perf, flags=flags)
        assert_ambiguous()


def load(time, start, name):
    body = struct.pack("<IIQQQQ", 7, 7, start, start, 16, time) + name.encode() + b"\0"
    return struct.pack("<IIQ", 0, 16 + len(body), time) + body


def test_cycles_in_a_jitdump_are_converted_as_the_recording_says():
    sketch = Sketch().start()
    sketch.add(79, sketch.pack("QQQ", 1, 1, 500))  # TIME_CONV: ns = 500 + cycles / 2
    middle = sketch.map("/jit-7.dump", start=0x1000, size=0x1000).hit("f", 3).time + 500
    arguments = sketch.hit("f", 5).save()
    Path("root/jit-7.dump").write_bytes(
        struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, 7, 0, 1) + load(2, CODE, "early")
        + load(2 * (middle - 500), CODE, "late"))
    assert folded(*arguments) == {"app;early_[j]": 3, "app;late_[j]": 5}


@pytest.mark.parametrize("tool, habits", [(sonde, ()), (sonde, ("image",)), (perf, ())])
def test_lines_of_a_jitdump(jit, tool, habits):
    jit("dump", *habits, tool=tool)
    leaves = Counter((leaf.get("symbol"), leaf.get("file"), leaf.get("line"))
                     for leaf in (row["stack"][0] for row in samples()))
    assert {leaf for leaf, _ in leaves.most_common(2)} == {
        ("jit_first", "demo.js", 41), ("jit_second", "demo.js", 42)}
    assert "demo.js:42" in sonde("report", "--stdio", "--sort", "srcline").stdout


@pytest.mark.parametrize("tool, mode", [(sonde, "auto"), (sonde, "dwarf"), (perf, "dwarf")])
@both_ways
def test_unwind_data_of_a_jitdump(jit, tool, mode):
    jit("dump", "no_frame", tool=tool, flags=("--call-graph", mode))
    assert_halves()
    assert {row["stack_end"] for row in samples() if row["stack"][0].get("line") == 42} == {"root"}


def test_lines_of_node_are_those_of_its_source(monkeypatch):
    need_perf_events()
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)
    Path("hot.js").write_text("""function hot(n) {
        let x = 1;
        for (let i = 0; i < n; i++) x = (x * 3 + 1) | 0;
        return x;
    }
    for (let i = 0; i < 400; i++) hot(500000);""")
    sonde("record", *EVENT, need("node"), "--perf-prof", "--no-turbo-inlining", "hot.js")
    leaves = (next(frame for frame in row["stack"] if "language" not in frame)
              for row in samples("--native-frames"))
    lines = Counter((leaf.get("file"), leaf.get("line")) for leaf in leaves
                    if re.search(r"\*hot ", leaf.get("symbol", "")))
    assert lines[str(Path("hot.js").resolve()), 3] > 0.9 * lines.total() > 20, lines


def test_a_perf_map_that_is_written_after_the_recording(jit):
    path, memory = jit()
    assert "generated code" in sonde("export", "--format", "folded").stderr
    path.write_text(f"{memory + 64:x} b jit_first\n{memory:x} b jit_second")
    assert_halves()
    os.utime(path, (1, 1))  # as one that an earlier process with this pid left
    assert not any("jit_" in stack for stack in folded())


def test_names_in_the_recording_win_over_a_later_map(jit):
    path, memory = jit("map")
    path.write_text(f"{memory:x} 1000 other\n")
    assert_halves()


def test_a_later_map_of_a_process_that_still_runs_in_a_container(jit):
    need_root()
    with started("unshare", "-mpf", "--kill-child", "sh", "-c",
                 "mount -t tmpfs none /tmp && exec ./prog stays",
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as outer:
        children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
        while not children.read_text():
            assert outer.poll() is None
        pid = int(children.read_text())
        with recorder(*EVENT, "-p", pid, "--duration", "1") as recording:
            print(file=outer.stdin, flush=True)
            recording.wait()
        _, memory = outer.stdout.readline(), int(outer.stdout.readline(), 16)
        Path(f"/proc/{pid}/root/tmp/perf-1.map").write_text(f"{memory:x} 1000 jit_late\n")
        assert share(folded(), "main;run;jit_late_[j]") > 0.8


def test_a_released_note_names_generated_code_from_its_time_on():
    sketch = Sketch().start()
    for name in b"early", b"later":
        sketch.note(5, sketch.pack("QQQII", sketch.time + 1, CODE, 16, 7, 0) + name + bytes(3))
        sketch.hit("f", 2)
    assert folded(*sketch.save()) == {"app;early_[j]": 2, "app;later_[j]": 2}


def test_an_address_with_one_name_before_and_after_another_is_ambiguous():
    arguments = Sketch().start().hit("f").save()
    Path("root/tmp/perf-7.map").write_text("".join(f"{CODE:x} 10 {name}\n" for name in "aba"))
    assert folded(*arguments) == {"app;[ambiguous: a or b]_[j]": 1}


@pytest.mark.parametrize("filling", [
    "truncate -s 64G $map",
    "awk 'BEGIN { for (i = 0; i < 20000; i++) printf \"%x 7fffffffffff f%d\\n\", i, i }' >>$map"])
def test_the_size_that_a_map_claims_costs_nothing(jit, filling):
    def record(command):
        script = f'map=/tmp/perf-$$.map; echo $map >path; {command}; exec ./prog map'
        peak = peak_kb("record", *EVENT, "sh", "-c", script)
        os.remove(Path("path").read_text().strip())
        return peak

    assert record("true") + 50_000 > record(filling)
    assert_halves()


def test_wide_lines_over_many_narrow_ones_are_read():
    arguments, count = Sketch().start().hit("f").save(), 100_000
    narrow = (f"{CODE + 16 * (i * 7919 % count):x} 10 n{i}\n" for i in range(count))
    wide = (f"{CODE:x} ffffffff w{i}\n" for i in range(count))
    Path("root/tmp/perf-7.map").write_text("".join([*narrow, *wide]))
    assert folded(*arguments) == {f"app;[ambiguous: n0 or w{count - 1}]_[j]": 1}
