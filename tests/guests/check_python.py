"""Python's frames and the GIL, with each guest's verifier, thread pointer and registers."""

import pytest
from guests.image import KERNELS, WITH_BPF, Image
from guests.machine import booted
from guests.results import record
from support import info, samples
from waits import names


def later_half(recording):
    """Tables take seconds under emulation."""
    found = samples(recording)
    return found[len(found) // 2:]


def assert_hog_is_named(rows, share=0.9):
    running = [row for row in rows if row["tid"] != row["pid"] and "state" not in row]
    assert sum("hog" in names(row) for row in running) > share * len(running) > 20 * share
    assert sum(not {"hog", "[missing]"} & set(names(row)) for row in running) < 0.1 * len(running)


@pytest.fixture(scope="module", params=KERNELS)
def guest(request):
    with booted(Image(request.param, has_python=True), "python") as guest:
        guest.has_bpf = request.param in WITH_BPF
        yield guest


@pytest.fixture(scope="module")
def rows(guest):
    if not guest.has_bpf:
        pytest.skip("sonde has no BPF programs for this CPU")
    recording = record(guest, "python", "--off-cpu -F 100 -m 32M /bin/python3 /t/in_guest.py")
    assert info(recording)["bpf"]["used"]
    return later_half(recording)


def test_a_thread_on_the_cpu_has_its_frames(rows):
    assert_hog_is_named(rows)


def test_so_it_has_without_privileges(guest):
    """An emulated reader takes so long that it often loses the CPU, and with it what it saw."""
    guest.run("su nobody -c 'cd; /opt/sonde/sonde record -e cpu-clock -F 50 /bin/python3 "
              "/t/in_guest.py'\ncp /tmp/nobody/perf.data nobody.data")
    assert_hog_is_named(later_half(guest.fetch("nobody.data")), share=0.1)


def test_a_wait_for_the_gil_has_its_frames_and_its_holder(rows):
    waits = [row for row in rows if row.get("for_gil") and row["tid"] == row["pid"]]
    assert sum("victim" in names(row) for row in waits) > 0.9 * len(waits) > 10
    assert any(frame["symbol"] == "hog" for row in waits for frame in row.get("holder_stack", []))
