"""Names in the kernel and its modules: kallsyms, vmlinux, .ko files and random load addresses."""

import lzma
import os
from pathlib import Path

import pytest
from support import run
from symbol_tools import build_id, functions, names, symbolize

KERNEL = "[kernel.kallsyms]"
TEXT, MODULE, MOVED = 0xffffffff81000000, 0xffffffffc0000000, 0x200000
KALLSYMS = f"""0000000000000000 A fixed_percpu_data
{MODULE + 0x40:x} t pcm_close\t[snd_pcm]
{MODULE:x} t pcm_open\t[snd_pcm]
{TEXT:x} T _text
{TEXT + 0x100:x} T .schedule
{TEXT + 0x100:x} t __schedule_alias
{TEXT + 0x110:x} t $x
{TEXT + 0x200:x} T _etext
{TEXT + 0x9000:x} D jiffies
"""
SOURCE = """
    volatile int sink;
    static inline __attribute__((always_inline)) void inner(void) { sink++; }
    void _text(void) { sink = 1; }
    void work(void) { inner(); }
"""


@pytest.mark.parametrize("encode", [
    str.encode, lambda text: lzma.compress(text.encode(), preset=0),
    lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    lambda text: text.replace("ffffffff", " 0xFFFFFFFF").rstrip().encode()])
def test_kallsyms(encode):
    Path("list").write_bytes(encode(KALLSYMS))
    places = [0x10, TEXT - 1, TEXT + 0x100, TEXT + 0x1ff, TEXT + 0x300, TEXT + 0x9000,
              MODULE + 0x41, MODULE + 0x5000]
    assert names(KERNEL, places, kallsyms="list") == \
        [None, None, "schedule", "schedule", None, "jiffies", "pcm_close", None]


def test_the_mark_of_a_section_names_only_its_own_address():
    """As without CONFIG_KALLSYMS_ALL, where the kernel too prints such an address as a number."""
    marks = f"{TEXT + 0x1000:x} D __start_rodata\n{TEXT + 0x8000:x} R __stop___ex_table\n"
    Path("list").write_text(KALLSYMS + marks)
    assert names(KERNEL, [TEXT + 0x1000, TEXT + 0x1001, TEXT + 0x8800, TEXT + 0x9004],
                 kallsyms="list") == ["__start_rodata", None, None, "jiffies"]


def test_kallsyms_of_another_boot_serves_only_the_kernel_proper():
    Path("list").write_text(KALLSYMS)
    assert names(KERNEL, [TEXT + MOVED + 0x100, MODULE, MODULE + MOVED], kallsyms="list",
                 text=TEXT + MOVED) == ["schedule", None, None]
    module = {"kallsyms": "list", "module": MODULE}
    assert names("/lib/snd-pcm.ko.xz", [MODULE], text=TEXT, **module) == ["pcm_open"]
    assert names("/lib/snd-pcm.ko.xz", [MODULE], text=TEXT + MOVED, **module) == [None]
    assert names("[ext4]", [MODULE], text=TEXT, **module) == [None]


def test_problems_are_named():
    Path("zeroes").write_text("0000000000000000 T _text\n0000000000000000 T schedule\n")
    Path("list").write_text(KALLSYMS)
    for settings, words in [({"kallsyms": "zeroes"}, "kptr_restrict"),
                            ({"kallsyms": "absent"}, "cannot be read"),
                            ({"kallsyms": "list", "text": TEXT + 8}, "another build"),
                            ({"id": "ab" * 20, "text": TEXT}, "not the kernel that runs here")]:
        rows, problem = symbolize(KERNEL, [TEXT + 0x100], **settings)
        assert rows == [[[None, None, 0]]] and words in problem


def test_running_kernel_cold_and_cached():
    rows = (line.split() for line in open("/proc/kallsyms"))
    listed = {row[2]: int(row[0], 16) for row in rows if row[2] in ("_text", "schedule")}
    if not listed.get("_text"):
        pytest.skip("kernel addresses are hidden")
    settings = {"release": os.uname().release, "text": listed["_text"] - MOVED}
    place = [listed["schedule"] + 1 - MOVED]
    assert names(KERNEL, place, **settings) == ["schedule"]
    cached, = Path("cache/sonde").iterdir()
    contents, inode = cached.read_bytes(), cached.stat().st_ino
    assert names(KERNEL, place, **settings) == ["schedule"]
    assert cached.stat().st_ino == inode, "a whole entry is used, not made again"
    for damaged in (contents.replace(b"\0schedule\0", b"\0SCHEDULE\0"), contents[:1000]):
        cached.write_bytes(damaged)
        assert names(KERNEL, place, **settings) == ["schedule"]
        assert cached.read_bytes() == contents


def test_vmlinux_is_relocated_and_has_inlines():
    Path("kernel.c").write_text(SOURCE)
    run("gcc", "-O2", "-g", "-nostdlib", "-static", "-Wl,--build-id,-e,work", "kernel.c", "-o", "k")
    symbols = functions("k")
    place = [symbols["work"][0] - symbols["_text"][0] + TEXT]
    rows, problem = symbolize(KERNEL, place, vmlinux="k", text=TEXT, id=build_id("k"), detail=3)
    assert [(name, line) for name, _, line in rows[0]] == [("inner", 3), ("work", 5)]
    assert problem is None
    assert symbolize(KERNEL, place, vmlinux="k", text=TEXT, id="ab" * 20) == \
        ([[[None, None, 0]]], "is another build than the recorded one")


def test_compressed_module_file():
    Path("module.c").write_text(SOURCE)
    run("gcc", "-O2", "-g", "-nostdlib", "-r", "-Wl,--build-id", "module.c", "-o", "m.ko")
    Path("m.ko.xz").write_bytes(lzma.compress(Path("m.ko").read_bytes(), preset=0))
    place = [MODULE + functions("m.ko")["work"][0]]
    rows, _ = symbolize(Path("m.ko.xz"), place, module=MODULE, id=build_id("m.ko"), detail=3)
    assert [(name, line) for name, _, line in rows[0]] == [("inner", 3), ("work", 5)]
    assert names(Path("m.ko.xz"), place, module=MODULE, id="ab" * 20) == [None]
