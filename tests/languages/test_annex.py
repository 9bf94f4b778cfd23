"""Annexes and the notes that name their functions: copied, streamed and damaged."""

import struct
from pathlib import Path

import pytest
from perfdata_files import (DEFERRED_CHAIN, NOTE, USER, USER_DEFERRED, patched, records,
                            sample_spans, write)
from sketch_languages import NOTE_LANGUAGE_FUNCTION, Frame, LanguageSketch, gap
from support import folded, info, samples, sonde

MODULE, TOTAL = Frame("<module>").at(3), Frame("Cart.total", "/srv/cart.py", 4).at(7)
WHOLE = "app;main;<module>_[j];Cart.total_[j]"


def sketched(order="<"):
    return LanguageSketch(order).run("main", "eval", MODULE, TOTAL, count=5)


def function_notes(content):
    return [(start, end) for kind, start, end in records(content)
            if kind == NOTE and content[start + 18] == NOTE_LANGUAGE_FUNCTION]


@pytest.mark.parametrize("order", "<>")
def test_copies_keep_frames_names_and_troubles(order):
    long_name = Frame("x" * 60_000)
    file = sketched(order).run("eval", long_name, gap("late")).troubles("node is new").save()
    sonde("export", "--format", "perf.data", "-o", "copy.data", *file)
    stream = sonde("export", "--format", "perf.data", "-o", "-", "copy.data", text=False).stdout
    sonde("export", "--format", "perf.data", "-o", "again.data", "-", input=stream, text=False)
    for copy in "copy.data", "again.data":
        assert samples(copy) == samples(*file) and folded(copy)[WHOLE] == 5
        assert info(copy)["language_troubles"] == ["node is new"]
    assert f"{WHOLE} 5".encode() in \
        sonde("export", "--format", "folded", "-", input=stream, text=False).stdout


def test_a_filtered_copy_keeps_the_names_that_it_needs():
    file = sketched().run("main", "eval", MODULE).save()
    sonde("export", "--format", "perf.data", "--symbols", "Cart.total", "-o", "copy.data", *file)
    assert folded("copy.data") == {WHOLE: 5}


def test_a_sample_that_a_copy_rewrites_keeps_its_annex():
    sketch = LanguageSketch()
    chain, words = sketch.parts(["main", "eval", MODULE, TOTAL])
    sketch.sample(2 * 10**9, chain[1], [USER_DEFERRED, 99], sketch.annex(words))
    sketch.add_timed(DEFERRED_CHAIN, sketch.pack(f"{len(chain) + 2}Q", 99, len(chain), *chain),
                     2 * 10**9 + 1)
    sonde("export", "--format", "perf.data", "-o", "copy.data", *sketch.save())
    assert struct.pack("<Q", USER_DEFERRED) not in Path("copy.data").read_bytes()
    assert folded("copy.data") == folded("perf.data") == {WHOLE: 1} and chain[0] == USER


@pytest.mark.parametrize("offset, replacement", [(0, b"\x06"), (0, b"\x02"), (4, b"X")])
def test_a_damaged_annex_leaves_the_native_stack(offset, replacement):
    content = sketched().file()
    _, end = sample_spans(content)[2]
    file = write(patched(content, end - 5 * 8 + offset, replacement))
    assert folded(file) == {WHOLE: 4, "app;main;eval": 1}
    assert "lost the frames of its language" in sonde("report", "--strict", file, status=3).stderr


def test_an_annex_of_a_later_kind_is_passed_over():
    content = sketched().file()
    _, end = sample_spans(content)[2]
    file = write(patched(content, end - 5 * 8 + 2, b"\x63"))
    assert folded(file) == {WHOLE: 4, "app;main;eval": 1} and info(file)["complete"]


@pytest.mark.parametrize("offset, replacement, told", [
    (20, struct.pack("<III", 20, 0, 20), "is incomplete"), (40, b"\x63", "of unknown types"),
    (32, b"12345678", "")])
def test_a_function_without_its_note_is_a_gap(offset, replacement, told):
    content = sketched().file()
    start, _ = function_notes(content)[-1]
    file = write(patched(content, start + offset, replacement))
    assert folded(file) == {"app;main;[missing];Cart.total_[j]": 5}
    note = sonde("report", file).stderr
    assert "missing in 5 of 5 samples: the recording lacks their names" in note and told in note


def test_any_byte_of_an_annex_or_a_note_may_be_wrong():
    content = sketched().file()
    start, end = function_notes(content)[0]
    last = sample_spans(content)[0][1]
    for index, offset in enumerate([*range(start + 32, end, 3), *range(last - 40, last)]):
        Path(f"{index}.data").write_bytes(patched(content, offset, b"\xff"))
    files = sorted(Path().glob("*.data"))
    for command in "report --sort sym,srcline", "script", "info", "annotate --percent-limit 0":
        sonde(*command.split(), *files)
