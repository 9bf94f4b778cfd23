"""Arm SPE records that are put together here, read by sonde and by perf."""

import struct

import pytest
from aux_files import PARTIAL, PID, PMU, SPE, TRUNCATED, Laps, Recording, fragments, gaps
from support import jsonl, perf, samples, sonde

RETIRED, L1D_ACCESS, L1D_REFILL, TLB_ACCESS, TLB_WALK, _, MISPREDICTED, LLC_ACCESS, LLC_MISS = \
    (1 << bit for bit in range(1, 10))
LOAD, STORE, BRANCH, OTHER = b"\x49\x00", b"\x49\x01", b"\x4a\x01", b"\x48\x00"
NON_SECURE = 1 << 63


def record(ip, operation, events, time=None, address=None, latency=7, tid=None):
    packets = struct.pack("<BQ", 0xb0, ip | NON_SECURE) + operation
    packets += struct.pack("<BHBHBH", 0x52, events | RETIRED, 0x99, 3, 0x98, latency)
    if address:
        packets += struct.pack("<BQBH", 0xb1 if operation == BRANCH else 0xb2, address, 0x9a, 1)
    if tid:
        packets += struct.pack("<BI", 0x64, tid)
    return packets + (struct.pack("<BQ", 0x71, time) if time else b"\x01") + bytes(3)


def recording_of(info=(PMU, 1)):
    recording = Recording(SPE, info, period=1024, clock=True)
    recording.map(Laps.write_program(), Laps.MAIN, len(Laps.CODE), 0x1000)
    return recording


MIXED = b"".join([
    record(Laps.F, LOAD, L1D_ACCESS | L1D_REFILL | LLC_ACCESS | LLC_MISS | TLB_ACCESS | TLB_WALK,
           1000, 0x7f0012345678, 312),
    record(Laps.G, STORE, L1D_ACCESS | TLB_ACCESS, 2000, 0x7f00000000f0, 9),
    record(Laps.MAIN + 4, BRANCH, MISPREDICTED, 3000, Laps.F),
    record(Laps.MAIN, OTHER, 0, 4000),
])


def mixed(*info):
    recording = recording_of(*info)
    recording.fragment(MIXED, time=5000)
    return recording.write()


@pytest.mark.parametrize("info", [(PMU, 1), (2, 4, PMU, 0)])
def test_a_record_is_a_sample_with_its_latency_address_and_events(info):
    load, store = samples(mixed(info), "--itrace=M")
    assert (load["stack"][0]["symbol"], load["addr"], load["time_ns"], load["period"]) == \
        ("f", "0x7f0012345678", 1000, 1024)
    assert (load["weight"], load["issue_latency"], load["translation_latency"]) == (312, 3, 1)
    assert store["events"] == ["RETIRED", "L1D-ACCESS", "TLB-ACCESS"]
    lines = sonde("script", "--itrace=M").stdout.splitlines()
    assert "OP LOAD|LVL L3 miss" in lines[0] and "OP STORE|LVL L1 hit" in lines[1]
    assert len(samples("--itrace=i1i")) == 4 and len(samples("--itrace=i2i")) == 2
    assert "ADDR VA 0x7f0012345678" in sonde("script", "-D").stdout


def test_a_sample_of_a_period_in_time_stands_for_the_records_since_the_last():
    rows = samples(mixed(), "--itrace=i2us")
    assert [(row["time_ns"], row["period"]) for row in rows] \
        == [(1000, 1024), (2000, 1024), (4000, 2048)]


def test_perf_makes_the_same_samples():
    arguments = ["script", "-i", mixed(), "--itrace=fmtbaM", "--ns", "-F", "time,event,ip,addr"]

    def rows(text):
        return sorted((words[0], words[1], words[2], words[-1])
                      for words in map(str.split, text.splitlines())
                      if words[1] != "branch-miss:")

    assert len(rows(sonde(*arguments).stdout)) == 10
    assert rows(sonde(*arguments).stdout) == rows(perf(*arguments).stdout)
    assert [row["addr"] for row in samples("--itrace=b")] == [hex(Laps.F)]


def test_threads_come_from_context_packets_or_switches_and_cpus_are_merged():
    recording = recording_of()
    recording.switch_in(PID, 500)
    recording.switch_in(71, 2500)
    recording.fragment(record(Laps.F, OTHER, 0, 1000) + record(Laps.F, OTHER, 0, 3000),
                       time=5000, tid=71)
    kernel = 0xff800008001000 | 1 << 61
    recording.fragment(record(kernel, OTHER, 0, 2000, tid=72), time=6000, cpu=1)
    rows = samples(recording.write())
    assert [(row["time_ns"], row["cpu"], row["tid"]) for row in rows] == \
        [(1000, 0, PID), (2000, 1, 72), (3000, 0, 71)]
    assert rows[1]["stack"][0]["ip"] == "0xffff800008001000"


def test_a_cut_or_damaged_record_is_a_gap_and_no_sample():
    whole = record(Laps.F, LOAD, 0, address=0x1000)
    recording = recording_of()
    recording.fragment(whole + whole[:20], TRUNCATED | PARTIAL, stale=whole[20:])
    recording.fragment(whole + whole[:9] + b"\xff" + whole[9:] + whole + whole[:5])
    assert [row.get("cause", "sample") for row in jsonl(recording.write(), "--itrace=M")] == \
        ["sample", "aux_partial", "aux_truncated", "sample", "decode_error", "sample",
         "decode_error"]
    assert gaps(fragments())[-1]["amount"] == 5
