"""arm and ppc64le: the stack at every instruction of a program whose calls are known."""

from collections import Counter, defaultdict
from pathlib import Path

import pytest

from stepping import ARM, ARM64, PPC64LE, record_every_step
from support import compile_program, need, run, samples

CALLERS = ["busy", "with_big_frame", "with_alloca", "with_floats", "_start"]
LEAVES = ["bare_leaf", "framed_leaf"]
DEBUG_FRAME = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def build(target, *flags):
    need("ld.lld")
    return compile_program("stack_stepped.c", f"--target={target}", "-nostdlib", "-static",
                           "-fuse-ld=lld", *flags, compiler="clang")


def cut_stacks():
    """The frames that each cut stack lacks, by leaf. No stack may have a false frame or a hole."""
    rows, lacking = samples("--symfs", "."), defaultdict(list)
    for row in rows:
        names = [frame.get("symbol") for frame in row["stack"]]
        truth = names[:1] + CALLERS if names[0] in LEAVES else CALLERS[CALLERS.index(names[0]):]
        assert names == truth[:len(names)], row
        assert (row["stack_end"] == "root") == (names == truth) and row["stack_end"] != "unknown"
        if names != truth:
            lacking[names[0]].append(truth[len(names):])
    leaves = Counter(row["stack"][0]["symbol"] for row in rows)
    assert len(rows) > 50 and set(leaves) == {*LEAVES, *CALLERS[:-1]}
    assert all(len(lacking.get(leaf, [])) < count for leaf, count in leaves.items())
    return lacking


@pytest.mark.parametrize("code", ["-marm", "-mthumb"])
def test_arm_by_debug_frame(code):
    record_every_step(build("armv7a-linux-gnueabihf", code, *DEBUG_FRAME), ARM)
    assert cut_stacks() == {}


@pytest.mark.parametrize("code", ["-marm", "-mthumb"])
def test_arm_by_exception_tables(code):
    program = build("armv7a-linux-gnueabihf", code, "-g0", "-funwind-tables",
                    "-Wl,--defsym=__aeabi_unwind_cpp_pr0=0,--defsym=__aeabi_unwind_cpp_pr1=0")
    assert b".debug_frame" not in program.read_bytes()
    record_every_step(program, ARM)
    assert "bare_leaf" not in cut_stacks()


def test_arm64_lazy_binder_whose_cfi_leaves_out_what_the_plt_pushed():
    need("ld.lld")
    run(need("clang"), "--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        "-xassembler", "-", "-o", "prog", input="""
        .macro function name; .globl \\name; .type \\name, %function; \\name: .cfi_startproc; .endm
        .macro end name; .cfi_endproc; .size \\name, . - \\name; .endm
        function caller
            str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16
            bl plt; ldr x30, [sp], 16; .cfi_def_cfa_offset 0; .cfi_restore x30; ret
        end caller
        plt: stp x16, x30, [sp, -16]!; b binder
        function binder
            .cfi_offset x30, 8; bl fixup; ldp x16, x30, [sp], 16; .cfi_restore x30; ret
        end binder
        function fixup; nop; ret; end fixup
        function _start; .cfi_undefined x30; bl caller; nop; end _start""")
    record_every_step(Path("prog").resolve(), ARM64)
    assert {(*(frame.get("symbol") for frame in row["stack"]), row["stack_end"])
            for row in samples("--symfs", ".") if row["stack"][0].get("symbol") == "fixup"} == {
        ("fixup", "binder", "plt", "caller", "_start", "root")}


def test_ppc64le_by_cfi():
    record_every_step(build("powerpc64le-linux-gnu"), PPC64LE)
    assert cut_stacks() == {}


def test_ppc64le_by_code_analysis():
    record_every_step(build("powerpc64le-linux-gnu", "-g0", *DEBUG_FRAME), PPC64LE)
    assert set(cut_stacks()) <= {"with_alloca"}


@pytest.mark.parametrize("flags", [[], ["-g0", *DEBUG_FRAME]], ids=["cfi", "code_analysis"])
def test_ppc64le_by_the_back_chain(flags):
    record_every_step(build("powerpc64le-linux-gnu", *flags), PPC64LE, with_copy=False)
    # In an epilogue the walk skips the caller, and no later frame can name the outermost one.
    assert set(cut_stacks()) <= {"with_floats"}
