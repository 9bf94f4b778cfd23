"""What the kernel's walk of its own stack gets wrong on powerpc and riscv."""

from pathlib import Path

import pytest
from perfdata_files import ARCH, CALLCHAIN, KERNEL, MMAP, SAMPLE, USUAL_FIELDS, Builder
from support import samples, shared

TEXT = 0xc000000000000000
FUNCTIONS = ["_text", "leaf", "caller", "root", "__do_IRQ", "do_IRQ", "call_on_irq_stack", "_etext"]


def address(entry):
    """Of "function+offset", or a number as it is."""
    if isinstance(entry, int):
        return entry
    name, _, offset = entry.partition("+")
    return TEXT + 0x100 * FUNCTIONS.index(name) + int(offset or 8)


def repaired(arch, chain, *flags):
    file = Builder(fields=USUAL_FIELDS | CALLCHAIN)
    file.features[ARCH] = file.string(arch)
    text = file.pack("iIQQQ32s", -1, 0, TEXT, 0x1000, TEXT, b"[kernel.kallsyms]_text")
    file.add_timed(MMAP, text, 1, misc=1)
    words = [KERNEL, *map(address, chain)]
    file.add(SAMPLE, file.pack(f"QIIQQQ{len(words)}Q", words[1], 7, 7, 2, 1, len(words), *words), 1)
    Path("perf.data").write_bytes(file.file())
    Path("kallsyms").write_text("".join(f"{address(f'{f}+0'):x} T {f}\n" for f in FUNCTIONS))
    row, = samples("--kallsyms", "kallsyms", *flags)
    return " ".join(frame.get("symbol", "?") for frame in row["stack"]), row["stack_end"]


@pytest.mark.parametrize("chain, truth", [
    (["leaf", "leaf+32", "caller", "root"], "leaf caller root"),  # a stale link register
    (["leaf", "caller", "caller+32", "root"], "leaf caller root"),  # a slot not saved yet
    (["leaf", "caller", "root"], "leaf caller root"),  # no frame
    (["leaf", "leaf+32", 0, "root"], "leaf leaf root"),  # recursion
    (["leaf", 0, "root", KERNEL, "leaf", "leaf+32", "root"], "leaf root leaf root"),
    (["leaf", 0, "__do_IRQ", "caller", "do_IRQ", "root"], "leaf __do_IRQ do_IRQ root"),
    (["leaf", 0, "__do_IRQ", "do_IRQ", "root"], "leaf __do_IRQ do_IRQ root"),
    (["leaf", 0, "caller", 0x1190b1298, "root"], "leaf caller root"),
])
def test_powerpc_has_no_false_frame(chain, truth):
    assert repaired("ppc64le", chain) == (truth, "unknown")


def test_powerpc_keeps_no_link_register_without_the_kernel_s_symbols():
    repaired("ppc64le", ["leaf", "leaf+32", "caller", "root"])
    assert [frame.get("symbol") for frame in samples()[0]["stack"]] == \
        [None, "[missing]", None, None]


def test_other_cpus_and_raw_chains_keep_recursion():
    chain = ["leaf", "leaf+32", "caller", "caller+32"]
    assert repaired("aarch64", chain)[0] == "leaf leaf caller caller" \
        == repaired("ppc64", chain, "--raw-callchains")[0]


def test_riscv_is_cut_at_the_end_of_its_interrupt_stack():
    assert repaired("riscv64", ["leaf", "call_on_irq_stack"])[1] == "other_stack"
    assert repaired("riscv64", ["leaf", "call_on_irq_stack", "root"])[1] == "unknown"


def test_a_real_powerpc_interrupt_leads_to_its_entry():
    folder = shared("guest/ppc64")
    stacks = [[frame.get("symbol") for frame in row["stack"]]
              for row in samples("--kallsyms", folder / "kallsyms.xz", folder / "sched-g.data")]
    callers = [names[names.index("__do_IRQ") + 1] for names in stacks if "__do_IRQ" in names]
    assert len(callers) > 20 and set(callers) == {"do_IRQ"}


def test_a_32_bit_task_s_program_counter_on_an_old_arm64_kernel():
    row, = samples(shared("corpus/simpleperf/rec/perf_with_arm_regs.data"))
    assert row["stack"][-1]["ip"] == "0x7127fc0f48"
