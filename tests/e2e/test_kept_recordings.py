"""Recordings that sonde made in the guests, read with nothing else at hand.

They are of format version 1, which every later sonde must go on reading: add files, and never
record these anew. `make test-guests` leaves the like in build-guests/ARCH/.
"""

import re

import pytest
from known_chains import LEVELS, SHAPES, assert_no_false_frame, assert_true_chains, chains
from support import DATA, info, jsonl, samples, sonde


def kept(name):
    return DATA / "recorded" / f"{name}.data.xz"


@pytest.mark.parametrize("name, arch", [("riscv64", "riscv64"), ("arm64", "aarch64"),
                                        ("ppc64le", "ppc64le"), ("x86_64", "x86_64")])
def test_every_true_chain_and_kernel_name(name, arch):
    recording = kept(f"{name}-shapes")
    facts, counts = info(recording), chains(recording, program="shapes")
    assert (facts["arch"], facts["complete"], facts["samples"]) == (arch, True, counts.total())
    assert_true_chains(counts, SHAPES.values())
    assert_no_false_frame(counts, SHAPES.values())
    in_kernel = {frame.get("symbol") for row in samples(recording) for frame in row["stack"]
                 if frame.get("dso") == "[kernel.kallsyms]"}
    assert "handle_mm_fault" in in_kernel and None not in in_kernel


def test_a_tracepoint_has_its_message_and_origin():
    faults = [row for row in samples("--no-inline", kept("x86_64-tracepoint"))
              if {"touch_pages", "vma_alloc_folio_noprof"} <=
              {frame.get("symbol") for frame in row["stack"]}]
    assert len(faults) == 32
    bases = set()
    for row in faults:
        assert (row["stack"][0]["symbol"], row["stack_end"]) == ("__alloc_pages_noprof", "root")
        page, pfn = (int(number, 16) for number in re.fullmatch(
            r"page=(\w+) pfn=(\w+) order=0 migratetype=1 gfp_flags=GFP_HIGHUSER_MOVABLE\S+",
            row["text"]).groups())
        assert pfn == row["fields"]["pfn"]
        bases.add(page - 64 * pfn)
    base, = bases  # of the array of struct page, which the kernel puts at a whole gigabyte
    assert base >> 63 and base % (1 << 30) == 0


def test_a_cpu_that_came_back_online_is_a_gap():
    recording = kept("x86_64-hotplug")
    assert [(row["cause"], row["cpu"]) for row in jsonl(recording) if row["type"] == "gap"] == \
        [("unrecorded_cpu", 1)]
    assert "a CPU came online" in sonde("report", "--strict", recording, status=3).stderr
    assert_true_chains(chains(recording, program="chain"), [LEVELS])
