"""sonde kmem: on made-up histories, on a known workload, and on other machines' recordings."""

import collections
import os
import random
import re

import pytest
from spans import PerfTrace, cells, rows
from support import compile_program, jsonl, shared, sonde, unpacked
from tracedat import TraceDat, event_format
from tracing import need_tracefs

ALLOC, FREE = 11, 12
PAGE = [("unsigned long pfn", 8, 8), ("unsigned int order", 16, 4)]


def history(events):
    """A trace.dat of (ALLOC or FREE, pid, pfn, order)."""
    file = TraceDat(formats={"kmem": [
        event_format("mm_page_alloc", ALLOC,
                     PAGE + [("unsigned int gfp_flags", 20, 4), ("int migratetype", 24, 4)],
                     '"gfp_flags=%s", __print_flags(REC->gfp_flags, "|", {1, "A"}, {2, "B"})'),
        event_format("mm_page_free", FREE, PAGE, '""')]})
    file.buffers = {"": [file.pages(enumerate(
        (file.record(kind, pid, file.pack("QIIi", pfn, order, 3, 0))
         for kind, pid, pfn, order in events), 1))]}
    return file.write()


def report(*arguments):
    return jsonl(*arguments, command="kmem report")


def test_frees_are_matched_page_by_page():
    chance = random.Random(3)
    events = [(chance.choice([ALLOC, FREE]), chance.randrange(1, 6),
               chance.randrange(512) >> order << order, order)
              for order in chance.choices([0, 0, 0, 1, 2, 5], k=3000)]
    owners, truth = {}, collections.defaultdict(collections.Counter)
    for kind, pid, pfn, order in events:
        for page in range(pfn, pfn + 2**order):
            if page in owners:
                truth[owners.pop(page)]["freed" if kind == FREE else "freed_unseen"] += 1
            if kind == ALLOC:
                owners[page] = pid
                truth[pid]["pages"] += 1
    for pid in owners.values():
        truth[pid]["live"] += 1
    assert {row["tid"]: {name: row[name] for name in truth[row["tid"]]}
            for row in report("--sort", "tid", history(events))} == truth


def test_failures_flags_and_the_live_view():
    path = history([(ALLOC, 1, 8, 3), (ALLOC, 2, 16, 1), (ALLOC, 2, 2**64 - 1, 9), (FREE, 3, 8, 3),
                    (FREE, 3, 99, 0)])
    assert cells(rows("kmem", "report", path),
                 "order failures live peak_live gfp_flags migratetype caller") \
        == ["3,0,0,8,A|B,unmovable,", "1,0,2,2,A|B,unmovable,", "9,1,0,0,A|B,unmovable,"]
    assert [row["tid"] for row in report("--live", "-s", "tid", path)] == [2]
    totals = dict(re.findall(r"^([\w ]+): +(\d+)", sonde("kmem", "report", path).stdout, re.M))
    assert totals == {"Allocations": "2", "Failures": "1", "Allocated": "10", "Freed": "8",
                      "Live at the end": "2", "Peak live": "10", "Other frees": "1"}


def test_what_is_live_is_unknown_without_frees():
    path = history([(ALLOC, 1, 8, 3)])
    assert report(path)[0].get("live") is None
    assert "mm_page_free" in sonde("kmem", "report", "--live", path, status=1).stderr
    assert "no key size" in sonde("kmem", "report", "-s", "size", path, status=2).stderr
    assert "sonde kmem record" in sonde("kmem", "report", history([]), status=1).stderr


@pytest.mark.parametrize("arch", ["x86_64", "arm64", "riscv64", "ppc64"])
def test_other_machines(arch):
    folder = shared("guest") / arch
    table = report("--kallsyms", folder / "kallsyms.xz", folder / "kmem-g.data")
    printed = unpacked(folder / "kmem-g.script.xz").read_text(errors="replace")
    assert sum(row["allocations"] for row in table) == printed.count(" kmem:mm_page_alloc: ")
    assert not [row for row in table if re.search("alloc_pages|trace_|0x", row["caller"])]
    assert any(row["gfp_flags"].startswith("GFP_HIGHUSER_MOVABLE") and
               row["migratetype"] == "movable" for row in table)


def test_a_workload_whose_pages_are_known():
    need_tracefs()
    program = compile_program("page_toucher.c")
    with os.fdopen(os.memfd_create("kept")) as kept:
        sonde("record", "-e", "kmem:mm_page_alloc,kmem:mm_page_free", "--call-graph", "fp",
              "--kernel-callchains", program, stdin=kept)
    table = report("--sort", "caller")
    taken, written = table[:2]
    assert 3000 <= taken["pages"] < 3100
    assert re.search("anon|fault|pte_missing", taken["caller"])
    assert (written["pages"], written.get("live"), written["maybe_freed"]) == (500, None, 500)
    assert "shmem" in written["caller"]
    assert taken["freed"] > 2500


def test_a_filter_chooses_allocations_and_hides_no_free():
    path = history([(ALLOC, 1, 8, 3), (ALLOC, 2, 16, 1), (ALLOC, 1, 32, 0), (FREE, 3, 8, 3),
                    (ALLOC, 2, 32, 0), (FREE, 1, 16, 1)])
    assert [(row["pages"], row["freed"], row["freed_unseen"], row["live"])
            for row in report("--tid", "1", "-s", "tid", path)] == [(9, 8, 1, 0)]
    assert "Other frees" not in sonde("kmem", "report", "--tid", "1", path).stdout


def test_one_file_without_frees_makes_what_is_live_unknown():
    os.rename(history([(ALLOC, 1, 8, 3), (FREE, 1, 8, 3)]), "whole.dat")
    assert [(row["pages"], row.get("live"))
            for row in report("whole.dat", history([(ALLOC, 1, 8, 3)]))] == [(16, None)]
    assert "trace.dat has no" in sonde("kmem", "report", "whole.dat", history([]), status=1).stderr


def test_sampled_events_give_no_live_pages():
    need_tracefs()
    with os.fdopen(os.memfd_create("kept")) as kept:
        sonde("kmem", "record", "-c", 10, compile_program("page_toucher.c"), stdin=kept)
    assert "sampled" in sonde("kmem", "report").stderr
    assert {row.get("live") for row in report()} == {None}


def pages(**options):
    return PerfTrace({"kmem:mm_page_alloc": "unsigned long pfn, unsigned int order",
                      "kmem:mm_page_free": "unsigned long pfn, unsigned int order"}, **options)


def fates(path):
    return {row["tid"]: (row.get("live"), row.get("peak_live"), row["maybe_freed"])
            for row in report("-s", "tid", path)}


@pytest.mark.parametrize("command, at_exec, has_all", [
    ("perf kmem --page record", False, True), ("perf record make", True, False),
    ("perf record -p 7", False, False), ("perf record -C 0", False, False)])
def test_a_page_is_live_only_if_no_task_can_have_freed_it(command, at_exec, has_all):
    trace = pages(command=command, at_exec=at_exec)
    trace.add(1, "page_alloc", 7, pfn=8, order=2).add(2, "page_alloc", 8, pfn=16)
    path = trace.add(3, "page_free", 8, pfn=16).write()
    assert fates(path) == {7: (4, 4, 0) if has_all else (None, None, 4), 8: (0, 1, 0)}
    result = sonde("kmem", "report", "--live", path)
    assert re.search(f"Live at the end: +{4 if has_all else 'unknown'}\\b", result.stdout)
    assert ("sonde kmem record" in result.stderr) != has_all


def test_a_page_is_not_live_across_a_loss():
    trace = pages().add(10, "page_alloc", 7, pfn=8, order=2).tell_loss(20, cpu=1)
    trace.add(30, "page_alloc", 8, pfn=16).add(40, "page_free", 8, pfn=9)
    assert fates(trace.write()) == {7: (None, None, 3), 8: (1, 1, 0)}
    assert fates(trace.tell_total().write()) == {7: (None, None, 3), 8: (None, None, 1)}


def test_the_kernels_count_shows_what_fired_no_event():
    trace = pages().add(10, "page_alloc", pfn=8).attach("vmstat-start", "pgalloc_dma 1\n")
    path = trace.attach("vmstat-end", "pgalloc_dma 3\npgalloc_normal 60\n").write()
    assert re.search(r"By /proc/vmstat: +62 pages", sonde("kmem", "report", path).stdout)
    assert "vmstat" not in sonde("kmem", "report", "--tid", "7", path).stdout
