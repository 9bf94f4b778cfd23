"""Gaps, time, threads and samples, on ETE trace that is put together here."""

import json
from pathlib import Path

import pytest
from aux_files import (COLLISION, CORESIGHT, INTEL_PT, LAP, OVERWRITE, PARTIAL, PID, PMU, RAW, SPE,
                       TRUNCATED, Laps, Recording, fragments, gaps, in_frames, total, with_opencsd,
                       written)
from spans import cells, rows as table
from support import folded, jsonl, samples, sonde

pytestmark = with_opencsd
BARRIER = b"\xff\xff\xff\x7f" * 4


def path_of(*arguments):
    return [int(row["stack"][0]["ip"], 16) for row in samples("--itrace=i1i", *arguments)]


def story(*arguments):
    return [row.get("cause") or row["flags"] for row in jsonl(*arguments)]


def test_a_whole_trace_has_its_path_and_no_warning():
    path = written(Laps.start() + Laps.laps(3))
    assert path_of(path) == Laps.PATH * 3
    assert sonde("script", "--strict", path).stderr == ""


@pytest.mark.parametrize("kind, flags, cause, certain, words", [
    (CORESIGHT, RAW | TRUNCATED, "aux_truncated", True, "tracing stopped"),
    (CORESIGHT, RAW | COLLISION, "aux_collision", False, "the buffer wrapped"),
    (CORESIGHT, TRUNCATED, "aux_truncated", True, "oldest trace"),
    (CORESIGHT, RAW | PARTIAL, "aux_partial", True, "holes"),
    (SPE, TRUNCATED, "aux_truncated", True, "sampling stopped"),
    (SPE, PARTIAL, "aux_partial", True, "last record"),
    (SPE, COLLISION, "aux_collision", True, "in flight"),
    (INTEL_PT, TRUNCATED, "aux_truncated", True, "tracing stopped"),
    (INTEL_PT, PARTIAL, "aux_partial", True, "VMX"),
])
def test_a_flag_means_what_its_source_means(kind, flags, cause, certain, words):
    recording = Recording(kind, [1, PMU << 32, 0] if kind == CORESIGHT else [PMU, 1])
    recording.announce(0, 0, flags & RAW, cpu=3)
    recording.announce(0x40, 0, flags, time=2500, cpu=3)
    [gap] = jsonl(recording.write())
    assert words in gap.pop("detail")
    assert gap == {"type": "gap", "time_ns": 2500, "cpu": 3, "offset": 0x40, "cause": cause,
                   "certain": certain}
    for command in (["report"], ["info", "--header-only"], ["export", "--format", "folded"]):
        note = sonde(*command, "--strict", status=3).stderr
        assert f"1 of 2 trace fragments: loss is {'certain' if certain else 'possible'}" in note
        assert words in note and ("virtual" in note) == (words == "VMX")


def test_trbe_loses_trace_after_a_fragment_and_etr_before_it():
    lap = ["tr strt", "call", "call", "return", "return", "tr end"]
    assert story(written(LAP, flags=RAW | TRUNCATED)) == [*lap, "aux_truncated"]
    assert story(written(in_frames(0x10, LAP), flags=TRUNCATED)) == ["aux_truncated", *lap]
    assert "# gap: aux_truncated (certain), time 0.000000103, cpu 0, offset 0x0:" \
        in sonde("script").stdout


def test_nothing_is_decoded_beyond_the_announced_size_or_without_a_new_sync():
    recording = Laps.recording()
    recording.fragment(LAP, RAW, stale=Laps.laps(5))
    recording.fragment(Laps.laps(2) + LAP, RAW)
    assert path_of(recording.write()) == Laps.PATH * 2
    assert [(gap["cause"], gap["offset"]) for gap in gaps(fragments())] == \
        [("decode_error", len(LAP + Laps.laps(5)))]


@pytest.mark.parametrize("flag, in_trace, callers", [
    (0, b"", ["f", "main"]), (COLLISION, b"", []), (0, Laps.OVERFLOW, [])])
def test_a_call_stack_crosses_fragments_but_no_gap(flag, in_trace, callers):
    recording = Laps.recording()
    recording.fragment(Laps.start() + Laps.TAKEN * 2 + in_trace, RAW | flag)
    recording.fragment(Laps.start(Laps.G) + Laps.leave_g(), RAW)
    in_g = samples(recording.write(), "--itrace=i1ig")[4]
    assert [frame["symbol"] for frame in in_g["stack"]] == ["g", *callers]
    assert in_g["stack_end"] == "trace_start"
    last, first = samples("--itrace=b")[2:4]
    assert ("to" in last, last["flags"], "from" in first) == (False, "tr end  call", False)


def test_each_cause_inside_the_trace_has_its_name():
    elsewhere = Laps.start(0x999000) + Laps.TAKEN
    path = written(LAP + Laps.OVERFLOW + LAP, LAP + b"\x00\x07" + LAP, elsewhere, LAP[:-4])
    assert [[gap["cause"] for gap in each["gaps"]] for each in fragments(path)] == \
        [["trace_overflow"], ["decode_error"], ["missing_code"], ["decode_error"]]
    assert path_of(path)[:36] == Laps.PATH * 4
    Path("laps").unlink()
    assert f"needs the code of {Path.cwd()}/laps" in sonde("report", path).stderr
    assert jsonl("--no-itrace", path) == []


def test_a_barrier_between_frames_is_a_gap():
    path = written(in_frames(0x10, LAP) + BARRIER + in_frames(0x10, LAP), flags=0)
    assert story(path, "--itrace=e") == ["trace_overflow"]
    assert path_of(path) == Laps.PATH * 2


def test_a_fragment_is_found_across_records_and_its_holes_are_measured():
    recording = Laps.recording()
    lap = LAP.ljust(64, b"\x70")
    recording.announce(0, 4 * 64, RAW)
    for offset, part in [(0, lap[:19]), (19, lap[19:]), (128, lap)]:
        recording.store(offset, part)
    [fragment] = fragments(recording.write())
    assert (fragment["bytes_in_file"], fragment["instructions"]) == (131, 18)
    assert [(gap["cause"], gap["offset"], gap["amount"]) for gap in fragment["gaps"]] == \
        [("aux_missing", 67, 61), ("aux_missing", 192, 64)]


def test_in_a_snapshot_the_offset_marks_the_end():
    recording = Laps.recording()
    recording.announce(1000 + len(LAP), 100 + len(LAP), RAW | OVERWRITE)
    recording.store(1000, LAP + Laps.laps())
    assert path_of(recording.write()) == Laps.PATH
    assert [(gap["offset"], gap["amount"]) for gap in gaps(fragments())] == [(900, 100)]


def test_bytes_that_are_announced_again_and_again_are_not_decoded_for_ever():
    recording = Laps.recording()
    recording.store(0, LAP)
    for _ in range(200):
        recording.announce(0, len(LAP), RAW)
    listed = fragments(recording.write())
    assert total(listed, "instructions") < 100 and "again and again" in gaps(listed)[0]["detail"]


def test_a_pipe_and_a_ring_of_one_thread():
    recording = Laps.recording()
    recording.announce(0, len(LAP), RAW)
    recording.store(0, LAP, cpu=-1)
    output = sonde("script", "-i", "-", "--itrace=i1i", "-F", "ip", input=recording.pipe(),
                   text=False)
    assert [int(line, 16) for line in output.stdout.split()] == Laps.PATH


@pytest.mark.parametrize("sinks, ids, expected", [
    ((None, None), (0x21, 0x22), [0] * 9 + [1] * 18), ((1, 2), (0x22, 0x22), [1] * 18)])
def test_trace_ids_come_from_the_kernels_records(sinks, ids, expected):
    recording = Laps.recording(cpus=2, trace_ids=(1 << 31 | 0x10, 1 << 31 | 0x12))
    for cpu in (0, 1):
        recording.hardware_id(cpu, ids[cpu], sinks[cpu])
    recording.fragment(in_frames(0x21, LAP) + in_frames(0x22, LAP + Laps.laps()), cpu=1)
    assert [row["cpu"] for row in samples(recording.write(), "--itrace=i1i")] == expected
    assert bool(gaps(fragments())) == (0x21 not in ids)


def test_cpus_are_merged_by_time_and_see_the_mappings_of_their_time():
    recording = Laps.recording(Laps.TIMESTAMPS | Laps.CONTEXT_IDS, cpus=2)
    recording.thread(71, "other")
    recording.map(Path("laps").resolve(), Laps.MAIN, len(Laps.CODE), 0x1000, tid=71)
    recording.map("/replaced", Laps.MAIN, 0x1000, time=4500)
    for cpu, tid, times in [(0, PID, (1000, 3000)), (1, 71, (2000, 4000))]:
        trace = b"".join(Laps.laps() + Laps.timestamp(time) for time in times)
        recording.fragment(Laps.start(tid=tid) + trace, RAW, cpu=cpu, time=5000 + cpu)
    rows = jsonl(recording.write(), "--itrace=i9i")
    assert [(row["time_ns"], row["cpu"], row["comm"]) for row in rows] == \
        [(1000, 0, "traced"), (2000, 1, "other"), (3000, 0, "traced"), (4000, 1, "other")]
    assert all("time_ns" not in row for row in samples("--itrace=i9iZ"))


def test_a_period_in_time_is_never_counted_in_instructions():
    recording = Laps.recording(Laps.TIMESTAMPS)
    trace = b"".join(Laps.laps() + Laps.timestamp(time) for time in (1000, 1400, 1800, 2200))
    recording.fragment(Laps.start() + trace, RAW, time=5000)
    rows = samples(recording.write(), "--itrace=i1us")
    assert [(row["time_ns"], row["period"]) for row in rows] == [(1000, 1), (2200, 27)]
    refusal = sonde("script", "--itrace=i9nsZ", status=1)
    assert "period in time cannot work" in refusal.stderr and not refusal.stdout
    assert len(samples("--itrace=i9Z")) == 4 and len(samples("--itrace=i0nsZ")) == 36


def test_the_call_view_indents_calls_and_returns():
    path = written(LAP)

    def view(flag):
        lines = sonde("script", path, flag).stdout.splitlines()
        return [(line.split("]")[1].split("(")[0].strip(), line.split("\t")[1]) for line in lines]

    assert view("--call-ret-trace") == [("tr strt", "main"), ("call", "f"), ("call", "    g"),
                                        ("return", "    g"), ("return", "f"), ("tr end", "main")]
    assert [name for _, name in view("--call-trace")] == ["f", "    g", "main"]


def test_a_system_call_and_an_interrupt_are_branches():
    def exception(number, resumes_at):
        address = Laps.address(resumes_at)
        return bytes([6, number << 1 | 1]) + address + b"\x04" + address

    trace = Laps.start() + exception(2, Laps.MAIN + 4) + Laps.TAKEN + exception(14,
                                                                                Laps.F) + Laps.TAKEN
    assert [(row["flags"], row["depth"]) for row in samples(written(trace))] == [
        ("tr strt", 0), ("tr end  syscall", 0), ("tr strt", 0), ("call", 0),
        ("tr end  hw int", 1), ("tr strt", 1), ("tr end  call", 1)]


def test_samples_work_in_report_and_the_exports():
    path = written(Laps.start() + Laps.laps(100))
    assert folded(path, "--itrace=i1ig") == {"traced;[cut];main": 400, "traced;[cut];main;f": 300,
                                             "traced;[cut];main;f;g": 200}
    report = sonde("report", "--stdio", path, "--itrace=i10i", "--sort", "sym").stdout
    assert "instructions:u" in report and "44.44%" in report
    assert "branches:u" in sonde("report", "--stdio", path).stdout
    assert cells(table("script", path), "ip addr itrace_flags")[1] == "0x400004,0x400010,call"
    for kind in ("svg", "pprof", "firefox", "perfetto"):
        sonde("export", "--format", kind, "--itrace=i10i", "-o", kind, path)
    assert json.loads(Path("firefox").read_text())["threads"][0]["samples"]["length"] == 90
    sonde("export", "--format", "perf.data", "-o", "copy", path)
    assert path_of("copy") == Laps.PATH * 100


def test_periods_skips_and_last_branches():
    path = written(LAP, LAP)
    rows = samples(path, "--itrace=i4is1l2")
    assert [(int(row["stack"][0]["ip"], 16), row["period"]) for row in rows] == \
        [(ip, 4) for ip in (Laps.PATH * 2)[7::4]]
    assert [(each["from"], each["to"]) for each in rows[0]["branches"]] == \
        [("0x400018", "0x400008"), ("0x400020", "0x400018")]


@pytest.mark.parametrize("options", ["x", "i5t", "g0", "l2000", "s", "e-o", "i99999999999999999ms"])
def test_trace_options_that_sonde_lacks_are_refused(options):
    assert "--itrace" in sonde("script", f"--itrace={options}", status=2).stderr


def test_the_dump_has_packets_records_and_gaps():
    text = sonde("script", "-D", written(LAP + Laps.OVERFLOW, flags=RAW | COLLISION)).stdout
    assert text.count("I_ATOM_F1") == 5
    assert text.index("PERF_RECORD_MMAP2") < text.index("I_ASYNC") < text.index("I_OVERFLOW") \
        < text.index("# gap: aux_collision") < text.index("PERF_RECORD_AUX offset: 0 size:")


def test_trace_of_an_unknown_kind_is_a_gap():
    recording = Recording(5, [])
    recording.fragment(b"something")
    assert [(gap["cause"], gap["amount"]) for gap in jsonl(recording.write())] == \
        [("decode_error", 9)]


@pytest.mark.parametrize("damage", [Laps.address(Laps.F) + b"\x30", b"\x06\x05" + Laps.TAKEN],
                         ids=["misprediction of no branch", "exception without address"])
def test_sequences_that_crash_opencsd_are_gaps(damage):
    path = written(LAP + damage + LAP)
    assert path_of(path) == Laps.PATH * 2
    assert [gap["cause"] for gap in gaps(fragments(path))] == ["decode_error"]
