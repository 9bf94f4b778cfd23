"""`sonde reclaim`, against the kernel's counters and against traces whose answers are known."""

import json
import lzma
import os
import re
import subprocess
from ast import literal_eval
from collections import Counter
from pathlib import Path

import pytest
from recording import started, wait_until
from spans import Trace, cells, rows
from support import ROOT, SONDE, need, run, shared, sonde, unpacked
from tracing import need_tracefs

REPORT = ("reclaim", "report")
ANON, FILE, SYNC, ASYNC = 1, 2, 4, 8
FRAG = "guest/x86_64/reclaim2/reclaim-frag.data.xz"


def layouts(begin, end, shrink, write, **more):
    events = {"lru_shrink_inactive": shrink, write: "unsigned long pfn, int reclaim_flags",
              "kswapd_wake": "int nid, int order", "kswapd_sleep": "int nid",
              "wakeup_kswapd": "int nid, int zid, int order", **more}
    for kind in "direct", "memcg", "memcg_softlimit":
        events |= {f"{kind}_reclaim_begin": begin, f"{kind}_reclaim_end": end}
    return {f"vmscan:mm_vmscan_{name}": fields for name, fields in events.items()} | {
        "vmscan:mm_shrink_slab_start": "void * shrink, int nid, gfp_t gfp_flags",
        "vmscan:mm_shrink_slab_end": "int nid, void * shrink, int retval"}


PAGES = "unsigned long nr_scanned, unsigned long nr_reclaimed"
END = "unsigned long nr_reclaimed"
KERNELS = {
    "4.4": layouts("int order, int may_writepage, gfp_t gfp_flags", END,
                   f"int nid, int zid, {PAGES}, int priority, int reclaim_flags", "writepage"),
    "4.14": layouts("int order, int may_writepage, gfp_t gfp_flags, int classzone_idx", END,
                    f"int nid, {PAGES}, unsigned long nr_dirty, unsigned long nr_activate, "
                    "int priority, int reclaim_flags", "writepage"),
    "5.10": layouts("int order, gfp_t gfp_flags", END,
                    f"int nid, {PAGES}, unsigned int nr_activate0, unsigned int nr_activate1, "
                    "int priority, int reclaim_flags", "writepage"),
    "7.3": layouts("unsigned long gfp_flags, u64 memcg_id, int order", END + ", u64 memcg_id",
                   f"int nid, {PAGES}, int priority, int reclaim_flags", "write_folio",
                   node_reclaim_begin="int nid, int order, unsigned long gfp_flags",
                   node_reclaim_end=END, balance_pgdat_begin="int nid, int order",
                   balance_pgdat_end="int nid, int order, " + END,
                   throttled="int nid, int usec_timeout, int usec_delayed, int reason"),
}


def shrink(trace, time, scanned, reclaimed, kind=FILE, **who):
    return trace.add(time, "lru_shrink_inactive", nr_scanned=scanned, nr_reclaimed=reclaimed,
                     reclaim_flags=kind | ASYNC, **who)


@pytest.mark.parametrize("order, word_size", [("<", 8), (">", 4)])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_layouts_of_all_kernels_give_the_same_row(kernel, order, word_size):
    trace = Trace(KERNELS[kernel], order=order, word_size=word_size)
    write = "write_folio" if kernel == "7.3" else "writepage"
    trace.add(100, "direct_reclaim_begin", order=2, gfp_flags=7, may_writepage=1, classzone_idx=3)
    shrink(shrink(trace, 110, 32, 30), 120, 20, 4, ANON)
    trace.add(130, write, reclaim_flags=ANON | ASYNC).add(140, write, reclaim_flags=FILE | SYNC)
    trace.add(150, write, reclaim_flags=ANON | ASYNC)
    trace.add(600, "direct_reclaim_end", cpu=1, nr_reclaimed=35)
    lines = sonde(*REPORT, "--format", "tsv", trace.write()).stdout.splitlines()
    assert lines[0].startswith("kind\tstart_ns\tduration_ns\tcpu\tpid\ttid\tcomm\torder\t"
                               "gfp_flags\tnr_reclaimed\tnr_scanned\tnr_written\tstatus\t")
    assert cells(rows(*REPORT, "trace.dat"),
                 "kind duration_ns order gfp_flags nr_reclaimed nr_reclaimed_lru nr_scanned_file "
                 "nr_scanned_anon nr_reclaimed_anon nr_written_file nr_written_anon status") \
        == ["direct,500,2,GFP_BOTH|__GFP_FOUR,35,34,32,20,4,1,2,ok"]
    assert "Writes: 3 (file sync 1, file async 0, anon sync 0, anon async 2)" \
        in sonde(*REPORT, "--summary", "trace.dat").stdout


def test_inner_spans_are_not_counted_twice():
    trace = Trace(KERNELS["7.3"], kallsyms="0000000000001000 t cache_scan\n0000000000002000 t b\n")
    trace.add(10000, "direct_reclaim_begin").add(11000, "memcg_softlimit_reclaim_begin", memcg_id=9)
    shrink(trace, 12000, 8, 5).add(13000, "memcg_softlimit_reclaim_end", nr_reclaimed=5)
    trace.add(14000, "shrink_slab_start").add(14500, "shrink_slab_end", retval=77)
    shrink(trace, 15000, 2, 1).add(19000, "throttled", usec_delayed=3, reason=4)
    trace.add(20000, "direct_reclaim_end", nr_reclaimed=6)
    trace.add(30000, "node_reclaim_begin", nid=1).add(30100, "node_reclaim_end")
    assert cells(rows(*REPORT, trace.write()), "kind inside start_ns duration_ns nr_scanned "
                 "slab_ns throttled_ns nr_objects memcg_id") == [
        "memcg_softlimit,direct,11000,2000,8,0,0,,9", "slab,direct,14000,500,,,,77,",
        "throttled,direct,16000,3000,,,,,", "direct,,10000,10000,10,500,3000,,",
        "node,,30000,100,0,0,0,,"]
    assert cells(rows(*REPORT, "--kind", "throttled", "trace.dat"), "detail") == ["noprogress"]
    by_task = sonde(*REPORT, "--summary", "trace.dat").stdout.split("Stalls by task\n")[1]
    assert by_task.splitlines()[1].split()[1:4] == ["2", "0", "0.010"]


def test_kswapd_by_its_wakes_or_by_its_own_pair():
    def kswapd(with_pair):
        trace = Trace(KERNELS["7.3"], comms={7: "kswapd0"})
        for start in 100, 200:
            trace.add(start, "kswapd_wake", order=3)
            if with_pair:
                trace.add(start + 1, "balance_pgdat_begin", order=3)
            shrink(trace, start + 10, 9, 4)
            if with_pair:
                trace.add(start + 21, "balance_pgdat_end", nr_reclaimed=5)
        return cells(rows(*REPORT, trace.add(900, "kswapd_sleep").write()),
                     "kind duration_ns order nr_scanned nr_reclaimed")

    assert kswapd(with_pair=False) == ["kswapd,800,3,18,8"]
    assert kswapd(with_pair=True) == ["kswapd,20,3,9,5"] * 2


def test_incomplete_spans_are_counted_but_give_no_times():
    trace = Trace(KERNELS["5.10"])
    shrink(trace, 5, 6, 3).add(10, "direct_reclaim_end", nr_reclaimed=40)
    trace.add(20, "direct_reclaim_begin").add(1000, "direct_reclaim_begin")
    trace.add(2_001_000, "direct_reclaim_end").add(3_000_000, "direct_reclaim_begin").lose()
    shrink(trace.add(900_000_000, "direct_reclaim_end"), 950_000_000, 11, 1)
    assert cells(rows(*REPORT, trace.write()), "status duration_ns order nr_scanned") \
        == ["no_begin,,,6", "no_end,,0,", "ok,2000000,0,0", "crosses_gap,,0,"]
    summary = sonde(*REPORT, "--summary", "trace.dat").stdout
    assert summary.startswith(
        "Direct reclaims: 4\n"
        "  Whole, and so in the times: 1; no_begin: 1; no_end: 1; crosses_gap: 1\n"
        "  Latency: total 2.000 ms, max 2.000 ms, avg 2.000 ms, min 2.000 ms\n")
    assert "Outside any span\n  Pages scanned: 11 " in summary
    assert "# gap: lost_records" in sonde(*REPORT, "trace.dat").stdout


def test_what_was_not_recorded_is_unknown_and_files_do_not_mix():
    Trace(KERNELS["4.4"]).add(10, "direct_reclaim_begin").add(30, "direct_reclaim_end") \
        .add(40, "direct_reclaim_begin").write("a.dat")
    Trace(KERNELS["7.3"]).add(50, "direct_reclaim_end").write("b.dat")
    table = rows(*REPORT, "a.dat", "b.dat")
    assert cells(table, "file status nr_scanned nr_written host") \
        == ["a.dat,ok,,,", "a.dat,no_end,,,", "b.dat,no_begin,,,"]
    assert "Pages scanned: unknown" in sonde(*REPORT, "--summary", "a.dat").stdout


def test_refusals():
    Trace({"app:other": "int a"}).add(1, "other").write()
    assert "has no reclaim events" in sonde(*REPORT, "trace.dat", status=1).stderr
    assert "none of direct" in sonde(*REPORT, "--kind", "fast", status=2).stderr
    assert "only page-reclaim" in sonde("script", "report", "other", status=2).stderr


def total(table, column, *kinds):
    return sum(int(row[column] or 0) for row in table if row["kind"] in kinds)


@pytest.mark.parametrize("name", ["reclaim1/reclaim-classic.data.xz", "reclaim1/reclaim-mglru.data",
                                  "reclaim2/reclaim-frag.data.xz", "reclaim2/reclaim-v7.dat"])
def test_guest_recordings_give_the_figures_of_their_checks(name):
    check = shared(f"guest/x86_64/{name.split('.')[0]}.vmcheck.txt").read_text()
    events = literal_eval(re.search("{.*}", check)[0])
    recording = unpacked(shared(f"guest/x86_64/{name}"))
    table = rows(*REPORT, "--kind", "direct,kswapd,memcg,compaction", recording)
    summary = sonde("script", "report", "page-reclaim", "--summary", "-i", recording).stdout

    def expected(label):
        return int(re.search(label + r" / [^\n]*? (\d+) +\d+ ", check)[1])

    times = re.search(r"total (\S+) max (\S+) min (\S+)", check).groups()
    assert re.match(r"Direct reclaims: {}\n  Latency: total {} ms, max {} ms, avg \S+ ms, min {} ms"
                    .format(events["direct_reclaim_begin"], *times), summary)
    for title, event in [("Memcg reclaims", "memcg_reclaim_begin"), ("Kswapd wakes", "kswapd_wake"),
                         ("Kswapd wake requests", "wakeup_kswapd"),
                         ("Slab shrinks", "mm_shrink_slab_start"),
                         ("Compactions", "mm_compaction_begin")]:
        assert f"\n{title}: {events[event]}\n" in summary
    assert sorted(Counter(int(row["order"]) for row in table if row["kind"] == "direct").items()) \
        == literal_eval(re.search("direct orders (.*)", check)[1])
    assert total(table, "nr_reclaimed", "direct") == expected("direct_reclaim_end nr_reclaimed")
    writes = literal_eval(re.search("write_folio ({.*})", check)[1])
    for (kind, _), count in writes.items():
        assert total(table, "nr_written_anon", kind) == count
        assert total(table, "nr_scanned", kind) == expected(f"scan {kind}")
        assert total(table, "nr_reclaimed_lru", kind) == expected(f"steal {kind}")
    for pages in "file", "anon":
        for column, word in ("nr_scanned_", "scan"), ("nr_reclaimed_", "steal"):
            assert total(table, column + pages, "direct", "kswapd", "memcg") \
                == expected(f"{word} {pages}")


def test_the_raw_stream_merges_pairs_and_keeps_the_rest():
    folder = shared("guest/x86_64/reclaim1")
    lines = sonde(*REPORT, folder / "reclaim-mglru.data").stdout.splitlines()
    by_perf = lzma.decompress((folder / "reclaim-mglru.script.xz").read_bytes()).decode()

    def lru_events(text):
        return [line.split() for line in text if "mm_vmscan_lru_" in line]

    assert lru_events(lines) == lru_events(by_perf.splitlines())
    assert sum(" direct: latency=" in line for line in lines) == 36
    assert not any("_reclaim_begin" in line or "_reclaim_end" in line for line in lines)
    times = [float(re.search(r"\] +(\S+):", line)[1]) for line in lines]
    assert times == sorted(times)


def test_recordings_of_several_machines_name_their_host():
    files = shared("guest/x86_64/reclaim1/reclaim-mglru.data"), Trace(KERNELS["4.4"]).add(
        1, "direct_reclaim_end").write()
    assert Counter(cells(rows(*REPORT, "--kind", "direct", *files), "host")) == {"guest": 36, "": 1}


def test_the_manuals_example_in_r():
    manual = (ROOT / "docs/reclaim.md").read_text()
    script = re.search(r"```r\n(.*?)```\s*```\n(.*?)```", manual, re.S)
    rscript = need("Rscript")
    Path("stalls.csv").write_text(sonde(*REPORT, "--format", "csv", unpacked(shared(FRAG))).stdout)
    Path("example.r").write_text(script[1])
    assert run(rscript, "example.r").stdout.split() == script[2].split()


def assert_the_excess_was_reclaimed(table):
    stalls = [row for row in table if row["kind"] == "memcg"]
    assert {(row["status"], row["comm"]) for row in stalls} == {("ok", "cache_reader")}
    megabytes = total(stalls, "nr_reclaimed", "memcg") * os.sysconf("SC_PAGESIZE") >> 20
    assert 47 <= megabytes <= 80


def test_live_reclaim_in_a_small_cgroup(squeezed):
    sonde("script", "record", "page-reclaim", "-g", "--", *squeezed)
    table = rows(*REPORT)
    assert_the_excess_was_reclaimed(table)
    assert any("read_all;" in row["stack"] and "try_to_free_mem_cgroup_pages" in row["stack"]
               for row in table)
    summary = sonde(*REPORT, "--summary").stdout
    assert "\tread_all\n" in summary and "Stalls by cgroup\n" in summary
    counter, events = map(int, re.search(r"pgsteal_file +(\d+) +(\d+)", summary).groups())
    assert events == total(table, "nr_reclaimed_file", "memcg", "direct")
    assert counter >= 0.9 * events > 0  # the machine's counter lags, and others add to it


@pytest.mark.parametrize("flags", [[], ["--renew-after=0"]])
def test_watching_live(squeezed, pairing, flags):
    output = run(SONDE, "reclaim", "watch", *pairing, *flags, "-g", "--format", "jsonl", "--",
                 "sh", "-c", '"$@"; sleep 0.5', "sh", *squeezed).stdout
    table = [json.loads(line) for line in output.splitlines()]
    assert_the_excess_was_reclaimed(table)
    assert all("try_to_free_mem_cgroup_pages" in row["stack"]
               for row in table if row["kind"] == "memcg")


def test_watch_lets_go_of_programs_that_have_ended():
    def held():
        """The sizes of the copies that sonde has made of programs."""
        ranges = re.findall(r"^(\w+)-(\w+) .*memfd:sonde",
                            Path(f"/proc/{watch.pid}/maps").read_text(), re.M)
        return [int(end, 16) - int(start, 16) for start, end in ranges]

    need_tracefs("events/vmscan")
    program, mark = Path(need("true")).read_bytes(), 4 << 20
    for number in range(601):
        Path(f"copy{number}").write_bytes(program + bytes(mark if number == 600 else 0))
        Path(f"copy{number}").chmod(0o755)
    with started(SONDE, "reclaim", "watch", "sh", "-c",
                 "for i in $(seq 0 600); do ./copy$i; done; read line",
                 stdin=subprocess.PIPE) as watch:
        wait_until(lambda: max(held(), default=0) > mark, "the last program is known")
        wait_until(lambda: len(held()) < 450, "the first programs are forgotten")
        watch.communicate("\n")


def test_watch_shows_the_last_span_while_the_cpus_stay_silent(squeezed, pairing):
    def shown():
        return [json.loads(line) for line in Path("rows").read_text().split("\n")[:-1]]

    command = (SONDE, "reclaim", "watch", *pairing, "--format", "jsonl", "--",
               "sh", "-c", '"$@"; touch done; read line', "sh", *squeezed)
    with open("rows", "w") as out, started(*command, stdin=subprocess.PIPE, stdout=out) as watch:
        wait_until(Path("done").exists, "the command has read its file")
        wait_until(lambda: sum(row["nr_reclaimed"] for row in shown() if row["kind"] == "memcg")
                   * os.sysconf("SC_PAGESIZE") >> 20 >= 47, "its reclaim is shown")
        watch.communicate("\n")
    assert_the_excess_was_reclaimed(shown())
