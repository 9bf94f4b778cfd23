"""Text that is swapped for an anonymous copy, as for huge pages, is still its file's."""

import subprocess

import pytest
from recording import CHAIN, build_case, forget_files, record_with, started
from support import folded, only_x86_64, perf, share, sonde, with_perf_events

pytestmark = [only_x86_64, with_perf_events]


def record(recorder, *arguments):
    record_with(recorder, *["--call-graph", "dwarf"] * (recorder is perf), *arguments)


def build(in_library):
    if not in_library:
        return build_case("moved_text.c")
    library = build_case("moved_text.c", "-DLIBRARY", "-shared", "-fPIC", output="libmoved.so")
    return build_case("moved_text.c", "-DHOST", library)


@pytest.mark.parametrize("how", ["fixed", "mremap", "file"])
@pytest.mark.parametrize("in_library", [False, True])
def test_moved_while_recording(how, in_library):
    program = build(in_library)
    record(sonde, program, how)
    assert "leaf" in perf("report", "--stdio", "-i", "perf.data").stdout
    forget_files(program)
    assert share(folded(), CHAIN) > 0.9


def test_moved_in_a_recording_of_perf():
    record(perf, build(False), "fixed")
    assert share(folded(), CHAIN) > 0.9


@pytest.mark.parametrize("in_library", [False, True])
@pytest.mark.parametrize("recorder, how", [(sonde, "fixed"), (sonde, "file"), (perf, "fixed")])
def test_moved_before_the_recording(recorder, how, in_library):
    with started(build(in_library), how, "forever", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        record(recorder, "-p", process.pid, "--", "sleep", "0.5")
    assert share(folded(), CHAIN) > 0.9


@pytest.mark.parametrize("recorder, in_library", [(sonde, False), (sonde, True), (perf, True)])
def test_other_code_in_the_place_of_text_is_not_named_after_it(recorder, in_library):
    record(recorder, build(in_library), "fixed", "other")
    stacks = folded()
    assert not any({"leaf", "middle"} & set(stack.split(";")) for stack in stacks)
    assert sum(n for stack, n in stacks.items() if "_[j]" in stack) > 0.8 * sum(stacks.values())
