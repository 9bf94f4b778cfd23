"""The shares of a program from Python's standard library, held against py-spy's."""

from collections import Counter
from pathlib import Path

import pytest
from bpf import both_ways
from runtimes import installed
from support import samples, sonde, with_perf_events

pytestmark = with_perf_events
PROGRAM = """
import argparse, ast, difflib, inspect, io, time, tokenize

source = inspect.getsource(argparse)[:30000].rsplit("\\nclass ", 1)[0]
unparsing = 0
while time.process_time() < 8:
    tree = ast.parse(source)
    start = time.process_time()
    again = ast.unparse(tree)
    unparsing += time.process_time() - start
    list(tokenize.generate_tokens(io.StringIO(source).readline))
    list(difflib.unified_diff(source.split(), again.split()))
open("truth", "w").write(str(unparsing / time.process_time()))
"""


def shares(stacks):
    """For each function, by its file and bare name: its own share, and that with its callees."""
    own, total = Counter(), Counter()
    for stack in stacks:
        own[stack[0]] += 1 / len(stacks)
        total.update(dict.fromkeys(stack, 1 / len(stacks)))
    return own, total


def by_py_spy():
    stacks = []
    for line in Path("spied").read_text().splitlines():
        frames, count = line.rsplit(" ", 1)
        if frames:
            pairs = [frame.rsplit(" (", 1) for frame in reversed(frames.split(";"))]
            stack = [(Path(place.split(":")[0]).name, name) for name, place in pairs]
            stacks += [stack] * int(count)
    return stacks


def by_sonde():
    stacks = ([(Path(frame["file"]).name, frame["symbol"].split(".")[-1])
               for frame in sample["stack"] if frame.get("language") and frame.get("file")]
              for sample in samples("--no-inline"))
    return [stack for stack in stacks if stack]


@both_ways
def test_shares_agree_with_py_spy(python):
    Path("program.py").write_text(PROGRAM)
    # Both see the same run. py-spy may fail to reap it, after it has written the profile. At a
    # higher rate it falls behind in deep stacks, and then samples them again to catch up.
    sonde("record", "--", installed("py-spy", "py-spy"), "record", "--rate=200", "--format=raw",
          "--function", "--output=spied", "--", python, "program.py", status=None)
    theirs, ours = by_py_spy(), by_sonde()
    assert min(len(theirs), len(ours)) > 1000
    truth = float(Path("truth").read_text())
    assert shares(ours)[1]["ast.py", "unparse"] == pytest.approx(truth, abs=0.02)
    for expected, found in zip(shares(theirs), shares(ours)):
        differences = {key: abs(expected[key] - found[key]) for key in expected | found}
        print(f"largest difference: {max(differences.values()):.3f}")
        # py-spy also counts the time in which the program waits for a CPU.
        assert max(differences.values()) < 0.07, max(differences, key=differences.get)
