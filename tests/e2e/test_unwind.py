"""Call chains against stacks that are known by construction, and unwind rules against libdw."""

import functools
import json
import re

import pytest
from bpf import both_ways
from known_chains import LEVELS, SHAPES, chains, check_repaired, ending_in
from recording import build_32_bit, record_with
from stepping import cross_compile
from support import (DATA, PROGRAMS, compile_program, helper, need, need_perf_events, only_x86_64,
                     perf, run, samples, shared, sonde, unpacked)

ARCHES = ["x86_64", "arm64", "riscv64", "ppc64"]
FRAME_POINTERS = ["-fno-omit-frame-pointer", "-momit-leaf-frame-pointer"]
NO_EH_FRAME = "-fno-asynchronous-unwind-tables"


# Rules


def check(mode, path):
    result = helper("check_cfi", mode, path)
    return json.loads(result.stdout), result.stderr


def libc_of(arch):
    if arch == "host":
        return run(need("gcc"), "-print-file-name=libc.so.6").stdout.strip()
    return next(shared(f"guest/{arch}/symfs").glob("usr/lib/*/libc.so.6"))


@pytest.mark.parametrize("arch", ["host", *ARCHES])
def test_rules_equal_libdw_at_every_address_of_libc(arch):
    counts, differences = check("libdw", libc_of(arch))
    assert counts["differ"] == 0, differences
    assert counts["agree"] > 500_000


@pytest.mark.parametrize("arch", ["host", "x86_64", "arm64", "riscv64"])
def test_the_kernel_s_tables_equal_the_rule_of_each_address_of_libc(arch):
    result = helper("check_flat", libc_of(arch))
    counts = json.loads(result.stdout)
    assert counts["differ"] == 0, result.stderr
    assert counts["agree"] > max(10_000, 5 * counts["by_address"])


@pytest.mark.parametrize("target", ["armv7a-linux-gnueabihf", "i386-linux-gnu",
                                    "powerpc64le-linux-gnu"])
def test_debug_frame_equals_libdw(target):
    program = cross_compile("stack_bare.c", target, NO_EH_FRAME, "-fno-unwind-tables")
    assert b".debug_frame" in program.read_bytes()
    counts, differences = check("libdw", program)
    assert counts["differ"] == 0, differences
    assert counts["agree"] > 50


# On x86_64 the analysis errs just after calls that never return, where nothing is left to read.
@pytest.mark.parametrize("arch, tolerance", [("arm64", 0), ("riscv64", 0), ("ppc64", 0.01),
                                             ("x86_64", 0.06)])
def test_code_analysis_agrees_with_the_cfi_of_libc(arch, tolerance):
    counts, differences = check("analysis", libc_of(arch))
    assert counts["agree"] > 10_000
    assert counts["differ"] <= tolerance * counts["agree"], differences


# Recordings of other machines


def guest_chains(arch, name, program):
    folder = shared(f"guest/{arch}")
    recording = next(folder.glob(f"**/{name}.data*"))
    return chains("-i", unpacked(recording), "--symfs", folder / "symfs", program=program)


@pytest.mark.parametrize("arch, name, program", [
    *[(arch, "shapes-dwarf", "shapes") for arch in ARCHES],
    *[(arch, "shapes_nofp-dwarf", "shapes_nofp") for arch in ARCHES if arch != "riscv64"],
    ("arm64", "pac-shapes-dwarf", "shapes"),
])
def test_dwarf_mode_gives_every_true_chain(arch, name, program):
    counts = guest_chains(arch, name, program)
    start = "*;" if arch == "ppc64" else "_start;*;"  # there _start ends in a jump
    for leaf, truth in SHAPES.items():
        assert ending_in(leaf, counts, at_least=1) == {(start + truth, "root")}


@pytest.mark.parametrize("arch", ["arm64", "riscv64", "ppc64"])
def test_dwarf_mode_needs_no_cfi_at_all(arch, tmp_path):
    folder = shared(f"guest/{arch}")
    for path in [folder / "symfs/t/shapes", libc_of(arch)]:
        copy = tmp_path / path.relative_to(folder / "symfs")
        copy.parent.mkdir(parents=True)
        run(need("llvm-objcopy"), "-R.eh_frame", "-R.eh_frame_hdr", "-R.debug_frame", path, copy)
    counts = chains("-i", folder / "shapes-dwarf.data", "--symfs", tmp_path, program="shapes")
    for leaf, truth in SHAPES.items():
        (chain, end), = ending_in(leaf, counts)
        assert chain.endswith("*;" + truth) and end == "root"


@pytest.mark.parametrize("arch", ARCHES)
def test_dwarf_mode_in_unoptimized_code(arch):
    (chain, end), = ending_in("level4", guest_chains(arch, "chain-dwarf", "chain"))
    assert chain.endswith("*;" + LEVELS) and end == "root"


# The shapes that each kernel's walk holds enough of.
REPAIRABLE = {
    "x86_64": ["leaf_spin", "after_call", "rec_bottom", "touch_pages"],
    "arm64": ["leaf_spin", "after_call", "rec_bottom", "touch_pages"],
    "riscv64": ["after_call"],
    "ppc64": list(SHAPES),
}


@pytest.mark.parametrize("arch, name", [*[(arch, "shapes-fp") for arch in ARCHES],
                                        ("arm64", "pac-shapes-fp")])
def test_frame_pointer_mode_gives_no_false_frame(arch, name):
    check_repaired(guest_chains(arch, name, "shapes"), REPAIRABLE[arch])


@pytest.mark.parametrize("arch, name, program", [
    *[(arch, "chain-fp", "chain") for arch in ARCHES if arch != "riscv64"],
    ("riscv64", "chain_clang-fp", "chain_clang"),
])
def test_frame_pointer_mode_in_unoptimized_code(arch, name, program):
    (chain, end), = ending_in("level4", guest_chains(arch, name, program))
    assert chain.endswith("*;" + LEVELS) and end in ("root", "unknown")


def kept_chains(arch, mode):
    folder = DATA / "stacks" / arch
    return chains("-i", unpacked(folder / f"shapes-{mode}.data.xz"), "--symfs", folder,
                  program="shapes")


@pytest.mark.parametrize("arch", ARCHES)
def test_frame_pointer_mode_without_the_c_library(arch):
    check_repaired(kept_chains(arch, "fp"), REPAIRABLE[arch])


@pytest.mark.parametrize("arch", ARCHES)
def test_dwarf_mode_is_cut_at_a_missing_library(arch):
    counts = kept_chains(arch, "dwarf")
    for leaf in "leaf_spin", "after_call", "rec_bottom":
        # powerpc's back chain needs no file.
        ends = ("root", "missing_file") if arch == "ppc64" else ("missing_file",)
        (chain, end), = ending_in(leaf, counts)
        assert chain == "*;" + SHAPES[leaf] and end in ends


@pytest.mark.parametrize("arch", ARCHES)
def test_kernel_chains_have_no_placeholder_or_doubled_frame(arch):
    for sample in samples("-i", shared(f"guest/{arch}/kmem-g.data")):
        addresses = [frame["ip"] for frame in sample["stack"]
                     if frame.get("symbol") != "[missing]"]
        assert addresses[0] != addresses[1] and all(int(ip, 16) for ip in addresses)


# Live recordings


def record(program, *arguments, mode):
    need_perf_events()
    record_with(perf, "-q", "-N", "-B", "-F", "2000", "--call-graph", mode, program, *arguments)
    return chains("-i", "perf.data", program=program.name)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return functools.cache(lambda *flags: compile_program(
        "stack_shapes.c", "-pthread", *flags, output=tmp_path_factory.mktemp("shapes") / "shapes"))


MAIN = "_start;*;main;choose;"


@only_x86_64
@pytest.mark.parametrize("arguments, size, chain, end", [
    ("rbx", 32768, MAIN + "base_in_rbx;saves_registers;calls_spin;spin", "root"),
    ("rax", 8192, MAIN + "base_in_rax;spin_in_helper", "root"),
    ("realigned", 32768, MAIN + "realigned;calls_spin;spin", "root"),
    ("thread", 32768, "*;in_thread;calls_spin;spin", "root"),
    ("signal", 32768, MAIN + "awaits_signal;interrupted;*;on_signal;calls_spin;spin", "root"),
    ("signal 1", 32768, "interrupted;*;on_signal;calls_spin;spin", "other_stack"),
    ("deep 20", 8192, "descend;" * 8 + "spin", "stack_copy_exhausted"),
])
def test_dwarf_mode_live(build, arguments, size, chain, end):
    counts = record(build(), *arguments.split(), mode=f"dwarf,{size}")
    assert ending_in(chain.split(";")[-1], counts) == {(chain, end)}


@only_x86_64
@both_ways
@pytest.mark.parametrize("flags, arguments, chain", [
    ([], "rbx", MAIN + "base_in_rbx;saves_registers;calls_spin;spin"),
    ([], "rax", MAIN + "base_in_rax;spin_in_helper"),
    ([], "realigned", MAIN + "realigned;calls_spin;spin"),
    ([], "thread", "*;in_thread;calls_spin;spin"),
    ([], "signal", MAIN + "awaits_signal;interrupted;*;on_signal;calls_spin;spin"),
    ([NO_EH_FRAME], "deep 3", MAIN + "descend;" * 3 + "spin"),
    ([NO_EH_FRAME, "-g0"], "switch", MAIN + "switches;takes_eight;spin"),
])
def test_auto_mode_live(build, flags, arguments, chain):
    need_perf_events()
    record_with(sonde, "-F", "2000", build(*flags), *arguments.split())
    counts = chains("-i", "perf.data", program="shapes")
    assert ending_in(chain.split(";")[-1], counts) == {(chain, "root")}


@only_x86_64
@pytest.mark.parametrize("flags, arguments, callers", [
    ([], "deep 3", "descend;" * 3), (["-g0"], "deep 3", "descend;" * 3),
    (["-g0"], "switch", "switches;takes_eight;"),
], ids=["debug_frame", "no_cfi", "case_that_pushes_arguments"])
def test_dwarf_mode_without_eh_frame(build, flags, arguments, callers):
    counts = record(build(NO_EH_FRAME, *flags), *arguments.split(), mode="dwarf")
    assert ending_in("spin", counts) == {(MAIN + callers + "spin", "root")}


@only_x86_64
def test_thread_of_musl_ends_at_its_root():
    program = compile_program("stack_shapes.c", "-static", compiler="musl-gcc")
    counts = record(program, "thread", mode="dwarf")
    assert ending_in("spin", counts) == {("__clone;start;in_thread;calls_spin;spin", "root")}


@only_x86_64
def test_dwarf_mode_through_the_plt_and_the_vdso(build):
    counts = record(build(), "clock", mode="dwarf")
    inside = {key for key in counts if "reads_clock" in key[0]}
    assert {end for _, end in inside} == {"root"}
    assert sum(counts[key] for key in inside) > 0.8 * sum(counts.values())


@only_x86_64
@pytest.mark.parametrize("arguments, chain, end", [
    ("direct", "*;main;spin", "unknown"),
    ("tail", "*;main;choose;jumps;calls_spin;spin", "unknown"),
    ("thread", "*;in_thread;calls_spin;spin", "unknown"),
    ("deep 50", "*;main;choose;" + "descend;" * 50 + "spin", "unknown"),
    ("deep 300", "descend;" * 127 + "spin", "depth_limit"),
])
def test_frame_pointer_mode_live(build, arguments, chain, end):
    counts = record(build(*FRAME_POINTERS), *arguments.split(), mode="fp")
    assert ending_in("spin", counts) == {(chain, end)}


@only_x86_64
@pytest.mark.parametrize("flags, chain, end", [
    (FRAME_POINTERS, "*;main;choose;" + "descend;" * 100 + "spin", "unknown"),
    ([], None, "stack_copy_exhausted"),
], ids=["spliced", "no_frame_pointers"])
def test_kernel_walk_goes_on_past_the_copy(build, flags, chain, end):
    need_perf_events()
    sonde("record", "--no-bpf", "-g", "-e", "cpu-clock:u", build(*flags), "deep", "100")
    for found, found_end in ending_in("spin", chains("-i", "perf.data", program="shapes")):
        assert found_end == end
        assert found == chain if chain else re.fullmatch("(descend;)+spin", found)


@only_x86_64
def test_fault_on_a_fresh_stack_page_leaves_nothing_to_copy(build):
    need_perf_events()
    sonde("record", "--no-bpf", "-g", "-e", "page-faults:u", "-c", "1", build(), "deep", "200")
    ends = {end for _, end in ending_in("descend", chains("-i", "perf.data", program="shapes"))}
    assert ends - {"root", "stack_copy_exhausted"} == {"stack_page_absent"}


@only_x86_64
def test_walk_that_ends_in_the_start_of_a_std_thread_is_not_cut():
    program = compile_program("stack_thread.cc", "-pthread", *FRAME_POINTERS, compiler="g++")
    counts = record(program, mode="fp")
    assert ending_in("spin", counts) == {("*;work;calls_spin;spin", "unknown")}


@only_x86_64
def test_hidden_caller_behind_a_plt_stub():
    library = compile_program("stack_shapes.c", "-shared", "-fPIC", "-Wl,-Bsymbolic",
                              "-Dmain=library_main", *FRAME_POINTERS,
                              output="library.shapes")
    program = library.with_name("shapes")
    run(need("gcc"), "-xc", "-", "-xnone", library, "-o", program,
        input="int library_main(int, char **);"
              "int main(int count, char **words) { return library_main(count, words); }")
    counts = record(program, "direct", mode="fp")
    assert ending_in("spin", counts) == {("*;main;library_main;spin", "unknown")}


@only_x86_64
@pytest.mark.parametrize("mode, flags, start", [
    ("fp", [], "_start"),
    ("dwarf", [], "_start"),
    ("dwarf", ["-DSIGNAL_FLAGS=0"], "_start;signals_itself;*;handler"),
    ("dwarf", ["-DSIGNAL_FLAGS=4"], "_start;signals_itself;*;handler"),  # SA_SIGINFO
])
def test_32_bit_task(mode, flags, start):
    program = build_32_bit(*FRAME_POINTERS, *flags)
    assert ending_in("leaf", record(program, mode=mode)) == {(start + ";outer;middle;leaf", "root")}


@only_x86_64
def test_goroutine_ends_at_its_root(tmp_path):
    program = tmp_path / "goroutine"
    run(need("go"), "build", "-o", program, PROGRAMS / "cases/chain.go")
    for mode in "fp", "dwarf":
        (chain, end), = ending_in("main.leaf", record(program, "goroutine", mode=mode))
        assert re.fullmatch(r"runtime.goexit[.\w]*;main.worker;main.outer;main.leaf", chain)
        assert end == "root"
