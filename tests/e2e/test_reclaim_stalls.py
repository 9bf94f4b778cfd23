"""Which spans are stalls, what the kernel's pressure adds, and zeroes that would be false."""

import re
from pathlib import Path

import pytest
from spans import PerfTrace, Trace, cells, rows
from support import shared, sonde, unpacked
from tracing import need_tracefs

REPORT = ("reclaim", "report")
MS = 1_000_000
FRAG = "guest/x86_64/reclaim2/reclaim-frag.data.xz"
EVENTS = {f"vmscan:mm_vmscan_{name}": fields for name, fields in {
    "direct_reclaim_begin": "int order", "direct_reclaim_end": "long nr_reclaimed",
    "memcg_reclaim_begin": "int order", "memcg_reclaim_end": "long nr_reclaimed",
    "kswapd_wake": "int order", "kswapd_sleep": "int nid", "write_folio": "int reclaim_flags",
    "lru_shrink_inactive": "long nr_scanned, long nr_reclaimed, int reclaim_flags"}.items()} | {
    "compaction:mm_compaction_begin": "bool sync", "compaction:mm_compaction_end": "bool sync"}


def summary(*arguments):
    return sonde(*REPORT, "--summary", *arguments).stdout


def section(text, title):
    """The words of each row of the table below a title."""
    return [line.split() for line in text.split(title)[1].split("\n\n")[0].splitlines()[2:]]


def span(trace, kind, start, end, tid=7, **values):
    return trace.add(start * MS, f"{kind}_begin", tid, **values).add(end * MS, f"{kind}_end", tid,
                                                                     **values)


def test_a_tasks_compaction_is_a_stall_and_counted_once():
    trace = PerfTrace(EVENTS, comms={7: "app", 9: "kcompactd0"})
    span(span(trace, "compaction", 1, 31), "compaction", 40, 140, tid=9)
    span(trace.add(200 * MS, "direct_reclaim_begin"), "compaction", 201, 205)
    text = summary(trace.add(210 * MS, "direct_reclaim_end").write())
    assert [row[:4] for row in section(text, "Stalls by task")] == [["app-7", "2", "0", "40.000"]]
    assert re.findall(r"(\w+): latency=(\d+)", text) == [("compaction", "30"), ("direct", "10")]
    assert "Compactions: 3\n" in text and "which are stalls: 1\n" in text


def test_the_guests_direct_compactions_are_those_that_its_kernel_counted():
    check = shared("guest/x86_64/reclaim2/reclaim-frag.vmcheck.txt").read_text()
    count = re.search(r"not kcompactd / compact_stall +(\d+)", check)[1]
    text = summary("--kind", "compaction", unpacked(shared(FRAG)))
    assert f"which are stalls: {count}\n" in text and "Direct reclaims" not in text


def test_a_filter_says_what_it_left_out():
    assert summary("--min-latency", "1h", unpacked(shared(FRAG))).startswith(
        "Direct reclaims: 0\n  Left out by the filters: 621\n")


def counts(text):
    return dict(re.findall(r"^(Direct reclaims|Kswapd runs|Kswapd wakes): (\w+)", text, re.M))


def test_spans_that_could_not_be_recorded_are_not_zero():
    span(PerfTrace(EVENTS), "memcg_reclaim", 1, 2).write()
    assert set(counts(summary()).values()) == {"0"}
    span(PerfTrace(EVENTS, "sonde reclaim record app", at_exec=True), "memcg_reclaim", 1, 2).write()
    assert counts(summary()) \
        == {"Direct reclaims": "0", "Kswapd runs": "unknown", "Kswapd wakes": "unknown"}
    trace = PerfTrace({name: fields for name, fields in EVENTS.items() if "memcg" in name})
    trace.attach("vmstat-start", "allocstall_dma 1").attach("vmstat-end", "allocstall_dma 9")
    text = summary(span(trace, "memcg_reclaim", 1, 2).write())
    assert set(counts(text).values()) == {"unknown"}
    assert section(text, "Growth of")[0][:3] == ["allocstall", "8", "?"]


@pytest.mark.parametrize("release, scanned", [("6.1.0-18-amd64", ""), ("6.12.3", "0")])
def test_an_lru_that_fires_no_events_has_not_scanned_nothing(release, scanned):
    trace = span(PerfTrace(EVENTS, release=release), "direct_reclaim", 1, 2, nr_reclaimed=32)
    assert cells(rows(*REPORT, trace.write()), "nr_reclaimed nr_scanned") == [f"32,{scanned}"]
    assert f"Pages scanned: {scanned or 'unknown'}" in summary()


def test_the_lru_may_be_switched_while_recording():
    trace = PerfTrace(EVENTS, release="6.1.0").add(10, "direct_reclaim_begin")
    trace.add(20, "lru_shrink_inactive", nr_scanned=9).add(30, "direct_reclaim_end")
    span(span(trace, "direct_reclaim", 1, 2), "direct_reclaim", 3, 4, nr_reclaimed=32)
    assert cells(rows(*REPORT, trace.write()), "nr_scanned") == ["9", "0", ""]


def test_a_trace_dat_without_pageouts_may_not_have_recorded_them():
    trace = Trace(EVENTS).add(10, "direct_reclaim_begin")
    trace.add(20, "lru_shrink_inactive", nr_scanned=9).add(30, "direct_reclaim_end")
    assert cells(rows(*REPORT, trace.write()), "nr_scanned nr_written") == ["9,"]
    assert "Writes: unknown" in summary("trace.dat") and "pageout" not in summary("trace.dat")


def press(trace, cgroup, milliseconds):
    for name, total in ("start", 500), ("end", 500 + 1000 * milliseconds):
        trace.attach(f"memory-pressure-{name}{cgroup}",
                     f"some avg10=0.00 avg60=0.00 avg300=0.00 total={total}\nfull total=1\n")


def pressure(*arguments):
    return [" ".join(row[:5]) for row in section(summary(*arguments), "(PSI)")
            if row[0] != "The"]


def pressed(**options):
    """Two tasks in /web/a stall for 30 ms between them, and one in a passing cgroup for 5 more."""
    trace = PerfTrace(EVENTS, **options)
    for cgroup, milliseconds in ("", 20), ("/web", 120), ("/web/a", 100), ("/webs", 7), ("/db", 0):
        press(trace, cgroup, milliseconds)
    for time, event, tid in (10, "begin", 7), (20, "begin", 8), (30, "end", 7), (40, "end", 8):
        trace.add(time * MS, f"memcg_reclaim_{event}", tid, cgroup="/web/a")
    return span(trace, "memcg_reclaim", 50, 55, cgroup="/web/gone").write()


def test_pressure_that_no_span_explains():
    expected = ["120.000 35.000 85.000 /web", "100.000 30.000 70.000 /web/a",
                "7.000 0.000 7.000 /webs", "20.000 35.000 unknown the machine"]
    assert pressure(pressed()) == expected
    assert pressure("--kind", "direct", "--tid", "7") == expected
    assert pressure("--time", "0,0.045") == ["unknown 30.000 unknown the machine"]


def test_only_the_recorded_tasks_cgroups_are_shown():
    assert [row.split()[3] for row in pressure(pressed(command="sonde record app", at_exec=True))] \
        == ["/web,", "/web/a,", "the"]
    assert "7.000 0.000 7.000 /webs" in pressure(pressed(command="sonde record -G webs"))


def test_without_pressure_the_total_is_unknown():
    recording = unpacked(shared("guest/x86_64/traces/memory-high.data.xz"))
    assert pressure(recording) == ["unknown 1236.750 unknown the machine"]


def test_the_machines_pressure_is_stored_if_it_has_any():
    def total():
        try:
            return int(re.search(r"total=(\d+)", Path("/proc/pressure/memory").read_text())[1])
        except OSError:
            return None

    need_tracefs("events/vmscan")
    before = total()
    sonde("reclaim", "record", "true")
    stalled = pressure()[-1].split()[0]
    assert stalled == "unknown" if before is None else float(stalled) <= (total() - before) / 1000
