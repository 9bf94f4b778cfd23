"""The true chains of guest_shapes.c and guest_chain.c, and how to hold a recording against them."""

import re
from collections import Counter

from support import samples

SHAPES = {
    "leaf_spin": "main;phase_leaf;leaf_caller;leaf_spin",
    "after_call": "main;phase_stale;after_call",
    "rec_bottom": "main;phase_recurse;" + "recurse;" * 8 + "rec_bottom",
    "handler_spin": "main;phase_signal;*;on_signal;handler_spin",
    "compare": "main;phase_qsort;*;compare",
    "touch_pages": "main;phase_fault;touch_pages",
}
LEVELS = "main;level1;level2;level3;level4"


def chains(*arguments, program):
    """Counts (chain, stack_end). A chain has the program's functions, and "*" for any others."""
    counts = Counter()
    for sample in samples("--no-inline", *arguments):
        names = [frame.get("symbol") if frame.get("dso", "").endswith(program) else "*"
                 for frame in reversed(sample["stack"]) if int(frame["ip"], 16) < 1 << 63]
        chain = re.sub(r"\*(;\*)+", "*", ";".join(name or "?" for name in names))
        counts[chain, sample["stack_end"]] += 1
    return counts


def ending_in(leaf, counts, at_least=5):
    found = {key for key in counts if key[0].split(";")[-1] == leaf}
    assert sum(counts[key] for key in found) >= at_least, counts
    return found


def is_subsequence(chain, truth):
    rest = iter(truth.split(";"))
    return all(name in rest for name in chain.split(";") if name != "*")


def assert_true_chains(counts, truths):
    """Every sample in each leaf has the whole chain, up to the program's entry."""
    for truth in truths:
        found = ending_in(truth.split(";")[-1], counts, at_least=1)
        assert {(chain.removeprefix("_start;"), end) for chain, end in found} == \
            {("*;" + truth, "root")}


def assert_no_false_frame(counts, truths):
    """Each sample in the program, wherever it fell, has only callers that it can have."""
    for chain, end in counts:
        # The head of the PLT, which leads to the lazy binder, has no name.
        own = re.sub(r"(;cpu_ms|;returns_at_once)?(;\w+@plt|;\*|;\?)?$", "", chain, count=1)
        if "main" in own.split(";") or "phase_" in own:
            assert any(is_subsequence(own, "_start;" + truth)
                       for truth in truths), (chain, end)


def check_repaired(counts, whole):
    for leaf, truth in SHAPES.items():
        for chain, end in ending_in(leaf, counts, at_least=1):
            assert is_subsequence(chain, "_start;" + truth)
            assert (end in ("root", "unknown")) == ("main" in chain), (chain, end)
            assert leaf not in whole or truth in chain
