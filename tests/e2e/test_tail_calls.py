"""Functions that left by a tail call are restored where that is certain, and nowhere else."""

import re
import subprocess
from pathlib import Path

import pytest
from bpf import both_ways
from recording import build_case, forget_files, profile, record_with, started
from stepping import ARM64, PPC64LE, Cpu, cross_compile, record_every_step
from support import (PROGRAMS, SONDE, folded, need, need_perf_events, only_x86_64, perf, run,
                     samples, sonde)
from symbol_tools import functions


TRUTH = {
    "chain": "first;inlined_[i];second;work",
    "two_ways": "either;second;work",
    "one_way": "one_of_three;second;work",
    "pointer": "by_pointer;work",
    "maybe_pointer": "maybe_by_pointer;work",
    "maybe_array": "maybe_by_array;work",
    "maybe_own_pointer": "maybe_by_own_pointer;work",
    "maybe_ifunc": "maybe_by_ifunc;library_work",
    "called_by_pointer": "work",
    "table": "by_table;second;work",
    "table_to_cold": "by_table_to_cold;work",
    "cycle": "ping;pong;work",
    "cold": "has_cold_part",
    "to_cold": "to_cold_part;has_cold_part",
    "alias": "work",
    "ifunc": "work",
    "library": "library_entry;library_middle;library_work",
    "through_library": "library_calls_back;second;work",
}
# Only DWARF tells a jump table in a function without a frame from a tail call through a pointer.
WITHOUT_DWARF = TRUTH | {"chain": "first;second;work", "table": "by_table;work"}


def build(*flags, compiler="gcc"):
    need_perf_events()
    build_case("tail_library.c", "-shared", "-fPIC", *flags, output="libtail.so", compiler=compiler)
    return build_case("tail_paths.c", *flags, "-Wl,--no-as-needed", Path("libtail.so").absolute(),
                      compiler=compiler)


def cases(stacks):
    """What the stacks that end in a busy function have below each case."""
    found = {}
    for stack in stacks:
        stack = stack.replace(".cold", "").replace("other_name", "work")
        if match := re.search(r";case_(\w+);(.*(work|has_cold_part)|has_cold_part)$", stack):
            found.setdefault(match[1], set()).add(match[2])
    return {case: "  or  ".join(sorted(below)) for case, below in found.items()}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", "-gdwarf-4"), ("gcc", "-gsplit-dwarf"), ("gcc", "-fno-plt"),
    ("clang", ""), ("clang", "-gdwarf-4 -Os"),
    pytest.param("gcc", "-fcf-protection -Wl,-z,now,-z,ibtplt", marks=only_x86_64),
    pytest.param("gcc", "-mindirect-branch=thunk -mfunction-return=thunk", marks=only_x86_64),
    pytest.param("clang", "-mretpoline", marks=only_x86_64)])
@both_ways
def test_every_shape(compiler, flags):
    assert cases(profile(build(*flags.split(), compiler=compiler))) == TRUTH


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_shape_at_a_fixed_address(compiler):
    build(compiler=compiler)
    program = build_case("tail_paths.c", "-fno-pie", "-no-pie", "-Wl,--no-as-needed",
                         Path("libtail.so").absolute(), compiler=compiler)
    assert cases(profile(program)) == TRUTH


@only_x86_64
@both_ways
def test_calls_through_a_pointer_that_dwarf_names():
    found = cases(profile(build("-mcmodel=large")))
    for case in ("chain", "maybe_pointer", "called_by_pointer", "library"):
        assert found[case] == TRUTH[case]


@pytest.mark.parametrize("mode", ["dwarf", "fp"])
@pytest.mark.parametrize("recorder", [sonde, perf])
def test_other_modes_and_recorders(recorder, mode):
    program = build("-fno-omit-frame-pointer")
    record_with(recorder, "-F", "2500", "--call-graph", mode, program)
    assert cases(folded()) == TRUTH


@both_ways
def test_without_dwarf_and_without_the_files():
    program = build()
    profile(program)
    assert cases(folded("--no-inline")) == WITHOUT_DWARF
    assert "second" not in "".join(s for s in folded("--raw-callchains") if s.endswith(";work"))
    sonde("export", "--format", "perf.data", "-o", "copy.data")
    forget_files(program, "libtail.so")
    assert cases(folded()) == cases(folded("-i", "copy.data")) == WITHOUT_DWARF


def test_a_call_that_turns_into_a_tail_call_late_in_the_recording():
    need_perf_events()
    program = build_case("tail_late.c", "-g0")
    # From a pipe the reader gets each fact only with the first sample that needs it.
    with started(SONDE, "record", "-q", "-e", "cpu-clock:u", "-o", "-", program,
                 stdout=subprocess.PIPE) as recorder:
        stacks = sonde("export", "--format", "folded", "-i", "-", stdin=recorder.stdout).stdout
    assert ";main;jumper " in stacks and ";main;jumper;work " in stacks
    assert ";main;work" not in stacks


def test_a_restored_frame_is_at_its_jump_if_that_is_certain():
    profile(build())
    source = (PROGRAMS / "cases/tail_paths.c").read_text().splitlines()
    stack = next(row["stack"] for row in samples("-F", "+srcline")
                 if [frame["symbol"] for frame in row["stack"][1:4]]
                 == ["second", "either", "case_two_ways"])
    work, second, either, caller = stack[:4]
    assert [frame.get("tail_call") for frame in stack[:4]] == [None, True, True, None]
    assert "the jump of second" in source[second["line"] - 1]
    assert "line" not in either and "line" in caller
    assert abs(int(second["ip"], 16) - int(work["ip"], 16)) < 4096


@both_ways
def test_a_stripped_program_has_the_same_frames():
    program = build("-g0", "-Wl,--build-id=none")
    names = {f"stripped+{start:#x}": name for name, (start, _) in functions(program).items()}
    run(need("strip"), program, "-o", "stripped")
    stacks = [";".join(names.get(frame, frame) for frame in stack.split(";"))
              for stack in profile("./stripped")]
    assert cases(stacks) == WITHOUT_DWARF


@both_ways
def test_the_lazy_binder_is_not_called_by_the_function_that_it_looks_for():
    need_perf_events()
    build_case("tail_library.c", "-shared", "-fPIC", output="libtail.so")
    program = build_case("tail_unbound.c", "-Wl,-z,lazy", Path("libtail.so").absolute())
    stacks = profile("env", "LD_BIND_NOT=1", program)
    binding = [stack for stack in stacks if ";main;" in stack and "_dl_" in stack]
    assert binding and not any("library_by_pointer" in stack for stack in binding)


RISCV64 = Cpu("riscv64", "qemu-riscv64", 8, {0: 32} | {n: n for n in range(1, 32)}, sp=2, pc=0)


@pytest.mark.parametrize("cpu, target, with_copy", [
    (ARM64, "aarch64-linux-gnu", True), (RISCV64, "riscv64-linux-gnu -mno-relax", True),
    (PPC64LE, "powerpc64le-linux-gnu", True), (PPC64LE, "powerpc64le-linux-gnu", False)],
    ids=["arm64", "riscv64", "ppc64le", "ppc64le_fp"])
def test_other_cpus_at_every_instruction(cpu, target, with_copy):
    record_every_step(cross_compile("tail_stepped.c", *target.split()), cpu, with_copy)
    truth = ["work", "second", "first", "outer", "_start"]
    stacks = [row["stack"] for row in samples("--symfs", ".")]
    for stack in stacks:
        names = [frame["symbol"] for frame in stack]
        assert names == truth[truth.index(names[0]):] or names == ["outer"]
    innermost = next(stack for stack in stacks if stack[0]["symbol"] == "work")
    assert [frame.get("tail_call") for frame in innermost] == [None, True, True, None, None]
