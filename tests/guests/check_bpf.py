"""Unwinding in the kernel, with each guest's verifier, registers and signal frames."""

import re

import pytest
from bpf import BOTH_WAYS, assert_equal_chains, chain_pairs, raw_samples
from guests.image import WITH_BPF, Image
from guests.machine import booted
from guests.results import record
from known_chains import LEVELS, SHAPES, assert_true_chains, chains
from spans import parse_rows
from support import folded, info, samples

SAMPLING = "-e cpu-clock -F 100"  # an emulated interrupt can take several milliseconds
JIT = "/proc/sys/net/core/bpf_jit_enable"
FOR_EVER = "/t/chain 9000000000000"


@pytest.fixture(scope="module", params=WITH_BPF)
def guest(request):
    with booted(Image(request.param), "bpf") as guest:
        yield guest


def in_kernel_once_warm(recording, program):
    """The share of the later half of its samples: tables take seconds under emulation."""
    tid = samples("--comms", program, recording)[-1]["tid"]
    ways = [sample.in_kernel for sample in raw_samples(recording.read_bytes()) if sample.tid == tid]
    later = ways[len(ways) // 2:]
    return sum(later) / len(later)


def test_doctor_says_that_it_loads(guest):
    assert re.search(r"\nBPF +yes", guest.run("sonde doctor").stdout)


@pytest.mark.parametrize("program", ["shapes", "shapes_nofp"])
def test_nearly_all_stacks_are_unwound_in_the_kernel(guest, program):
    recording = record(guest, program, f"{SAMPLING} sh -c '/t/{program} 500; /t/{program} 500'")
    assert in_kernel_once_warm(recording, program) > 0.9
    assert_true_chains(chains(recording, program=program), SHAPES.values())


@pytest.fixture
def set_jit(guest):
    """Debian has it off on riscv64, and on elsewhere. The other tests leave it so."""
    before = guest.run(f"cat {JIT}").stdout.strip()
    yield lambda value: guest.run(f"echo {value} >{JIT}")
    guest.run(f"echo {before} >{JIT}")


def test_without_the_jit(guest, set_jit):
    """There arm64's kernel would crash, and riscv64's takes each CPU for the first."""
    set_jit(0)
    recording = record(guest, "interpreted", f"{SAMPLING} /t/chain 100000000")
    assert_true_chains(chains(recording, program="chain"), [LEVELS])
    if guest.arch == "arm64":
        assert "bpf_jit_enable=1" in info(recording)["bpf"]["unused_because"]
        assert re.search(r"\nBPF +no: .*bpf_jit_enable=1", guest.run("sonde doctor").stdout)
    else:
        assert info(recording)["bpf"]["unwound_in_kernel"] > 0
    spans = guest.run("sonde latency --begin sys_enter_getcwd --end sys_exit_getcwd --format csv "
                      "-- sh -c 'for n in 1 0 1; do taskset -c $n pwd -P >/dev/null; done'")
    assert [row["cpu"] for row in parse_rows(spans.stdout) if row["comm"] == "pwd"] == list("101")


def test_the_same_samples_have_equal_chains_at_every_instruction(guest, set_jit):
    set_jit(1)
    guest.run(f"""{BOTH_WAYS}=1 sonde record -o both.data -m 16M {SAMPLING} /t/restless 100 &
                  echo $! >pid; until pidof restless; do sleep 0.1; done; sleep 3""")
    with guest.single_stepping():
        guest.run("sleep 15")
    guest.run("kill $(pidof restless); while kill -0 $(cat pid); do sleep 0.1; done")
    recording = guest.fetch("both.data")
    assert_equal_chains(recording.read_bytes(), at_least=500)
    times = {ours.time for ours, _ in chain_pairs(recording.read_bytes())}
    stacks = [row["stack"] for row in samples("--no-inline", recording) if row["time_ns"] in times]
    assert any(frame.get("symbol") == "on_alarm" for stack in stacks for frame in stack)
    assert any(frame["dso"] == "[vdso]" for stack in stacks for frame in stack)
    assert any(stack[0].get("symbol", "").endswith("@plt") for stack in stacks)


def test_a_stack_of_4000_frames_and_a_megabyte_is_whole(guest):
    stacks = folded(record(guest, "deep", "-e cpu-clock -F 50 /t/deep 4000"))
    whole = sum(n for stack, n in stacks.items()
                if stack.endswith(";main;" + "descend;" * 4000 + "bottom"))
    assert whole > 0.6 * sum(n for stack, n in stacks.items() if stack.endswith(";bottom")) > 5


@pytest.mark.parametrize("ways", ["ts", "ps"])
def test_tasks_shorter_than_a_period_have_their_share(guest, ways):
    output = guest.run(f"sonde record -o short.data -e cpu-clock -F 100 /t/load {ways}ss").stdout
    in_steady, _, whole = map(int, output.split())
    rows = samples(guest.fetch("short.data"))
    steady = sum(any(frame.get("symbol") == "steady" for frame in row["stack"]) for row in rows)
    assert steady / len(rows) == pytest.approx(in_steady / whole, abs=0.15)


@pytest.mark.parametrize("target", ["-p $!", "-a", "-G box"])
def test_a_process_that_was_there_before(guest, target):
    guest.run(f"""[ -e /sys/fs/cgroup/box ] || mount -t cgroup2 none /sys/fs/cgroup
                  mkdir -p /sys/fs/cgroup/box; echo +pids >/sys/fs/cgroup/cgroup.subtree_control
                  {FOR_EVER} & trap "kill $!" EXIT; echo $! >/sys/fs/cgroup/box/cgroup.procs
                  sleep 1; sonde record -o running.data {SAMPLING} {target} sleep 8""")
    recording = guest.fetch("running.data")
    assert in_kernel_once_warm(recording, "chain") > 0.9
    assert_true_chains(chains(recording, program="chain"), [LEVELS])
    assert target == "-a" or {row["comm"] for row in samples(recording)} == {"chain"}


def test_cycles(guest):
    if guest.arch != "arm64":
        pytest.skip("only QEMU's arm64 samples cycles")
    recording = record(guest, "cycles", "-e cycles -F 250 /t/chain 300000000")
    assert in_kernel_once_warm(recording, "chain") > 0.9
    assert_true_chains(chains(recording, program="chain"), [LEVELS])


@pytest.mark.parametrize("flags", ["", "--off-cpu"])
def test_nothing_stays_loaded_after_sigkill(guest, flags):
    loaded = guest.run(f"""rm -f killed.data; sleep 1000 & trap "kill $!" EXIT
                           sonde record -o killed.data {flags} -p $! &
                           until [ -e killed.data ]; do sleep 0.1; done
                           /t/bpf_objects; kill -9 $!
                           until [ "$(/t/bpf_objects)" = "0 0 0" ]; do sleep 0.1; done""").stdout
    assert all(int(count) > 0 for count in loaded.split())
