"""`sonde report --html` and the SVG flame graph, in a browser."""

import pytest
from exports import (HOSTILE, export, inlined_recording, lossy_recording, real_recording,
                     reclaim_recording, sleeping_recording)
from sketch import Sketch
from support import samples, sonde

FLAME, TIMELINE = ".flame canvas", ".timeline canvas"
LABELS_END = 200


def row(depth):
    return 18 * depth + 9


def lane(index):
    return 24 + 22 * index + 11


def show(browser, *arguments, **options):
    assert not sonde("report", "--html", "page.html", *arguments).stdout
    return browser.open("page.html", **options)


def pixel(browser, selector, x, y):
    return browser.each(selector, f"[...it.getContext('2d').getImageData({x}, {y}, 1, 1).data]")[0]


def shares(browser, table="#functions"):
    return {cells[-2]: cells[:-2] for cells in browser.rows(table)}


@pytest.fixture
def page(browser):
    """The first 60 samples parse in one thread; after a gap, the last 40 draw in another."""
    sketch = Sketch().start("app").start("painter", tid=8)
    sketch.hit("main;parse;parse;copy", 40).hit("main;parse", 20).lose(5)
    sketch.hit("main;draw;copy", 30, tid=8).hit("main;draw", 10, tid=8)
    return show(browser, *sketch.save())


def test_functions_callers_and_callees(page):
    assert page.texts("#summary") == ["100 samples, 1 µs of cpu-clock"]
    assert list(shares(page).items()) == [
        ("copy", ["70.00%", "70.00%"]), ("parse", ["20.00%", "60.00%"]),
        ("draw", ["10.00%", "40.00%"]), ("main", ["0.00%", "100.00%"])]
    assert shares(page, "#callers") == {"parse": ["40.00%"], "draw": ["30.00%"]}
    page.click("#callers tbody tr")
    assert page.texts("#chosen") == ["parse"]
    assert shares(page, "#callers") == {"main": ["60.00%"], "parse": ["40.00%"]}
    assert shares(page, "#callees") == {"copy": ["40.00%"], "parse": ["40.00%"]}
    page.click("#functions th:nth-child(2)")
    assert list(shares(page)) == ["main", "copy", "parse", "draw"]


def test_the_flame_graph_zooms_inverts_and_searches(page):
    assert page.hover(FLAME, 0.3, row(3))[:2] == ["parse", "60.00% · 600 ns"]
    page.click(FLAME, 0.8, row(3))
    assert page.texts("#chosen") == ["draw"]
    assert page.hover(FLAME, 0.1, row(4))[:2] == ["copy", "30.00% · 300 ns"]
    assert page.hover(FLAME, 0.8, row(4)) == []
    page.click("#reset-zoom")
    page.click("#inverted")
    assert page.hover(FLAME, 0.6, row(1))[:2] == ["copy", "70.00% · 700 ns"]
    assert page.hover(FLAME, 0.6, row(2))[:2] == ["draw", "30.00% · 300 ns"]
    before = pixel(page, FLAME, 300, row(1))
    page.type("#search", "copy|dr")
    assert page.texts("#matched") == ["80.00% match"]
    assert list(shares(page)) == ["copy", "draw"]
    assert pixel(page, FLAME, 300, row(1)) != before
    page.type("#search", "(")
    assert page.texts("#matched") == ["0.00% match"]


def test_the_timeline_selects_ranges_and_threads_and_draws_gaps(page):
    [width] = page.each(TIMELINE, "it.width")

    def at(microseconds):
        return round(LABELS_END + (width - LABELS_END) * microseconds / 100)

    assert "5 records were lost" in page.texts("#quality")[0]
    assert "Gap: lost_records: 5 records" in page.hover(TIMELINE, at(60), lane(1))
    red, green, _, alpha = pixel(page, TIMELINE, at(60), 18)
    assert alpha and red > 2 * green
    page.drag(TIMELINE, at(49.5), at(70.5), lane(0))
    assert page.texts("#summary")[0].startswith("20 samples")
    assert shares(page)["draw"] == ["0.00%", "50.00%"]
    page.click("#zoom-range")
    assert "Gap: lost_records: 5 records" in page.hover(TIMELINE, at(50), lane(1))
    page.click("#whole-range")
    assert page.hover(TIMELINE, 20, lane(2)) == ["painter 8"]
    page.click(TIMELINE, 20, lane(2))
    assert shares(page) == {"copy": ["75.00%", "75.00%"], "draw": ["25.00%", "100.00%"],
                            "main": ["0.00%", "100.00%"]}


def test_names_stay_text_and_nothing_else_may_run(browser):
    page = show(browser, *lossy_recording("<img src=x>.data", host="<i>host"))
    assert HOSTILE in page.each("#functions .wide", "it.title")
    assert page.hover(FLAME, 0.1, row(3))[0] == HOSTILE
    assert page.hover(TIMELINE, 20, lane(1)) == ["</script><b> 8"]
    assert page.texts("header p") == ["<img src=x>.data · <i>host · x86_64"]
    assert page.evaluate("[window.pwned, document.images.length]") == [None, 0]
    with pytest.raises(AssertionError, match="Content Security Policy"):
        page.evaluate("document.body.append(element('script', {}, 'window.pwned = 1'))")
        page.evaluate("0")


def test_a_real_profile_equals_the_text_report_and_tells_frames_apart(browser):
    arguments = real_recording()
    page = show(browser, *arguments, dark=True)
    report = sonde("report", "-g", "none", "-q", "--sort", "symbol", "-t", ",", *arguments).stdout
    expected = {name[4:]: [own.strip(), total.strip()] for total, own, name in
                (line.split(",") for line in report.splitlines() if line and "0x" not in line)}
    page.type("#search", "^(?!.*0x)")
    shown = shares(page)
    assert "[cut]" in shown
    assert len(expected) > 10 and {name: shown[name] for name in expected} == expected
    colours = page.each(".legend .swatch", "getComputedStyle(it).backgroundColor")
    assert len(set(colours)) == 5
    dark = page.each("body", "getComputedStyle(it).backgroundColor"), pixel(page, FLAME, 300, 9)
    page.click("#theme")
    light = page.each("body", "getComputedStyle(it).backgroundColor"), pixel(page, FLAME, 300, 9)
    assert dark[0] != light[0] and sum(dark[1]) < sum(light[1])


def test_inlined_frames_can_be_folded_into_their_function(browser):
    page = show(browser, *inlined_recording()[0])
    assert shares(page)["inner_inl (inlined)"] == ["100.00%", "100.00%"]
    assert page.hover(FLAME, 0.5, row(4))[2].endswith(" · inlined")
    page.click("#inlined")
    assert shares(page)["host"] == ["100.00%", "100.00%"]


def test_events_are_shown_one_at_a_time(browser):
    page = show(browser, *lossy_recording(), reclaim_recording())
    assert page.texts("#summary") == ["8 samples, 120 ns of cpu-clock"]
    assert "share no clock" in page.texts("#quality")[0]
    page.each("#event", "(it.value = 'demo:tick', it.dispatchEvent(new Event('change')))")
    assert page.texts("#summary") == ["1 sample of demo:tick"]
    assert show(browser, "--comms", "nobody", "trace.dat").texts("#summary") == ["No samples"]


def test_the_svg_zooms_and_searches(browser):
    browser.open(export("svg", *lossy_recording()))
    widths = "#frames g:not(.hidden) rect", "Math.round(it.getAttribute('width'))"
    assert sorted(browser.each(*widths)) == [295, 393, 393, 787, 787, 787, 1180]
    assert any("5 records were lost" in note for note in browser.texts(".note"))
    browser.click("#frames g:nth-child(2)")
    assert browser.each(*widths) == [1180] * 4
    assert HOSTILE in browser.texts("#frames g:not(.hidden) text")
    browser.evaluate("window.prompt = () => 'PARSE'")
    browser.click("#search")
    assert browser.texts("#search") == ["PARSE: 25.0%"]


def test_a_range_inside_a_wait_takes_its_part(browser):
    waits = sleeping_recording()
    page = show(browser)
    assert list(shares(page))[0] in ("[off-cpu]", "[runnable]")
    [longest] = [row for row in samples() if row["period"] == max(waits)]
    first = samples()[0]
    end = longest["time_ns"] - (first["time_ns"] - first["period"])
    scale = (page.each(TIMELINE, "it.width")[0] - LABELS_END) / page.evaluate("pageData().duration")
    times = [end - part * max(waits) for part in (0.7, 0.3)]
    page.drag(TIMELINE, *(round(LABELS_END + scale * time) for time in times))
    assert shares(page)["[off-cpu]"] == ["100.00%", "100.00%"]
    length = page.texts("#range")[0].split(" selected")[0]
    assert page.texts("#summary") == [f"0 samples, {length} of wall-clock"]
