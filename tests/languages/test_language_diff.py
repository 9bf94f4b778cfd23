"""Which functions of a language `sonde diff` takes for the same."""

import pytest
from sketch_languages import JIT, Frame, LanguageSketch
from support import jsonl


def changes(old, new):
    """{name: (old, new)} in own samples, of recordings given as {frame: samples}."""
    for name, counts in ("old.data", old), ("new.data", new):
        sketch = LanguageSketch()
        for frame, count in counts.items():
            sketch.run("start", JIT, frame, count=count)
        sketch.save(name)
    rows = jsonl("--percent-limit", "0", "old.data", "new.data", command="diff")
    return {row["symbol"]: (row["old_self_samples"], row["new_self_samples"]) for row in rows
            if row["symbol"] != "start"}


def side(name, *files):
    return {Frame(name, file): count for count, file in enumerate(files, 1)}


def test_lines_and_folders_may_move():
    assert changes({Frame("Cart.total", "/srv/v1/cart.py", 4).at(7): 30},
                   {Frame("Cart.total", "/opt/v2/cart.py", 14).at(19): 20}) == \
        {"Cart.total": (30, 20)}


@pytest.mark.parametrize("old, new, expected", [
    (["/v1/u.py", "/v1/lib/u.py"], ["/v2/lib/u.py", "/v2/u.py"],
     {"f (v2/u.py)": (1, 2), "f (lib/u.py)": (2, 1)}),
    (["/v1/a/__init__.py", "/v1/b/__init__.py"], ["/v2/b/__init__.py"],
     {"f (a/__init__.py)": (1, 0), "f (b/__init__.py)": (2, 1)}),
    (["/v1/index.js", "/v1/node_modules/a/index.js"],
     ["/v2/index.js", "/v2/node_modules/b/index.js", "/v2/node_modules/a/index.js"],
     {"f (v2/index.js)": (1, 1), "f (a/index.js)": (2, 3), "f (b/index.js)": (0, 2)}),
    (["/srv/slow.py"], ["/srv/fast.py"], {"f": (1, 1)}),
    (["/srv/a.py", "/srv/b.py"], ["/srv/c.py"],
     {"f (a.py)": (1, 0), "f (b.py)": (2, 0), "f (c.py)": (0, 1)}),
])
def test_namesakes_find_their_own_partners(old, new, expected):
    assert changes(side("f", *old), side("f", *new)) == expected


def test_a_placeholder_is_known_only_by_its_file():
    old, new = (side("<module>", f"/v1/{package}/__init__.py") for package in "ab")
    assert changes(old, new) == \
        {"<module> (a/__init__.py)": (1, 0), "<module> (b/__init__.py)": (0, 1)}


def test_inlining_and_the_addresses_of_classes_do_not_count():
    def run(name):
        return Frame(name, "", 0, "java")

    old = {run("Main$$Lambda$14/0x00007f32e4000a08.run"): 3, run("Main.cold"): 1}
    new = {run("Main$$Lambda$15/0x00007f0000001000.run"): 2, run("Main.cold").inlined(): 4}
    assert changes(old, new) == {"Main$$Lambda.run": (3, 2), "Main.cold": (1, 4)}


def test_a_native_namesake_is_another_function():
    LanguageSketch().run("main", "eval", Frame("main"), count=3).run("main").save()
    rows = jsonl("perf.data", "perf.data", command="diff")
    assert {(row["dso"], row["new_self_samples"]) for row in rows} == \
        {("[python]", 3), ("runtime", 1)}
