"""On each architecture: programs whose chains are known, recorded in every mode."""

import re

import pytest
from guests.image import KERNELS, WITH_BPF, Image
from guests.machine import booted
from guests.results import assert_host_agrees, record
from known_chains import (LEVELS, SHAPES, assert_no_false_frame, assert_true_chains, chains,
                          check_repaired, ending_in)
from support import folded, info, samples

SAMPLING = "-e cpu-clock -F 250"
UNAME = {"arm64": "aarch64"}


@pytest.fixture(scope="module", params=KERNELS)
def guest(request):
    with booted(Image(request.param), "chains") as guest:
        yield guest


def record_chains(guest, mode, program, argument):
    flags = "--no-bpf" if mode == "no-bpf" else f"--call-graph {mode}"
    recording = record(guest, f"{program}-{mode}", f"{SAMPLING} {flags} /t/{program} {argument}")
    facts = info(recording)
    assert facts["arch"] == UNAME.get(guest.arch, guest.arch)
    assert facts["bpf"]["used"] == (guest.name in WITH_BPF and mode != "no-bpf")
    assert_host_agrees(guest, recording)
    # Only a stack copy needs the files.
    files = ["--symfs", guest.root] if mode in ("fp", "dwarf") else []
    return chains(recording, *files, program=program)


@pytest.mark.parametrize("mode", ["auto", "no-bpf", "dwarf"])
@pytest.mark.parametrize("program, argument, truths", [
    ("chain", 30_000_000, [LEVELS]),
    ("shapes", 250, SHAPES.values()),
    ("shapes_nofp", 250, SHAPES.values()),
], ids=["chain", "shapes", "shapes_nofp"])
def test_unwinding_gives_every_true_chain(guest, mode, program, argument, truths):
    counts = record_chains(guest, mode, program, argument)
    assert_true_chains(counts, truths)
    assert_no_false_frame(counts, truths)


def test_frame_pointers_in_unoptimized_code(guest):
    (chain, end), = ending_in("level4", record_chains(guest, "fp", "chain", 30_000_000))
    assert chain.endswith("*;" + LEVELS) and end in ("root", "unknown")


def test_frame_pointers_give_no_false_frame(guest):
    counts = record_chains(guest, "fp", "shapes", 250)
    assert_no_false_frame(counts, SHAPES.values())
    check_repaired(counts, set(SHAPES) - {"handler_spin", "compare"})


def test_the_defaults_work(guest):
    if guest.arch == "ppc64le":
        pytest.skip("QEMU's POWER9 offers cycles, and gives no sample of them")
    counts = chains(record(guest, "default", "/t/chain 30000000"), program="chain")
    assert_true_chains(counts, [LEVELS])


def test_doctor_and_info_say_why_there_is_no_bpf(guest):
    if guest.name in WITH_BPF:
        pytest.skip("BPF loads here")
    reason = "sonde has BPF programs only for x86_64, arm64 and riscv64"
    assert re.search(rf"\nBPF +no: .*{reason}", guest.run("sonde doctor").stdout)
    assert info(record(guest, "why", f"{SAMPLING} true"))["bpf"]["unused_because"] == reason


def test_a_user_without_privileges(guest):
    guest.run(f"su nobody -c 'cd; /opt/sonde/sonde record {SAMPLING} /t/chain 30000000'\n"
              "cp /tmp/nobody/perf.data nobody.data")
    assert_true_chains(chains(guest.fetch("nobody.data"), program="chain"), [LEVELS])


@pytest.mark.parametrize("mode", ["auto", "fp", "dwarf"])
def test_a_tracepoint_with_call_chains(guest, mode):
    """From before the exec, where riscv64's own walk of the user's stack hangs."""
    recording = record(guest, f"tracepoint-{mode}",
                       f"-e kmem:mm_page_alloc --call-graph {mode} /t/shapes 0")
    assert_host_agrees(guest, recording)
    stacks = folded("--no-inline", "--symfs", guest.root, recording)
    fault = r";main;phase_fault;touch_pages;(\S+_\[k\];)+__alloc_pages\w*_\[k\]$"
    # The program touches 32 pages, which may need page tables too.
    assert 32 <= sum(n for stack, n in stacks.items() if re.search(fault, stack)) <= 36, stacks


@pytest.mark.parametrize("event", ["page-faults", "minor-faults"])
def test_a_software_event_that_fires_inside_the_kernel(guest, event):
    recording = record(guest, event, f"-e {event} -c 1 -g /t/shapes 0")
    assert chains(recording, program="shapes").total() == len(samples(recording)) > 32
    assert sum(n for stack, n in folded("--no-inline", recording).items()
               if stack.endswith(";main;phase_fault;touch_pages")) == 32


def test_stat_counts_cycles_or_says_that_it_cannot(guest):
    value = guest.run("sonde stat -x, -e cycles /t/chain").stderr.split(",")[0]
    assert value == "<not supported>" if guest.arch == "x86_64" else int(value) > 20_000_000


def test_stat_scales_counters_that_take_turns(guest):
    if guest.arch != "arm64":
        pytest.skip("only QEMU's arm64 has counters to share")
    output = guest.run(f"sonde stat -x, -e {','.join(['cycles'] * 10)} /t/chain 200000000").stderr
    rows = [line.split(",") for line in output.splitlines()]
    values = [int(row[0]) for row in rows]
    assert len(rows) == 10 and max(float(row[4]) for row in rows) < 100
    assert max(values) < 2 * min(values), output
