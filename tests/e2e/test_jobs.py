"""--jobs changes no output, and no table is copied. Each recording here fills many batches."""

import os
from pathlib import Path

import pytest
from perfdata_files import MMAP, SAMPLE
from recording import build_case
from sketch import CODE, SIZE, Sketch
from sketch_events import PREEMPTED, Timetable
from spans import CONTENTION, PerfTrace, Trace
from support import SONDE, need_perf_events, need_root, only_x86_64, peak_kb, perf, samples, sonde

VIEWS = ["report --stdio", "report --html out", "script", "script --format csv",
         "script --format jsonl", "export --format folded", "export --format firefox"]
MORE_VIEWS = ["report --stdio -g fractal,callee -s pid,caller", "info --json",
              "script --deltatime --show-task-events --show-mmap-events",
              *(f"export --format {name}" for name in ("svg", "pprof", "perfetto", "perf.data"))]
TURNS, HITS = 300, 37


def assert_same(commands, *arguments, **options):
    def outcome(command, jobs):
        result = sonde(*command.split(), "--jobs", jobs, *arguments, text=False, **options)
        return Path("out").read_bytes() if " out" in command else result.stdout, result.stderr

    for command in commands:
        alone = outcome(command, 1)
        assert alone[0], command
        assert not [jobs for jobs in (2, 7, 64) if outcome(command, jobs) != alone], command


def changing(name="perf.data", turns=TURNS):
    """In each turn one of five processes takes a new name, and maps a new file over its leaf."""
    sketch = Sketch().start()
    sketch.address("leaf")
    for turn in range(turns):
        pid = 100 + turn % 5
        if turn % 7 == 0:
            sketch.fork(7, pid)
        sketch.start(f"turn{turn}", pid).map(f"/gone/{turn % 11}.so", pid, CODE, SIZE)
        for hit in range(HITS):
            sketch.hit(f"main;f{turn % 9};g{hit};leaf", pid=pid)
        if turn % 50 == 9:
            sketch.lose(turn)
    return sketch.save(name)


def test_each_sample_has_the_name_and_the_mappings_of_its_time():
    assert [(row["comm"], row["stack"][0]["dso"]) for row in samples("-j7", *changing())] == [
        (f"turn{turn}", f"/gone/{turn % 11}.so") for turn in range(TURNS) for _ in range(HITS)]


def test_a_kernel_that_is_mapped_late():
    Path("kallsyms").write_text("ffff800000001000 T _text\nffff800000002000 T a\n"
                                "ffff800000003000 T b\nffff800000004000 T _etext\n")
    sketch, text = Sketch(), 0xffff800000000000
    sample = sketch.pack("QIIQQQ", text + 0x2008, 7, 7, 0, 1, 0)
    sketch.add(SAMPLE, sample, misc=1)
    sketch.add_timed(MMAP, sketch.pack("iIQQQ24s", -1, 0, text, 0x4000, text,
                                       b"[kernel.kallsyms]_text"), 0, misc=1)
    sketch.add(SAMPLE, sample, misc=1)
    assert sonde("script", "-F", "ip,sym", "--kallsyms", "kallsyms",
                 *sketch.save()).stdout.split()[1::2] == ["a", "b"]


def test_every_view():
    assert_same(VIEWS + MORE_VIEWS, *changing())


@pytest.mark.parametrize("choice", ["--time 1.002,1.009", "--time 10%-30%,60%-90%", "--dsos 3.so",
                                    "--pid 101,103"])
def test_filters(choice):
    assert_same(["report --stdio", "script --reltime"], *choice.split(), *changing())


def test_several_files():
    changing("short.data", 100)
    changing()
    assert_same([*VIEWS, "script --time 1.002,1.009", "diff", "diff --svg out"], "--symfs", "root",
                "short.data", "perf.data")


def test_a_pipe():
    changing()
    piped = sonde("export", "--format", "perf.data", "-o", "-", text=False).stdout
    assert_same(["report --stdio", "script"], "--symfs", "root", "-", input=piped)


def test_waits_off_the_cpu():
    table = Timetable()
    for turn in range(4000):
        table.run(10 * turn)
        table.wait(10 * turn + 1, 10 * turn + 2 + turn % 7, PREEMPTED * (turn % 3 == 0))
    assert_same([*VIEWS, "script --time 12.0025,31.0015"], *table.save())


@pytest.mark.parametrize("kind", [Trace, PerfTrace])
def test_tracepoints(kind):
    trace = kind({**CONTENTION,
                  "kmem:mm_page_alloc": "long pfn, int order, gfp_t gfp_flags, int migratetype",
                  "vmscan:mm_vmscan_direct_reclaim_begin": "int order, gfp_t gfp_flags",
                  "vmscan:mm_vmscan_direct_reclaim_end": "unsigned long nr_reclaimed"})
    for turn in range(2000):
        for step, event in enumerate(trace.events, 1):
            trace.add(1000 * turn + step * (1 + turn % 90), event, tid=7 + turn % 3, cpu=turn % 2,
                      lock_addr=turn % 13, pfn=turn, gfp_flags=turn % 8, nr_reclaimed=turn)
    assert_same(["script", "script --layout ftrace", "script --format tsv", "script --format jsonl",
                 "report --stdio -s trace", "export --format perfetto", "lock report",
                 "kmem report -s gfp_flags,tid", "reclaim report", "reclaim report --summary",
                 "latency --begin contention_begin --end contention_end"], trace.write())


def test_a_late_event_that_tells_where_pages_lie():
    trace = Trace({"kmem:mm_page_free": "long pfn", "pagemap:lru": "long pfn, void * page"})
    for texts in trace.file.formats.values():
        texts[0] = texts[0].replace("void * page", "struct page * page").replace(
            '"pfn=%lu", REC->pfn', '"page=%p", vmemmap + REC->pfn')
    for turn in range(9000):
        trace.add(turn, "lru" if turn > 8000 else "page_free", pfn=turn, page=64 * (turn + 16))
    assert_same(["script", "script --format csv", "report --stdio -s pfn"], trace.write())
    assert samples("-j7", "trace.dat")[1]["text"] == f"page={64 * 17:016x}"


@only_x86_64
@pytest.mark.parametrize("recorder, flag", [(sonde, "--off-cpu"), (perf, "--call-graph=dwarf,512")])
def test_real_programs_and_a_jit_that_reuses_an_address(recorder, flag):
    need_perf_events()
    if recorder is sonde:
        need_root()
    build_case("jit_ways.c", output="jit")
    build_case("thread_names.c", "-pthread", output="threads")
    pid = recorder("record", flag, "-F", 20000, "-o", "perf.data", "--", "sh", "-c",
                   "./threads & ./jit map guarded reused; wait").stdout.split()[0]
    try:
        assert_same([*VIEWS, "report --stdio -s dso,sym,srcline", "annotate thread_work"])
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink()


@pytest.mark.parametrize("command", ["report --stdio", "script", "script --format jsonl"])
def test_memory_does_not_grow(command):
    """The tables for these 62,500 stacks take 20 MB, which no thread may have for itself."""
    if b"__asan_init" in SONDE.read_bytes():
        pytest.skip("AddressSanitizer has memory of its own for each thread")
    sketch = Sketch().start()
    names = [f"{'long_' * 40}{number}" for number in range(250)]
    for first in names:
        for second in names:
            sketch.hit(f"{first};{second};{first}")
    arguments = [*command.split(), *sketch.save()]
    caches = 4000 + 600 * min(os.cpu_count(), 62)
    assert peak_kb(*arguments, "-j64") < peak_kb(*arguments, "-j2") + caches
