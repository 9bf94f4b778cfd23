"""Where a frame-pointer walk passes over a frame, that frame is restored or its place is marked."""

import gzip
import re
from pathlib import Path

import pytest
from bpf import both_ways
from recording import build_case, forget_files, record_with
from support import (PROGRAMS, folded, need, need_perf_events, only_x86_64, perf, run, samples,
                     share, shared, sonde)


def record_walk(way, recorder=perf):
    need_perf_events()
    program = build_case("hidden_callers.c", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")
    record_with(recorder, "--call-graph", "fp", program, way)
    return program


@only_x86_64
@pytest.mark.parametrize("way, chain", [
    ("pointer", "main;outer;[missing];leaf"),
    ("second", "main;outer;calls_frameless;[missing];leaf"),
    ("twice", "main;outer;calls_twice;leaf"),
    ("three_ways", "main;outer;[missing];leaf"),
    ("jump_by_pointer", "main;outer;[missing];leaf"),
    ("call_by_pointer", "main;outer;calls_by_pointer;leaf"),
    ("one_way", "main;outer;jumps_one_way;runs;leaf"),
])
def test_a_hidden_caller_is_restored_or_marked(way, chain):
    record_walk(way)
    assert share(folded(), chain) > 0.9
    assert ("a frame is missing in" in sonde("report", "--stdio").stderr) == ("missing" in chain)


@only_x86_64
def test_the_mark_is_in_every_output():
    record_walk("pointer")
    for command in (["script"], ["script", "--format", "csv"], ["report", "--stdio"],
                    *(["export", "--format", name, "-o", "-"]
                      for name in ("svg", "pprof", "firefox", "perfetto"))):
        output = sonde(*command, text=False).stdout
        assert b"[missing]" in (gzip.decompress(output) if output[:2] == b"\x1f\x8b" else output)
    sonde("report", "--html", "page.html")
    assert "[missing]" in Path("page.html").read_text()
    assert ["leaf", "[missing]", "outer"] in [
        [frame.get("symbol") for frame in row["stack"][:3]] for row in samples()]


@only_x86_64
def test_a_recording_and_its_copy_keep_the_mark():
    program = record_walk("pointer", sonde)
    sonde("export", "--format", "perf.data", "-o", "copy.data")
    assert re.search(r"leaf\s+0 \[unknown\]\s+\w+ outer", perf("script", "-F", "ip,sym").stdout)
    forget_files(program)
    for name in "perf.data", "copy.data":
        assert share(folded("-i", name), "main;outer;[missing];leaf") > 0.9


@only_x86_64
def test_a_recording_keeps_the_name_of_a_caller_whose_call_is_uncertain():
    record_walk("twice", sonde)
    assert share(folded(), "main;outer;calls_twice;leaf") > 0.9


@pytest.mark.parametrize("arch", ["arm64", "riscv64", "ppc64"])
def test_without_files_no_stale_link_is_kept_and_no_live_one_dropped_in_silence(arch, tmp_path):
    folder = shared(f"guest/{arch}")
    checked = 0
    for known, bare in zip(*(samples("--no-inline", "--symfs", root, folder / "shapes-fp.data")
                             for root in (folder / "symfs", tmp_path))):
        leaf, caller = (known["stack"] * 2)[:2]
        if leaf.get("symbol") in ("after_call", "leaf_spin") and len(bare["stack"]) > 1:
            checked += 1
            assert bare["stack"][1]["ip"] == caller["ip"] or \
                bare["stack"][1].get("symbol") == "[missing]"
    assert checked > 50


@pytest.fixture(scope="module", params=["", "-s -w"], ids=["whole", "stripped"])
def go_program(request, tmp_path_factory):
    need("gcc")
    program = tmp_path_factory.mktemp("go") / "switches"
    run(need("go"), "build", f"-ldflags={request.param}", "-o", program,
        PROGRAMS / "stack_switches.go")
    return program


@only_x86_64
@pytest.mark.parametrize("mode", ["auto", "fp"])
@pytest.mark.parametrize("way, switch, caller", [
    ("systemstack", "systemstack", "main.dumps;runtime.Stack"),
    ("cgo", "asmcgocall", "runtime.cgocall"),
    ("morestack", "morestack", "main.grows;[missing]"),
    ("mcall", "mcall", "runtime.Gosched"),
])
@both_ways
def test_the_caller_of_go_s_stack_switches(go_program, mode, way, switch, caller):
    need_perf_events()
    sonde("record", "-e", "cpu-clock:u", "-F", "2500", "--call-graph", mode, go_program, way)
    before = [match[1] for stack in folded("--no-inline")
              if (match := re.match(rf"(.*?);runtime\.{switch}\b", stack))]
    assert before
    for frames in before:
        if way == "mcall":  # the scheduler's work has no goroutine above it
            assert "main.main" not in frames or frames.endswith(caller)
            assert not frames.endswith("runtime.main")
        else:
            assert not frames.endswith(("main.dumps", "_Cfunc_c_spin", "_Cfunc_c_spin.abi0",
                                        "main.grows"))
    assert way == "mcall" or any(frames.endswith(caller) for frames in before)
