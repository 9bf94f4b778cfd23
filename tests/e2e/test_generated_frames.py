"""A frame pointer that generated code may only have inherited never gives a whole stack."""

import os
import re
import shutil
import sys
from collections import Counter

import pytest
from perfdata_files import ARCH, CALLCHAIN, MMAP, SAMPLE, USUAL_FIELDS, Builder
from recording import build_case, record_with
from support import PROGRAMS, need, need_perf_events, only_x86_64, perf, run, samples, sonde

RECORDERS = {"auto": (sonde, "auto"), "copies": (sonde, "auto", "--no-bpf"),
             "dwarf": (sonde, "dwarf,16384"), "fp": (sonde, "fp"), "perf": (perf, "fp")}
WHOLE = ("root", "unknown")


def chains(mode, *command, names):
    """Counts (the frames that match `names`, outermost first; stack_end), and gives the note."""
    need_perf_events()
    recorder, *flags = RECORDERS[mode]
    record_with(recorder, "-F", "2000", "--call-graph", *flags, *command)
    rows, note = samples("--no-inline"), sonde("report", "--stdio").stderr
    os.remove(f"/tmp/perf-{rows[0]['pid']}.map")
    counts = Counter()
    for row in rows:
        found = (re.search(names + r"|(\[missing])", frame.get("symbol", ""))
                 for frame in reversed(row["stack"]))
        counts[";".join(match[match.lastindex] for match in found if match), row["stack_end"]] += 1
    return counts, note


def small_jit(mode, outer, inner, *flags):
    program = build_case("jit_frames.c", "-fno-omit-frame-pointer", *flags)
    counts, _ = chains(mode, program, outer, inner, names=r"^(main|run|jit_\w+)$")
    return {key for key, count in counts.items() if key[0].endswith("jit_inner") and count > 3}


@only_x86_64
@pytest.mark.parametrize("mode", RECORDERS)
def test_code_with_frame_records_has_whole_stacks(mode):
    (chain, end), = small_jit(mode, "record", "record")
    assert chain == "main;run;jit_outer;jit_inner"
    assert end == ("root" if mode in ("auto", "copies", "dwarf") else "unknown")


@only_x86_64
def test_the_code_tells_a_stale_return_address_from_a_live_one():
    assert small_jit("auto", "stale", "stale", "-DLINGER") == \
        {("main;run;jit_outer;jit_inner", "root")}


@only_x86_64
@pytest.mark.parametrize("mode, outer, inner", [
    *((mode, *shapes) for mode in ("auto", "copies", "dwarf")
      for shapes in [("record", "bare"), ("record", "spills"), ("saves", "record"),
                     ("none", "saves")]),
    ("fp", "record", "bare"), ("fp", "record", "saves"), ("fp", "spills", "record"),
    ("perf", "none", "bare"), ("perf", "spills", "record"),
])
def test_an_inherited_frame_pointer_skips_no_caller(mode, outer, inner):
    truth = "main;run;jit_inner" if outer == "none" else "main;run;jit_outer;jit_inner"
    found = small_jit(mode, outer, inner)
    assert found
    for chain, end in found:
        assert chain == truth if end in WHOLE else truth.endswith(chain) and end == "generated_code"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    run(need("javac"), "-d", folder, PROGRAMS / "cases/Chain.java")
    return folder


def java(mode, *flags):
    counts, note = chains(
        mode, need("java"), "-Xbatch", "-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit", "-XX:CompileCommand=dontinline,Chain::*", *flags, "Chain",
        names=r"Chain\.(leaf|middle|outer)|^(Interpreter)$")
    return Counter({key: n for key, n in counts.items() if key[0].endswith("leaf")}), note


def skips_callers(chain, end):
    """An interpreted method is a frame without a name."""
    return end in WHOLE and not re.search(r"(outer|Interpreter);(middle|Interpreter|\[missing]);"
                                          r"(\[missing];)?leaf$", chain)


@only_x86_64
@pytest.mark.parametrize("mode", ["dwarf", "perf"])
def test_java_without_frame_pointers_is_cut_and_told_the_jvm_s_flag(mode, classes):
    counts, note = java(mode, "-cp", classes, "-XX:TieredStopAtLevel=1")
    assert sum(counts.values()) > 50 and not [key for key in counts if skips_callers(*key)]
    assert "-XX:+PreserveFramePointer" in note and " -f" not in note


@only_x86_64
@pytest.mark.parametrize("mode", ["auto", "copies", "dwarf", "fp"])
def test_java_with_frame_pointers_has_whole_stacks(mode, classes):
    counts, note = java(mode, "-cp", classes, "-XX:+PreserveFramePointer")
    right = sum(n for key, n in counts.items() if key[1] in WHOLE and not skips_callers(*key))
    assert right > max(50, 0.95 * sum(counts.values())), counts
    assert "PreserveFramePointer" not in note


@only_x86_64
@pytest.mark.parametrize("mode", ["auto", "copies", "dwarf"])
def test_python_s_trampolines_lead_to_their_callers(mode):
    python = sys.executable if sys.version_info >= (3, 12) else next(
        (path for minor in range(12, 20) if (path := shutil.which(f"python3.{minor}"))
         and run(path, "-V", status=None).returncode == 0), None)
    if not python:
        pytest.skip("needs Python 3.12 or later")
    script = "def leaf():\n for _ in range(5000000): pass\ndef outer(): leaf()\nouter()"
    counts, note = chains(mode, python, "-X", "perf", "-c", script, names=r"py::(leaf|outer)")
    assert {key for key in counts if "leaf" in key[0]} == {("outer;leaf", "root")}
    assert " -f" not in note


# CPUs with a link register, in made-up recordings

CODE, STACK = 0x10000, 0x7000_0000
LEAF, CALLER, OUTER = (CODE + 0x100 * i + 16 for i in range(3))
# perf's numbers of the frame pointer, link register, stack pointer and program counter; and where
# the record lies from the frame pointer
LINK_CPUS = {"aarch64": ((29, 30, 31, 32), 0), "riscv64": ((8, 1, 2, 0), -16)}


class OneSample(Builder):
    def __init__(self, arch, link, locals_):
        """In `leaf`, whose frame pointer leads to `outer`, with these words below the record."""
        super().__init__(fields=USUAL_FIELDS | CALLCHAIN | 3 << 12)
        self.numbers, record_at = LINK_CPUS[arch]
        self.features[ARCH] = self.string(arch)
        self.add_timed(MMAP, self.pack("IIQQQ8s", 7, 7, CODE, CODE, 0, b"//anon"), 1)
        values = (STACK + 8 * len(locals_) - record_at, link, STACK, LEAF)
        regs = [value for _, value in sorted(zip(self.numbers, values))]
        stack = [*locals_, 0, OUTER] + [0] * (126 - len(locals_))
        self.add(SAMPLE, self.pack("QIIQQQ5QQ128QQ", LEAF, 7, 7, 2, 1, 0, 2, *regs, 1024, *stack,
                                   1024))

    def attr(self):
        attr = super().attr()
        return attr[:80] + self.pack("QI", sum(1 << n for n in self.numbers), 1024) + attr[92:]


@pytest.mark.parametrize("arch", LINK_CPUS)
@pytest.mark.parametrize("link, locals_, chain", [
    (OUTER, [1, 2], ["leaf", "outer"]),      # saved in the record
    (LEAF + 8, [1, 2], ["leaf", "outer"]),   # stale, from a call that has returned
    (CALLER, [], ["leaf"]),                  # live: the record is the caller's
    (LEAF + 8, [1, CALLER], ["leaf"]),       # saved without a record
])
def test_the_link_register_shows_an_inherited_frame_pointer(arch, link, locals_, chain, tmp_path):
    (tmp_path / "perf.data").write_bytes(OneSample(arch, link, locals_).file())
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-7.map").write_text("".join(
        f"{CODE + 0x100 * i:x} 100 {name}\n" for i, name in enumerate(["leaf", "caller", "outer"])))
    row, = samples("--symfs", tmp_path)
    assert [frame["symbol"] for frame in row["stack"]] == chain
    assert row["stack_end"] == "generated_code"
