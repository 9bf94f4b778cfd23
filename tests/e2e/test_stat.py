"""sonde stat on workloads whose counts are known, and beside perf stat."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from recording import own_cgroup, started, wait_until
from support import SONDE, compile_program, need, need_perf_events, need_root, perf, run, sonde
from sysfs_tree import HYBRID, METER, UNCORE, has_pmu
from tracing import need_tracefs

N = 2000
START_UP = 300  # more page faults than a small program takes to start


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need_perf_events()
    return compile_program("known_counts.c", "-no-pie", "-pthread",
                           output=tmp_path_factory.mktemp("stat") / "known_counts")


def rows(text):
    return [row for row in csv.reader(text.splitlines()) if row and not row[0].startswith("#")]


def values(text):
    return {row[2].removesuffix(":u"): row[0] for row in rows(text)}


def stat(*arguments, **options):
    return sonde("stat", *arguments, **options).stderr


def counts(*arguments):
    return values(stat("-x,", *arguments))


def is_counting(process):
    """sonde waits for signals only once its counters run."""
    return "sigtimedwait" in Path(f"/proc/{process.pid}/wchan").read_text()


def test_page_faults_are_the_known_number_and_perfs(program):
    ours = int(counts("-e", "faults", program, N)["faults"])
    theirs = int(values(perf("stat", "-x,", "-e", "faults", program, N).stderr)["faults"])
    assert N <= ours < N + START_UP and abs(ours - theirs) < 20
    assert int(counts("-i", "-e", "faults", program, N)["faults"]) < START_UP


def test_a_group_of_tracepoints_is_exact(program):
    need_tracefs("events/syscalls")
    call, fork = "syscalls:sys_enter_getppid", "sched:sched_process_fork"
    assert counts("-e", f"{{{call},{fork}}}", program, N) == {call: str(N), fork: "1"}
    assert counts("-e", fork, "--filter", "child_pid == 0", program, N) == {fork: "0"}


def test_a_breakpoint_is_exact(program):
    address = re.search(r"(\w+) B target", run(need("nm"), program).stdout)[1]
    (count,) = counts("-e", f"mem:0x{address}/8:w:u", program, N).values()
    if count == "<not supported>":
        pytest.skip("this machine has no hardware breakpoints")
    assert count == str(N)


@pytest.mark.parametrize("flags", ["", "-ddd", "-r 2", "-I 10000"])
def test_separated_values_have_perfs_events_and_columns(program, flags):
    if has_pmu():
        pytest.skip("with a PMU, perf's default set depends on its version")

    def shape(text):
        return [(len(row), [cell for cell in row if re.fullmatch(r"[\w:-]*[a-z]{3}[\w:-]*", cell)])
                for row in rows(text)]

    command = ["-x,", *flags.split(), program, 10]
    assert shape(stat(*command)) == shape(perf("stat", *command).stderr)


def test_text_and_json_are_laid_out_as_perfs(program):
    def shape(text):
        lines = [re.sub(r"[\d ]+\.?\d*", lambda found: "9" * len(found[0]), line.rstrip())
                 for line in text.splitlines()]
        return [re.sub(r"[KM]/sec", "/sec", line) for line in lines if line]

    command = ["-e", "task-clock,faults", program, N]
    plain = {**os.environ, "LC_ALL": "C"}
    assert shape(stat(*command, env=plain)) == shape(perf("stat", *command, env=plain).stderr)
    ours, theirs = (json.loads(text.splitlines()[0])
                    for text in (stat("-j", "-r2", *command),
                                 perf("stat", "-j", "-r2", *command).stderr))
    assert list(ours) == list(theirs) and ours["metric-unit"] == "CPUs utilized"


def test_metrics_follow_from_the_counts(program):
    clock, faults, elapsed = rows(stat("-x,", "-e", "task-clock,faults,duration_time", program, N))
    assert float(clock[5]) == pytest.approx(float(clock[0]) * 1e6 / int(elapsed[0]), 0.02, 0.002)
    per_second = float(faults[5]) * {"K/sec": 1e3, "M/sec": 1e6}[faults[6]]
    assert per_second == pytest.approx(int(faults[0]) / float(clock[0]) * 1e3, rel=0.05)


def test_repeats_give_the_mean_and_the_spread(program):
    script = f"read n <n; exec {program} $n"
    Path("n").write_text("0\n")
    (row,) = rows(stat("-x,", "-r3", "-e", "faults", "--pre", "echo $(($(cat n) + 4000)) >n",
                       "sh", "-c", script))
    assert 8000 <= int(row[0]) < 8000 + 2 * START_UP
    assert float(row[3][:-1]) == pytest.approx(100 * 4000 / 3**0.5 / int(row[0]), abs=0.5)


def test_intervals_add_up_to_the_summary(program):
    stat("-x,", "-o", "out", "-I", "10", "--summary", "-e", "faults", "sh", "-c",
         f"{program} {N}; until grep -q faults out; do sleep 0.01; done; {program} {N}")
    *parts, total = rows(Path("out").read_text())
    assert total[0].strip() == "summary" and int(total[1]) >= 2 * N
    assert len(parts) > 1 and sum(int(part[1]) for part in parts) == int(total[1])


def test_limits_end_the_command(program):
    assert len(rows(stat("-x,", "-I5", "--interval-count=2", "-e", "faults", "sleep", 500))) == 2
    assert int(counts("--timeout", 20, "-e", "duration_time", "sleep", 500)["duration_time"]) >= 2e7
    assert "ended before the delay" in stat("-D", "100s", "true")


@pytest.mark.parametrize("flag, low, high", [("-p", N, N + START_UP), ("-t", 0, START_UP)])
def test_attaching_ends_with_the_task(program, flag, low, high):
    with started(program, N, "wait", stdin=subprocess.PIPE) as task, \
            started(SONDE, "stat", "-x,", "--per-thread", "-e", "faults", flag, task.pid,
                    stderr=subprocess.PIPE) as process:
        wait_until(lambda: is_counting(process), "it counts")
        task.stdin.close()
        (row,) = rows(process.stderr.read())
        assert process.wait() == 0
    assert row[0] == f"known_counts-{task.pid}" and low <= int(row[1]) < high


def count_a_call_of_each_thread(source, threads, *prefix):
    """The number of threads, and the row of the call alone and in a group."""
    need_perf_events()
    need_tracefs("events/syscalls")
    call = "syscalls:sys_enter_getppid"
    churn = compile_program(source, "-pthread")
    with started(churn, threads, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as task:
        task.stdout.readline()
        with started(*prefix, SONDE, "stat", "-x,", "-e", f"{call},{{faults,{call}}}",
                     "-p", task.pid, stderr=subprocess.PIPE) as process:
            wait_until(lambda: is_counting(process), "it counts")
            truth = task.communicate("\n")[0].strip()
            alone, _, in_a_group = rows(process.stderr.read())
    return truth, alone, in_a_group


@pytest.mark.parametrize("source, threads", [("thread_churn.c", 300), ("thread_crowd.c", 500)])
def test_threads_that_start_during_the_attach_are_counted_once(source, threads):
    truth, alone, in_a_group = count_a_call_of_each_thread(source, threads)
    assert alone[0] == in_a_group[0] == truth and "incomplete" not in alone[-1]


def test_an_attach_with_too_few_files_is_right_or_says_so():
    truth, row, _ = count_a_call_of_each_thread("thread_churn.c", 300, need("prlimit"),
                                                "--nofile=600:600")
    assert row[0] == truth or (int(row[0]) < int(truth) and "without some threads" in row[-1])


def test_a_cgroup_counts_its_members_only(program):
    with own_cgroup() as group:
        (row,) = rows(stat("-x,", "-e", "faults", "-G", group.name, "sh", "-c",
                           f"{program} {N}; echo $$ >{group}/cgroup.procs; exec {program} {N}"))
    assert N <= int(row[0]) < N + START_UP and row[3] == group.name


def test_an_interrupt_still_prints(program):
    with started(SONDE, "stat", "sleep", 500, stderr=subprocess.PIPE) as process:
        wait_until(lambda: is_counting(process), "it counts")
        process.send_signal(signal.SIGINT)
        assert "seconds time elapsed" in process.stderr.read()


def test_the_command_keeps_its_status_its_output_and_its_surroundings(program):
    assert sonde("stat", "sh", "-c", "echo hi; exit 7", status=7).stdout == "hi\n"
    sonde("stat", "sh", "-c", "kill -9 $$", status=137)
    assert "cannot run ./absent" in stat("./absent", status=1)
    assert "failed in 2 of 2 runs" in stat("-r2", "false", status=1)
    look = ["grep", "-hE", "SigBlk|open files", "/proc/self/status", "/proc/self/limits"]
    low = [need("prlimit"), "--nofile=200:"]
    assert run(*low, SONDE, "stat", "-r2", *look).stdout == 2 * run(*low, *look).stdout


def test_output_goes_to_a_file(program):
    for flags in [], ["--append"]:
        assert stat("-x,", "-o", "out", *flags, "-e", "faults", "true") == ""
    assert len(rows(Path("out").read_text())) == 2
    assert "No space" in stat("-o", "/dev/full", "true", status=1)


def test_without_root_what_happens_in_the_kernel_is_no_zero(nobody):
    found = values(nobody("stat", "-x,", "sleep", "0.01").stderr)
    assert found["context-switches"] == found["cpu-migrations"] == "<not counted>"
    assert int(found["page-faults"]) > 0
    assert "perf_event_paranoid=2" in nobody("stat", "true").stderr
    assert "perf_event_paranoid" in nobody("stat", "-e", "faults:k", "true", status=1).stderr
    assert "another user" in nobody("stat", "-p", os.getpid(), "true", status=1).stderr


def test_a_program_that_the_kernel_shields_is_no_zero(nobody):
    os.chmod(shutil.copy(need("sleep"), "unreadable"), 0o711)
    (row,) = rows(nobody("stat", "-x,", "-e", "faults", "./unreadable", "0").stderr)
    assert row[0] == "<not counted>" and "unreadable" in row[-1]


def set_uid_copy(program, name, mode=0o4755):
    need_root()
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("needs a file system that honours set-uid")
    os.chown(shutil.copy(program, name), 1, 1)
    os.chmod(name, mode)
    return f"./{name}"


@pytest.mark.parametrize("mode", [0o4755, 0o2755])
def test_a_set_uid_child_is_named_beside_every_count(program, mode):
    child = set_uid_copy(program, "shielded", mode)
    script = ["sh", "-c", f"{program} {N}; sh -c '{child} {N}; true'"]
    events = ["-e", "faults,duration_time"]
    faults, duration = rows(stat("-x,", *events, *script))
    assert N <= int(faults[0]) < 2 * N and len(faults) == len(duration)
    assert faults[-1] == "incomplete: without shielded" and "incomplete" not in duration[-1]
    assert re.search(r"faults +# incomplete: without shielded\n", stat(*events, *script))
    row = json.loads(stat("-j", "-r2", "-e", "faults", *script))
    assert row["incomplete"] and "shielded" in row["reason"] and "metric-value" not in row
    assert "without shielded" in rows(stat("-x,", "-I100000", "-e", "faults", *script))[-1][-1]
    (row,) = rows(stat("-x,", "-e", "faults", "sh", "-c", f"exec {child} {N}"))
    assert row[0].isdigit() and "without shielded" in row[-1]
    assert "incomplete" not in stat("-i", *script)


def test_a_set_uid_child_of_an_attached_process_is_named(program):
    child = set_uid_copy(program, "shielded")
    with started("sh", "-c", f"read line; {child} 1; true", stdin=subprocess.PIPE) as task, \
            started(SONDE, "stat", "-p", task.pid, stderr=subprocess.PIPE) as process:
        wait_until(lambda: is_counting(process), "it counts")
        task.stdin.close()
        assert "incomplete: without shielded" in process.stderr.read()


def test_without_root_only_a_shielded_child_makes_the_counts_incomplete(nobody):
    os.chmod(shutil.copy(need("true"), "unreadable"), 0o711)
    many = f"for i in $(seq 300); do {need('true')} & done; wait"
    assert "incomplete" not in nobody("stat", "sh", "-c", many).stderr
    assert "# incomplete: without unreadable\n" \
        in nobody("stat", "sh", "-c", f"./unreadable; {many}").stderr


def test_switches_in_user_mode_are_no_zero(program):
    assert counts("-e", "cs:u", "sleep", "0.01") == {"cs": "<not counted>"}


def test_without_a_pmu_every_layout_says_why(program):
    if has_pmu():
        pytest.skip("this machine has a PMU")
    for layout in [], ["-x,"], ["-j"], ["-I", "10000"]:
        text = stat(*layout, "-e", "cycles", "true")
        assert "<not supported>" in text and "no PMU" in text


def test_a_live_pmu_counts_instructions(program):
    if not has_pmu():
        pytest.skip("this machine has no PMU")

    def instructions(count):
        found = counts("-e", "instructions:u", program, count).values()
        return sum(int(value) for value in found if value.isdigit())

    assert 5 * N < instructions(2 * N) - instructions(N) < 100 * N


def test_sysfs_gives_the_unit_and_the_scale(program, machine):
    machine(METER)
    scaled, faults = rows(stat("-x,", "-e", "{meter/touched/u,faults:u}", program, N))
    assert scaled[1] == "Joules" and float(scaled[0]) == int(faults[0]) / 4


def test_a_hybrid_cpu_gets_a_row_for_each_kind_of_core(program, machine):
    machine(HYBRID)
    names = [name.removesuffix("u") for name in counts("-d", "true")]
    for event in "cycles", "stalled-cycles-backend", "instructions", "LLC-load-misses":
        assert {f"cpu_atom/{event}/", f"cpu_core/{event}/"} <= set(names)
    assert not any("frontend" in name for name in names)


def test_an_uncore_event_asks_for_all_cpus(program, machine):
    machine(UNCORE)
    assert "add -a" in stat("-e", "imc/reads/", "true")
