"""`sonde record` with its defaults, on programs whose stacks are known by construction."""

import os
import re
import shutil
from collections import Counter

import pytest
from bpf import both_ways
from recording import CHAIN, build_case, forget_files, profile, record_with
from spans import rows
from support import (PROGRAMS, folded, need, need_mount_namespace, need_root, perf, run, samples,
                     share, sonde, with_perf_events)

pytestmark = [with_perf_events, both_ways]
FRAME_POINTERS = "-fno-omit-frame-pointer"
LONGER = "-DWORK=400000000UL"  # than the time in which the tables are made
INLINED = "main;caller;host;outer_inl_[i];inner_inl_[i]"


def share_matching(stacks, pattern):
    return sum(n for stack, n in stacks.items() if re.search(pattern, stack)) / sum(stacks.values())


def assert_halves(stacks, first="main;outer;middle;old_work", second="main;outer;middle;new_work"):
    assert min(share(stacks, first), share(stacks, second)) > 0.25, stacks
    assert share(stacks, first) + share(stacks, second) > 0.9, stacks


@pytest.mark.parametrize("mode", ["auto", "fp", "dwarf"])
def test_every_mode_gives_the_exact_chain(mode):
    program = build_case("chain.c", FRAME_POINTERS if mode == "fp" else "-fomit-frame-pointer")
    assert share(profile(program, flags=["--call-graph", mode]), CHAIN) >= 0.95


@pytest.mark.parametrize("linker, flags", [
    ("ld.lld", "-fPIE -pie -fuse-ld=lld"), ("ld.lld", "-no-pie -fuse-ld=lld"),
    ("ld.gold", "-fuse-ld=gold"), ("mold", "-fuse-ld=mold"), ("ld", "-static -no-pie"),
    ("ld", "-static-pie"), ("ld", "-fno-asynchronous-unwind-tables"),
    ("ld", "-Wl,--build-id=none")])
def test_link_layouts(linker, flags):
    need(linker)
    stacks = profile(build_case("chain.c", *flags.split()))
    assert share_matching(stacks, f"^prog;_start;.*;{CHAIN}$") >= 0.95, stacks


def test_a_stripped_program_has_whole_stacks_and_no_invented_names():
    stacks = profile(build_case("chain.c", "-s"))
    unnamed = r"prog\+0x[0-9a-f]+"
    assert share_matching(stacks, f"^prog;{unnamed};__libc_start_main.*(;{unnamed}){{4}}$") >= 0.95


def test_mini_debug_info():
    build_case("chain.c")
    run("objcopy", "--only-keep-debug", "prog", "mini")
    run("strip", "--strip-debug", "mini")
    run(need("xz"), "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", "prog")
    assert share(profile("./prog"), CHAIN) >= 0.95


def build_with_debug_form(form):
    if form == "dwo":
        build_case("inlined.c", "-gsplit-dwarf")
    elif form == "dwp":
        build_case("inlined.c", "-gsplit-dwarf", "-fno-split-dwarf-inlining", "-c", output="b.o",
                   compiler="clang")
        run("clang", "-o", "prog", "b.o")
        run(need("llvm-dwp"), "-e", "prog", "-o", "prog.dwp")
        os.remove("b.dwo")
    elif form == "dwz":
        shutil.copy(build_case("inlined.c"), "twin")
        run(need("dwz"), "-m", os.path.abspath("common.debug"), "prog", "twin")
    else:
        run("objcopy", f"--compress-debug-sections={form}", build_case("inlined.c"))


@pytest.mark.parametrize("form", ["none", "zlib", "zlib-gnu", "zstd", "dwo", "dwp", "dwz"])
def test_inlines_and_lines_from_every_form_of_debug_data(form):
    build_with_debug_form(form)
    assert share(profile("./prog"), INLINED) >= 0.95
    source = (PROGRAMS / "cases/inlined.c").read_text().splitlines()
    leaves = Counter((row["stack"][0].get("file"), row["stack"][0].get("line"))
                     for row in samples())
    (file, line), _ = leaves.most_common(1)[0]
    assert file.endswith("inlined.c") and "SPIN" in source[line - 1]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_inlines_and_overloads(compiler):
    stacks = profile(build_case("cxx_inline.cc", compiler=compiler))
    solve = (r";main;[^;]*geo::solve<float>(\(\))?;[^;]*geo::Grid<float, 3>::each<geo::Step>[^;]*;"
             r"[^;]*geo::Step::operator\(\)<geo::Grid<float, 3> ?>[^;]*;"
             r"geo::Grid<float, 3>::relax(\(\))?_\[i\]$")
    assert share_matching(stacks, solve) > 0.3, stacks
    assert share(stacks, "main;geo::load(int)") > 0.1
    assert share(stacks, "main;geo::load(double)") > 0.1


@pytest.mark.parametrize("depth, flags", [
    (20, []), (50, []), (100, [FRAME_POINTERS]), (300, [FRAME_POINTERS, "-DPAD=16"])])
def test_deep_stacks(depth, flags):
    need_root()
    stacks = profile(build_case("deep_stack.c", *flags), depth)
    assert share(stacks, "main;" + "descend;" * depth + "bottom") >= 0.95


def test_a_stack_beyond_the_copy_is_whole_or_marked_as_cut(unwinding):
    result = sonde("record", "-e", "cpu-clock:u", build_case("deep_stack.c", LONGER), 100)
    if unwinding:
        assert re.search(r"\d+ stacks cut \(.*stack_copy_exhausted at \d+ KB", result.stderr)
    start = r"\[cut\](;descend)+" if unwinding else "_start;.*;main(;descend){100}"
    assert share_matching(folded(), f"^prog;{start};bottom$") >= 0.85


@pytest.mark.parametrize("mode", ["auto", "fp"])
def test_frameless_leaves_keep_their_callers(mode):
    program = build_case("leaf_no_fp.c", "-fno-builtin", FRAME_POINTERS,
                         "-momit-leaf-frame-pointer")
    stacks = profile(program, flags=["--call-graph", mode])
    assert share_matching(stacks, ";main;outer;(calls_leaf;leaf|calls_memset(;[^;]+)?)$") >= 0.95


def test_a_coroutine_begins_in_the_function_that_it_returns_to():
    stacks = profile(build_case("coroutine.c", "-static"))
    assert share_matching(stacks, "^prog;_*start_?context;in_coroutine;leaf$") >= 0.9, stacks


def test_an_untouched_page_ends_only_a_copy(unwinding):
    profile(build_case("coroutine.c", "-fno-stack-clash-protection", LONGER), "buffer")
    assert Counter(row["stack_end"] for row in samples()).most_common(1)[0][0] == \
        ("stack_page_absent" if unwinding else "root")


def test_signal_frames(unwinding):
    program = build_case("signal_frame.c", LONGER)
    handler = r"interrupted;[^;]*signal[^;]*;on_alarm;handler_work$"
    assert share_matching(profile(program), ";main;outer;" + handler) >= 0.9
    start = r"^prog;\[cut\];" if unwinding else ";main;outer;"
    assert share_matching(profile(program, "alt"), start + handler) >= 0.85


def test_tail_calls_and_calls_that_end_a_function():
    stacks = profile(build_case("tail_call.c", FRAME_POINTERS, "-fno-toplevel-reorder",
                                "-fno-reorder-functions", "-falign-functions=1"))
    assert share_matching(stacks, ";main;outer;jumper;target$") > 0.25
    assert share(stacks, "main;ends_in_call;never_returns") > 0.25
    assert not share_matching(stacks, "innocent_neighbour")


def test_thread_names_of_any_bytes():
    stacks = profile(build_case("thread_names.c", "-pthread"))
    names = {row["comm"] for row in samples() if row["stack"][0].get("symbol") == "thread_work"}
    assert names == {"io worker 7", "a;b", 'say "hi",\\', "größe-线程", "[x] 12 3.4:", "two\nlines",
                     "abcdefghijklmn\\xc3"}
    working = [stack.split(";") for stack in stacks if stack.endswith("thread_main;thread_work")]
    assert len(working) == 7 and len({len(frames) for frames in working}) == 1
    assert {"a;b", 'say "hi",\\'} <= {row["comm"] for row in rows("script")}


def test_the_vdso_and_the_plt():
    stacks = profile(build_case("vdso_plt.c", "-fno-builtin"))
    assert share_matching(stacks, ";main;ask_time;[^;]*clock_gettime[^;]*;") > 0.1
    assert not share_matching(stacks, r"\[vdso\]\+0x|;main;.*\+0x")
    assert share_matching(stacks, r"^prog;\[cut\]") < 0.02
    assert share_matching(stacks, ";main;call_through_plt;labs(@plt)?$")


def build_old_and_new(*flags):
    return [build_case("chain.c", f"-DLEAF={age}_work", *flags, output=age)
            for age in ("old", "new")]


def test_an_address_used_again_after_dlclose_and_in_a_forked_child():
    stacks = profile(build_case("plugin_host.c"), *build_old_and_new("-shared", "-fPIC"))
    assert_halves(stacks, "main;run_plugin;outer;middle;old_work",
                  "main;run_in_child;run_plugin;outer;middle;new_work")


@pytest.mark.parametrize("script", [
    "cp old prog; ./prog; rm prog; cp new prog; ./prog; rm prog",
    "cp old prog; ./prog; cp new prog; ./prog; : > prog"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_two_programs_under_one_path(script, build_id):
    programs = build_old_and_new("-no-pie", f"-Wl,--build-id={build_id}")
    assert_halves(profile("sh", "-c", script))
    forget_files(*programs)
    assert_halves(folded())


def test_a_program_rebuilt_after_the_recording():
    old, new = build_old_and_new()
    profile(old)
    os.replace(new, old)
    assert share(folded(), "main;outer;middle;old_work") >= 0.9
    forget_files()
    assert share(folded(), "main;outer;middle;old_work") >= 0.9


@pytest.mark.parametrize("recorder", [sonde, perf])
def test_a_program_without_a_build_id_overwritten_in_place(recorder):
    old, new = build_old_and_new("-Wl,--build-id=none")
    record_with(recorder, old)
    assert share(folded(), "old_work") >= 0.9
    shutil.copyfile(new, old)
    stacks = folded()
    assert not share_matching(stacks, "new_work")
    assert recorder is perf or share(stacks, "main;outer;middle;old_work") >= 0.9


def command_in_mount_namespace():
    need_mount_namespace()
    os.mkdir("box")
    build_case("chain.c", "-DLEAF=host_decoy", output="box/app")
    build_case("chain.c", "-DLEAF=inside_work", output="inside")
    return ("unshare", "-m", "sh", "-c",
            "mount -t tmpfs none box && mv inside box/app && exec box/app")


def test_perf_takes_the_build_id_from_outside_a_mount_namespace():
    record_with(perf, *command_in_mount_namespace())
    result = sonde("report", "--stdio")
    assert "host_decoy" not in result.stdout and "box/app" in result.stderr


def test_a_program_in_another_mount_namespace():
    stacks = profile(*command_in_mount_namespace())
    assert share(stacks, "main;outer;middle;inside_work") >= 0.9
    assert not share_matching(stacks, "host_decoy")


def test_node(monkeypatch):
    # Parsing these certificates would take a quarter of the run.
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)
    sonde("record", "-e", "cpu-clock:u", need("node"), "--perf-basic-prof", "--no-turbo-inlining",
          "--interpreted-frames-native-stack", PROGRAMS / "cases/node_jit.js")
    os.remove(f"/tmp/perf-{samples('--no-inline')[0]['pid']}.map")
    stacks = folded("--no-inline")
    assert share_matching(stacks, ";_start;.*jsOuter[^;]*;[^;]*jsMiddle[^;]*;[^;]*hotLeaf") >= 0.3
    assert share_matching(stacks, r"^node;\[cut\].*hotLeaf") < 0.01


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(mangling):
    run(need("rustc"), "-O", *mangling, PROGRAMS / "cases/chain.rs", "-o", "prog")
    assert share(profile("./prog"), "chain::main;chain::work::outer;chain::work::leaf") >= 0.9


def test_go():
    run(need("go"), "build", "-ldflags=-s -w", "-o", "prog", PROGRAMS / "cases/chain.go")
    stacks = profile("./prog")
    assert share_matching(stacks, r"^prog;runtime.goexit[^;]*;runtime.main;main.main;main.outer;"
                                  r"main.leaf$") >= 0.8, stacks


def test_debug_entries_whose_siblings_are_their_children_are_walked_once():
    run(need("gcc"), "-c", "-xassembler", "-", "-o", "tangle.o", input="""
        .section .note.GNU-stack, "", %progbits
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x07, 0, 0  /* a unit, with a start and a size */
        .byte 2, 0x39, 1, 0x01, 0x13, 0, 0, 0           /* a namespace, with a sibling */
        .section .debug_info
        unit: .4byte end - unit - 4; .2byte 4; .4byte 0; .byte 8
        .byte 1; .8byte leaf, 4096
        .rept 60; .byte 2; .4byte . + 4 - unit; .endr
        .fill 61
        end:
        """)
    assert share(profile(build_case("chain.c", "-g0", "tangle.o")), CHAIN) >= 0.95
