"""arm and ppc64le: the stack at every instruction of a program whose calls are known."""

from collections import Counter, defaultdict
from pathlib import Path

import pytest
from stepping import ARM, ARM64, PPC64LE, cross_compile, record_every_step
from support import need, run, samples

CALLERS = ["busy", "with_big_frame", "with_alloca", "with_floats", "_start"]
LEAVES = ["bare_leaf", "framed_leaf"]
DEBUG_FRAME = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
NO_CFI = ["-g0", *DEBUG_FRAME]
ARMV7, POWER = "armv7a-linux-gnueabihf", "powerpc64le-linux-gnu"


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


@pytest.mark.parametrize("cpu, target, flags, with_copy, may_be_cut", [
    (ARM, ARMV7, ["-marm", *DEBUG_FRAME], True, set()),
    (ARM, ARMV7, ["-mthumb", *DEBUG_FRAME], True, set()),
    (PPC64LE, POWER, [], True, set()),
    (PPC64LE, POWER, NO_CFI, True, {"with_alloca"}),
    # In an epilogue the back chain skips the caller, and no later frame can name the outermost one.
    (PPC64LE, POWER, [], False, {"with_floats"}),
    (PPC64LE, POWER, NO_CFI, False, {"with_floats"}),
], ids=["arm", "thumb", "ppc64le", "ppc64le_no_cfi", "back_chain", "back_chain_no_cfi"])
def test_by_cfi_code_analysis_or_the_back_chain(cpu, target, flags, with_copy, may_be_cut):
    record_every_step(cross_compile("stack_stepped.c", target, *flags), cpu, with_copy)
    assert set(cut_stacks()) <= may_be_cut


@pytest.mark.parametrize("code", ["-marm", "-mthumb"])
def test_arm_by_exception_tables(code):
    program = cross_compile(
        "stack_stepped.c", ARMV7, code, "-g0", "-funwind-tables",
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
