"""--off-cpu in the kernel, with each guest's verifier and scheduler."""

import pytest
from guests.image import WITH_BPF, Image
from guests.machine import booted
from guests.results import record
from support import info, samples
from waits import Player, assert_is_schedstats, names, rows_of


@pytest.fixture(scope="module", params=WITH_BPF)
def guest(request):
    with booted(Image(request.param), "waits") as guest:
        yield guest


@pytest.fixture(scope="module", params=["", "-a"])
def rally(guest, request):
    file = f"rally{request.param}.data"
    player = Player(guest.run(f"sonde record --off-cpu {request.param} -F 100 -m 32M -o {file} "
                              "taskset 1 /t/rally 1000 200").stdout)
    recording = guest.fetch(file)
    assert info(recording)["bpf"]["used"] and info(recording)["lost_records"] == 0
    return player, rows_of(player.pid, recording)


def test_the_times_are_schedstats(rally):
    assert_is_schedstats(*rally, lambda value, by: pytest.approx(value, abs=2 * by))


def test_a_sleep_has_its_stack_and_its_waker(rally):
    player, rows = rally
    sleeps = [row for row in rows if row.get("state") == "asleep"]
    assert player.partner in {row.get("waker_tid") for row in sleeps if "by_first" in names(row)}
    rest = max((row for row in sleeps if "rest" in names(row)), key=lambda row: row["period"])
    assert rest["duration_ns"] > 199e6 and rest["woken_by_interrupt"]


def test_short_waits_are_added_up(rally):
    player, rows = rally
    sums = [row for row in rows if "short_waits" in row]
    if not sums and player.life / player.switches > 500_000:
        pytest.skip("the emulator is too slow for a burst")
    assert any(row["short_waits"] > 1 and "main" in names(row) for row in sums)


def test_a_cgroup_has_only_its_own_waits(guest):
    """The verifier sees this part of the programs only with -G."""
    guest.run("""mkdir /groups; mount -t cgroup2 none /groups; mkdir /groups/ours
                 echo +pids >/groups/cgroup.subtree_control""")
    recording = record(guest, "ours", "--off-cpu -G /groups/ours sh -c "
                       "'usleep 9000; echo $$ >/groups/ours/cgroup.procs; exec /t/rally 1 200'")
    rows = samples(recording)
    assert len({row["tid"] for row in rows}) == 2
    assert any("rest" in names(row) and "woken_by_interrupt" in row for row in rows)
