"""A cut, killed or damaged perf.data gives all that is whole in it, and says that it is not."""

import gzip
import json
import lzma
import random
import re
import struct

import perfdata_files as files
import pytest
from perfdata_files import Builder, patched, write
from support import DATA, SONDE, info, jsonl, need, perf, run, samples, sonde

FILE = (DATA / "perfdata" / "riscv64-chain.data").read_bytes()
PIPE = (DATA / "perfdata" / "ppc64-pipe.data").read_bytes()
TRACEPOINTS = (DATA / "perfdata" / "ppc64-kmem.data").read_bytes()
SPANS = files.sample_spans(FILE)
DATA_END = files.data_section(FILE)[1]


def salvaged(content):
    """The number of samples in a file that must be known to be incomplete."""
    found = info(write(content))
    assert not found["complete"]
    return found["samples"]


@pytest.mark.parametrize("content", [FILE, PIPE], ids=["file", "pipe"])
@pytest.mark.parametrize("into_record", [3, 8, 21])
def test_a_cut_file_gives_every_whole_sample(content, into_record):
    start, _ = files.sample_spans(content)[20]
    assert salvaged(content[:start + into_record]) == 20
    piped = sonde("info", "--json", "-", input=content[:start + into_record], text=False)
    assert json.loads(piped.stdout)["samples"] == 20


@pytest.mark.parametrize("size", [DATA_END, DATA_END + 40, DATA_END + 700, len(FILE) - 1])
def test_a_file_cut_after_its_records(size):
    assert salvaged(FILE[:size]) == len(SPANS)


def test_a_killed_recording_has_one_warning_and_a_strict_status():
    killed = patched(FILE, 48, bytes(8))[:SPANS[30][0] + 12]
    assert salvaged(killed) == 30
    assert sonde("report", "--stdio").stderr.count("unfinished") == 1
    assert [row["cause"] for row in jsonl() if row["type"] == "gap"] == ["damaged"]
    sonde("report", "--stdio", "--strict", status=3)


def test_the_first_records_of_a_killed_recording_are_no_feature_table():
    made = Builder()
    made.features.update({number: b"" for number in range(7, 12)})
    made.add(69, made.pack("Q", 4) + made.pack("Q", 1000) * 16, misc=0)
    made.sample(1)
    content = made.file()
    assert salvaged(patched(content, 48, bytes(8))[:files.data_section(content)[1]]) == 1


def test_perf_opens_the_repaired_copy():
    write(patched(FILE, 48, bytes(8))[:SPANS[30][0] + 12])
    sonde("export", "--format", "perf.data", "-o", "copy")
    assert info("copy")["complete"]
    assert len(perf("script", "-F", "time", "-i", "copy").stdout.split()) == 30


def test_perf_opens_the_copy_of_tracepoints_whose_formats_were_never_written():
    write(patched(TRACEPOINTS, 48, bytes(8))[:files.data_section(TRACEPOINTS)[1]])
    sonde("export", "--format", "perf.data", "-o", "copy")
    count = len(files.sample_spans(TRACEPOINTS))
    assert perf("script", "-i", "copy").stdout.count("the format was not recorded") == count
    assert [row["text"] for row in samples("copy")] == ["[the format was not recorded]"] * count


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress])
def test_a_cut_compressed_file(pack):
    assert salvaged(pack(PIPE)[:-4]) == len(files.sample_spans(PIPE))


def size_field(size):
    return struct.pack("<H", size)


@pytest.mark.parametrize("damage", [
    lambda start, end: patched(FILE, start, bytes(end - start)),
    lambda start, end: patched(FILE, start, b"\xff" * (end - start)),
    lambda start, end: patched(FILE, start + 6, size_field(0)),
    lambda start, end: patched(FILE, start + 6, size_field(end - start - 8)),
    lambda start, end: patched(FILE, start + 6, size_field(SPANS[14][0] - start)),
    lambda start, end: patched(FILE, start + 6, size_field(0xfff8)),
    lambda start, end: patched(FILE, start + 40, b"\x77"),
], ids=["zeroes", "ones", "no size", "too short", "swallows others", "too long", "chain length"])
def test_damage_costs_only_its_record(damage):
    times = [row["time_ns"] for row in samples(write(FILE))]
    assert salvaged(damage(*SPANS[10])) == len(SPANS) - 1
    rows = [row.get("cause", row["time_ns"]) for row in jsonl()]
    assert rows == times[:10] + ["damaged"] + times[11:]


def test_bytes_inserted_into_a_pipe():
    spans = files.sample_spans(PIPE)
    assert salvaged(PIPE[:spans[5][0]] + b"a stray line\n" + PIPE[spans[5][0]:]) == len(spans)


@pytest.mark.parametrize("offset, replacement", [
    (2, b"?"), (8, b"\x55"), (16, b"\x03"), (26, b"\xff"), (33, b"\x01"), (43, b"\x01"),
    (49, b"\x01"), (52, b"\x01"), (DATA_END + 20, b"\x01"),
], ids=["magic", "header size", "attr size", "attrs offset", "attrs size", "data offset",
        "small data size", "large data size", "feature table"])
def test_a_damaged_header_costs_no_sample(offset, replacement):
    assert salvaged(patched(FILE, offset, replacement)) == len(SPANS)
    assert info()["arch"] == "riscv64"


def zstd_frame(content):
    return run(need("zstd"), "--check", input=content, text=False).stdout


def test_damaged_compressed_data_costs_only_its_frame():
    made = Builder()
    for time in range(1, 31):
        made.sample(time)
    frames = [zstd_frame(b"".join(made.records[first:first + 10])) for first in (0, 10, 20)]
    frames[1] = patched(frames[1], 4, b"\xff" * 8)
    made.records = []
    for frame in frames:
        made.add(81, frame[:20], misc=0)
        made.add(81, frame[20:], misc=0)
    assert salvaged(made.file()) == 20
    assert [row["time_ns"] for row in samples()] == [*range(1, 11), *range(21, 31)]


def test_a_file_cut_within_a_compressed_record():
    made = Builder()
    for time in range(1, 21):
        made.sample(time)
    first, second = (zstd_frame(b"".join(made.records[at:at + 10])) for at in (0, 10))
    made.records = []
    made.add(81, first + second, misc=0)
    assert salvaged(made.pipe()[:-len(second) + 5]) == 10


def test_unpacking_has_a_limit():
    """The second zstd frame is hardware trace, in which four bytes unpack to 128 KB."""
    made = Builder()
    made.sample(1)
    made.add(71, made.pack("Q32x", 1 << 30))
    endless = b"\x28\xb5\x2f\xfd\x00\x50" + ((1 << 20 | 2).to_bytes(4, "little")) * 1000
    assert salvaged(zstd_frame(made.pipe()) + endless) == 1
    assert "limit" in sonde("info").stdout


@pytest.mark.parametrize("content, says", [
    (b"", "is empty"),
    (b"PERFILE2", "cut short"),
    (FILE[:60], "cut short"),
    (FILE[:130], "which events"),
    (PIPE[:16], "which events"),
    (b"ls  4077 [001] 88.303091:  250000 cpu-clock:  401136 leaf+0x6 (/bin/ls)\n", "perf script"),
    (b"ls 4077 88.303091: 250000 cycles: \n\t    401136 leaf+0x6 (/bin/ls)\n\n", "perf script"),
    (b"# Total Lost Samples: 0\n", "perf report"),
    (b"# tracer: nop\n#\n", "ftrace"),
    (b"ls;main;leaf 3\n", "folded"),
    (b"\x7fELF" + bytes(60), "program"),
    (gzip.compress(b"hello\n"), "neither"),
    (gzip.compress(FILE)[:14], "cut short"),
    (bytes(range(256)), "neither"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_is_no_recording_gets_one_line(content, says):
    message = sonde("report", "--stdio", "-i", write(content), status=1).stderr
    assert says in message and "perf.data" in message and message.count("\n") == 1


@pytest.mark.parametrize("name", ["FILE", "PIPE", "TRACEPOINTS"])
def test_changed_bytes_never_crash_a_command(name):
    content, dice = globals()[name], random.Random(name)
    commands = [["info"], ["report", "--stdio"], ["script"], ["script", "--format", "jsonl"],
                ["export", "--format", "perf.data", "-o", "copy"]]
    opened = 0
    for trial in range(40):
        mutant = bytearray(content)
        reach = 400 if trial % 4 == 0 else len(mutant)
        for _ in range(8):
            mutant[dice.randrange(reach)] = dice.randrange(256)
        result = run(SONDE, *commands[trial % len(commands)], write(mutant), status=None)
        assert result.returncode in (0, 1), f"trial {trial}: {result.stderr}"
        assert not re.search("[\0-\x08\x0b-\x1f]", result.stdout + result.stderr)
        opened += result.returncode == 0
    assert opened > 30
