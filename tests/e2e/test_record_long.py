"""`sonde record` over a long time: parts, the flight recorder, and several cgroups."""

import os
import re
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from recording import CHAIN, build_case, cgroup_root, forget_files, recorder, started, wait_until
from support import SONDE, folded, info, perf, samples, share, sonde, with_perf_events

pytestmark = with_perf_events
FOREVER = 100000
FAST = ("-e", "cpu-clock:u", "-F", "5000")


@pytest.fixture
def program():
    return build_case("chain.c", "-DWORK=50000000", "-fno-omit-frame-pointer")


def parts():
    found = sorted(Path().glob("perf.data.*"))
    return [part for part in found if re.fullmatch(r"perf\.data\.\d{16}", part.name)]


def check_alone(part):
    """It names its threads and code, for perf while the program is there, and for sonde always."""
    assert info(part)["complete"]
    lines = perf("script", "-G", "-F", "comm,ip,sym", "-i", part).stdout.splitlines()
    assert len(lines) == info(part)["samples"]
    assert sum(line.split()[::2] == ["prog", "leaf"] for line in lines) > len(lines) / 2
    Path("nothing").mkdir(exist_ok=True)
    stacks = folded("--symfs", "nothing", part)
    assert share(stacks, CHAIN) > 0.5 and all(stack.startswith("prog;") for stack in stacks)


@pytest.mark.parametrize("flags", ["--switch-output=40K",
                                   "--switch-output=100ms -z --renew-after=1"])
def test_parts_stand_alone_and_lose_no_sample(program, flags):
    with recorder(*FAST, "-N", *flags.split(), program, FOREVER) as recording:
        try:
            wait_until(lambda: sum(info(part)["samples"] > 50 for part in parts()) >= 3,
                       "parts come")
        finally:
            recording.terminate()
        closing = recording.communicate()[1]
    assert not Path("perf.data").exists()
    total = sum(info(part)["samples"] for part in parts())
    assert f"wrote {total} samples to {len(parts())} files" in closing
    check_alone([part for part in parts() if info(part)["samples"] > 50][2])


def test_a_signal_switches_and_old_parts_go(program):
    with started(program, FOREVER) as running, \
            recorder("-p", running.pid, "--switch-output", "--switch-max-files", 2) as recording:
        written = []
        while len(written) < 3:
            recording.send_signal(signal.SIGUSR2)
            while not (found := re.search(r"wrote (perf\S+)", line := recording.stderr.readline())):
                assert line
            written.append(Path(found[1]))
        recording.terminate()
        recording.wait()
    assert len(parts()) == 2 and parts()[0] == written[2]


@pytest.mark.parametrize("flag", ["--switch-output", "--overwrite"])
def test_a_file_made_at_a_signal_has_every_sample_from_before_it(program, flag):
    command = (SONDE, "record", *FAST, flag, "sh", "-c", f"echo; exec ./prog {FOREVER}")
    with started(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recording:
        recording.stdout.readline()
        time.sleep(0.3)
        signalled = time.monotonic_ns()
        recording.send_signal(signal.SIGUSR2)
        assert "wrote" in recording.stderr.readline()
        recording.terminate()
        recording.communicate()
    first, last = ({row["time_ns"] for row in samples(file) if row["time_ns"] < signalled}
                   for file in [*parts(), *Path().glob("perf.data")])
    assert first and last <= first


@pytest.mark.parametrize("compression", [(), ("-z",)])
def test_a_flight_recorder_keeps_the_latest(program, compression):
    command = (SONDE, "record", *FAST, "-N", "--overwrite=64K", *compression,
               "sh", "-c", f"echo; exec ./prog {FOREVER}")
    with started(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recording:
        recording.stdout.readline()

        def has_moved_on():
            recording.send_signal(signal.SIGUSR2)
            assert "wrote" in recording.stderr.readline()
            times = [[row["time_ns"] for row in samples(dump)] for dump in parts()]
            times = [some for some in times if some]
            return times and times[-1][0] > times[0][-1]

        try:
            wait_until(has_moved_on, "a dump has none of the first one's samples")
        finally:
            recording.terminate()
        assert "older ones were overwritten" in recording.communicate()[1]
    check_alone(parts()[-1])
    assert Path("perf.data").stat().st_size < 400_000
    forget_files(program)
    assert share(folded(), CHAIN) > 0.5


def test_several_cgroups_by_path_and_by_container_id(program):
    root = cgroup_root()
    container = f"{os.getpid():012x}"
    names = [f"sonde-test-{container}abcd.scope", f"sonde-test-{os.getpid()}-b",
             f"sonde-test-{os.getpid()}-left-out"]
    with ExitStack() as cleanup:
        pids = []
        for name in names:
            (cgroup := root / name).mkdir()
            cleanup.callback(cgroup.rmdir)
            pids.append(cleanup.enter_context(started(program, FOREVER)).pid)
            (cgroup / "cgroup.procs").write_text(str(pids[-1]))
        with recorder("-G", container, "-G", f"0::/{names[1]}") as recording:
            def recorded():
                return {row["pid"] for row in samples()}

            wait_until(lambda: len(recorded()) > 1, "both have samples")
            recording.terminate()
            recording.wait()
    assert recorded() == set(pids[:2])


def test_raw_callchains_are_the_kernels_own():
    program = build_case("leaf_no_fp.c", "-DWORK=30000000", "-fno-omit-frame-pointer",
                         "-momit-leaf-frame-pointer" if os.uname().machine == "x86_64" else "-O2")
    sonde("record", *FAST, "--raw-callchains", program)
    raw, repaired = (max(stacks, key=stacks.get)
                     for stacks in (folded("--raw-callchains"), folded()))
    perf("record", "-e", "cpu-clock:u", "-g", "-o", "peer.data", program)
    theirs = folded("--raw-callchains", "peer.data")
    assert raw == max(theirs, key=theirs.get)
    if os.uname().machine == "x86_64":
        assert repaired.count(";") > raw.count(";")


def test_data_addresses_are_recorded():
    sonde("record", "-d", "-e", "page-faults:u", "-c", "1", "true")
    theirs = perf("script", "-G", "-F", "addr").stdout.split()
    assert theirs and [row["addr"] for row in samples()] == [f"0x{word}" for word in theirs]
