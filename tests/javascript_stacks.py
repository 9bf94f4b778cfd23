"""Judges the stacks of programs/languages/known_stacks.js by V8's own stack traces."""

import json
from collections import Counter
from pathlib import Path

from support import PROGRAMS

KNOWN = PROGRAMS / "languages" / "known_stacks.js"
CASES = ("methods generators inferred unicode callback native adapted evals asynchronous modules "
         "workers").split()
UNWRITTEN = ("Item", "<instance_members_initializer>")
PROMPT = ["--no-concurrent-recompilation", "--no-concurrent-osr"]
TIERS = {"ignition": ["--max-opt=0"], "sparkplug": ["--max-opt=1", "--always-sparkplug"],
         "maglev": ["--maglev", "--max-opt=2", "--maglev-inlining", *PROMPT,
                    "--max-maglev-inlined-bytecode-size=45"],  # which spin() exceeds
         "turbofan": ["--no-maglev", *PROMPT],
         "deoptimized": ["--deopt-every-n-times=20000", *PROMPT],
         "collected": ["--stress-compaction", "--gc-interval=20000", *PROMPT]}


def frames_of(sample):
    return [(frame["symbol"], frame.get("file"), frame.get("line") or 0)
            for frame in sample["stack"]
            if frame.get("dso") == "[javascript]" and frame["symbol"] != "[missing]"]


def names_of(sample):
    return [name for name, _, _ in frames_of(sample)]


def symbols_of(sample):
    return [frame.get("symbol", "") for frame in sample["stack"]]


def describe(sample):
    return " ".join(f"{frame.get('symbol')}:{frame.get('line')}@{frame['ip']}"
                    for frame in sample["stack"])


def has_gap(sample):
    """A perf map's name stands in for a gap."""
    return sample["stack_end"] != "root" or any(
        symbol.startswith(("[missing]", "JS:", "Eval:")) for symbol in symbols_of(sample))


def samples_in(function, rows):
    found = [sample for sample in rows if function in names_of(sample)]
    assert len(found) >= 20
    return found


def whole(rows, at_least=0.9):
    found = [sample for sample in rows if not has_gap(sample)]
    assert len(found) >= at_least * len(rows)
    return found


def is_part_of(frames, truth):
    rest = iter(truth)
    return all(any(frame[:2] == true[:2] and frame[2] in (0, true[2]) for true in rest)
               for frame in frames)


def assert_known_stacks(output, rows, cases=CASES, at_least=0.9):
    """Each stack in spin() is that of a case, or if it has a gap a part of that."""
    truths = {tuple(map(tuple, callers)): case
              for case, callers in map(json.loads, output.splitlines())}
    rows = [row for row in samples_in("spin", rows) if names_of(row)[0] == "spin"]
    seen = Counter()
    for sample in rows:
        (_, file, line), *callers = frames_of(sample)
        assert Path(file).name == KNOWN.name and line in (0, *range(23, 29))
        [truth, *_] = [truth for truth in truths if is_part_of(callers, truth)
                       and (has_gap(sample) or len(truth) == len(callers))] or [None]
        assert truth, describe(sample)
        seen[truths[truth]] += tuple(callers) == truth
    assert seen.total() >= at_least * len(rows)
    assert not at_least or set(+seen) == set(cases), seen


def is_on_the_way(frames, truth):
    """The innermost may be on any line, and may be a constructor that has no source."""
    (name, file, _), *callers = frames
    start = len(truth) - len(callers)
    return start >= 0 and is_part_of(callers, truth[start:]) and (
        (name, file) == (truth[start - 1][:2] if start else ("spin", file)) or name in UNWRITTEN)


def assert_known_calls(output, rows, at_least=0.9):
    """Wherever a sample finds a case, its stack is the outer part of one that V8 gave."""
    truths = {tuple(map(tuple, callers)) for _, callers in map(json.loads, output.splitlines())}
    rows = [row for row in samples_in("repeat", rows)
            if not {"tell", "isSpent", "cpuUsage", "get"} & set(names_of(row))]
    wrong = Counter(describe(row) for row in whole(rows, at_least)
                    if not any(is_on_the_way(frames_of(row), truth) for truth in truths))
    assert not wrong, "\n".join(wrong)
    assert len({names_of(row)[0] for row in rows}) > 10
