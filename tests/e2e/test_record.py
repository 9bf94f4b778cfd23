"""`sonde record`: its targets, its files, its refusals, and how it ends."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from recording import (CHAIN, build_case, forget_files, own_cgroup, profile, recorder, started,
                       wait_until)
from support import (SONDE, compile_program, folded, info, jsonl, need, need_root, perf, run,
                     samples, share, sonde, with_perf_events)
from symbol_tools import build_id

pytestmark = with_perf_events
FOREVER = 100000


@pytest.fixture
def program():
    return build_case("chain.c", "-DWORK=50000000", "-fno-omit-frame-pointer")


def samples_so_far():
    result = sonde("info", "--json", status=None)
    found = re.search(r'"samples": ?(\d+)', result.stdout)
    return int(found[1]) if found else 0


def perf_chains(*arguments):
    """Each sample's functions as perf names them, outermost first."""
    result = perf("script", "--no-inline", "-F", "ip,sym", *arguments)
    assert result.stderr == ""
    return [";".join(line.split()[1] for line in reversed(block.splitlines()) if line.strip())
            for block in result.stdout.split("\n\n") if block.strip()]


@pytest.mark.parametrize("flags", ["-g", "--call-graph fp", "--call-graph dwarf,4096", "-z",
                                   "-d -k raw --sample-cpu --switch-events"])
def test_perf_reads_the_same_samples_and_chains(program, flags):
    said = sonde("record", *flags.split(), program).stderr
    chains = perf_chains()
    assert f"wrote {len(chains)} samples to perf.data" in said
    assert len(chains) == info()["samples"] > 10
    assert sum(CHAIN in chain for chain in chains) > 0.8 * len(chains)
    assert perf("report", "--stdio").stderr == ""


def test_the_header_has_build_ids_and_only_the_users_events(program):
    sonde("record", "-e", "cpu-clock:u,{task-clock:u,page-faults:u}", program)
    assert f"{build_id(program)} {program}" in perf("buildid-list").stdout
    assert f"<{build_id(program)}>" in perf("script", "--show-mmap-events").stdout
    assert perf("evlist", "-g").stdout.split() == ["cpu-clock:u", "{task-clock:u,page-faults:u}"]


def test_a_pipe_carries_the_recording_and_not_the_commands_output(program):
    result = sonde("record", "-o", "-", "sh", "-c", f"echo noise; {program}", text=False)
    assert b"noise" in result.stderr
    Path("piped.data").write_bytes(result.stdout)
    assert len(perf_chains("-i", "piped.data")) == info("piped.data")["samples"]
    forget_files(program)
    assert share(folded("piped.data"), CHAIN) > 0.7


def test_stacks_cost_little_room():
    profile(build_case("chain.c"), 3)
    assert os.path.getsize("perf.data") / info()["samples"] < 400


def test_the_file_is_private_and_the_one_before_is_kept():
    Path("perf.data").write_text("earlier")
    assert "cannot run ./missing: No such file" in sonde("record", "./missing", status=1).stderr
    assert sorted(path.name for path in Path().glob("perf.data*")) == ["perf.data"]
    sonde("record", "true")
    assert Path("perf.data.old").read_text() == "earlier"
    assert os.stat("perf.data").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_status_is_the_commands(script, status):
    assert sonde("record", "-q", "sh", "-c", script, status=status).stderr == ""
    assert info()["complete"]


def test_the_command_inherits_nothing_of_the_recorders():
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -Sn; ls /proc/self/fd"
    limited = (need("prlimit"), "--nofile=100:1000")
    assert (run(*limited, SONDE, "record", "sh", "-c", script).stdout
            == run(*limited, "sh", "-c", script).stdout)


def test_cycles_fall_back_to_the_clock_aloud():
    if perf("record", "-o", "/dev/null", "-e", "instructions:u", "true", status=None).returncode:
        assert "cpu-clock is used" in sonde("record", "true").stderr
        assert info()["events"][0]["name"].startswith("cpu-clock")
        refusal = sonde("record", "-e", "instructions", "true", status=1).stderr
        assert "no hardware counters" in refusal
    else:
        assert "cpu-clock" not in sonde("record", "true").stderr


def test_children_are_recorded_unless_left_out(program):
    assert share(profile("sh", "-c", f"{program}; true"), CHAIN) > 0.8
    sonde("record", "-i", "sh", "-c", f"{program}; true")
    assert "prog" not in {row["comm"] for row in samples()}


def test_a_fixed_period_is_kept():
    touch_pages = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1", "conv=swab")
    sonde("record", "-e", "page-faults/period=1/u", "-e", "minor-faults:u", "-c", "4", *touch_pages)
    every, fourth = (event["samples"] for event in info()["events"])
    assert every > 40 and abs(every / 4 - fourth) <= every / 10 + os.cpu_count()


def test_a_clocks_samples_weigh_what_the_kernels_timer_gives():
    said = sonde("record", "-e", "cpu-clock", "-c", 1000, "--call-graph", "none", "ls").stderr
    assert "every 10000 ns" in said and {row["period"] for row in samples()} == {10000}


@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_attaching_to_a_deleted_program(program, flag):
    with started(program, FOREVER) as target:
        os.remove(program)
        with recorder(flag, target.pid, "-e", "cpu-clock:u") as recording:
            wait_until(lambda: samples_so_far() > 20, "there are samples")
            target.kill()
            assert recording.wait() == 0
    assert share(folded(), CHAIN) >= 0.95


def test_attaching_to_a_thousand_threads_with_few_descriptors():
    need_root()
    program = compile_program("thread_churn.c", "-pthread")
    with started(program, 1000, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with recorder("-p", target.pid, "-e", "syscalls:sys_enter_getppid",
                      prefix=(need("prlimit"), "--nofile=512")) as recording:
            threads = int(target.communicate("\n")[0])
            assert recording.wait() == 0, recording.stderr.read()
    calls = Counter(row["tid"] for row in samples())
    assert len(calls) == threads and set(calls.values()) == {1}


def test_a_cgroup(program):
    with own_cgroup() as cgroup:
        with started(program, FOREVER) as inside, recorder("-G", cgroup.name) as recording:
            (cgroup / "cgroup.procs").write_text(str(inside.pid))
            wait_until(lambda: samples_so_far() > 20, "there are samples")
            recording.terminate()
            assert recording.wait() == 0
    assert {row["pid"] for row in samples()} == {inside.pid}
    assert share(folded(), CHAIN) >= 0.9


def test_delay_and_duration(program):
    sonde("record", "-D", "60000", program)
    assert info()["samples"] == 0
    sonde("record", "-D", "20", "--duration", "300ms", program, FOREVER)
    assert share(folded(), CHAIN) >= 0.8


def test_ctrl_c_ends_it_cleanly(program):
    with recorder(program, FOREVER) as recording:
        wait_until(lambda: samples_so_far() > 20, "there are samples")
        recording.send_signal(signal.SIGINT)
        assert recording.wait() == 0
    assert info()["complete"]
    assert not Path(f"/proc/{samples()[0]['pid']}").exists()


def test_ctrl_c_at_a_terminal_lets_the_command_finish(program):
    terminal, its_other_end = os.openpty()
    script = f"trap 'exit 5' INT; {program} {FOREVER}"
    with started("setsid", "--ctty", "--wait", SONDE, "record", "sh", "-c", script,
                 stdin=its_other_end) as recording:
        wait_until(lambda: samples_so_far() > 20, "there are samples")
        os.write(terminal, b"\x03")
        assert recording.wait() == 5
    assert info()["complete"]


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_a_killed_recorder_leaves_samples_with_names(program, flags):
    with started(program, FOREVER) as target:
        with recorder("-p", target.pid, "-e", "cpu-clock:u", *flags):
            wait_until(lambda: samples_so_far() > 20, "there are samples")
    forget_files(program)
    assert not info()["complete"]
    assert share(folded(), CHAIN) >= 0.95


def test_a_full_disk_ends_it_with_a_readable_file(program):
    result = run(need("prlimit"), "--fsize=40000", SONDE, "record", "-N", "-e", "cpu-clock:u",
                 program, FOREVER, status=1)
    assert "perf.data" in result.stderr and "File too large" in result.stderr
    assert share(folded(), CHAIN) >= 0.9
    assert "No space left" in sonde("record", "-o", "/dev/full", "true", status=1).stderr


@pytest.mark.parametrize("flags, advice, way", [
    ("-m 1", "try -m", 'kill -STOP $PPID; "$@"; kill -CONT $PPID'),  # or it may keep up
    ("--backlog 1K", "--backlog", '"$@"')], ids=["ring", "backlog"])
def test_every_lost_record_is_counted(flags, advice, way):
    need_root()
    said = sonde("record", "-q", *flags.split(), "-e", "syscalls:sys_enter_write", "--filter",
                 "fd == 1", "--", "sh", "-c", way, "sh",
                 "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=30000").stderr
    facts = info()
    assert advice in said and f"lost {facts['lost_records']} " in said
    assert facts["samples"] + facts["lost_records"] == 30000
    assert any(row["type"] == "gap" for row in jsonl())


def test_tracepoints_get_stacks_only_when_asked():
    need_root()
    event = ("-e", "syscalls:sys_enter_exit_group")
    sonde("record", *event, "true")
    assert len(samples()[0]["stack"]) == 1
    sonde("record", "-g", *event, "true")
    assert samples()[0]["stack_end"] == "root"
    assert "exit_group" in perf("script").stdout


def test_kernel_names_travel_with_the_file():
    need_root()
    sonde("record", "-g", "-e", "kmem:kmalloc", "ls")
    here = samples("--no-inline")
    Path("empty").write_text("")
    elsewhere = samples("--no-inline", "--kallsyms", "empty")
    assert all(re.match(r"call_site=[A-Za-z_]", row["text"]) for row in elsewhere)
    assert [row["stack"] for row in elsewhere] == [row["stack"] for row in here] != []


def test_a_breakpoint():
    program = build_case("chain.c", "-DWORK=1", "-no-pie")
    address = re.search(r"(\w+) T leaf", run("nm", program).stdout)[1]
    if sonde("record", "-e", f"mem:0x{address}:x:u", program, 5, status=None).returncode:
        pytest.skip("needs hardware breakpoints")
    assert [row["stack"][0]["symbol"] for row in samples()] == ["leaf"] * 5


@pytest.mark.parametrize("arguments, status, message", [
    ("", 2, "give a command"),
    ("-e cpu-clok true", 2, "did you mean cpu-clock?"),
    ("-e cpu-clock:x true", 2, "not modifiers"),
    ("-e {cpu-clock true", 2, "closing '}'"),
    ("-e cpu-clock --filter a>1 true", 2, "no tracepoint"),
    ("-F 99 -c 1 true", 2, "not both"),
    ("--call-graph dwarf,70000 true", 2, "65528"),
    ("--aio true", 2, "no option --aio"),
    ("--switch-output=10 true", 2, "not signal, a size"),
    ("--switch-output=1ms true", 2, "100ms or more"),
    ("--switch-max-files 3 true", 2, "needs --switch-output"),
    ("--overwrite --switch-output=1M true", 2, "takes no size"),
    ("--switch-output -o /dev/null true", 2, "need a plain file"),
    ("-e cpu-clock,page-faults -G a,b true", 2, "does not pair"),
    ("-p 4194305", 1, "no process 4194305"),
    ("-G no-such-cgroup true", 1, "no cgroup no-such-cgroup"),
    ("-e cpu-clock -b true", 1, "branch records"),
    ("-b -e cpu-clock:u true", 1, "branch"),
    ("-o missing/perf.data true", 1, "cannot write missing/perf.data")])
def test_refusals(arguments, status, message):
    assert message in sonde("record", *arguments.split(), status=status).stderr
    assert not Path("perf.data").exists()


def test_whole_stacks_without_root(nobody):
    said = nobody("record", build_case("deep_stack.c"), 12).stderr
    assert "the kernel is left out" in said
    assert share(folded(), "main;" + "descend;" * 12 + "bottom") >= 0.95


def test_rings_shrink_to_the_locked_memory_limit(nobody):
    limited = (need("prlimit"), "--memlock=0")
    nobody("record", build_case("chain.c"), prefix=limited)
    assert share(folded(), CHAIN) >= 0.9
    assert "ulimit -l" in nobody("record", "-m", "64M", "true", prefix=limited, status=1).stderr


def test_refusals_without_root_name_the_cause(nobody):
    assert "paranoid=1" in nobody("record", "-e", "cpu-clock:k", "true", status=1).stderr
    assert "another user" in nobody("record", "-p", os.getpid(), status=1).stderr
