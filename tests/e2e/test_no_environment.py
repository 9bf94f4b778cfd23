"""No stack copy brings the environment into a file, and every stack still unwinds."""

import re
from pathlib import Path

import pytest
from perfdata_files import records
from recording import KNOWN_NAMES, build_32_bit, record_with, started
from support import (DATA, compile_program, folded, need, need_perf_events, only_x86_64, perf, run,
                     samples, share, sonde, unpacked)
from tracing import need_tracefs

COMPRESSED = 81
SECRET = "Qz7Hb3Yt8RXk9wJv4Lp"  # no piece of it is in any symbol's name
CLOCK = ["-e", "cpu-clock", "-F", "2000"]
DWARF = ["--call-graph", "dwarf,32768"]  # beyond the random gap below the environment


@pytest.fixture
def program(monkeypatch):
    need_perf_events()
    monkeypatch.setenv("SECRET", SECRET)
    return compile_program("holds_secret.c", *KNOWN_NAMES, "-fno-omit-frame-pointer")


def pieces_in(content):
    """Five characters in a row are no accident."""
    pieces = (SECRET[at:at + 5] for at in range(len(SECRET) - 4))
    return {piece for piece in pieces if piece.encode() in content}


def assert_clean_and_whole(path="perf.data"):
    assert not pieces_in(Path(path).read_bytes())
    assert share(folded("--symbols", "spinner", path), "main;holder;spinner") == 1


@pytest.mark.parametrize("flags", [DWARF, ["--call-graph", "dwarf"], ["--call-graph", "fp"], [],
                                   [*DWARF, "--overwrite"], [*DWARF, "--switch-output=1G"]],
                         ids=" ".join)
def test_a_command_that_execs_and_forks(program, flags):
    sonde("record", *CLOCK, *flags, "env", program)
    assert_clean_and_whole(*Path().glob("perf.data*"))


def test_perf_unwinds_the_copies_to_the_root(program):
    sonde("record", *CLOCK, *DWARF, program)
    chains = [re.findall(r"\w+ (\S+)", block)
              for block in perf("script", "--no-inline", "-F", "ip,sym").stdout.split("\n\n")]
    ends = {(*chain[:3], chain[-1]) for chain in chains if chain[:1] == ["spinner"]}
    assert ends == {("spinner", "holder", "main", "_start")}
    assert {row["stack_end"] for row in samples("--symbols", "spinner")} == {"root"}


def test_a_pipe(program):
    Path("perf.data").write_bytes(sonde("record", *CLOCK, *DWARF, "-o", "-", program,
                                        text=False).stdout)
    assert_clean_and_whole()


def test_compressed_records(program):
    sonde("record", *CLOCK, *DWARF, "-z", program)
    content = Path("perf.data").read_bytes()
    packed = b"".join(content[start + 8:end] for kind, start, end in records(content)
                      if kind == COMPRESSED)
    plain = run(need("zstd"), "-dc", input=packed, text=False, status=None).stdout  # it has no end
    assert len(plain) > 10 * len(packed) and not pieces_in(plain)


def test_a_running_process(program):
    with started(program, "forever") as process:
        sonde("record", *CLOCK, *DWARF, "-p", process.pid, "--duration", "200ms")
    assert_clean_and_whole()


def test_waits(program):
    need_tracefs("events/sched")
    sonde("record", "--off-cpu", *DWARF, "sh", "-c", f"sleep 0.01; {program}")
    assert not pieces_in(Path("perf.data").read_bytes())
    assert any(re.search(r"__libc_start.*nanosleep.*\[off-cpu]", stack) for stack in folded())


def test_inside_execve_the_old_stack_pointer_is_among_the_new_strings(program, monkeypatch):
    need_tracefs("events/sched")
    sonde("record", "-e", "sched:sched_process_exec", *DWARF, need("setarch"), "-R", "sh", "-c",
          'MORE=$(yes "$SECRET" | head -n 5000) exec /bin/true')
    assert len(samples()) >= 3 and not pieces_in(Path("perf.data").read_bytes())


def test_without_root(nobody, program):
    nobody("record", *DWARF, program)
    assert_clean_and_whole()


@only_x86_64
def test_a_32_bit_program(program):
    bare = build_32_bit()
    sonde("record", "-e", "cpu-clock:u", *DWARF, bare)
    assert not pieces_in(Path("perf.data").read_bytes())
    assert {row["stack_end"] for row in samples()} == {"root"}


def test_a_copy_of_perf_s_recording_loses_it_too(program):
    # In a small ring, what the kernel does not fill of a copy holds parts of earlier ones.
    record_with(perf, "-m", "64", "-F", "500", *DWARF, program)
    assert pieces_in(Path("perf.data").read_bytes())
    sonde("export", "--format", "perf.data", "-o", "copy.data")
    assert_clean_and_whole("copy.data")
    assert perf("script", "-i", "copy.data").stdout == perf("script").stdout


@pytest.mark.parametrize("path", sorted(DATA.glob("stacks/*/*dwarf.data.xz")),
                         ids=lambda path: f"{path.parent.name}/{path.name}")
def test_scrubbed_copies_of_other_machines_give_the_same_stacks(path):
    original = unpacked(path)
    sonde("export", "--format", "perf.data", "-o", "copy.data", original)
    assert b"PATH=" not in Path("copy.data").read_bytes()
    assert samples("--symfs", path.parent, "copy.data") == samples("--symfs", path.parent, original)
