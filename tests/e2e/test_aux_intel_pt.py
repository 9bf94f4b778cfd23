"""Intel PT that libipt's encoder makes of the path that a real program took."""

import re

import pytest
from aux_files import (INTEL_PT, OVERWRITE, PID, PMU, TRUNCATED, Recording, fragments, gaps,
                       need_decoder)
from support import compile_program, helper, jsonl, need, only_x86_64, perf, run, samples, sonde

pytestmark = only_x86_64
TSC_BIT, BASE = 1 << 10, 0x400000


class Traced:
    """The program, its path, and the packets that a CPU would write for any part of that."""

    def __init__(self, folder):
        self.program = compile_program("known_path.c", "-O1", "-no-pie", "-fno-pie",
                                       "-mno-red-zone", output=folder / "known_path")
        listing = run(need("objdump"), "-d", "--no-show-raw-insn", self.program).stdout
        lines = [(int(at, 16), text) for at, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)]
        self.text = dict(lines)
        self.after = {a[0]: b[0] for a, b in zip(lines, lines[1:])}
        self.path = [int(word, 16) for word in run(self.program).stdout.split()]

    def flow(self, start, end):
        for ip, following in zip(self.path[start:end], self.path[start + 1:]):
            if self.text[ip].startswith("ret") or re.match(r"(call|jmp) +\*", self.text[ip]):
                yield f"tip {following:x}"
            elif re.match(r"j(?!mp)", self.text[ip]):
                yield f"tnt {following != self.after[ip]:d}"

    def stint(self, start=0, end=None, time=1000, sync=True):
        """Tracing is on from one instruction until an interrupt comes before another."""
        end = len(self.path) - 1 if end is None else end
        header = ["psb 0", f"tsc {time:x}", "cbr 10", "psbend 0"] if sync else [f"tsc {time:x}"]
        return [*header, "mode 0", f"pge {self.path[start]:x}", *self.flow(start, end),
                f"fup {self.path[end]:x}", "pgd 0"]

    def recording(self, packets=None, time=2000):
        # The PMU; a cycle is a nanosecond; switches are recorded; a ring for each CPU.
        recording = Recording(INTEL_PT, [PMU, 0, 1, 0, 1, TSC_BIT, 1 << 11, 0, 0, 1] + [0] * 7,
                              "x86_64", config=TSC_BIT | 1 << 11)
        recording.map(self.program, BASE, 0x3000)
        if packets:
            recording.fragment(encoded(packets), time=time)
        return recording


def encoded(packets):
    return bytes.fromhex(helper("encode_pt", input="\n".join(packets)).stdout)


def path_of(rows):
    return [int(row["stack"][0]["ip"], 16) for row in rows if row["type"] == "sample"]


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    need_decoder("libipt")
    return Traced(tmp_path_factory.mktemp("intel_pt"))


def test_the_path_branches_and_calls_are_those_of_the_program(traced):
    recording = traced.recording(traced.stint())
    assert len(traced.path) > 500
    assert path_of(jsonl(recording.write(), "--itrace=i1i")) == traced.path[:-1]
    taken = [(hex(ip), hex(to)) for ip, to in zip(traced.path, traced.path[1:])
             if to != traced.after[ip]]
    branches = samples("--itrace=b")
    assert [(row["from"], row["to"]) for row in branches[1:-1]] == taken
    assert {row["flags"] for row in branches} >= \
        {"tr strt", "call", "return", "jcc", "tr end  async"}
    deepest = max((row["stack"] for row in samples("--itrace=i1ig")), key=len)
    assert [frame["symbol"] for frame in deepest] == ["even"] * 4 + ["outer"]
    assert {row["flags"] for row in samples()} == {"call", "tr end  async"}
    assert "\t" + " " * 12 + "even\n" in sonde("script", "--call-trace", "--strict").stdout
    assert f"TIP.PGE {traced.path[0]:#x}" in sonde("script", "-D").stdout


def test_perf_finds_the_same_branches(traced):
    recording = traced.recording(traced.stint())
    arguments = ["script", "-i", recording.write(), "--itrace=b", "-F", "flags,ip,sym,addr"]
    ours, theirs = (tool(*arguments).stdout.splitlines() for tool in (sonde, perf))
    assert len(ours) > 100 and ours[:-1] == theirs[:-1]


def test_fragments_without_a_sync_point_continue_the_one_before(traced):
    recording = traced.recording()
    recording.thread(71, "other")
    recording.map(traced.program, BASE, 0x3000, tid=71)
    for start, tid in [(0, PID), (100, 71), (200, PID)]:
        trace = encoded(traced.stint(start, start + 100, 1000 + start, sync=not start))
        recording.fragment(trace, time=1050 + start, tid=tid)
    rows = jsonl(recording.write(), "--itrace=i1i")
    assert path_of(rows) == traced.path[:300]
    assert [(row["tid"], row["time_ns"]) for row in rows] == \
        [(PID, 1000)] * 100 + [(71, 1100)] * 100 + [(PID, 1200)] * 100


def test_after_a_flag_decoding_waits_for_a_sync_point(traced):
    recording = traced.recording()
    unsynced = encoded(traced.stint(150, 200, 1100, sync=False))
    recording.fragment(encoded(traced.stint(0, 100)), TRUNCATED, time=1050)
    recording.fragment(unsynced + encoded(traced.stint(200, 300, 1200)), time=2000)
    rows = jsonl(recording.write(), "--itrace=i1i")
    assert path_of(rows) == traced.path[:100] + traced.path[200:300]
    assert [(row["cause"], row.get("amount")) for row in rows[100:102]] == \
        [("aux_truncated", None), ("decode_error", len(unsynced))]


def test_an_overflow_is_a_gap_even_where_the_code_is_missing(traced):
    last = len(traced.path) - 1
    packets = [*traced.stint(0, 100)[:-2], "ovf 0", f"fup {traced.path[300]:x}",
               *traced.stint(300)[6:]]
    recording = traced.recording(packets)
    rows = jsonl(recording.write(), "--itrace=i1i")
    [at] = [i for i, row in enumerate(rows) if row["type"] == "gap"]
    assert rows[at]["cause"] == "trace_overflow" and 80 < at <= 101
    assert path_of(rows) == traced.path[:at] + traced.path[300:last]
    recording.map("/absent", BASE, 0x3000, time=500)
    assert [gap["cause"] for gap in gaps(fragments(recording.write()))] == \
        ["missing_code", "trace_overflow"]


def test_a_period_in_time_takes_the_first_instruction_of_each(traced):
    packets = [packet for i in range(4)
               for packet in traced.stint(100 * i, 100 * i + 100, 1000 + 600 * i)]
    recording = traced.recording(packets, time=9000)
    assert [(row["time_ns"], row["period"])
            for row in samples(recording.write(), "--itrace=i1us")] == \
        [(1000, 1), (2200, 200)]
    assert "period in time cannot work" in sonde("script", "--itrace=i1usZ", status=1).stderr


def test_snapshots_are_decoded_whole_and_once(traced):
    first, second = encoded(traced.stint(0, 200)), encoded(traced.stint(200, 300, 1500))
    recording = traced.recording()
    recording.announce(77, 4096, OVERWRITE, time=9000)
    recording.store(0, first)
    recording.store(4096, first + second)
    rows = jsonl(recording.write(), "--itrace=i1i")
    assert path_of(rows) == traced.path[:300]
    assert [(row["cause"], row["certain"]) for row in rows if "cause" in row] == \
        [("aux_missing", False)] * 2
