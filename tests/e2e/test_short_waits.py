"""--off-cpu with BPF: sums of short waits and wakers, against the kernel's own counts."""

import csv
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from bpf import need_bpf
from recording import KNOWN_NAMES, own_cgroup, started
from support import SONDE, compile_program, folded, info, perf, samples, sonde
from waits import Player, assert_is_schedstats, names, rows_of, time_in

PINNED = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
IN_A_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc")
ROUNDS = 5000


@pytest.fixture
def rally():
    need_bpf()
    return compile_program("rally.c", *KNOWN_NAMES)


def record(*command, flags=(), prefix=()):
    return Player(subprocess.run([*prefix, SONDE, "record", "--off-cpu", *flags, "--",
                                  *map(str, command)], capture_output=True, text=True,
                                 check=True).stdout)


@pytest.mark.parametrize("prefix, pinned", [((), PINNED), ((), ()), (IN_A_NAMESPACE, PINNED)],
                         ids=["pinned", "free", "pid-namespace"])
def test_no_switch_and_no_time_is_lost(rally, prefix, pinned, near):
    player = record(*pinned, rally, ROUNDS, prefix=prefix)
    rows = rows_of(player.pid)
    assert_is_schedstats(player, rows, near)
    assert {row["waker_tid"] for row in rows if "waker_tid" in row and "by_first" in names(row)
            and "waker_comm" in row} == {player.partner}
    told = [line.split() for line in perf("script", "-G", "-F", "tid,period,event").stdout
            .splitlines() if "context-switches" in line]
    periods = [int(period) for tid, period, _ in told if int(tid) == player.pid]
    assert 0 <= sum(periods) - player.switches < 10 and len(periods) < player.switches


def test_so_it_is_in_a_cgroup_and_its_neighbours_are_left_out(rally, near):
    with own_cgroup() as cgroup, started(rally, 1000, 10000, stdout=subprocess.DEVNULL):
        player = record("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; exec {rally} {ROUNDS}",
                        flags=("-G", cgroup.name))
    assert_is_schedstats(player, rows_of(player.pid), near)
    assert {row["tid"] for row in samples()} == {player.pid, player.partner}


def test_each_sum_has_the_stack_of_its_own_waits(rally):
    # With this policy no wake-up preempts, so on one CPU nearly each read sleeps.
    player = record(*PINNED, "chrt", "--batch", 0, rally, ROUNDS)
    rows = [row for row in rows_of(player.pid) if row.get("state") == "runnable"]

    def waits(caller, in_kernel):
        return sum(row.get("short_waits", 1) for row in rows if caller in names(row)
                   and any(re.search(in_kernel, name) for name in names(row)))

    assert all(row["stack_end"] == "root" for row in rows if "short_waits" in row)
    for place in ("by_first", "pipe_read"), ("by_second", "pipe_read"), ("by_second", "^unix_"):
        assert waits(*place) == pytest.approx(ROUNDS, rel=0.2)
    assert waits("by_first", "^unix_") == 0


def test_libraries_that_take_turns_at_one_address_share_no_sum():
    need_bpf()
    naps = {"first": 10, "other": 2}
    arguments = [word for name, count in naps.items() for word in (compile_program(
        "plugin_naps.c", *KNOWN_NAMES, "-shared", "-fPIC", f"-DLEAF={name}", output=name), count)]
    sonde("record", "--off-cpu", compile_program("plugin_naps.c"), *arguments)
    rows = [row for row in samples() if row.get("state") == "asleep" and "usleep" in names(row)]
    assert any("short_waits" in row for row in rows)
    for name, count in naps.items():
        assert 0 < sum(row.get("short_waits", 1) for row in rows
                       if name in names(row)) <= 200 * count


def test_a_sum_does_not_pass_for_one_wait(rally):
    player = record(*PINNED, "chrt", "--batch", 0, rally, ROUNDS, 100)
    rows = [row for row in rows_of(player.pid) if "state" in row]
    sums = [row for row in rows if "short_waits" in row]
    assert sums and all(row["duration_ns"] <= row["short_waits"] * 1e6 for row in sums)
    assert max(row["short_waits"] for row in sums) > 10
    told = rf"\d+ short waits, woken by partner {player.partner}/{player.partner}"
    assert re.search(told, sonde("script").stdout)
    table = csv.DictReader(io.StringIO(sonde("script", "--format", "csv").stdout))
    assert any(re.fullmatch(told, row["text"]) for row in table)
    assert b"short_waits" in sonde("export", "--format", "perfetto", "-o", "-", text=False).stdout

    [rest] = [row for row in rows if "rest" in names(row) and row["state"] == "asleep"]
    assert rest["duration_ns"] > 99e6 and "short_waits" not in rest
    assert rest["woken_by_interrupt"] and "waker_tid" not in rest


def test_time_takes_its_share_of_the_sums(rally):
    player = record(*PINNED, rally, ROUNDS)
    rows = rows_of(player.pid)
    largest = max(rows, key=lambda row: row.get("short_waits", 0))
    middle = (largest["start_ns"] + largest["time_ns"]) // 2
    cut = f"{middle // 10**9}.{middle % 10**9:09}"
    before, after = (rows_of(player.pid, "--time", range)
                     for range in (f",{cut}", f"{cut},"))
    waits = ("asleep", "runnable")
    assert time_in(before + after, *waits) == pytest.approx(time_in(rows, *waits), abs=100)
    [part] = [row for row in before if row.get("start_ns") == largest["start_ns"]
              and row["state"] == largest["state"]]
    assert part["short_waits"] == pytest.approx(largest["short_waits"] / 2, abs=1)


@pytest.mark.parametrize("limit", ["100ms", "40K"])
def test_the_parts_add_up_and_each_has_its_stacks(rally, limit, near):
    player = record(*PINNED, rally, 8 * ROUNDS, flags=[f"--switch-output={limit}"])
    parts = [rows_of(player.pid, part) for part in Path().glob("perf.data.*")]
    rows = [row for part in parts for row in part]
    assert len(parts) > 2
    assert_is_schedstats(player, rows, near)
    assert all("main" in names(row) for row in rows if "short_waits" in row)


@pytest.mark.parametrize("flags", [(), ("--overwrite",)], ids=["file", "flight"])
def test_a_sleep_after_a_burst_counts_up_to_the_end(rally, flags):
    sonde("record", "--off-cpu", "--duration", "3s", *flags, *PINNED, rally, 2000, 100000,
          check=False)
    assert any("short_waits" in row for row in samples())
    assert sum(us for stack, us in folded().items()
               if ";rest;" in stack and stack.endswith("[off-cpu]")) > 300000


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_attaching_to_a_busy_thread_leaves_its_partner_unnamed(rally, option, near):
    with started(*PINNED, "chrt", "--batch", 0, rally, 10**9) as partner:
        children = Path(f"/proc/{partner.pid}/task/{partner.pid}/children")
        while not children.read_text():
            assert partner.poll() is None
        player = int(children.read_text())
        try:
            sonde("record", "--off-cpu", option, player, "--duration", "300ms")
        finally:
            os.kill(player, 9)
    rows = samples()
    assert {row["tid"] for row in rows} == {player} and any("short_waits" in row for row in rows)
    assert time_in(rows_of(player), None, "asleep", "runnable") == near(300000, 60000)
    assert partner.pid in {row.get("waker_pid") for row in rows}
    assert b"partner" not in Path("perf.data").read_bytes()


def test_waits_keep_their_stacks_while_the_counters_of_many_threads_stop():
    need_bpf()
    script = """
import threading, time
def naps():
    while True: time.sleep(1e-3)
for _ in range(1000): threading.Thread(target=time.sleep, args=[600]).start()
for _ in range(8): threading.Thread(target=naps).start()
print(flush=True)
"""
    with started(sys.executable, "-c", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        sonde("record", "--off-cpu", "-m", "16M", "-p", process.pid, "--duration", "500ms")
    waits = [row for row in samples() if "state" in row]
    middle = (waits[0]["time_ns"] + waits[-1]["time_ns"]) // 2
    late = [row for row in waits if row["start_ns"] > middle]
    assert late and all(row["stack_end"] != "no_user_stack" for row in late)


@pytest.mark.parametrize("flags", [(), ("--no-bpf",)], ids=["bpf", "no-bpf"])
@pytest.mark.parametrize("option", ["--tid", "--pid"])
def test_a_copy_of_one_thread_has_its_waits_and_no_others(rally, flags, option):
    player = record(rally, 200, 20, flags=flags)
    sonde("export", "--format", "perf.data", option, player.pid, "-o", "copy.data")

    def sleeps(rows):
        return [(row.get("waker_tid"), names(row)) for row in rows if row.get("state") == "asleep"]

    copied, original = samples("copy.data"), rows_of(player.pid)
    assert {row["tid"] for row in copied} == {player.pid}
    assert sleeps(copied) == sleeps(original) != []
    assert time_in(copied, "asleep", "runnable") == pytest.approx(
        time_in(original, "asleep", "runnable"), abs=1000)


def test_a_copy_of_a_time_warns_that_it_keeps_all_waits(rally):
    record(rally, 20)
    export = ("export", "--format", "perf.data", "-o", "copy.data")
    assert "only --pid and --tid" in sonde(*export, "--time", "40%-60%").stderr
    assert "only --pid and --tid" not in sonde(*export).stderr


def test_a_stack_that_the_kernel_cannot_walk_comes_from_a_copy():
    """No table is there for a program's first moments."""
    need_bpf()
    player = record(compile_program("rally.c", *KNOWN_NAMES, "-static"), 20)
    rows = [row for row in rows_of(player.pid) if row.get("state") == "asleep"]
    assert info()["bpf"]["unwound_by_recorder"] > 0
    assert rows and all("main" in names(row) for row in rows)


def test_a_recorder_that_is_held_up_loses_no_short_wait():
    need_bpf()
    script = """
import os, signal, time
def nap(): time.sleep(1e-5)
for _ in range(3000): nap()
os.kill(os.getppid(), signal.SIGSTOP)
for _ in range(3000): nap()
os.kill(os.getppid(), signal.SIGCONT)
"""
    sonde("record", "--off-cpu", sys.executable, "-c", script)
    naps = sum(row.get("short_waits", 1) for row in samples() if row.get("state") == "asleep"
               and row.get("woken_by_interrupt"))
    assert info()["lost_records"] == 0 and naps == pytest.approx(6000, rel=0.1)


def test_a_full_ring_is_a_gap_and_no_wait():
    """The naps are too long for a burst. The time on the CPU after them has no records."""
    need_bpf()
    script = """
import os, signal, time
time.sleep(0.1)
os.kill(os.getppid(), signal.SIGSTOP)
for _ in range(500): time.sleep(1e-3)
end = time.thread_time() + 0.3
while time.thread_time() < end: pass
os.kill(os.getppid(), signal.SIGCONT)
time.sleep(1)
"""
    sonde("record", "--off-cpu", "-m", 32, *PINNED, sys.executable, "-c", script)
    assert info()["bpf"]["used"] and info()["lost_records"] > 0
    assert "hidden by lost records" in sonde("report", "--stdio").stdout
    first, *naps, last = [row["duration_ns"] for row in samples() if row.get("state") == "asleep"
                          and row["duration_ns"] > 9e7]
    assert first > 9e7 and not naps and last > 5e8


def test_more_busy_threads_than_bursts_lose_nothing():
    """The recorder is held up, so that no burst is collected."""
    need_bpf()
    script = """
import os, signal, sys, threading, time
def naps():
    for _ in range(30): time.sleep(1e-5)
def in_a_thread():
    thread = threading.Thread(target=naps)
    thread.start()
    thread.join()
for _ in range(20):  # while the tables are made
    in_a_thread()
    time.sleep(0.1)
os.kill(os.getppid(), signal.SIGSTOP)
for _ in range(int(sys.argv[1])):
    in_a_thread()
os.kill(os.getppid(), signal.SIGCONT)
"""
    if os.sysconf("SC_NPROCESSORS_CONF") > 8:
        pytest.skip("there are too many bursts to fill")
    threads = 150 * os.sysconf("SC_NPROCESSORS_CONF")
    sonde("record", "--off-cpu", "-m", "64M", sys.executable, "-c", script, threads)
    naps = [row for row in samples() if "woken_by_interrupt" in row]
    assert info()["lost_records"] == 0
    assert 0 < len({row["tid"] for row in naps if "short_waits" in row}) < threads
    assert sum(row.get("short_waits", 1) for row in naps) == pytest.approx(30 * threads, rel=0.1)
