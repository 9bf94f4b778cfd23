"""`sonde annotate`, against `sonde script`'s addresses and llvm-objdump's listing."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from sketch import Sketch
from support import jsonl, need, need_perf_events, run, samples, shared, sonde

SOURCE = """\
static __attribute__((always_inline)) inline void burn(long count) {
    for (volatile long i = 0; i < count; i++); // hot
}
namespace geo {
__attribute__((noipa)) void load(int count) { burn(count); }
__attribute__((noipa)) void load(double count) { burn(count); }
}
__attribute__((noipa)) static void twin() { burn(20000000); }
void ENTRY() { twin(); }
"""
MAIN = """\
namespace geo { void load(int), load(double); }
void one(), two();
int main() { geo::load(20000000); geo::load(2e7); one(); two(); }
"""


def rows(*arguments):
    return jsonl(*arguments, command="annotate")


def guest(arch):
    folder = shared(f"guest/{arch}")
    return ["--symfs", folder / "symfs", "-i", folder / "shapes-fp.data"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    need_perf_events()
    folder = tmp_path_factory.mktemp("annotate")
    (folder / "one.cc").write_text(SOURCE.replace("ENTRY", "one"))
    (folder / "two.cc").write_text(SOURCE.replace("ENTRY", "two").replace("geo", "other"))
    (folder / "main.cc").write_text(MAIN)
    run(need("g++"), "-O1", "-g", "-no-pie", "one.cc", "two.cc", "main.cc", "-o", "prog",
        cwd=folder)
    sonde("record", "-N", "-e", "cpu-clock:u", "-F", "4000", "--", "./prog", cwd=folder)
    return folder


@pytest.fixture
def recording(built):
    """The test may change one.cc."""
    shutil.copy2(built / "one.cc", "kept.cc")
    yield built / "perf.data"
    shutil.copy2("kept.cc", built / "one.cc")


def test_each_sample_is_on_its_instruction_and_line(recording):
    listed = rows("geo::load", recording)
    leaves = [row["stack"][0] for row in samples(recording)
              if any(frame.get("symbol", "").startswith("geo::load") for frame in row["stack"][:2])
              and row["stack"][0]["dso"].endswith("prog")]
    assert leaves and Counter(leaf["ip"] for leaf in leaves) == {
        row["address"]: row["samples"] for row in listed if row["samples"]}
    assert {row["symbol"] for row in listed} == {"geo::load(int)", "geo::load(double)"}
    hottest = max(listed, key=lambda row: row["samples"])
    assert hottest["line"] == 2 and hottest["source"].endswith("// hot")


def test_functions_of_one_name_are_shown_apart(recording):
    text = sonde("annotate", "twin", recording).stdout
    assert len(re.findall(r"^twin in ", text, re.M)) == 2
    assert "one.cc:2" in text and "two.cc:2" in text


def test_a_call_has_the_samples_below_it(recording):
    calls = [row["target_symbol"] for row in rows("main", recording) if row["call_samples"]]
    assert calls == ["geo::load(int)", "geo::load(double)", "one", "two"]


def test_an_inlined_or_mangled_name_is_found(recording):
    assert "note: burn is inlined in twin" in sonde("annotate", "burn", recording).stdout
    assert {row["symbol"] for row in rows("_ZN3geo4loadEi", recording)} == {"geo::load(int)"}


@pytest.mark.parametrize("wrong, nearest", [("twim", "twin"), ("o::load", "geo::load(")])
def test_an_unknown_name_gets_the_nearest(recording, wrong, nearest):
    assert f"did you mean {nearest}" in sonde("annotate", wrong, recording, status=1).stderr


def test_a_name_without_its_namespace_is_only_suggested(recording):
    # A chance sample in the loader may put one of its functions first.
    said = sonde("annotate", "load", recording, status=1).stderr
    assert re.search(r"did you mean (\w+ or )*geo::load\(", said)


@pytest.mark.parametrize("change, reason", [
    (lambda path: path.unlink(), "not found"),
    (lambda path: path.write_text("// hot\n" + SOURCE), "newer than the build"),
    (lambda path: (path.write_text("\n// hot\n"), os.utime(path, (1, 1))), "another version"),
])
def test_a_source_that_may_be_wrong_is_not_shown(recording, change, reason):
    change(recording.parent / "one.cc")
    text = sonde("annotate", "geo::load", recording).stdout
    assert f"one.cc is {reason}" in text and "one.cc:2" in text and "// hot" not in text


def test_a_source_elsewhere_is_shown_on_request(recording):
    Path("copy").mkdir()
    shutil.copy("kept.cc", "copy/one.cc")
    (recording.parent / "one.cc").unlink()
    assert "// hot" in sonde("annotate", "geo::load", "--prefix", "copy", "--prefix-strip", "99",
                             "--trust-source", recording).stdout


@pytest.mark.parametrize("arch", ["x86_64", "arm64", "riscv64", "ppc64"])
@pytest.mark.parametrize("flags", [[], ["--objdump", "llvm-objdump"]])
def test_instructions_and_jumps_are_those_of_objdump(arch, flags):
    objdump = need("llvm-objdump")
    listed = [row for row in rows("leaf_spin", *flags, *guest(arch)) if "instruction" in row]
    first, last = int(listed[0]["address"], 16), int(listed[-1]["address"], 16)
    truth = run(objdump, "-d", "--no-show-raw-insn", f"--start-address={first}",
                f"--stop-address={last + 1}", shared(f"guest/{arch}/symfs/t/shapes")).stdout
    lines = re.findall(r"^ +([0-9a-f]+):\s+([a-z].*)", truth, re.M)
    jumps = {f"0x{at}": found[1] for at, text in lines
             if (found := re.match(r"[jbc][^#]*\s(0x[0-9a-f]+)( <.*)?$", text))}
    assert [row["address"] for row in listed] == [f"0x{at}" for at, _ in lines]
    assert jumps and jumps == {row["address"]: row["target"] for row in listed if "target" in row}
    assert sum(row["percent"] for row in listed) == pytest.approx(100, abs=0.1)


def test_a_missing_disassembler_is_named():
    text = sonde("annotate", "leaf_spin", *guest("riscv64"), env={"PATH": "/nowhere"}).stdout
    assert "install llvm-objdump" in text and re.search(r"% +[0-9a-f]+: +\?", text)


def test_generated_code_has_only_its_addresses():
    text = sonde("annotate", "f", *Sketch().start().hit("f", 3).save()).stdout
    assert "the code is in no file" in text and re.search(r"100\.00% +10008:", text)
