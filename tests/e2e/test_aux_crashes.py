"""Whatever a decoder does with damaged trace costs a gap, and the rest is still decoded."""

import os
import random

import pytest
from aux_files import (CORESIGHT, ETE, LAP, RAW, Laps, Recording, coresight_info, fragments,
                       with_opencsd, write_elf, written)
from support import compile_program, jsonl, sonde

pytestmark = with_opencsd
EVENT = b"\x7f"


def story(*arguments, cpu=0):
    return [row.get("cause") or int(row["stack"][0]["ip"], 16)
            for row in jsonl("--itrace=i1i", *arguments) if row["cpu"] == cpu]


def let_opencsd_fail(monkeypatch, how):
    library = compile_program("failing_opencsd.c", "-shared", "-fPIC", "-O0", "-ldl")
    monkeypatch.setenv("FAILURE", how)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0")


@pytest.mark.parametrize("how", ["abort", "overflow", "scribble", "hang"])
def test_the_gap_is_from_the_packet_to_the_next_synchronization(monkeypatch, how):
    let_opencsd_fail(monkeypatch, how)
    rows = jsonl("--itrace=i1i", written(LAP + EVENT + Laps.laps() + LAP, LAP))
    (gap,) = [row for row in rows if row["type"] == "gap"]
    assert (gap["cause"], gap["offset"], rows.index(gap)) == \
        ("decode_error", len(LAP), len(Laps.PATH))
    assert "OpenCSD crashed or hung" in gap["detail"]
    assert [int(row["stack"][0]["ip"], 16) for row in rows if row != gap] == Laps.PATH * 3


def test_a_decoder_that_ends_without_a_word(monkeypatch):
    let_opencsd_fail(monkeypatch, "kill")
    assert story(written(LAP + EVENT + LAP)) == ["decode_error", *Laps.PATH]
    sonde("report", "--strict", status=3)


def test_the_other_cpus_lose_nothing(monkeypatch):
    recording = Laps.recording(Laps.TIMESTAMPS, cpus=2)
    for cpu in (0, 1):
        laps = [Laps.laps() + Laps.timestamp(1000 * lap + 10 * cpu) for lap in (1, 2, 3)]
        recording.fragment(Laps.start() + laps[0] + EVENT * cpu + laps[1] + laps[2], RAW, cpu=cpu,
                           time=5000 + cpu)
    let_opencsd_fail(monkeypatch, "abort")
    assert story(recording.write()) == Laps.PATH * 3
    assert story(cpu=1) == [*Laps.PATH, "decode_error"]


def test_the_decoder_does_not_run_ahead_of_a_change_of_code():
    recording = Laps.recording(Laps.TIMESTAMPS)
    other = write_elf("other", Laps.MAIN, Laps.CODE[12:16] * 9)  # nothing but `b .-12`
    recording.map(other, Laps.MAIN, len(Laps.CODE), 0x1000, time=2500)
    recording.fragment(Laps.start() + Laps.laps() + Laps.timestamp(1000) + Laps.laps()
                       + Laps.timestamp(2000) + Laps.start(Laps.G) + Laps.TAKEN * 2
                       + Laps.timestamp(3000), RAW, time=5000)
    assert story(recording.write()) == [*Laps.PATH * 2, Laps.G, Laps.G - 12]


def random_packet(choose):
    return choose.choice([
        bytes([choose.randrange(0xc0, 0x100)]),  # atoms
        Laps.address(choose.choice(Laps.PATH), choose.choice([0x9d, 0x9e, 0xb8])),
        bytes([choose.randrange(0xa0, 0xb0), choose.randrange(8)]),  # a Q element
        bytes([choose.randrange(0x2d, 0x40), choose.randrange(4)]),  # speculation resolved
        bytes([choose.randrange(0x100)])])


@pytest.mark.parametrize("speculation", [0, 4])
def test_whole_fragments_are_whole_among_random_ones(speculation):
    choose = random.Random(speculation)
    with_q_elements = 0x0801cea1
    registers = [0, 0x10, with_q_elements, 0x4100fff0, 0x1088, speculation, 0, 0x47705a13]
    recording = Recording(CORESIGHT, coresight_info([(ETE, registers)]))
    recording.map(Laps.write_program(), Laps.MAIN, len(Laps.CODE), 0x1000)
    commit = bytes([0x2d, speculation]) if speculation else b""
    for _ in range(150):
        recording.fragment(Laps.start() + b"".join(random_packet(choose) for _ in range(8)), RAW)
        recording.fragment(LAP + commit, RAW)
    assert {(whole["instructions"], len(whole["gaps"]))
            for whole in fragments(recording.write())[1::2]} == {(len(Laps.PATH), 0)}
