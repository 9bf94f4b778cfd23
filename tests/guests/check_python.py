"""Python's frames and the GIL, with each guest's verifier, thread pointer and registers."""

import pytest
from guests.image import WITH_BPF, Image
from guests.machine import booted
from guests.results import record
from support import info, samples
from waits import names


@pytest.fixture(scope="module", params=WITH_BPF)
def rows(request):
    """The later half of a recording: tables take seconds under emulation."""
    with booted(Image(request.param, has_python=True), "python") as guest:
        recording = record(guest, "python", "--off-cpu -F 100 -m 32M /bin/python3 /t/in_guest.py")
    assert info(recording)["bpf"]["used"]
    found = samples(recording)
    return found[len(found) // 2:]


def test_a_thread_on_the_cpu_has_its_frames(rows):
    running = [row for row in rows if row["tid"] != row["pid"] and "state" not in row]
    assert sum("hog" in names(row) for row in running) > 0.9 * len(running) > 20


def test_a_wait_for_the_gil_has_its_frames_and_its_holder(rows):
    waits = [row for row in rows if row.get("for_gil") and row["tid"] == row["pid"]]
    assert sum("victim" in names(row) for row in waits) > 0.9 * len(waits) > 10
    assert any(frame["symbol"] == "hog" for row in waits for frame in row.get("holder_stack", []))
