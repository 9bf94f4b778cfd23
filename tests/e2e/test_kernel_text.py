"""The kernel as the oracle: its text of a record is sonde's text of that record."""

import lzma
import mmap
import re
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from print_formats import Catalog
from support import PROGRAMS, need_mount_namespace, need_root, run, samples, shared, unpacked
from tracedat import TraceDat

BTF = Path("/sys/kernel/btf/vmlinux")
LINE_START = re.compile(r"^ *.{1,16}-\d+ +\[(\d+)\] \S+ +\d+\.\d+: ", re.M)
FROM_JIFFIES = re.compile(r"( age=| chp_time (?!0))\d+")


def kernel_lines(text):
    """(cpu, "event: message") from the text of a `trace` file."""
    parts = LINE_START.split(text)[1:]
    return [(int(cpu), line.rstrip("\n")) for cpu, line in zip(parts[::2], parts[1::2])]


def failures(formats, **target):
    """The messages of those (system, text) that do not compile."""
    catalog = Catalog(**target)
    for system, text in formats:
        catalog.send("format", system, text)
    return [message for _, message in catalog.run() if message]


def test_this_kernels_formats_compile_and_print_as_it_does():
    need_root()
    if "tracefs" not in Path("/proc/filesystems").read_text() or not BTF.exists():
        pytest.skip("the kernel has no tracefs or no BTF")
    need_mount_namespace()
    run("unshare", "-m", "sh", PROGRAMS / "kernel_oracle.sh", sys.executable)

    parts = re.split(rb"\n?==> \./([^/]+)/[^/]+/format <==\n", Path("formats").read_bytes())[1:]
    formats = [(system.decode(), text) for system, text in zip(parts[::2], parts[1::2])]
    assert len(formats) > 500 and failures(formats, btf=BTF) == []

    by_system = defaultdict(list)
    for system, text in formats:
        by_system[system].append(text)
    rings = sorted(Path().glob("cpu*"), key=lambda path: int(path.name[3:]))
    TraceDat(formats=by_system, page_size=mmap.PAGESIZE, printk=Path("printk_formats").read_bytes(),
             kallsyms=Path("/proc/kallsyms").read_bytes(),
             buffers={"": [ring.read_bytes() for ring in rings]}).write("trace.dat")

    ours = sorted(samples("--btf", BTF, "trace.dat"), key=lambda row: row["cpu"])
    theirs = sorted(kernel_lines(Path("text").read_text(errors="backslashreplace")),
                    key=lambda line: line[0])
    assert len(ours) == len(theirs)
    wrong = {}
    for row, (_, line) in zip(ours, theirs):
        system, name = row["event"].split(":")
        text = row["text"] if system == "ftrace" else f"{name}: {row['text']}"
        if text.rstrip("\n") not in (line, FROM_JIFFIES.sub(r"\1?", line)):
            wrong[name] = (text, line)
    assert wrong == {}
    events = {row["event"] for row in ours}
    print(len(events), "event types in", len(ours), "records")
    if not any(event.startswith("ext4:") for event in events):
        pytest.skip(f"{len(events)} event types were equal; more need the test's folder on ext4")
    assert len(events) > 130


def test_the_formats_of_the_shared_recordings_compile():
    names = ["guest/*/*-g.data", "guest/**/*.dat.xz",
             "guest/*/*/reclaim-mglru.data", "corpus/**/*.dat.xz", "corpus/*/rec/perf.data",
             "corpus/*/rec/*tracepoint*", "corpus/*/rec/*raw*", "corpus/*/rec/probe*"]
    texts = set()
    for path in (path for name in names for path in shared("").glob(name)):
        # Formats stand as text at one end of a file, each after its size.
        data = lzma.open(path).read(2 << 20) if path.suffix == ".xz" else path.read_bytes()
        for found in re.finditer(rb"name: \w+\nID: ", data):
            size = data[found.start() - 8:found.start()]
            size = min(int.from_bytes(size, "little"), int.from_bytes(size, "big"))
            if found.start() + size <= len(data):
                texts.add(data[found.start():found.start() + size])
    assert len(texts) > 1000
    assert failures(("any", text) for text in texts) == []


@pytest.mark.parametrize("arch", ["x86_64", "riscv64", "arm64", "ppc64"])
def test_guests_pages_print_as_their_kernels_printed_them(arch):
    """Each line of the guest's text is made into a record again; two of them teach the array."""
    folder = shared("guest") / arch
    text = unpacked(folder / "kmem-g.kernel-text.xz").read_text()
    lines = [line.split(": ", 1)[1] for _, line in kernel_lines(text)]
    pages = {int(pfn, 16): int(page, 16) for page, pfn in re.findall(r"page=(\w+) pfn=(\w+)", text)}
    catalog = Catalog(order="big" if arch == "ppc64" else "little")
    for pfn in list(pages)[:2]:
        evidence = {"struct page * page": pages[pfn], "u64 pfn": pfn}
        catalog.send("learn", data=catalog.add('""', evidence))
    description = (folder / "mm_page_alloc.format").read_bytes()
    catalog.send("format", "kmem", description)
    for pfn in pages:
        catalog.send("print", data=bytes(8) + pfn.to_bytes(8, catalog.order) + bytes(24))
    printed = [text.split(" order=")[0] for _, text in catalog.run()[5:]]
    assert len(pages) > 10
    assert printed == [f"page={'?' if arch == 'ppc64' else f'{page:016x}'} pfn={pfn:#x}"
                       for pfn, page in pages.items()]

    def flags(messages):
        return {message.split("gfp_flags=")[1] for message in messages if "gfp_flags=" in message}

    recorded = [row["text"] for row in samples(folder / "kmem-g.data")]
    assert flags(lines) <= flags(recorded)
