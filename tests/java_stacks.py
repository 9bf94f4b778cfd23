"""Judges the stacks of programs/languages/java/Shop.java by that program's own text."""

import re
from collections import Counter

import pytest
from support import PROGRAMS, need, run, samples

SOURCES = PROGRAMS / "languages/java"
TEXT = {name: ["", *(SOURCES / name).read_text().splitlines()]
        for name in ("Shop.java", "Cart.java")}
SHARES = {"checkout": 0.5, "browse": 0.3, "search": 0.2}
# One CPU would make it the serial collector, and a busy one would delay the compilers.
STEADY = ("-XX:+UseG1GC", "-Xbatch", "-XX:CompileCommand=quiet")
HALF_INTERPRETED = ("-XX:-Inline -XX:CompileCommand=exclude,*Shop::visit "
                    "-XX:CompileCommand=exclude,*Shop::step")


def compile_shop(folder):
    run(need("javac"), "--release", "17", "-d", folder,
        *(SOURCES / f"{name}.java" for name in ("Shop", "Cart", "Compile")))
    return folder


def names(row):
    return [frame.get("symbol", "") for frame in row["stack"]]


def methods(row):
    """Its frames of Java, outermost first, without the package."""
    return [frame["symbol"].removeprefix("com.shop.") for frame in reversed(row["stack"])
            if frame.get("language") == "java" and frame["symbol"] != "[missing]"]


def frames_of(method, rows):
    return [frame for row in rows for frame in row["stack"]
            if frame.get("symbol") == f"com.shop.{method}"]


def gaps(row):
    return {frame["reason"] for frame in row["stack"] if "reason" in frame}


def within(method, rows):
    return [row for row in rows if method in methods(row)]


def met_generated_code(row):
    return (row["stack_end"] == "jvm_code" or gaps(row)
            or any(frame.get("dso") == "[java]" for frame in row["stack"]))


def java_rows(*arguments):
    """Less those that a slow recorder came too late for."""
    return [row for row in samples(*arguments)
            if met_generated_code(row) and not any("JVM ended" in why for why in gaps(row))]


def line_calls(caller, callee):
    name = callee["symbol"].rsplit(".", 1)[1]
    call = {"<init>": "new |class ", "<clinit>": ""}.get(name, rf"\b{re.escape(name)}\(")
    return re.search(call, TEXT[caller["file"]][caller.get("line", 0)])


def false_calls(rows):
    """The calls between two of our methods that the caller's line does not have."""
    return Counter((caller["symbol"], caller.get("line"), callee["symbol"]) for row in rows
                   for callee, caller in zip(row["stack"], row["stack"][1:])
                   if caller.get("file") in TEXT and callee.get("file") in TEXT
                   and not line_calls(caller, callee))


def assert_whole(rows):
    """A stack with a gap does not count, unless the frames were on no stack.

    How many the recorder comes too late for depends on the load. `make bench` counts them.
    """
    in_time = [row for row in rows if not any("may have replaced" in why for why in gaps(row))]
    ends = Counter((row["stack_end"], *(why for why in gaps(row) if "virtual thread" not in why))
                   for row in in_time)
    assert len(in_time) > max(200, 0.8 * len(rows)) and ends["root", ] >= 0.98 * len(in_time), ends


def assert_true_and_whole(rows):
    assert_whole(rows)
    assert not false_calls(rows), false_calls(rows)
    for row in within("Shop.play", rows):
        if row["stack_end"] == "root" and not gaps(row):
            assert methods(row)[:2] == ["Shop.main", "Shop.play"], names(row)


def assert_shares(rows):
    assert_true_and_whole(rows)
    served = within("Shop.serve", rows)
    calls = Counter(";".join(methods(row)[-2:]) for row in served)
    for caller, truth in SHARES.items():
        share = calls[f"Shop.{caller};Cart.total"] / len(served)
        assert share == pytest.approx(truth, abs=0.05), calls
