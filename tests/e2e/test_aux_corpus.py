"""Real hardware trace from the corpus, against the counts of its manifest and against perf."""

import ctypes.util
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from aux_files import (COLLISION, PARTIAL, RAW, Snapshot, fragments, gaps, need_decoder, total,
                       with_opencsd)
from support import corpus_manifest, info, jsonl, perf, samples, shared, sonde, unpacked

pytestmark = with_opencsd
NEED_A_NEWER_OPENCSD = {"ete-ite-instr", "feat_cmpbr", "pauth_lr", "texit-poe2"}


def etm_file(name):
    return unpacked(shared("corpus/simpleperf/rec/etm") / name)


def causes(listed):
    return Counter(gap["cause"] for gap in gaps(listed))


def wrapped(name, buffer="ETB_1", version=1):
    snapshot = Snapshot(shared("corpus"), name)
    recording = snapshot.recording(buffer, version)
    recording.fragment(*snapshot.buffer(buffer))
    return recording.write()


def test_every_snapshot_gives_the_counts_of_the_manifest():
    if ctypes.CDLL(ctypes.util.find_library("opencsd_c_api")).ocsd_get_version() >= 0x10400:
        pytest.skip("the manifest's counts are those of OpenCSD 1.3, and this one is newer")
    checked = 0
    for row in (row for row in corpus_manifest() if row["role"] == "snapshot"):
        name = row["path"].split("/")[2]
        snapshot = Snapshot(shared("corpus"), name)
        for buffer, counts in (part.split(": ") for part in row["opencsd"].split("; ")):
            expected = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", counts)}
            recording = snapshot.recording(buffer)
            recording.fragment(*snapshot.buffer(buffer))
            listed = fragments(recording.write(), *["--vmlinux", "vmlinux"] * (name == "juno_r1_1"))
            assert (name, total(listed, "ranges"), total(listed, "instructions")) == \
                (name, expected["ranges"], expected["instructions"])
            assert bool(causes(listed)["missing_code"]) == bool(expected["no_memory"]), name
            if name in NEED_A_NEWER_OPENCSD:
                assert causes(listed)["decode_error"], name
            elif snapshot.buffer(buffer)[1] == RAW and not expected["no_memory"]:
                assert not gaps(listed), name
            checked += 1
    assert checked == 37


def addresses(text):
    return [line.split() for line in text.splitlines() if not line.startswith("#")]


@pytest.mark.parametrize("name", ["ete_spec_1", "maxspec0_commopt1", "ts_marker"])
def test_perf_finds_the_same_instructions(name):
    arguments = ["script", "-i", wrapped(name), "--itrace=i1i", "-F", "ip"]
    theirs = perf(*arguments, status=None).stdout
    if not theirs:
        pytest.skip("this perf does not decode ETE")
    assert addresses(sonde(*arguments).stdout) == addresses(theirs)


def test_a_version_0_header_is_read():
    listed = fragments(wrapped("juno_r1_1", "ETB_0", version=0), "--vmlinux", "vmlinux")
    assert total(listed, "instructions") == 40246


@pytest.mark.parametrize("name, records, truncated, overflows, absent", [
    ("perf_etm.data", 4, 0, 0, 0),
    ("perf_kernel.data", 3, 2, 0, 0),
    ("perf_kernel_2021-03.data", 1, 1, 0, 0),
    ("perf_unfiltered_2019.data.xz", 14, 0, 53, 0),
    ("perf_with_missing_aux_data.data", 6, 0, 0, 1535344),
    ("perf_with_unformatted_trace.data", 7, 0, 0, 0),
])
def test_simpleperf_files_give_their_flags_and_overflows(name, records, truncated, overflows,
                                                         absent):
    path = etm_file(name)
    found = [row for row in jsonl(path) if row["type"] == "gap"]
    counts = Counter(gap["cause"] for gap in found)
    assert info(path)["aux"]["records"] == len(fragments(path)) == records
    assert (counts["aux_truncated"], counts["trace_overflow"]) == (truncated, overflows)
    assert sum(gap["amount"] for gap in found if gap["cause"] == "aux_missing") == absent
    assert all({"time_ns", "cpu", "offset"} <= gap.keys() for gap in found)
    for command in ("info", "report", "script"):
        assert "the hardware trace has gaps" in sonde(command, "--strict", path, status=3).stderr


@pytest.fixture
def symfs():
    program = os.environ.get("SONDE_ETM_TEST_LOOP") or pytest.skip(
        "etm_test_loop is absent; SONDE_ETM_TEST_LOOP gives its path")
    Path("symfs/data/local/tmp").mkdir(parents=True)
    shutil.copy(program, "symfs/data/local/tmp/etm_test_loop")
    return "symfs"


@pytest.mark.parametrize("name", ["perf_etm.data", "perf_unfiltered_2019.data.xz",
                                  "perf_with_unformatted_trace.data"])
def test_etm_test_loop_takes_the_path_of_simpleperfs_reference(name, symfs):
    arguments = [etm_file(name), "--symfs", symfs]
    listed = fragments(*arguments)
    assert (total(listed, "ranges"), total(listed, "instructions")) == (208, 944)
    assert len(samples(*arguments, "--itrace=i1i")) == 944
    reference = shared("corpus/simpleperf/ref/perf_inject.txt").read_text()
    expected = {int(source, 16) % 0x1000: int(count)
                for source, count in re.findall(r"(\w+)->\w+:(\d+)", reference)}
    assert Counter(int(row["from"], 16) % 0x1000 for row in samples(*arguments)
                   if "from" in row) == expected


def test_branches_are_printed_as_perf_prints_them(symfs):
    arguments = ["script", "-f", "-i", etm_file("perf_etm.data"), "--symfs", symfs, "--itrace=b",
                 "-F", "comm,tid,cpu,period,event,flags,ip,addr,dso"]
    ours = addresses(sonde(*arguments).stdout)
    theirs = addresses(perf(*arguments).stdout)
    # perf takes the PLT's indirect jump for a return, and leaves out the trace's last branch.
    assert theirs[3].pop(7) == "return"
    assert ours[:-1] == theirs
    assert ours[-1][5:8] == ["tr", "end", "return"]


@pytest.mark.parametrize("flag, cause, certain", [(COLLISION, "aux_collision", False),
                                                  (PARTIAL, "aux_partial", True)])
def test_real_trace_with_bytes_removed_and_stale_bytes_behind(flag, cause, certain):
    snapshot = Snapshot(shared("corpus"), "ts_marker")
    trace, _ = snapshot.buffer("ETB_1")
    whole = [row["stack"][0]["ip"] for row in samples(wrapped("ts_marker"), "--itrace=i1i")]
    cut = len(trace) // 2
    recording = snapshot.recording("ETB_1")
    recording.fragment(trace[:cut], RAW | flag, stale=trace[cut:])
    recording.fragment(trace, RAW)
    rows = jsonl(recording.write(), "--itrace=i1i")
    gap = next(row for row in rows if row.get("cause") == cause)
    before, after = ([row["stack"][0]["ip"] for row in part if row["type"] == "sample"]
                     for part in (rows[:rows.index(gap)], rows[rows.index(gap):]))
    assert (gap["certain"], gap["offset"]) == (certain, cut)
    assert 0 < len(before) < len(whole) and before == whole[:len(before)]
    assert after == whole


def test_real_intel_pt_without_its_code_is_all_gaps_and_has_perfs_packets():
    need_decoder("libipt")
    path = shared("corpus/quipper/rec/perf.data.intel_pt-4.14")
    listed = fragments(path)
    assert len(listed) == 10 and all(fragment["gaps"] for fragment in listed)
    assert set(causes(listed)) == {"missing_code"}
    times = [row["time_ns"] for row in jsonl(path)]
    assert times == sorted(times)

    def packets(text):
        return Counter(re.findall(r"^\. .* (PSB|PSBEND|TNT|TIP|TIP\.PG.|FUP|TSC|MTC)(?: |$)",
                                  text, re.M))

    assert packets(sonde("script", "-D", path).stdout) == \
        packets(perf("report", "-f", "-D", "-i", path).stdout)
