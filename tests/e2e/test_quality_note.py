"""The note on cut stacks and unnamed addresses goes by weight, and is of what is shown."""

import pytest
from exports import export
from sketch_events import SOFTWARE, EventSketch
from support import SONDE, sonde
from terminal import terminal

CLOCK, FAULTS = ("cpu-clock", SOFTWARE, 0), ("page-faults", SOFTWARE, 2)
TOO_DEEP = ";".join(["deep"] * 127)  # the kernel's limit
BAD_FRAME = 6  # as sonde record marks it in a sample's header
OUTSIDE = 9  # a process whose addresses are in no mapping


def started(*events):
    sketch = EventSketch(*events)
    sketch.pids.add(OUTSIDE)
    return sketch.start().start("worker", tid=8).start("lost", pid=OUTSIDE)


def note(*arguments):
    return sonde("export", "--format", "folded", *arguments).stderr


@pytest.mark.parametrize("flawed, words", [
    ({"stack": TOO_DEEP}, "the stack is cut in"),
    ({"stack": "f", "pid": OUTSIDE}, "addresses are unnamed in"),
])
@pytest.mark.parametrize("count, period, extent", [
    (7, 4678, "7 of 771 samples, 30.0% by weight"), (77, 100, "77 of 841 samples"),
    (1, 100, None), (300, 1, None),
])
def test_a_flaw_matters_by_its_weight(flawed, words, count, period, extent):
    sketch = started(CLOCK).hit("main", 764, period=100).hit(**flawed, count=count, period=period)
    text = note(*sketch.save())
    assert f"{words} {extent}" in text if extent else text == ""


def test_a_few_invalid_frames_are_no_strays_when_they_are_heavy():
    def cut_by_a_bad_frame(period):
        sketch = started(CLOCK).hit("main", 764, period=100)
        sketch.note(1, bytes(4))  # by sonde
        return note(*sketch.hit("leaf", 7, period=period, misc=2 | BAD_FRAME << 8).save())

    assert "7 of 771 samples, 30.0% by weight (bad_frame)" in cut_by_a_bad_frame(4678)
    assert "bad_frame" not in cut_by_a_bad_frame(400)


def test_small_flaws_that_add_up_are_told():
    sketch = started(CLOCK).hit("main", 980)
    for pid in range(100, 120):
        sketch.map(f"/gone/lib{pid}.so", pid).hit("f", pid=pid)
        sketch.pids.remove(pid)
    text = note(*sketch.save())
    assert text.count("unnamed in 1 of 1000 samples: /gone/") == 5 and "more files" in text


@pytest.fixture
def two_events():
    """Only the page faults of the worker are cut, and the clock's period dwarfs theirs."""
    sketch = started(CLOCK, FAULTS).hit("main", 500, period=10**6)
    return sketch.hit("main", 3, event=1).hit(TOO_DEEP, 1, tid=8, event=1).save()


def test_the_note_follows_the_event_and_the_filters(two_events):
    assert "cut in 1 of 4 samples of page-faults" in sonde("report", *two_events).stderr
    assert "cut in 1 of 1 samples" in sonde("report", "--tid", 8, *two_events).stderr
    assert sonde("report", "--tid", 7, *two_events).stderr == ""
    assert "cut" not in note(*two_events)
    assert "is cut" not in export("svg", *two_events).read_text()
    for format in "folded", "svg", "pprof", "firefox", "perfetto":
        command = ["export", "--format", format, "-o", "out", *two_events, "-e"]
        assert "cut in 1 of 4 samples (" in sonde(*command, "page-faults").stderr
        assert sonde(*command, "cpu-clock").stderr == ""


def test_a_cause_is_told_once_for_all_events():
    sketch = started(CLOCK, FAULTS).hit("main", 9).hit(TOO_DEEP).hit(TOO_DEEP, event=1)
    [line] = sonde("report", *sketch.save()).stderr.splitlines()
    assert "cut in 1 of 1 samples of page-faults, and in 1 more event (" in line


def test_the_pages_note_follows_the_event(browser, two_events):
    sonde("report", "--html", "page.html", *two_events)
    page = browser.open("page.html")
    assert page.each("#quality", "it.offsetHeight") == [0]
    page.each("#event", "(it.value = 'page-faults', it.dispatchEvent(new Event('change')))")
    assert "cut in 1 of 4 samples" in page.each("#quality", "it.offsetHeight && it.innerText")[0]


def test_the_browsers_note_follows_the_event_and_the_zoom(two_events):
    with terminal(SONDE, "report", *two_events) as term:
        term.until(lambda screen: "?: help" in screen and "warning" not in screen)
        term.press("e", "Down", "Enter").see(r"1 warning \(w\): the stack is cut in 1 of 4 ")
        term.press("T", "Enter").until(lambda screen: "thread 7" in screen and "warn" not in screen)
