"""CPU time in a profile, against what rusage says of the same run."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from bpf import both_ways
from recording import KNOWN_NAMES, own_cgroup, recorder, started, wait_until
from sketch_events import AccountedSketch
from support import (SONDE, compile_program, folded, info, jsonl, need_perf_events, need_root, perf,
                     run, samples, sonde)

CLOCK = ("-e", "cpu-clock")
TASK_TIMERS = (*CLOCK, "--no-bpf")  # which miss short tasks
MS = 10**6


@pytest.fixture
def load():
    need_perf_events()
    return compile_program("mixed_load.c", "-pthread", *KNOWN_NAMES, output="load")


def microseconds(*arguments):
    """The profile as {stack: microseconds}."""
    return {stack: ns / 1000 for stack, ns in folded("--weight", "period", *arguments).items()}


def within(stacks, frame):
    return sum(time for stack, time in stacks.items() if frame in stack.split(";"))


def has_run(pid, ms):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) > ms * MS


def error_of(whole, share, *files):
    """A CPU's clock meets short tasks by chance, and its late ticks go to the next task."""
    return whole * (max(share, 0.15) if info(*files)["bpf"]["used"] else share)


def assert_reconciled(stacks, output, near):
    in_steady, in_children, whole = map(int, output.split())
    total, error = sum(stacks.values()), error_of(whole, 0.05)
    assert total == near(whole, error)
    assert info()["cpu_time_ns"] / 1000 == near(whole, 0.05 * whole)
    assert within(stacks, "steady") / total * whole == near(in_steady, error)
    rows = [row for row in jsonl() if row["type"] == "sample"]
    parent, = {row["pid"] for row in samples("--symbols", "steady")}
    children = sum(row["period"] for row in rows if row["pid"] != parent) / 1000
    assert children / total * whole == near(in_children, error)
    assert 0.6 * children <= within(stacks, "tiny") <= children + 1


@pytest.mark.parametrize("ways", ["ts", "ps", "tkps"])
@both_ways
def test_as_root_the_profile_adds_up_to_rusage(load, ways, near):
    need_root()
    output = sonde("record", *CLOCK, load, ways).stdout
    stacks = microseconds()
    assert_reconciled(stacks, output, near)
    assert within(stacks, "[unsampled]") < within(stacks, "brief")


@pytest.mark.parametrize("ways", ["ts", "ks", "tkps"])
def test_without_root_too(load, nobody, ways, near):
    shutil.copy(load, ".")
    output = nobody("record", *CLOCK, "./load", ways).stdout
    stacks = microseconds()
    assert_reconciled(stacks, output, near)
    assert "k" not in ways or stacks["load;[unsampled]"] > 380000


def test_a_rate_that_was_asked_for_stays_and_short_tasks_are_unsampled(load, near):
    output = sonde("record", *TASK_TIMERS, "-F", 500, load, "ps").stdout
    stacks = microseconds()
    assert_reconciled(stacks, output, near)
    assert {row["period"] for row in samples()} == {2000000}
    assert stacks["tiny;[unsampled]"] > 0.5 * int(output.split()[1])


@both_ways
def test_a_parent_that_forks_often_keeps_its_samples(load):
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    in_steady = int(sonde("record", *CLOCK, *pinned, load, "fs").stdout.split()[0])
    assert within(microseconds(), "steady") > 0.8 * in_steady


def test_the_proc_of_another_pid_namespace_is_not_believed(load, near):
    need_root()
    output = run("unshare", "--pid", "--fork", SONDE, "record", *CLOCK, load, "ss").stdout
    whole = int(output.split()[2])
    assert sum(microseconds().values()) == near(whole, 0.1 * whole)


def test_parts_without_samples_add_up_too(load, nobody, near):
    shutil.copy(load, ".")
    output = nobody("record", *CLOCK, "--switch-output=150ms", "./load", "kkk").stdout
    total = sum(sum(microseconds(file).values()) for file in Path().glob("perf.data*"))
    whole = int(output.split()[2])
    assert total == near(whole, 0.05 * whole)


def test_long_tasks_keep_the_usual_rate_beside_short_ones(load):
    sonde("record", *TASK_TIMERS, load, "ts")
    periods = {name: {row["period"] for row in samples("--symbols", name)}
               for name in ("brief", "steady")}
    assert min(periods["brief"]) < 500000 and 1001001 in periods["steady"]
    assert len(samples("--symbols", "steady")) < 500
    assert perf("evlist").stdout.count("cpu-clock") == 1


@pytest.mark.parametrize("flags", ["-e cpu-clock:u", "-e cpu-clock --all-user"])
def test_user_time_alone_has_no_such_row(load, flags):
    sonde("record", *flags.split(), load, "ks")
    assert not within(microseconds(), "[unsampled]")


def test_a_process_that_was_attached_to(load, near, unwinding):
    with started(load, "wtps", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        with recorder(*CLOCK, *unwinding, "-F", 999, "-p", program.pid) as recording:
            output = program.communicate("\n")[0]
            assert recording.wait() == 0
    assert_reconciled(microseconds(), output, near)


def test_time_in_the_delay_is_not_unsampled(load, near):
    sonde("record", *CLOCK, "-D", 400, load, "sss")
    stacks = microseconds()
    assert within(stacks, "steady") > 400000 and within(stacks, "[unsampled]") == near(0, 80000)


def test_time_before_a_task_joins_the_cgroup_is_not_unsampled(load, near):
    with own_cgroup() as cgroup, recorder(*CLOCK, "-G", cgroup.name) as recording:
        with started(load, "swssw", stdin=subprocess.PIPE) as program:
            wait_until(lambda: has_run(program.pid, 350), "it has run outside")
            (cgroup / "cgroup.procs").write_text(str(program.pid))
            print(file=program.stdin, flush=True)
            wait_until(lambda: has_run(program.pid, 1000), "it has run inside")
            recording.terminate()
            assert recording.wait() == 0
    stacks = microseconds()
    assert within(stacks, "steady") > 400000 and within(stacks, "[unsampled]") == near(0, 80000)


def test_some_cpus_have_only_the_time_spent_on_them(load, near):
    if len(cpus := sorted(os.sched_getaffinity(0))) < 2:
        pytest.skip("needs two CPUs")
    totals = []
    for cpu in cpus[:2]:
        with started("taskset", "-c", cpus[0], load, "wts", stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as program:
            wait_until(lambda: Path(f"/proc/{program.pid}/comm").read_text() == "load\n", "it runs")
            with recorder(*CLOCK, "-F", 999, "-p", program.pid, "-C", cpu) as recording:
                whole = int(program.communicate("\n")[0].split()[2])
                assert recording.wait() == 0
        totals.append((sum(microseconds().values()), whole))
        os.remove("perf.data")
    (there, whole), (elsewhere, _) = totals
    assert there == near(whole, 0.1 * whole) and elsewhere == 0


@pytest.mark.parametrize("parts", ["150ms", "20K"])
@both_ways
def test_parts_add_up_to_no_more_than_the_whole(load, parts, near):
    output = sonde("record", *CLOCK, "-F", 999, f"--switch-output={parts}", load, "tss").stdout
    files = list(Path().glob("perf.data*"))
    total = sum(sum(microseconds(file).values()) for file in files)
    whole = int(output.split()[2])
    assert len(files) > 2 and total == near(whole, error_of(whole, 0.08, files[0]))


def test_a_compressed_pipe_and_a_copy_have_the_same_row(load):
    data = sonde("record", *TASK_TIMERS, "-F", 999, "-z", "-o", "-", load, "t", text=False).stdout
    Path("perf.data").write_bytes(data)
    piped = sonde("export", "--format", "folded", "--weight", "period", "-", input=data,
                  text=False).stdout
    sonde("export", "--format", "perf.data", "-o", "copy.data")
    unsampled = folded("--weight", "period")["load;[unsampled]"]
    assert unsampled > 200e6 and f"load;[unsampled] {unsampled}\n".encode() in piped
    assert folded("--weight", "period", "copy.data")["load;[unsampled]"] == unsampled
    assert info()["unknown_records"] == 0


def test_what_a_copy_leaves_out_is_not_unsampled(load):
    sonde("record", *CLOCK, load, "s")
    sonde("export", "--format", "perf.data", "--time", "0%-10%", "-o", "copy.data")
    assert not within(microseconds("copy.data"), "[unsampled]")


def test_a_copy_keeps_the_accounts_of_the_chosen_tasks(load):
    sonde("record", *TASK_TIMERS, "-F", 999, load, "ps")
    sonde("export", "--format", "perf.data", "--comms", "tiny", "-o", "copy.data")
    copied = microseconds("copy.data")
    assert within(copied, "load") == 0
    assert within(copied, "tiny") == pytest.approx(within(microseconds(), "tiny"), rel=0.02)


def test_an_older_child_that_is_reaped_is_no_unsampled_time(load, near):
    script = f"{load} ssw <&3 >/dev/null & read line; {load} s; echo >&4; wait; sleep 0.3"
    reading, writing = os.pipe()
    with started("bash", "-c", script.replace("&3", f"&{reading}").replace("&4", f"&{writing}"),
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 pass_fds=(reading, writing)) as shell:
        children = Path(f"/proc/{shell.pid}/task/{shell.pid}/children")
        if not children.exists():
            pytest.skip("the kernel lists no children")
        wait_until(lambda: (pid := children.read_text().strip()) and has_run(pid, 800), "it ran")
        with recorder(*CLOCK, "-p", shell.pid) as recording:
            whole = int(shell.communicate("\n")[0].split()[2])
            assert recording.wait() == 0
    assert sum(microseconds().values()) == near(whole, 0.1 * whole)


@both_ways
def test_an_orphan_does_not_hide_the_time_of_later_exits(load, near):
    script = f"({load} ss &) | cat; sleep 0.5; {load} mp"
    output = sonde("record", *CLOCK, "sh", "-c", script).stdout
    whole = sum(int(line.split()[2]) for line in output.splitlines())
    # It may hide those of the two audits that notice it.
    assert sum(microseconds().values()) == near(whole, error_of(whole, 0.07))


def test_top_has_the_row(load):
    assert "[unsampled]" in sonde("top", "--stdio", *TASK_TIMERS, "-F", 999, load, "t").stdout


def test_a_cgroup_has_accounts_of_its_threads(load):
    with own_cgroup() as cgroup:
        with started(load, "wssw", stdin=subprocess.PIPE) as program:
            (cgroup / "cgroup.procs").write_text(str(program.pid))
            with recorder(*CLOCK, "-m", 16, "-G", cgroup.name) as recording:
                wait_until(lambda: b"SONDNOTE\1\0\7\0" in Path("perf.data").read_bytes(),
                           "the accounts begin")
                recording.send_signal(signal.SIGSTOP)
                print(file=program.stdin, flush=True)
                wait_until(lambda: has_run(program.pid, 800), "it has run")
                recording.send_signal(signal.SIGCONT)
                recording.terminate()
                assert recording.wait() == 0
    stacks = microseconds()
    assert sum(stacks.values()) == pytest.approx(800000, rel=0.05)
    assert stacks["load;[unsampled]"] > 700000


class Accounts(AccountedSketch):
    """A recording of a 1 kHz clock or of cycles, with notes as docs/file-format.md has them."""

    def __init__(self, of_cycles=False):
        super().__init__()
        self.type = 0 if of_cycles else 1
        self.start()
        self.since = self.time

    def attr(self):
        return self.pack("IIQQ", self.type, self.attr_size, 0, MS) + super().attr()[24:]

    def account(self, ms, tid=7, cycles=0, since=None):
        self.time += 200 * MS
        self.note(7, self.pack("QQiiiIQQQQ", self.time, self.since if since is None else since,
                               tid, tid, -1, 0, ms * MS, cycles, 0, 0))
        self.since = self.time
        return self

    def work(self, count, **task):
        return self.hit("work", count, period=MS, **task)


@pytest.mark.parametrize("sampled, accounted, unsampled", [
    (10, 13, 0), (10, 14, 4), (400, 410, 0), (400, 415, 15), (400, 390, 0), (0, 50, 50),
    (10000, 10190, 0), (10000, 10210, 210)])
def test_what_sampling_error_explains_is_left_out(sampled, accounted, unsampled):
    arguments = Accounts().work(sampled).account(accounted).save()
    assert microseconds(*arguments).get("app;[unsampled]", 0) == unsampled * 1000


@pytest.mark.parametrize("of_cpus", [False, True])
def test_a_cpu_s_clock_may_make_up_later_and_in_another_command(of_cpus):
    table = Accounts()
    if of_cpus:
        table.note(3, b"samples-cpus\0yes")
    table.account(80).account(80).work(240).account(80)
    table.start("other", pid=8).work(130, pid=8).account(100, tid=8).work(70).account(100)
    assert bool(within(microseconds(*table.save()), "[unsampled]")) != of_cpus


def test_time_stays_with_the_name_that_its_thread_had():
    table = Accounts().work(100).account(102)
    table.start("other").work(100).account(200)
    stacks = microseconds(*table.save())
    assert (stacks["app;[unsampled]"], stacks["other;[unsampled]"]) == (2000, 100000)


def test_one_threads_surplus_makes_up_for_anothers_shortfall():
    table = Accounts().start(pid=8)
    table.work(115).account(100).work(85, pid=8).account(100, tid=8)
    assert not within(microseconds(*table.save()), "[unsampled]")


def test_an_account_from_before_the_file_is_not_taken_for_a_shortfall():
    table = Accounts()
    table.work(20).account(100, since=table.since - 80 * MS).work(10).account(60, since=0)
    assert not within(microseconds(*table.save()), "[unsampled]")


def test_time_takes_its_own_part():
    arguments = Accounts().account(100).account(40).save()
    assert microseconds("--time", "1.1,1.3", *arguments)["app;[unsampled]"] == pytest.approx(
        70000, abs=10)
    times = [row["time_ns"] for row in jsonl(*arguments)]
    assert times == sorted(times)


def test_cycles_are_held_against_their_total():
    table = Accounts(of_cycles=True)
    table.hit("work", 100, period=3 * MS).account(200).account(200, tid=-1, cycles=600 * MS)
    assert folded("--weight", "period", *table.save()) == {"app;work_[j]": 300 * MS,
                                                           "app;[unsampled]": 300 * MS}


def test_diff_takes_time_that_moves_to_or_from_the_samples_for_no_change():
    Accounts().work(3000).account(6000).save("old.data")
    Accounts().work(4000).account(6000).save("moved.data")
    Accounts().work(3000).account(9000).save("more.data")
    Accounts().work(6000).account(9000).save("slower.data")
    gate = ("diff", "--symfs", "root", "--fail-above", 5)
    sonde(*gate, "old.data", "moved.data")
    sonde(*gate, "moved.data", "old.data")
    assert "[unsampled] grew" in sonde(*gate, "old.data", "more.data", status=1).stderr
    assert "work grew" in sonde(*gate, "old.data", "slower.data", status=1).stderr
