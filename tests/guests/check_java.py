"""The frames of Java on arm64, with Debian's JVMs in a root of their own."""

import os
import shutil

import pytest
from guests.image import Image
from guests.machine import booted
from guests.results import record
from java_stacks import assert_true_and_whole, compile_shop, java_rows, within

from cross.debian import Archive

SUITES = {17: "bookworm", 21: "trixie", 25: "trixie"}
LIBRARIES = ["libc6", "libgcc-s1", "libstdc++6", "zlib1g"]
FLAGS = "-XX:+UseG1GC -Xbatch " + " ".join(f"'-XX:CompileCommand={command}'" for command in (
    "quiet", "compileonly,com.shop.*::*", "exclude,*Book::*", "dontinline,*::step"))


@pytest.fixture(scope="module", params=["arm64"])
def guest(request):
    with booted(Image(request.param), "java") as guest:
        yield guest


@pytest.fixture(scope="module", params=SUITES)
def java(request, guest):
    release = request.param
    root, files = guest.folder / f"jre{release}", guest.folder.parent / f"jre{release}"
    if not files.exists():
        Archive(SUITES[release], guest.arch, guest.folder.parent).unpack(
            [f"openjdk-{release}-jre-headless", *LIBRARIES], files)
    shutil.copytree(files, root, symlinks=True, copy_function=os.link)
    compile_shop(root / "classes")
    guest.run(f"cd /host/{root.name}; mkdir -p proc; mount -t proc proc proc")
    return f"chroot /host/{root.name} /usr/lib/jvm/java-{release}-openjdk-arm64/bin/java"


def test_stacks_are_true_and_whole(guest, java):
    """A JVM takes a minute to warm up here, so one plays all the scenes."""
    guest.run(f"""{java} {FLAGS} -cp /classes com.shop.Shop medley 9999999 >out &
              echo $! >pid
              until grep -q warm out; do kill -0 $!; sleep 1; done""")
    with guest.single_stepping():
        recording = record(guest, java.split()[1].removeprefix("/host/"),
                           "--no-bpf -e cpu-clock:u -F 200 -p $(cat pid) -- sleep 30")
    guest.run("kill -9 $(cat pid); rm out")
    rows = java_rows(recording)
    assert_true_and_whole(rows)
    for method in ("Shop.step", "Shop$Book.price", "Shop.copy", "Shop.fail"):
        assert within(method, rows), method
