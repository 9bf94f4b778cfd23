"""CPU and runnable time against the accounts of another kernel, and of the whole system."""

import pytest
from guests.image import Image
from guests.machine import booted
from support import folded


@pytest.fixture(scope="module", params=["x86_64"])
def guest(request):
    with booted(Image(request.param), "accounts") as guest:
        yield guest


@pytest.mark.parametrize("target, ways", [("", "tkps"), ("-a -F 50", "kksskk")])
def test_a_profile_adds_up_to_rusage(guest, target, ways):
    """An emulated audit of all tasks is too slow to come round, so with -a no tick may be late."""
    output = guest.run(f"sonde record {target} -o cpu.data /t/load {ways}").stdout
    in_steady, _, whole = map(int, output.split())
    stacks = folded("--weight", "period", "--comms", "load,tiny", guest.fetch("cpu.data"))
    total = sum(stacks.values())
    assert total / 1000 == pytest.approx(whole, rel=0.1 if target else 0.05)
    assert sum(ns for stack, ns in stacks.items() if "steady" in stack) / total < (
        in_steady / whole + 0.05)


@pytest.mark.parametrize("target", ["", "-a"])
def test_runnable_time_is_schedstats(guest, target):
    """The scheduler counts a switch as the next thread's CPU time. sonde makes up for 50 us of
    that, and an emulated one takes ten times as long."""
    output = guest.run(f"""taskset 1 sh -c 'while :; do :; done' &
        (while echo; do usleep 8000; done) |
            sonde record {target} --off-cpu -o wall.data taskset 1 /t/starved
        kill $!""").stdout
    recording = guest.fetch("wall.data")
    assert len(output.splitlines()) == 2
    for _, tid, _, running, waiting in map(str.split, output.splitlines()):
        stacks = folded("--tid", tid, recording)
        runnable = sum(us for stack, us in stacks.items() if stack.endswith("[runnable]"))
        assert 0.9 * int(waiting) - 3000 < runnable < 1.1 * int(waiting) + int(running)
