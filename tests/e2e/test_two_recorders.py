"""A recording stays its recorder's, whatever else wants its name."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from recording import pid_in, started, wait_until
from support import SONDE, info, samples, sonde, with_perf_events

pytestmark = with_perf_events
FAULTS = ["-e", "page-faults:u", "-c", "1"]
FIRST = ["sh", "-c", "echo $$ >pid; exec sleep 1000"]


@contextmanager
def first_recorder(*flags):
    """It is ended after the block, and has its words in `said`."""
    with started(SONDE, "record", *FAULTS, *flags, *FIRST, stderr=subprocess.PIPE) as process:
        pid_in("pid")
        if "--overwrite" not in flags:
            wait_until(Path("perf.data").exists, "it has named its file")
        yield process
        process.terminate()
        process.said = process.stderr.read()
        assert process.wait() == 0, process.said


def is_the_firsts(path):
    return info(path)["complete"] and "sh" in {row["comm"] for row in samples(path)}


@pytest.mark.parametrize("flags", [[], ["--switch-output", "--switch-max-files", "1"],
                                   ["--overwrite"], ["--timestamp-filename"]], ids=" ".join)
def test_a_second_recorder_is_refused_before_it_starts_anything(flags):
    os.symlink(".", "here")
    with first_recorder(*flags):
        for second in (flags, ["-o", "here/perf.data"], ["-o", "perf.data.old"]):
            refusal = sonde("record", *second, "touch", "ran", status=1).stderr
            assert "another recorder is using" in refusal
        sonde("record", "-o", "other.data", "true")
    (path,) = Path().glob("perf.data*")
    assert is_the_firsts(path) and not Path("ran").exists()


def test_of_several_that_start_at_once_one_records():
    with ExitStack() as stack:
        rivals = [stack.enter_context(started(SONDE, "record", "-q", *FAULTS, *FIRST))
                  for _ in range(4)]
        wait_until(lambda: sum(rival.poll() == 1 for rival in rivals) >= 3, "three are refused")
        pid_in("pid")
        for rival in rivals:
            rival.terminate()
        assert sorted(rival.wait() for rival in rivals) == [0, 1, 1, 1]
    assert [str(path) for path in Path().glob("perf.data*")] == ["perf.data"]


def test_a_killed_recorder_leaves_no_claim():
    with started(SONDE, "record", *FIRST) as process:
        command = pid_in("pid")
        process.kill()
    try:
        sonde("record", "true")
    finally:
        os.kill(command, signal.SIGKILL)


def test_no_command_writes_onto_a_recording_under_way():
    sonde("record", *FAULTS, "-o", "earlier.data", "true")
    os.symlink("perf.data", "link")
    with first_recorder():
        for command in ("export --format perf.data -i earlier.data -o perf.data",
                        "export --format folded -i earlier.data -o link",
                        "report -i earlier.data --html link", "stat -o perf.data true"):
            assert "is being recorded" in sonde(*command.split(), status=1).stderr
        sonde("record", "-o", "link", "true")
    assert is_the_firsts("perf.data")


@pytest.mark.parametrize("flags", [[], ["--switch-output"]], ids=["one file", "parts"])
@pytest.mark.parametrize("displace", [lambda: os.rename("perf.data", "perf.data.old"),
                                      lambda: os.remove("perf.data")], ids=["moved", "removed"])
def test_another_program_takes_the_name(flags, displace):
    with first_recorder(*flags) as process:
        displace()
        Path("perf.data").write_text("another's")
        if flags:
            process.send_signal(signal.SIGUSR2)
            wait_until(lambda: any(Path().glob("perf.data.2*")), "a part is written")
    assert Path("perf.data").read_text() == "another's"
    assert is_the_firsts(re.search(r"perf\.data\.\d{16}", process.said)[0])


@pytest.mark.parametrize("source, target, place", [("in/perf.data", "kept", "kept"),
                                                   ("in", "out", "out/perf.data")])
def test_a_recording_stays_where_it_was_moved_to(source, target, place):
    os.mkdir("in")
    said = sonde("record", *FAULTS, "-o", "in/perf.data", "sh", "-c",
                 f"until [ -e in/perf.data ]; do sleep 0.01; done; mv {source} {target}").stderr
    assert f"to {Path(place).resolve()} " in said and is_the_firsts(place)


def test_only_its_own_parts_are_removed():
    with first_recorder("--switch-output", "--switch-max-files", "1") as process:
        process.send_signal(signal.SIGUSR2)
        wait_until(lambda: any(Path().glob("perf.data." + "[0-9]" * 16)), "a part is written")
        (part,) = Path().glob("perf.data." + "[0-9]" * 16)
        sonde("record", *FAULTS, "-o", part, "true")
    assert info(part)["complete"]
