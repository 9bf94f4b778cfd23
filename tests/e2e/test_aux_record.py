"""Recording hardware trace from a simulated producer: see programs/fake_trbe.c."""

import os
import re
import struct
from pathlib import Path

import pytest
from aux_files import COLLISION, TRUNCATED, Laps, fragments, gaps, need_decoder, total
from support import SONDE, compile_program, need_perf_events, perf, preloading, samples, sonde
from sysfs_tree import lay_out

LAPS = 40
TRACED_PID, LATE = 0x3ffff0, 3 << 61  # the producer's thread, and a time after all its records
PIECE = Laps.start(tid=TRACED_PID) + Laps.timestamp(LATE) + Laps.laps(LAPS)
WAIT = ["sh", "-c", ": >started; until [ -e done ]; do sleep 0.02; done"]
ETE_UNIT = {"trcidr/trcidr0": "0x28000ea1", "trcidr/trcidr1": "0x4100fff0",
            "trcidr/trcidr2": "0x1088",
            "trcidr/trcidr8": "0x0", "mgmt/trcauthstatus": "0xcc", "mgmt/trcdevarch": "0x47705a13",
            "ts_source": "1"}
PMUS = {
    "cs_etm": {"format/contextid": "config:14", "format/timestamp": "config:28",
               "sinks/trbe0": "0x1234abcd",
               **{f"cpu{cpu}/{name}": value for cpu in range(os.cpu_count())
                  for name, value in ETE_UNIT.items()}},
    "arm_spe_0": {"format/ts_enable": "config:0", "format/jitter": "config:16",
                  "caps/min_interval": "256"},
    "intel_pt": {"format/pt": "config:0", "format/mtc": "config:9", "format/tsc": "config:10",
                 "format/noretcomp": "config:11", "format/branch": "config:13",
                 "format/mtc_period": "config:14-17", "format/psb_period": "config:24-27",
                 "caps/mtc": "1", "caps/mtc_periods": "249", "caps/psb_cyc": "1",
                 "caps/psb_periods": "3f",
                 "tsc_art_ratio": "100:2", "max_nonturbo_ratio": "12"},
}


@pytest.fixture(scope="module")
def producer(tmp_path_factory):
    need_perf_events()
    # ThreadSanitizer must see the producer's atomics, or it takes every read for a race.
    sanitizer = ["-fsanitize=thread"] if "TSAN_OPTIONS" in os.environ else []
    return compile_program("fake_trbe.c", "-shared", "-fPIC", "-pthread", *sanitizer,
                           output=tmp_path_factory.mktemp("trbe") / "fake_trbe.so")


def program_of_this_machine():
    """The arm64 code, labelled as sonde itself is: a recording takes no other machine's files."""
    program = Laps.write_program()
    content = bytearray(program.read_bytes())
    with open(SONDE, "rb") as native:
        content[18:20] = native.read(20)[18:]
    program.write_bytes(content)
    return program


def record(producer, event, *options, piece=PIECE, status=0):
    pmu = event.split("/")[0]
    root = lay_out({f"{pmu}/{name}": value for name, value in {"type": 77, **PMUS[pmu]}.items()})
    Path("piece").write_bytes(piece)
    env = preloading(producer, TRACED_PROGRAM=str(program_of_this_machine()), SYSFS_PATH=root)
    return sonde("record", "-e", event, "-m,4", *options, "--", *WAIT, status=status, env=env)


def announced():
    return [tuple(map(int, line.split())) for line in Path("announced").read_text().splitlines()]


def first_attr():
    content = Path("perf.data").read_bytes()
    at, = struct.unpack_from("<Q", content, 24)
    config, period = struct.unpack_from("<QQ", content, at + 8)
    return config, period, struct.unpack_from("<Q", content, at + 64)[0]


def test_trace_survives_wraps_and_the_event_is_started_again(producer):
    need_decoder("OpenCSD")
    closing_line = record(producer, "cs_etm/@trbe0/u").stderr
    truth, listed = announced(), fragments()
    assert first_attr() == (1 << 14 | 1 << 28, 1, 0x1234abcd)
    assert [(each["offset"], each["bytes"], each["bytes_in_file"]) for each in listed] == \
        [(offset, size, size) for offset, size, _ in truth]
    assert truth[-1][0] > 4 * os.sysconf("SC_PAGESIZE"), "the ring must have wrapped"
    for fragment, (_, size, flags) in zip(listed, truth):
        causes = {gap["cause"] for gap in fragment["gaps"]}
        assert ("aux_collision" in causes, "aux_truncated" in causes) == \
            (bool(flags & COLLISION), bool(flags & TRUNCATED))
        assert size < len(PIECE) or fragment["instructions"] == LAPS * len(Laps.PATH)
    collisions = sum(bool(flags & COLLISION) for _, _, flags in truth)
    assert f"3 of {len(truth)} trace fragments: loss is certain" in closing_line
    assert f"{collisions} of {len(truth)} trace fragments: loss is possible" in closing_line
    arguments = ["script", "--itrace=i1i", "-F", "ip"]
    theirs = perf(*arguments).stdout.split()
    assert len(theirs) == total(listed, "instructions")
    assert re.sub("#.*", "", sonde(*arguments).stdout).split() == theirs


def test_a_snapshot_is_taken_at_each_sigusr2(producer):
    need_decoder("OpenCSD")
    assert "in 3 snapshots" in record(producer, "cs_etm//u", "-S").stderr
    listed = fragments()
    whole = [each for each in listed if each["bytes_in_file"] == len(PIECE)]
    assert whole and all(each["instructions"] == LAPS * len(Laps.PATH) for each in whole)
    assert listed[0]["bytes_in_file"] == 0 and listed[-1]["bytes_in_file"] == listed[-1]["bytes"]
    assert sum(gap["amount"] for gap in gaps(listed) if gap["cause"] == "aux_missing") == \
        sum(size for _, size, _ in announced()) - total(listed, "bytes_in_file")


def test_arm_spe_is_described_so_that_perf_reads_it(producer):
    load = struct.pack("<BQ2sBHBIBQ36x", 0xb0, Laps.F | 1 << 63, b"\x49\x00", 0x52, 6,
                       0x64, TRACED_PID, 0x71, LATE)
    record(producer, "arm_spe_0/jitter=1/u", piece=load * 10)
    assert first_attr()[:2] == (1 << 16 | 1, 4096)
    count = sum(size for _, size, _ in announced()) // 64
    assert [row["stack"][0]["symbol"] for row in samples("--itrace=M")] == ["f"] * count
    assert perf("script", "--itrace=M", "-F", "ip").stdout.split() == [f"{Laps.F:x}"] * count


def test_intel_pt_gets_perfs_defaults_and_description(producer):
    record(producer, "intel_pt//u", piece=bytes(500))
    assert first_attr()[0] == 0x300e601  # as perf chose for such a CPU in the corpus
    described = dict(re.findall(r"^  (\w[\w :.-]*?)  +(\w+)$", perf("report", "-D").stdout, re.M))
    assert described.items() >= {"PMU Type": "77", "TSC bit": "0x400", "MTC freq bits": "0x3c000",
                                 "TSC:CTC numerator": "100", "Have sched_switch": "2"}.items()


@pytest.mark.parametrize("event, option, words", [
    ("cs_etm/@etr9/u", "-q", "no sink 'etr9'"), ("cs_etm//u", "-z", "goes with none of -z"),
    ("cs_etm//u", "-S4M", "only e"), ("cs_etm//u", "-m8,x", "not a number of pages")])
def test_what_cannot_work_is_refused(producer, event, option, words):
    assert words in record(producer, event, option, status=2).stderr
