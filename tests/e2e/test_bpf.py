"""Unwinding in the kernel: what only that mode does, and that it agrees with the other."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from bpf import (BOTH_WAYS, assert_equal_chains, in_kernel, kill_and_see_all_unloaded, need_bpf,
                 raw_records)
from recording import (CHAIN, KNOWN_NAMES, build_32_bit, build_case, profile, recorder, started,
                       wait_until)
from support import (PROGRAMS, ROOT, SONDE, compile_program, folded, info, jsonl, need,
                     need_mount_namespace, only_x86_64, perf, run, samples, share, sonde)

CLOCK = ("-e", "cpu-clock")
LONGER = "-DWORK=400000000UL"


@pytest.fixture(autouse=True)
def bpf():
    need_bpf()


def record_both_ways(*command):
    sonde("record", *CLOCK, "-F", 2500, "--", *command, env={**os.environ, BOTH_WAYS: "1"})
    return Path("perf.data").read_bytes()


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2"), ("gcc", "-O0"), ("gcc", "-static"), ("clang", "-fuse-ld=lld"),
    ("gcc", "-fno-asynchronous-unwind-tables -g0"), ("musl-gcc", "-O2")])
def test_the_same_samples_have_equal_chains_both_ways(compiler, flags):
    program = build_case("restless.c", "-fno-builtin", *flags.split(), compiler=compiler)
    assert_equal_chains(record_both_ways(program), at_least=300)


def test_cxx_without_frame_pointers_is_equal_both_ways_and_unwound_in_the_kernel():
    run(need("g++"), "-O2", "-pthread", ROOT / "bench/workload.cc", "-o", "prog")
    assert_equal_chains(record_both_ways("./prog", 2, "seconds", 0.3), at_least=500)
    sonde("record", *CLOCK, "./prog", 1, "seconds", 1)
    ends = [row["stack_end"] for row in samples()]
    assert in_kernel(info()) > 0.8 and ends.count("root") > 0.99 * len(ends)


def test_signal_frames_and_stubs_need_no_copy():
    sonde("record", *CLOCK, "-F", 4999, build_case("restless.c", "-fno-builtin"))
    assert in_kernel(info()) > 0.8
    assert any(re.search(r"^prog;_start;.*signal.*;on_alarm;fidget;realigned;", stack)
               for stack in folded())


def test_go_is_equal_both_ways():
    run(need("go"), "build", "-o", "prog", PROGRAMS / "cases/chain.go")
    assert_equal_chains(record_both_ways("./prog"), at_least=50)


def test_generated_code_is_followed_by_its_frame_pointers():
    script = "function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) } f(38)"
    assert_equal_chains(record_both_ways(need("node"), "-e", script), at_least=200)


@pytest.mark.parametrize("rate", [999, 10000])
def test_a_stack_of_4000_frames_and_a_megabyte_is_whole(rate, near):
    sonde("record", *CLOCK, "-F", rate, build_case("deep_stack.c", "-DPAD=256", LONGER), 4000)
    stacks = folded("--weight", "period")
    assert share(stacks, "main;" + "descend;" * 4000 + "bottom") > 0.8
    # Long walks pass over some samples, whose time must stay in the profile.
    whole = info()["cpu_time_ns"] / 1000
    assert sum(stacks.values()) / 1000 == near(whole, 0.15 * whole)
    assert sum(n for stack, n in stacks.items() if "[unsampled]" in stack) / 1000 < 0.4 * whole


def test_the_rest_after_a_long_walk_gives_no_time_to_shallow_stacks():
    sonde("record", *CLOCK, "-F", 10000, build_case("deep_bursts.c"))
    stacks = folded("--weight", "period")
    deep, shallow = (sum(n for stack, n in stacks.items() if re.search(f";{name}(;|$)", stack))
                     for name in ("deep", "shallow"))
    assert deep / shallow > 0.85 / 20


@only_x86_64
def test_frame_pointers_still_lead_through_generated_code_beyond_a_copy():
    stacks = profile(build_case("jit_big_callee.c", "-fno-omit-frame-pointer"))
    whole = sum(n for stack, n in stacks.items() if re.search(";main;run;[^;]+;big$", stack))
    assert whole > 0.9 * sum(stacks.values()), stacks


def test_a_stack_that_no_record_can_hold_is_marked_as_cut():
    program = build_case("deep_stack.c", "-DPAD=16", LONGER)
    result = sonde("record", *CLOCK, "-F", 100, program, 9000)
    assert "depth_limit" in result.stderr
    assert share(folded(), "descend;" * 7000 + "bottom") > 0.5
    assert not [stack for stack in folded() if "main" in stack and "bottom" in stack]


def test_a_deep_stack_is_not_cut_at_each_first_visit_to_a_part_of_its_file():
    sonde("record", *CLOCK, build_case("sprawl.c"))
    stacks = folded()
    visits = [f"main;visit;part{row}{column}" for row in range(1, 8) for column in range(8)]
    assert sum(share(stacks, visit) > 0 for visit in visits) > 40
    assert sum(n for stack, n in stacks.items() if "[cut]" in stack) < len(visits) / 2


def assert_never_wrong(stacks, leaves, callers):
    for leaf in leaves:
        ours = {stack: n for stack, n in stacks.items() if stack.endswith(leaf)}
        assert sum(ours.values()) > 100
        assert all(re.search(f";_start;.*;{callers};{leaf}$", stack) for stack in ours), ours


def test_libraries_that_take_turns_at_one_address():
    libraries = [build_case("plugin_churn.c", "-shared", "-fPIC", f"-DLEAF={name}_work",
                            f"-DPAD={size}", output=name)
                 for name, size in (("old", 256), ("new", 512))]
    stacks = profile(build_case("plugin_churn.c"), *libraries)
    assert_never_wrong(stacks, ["old_work", "new_work"], "main;run_plugin;outer")
    assert in_kernel(info()) > 0.7


def build_with_frames_of(*sizes):
    """Programs whose code lies at the same addresses."""
    return [build_case("deep_stack.c", "-no-pie", f"-DPAD={size}",
                       f"-Dbottom=in{size}", LONGER, output=f"prog{size}") for size in sizes]


def test_a_program_overwritten_in_place_with_its_size_and_time():
    programs = build_with_frames_of(256, 512)
    run("touch", "-r", *programs)
    stacks = profile("sh", "-c", "for p in prog256 prog512; do cp -p $p prog; ./prog 2; done")
    assert_never_wrong(stacks, ["in256", "in512"], "main;descend;descend")
    assert in_kernel(info()) > 0.7


def test_containers_with_one_path_on_overlayfs_in_pid_namespaces():
    need_mount_namespace()
    if "overlay" not in Path("/proc/filesystems").read_text():
        pytest.skip("needs overlayfs")
    build_with_frames_of(256, 512)
    os.mkdir("box")
    container = """mount -t tmpfs none box; mkdir box/lower box/upper box/work box/root
        cp prog$0 box/lower/app
        mount -t overlay -o lowerdir=box/lower,upperdir=box/upper,workdir=box/work none box/root
        exec box/root/app 2"""
    stacks = profile("sh", "-c", 'for size in 256 512; do unshare -mpf sh -ec "$0" $size; done',
                     container)
    assert_never_wrong(stacks, ["in256", "in512"], "main;descend;descend")
    assert in_kernel(info()) > 0.7


@pytest.mark.parametrize("prefix", [[], ["unshare", "-pf", "--mount-proc"]])
def test_no_other_task_is_recorded_even_from_within_a_pid_namespace(prefix):
    need_mount_namespace()
    program = build_case("chain.c", LONGER)
    with started("sh", "-c", "while :; do :; done"):
        run(*prefix, SONDE, "record", *CLOCK, "--switch-events", "sh", "-c",
            f"echo $$ >pid; exec {program}")
    pid = int(Path("pid").read_text())
    assert {row["pid"] for row in jsonl() if row["type"] == "sample"} == {pid}
    lines = perf("script", "--show-switch-events", "-F", "pid").stdout.splitlines()
    assert {line.split()[0] for line in lines} == {str(pid)}
    assert share(folded(), CHAIN) > 0.9 and in_kernel(info()) > 0.7


def test_a_set_uid_program_leaves_the_recording():
    shutil.copy(build_case("chain.c"), "other")
    os.chown("other", 65534, 65534)
    os.chmod("other", 0o4755)
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("the file system ignores set-uid")
    sonde("record", *CLOCK, "-F", 2500, "sh", "-c", "./other; true")
    assert len(samples()) < 50


@pytest.mark.parametrize("ways, flags", [("ts", []), ("ps", []), ("ps", ["-F", 500]),
                                         ("ts", ["--call-graph", "fp"])])
def test_tasks_shorter_than_a_period_have_their_share(ways, flags):
    load = compile_program("mixed_load.c", "-pthread", "-fno-omit-frame-pointer", *KNOWN_NAMES)
    in_steady, _, whole = map(int, sonde("record", *CLOCK, *flags, load, ways).stdout.split())
    rows = samples()
    steady = sum(any(frame.get("symbol") == "steady" for frame in row["stack"]) for row in rows)
    assert steady / len(rows) == pytest.approx(in_steady / whole, abs=0.1)
    assert len({row["period"] for row in rows}) == 1


@only_x86_64
def test_a_thread_that_has_not_run_yet_is_not_called_cut():
    sonde("record", *CLOCK, "-F", 10000, compile_program("mixed_load.c", "-pthread"), "t")
    ends = [row["stack_end"] for row in samples()
            if any(frame.get("symbol") == "ret_from_fork" for frame in row["stack"])]
    if not ends:
        pytest.skip("no sample was in ret_from_fork")
    assert set(ends) == {"root"}


@pytest.mark.parametrize("rate", [("-F", 1000), ("-F", 500), ("-c", 1000000)])
def test_a_periodic_program_is_not_met_at_the_same_point_each_time(rate):
    sonde("record", *CLOCK, *rate, build_case("metronome.c"))
    stacks = folded()
    first, second = (sum(n for stack, n in stacks.items() if f";{name};" in stack)
                     for name in ("first", "second"))
    assert first + second > 0.6 * sum(stacks.values())
    assert first / (first + second) == pytest.approx(0.5, abs=0.15)


def test_what_an_attached_process_starts_is_recorded_too():
    program = build_case("chain.c", LONGER)
    with started("sh", "-c", f"read line; {program}; true", stdin=subprocess.PIPE) as shell:
        with recorder(*CLOCK, "-p", shell.pid) as recording:
            shell.communicate("\n")
            assert recording.wait() == 0
    assert share(folded(), CHAIN) > 0.9 and in_kernel(info()) > 0.7


def test_a_thread_that_execs_after_the_first_has_ended_stays_in_the_recording():
    program = build_case("chain.c", LONGER)
    launcher = build_case("late_exec.c", "-pthread", output="launcher")
    with started(launcher, program, stdin=subprocess.PIPE) as process:
        wait_until(lambda: ") Z " in Path(f"/proc/{process.pid}/stat").read_text(), "it has ended")
        with recorder(*CLOCK, "-p", process.pid) as recording:
            process.communicate("\n")
            assert recording.wait() == 0
    assert share(folded(), CHAIN) > 0.9


def test_what_the_clock_misses_in_other_tasks_is_not_told_as_the_targets():
    with started("sh", "-c", "while :; do :; done"):
        sonde("record", *CLOCK, "-F", "max", "sh", "-c", "echo $$ >pid; exec sleep 0.5")
    assert info()["lost_samples"] == 0
    throttles = [record for kind, record in raw_records(Path("perf.data").read_bytes())
                 if kind in (5, 6)]
    assert {struct.unpack_from("i", record, 32)[0] for record in throttles} <= {-1}


def test_the_capabilities_are_enough(nobody):
    shutil.copy(build_case("chain.c", LONGER), "copy")
    run(need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups",
        "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon", "./sonde", "record", "./copy",
        env={**os.environ, "XDG_CACHE_HOME": os.getcwd()})
    assert share(folded(), CHAIN) > 0.9 and in_kernel(info()) > 0.7


def test_doctor_and_info_say_which_mode_and_why(nobody):
    assert re.search(r"\nBPF +yes", sonde("doctor").stdout)
    assert re.search(r"\nBPF +no: .*copies.*CAP_BPF", nobody("doctor").stdout)
    nobody("record", "true")
    assert re.search(r"\nBPF +: no, because .*CAP_BPF", sonde("info").stdout)
    sonde("record", "--no-bpf", "-o", "asked.data", "true")
    assert info("asked.data")["bpf"]["unused_because"] == "--no-bpf was given"
    sonde("record", "-o", "usual.data", "true")
    assert info("usual.data")["bpf"]["used"]


@only_x86_64
def test_a_32_bit_program_is_unwound_from_copies():
    profile(build_32_bit())
    counts = info()["bpf"]
    assert counts["unwound_by_recorder"] > 0 == counts["unwound_in_kernel"]


@only_x86_64
def test_full_tables_are_emptied_and_filled_again():
    functions = "".join(f"""
        f{i}: .cfi_startproc; sub ${16 * i + 8}, %rsp; .cfi_def_cfa_offset {16 * i + 16}
        call spin; add ${16 * i + 8}, %rsp; .cfi_def_cfa_offset 8; ret; .cfi_endproc; .p2align 6
        """ for i in range(20000))
    calls = [f"f{i}" for i in range(0, 20000, 4000)] + ["f19999", "f0"]
    run(need("gcc"), "-c", "-xassembler", "-", "-o", "many.o", input="""
        .section .note.GNU-stack, "", %progbits
        .text; .globl """ + ", ".join(calls) + functions)
    run("gcc", "-O2", f"-I{PROGRAMS}/cases", "-xc", "-", "-xnone", "many.o", "-oprog", input=f"""
        #define WORK 600000000UL
        #include "spin.h"
        void {"(void), ".join(calls)}(void);
        void spin(void) {{ SPIN(WORK); }}
        int main(void) {{ {"(); ".join(calls)}(); AFTER(); }}""")
    stacks = profile("./prog")
    # Frames this large have more than a copy holds, so only tables lead through them.
    assert all(share(stacks, f"main;{name};spin") > 0.02 for name in calls), stacks


def test_nothing_stays_loaded_after_sigkill():
    with started("sh", "-c", "while :; do :; done") as target, \
            recorder(*CLOCK, "--off-cpu", "-p", target.pid) as recording:
        kill_and_see_all_unloaded(recording)
