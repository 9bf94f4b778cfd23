"""The frames of JavaScript on arm64, with Debian's Node in a root of its own."""

import os
import shutil

import pytest
from guests.image import Image
from guests.machine import booted
from javascript_stacks import CASES, KNOWN, TIERS, assert_known_calls
from support import samples

from cross.debian import Archive

QUICK_CASES = [case for case in CASES if case != "workers"]


@pytest.fixture(scope="module", params=["arm64"])
def guest(request):
    with booted(Image(request.param), "node") as guest:
        yield guest


@pytest.fixture(scope="module")
def node(guest):
    root, files = guest.folder / "nodejs", guest.folder.parent / "nodejs"
    if not files.exists():
        archive = Archive("trixie", guest.arch, guest.folder.parent)
        archive.unpack(archive.with_dependencies(["nodejs"]), files)
    shutil.copytree(files, root, symlinks=True, copy_function=os.link)
    shutil.copy(KNOWN, root)
    guest.run("cd /host/nodejs; mkdir -p proc; mount -t proc proc proc")
    return "chroot /host/nodejs /usr/bin/node"


@pytest.mark.parametrize("tier, way", [("ignition", "--no-bpf"), ("sparkplug", ""),
                                       ("turbofan", "--no-bpf")])
def test_stacks_are_true_within_calls_and_returns(guest, node, tier, way):
    guest.run(f"""ROUNDS=3 {node} {" ".join(TIERS[tier])} /{KNOWN.name} \
                  $(yes {" ".join(QUICK_CASES)} | head -300) >out &
              echo $! >pid
              until [ $(wc -l <out) -gt {3 * len(QUICK_CASES)} ]; do kill -0 $!; sleep 1; done""")
    # The recorder is to catch up with its first samples before everything slows down.
    since = float(guest.run(f"""
        sonde record {way} -e cpu-clock:u -F 200 -o {tier}.data -p $(cat pid) &
        echo $! >recorder
        until [ -e {tier}.data ] && [ $(wc -c <{tier}.data) -gt 300000 ]
        do kill -0 $!; sleep 1; done
        cut -d' ' -f1 /proc/uptime""").stdout)
    with guest.single_stepping():
        guest.run("sleep 15")
    guest.run(f"""kill $(cat recorder)
              while kill -0 $(cat recorder); do sleep 1; done
              kill -9 $(cat pid); mv out /host/{tier}.out""")
    recording = guest.fetch(f"{tier}.data")
    rows = [row for row in samples("-i", recording) if row["time_ns"] > since * 1e9]
    assert_known_calls(recording.with_suffix(".out").read_text(), rows)
