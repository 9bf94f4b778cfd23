"""Each tool records a known program, and both must read the same from either file."""

import re

import pytest
from support import (SONDE, compile_program, folded, need, need_perf_events, perf, run, share,
                     sonde)


def overheads(text):
    rows = re.findall(r"^ +([\d.]+)% +(\d+) +\[\.\] (\w+)", text, re.M)
    return {name: (percent, count) for percent, count, name in rows if name in ("d", "side")}


def own_chains(text):
    """Each sample's first line, with its frames in the program itself."""
    blocks = [block.strip("\n").split("\n") for block in text.split("\n\n") if block.strip()]
    return [(lines[0], [line.split()[1] for line in lines[1:] if line.endswith("five_levels)")])
            for lines in blocks]


@pytest.mark.parametrize("mode", ["fp", "dwarf"])
@pytest.mark.parametrize("recorder", ["perf", "sonde"])
def test_both_read_the_same(recorder, mode):
    need_perf_events()
    # Without optimization even leaves have frames, so perf's chains are true as well.
    program = compile_program("five_levels.c", "-O0", "-fno-omit-frame-pointer")
    run(need("perf") if recorder == "perf" else SONDE, "record", "-e", "cpu-clock:u", "-F", 999,
        "--call-graph", mode, "-o", "perf.data",
        *["--no-bpf-event"] * (recorder == "perf"), program)

    table = ["report", "--stdio", "--no-children", "--no-inline", "-n", "-g", "none", "-s", "sym"]
    ours = overheads(sonde(*table).stdout)
    assert set(ours) == {"d", "side"} and ours == overheads(perf(*table).stdout)

    script = ["script", "--no-inline", "-F", "comm,tid,time,period,event,ip,sym,dso"]
    ours, theirs = own_chains(sonde(*script).stdout), own_chains(perf(*script).stdout)
    assert [head for head, _ in ours] == [head for head, _ in theirs]
    in_d = [index for index, (_, chain) in enumerate(theirs) if chain[:2] == ["d", "c"]]
    assert in_d and [ours[index] for index in in_d] == [theirs[index] for index in in_d]

    stacks = folded("--symbols", "d")
    assert share(stacks, "main;a;b;c;d") == 1
