"""`sonde reclaim report --html`, in a browser."""

from spans import DIRECT, PerfTrace, Trace
from support import sonde

MS = 1_000_000
HOSTILE = "</script><b>"


def test_the_page_sums_what_is_chosen(browser):
    trace = Trace({**DIRECT,
                   "vmscan:mm_vmscan_lru_shrink_inactive":
                       "long nr_scanned, long nr_reclaimed, int reclaim_flags",
                   "vmscan:mm_vmscan_writepage": "int reclaim_flags",
                   "vmscan:mm_vmscan_kswapd_wake": "int order",
                   "vmscan:mm_vmscan_kswapd_sleep": "int nid"},
                  comms={7: HOSTILE, 8: "calm", 9: "kswapd0"})
    trace.add(MS, "kswapd_wake", 9).add(8 * MS, "kswapd_sleep", 9)
    for start, length, tid, order in (10, 1, 8, 0), (20, 3, 8, 0), (900, 40, 7, 9):
        trace.add(start * MS, "direct_reclaim_begin", tid, order=order)
        trace.add(start * MS + 1, "lru_shrink_inactive", tid, nr_scanned=10, nr_reclaimed=5,
                  reclaim_flags=1)
        if order:
            trace.add(start * MS + 2, "writepage", tid, reclaim_flags=1)
        trace.add((start + length) * MS, "direct_reclaim_end", tid)
    trace.lose().add(1001 * MS, "direct_reclaim_begin", 8)
    assert not sonde("reclaim", "report", "--html", "page.html", trace.write()).stdout

    browser.open("page.html")
    assert browser.texts("#figures b") \
        == ["4", "44 ms", "3 ms", "40 ms", "40 ms", "15", "50.00%", "1"]
    assert "1 of unknown length" in browser.texts("#figures .card")[0]
    assert "lost" in browser.texts("#quality")[0]
    assert [row[:3] for row in browser.rows("#tasks")] \
        == [[HOSTILE + "-7", "1", "40 ms"], ["calm-8", "3", "4 ms"]]
    assert {row[0]: row[2] for row in browser.rows("#compared")} == {
        "with pageout": "40 ms", "without pageout": "4 ms",
        "high order": "40 ms", "order 0": "4 ms"}
    assert browser.hover("#histogram .bars > :last-child") == ["32.8 ms to 65.5 ms", "1 (33.33%)"]

    browser.drag(".plot canvas", 0.7, 0.98)
    assert [row[0] for row in browser.rows("#worst")] == ["40 ms"]
    browser.click("#whole-range")
    browser.evaluate("kind.value = 'kswapd'; kind.onchange()")
    assert browser.texts("#figures b")[:2] == ["1", "7 ms"]


def test_the_page_has_direct_compaction_and_pressure(browser):
    trace = PerfTrace({"compaction:mm_compaction_begin": "bool sync",
                       "compaction:mm_compaction_end": "bool sync"},
                      comms={7: "app", 9: "kcompactd0"})
    trace.add(MS, "compaction_begin").add(6 * MS, "compaction_end")
    trace.add(10 * MS, "compaction_begin", 9).add(30 * MS, "compaction_end", 9)
    trace.attach("memory-pressure-start", "some total=0")
    trace.attach("memory-pressure-end", "some total=100000")
    sonde("reclaim", "report", "--html", "page.html", trace.write())
    browser.open("page.html")
    assert [row[:3] for row in browser.rows("#tasks")] == [["app-7", "1", "5 ms"]]
    assert [row[0] for row in browser.rows("#worst")] == ["5 ms"]
    assert browser.rows("#pressure") == [["the machine", "100 ms", "25 ms", "75 ms"]]
