"""`sonde lock`."""

import lzma
import re
from collections import Counter, defaultdict

from spans import CONTENTION, PerfTrace, Trace, cells, rows
from support import compile_program, samples, shared, sonde, unpacked
from tracing import need_tracefs

REPORT = ("lock", "report")
SPIN, READ, WRITE, MUTEX = 1, 2, 4, 32
LOCKDEP = {f"lock:lock_{name}": "void * lockdep_addr, char name"
           for name in ("acquire", "contended", "acquired", "release")}
WAITS = "contended wait_total_ns wait_max_ns incomplete"


def test_contention():
    trace = Trace(CONTENTION)
    for time, event, address, flags in [
            (5, "end", 0x900, 0),
            (10, "begin", 0x100, MUTEX | SPIN), (20, "begin", 0x100, MUTEX),
            (30, "begin", 0x108, SPIN), (34, "end", 0x108, 0), (110, "end", 0x100, 0),
            (200, "begin", 0x100, MUTEX), (230, "end", 0x100, 0),
            (300, "begin", 0x200, READ), (400, "begin", 0x200, READ), (407, "end", 0x200, 0)]:
        trace.add(time, "contention_" + event, lock_addr=address, flags=flags)
    trace.add(500, "contention_begin", lock_addr=0x200, flags=WRITE).lose()
    trace.add(9000, "contention_end", lock_addr=0x200)
    assert cells(rows(*REPORT, trace.write()), f"lock type acquired {WAITS}") == [
        "0x100,mutex,,2,130,100,0", "0x200,rwsem:R,,2,7,7,1", "0x108,spinlock,,1,4,4,0",
        "0x200,rwsem:W,,1,,,1", "0x900,unknown,,0,,,1"]
    assert "record with -g" in sonde(*REPORT, "trace.dat").stderr


def test_a_wait_belongs_to_the_cpu_where_it_began():
    trace = Trace(CONTENTION).add(10, "contention_begin").add(20, "contention_end", cpu=1)
    trace.add(30, "contention_begin", cpu=1).add(90, "contention_end")
    assert cells(rows(*REPORT, "--cpu", "0", trace.write()), WAITS) == ["1,10,10,0"]


def test_a_lock_in_the_kernels_data_is_named():
    base = 0xffffffff81000000
    trace = Trace(CONTENTION, kallsyms="".join(f"{base + offset:x} {name}\n" for offset, name in [
        (0, "T _text"), (0x100, "T _etext"), (0x2000, "D tasklist_lock"), (0x2040, "b table"),
        (0x3000, "B _end")]))
    for time, address in enumerate([base + 0x2000, base + 0x2048, base + 0x9000], 1):
        trace.add(time, "contention_begin", lock_addr=address)
    assert set(cells(rows(*REPORT, trace.write()), "lock")) \
        == {"tasklist_lock", "table+0x8", hex(base + 0x9000)}


def test_a_lock_is_not_named_after_what_merely_comes_before_it():
    base = 0xffffffff81000000
    symbols = [(0x2c000 - base, "d last_of_each_cpu"), (0, "T _text"), (0x80, "t function"),
               (0x100, "T __static_call_text_end"), (0x100, "T _etext"),
               (0x2000, "D __start_init_stack"), (0x200000, "D vdso_end"),
               (0x200000, "D mmlist_lock"), (0x200040, "D __init_begin"),
               (0x200100, "d freed_after_boot"), (0x201000, "D __init_end"),
               (0x202000, "D __stop___bug_table")]
    nameless = [0xffff888000001000] + [base + offset for offset in (
        0x88, 0x108, 0x2000, 0xf28c0, 0x200108, 0x201008, 0x202008)]
    trace = Trace(CONTENTION, kallsyms="".join(f"{base + offset:x} {name}\n"
                                               for offset, name in symbols))
    for time, address in enumerate(nameless + [base + 0x200000], 1):
        trace.add(time, "contention_begin", lock_addr=address)
    assert set(cells(rows(*REPORT, trace.write()), "lock")) == {"mmlist_lock", *map(hex, nameless)}


def test_a_hold_begins_when_its_contention_ends():
    """As a mutex at 0x100 does it, whose own spin lock is held when the wait ends."""
    outer, mutex, inner = ({"lockdep_addr": address, "name": name} for address, name in [
        (0x900, b"outer"), (0x168, b"mutex"), (0x120, b"inner")])
    trace = Trace(LOCKDEP | CONTENTION)
    trace.add(5, "lock_acquire", **outer).add(10, "lock_acquire", **mutex)
    trace.add(11, "contention_begin", lock_addr=0x100, flags=MUTEX)
    trace.add(500, "lock_acquire", **inner)
    trace.add(510, "contention_end", lock_addr=0x100).add(512, "lock_release", **inner)
    trace.add(517, "lock_release", **mutex).add(605, "lock_release", **outer)
    assert cells(rows(*REPORT, trace.write()), "lock wait_total_ns hold_total_ns") == [
        "0x100,499,", "outer,,600", "inner,,12", "mutex,,7"]


def test_spinning_that_fires_no_event_is_not_holding():
    plain, trying, reading = 0, 1, 2
    trace = Trace(CONTENTION | {"lock:lock_acquire": "void * lockdep_addr, unsigned int flags",
                                "lock:lock_release": "void * lockdep_addr"})
    trace.add(1, "contention_begin", lock_addr=0x9000).add(2, "contention_end", lock_addr=0x9000)
    # Thread 8 asks for each lock while thread 7 has it, and lets go 5 ns after 7 does.
    for number, (first, second) in enumerate([(plain, plain), (reading, plain), (plain, reading),
                                              (reading, reading), (plain, trying)], 1):
        time, lock = 1000 * number, {"lockdep_addr": 0x100 * number}
        trace.add(time, "lock_acquire", 7, 0, flags=first, **lock)
        trace.add(time + 10, "lock_acquire", 8, 1, flags=second, **lock)
        trace.add(time + 100, "lock_release", 7, 0, **lock)
        trace.add(time + 105, "lock_release", 8, 1, **lock)
    table = rows(*REPORT, "--by", "address", "--sort", "hold_total", trace.write())
    assert sorted(cells(table, "address hold_total_ns wait_and_hold_total_ns")) == [
        "0x100,100,95", "0x200,100,95", "0x300,100,95", "0x400,195,", "0x500,195,", "0x9000,,"]
    assert "may have begun with spinning" in sonde(*REPORT, "trace.dat").stderr


def test_a_holder_that_is_not_recorded_may_have_made_a_task_spin():
    for command, times in [("perf record -a", "40,"), ("perf record -p 7", ",40")]:
        trace = PerfTrace(CONTENTION | {name: LOCKDEP[name] for name in (
            "lock:lock_acquire", "lock:lock_release")}, command)
        trace.add(10, "lock_acquire", name=b"inode").add(50, "lock_release", name=b"inode")
        row, = rows(*REPORT, trace.write())
        assert f"{row['hold_total_ns']},{row.get('wait_and_hold_total_ns', '')}" == times


def test_lockdep_tells_waiting_from_holding():
    trace = Trace(LOCKDEP | CONTENTION)
    for time, event, tid, address in [
            (10, "acquire", 7, 0x100), (11, "acquired", 7, 0x100), (20, "acquire", 8, 0x100),
            (22, "contended", 8, 0x100), (30, "acquire", 7, 0x200), (61, "release", 7, 0x100),
            (62, "acquired", 8, 0x100), (65, "release", 8, 0x100), (90, "release", 7, 0x200)]:
        trace.add(time, "lock_" + event, tid, lockdep_addr=address, name=b"inode")
    trace.add(23, "contention_begin", 8, 1, lock_addr=0xf0).add(61, "contention_end", 8, 1,
                                                                lock_addr=0xf0)
    figures = f"acquired hold_total_ns hold_min_ns {WAITS}"
    assert cells(rows(*REPORT, trace.write()), "lock " + figures) == ["inode,3,113,3,1,40,40,0"]
    assert cells(rows(*REPORT, "--by", "thread,address", "--sort", "hold_max", "trace.dat"),
                 "tid address hold_total_ns") == ["7,0x200,60", "7,0x100,50", "8,0x100,3"]


def test_the_guests_lockdep_events_agree_with_perfs_text():
    folder = shared("guest/ppc64")
    acquired, held, open_since = Counter(), Counter(), defaultdict(list)
    for seconds, nanoseconds, event, address, name in re.findall(
            r"(\d+)\.(\d+): lock:lock_(\w+): (\S+) (?:try )?(?:read )?(.*)",
            lzma.decompress((folder / "lock-g.script.xz").read_bytes()).decode()):
        if event == "acquire":
            acquired[name] += 1
            open_since[address].append(int(seconds + nanoseconds))
        elif open_since[address]:
            held[name] += int(seconds + nanoseconds) - open_since[address].pop()
    recording = ("--kallsyms", unpacked(folder / "kallsyms.xz"), folder / "lock-g.data")
    table = rows(*REPORT, *recording)
    assert +Counter({row["lock"]: int(row["acquired"]) for row in table}) == acquired
    assert +Counter({row["lock"]: int(row["wait_and_hold_total_ns"] or 0) for row in table}) == held
    assert set(cells(table, "contended hold_total_ns")) == {","}
    pairs = cells(rows(*REPORT, "--by", "lock,caller", *recording), "lock caller")
    assert "&dentry->d_lock,dput" in pairs
    assert not [pair for pair in pairs if re.search(r",\.?_*(lock_acq|raw_spin|trace|down_)", pair)]


def test_live_contention():
    need_tracefs("events/lock/contention_begin")
    program = compile_program("lock_fighter.c", "-pthread")
    sonde("lock", "record", program)
    events = samples()
    writers = [row for row in rows(*REPORT, "--by", "caller") if row["type"] == "rwsem:W"]
    assert {"vm_mmap_pgoff", "__vm_munmap"} & {row["caller"] for row in writers}
    assert sum(int(row["contended"]) for row in writers) \
        == sum(event["fields"].get("flags") == WRITE for event in events)
    assert all(int(row["wait_total_ns"]) > 0 for row in writers)

    sonde("lock", "record", "-c", "3", program)
    assert set(cells(rows(*REPORT), "wait_total_ns")) == {""}
    assert "no wait or hold can be timed" in sonde(*REPORT).stderr


def test_refusals():
    Trace({"app:other": "int a"}).add(1, "other").write()
    assert "has no lock events" in sonde(*REPORT, "trace.dat", status=1).stderr
    assert "none of lock" in sonde(*REPORT, "--by", "colour", status=2).stderr
    assert "none of acquired" in sonde(*REPORT, "--sort", "colour", status=2).stderr


def test_nothing_to_show_is_said():
    Trace(CONTENTION).add(1, "contention_begin").write()
    assert sonde(*REPORT, "--tid", "99", "trace.dat").stdout.startswith("No waits or holds")
