"""Processes with many mappings, and many children of them."""

from pathlib import Path

from sketch import Sketch
from support import peak_kb, samples

FAR, PAGE = 1 << 40, 4096


def family(mappings, children):
    """Each child maps a library of its own over one of its parent's mappings, and stays alive."""
    sketch = Sketch().start()
    for number in range(mappings):
        sketch.map("/no/parent.so", start=FAR - 2 * PAGE * number, size=PAGE)
    for number in range(children):
        sketch.fork(7, 100 + number)
        sketch.map("/no/child.so", 100 + number, start=FAR - 2 * PAGE * number, size=PAGE)
    sketch.pids = {7}
    return sketch


def test_a_child_changes_only_its_own_mappings():
    sketch = family(100, 50)
    sketch.address = lambda name: FAR - 2 * PAGE * int(name)
    for pid in 7, 120, 121:
        sketch.hit("20", pid=pid).hit("21", pid=pid)
    assert [Path(row["stack"][0]["dso"]).stem for row in samples(*sketch.save())] == [
        "parent", "parent", "child", "parent", "parent", "child"]


def test_children_share_the_mappings_that_they_leave_alone():
    def peak(children):
        return peak_kb("report", "--stdio", *family(5000, children).hit("main").save())

    assert peak(2000) < peak(1) + 30_000  # copies would take 320 MB
