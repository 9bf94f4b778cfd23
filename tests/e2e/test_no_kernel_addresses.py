"""What is made to be shared holds no run-time kernel address, in any notation."""

import gzip
import re
from pathlib import Path

import perfdata_files as files
import pytest
from aux_files import LAP, Laps, need_decoder, written
from exports import PerfettoTrace, export, fields
from sketch_events import EventSketch
from spans import DIRECT, Trace
from support import DATA, folded, samples, sonde
from tracedat import event_format

FORMATS = ["folded", "svg", "pprof", "firefox", "perfetto"]
KSYMBOL, GUEST_KERNEL, BREAKPOINT = 17, 4, 5
LAYOUTS = {  # the kernel's text, a module, generated code and data
    "x86_64": (0xffffffffbe200000, 0xffffffffc0a31000, 0xffffffffc0012340, 0xffff8f2d41c7e600),
    "ppc64": (0xc000000002200000, 0xc00800000a310000, 0xc008000000123400, 0xc0000003f1c7e600),
    "armv7l": (0xc0208000, 0xbf031000, 0xbf512340, 0xe1c7e600),
    "i686": (0x81200000, 0xf8a31000, 0xf8012340, 0x91274600)}


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def assert_lacks(addresses, *paths):
    for path in paths:
        content = Path(path).read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        assert not [(path, hex(at)) for address in addresses for at in (address - 1, address)
                    for form in (varint(at), b"%x" % at, b"%d" % at) if form in content]


def all_outputs(*arguments):
    sonde("report", "--html", "out.html", *arguments)
    return ["out.html", *(export(format, *arguments) for format in FORMATS)]


def kernel_recording(arch, text, module, generated, data, tells_start=True):
    """Samples in each kind of kernel code, all without symbols but one BPF program."""
    made = files.Builder(fields=files.USUAL_FIELDS | files.ADDR | files.CALLCHAIN)
    made.features[files.ARCH] = made.string(arch)
    for start, size, offset, path in [(text, 1 << 24, text, b"[kernel.kallsyms]_text"),
                                      (module, 1 << 16, 0, b"[ext4]")] * tells_start:
        made.add_timed(files.MMAP, made.pack("iIQQQ32s", -1, 0, start, size, offset, path), 1, 1)
    made.add_timed(KSYMBOL, made.pack("QIHH16s", generated, 64, 1, 0, b"bpf_prog_filter"), 2, 1)
    hits = [(1, text + 0x1230), (1, text + 0x4560), (1, module + 0x780), (1, generated + 8),
            (1, generated + 0x1000), (GUEST_KERNEL, text + 0x9990), (2, text + 0xaaa0)]
    for time, (mode, ip) in enumerate(hits, 10):
        made.add(files.SAMPLE, made.pack("QIIQQQQ", ip, 7, 7, time, data, 10, 0), misc=mode)
    Path("perf.data").write_bytes(made.file())
    return [ip for _, ip in hits] + [text, module, generated, data]


@pytest.mark.parametrize("tells_start", [True, False])
@pytest.mark.parametrize("arch", LAYOUTS)
def test_frames_lose_their_addresses_and_stay_distinct(arch, tells_start):
    addresses = kernel_recording(arch, *LAYOUTS[arch], tells_start)
    assert_lacks(addresses, *all_outputs())
    assert_lacks(addresses, export("folded", "--sort", "daddr,caller"))
    leaves = {stack.split(";")[-1].removesuffix("_[k]") for stack in folded()}
    assert len(leaves) == 7
    assert {leaf for leaf in leaves if not re.fullmatch(r"\[kernel#\d]", leaf)} == {
        "bpf_prog_filter",
        *["[kernel.kallsyms]+0x1230", "[kernel.kallsyms]+0x4560", "[ext4]+0x780"] * tells_start}


def test_pprof_has_offsets_in_the_text_and_none_that_tells_where_that_is():
    kernel_recording("x86_64", *LAYOUTS["x86_64"])
    profile = fields(gzip.decompress(export("pprof").read_bytes()))
    assert {address for location in profile[4] for address in fields(location)[3]} - {0} \
        == {0x1230, 0x4560, 0x780}


def test_the_owner_s_views_keep_them():
    address = kernel_recording("x86_64", *LAYOUTS["x86_64"])[0]
    for command in ["script"], ["report", "--stdio"], ["script", export("perf.data")]:
        assert f"{address:x}" in sonde(*command).stdout


@pytest.mark.parametrize("name", ["x86_64-tracepoint", "arm64-shapes", "ppc64le-shapes"])
def test_real_recordings(name):
    path = DATA / "recorded" / f"{name}.data.xz"
    words = {word for row in samples(path)
             for word in [frame["ip"] for frame in row["stack"]]
             + re.findall(r"page=(\w+)", row.get("text", ""))}
    addresses = sorted(address for word in words if (address := int(word, 16)) >> 63)
    assert len(addresses) > 10
    assert_lacks(addresses[:40] + addresses[-40:], *all_outputs(path))


@pytest.mark.parametrize("arch", LAYOUTS)
def test_pointers_in_the_messages_of_a_trace_dat(arch):
    text, _, _, data = LAYOUTS[arch]
    word = 8 if text >> 32 else 4
    trace = Trace({"demo:alloc": "unsigned long site, void * ptr, long error"}, word_size=word)
    trace.file.kallsyms = "".join(f"{text + 0x100 * at:x} T {name}\n"
                                  for at, name in enumerate(["_text", "caller", "_etext"]))
    layout = [(f"unsigned long {name}", 8 + word * at, word)
              for at, name in enumerate(["site", "ptr", "error"])]
    trace.file.formats["demo"] = [event_format(
        "alloc", 100, layout, '"%pS site=%lx ptr=%p 0x%08lX (%lu) %s error=%lx", REC->site, '
        'REC->site, REC->ptr, REC->ptr, REC->ptr, (char *)REC->ptr, REC->error')]
    for time, pointer in enumerate([data, data + 64, data], 1):
        trace.add(time, "alloc", site=text + 0x110, ptr=pointer, error=2**(8 * word) - 12)
    path = trace.write()
    marks = [mark for mark in PerfettoTrace(export("perfetto", path)).marks
             if mark[3] == "demo:alloc"]
    assert [mark[4]["text"] for mark in marks] == [
        f"caller+0x10/0x100 site=[kernel.kallsyms]+0x110 ptr={name} {name} ({name}) ?@{name} "
        f"error={2**(8 * word) - 12:x}" for name in ["[kernel#1]", "[kernel#2]", "[kernel#1]"]]
    for key in "trace", "ptr", "site":
        assert_lacks([data, data + 64, text + 0x110],
                     *(export(format, "--sort", key, path) for format in ["folded", "svg"]))


def test_reclaim_spans_with_unnamed_shrinkers_and_stacks():
    text, _, shrinker, _ = LAYOUTS["x86_64"]
    trace = Trace({**DIRECT,
                   "vmscan:mm_shrink_slab_start": "void * shrink",
                   "vmscan:mm_shrink_slab_end": "void * shrink",
                   "ftrace:kernel_stack": "long size, unsigned long caller"})
    trace.file.formats["ftrace"] = [event_format(
        "kernel_stack", 104, [("int size", 8, 4), ("unsigned long caller[8]", 16, 64)], '""')]
    trace.add(1, "direct_reclaim_begin").add(2, "kernel_stack", size=1, caller=text + 0x1230)
    trace.add(3, "shrink_slab_start", shrink=shrinker).add(4, "shrink_slab_end", shrink=shrinker)
    path = trace.add(5, "direct_reclaim_end").write()
    rows = sonde("reclaim", "report", "--format", "csv", path).stdout
    assert f"{text + 0x1230:x}" in rows and str(shrinker) in rows
    sonde("reclaim", "report", "--html", "reclaim.html", path)
    assert_lacks([text + 0x1230, shrinker], "reclaim.html", *all_outputs(path))


def test_the_gap_where_hardware_trace_lacks_the_kernel_s_code():
    need_decoder("OpenCSD")
    address = 0xffffd3a1c0123450
    path = written(LAP, Laps.start(address) + Laps.TAKEN)
    assert f"{address:x}" in sonde("script", "--format", "jsonl", path).stdout
    assert_lacks([address], *all_outputs(path))


def test_the_name_of_a_breakpoint():
    data = LAYOUTS["x86_64"][3]
    name = f"mem:{data:#x}:w"
    arguments = EventSketch((name, BREAKPOINT, 0)).start().hit("main", 30).save()
    sonde("diff", "--svg", "diff.svg", "perf.data", "perf.data")
    assert_lacks([data], "diff.svg", *all_outputs(*arguments))
    assert list(folded("--sort", "event", "--event", name, *arguments)) \
        == ["mem:[kernel#1]:w;main_[j]"]
