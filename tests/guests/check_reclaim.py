"""Real page reclaim in a small guest, held against the kernel's own counters."""

import re
from collections import Counter

import pytest
from guests.image import Image
from guests.machine import booted
from guests.results import assert_host_agrees, record
from spans import rows
from support import info, sonde

# Swapped memory and a disk's cached pages. The counters are read while kswapd is at rest.
PRESSURE = """cat /proc/vmstat >before
    for i in 1 2 3; do dd if=/dev/zero of=/dev/null bs=64M count=1 & done
    cat /dev/vdb >/dev/null; wait; sleep 3
    cat /proc/vmstat >after"""


@pytest.fixture(scope="module", params=["x86_64"])
def guest(request):
    with booted(Image(request.param), "reclaim", megabytes=256, disk_megabytes=[512, 200]) as guest:
        guest.run("mkswap /dev/vda; swapon /dev/vda; mount -t cgroup2 none /sys/fs/cgroup")
        yield guest


def vmstat(guest, name):
    return Counter({name: int(value) for name, value in
                    map(str.split, guest.run(f"cat {name}").stdout.splitlines())})


@pytest.mark.parametrize("lru", ["classic", "multigen"])
def test_spans_add_up_to_vmstat(guest, lru):
    guest.run(f"echo {'n' if lru == 'classic' else 'y'} >/sys/kernel/mm/lru_gen/enabled")
    recording = record(guest, lru, f"-a sh -c '{PRESSURE}'", command="reclaim record")
    growth = vmstat(guest, "after") - vmstat(guest, "before")
    spans = rows("reclaim", "report", recording)

    def total(column, *kinds):
        return sum(int(span[column]) for span in spans if span["kind"] in kinds)

    stalls = [span for span in spans if span["kind"] == "direct"]
    assert info(recording)["lost_records"] == 0 and growth["oom_kill"] == 0
    assert {span["status"] for span in spans} == {"ok"}
    assert len(stalls) == sum(n for name, n in growth.items() if name.startswith("allocstall")) > 0
    assert {span["cgroup"] for span in stalls} == {"/"}
    assert total("nr_written", "direct", "kswapd") == growth["nr_vmscan_write"] > 0
    for kind in "direct", "kswapd":
        assert total("nr_reclaimed_lru", kind) == growth[f"pgsteal_{kind}"]
        # The multi-generational LRU's events also count the pages that it only sorted.
        assert lru != "classic" or total("nr_scanned", kind) == growth[f"pgscan_{kind}"]
    for pages in "anon", "file":
        assert total(f"nr_reclaimed_{pages}", "direct", "kswapd") == growth[f"pgsteal_{pages}"] > 0
    assert_host_agrees(guest, recording,
                       ["reclaim report --format csv", "reclaim report --summary"])


def test_the_sleep_of_memory_high_is_unexplained(guest):
    """Without swap nothing can be reclaimed, so the kernel makes the task sleep."""
    guest.run("""cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; mkdir high
        echo 16M >high/memory.high; echo 0 >high/memory.swap.max""")
    recording = record(guest, "high", "sh -c 'echo $$ >/sys/fs/cgroup/high/cgroup.procs; "
                       "exec dd if=/dev/zero of=/dev/null bs=18M count=1'", "reclaim record")
    counted = int(re.search(r"total=(\d+)",
                            guest.run("cat /sys/fs/cgroup/high/memory.pressure").stdout)[1]) / 1000
    summary = sonde("reclaim", "report", "--summary", recording).stdout
    stalled, in_spans, unexplained = map(float, re.search(r"(\S+) +(\S+) +(\S+) +/high",
                                                          summary).groups())
    assert stalled == counted
    assert f"Latency: total {in_spans:.3f} ms" in summary
    assert unexplained == pytest.approx(counted - in_spans, abs=.002) and unexplained > 0
