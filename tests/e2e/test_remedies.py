"""What the note advises for a cut stack is not in use yet, and following it mends the stack."""

import re
from pathlib import Path

import pytest
from bpf import need_bpf
from recording import build_case, record_with
from support import (PROGRAMS, folded, need, need_perf_events, need_root, only_x86_64, perf, run,
                     share, sonde)

pytestmark = only_x86_64
FRAME_POINTERS = "-fno-omit-frame-pointer"
ADVICE = {"-g": "sonde's -g", "flag": FRAME_POINTERS, "limit": "perf_event_max_stack",
          "symfs": "--symfs", "tables": "-fasynchronous-unwind-tables",
          "rustc": "-C force-frame-pointers=yes", "ocaml": "--enable-frame-pointers"}


def advice(end, *command, mode="auto", recorder=sonde, event="cpu-clock:u"):
    """The remedies that the note gives for this end; None if it does not tell of it."""
    need_perf_events()
    copies = ["--no-bpf"] if recorder is sonde else []
    recorder("record", "--no-bpf-event", *copies, "-o", "perf.data", "-e", event, "-F", "2000",
             "--call-graph", mode, *command)
    line = re.search(rf"{end}\)?:? .*", sonde("report", "--stdio").stderr)
    return line and {name for name, words in ADVICE.items() if words in line[0]}


def assert_mended(*command, **options):
    advice("any", *command, **options)
    stacks = folded()
    assert sum(n for stack, n in stacks.items() if "[cut]" in stack) < 0.1 * sum(stacks.values())


@pytest.mark.parametrize("recorder", [sonde, perf])
@pytest.mark.parametrize("mode, end", [("fp", "bad_frame"), ("dwarf", "stack_copy_exhausted")])
def test_other_modes_are_told_of_g(recorder, mode, end):
    need_root()
    program = build_case("deep_stack.c")
    assert advice(end, program, 20, mode=mode, recorder=recorder) == {"-g"}
    assert_mended(program, 20)


@pytest.mark.parametrize("source, argument, end", [
    ("deep_stack.c", 100, "stack_copy_exhausted"),
    ("coroutine.c", "buffer", "stack_page_absent"),
    ("signal_frame.c", "alt", "other_stack"),
])
def test_frame_pointers_and_g_are_advised_only_where_they_are_lacking(source, argument, end):
    program = build_case(source, "-fno-stack-clash-protection")
    assert advice(end, program, argument) == {"flag"}
    program = build_case(source, "-fno-stack-clash-protection", FRAME_POINTERS)
    assert advice(end, program, argument, mode="dwarf") == {"-g"}
    assert_mended(program, argument)


def test_bpf_is_advised_where_a_copy_ends():
    need_bpf()
    program = build_case("deep_stack.c")
    sonde("record", "--no-bpf", program, 100)
    assert "BPF needs no copy" in sonde("report", "--stdio").stderr
    sonde("record", program, 100)
    assert "BPF" not in sonde("report", "--stdio").stderr


@pytest.mark.parametrize("limit", [90, 10])
def test_frame_pointers_beyond_the_kernel_s_limit(limit):
    program = build_case("deep_stack.c", FRAME_POINTERS)
    assert advice("(depth_limit|stack_copy_exhausted)", program, 100,
                  event=f"cpu-clock/max-stack={limit}/u") == {"limit"}
    assert_mended(program, 100, event="cpu-clock/max-stack=127/u")


def test_go_is_told_of_no_c_flag():
    need("gcc")
    run(need("go"), "build", "-o", "prog", PROGRAMS / "stack_switches.go")
    assert advice("other_stack", "./prog", "systemstack", mode="dwarf") == {"-g"}
    assert_mended("./prog", "systemstack")


DEEP_RUST = """
use std::hint::black_box;
#[inline(never)]
fn down(n: u64) {
    let pad = black_box([n; 128]);
    if n > 0 { down(n - 1) } else { for i in 0..200_000_000u64 { black_box(i); } }
    black_box(&pad);
}
fn main() { down(black_box(80)) }
"""
DEEP_OCAML = """
let rec down n =
  if n > 0 then 1 + down (n - 1)
  else (for i = 1 to 200_000_000 do ignore (Sys.opaque_identity i) done; 0)
let () = ignore (down 5000)
"""


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"], ["-Cstrip=symbols"]],
                         ids=["legacy", "v0", "stripped"])
def test_rust_is_told_of_its_own_flag(flags):
    Path("prog.rs").write_text(DEEP_RUST)
    run(need("rustc"), "-O", *flags, "prog.rs")
    assert advice("stack_copy_exhausted", "./prog") == {"rustc"}
    run("rustc", "-O", *flags, *ADVICE["rustc"].split(), "prog.rs")
    assert_mended("./prog")


def test_ocaml_is_told_of_no_c_flag():
    Path("prog.ml").write_text(DEEP_OCAML)
    run(need("ocamlopt"), "prog.ml", "-o", "prog")
    assert advice("stack_copy_exhausted", "./prog") == {"ocaml", "limit"}


def test_assembly_that_inherits_a_frame_pointer_is_cut_and_told_of_unwind_tables():
    assert advice("no_unwind_info", build_case("bare_stub.c", FRAME_POINTERS)) == {"tables"}
    assert share(folded(), "[cut];stub") > 0.9
    assert_mended(build_case("bare_stub.c", FRAME_POINTERS, "-DCFI"))


def test_a_missing_file_is_asked_for_and_mends_the_stack():
    need_perf_events()
    program = build_case("chain.c", "-static")
    record_with(perf, "-N", "--call-graph", "dwarf", program)
    moved = Path("root", *program.parts[1:])
    moved.parent.mkdir(parents=True)
    program.rename(moved)
    assert re.search(r"\(missing_file\).*--symfs", sonde("report", "--stdio").stderr)
    assert "missing_file" not in sonde("report", "--stdio", "--symfs", "root").stderr


def test_a_missing_frame_is_told_of_g():
    program = build_case("hidden_callers.c", FRAME_POINTERS, "-momit-leaf-frame-pointer")
    assert advice(r"\[missing]", program, "pointer", mode="fp") == {"-g"}
    assert_mended(program, "pointer")
    assert share(folded(), "outer;by_pointer;leaf") > 0.9


def test_a_copy_of_the_largest_size_is_not_told_of_a_larger_one():
    assert advice("stack_copy_exhausted", build_case("deep_stack.c"), 100,
                  mode="dwarf,65528", recorder=perf) == {"-g", "flag"}
