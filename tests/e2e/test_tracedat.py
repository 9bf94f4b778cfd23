"""trace.dat as a source: files of our own making, and real ones against trace-cmd."""

import collections
import random
import re
import struct

import pytest
import tracedat
from exports import PerfettoTrace, export, read_firefox
from spans import DIRECT, Trace, cells, rows as table
from support import (SHARED, corpus_manifest, info, jsonl, need, run, samples, shared, sonde,
                     unpacked)
from tracedat import TraceDat, event_format

TICK, KERNEL_STACK, USER_STACK, SWITCH = 7, 4, 5, 9
SECOND = 10**9
TICKS = 1234567891234
HARD_INTERRUPT = 0x08


def text_address(file, offset):
    return 2**(8 * file.word_size) - 0x3f000000 + offset


def new_file(**shape):
    file = TraceDat(comms={5: "five"}, **shape)
    callers = ("unsigned long caller[8]", 8 + file.word_size, 8 * file.word_size)
    file.kallsyms = "".join(f"{text_address(file, 256 * i):x} T {name}\n"
                            for i, name in enumerate(["_text", "inner", "outer", "_etext"]))
    file.formats = {
        "demo": [event_format("tick", TICK, [("int n", 8, 4)], '"n=%d", REC->n')],
        "sched": [event_format("sched_switch", SWITCH,
                               [("char next_comm[16]", 8, 16), ("pid_t next_pid", 24, 4)],
                               '"%d", REC->next_pid')],
        "ftrace": [event_format("kernel_stack", KERNEL_STACK, [("int size", 8, 4), callers], '""'),
                   event_format("user_stack", USER_STACK, [("int tgid", 8, 4), callers], '""')]}
    return file


def tick(file, n, pid=5, flags=0):
    return file.record(TICK, pid, file.pack("i", n) + bytes(200 * (n % 50 == 0)), flags)


def stack(file, kind, *callers):
    head = file.pack("i", len(callers)).ljust(file.word_size, b"\0")
    return file.record(kind, 5, head + file.pack("L" * len(callers), *callers))


def fill(file, count=1500):
    """Ticks on two CPUs, some long and some after a long pause. Returns (time, cpu, n)."""
    chance, time, events = random.Random(1), SECOND, []
    for n in range(count):
        time += chance.choice([1, 700, 900, 2**27 + 5])
        events.append((time, chance.randrange(2), n))
    file.buffers = {"": [file.pages([(t, tick(file, n)) for t, c, n in events if c == cpu])
                         for cpu in range(2)]}
    return events


def ticks(rows):
    return [(row["time_ns"], row.get("cpu"), row["fields"]["n"]) for row in rows
            if row["type"] == "sample"]


def peer_report(path, *flags):
    """trace-cmd forgets the instance of an event that follows dropped ones; this puts it back.

    At some random layouts of its own memory, version 3.1 prints no event and succeeds.
    """
    reports = (run(need("trace-cmd"), "report", *flags, "-i", path).stdout for _ in range(5))
    report = next(filter(lambda text: re.search(r"\[\d+]", text), reports), "")
    return re.sub(r"^(.*)(CPU:\d+ .*DROPPED]\n)", r"\1\2\1", report, flags=re.MULTILINE)


@pytest.mark.parametrize("order, word_size", [("<", 8), (">", 8), ("<", 4), (">", 4)])
@pytest.mark.parametrize("version, compression", [(6, "none"), (7, "none"), (7, "zlib")])
def test_every_event_is_read_in_time_order(version, compression, order, word_size):
    file = new_file(version=version, compression=compression, order=order, word_size=word_size)
    events = fill(file)
    rows = jsonl(file.write())
    assert ticks(rows) == events
    assert {(row["event"], row["comm"], row["tid"]) for row in rows} == {("demo:tick", "five", 5)}


def test_standard_input():
    file = new_file()
    events = fill(file)
    output = sonde("script", "-i", "-", input=file.write().read_bytes(), text=False).stdout
    assert len(output.splitlines()) == len(events)
    half = ["script", "--time", "50%/2", "-i"]
    output = sonde(*half, "-", input=file.write().read_bytes(), text=False).stdout
    assert output.decode() == sonde(*half, file.write()).stdout
    assert 0 < len(output.splitlines()) < len(events)


@pytest.mark.parametrize("version", [6, 7])
def test_ftrace_layout_equals_trace_cmd_with_instances_and_missed_events(version):
    file = new_file(version=version)
    first, second = (file.entry(0, tick(file, 1, pid)) for pid in (5, 77))
    file.buffers = {"": [file.page(2 * SECOND - 400, first, 3) + file.page(3 * SECOND, second, 0),
                         file.page(5 * SECOND, file.entry(0, tick(file, 2, 0)))],
                    "network": [b"", file.page(SECOND, first, 9)], "io": [file.page(7, first), b""]}
    path = file.write()
    assert sonde("script", "--layout", "ftrace", path).stdout == peer_report(path)
    assert sonde("script", "--layout", "ftrace", "--ns", path).stdout == peer_report(path, "-t")
    assert [(row["cause"], row["cpu"]) for row in jsonl(path) if row["type"] == "gap"] == [
        ("lost_records", 1), ("lost_records", 0), ("lost_records", 0)]
    sonde("script", "--strict", path, status=3)


def test_events_that_only_the_statistics_tell_of_are_counted_as_lost():
    file = new_file(options=[(tracedat.CPU_STATS, "CPU: 1\noverrun: 0\ncommit overrun: 2\n"
                                                  "dropped events: 40\n\0")])
    fill(file, 10)
    assert info(file.write())["lost_records"] == 42
    (gap,) = jsonl("--time", "0,0.5", "trace.dat")
    assert (gap["cpu"], gap["amount"]) == (1, 42) and "time_ns" not in gap


def paired_trace(**options):
    trace = Trace({**DIRECT,
                   "lock:contention_begin": "void * lock_addr",
                   "lock:contention_end": "void * lock_addr"}, comms={7: "app"}, **options)
    for ticks, event in enumerate(["direct_reclaim_begin", "contention_begin", "contention_end"]):
        trace.add(TICKS + 100 * ticks, event)
    return trace.add(TICKS + 700, "direct_reclaim_end", nr_reclaimed=32).write()


def test_an_event_outside_the_chosen_time_still_exists():
    sonde("export", "--format", "folded", "-e", "contention_end", "--time", "0,1", paired_trace())


@pytest.mark.parametrize("version", [6, 7])
@pytest.mark.parametrize("clock", ["counter", "uptime", "x86-tsc", "ppc-tb"])
def test_ticks_are_no_nanoseconds(version, clock):
    path = paired_trace(version=version, clocks={"": clock})
    assert [(row.get("time_ns"), row["ticks"] - TICKS) for row in samples(path)] \
        == [(None, 0), (None, 100), (None, 200), (None, 700)]
    assert set(cells(table("script", path), "time_ns")) == {""}
    assert "first_time_ns" not in info(path)
    assert f" {TICKS}: " in sonde("script", path).stdout
    assert clock in sonde("report", "--time", "0,", path, status=1).stderr


def test_ticks_are_printed_as_trace_cmd_prints_them():
    file = new_file(clocks={"": "counter"})
    file.buffers = {"": [file.pages([(3, tick(file, 1)), (TICKS, tick(file, 2))])]}
    result = sonde("script", "--layout", "ftrace", file.write())
    assert result.stdout == peer_report("trace.dat") and "times are unknown" in result.stderr


def test_spans_in_ticks_are_counted_and_not_timed():
    path = paired_trace(clocks={"": "x86-tsc"})
    pair = ("latency", "--begin", "contention_begin", "--end", "contention_end", path)
    span = "start_ns duration_ns end_ns status"
    assert cells(table("reclaim", "report", path), f"{span} nr_reclaimed") == [",,,untimed,32"]
    assert "0.000" not in sonde("reclaim", "report", "--summary", path).stdout
    assert cells(table(*pair), span) == [",,,untimed"]
    assert cells(table(*pair, "--summary"), "count untimed total_ns") == ["1,1,"]
    assert " ?: " in sonde(*pair).stdout
    assert cells(table("lock", "report", path), "contended wait_total_ns incomplete") == ["1,,0"]
    marks = PerfettoTrace(export("perfetto", path)).marks
    assert ("instant", "direct (untimed)") in [mark[2:4] for mark in marks]
    assert max(mark[0] for mark in marks) < SECOND


def test_each_instance_has_its_own_clock_unless_all_are_converted():
    for version in 6, 7:
        file = new_file(version=version, clocks={"": "boot", "other": "x86-tsc"})
        file.buffers = {name: [file.pages([(time, tick(file, 1))])]
                        for name, time in [("", 10), ("other", 20)]}
        assert [row.get("time_ns") for row in samples(file.write())] == [10, None]
        file.options = [(tracedat.TSC2NSEC, file.pack("IIQ", 3, 1, 0))]
        assert [row["time_ns"] for row in samples(file.write())] == [15, 30]


def test_a_thread_id_is_no_process_id():
    path = paired_trace()
    assert {(row.get("pid"), row["tid"]) for row in samples(path)} == {(None, 7)}
    for command in ["script"], ["reclaim", "report"]:
        assert set(cells(table(*command, path), "pid tid")) == {",7"}
        assert "--tid" in sonde(*command, "--pid", "7", path, status=1).stderr
    assert "pair by tid" in sonde("latency", "--begin", "contention_begin", "--end",
                                  "contention_end", "--key", "pid", path, status=1).stderr
    assert "7:app" not in sonde("report", "--stdio", "--sort", "pid", path).stdout
    assert list(PerfettoTrace(export("perfetto", path)).processes.values()) == ["[unknown process]"]
    assert all(thread["pid"].startswith("-1") for thread in read_firefox(path)["threads"])


def time_shift(file, flags):
    corrections = file.pack("I9Q", 3, SECOND, 20 * SECOND, 40 * SECOND, 1000, 5000, 9999, 1, 1, 1)
    return tracedat.TIME_SHIFT, file.pack("QII", 1, flags, 2) + 2 * corrections


@pytest.mark.parametrize("options", [
    lambda file: [(tracedat.OFFSET, "-12345\0")],
    lambda file: [(tracedat.DATE, "0x5f000000\0"), (tracedat.OFFSET, "7\0")],
    lambda file: [(tracedat.TSC2NSEC, file.pack("IIQ", 795364314, 31, 0))],
], ids=["offset", "date", "tsc"])
def test_time_options_move_times_as_in_trace_cmd(options):
    file = new_file()
    events = fill(file, 300)
    file.options = options(file)
    path = file.write()
    times = [row["time_ns"] for row in samples(path)]
    assert times == [int(seconds + fraction) for seconds, fraction
                     in re.findall(r"(\d+)\.(\d{9}): tick", peer_report(path, "-t"))]
    assert times != [time for time, _, _ in events]


@pytest.mark.parametrize("interpolates, offsets", [(0, [1000, 5000]), (1, [3000, 7500])])
def test_a_guest_clock_is_shifted_to_its_host(interpolates, offsets):
    file = new_file()
    times = [21 * SECOND // 2, 30 * SECOND]
    file.buffers = {"": [file.pages([(time, tick(file, 1)) for time in times])]}
    file.options = [time_shift(file, interpolates)]
    assert [row["time_ns"] - time for row, time in zip(samples(file.write()), times)] == offsets


def test_absolute_stamps_and_discarded_events():
    file = new_file()
    absolute = file.entry_word(31, 9 * SECOND % 2**27) + file.pack("I", 9 * SECOND >> 27)
    discarded = file.entry_word(29, 10) + file.pack("I", 12) + bytes(8)
    file.buffers = {"": [file.page(SECOND, discarded + file.entry(1, tick(file, 1)) + absolute
                                   + file.entry(2, tick(file, 2)) + file.entry_word(29, 0))]}
    assert ticks(jsonl(file.write())) == [(SECOND + 11, 0, 1), (9 * SECOND + 2, 0, 2)]


@pytest.mark.parametrize("shape", [{"order": ">", "word_size": 4},
                                   {"version": 7, "compression": "zlib"}])
def test_stacks_become_the_chain_of_their_event_across_pages(shape):
    file = new_file(**shape)
    kernel = stack(file, KERNEL_STACK, text_address(file, 260), text_address(file, 520))
    records = [record for n in range(700)
               for record in (tick(file, n), kernel, stack(file, USER_STACK, 0x1001, 0))]
    records += [tick(file, 701, flags=HARD_INTERRUPT), kernel]
    file.buffers = {"": [file.pages(enumerate(records, SECOND))]}
    rows = samples(file.write())
    assert len(rows) == len(records)
    *joined, interrupt = [row for row in rows if row["event"] == "demo:tick"]
    assert {tuple(frame.get("symbol") for frame in row["stack"][:2]) + (len(row["stack"]),)
            for row in joined} == {("inner", "outer", 3)}
    assert not interrupt.get("stack")


def test_a_task_missing_from_the_saved_names_is_named_by_a_switch():
    file = new_file()
    switch = file.record(SWITCH, 5, file.pack("16si", b"late", 6))
    file.buffers = {"": [file.pages([(1, switch), (2, tick(file, 1, pid=6))])]}
    assert [row["comm"] for row in samples(file.write())] == ["five", "late"]


@pytest.mark.parametrize("version, compression", [(6, "none"), (7, "none"), (7, "zlib")])
def test_a_cut_file_gives_its_whole_events(version, compression):
    file = new_file(version=version, compression=compression)
    events = fill(file, 3000)
    path = file.write()
    path.write_bytes(path.read_bytes()[:-(1000 if compression == "zlib" else 5000)])
    rows = jsonl(path)
    found = {(time, n) for time, _, n in ticks(rows)}
    assert {(time, n) for time, cpu, n in events if cpu == 0} < found
    assert found < {(time, n) for time, _, n in events}
    assert len(found) > 2400
    assert "damaged" in {row.get("cause") for row in rows}
    assert not info(path)["complete"]


def test_a_damaged_page_costs_only_itself():
    file = new_file()
    pages = [file.pages([(SECOND + n, tick(file, n))]) for n in range(3)]
    file.buffers = {"": [pages[0] + b"\xff" * file.page_size + pages[2]]}
    assert [row.get("cause") or row["fields"]["n"] for row in jsonl(file.write())] == [
        0, "damaged", 2]


def test_a_file_cut_in_its_header_is_refused_by_name():
    path = new_file().write()
    path.write_bytes(path.read_bytes()[:200])
    assert "trace.dat: this trace.dat is cut" in sonde("script", path, status=1).stderr


@pytest.mark.parametrize("shape", [{}, {"version": 7}, {"version": 7, "compression": "zlib"}])
def test_changed_bytes_never_crash(shape):
    file = new_file(page_size=256, **shape)
    fill(file, 60)
    path, chance = file.write(), random.Random(2)
    whole = path.read_bytes()
    for _ in range(15):
        changed = bytearray(whole)
        for _ in range(8):
            changed[chance.randrange(10, len(changed))] = chance.randrange(256)
        path.write_bytes(changed)
        assert sonde("script", "--layout", "ftrace", path, status=None).returncode in (0, 1)


def manifest_rows():
    if not SHARED.is_dir():
        return [None]
    return [pytest.param(row, id=row["path"]) for row in corpus_manifest()
            if row["kind"].startswith("trace.dat")]


@pytest.mark.parametrize("row", manifest_rows())
def test_public_files_give_the_counts_of_their_manifest(row):
    summary = info(shared("corpus") / row["path"])
    counts = collections.Counter()
    for event in summary["events"]:
        counts[event["name"].split(":")[1]] += event["samples"]
    assert counts == {name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", row["record_counts"])}
    assert (summary["samples"], summary["complete"]) == (int(row["samples"]), True)


@pytest.mark.parametrize("name", ["guest/x86_64/reclaim2/reclaim-v7.dat",
                                  "guest/riscv64/kmem-v6.dat.xz", "corpus/trappy/rec/trace.dat.xz"])
def test_columns_of_real_files_equal_those_of_trace_cmd(name):
    def columns(report):
        return re.findall(r"^cpus=\d+$|^.*?\d\.\d{9}: \w+: +", report, re.MULTILINE)

    path = unpacked(shared(name))
    ours = columns(sonde("script", "--layout", "ftrace", "--ns", path).stdout)
    assert len(ours) > 100
    assert ours == columns(peer_report(path, "-t"))


def script_of_one_tick(format_text, *flags, **shape):
    file = new_file(**shape)
    file.formats["demo"] = [format_text]
    file.buffers = {"": [file.pages([(SECOND, tick(file, 3))])]}
    return sonde("script", *flags, file.write(), status=None)


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_the_file_s_own_btf_names_its_enums(compression):
    names, enum_kind = b"\0THREE\0", 6
    types = struct.pack("<5I", 0, enum_kind << 24 | 1, 4, 1, 3)
    btf = struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types), len(names))
    text = event_format("tick", TICK, [("int n", 8, 4)],
                        '"n=%s", __print_symbolic(REC->n, {THREE, "three"})')
    typed = script_of_one_tick(text, version=7, compression=compression, btf=btf + types + names)
    assert (typed.stdout.split()[-1], typed.stderr) == ("n=three", "")
    assert script_of_one_tick(text, version=7).stdout.split()[-1] == "n=0x3"


def test_a_print_fmt_that_does_not_compile_is_named():
    text = event_format("tick", TICK, [("int n", 8, 4)], '"n=%d m=%d", REC->n, REC->n +* ]')
    result = script_of_one_tick(text, "--strict")
    assert result.stdout.endswith("n=3 m=?\n") and result.returncode == 0
    assert re.search("cannot compile the print fmt of demo:tick: .* at '\\]'", result.stderr)
    assert script_of_one_tick(text, "-R").stderr == ""


def test_a_damaged_format_is_named():
    text = event_format("tick", TICK, [("int n", "eight", 4)], '"n=%d", REC->n')
    result = script_of_one_tick(text, "--strict")
    assert "demo:tick" in result.stdout and result.returncode == 3
    assert re.search("trace.dat lacks a usable format of demo:tick.*field 5 .* malformed",
                     result.stderr)


def test_standard_input_gives_the_events_that_come_late():
    trace = Trace({"lock:contention_begin": "void * lock_addr", "app:tick": "int id",
                   "lock:contention_end": "void * lock_addr, int ret"}).add(1, "contention_begin")
    for time in range(2, 600):
        trace.add(time, "tick")
    path = trace.add(901, "contention_end", ret=-4).write()
    for command, cell in (["script"], ",-4\n"), (["lock", "report"], ",900,"):
        with open(path) as file:
            piped = sonde(*command, "--format", "csv", "-", stdin=file).stdout
        assert cell in piped and piped == sonde(*command, "--format", "csv", path).stdout


def test_stats_count_events_and_losses():
    path = Trace({"app:tick": "int id"}).add(1, "tick").lose().add(2, "tick").write()
    assert sonde("info", "--stats", path).stdout.split() == ["LOST", "1", "SAMPLE", "2"]
    assert "TOTAL events:          3" in sonde("report", "--stats", path).stdout
