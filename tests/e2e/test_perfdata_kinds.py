"""Every kind of perf.data opens and gives the counts that others found."""

import gzip
import json
import lzma
import re

import perfdata_files as files
import pytest
from perfdata_files import Builder, write
from support import (DATA, SHARED, corpus_manifest, folded, info, jsonl, need, need_perf_events,
                     perf, run, samples, shared, sonde, unpacked)

PIPE = DATA / "perfdata" / "ppc64-pipe.data"
FILE = DATA / "perfdata" / "riscv64-chain.data"
BUSY = ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"]


def manifest():
    if not SHARED.is_dir():
        return [None]
    return [row for row in corpus_manifest()
            if row["role"] == "recording" and re.search(r"(^|; )perf\.data", row["kind"])]


def perf_sample_count(path):
    counts = re.search(r"SAMPLE events: +(\d+)", perf("report", "--stats", "-i", path).stdout)
    return int(counts[1]) if counts else 0


@pytest.mark.parametrize("row", manifest(), ids=lambda row: row["path"] if row else "corpus")
def test_corpus_matches_its_manifest(row):
    path = shared("corpus") / row["path"]
    found = info(path)
    assert found["complete"]
    walked = re.search(r"not from a peer: (\d+)", row["notes"])
    if row["samples"] or walked:
        assert found["samples"] == int(row["samples"] or walked[1])
    else:
        assert found["samples"] > 0
    if row["period_sum"]:
        assert sum(event["period"] for event in found["events"]) == int(row["period_sum"])
    sonde("report", "--stdio", path)
    sonde("script", path, text=False)


@pytest.mark.parametrize("arch", ["x86_64", "arm64", "riscv64", "ppc64"])
def test_guest_files_have_the_samples_that_a_walk_finds(arch):
    paths = sorted(shared(f"guest/{arch}").glob("**/*.data")) + \
        sorted(shared(f"guest/{arch}").glob("**/*.data.xz"))
    assert paths
    for path in paths:
        found = info(path)
        assert found["complete"]
        assert found["byte_order"] == ("big" if arch == "ppc64" else "little")
        assert found["samples"] == len(files.sample_spans(unpacked(path).read_bytes()))


@pytest.mark.parametrize("path, symbol", [
    ("simpleperf/rec/perf_with_trace_offcpu.data", "RunFunction"),
    ("simpleperf/rec/runtest_two_functions_arm64_inlined.data", "__libc_init;main"),
    ("simpleperf/rec/perf_with_jit_symbol.data", "MainActivity$1.run;java.lang.Thread.sleep"),
    ("hiperf/rec/perfnew.data.xz", "SecOutputS"),
    ("hiperf/rec/dwarf.uncompress.data", "gic_handle_irq"),
])
def test_other_recorders_files_name_their_own_frames(path, symbol):
    assert any(symbol in stack for stack in folded(shared("corpus") / path))


@pytest.mark.parametrize("options", [[], ["-z"], ["--threads"], ["--threads", "-z"]], ids=" ".join)
def test_perfs_own_forms(options):
    need_perf_events()
    recorded = perf("record", "-B", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "5000", "-g",
                    *options, "-o", "made", *BUSY).stderr
    count = perf_sample_count("made")
    assert count > 0, recorded
    assert info("made")["complete"]
    times = [sample["time_ns"] for sample in samples("made")]
    assert len(times) == count and times == sorted(times)
    sonde("export", "--format", "perf.data", "-o", "copy", "made")
    assert perf_sample_count("copy") == count


def test_perfs_pipe_from_standard_input():
    need_perf_events()
    stream = perf("record", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "5000", "-o", "-", *BUSY,
                  text=False).stdout
    found = json.loads(sonde("info", "--json", "-", input=stream, text=False).stdout)
    assert found["samples"] == len(files.sample_spans(stream)) > 0
    assert found["complete"] and found["events"][0]["name"] == "cpu-clock:u"


@pytest.mark.parametrize("path", [FILE, PIPE], ids=["file", "pipe"])
@pytest.mark.parametrize("pack", [
    gzip.compress, lzma.compress, bytes,
    lambda content: run(need("zstd"), input=content, text=False).stdout,
], ids=["gz", "xz", "plain", "zst"])
def test_packed_files_and_standard_input(path, pack):
    packed, expected = pack(path.read_bytes()), info(path)["events"]
    assert info(write(packed))["events"] == expected
    piped = sonde("info", "--json", "-", input=packed, text=False).stdout
    assert json.loads(piped)["events"] == expected


@pytest.mark.parametrize("order, word", [("<", "Q"), (">", "Q"), (">", "I")])
@pytest.mark.parametrize("attr_size", [64, 144, 200])
def test_byte_orders_words_and_attr_sizes(order, word, attr_size):
    made = Builder(order, attr_size=attr_size)
    made.comm(1, "named")
    made.sample(2)
    found = info(write(made.file(word)))
    assert (found["arch"], found["complete"]) == ("x86_64", True)
    assert [(row["comm"], row["time_ns"], row["period"]) for row in samples()] == [("named", 2, 10)]


def test_unknown_records_and_features_are_skipped_and_counted():
    made = Builder()
    for time, kind in enumerate([30, 99, 99, 5000], 1):
        made.add(kind, bytes(24))
        made.sample(time)
    made.features[77] = b"from the future"
    found = info(write(made.file()))
    assert (found["samples"], found["complete"]) == (4, True)
    assert re.search(r"unknown type 99\D+2\b", sonde("info").stdout)


def test_a_note_of_a_later_version_is_skipped():
    made = Builder()
    made.add(files.NOTE, b"SONDNOTE" + made.pack("HHIII", 2, 4, 8, 0, 8) + b"\xff" * 8)
    made.sample(1)
    found = info(write(made.file()))
    assert (found["samples"], found["complete"]) == (1, True)


def test_without_trailers_other_records_keep_their_place():
    made = Builder(flags=0)
    made.comm(0, "first")
    made.sample(10)
    made.comm(0, "second")
    made.sample(20)
    assert [row["comm"] for row in samples(write(made.file()))] == ["first", "second"]


def test_a_loss_counts_once():
    made = Builder()
    made.sample(1)
    made.add_timed(files.LOST, made.pack("QQ", 0, 5), 2)
    made.add_timed(files.LOST_SAMPLES, made.pack("Q", 3), 3)
    made.add_timed(files.LOST_SAMPLES, made.pack("Q", 7), 0)
    made.add_timed(files.LOST_SAMPLES, made.pack("Q", 100), 0, misc=1 << 15)
    found = info(write(made.file()))
    assert (found["lost_records"], found["lost_samples"]) == (5, 3 + 2)
    assert [row.get("time_ns") for row in jsonl() if row["type"] == "gap"] == [2, 3, None]


def test_a_copy_has_nothing_that_an_older_perf_refuses():
    counters = 1 << 19
    made = Builder(fields=files.USUAL_FIELDS | files.CALLCHAIN | files.BRANCH_STACK, attr_size=144,
                   flags=files.SAMPLE_ID_ALL | 1 << 38, branch_type=counters | 8)
    branches = made.pack("5Q", 1, 0x111, 0x222, 0, 99)
    made.comm(1, "named")
    made.sample(2, chain=[files.USER_DEFERRED, 55], rest=branches)
    made.sample(3, chain=[files.USER_DEFERRED, 55], rest=branches)
    made.add_timed(files.DEFERRED_CHAIN, made.pack("4Q", 55, 2, 0xabc0, 0xdef0), 4)
    made.add(99, bytes(8))
    sonde("export", "--format", "perf.data", "-o", "copy", write(made.file()))
    text = perf("script", "-F", "ip,brstack", "-i", "copy").stdout
    assert re.findall(r"abc0|def0|0x111/0x222", text) == ["abc0", "def0", "0x111/0x222"] * 2


@pytest.mark.parametrize("path", [
    "linux-perf-data/rec/fibo.compressed2.pipe.data",
    "hotspot/rec/perf.data.PerfFormatLost",
    "linuxtools/rec/perf_2010.data",
    "quipper/rec/perf.data.piped.host-3.2.xz",
    "quipper/rec/perf.data.intel_pt-4.14",
    "simpleperf/rec/perf_with_tracepoint_event_dynamic_field.data",
    "hiperf/rec/dwarf.uncompress.data",
    "tracepoints-net/rec/perf.data",
    "../guest/ppc64/sched-g.data",
])
def test_perf_opens_a_copy(path):
    original = shared("corpus") / path
    sonde("export", "--format", "perf.data", "-o", "copy", original)
    before, after = info(original), info("copy")
    assert (after["events"], after["aux"]) == (before["events"], before["aux"])
    assert perf_sample_count("copy") == before["samples"]


def test_info_says_what_perf_says_of_a_header():
    path = shared("corpus/quipper/rec/perf.data.hybrid_topology")
    ours = sonde("info", "-v", path).stdout
    header = dict(re.findall(r"^# (\w[\w ]*) : (.*?) *$",
                             perf("report", "--header-only", "-i", path).stdout, re.MULTILINE))
    expected = [header[name] for name in ("hostname", "os release", "perf version", "cpudesc",
                                          "cpuid", "total memory", "cmdline")]
    expected += re.findall(r"sample_type: [A-Z_|]+", perf("evlist", "-v", "-i", path).stdout)
    expected += perf("evlist", "-i", path).stdout.split()
    expected += perf("buildid-list", "-i", path).stdout.splitlines()
    assert len(expected) == 15 and [text for text in expected if text not in ours] == []
