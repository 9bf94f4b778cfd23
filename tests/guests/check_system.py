"""What may be done only in a guest: measuring whole CPUs, hot-plugging them, loading modules."""

import bisect
import csv
import json
import re
from collections import Counter

import pytest
from guests.image import Image
from guests.machine import booted
from guests.results import assert_host_agrees, kernel_symbols, record
from known_chains import LEVELS, assert_true_chains, chains
from support import folded, jsonl, perf, samples, sonde

SAMPLING = "-e cpu-clock -F 250"
CHAIN = "/t/chain 30000000"
CPU1 = "/sys/devices/system/cpu/cpu1/online"


@pytest.fixture(scope="module", params=["x86_64", "x86_64-6.1"])
def guest(request):
    with booted(Image(request.param), "system", megabytes=256) as guest:
        yield guest


@pytest.fixture
def hotplug(guest):
    yield
    guest.run(f"echo 1 >{CPU1}")


def cpus_of(comm, recording):
    return {row["cpu"] for row in samples(recording) if row.get("comm") == comm and
            row["stack"][0].get("symbol") in ("level4", "leaf_spin")}


def gaps(recording):
    return [(row["cause"], row.get("cpu")) for row in jsonl(recording) if row["type"] == "gap"]


def test_all_cpus_with_a_process_that_was_there_before(guest):
    guest.run("taskset -c 1 /t/chain 9000000000000 & echo $! >pid; sleep 1")
    try:
        recording = record(guest, "all", f"-a {SAMPLING} taskset -c 0 /t/shapes 100")
    finally:
        guest.run("kill $(cat pid)")
    assert_host_agrees(guest, recording)
    assert_true_chains(chains(recording, program="chain"), [LEVELS])
    assert (cpus_of("shapes", recording), cpus_of("chain", recording)) == ({0}, {1})
    assert not gaps(recording)


def test_an_idle_cpu_has_whole_stacks(guest):
    stacks = folded(record(guest, "idle", f"-a {SAMPLING} sleep 2"))
    idle = [stack for stack in stacks if stack.startswith("swapper")]
    assert any(";do_idle_[k];" in stack for stack in idle)
    assert not any("[cut]" in stack for stack in idle)


@pytest.mark.parametrize("target", ["-C 1", "-C 1 -p $$"])
def test_one_cpu_with_a_process_that_started_on_another(guest, target):
    guest.run(f"""sonde record -o one.data {target} {SAMPLING} & recorder=$!
                  until [ -e one.data ]; do sleep 0.1; done
                  taskset -c 0 /t/chain 9000000000000 &
                  sleep 1; taskset -p 2 $!; sleep 1; kill $! $recorder; wait $recorder
                  mv one.data /host""")
    recording = guest.folder / "one.data"
    assert {row["cpu"] for row in samples(recording)} == {1} == cpus_of("chain", recording)
    assert_true_chains(chains(recording, program="chain"), [LEVELS])


def test_a_cgroup(guest):
    guest.run("mount -t cgroup2 none /sys/fs/cgroup; mkdir /sys/fs/cgroup/box")
    refusal = guest.run(f"sonde record -G box {SAMPLING} true", status=1).stderr
    assert "cgroup.subtree_control" in refusal
    guest.run("echo +pids >/sys/fs/cgroup/cgroup.subtree_control")
    recording = record(guest, "cgroup", f"""-G box {SAMPLING} sh -c '/t/shapes 50
                       echo $$ >/sys/fs/cgroup/box/cgroup.procs; exec {CHAIN}'""")
    assert_true_chains(chains(recording, program="chain"), [LEVELS])
    assert not cpus_of("shapes", recording)


def test_a_cpu_that_goes_offline_loses_nothing(guest, hotplug):
    recording = record(guest, "offline", f"""-a {SAMPLING} sh -c 'taskset -c 1 {CHAIN}
                       echo 0 >{CPU1}; {CHAIN}'""")
    assert cpus_of("chain", recording) == {0, 1} and not gaps(recording)


@pytest.mark.parametrize("target", ["-a", "-a --no-bpf", "--sample-cpu", "--sample-cpu -p $$"])
@pytest.mark.parametrize("before", [1, 0], ids=["comes back", "was offline at the start"])
def test_a_cpu_that_comes_online_is_recorded_after_a_gap(guest, hotplug, before, target):
    work = f"echo 0 >{CPU1}; sleep 0.5; echo 1 >{CPU1}; sleep 1; taskset -c 1 {CHAIN}"
    command = f"""rm -f back.data; echo {before} >{CPU1}
                  sonde record -o back.data {target} {SAMPLING}"""
    closing = guest.run(f"""{command} & until [ -e back.data ]; do sleep 0.1; done
                            {work}; kill $!; wait $!""" if "-p" in target.split()
                        else f"{command} sh -c '{work}'").stderr
    recording = guest.fetch("back.data")
    assert "a CPU came online" in closing
    assert gaps(recording) == [("unrecorded_cpu", 1)] and cpus_of("chain", recording) == {1}
    assert_true_chains(chains(recording, program="chain"), [LEVELS])
    assert "a CPU came online" in sonde("report", "--strict", recording, status=3).stderr
    assert len(perf("script", "-F", "tid", "-G", "-i", recording).stdout.splitlines()) == \
        len(samples(recording))
    assert_host_agrees(guest, recording)


def test_a_cpu_that_returns_from_a_suspend_is_recorded(guest):
    """The kernel turns back once the other CPUs are off. Its 9p cannot live through that."""
    guest.run(f"""exec sh -ec 'umount /host; rmmod 9pnet_virtio
        trap "modprobe 9pnet_virtio; mount -t 9p -o trans=virtio,msize=262144 host /host" EXIT
        echo processors >/sys/power/pm_test; echo 0 >/sys/module/suspend/parameters/pm_test_delay
        sonde record -o woken.data --sample-cpu {SAMPLING} \\
            sh -c "echo mem >/sys/power/state; sleep 2; taskset -c 1 {CHAIN}"'""")
    recording = guest.fetch("woken.data")
    assert gaps(recording) == [("unrecorded_cpu", 1)] and cpus_of("chain", recording) == {1}


@pytest.mark.parametrize("sampling", [f"{SAMPLING} --no-bpf", "-e task-clock -F 250"])
def test_a_tasks_own_events_follow_it_to_a_cpu_that_comes_online(guest, hotplug, sampling):
    guest.run(f"echo 0 >{CPU1}")
    recording = record(guest, "followed",
                       f"{sampling} --sample-cpu sh -c 'echo 1 >{CPU1}; taskset -c 1 {CHAIN}'")
    assert cpus_of("chain", recording) == {1} and not gaps(recording)
    assert_true_chains(chains(recording, program="chain"), [LEVELS])


@pytest.mark.parametrize("before, meanwhile", [("modprobe brd", ":"), (":", "modprobe brd")],
                         ids=["loaded before", "loaded meanwhile"])
def test_kernel_and_module_names_are_those_of_kallsyms(guest, before, meanwhile):
    guest.run(f"rmmod brd || :; {before}")
    recording = record(guest, "module", f"""-a -e cpu-clock -F 1000 sh -c 'sleep 2; {meanwhile}
        for i in $(seq 8); do dd if=/dev/zero of=/dev/ram0 bs=1M count=4 oflag=direct; done'""")
    listed = kernel_symbols(guest)
    starts = sorted(listed)
    modules = Counter()
    for row in samples("--comms", "dd", recording):
        for depth, frame in enumerate(row["stack"]):
            address = int(frame["ip"], 16) - (depth > 0)
            if address >> 63:
                # A frame that an interrupt stopped has an exact address.
                near = {starts[bisect.bisect(starts, at) - 1] for at in (address, address + 1)}
                assert any((frame.get("symbol"), frame["dso"]) in listed[at] for at in near), frame
                modules[frame["dso"]] += 1
    assert modules["[brd]"] > 0
    assert_host_agrees(guest, recording)


def test_a_tracepoint_on_all_cpus_has_every_hit(guest):
    recording = record(guest, "exec", """-a -g -e sched:sched_process_exec sh -c '
        for cpu in 0 1 0 1 1; do taskset -c $cpu /t/chain 1; done'""")
    assert [row["cpu"] for row in samples(recording)
            if row["fields"]["filename"] == "/t/chain"] == [0, 1, 0, 1, 1]
    assert_host_agrees(guest, recording)


@pytest.mark.parametrize("target", ["", "-a"])
def test_a_sleep_has_its_length(guest, target):
    recording = record(guest, "sleep", f"--off-cpu {target} sleep 1")
    asleep = sum(microseconds for stack, microseconds in folded(recording).items()
                 if re.match(r"sleep;.*nanosleep.*;\[off-cpu\]$", stack))
    assert asleep > 900_000
    assert "unknown" not in {row.get("state") for row in samples("--comms", "sleep", recording)}


def counts(guest, arguments):
    return list(csv.reader(guest.run(f"sonde stat -x, {arguments}").stderr.splitlines()))


def test_stat_for_each_cpu(guest):
    rows = counts(guest, "-a -A -e cpu-clock,cs sleep 2")
    assert [(row[0], row[3]) for row in rows] == \
        [("CPU0", "cpu-clock"), ("CPU1", "cpu-clock"), ("CPU0", "cs"), ("CPU1", "cs")]
    assert all(float(row[1]) >= 2000 for row in rows[:2])
    assert sum(int(row[1]) for row in rows[2:]) > 0


def test_stat_counts_on_the_chosen_cpus_only(guest):
    execs = """-e sched:sched_process_exec --filter 'filename == "/t/chain"'"""
    rows = counts(guest, f"-a -A {execs} sh -c 'for n in 0 1 1; do taskset -c $n /t/chain 1; done'")
    assert [row[:2] for row in rows] == [["CPU0", "1"], ["CPU1", "2"]]
    for cpu in 0, 1:
        row, = counts(guest, f"-C 1 {execs} taskset -c {cpu} /t/chain 1")
        assert int(row[0]) == cpu


def test_stat_in_intervals_without_a_command(guest):
    lines = guest.run("sonde stat -a -A -I 200 --interval-count 2 -j -e cpu-clock").stderr
    assert [json.loads(line)["cpu"] for line in lines.splitlines()] == ["0", "1", "0", "1"]


@pytest.mark.parametrize("command", ["stat", "record"])
def test_a_user_is_told_why_all_cpus_are_refused(guest, command):
    refusal = guest.run(f"su nobody -c 'cd; /opt/sonde/sonde {command} -a true'", status=1).stderr
    assert re.search(r"perf_event_paranoid is 2, .*whole CPUs", refusal)


@pytest.mark.parametrize("target, shown", [("", True), ("-C 1", True), ("-C 0", False)])
def test_top_finds_a_busy_process(guest, target, shown):
    table = guest.run(f"""taskset -c 1 /t/chain 9000000000000 & trap "kill $!" EXIT; sleep 1
        sonde top --stdio {target} {SAMPLING} -d 2 --iterations 2 -E 0""").stdout
    assert "[kernel.kallsyms]" in table
    assert bool(re.search(r"%\s+chain\s.*level4", table)) == shown, table
