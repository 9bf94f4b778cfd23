"""An output that takes no more is an error that says so, and says truly what is left."""

import os
import re
import resource
from pathlib import Path

import pytest
from support import SONDE, info, need_mount_namespace, need_root, run, sonde, with_perf_events

pytestmark = with_perf_events
FAULTS = ["-e", "page-faults:u", "-c", "1"]
MANY_FAULTS = [*FAULTS, "sh", "-c", "for i in $(seq 60); do /bin/true; done"]


def limited_to(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.parametrize("redirection, cause", [(">/dev/full", "No space left on device"),
                                                (">&-", "Bad file descriptor"),
                                                (">file", "File too large")])
def test_every_command_fails_and_names_the_cause(redirection, cause):
    sonde("record", *FAULTS, "true")
    commands = ["--help", "help", "--version", "kmem --help", "record --help", "doctor", "list sw",
                "info", "info --json", "report", "script", "script --format csv",
                "diff perf.data perf.data", "record -o - true", "stat -o - true",
                "top --stdio true",
                *(f"export --format {name}"
                  for name in ("folded", "svg", "pprof", "firefox", "perfetto", "perf.data"))]
    for command in commands:
        result = run("sh", "-c", f'exec "$0" {command} {redirection}', SONDE, status=1,
                     **limited_to(4))
        assert cause in result.stderr, command


def test_messages_do_not_land_in_the_output_when_standard_error_is_closed():
    run("sh", "-c", 'exec "$0" stat -r 2 -o counts false 2>&-', SONDE, status=1)
    counts = Path("counts").read_text()
    assert "task-clock" in counts and "warning" not in counts


def test_the_command_is_still_bound_by_the_limit():
    sonde("stat", "dd", "if=/dev/zero", "of=file", "count=1", status=128 + 25, **limited_to(0))


@pytest.mark.parametrize("flags", [[], ["--overwrite"], ["--overwrite", "--timestamp-filename"]],
                         ids=" ".join)
def test_the_file_that_is_said_to_be_readable_is(flags):
    said = sonde("record", "-N", *flags, *MANY_FAULTS, status=1, **limited_to(64 << 10)).stderr
    path = re.search(r"File too large; .* can be read from ([\w.]+)", said)[1]
    assert info(path)["samples"] and not info(path)["complete"]
    assert ("the newest samples are lost" in said) == bool(flags)
    assert [str(each) for each in Path().glob("perf.data*")] == [path]


def test_a_disk_that_fills_while_the_flight_recorder_runs_costs_no_earlier_recording():
    need_root()
    need_mount_namespace()
    os.mkdir("disk")
    result = run("unshare", "-m", "sh", "-c", """
        mount -t tmpfs -o size=256K none disk && cd disk && echo earlier >perf.data
        "$0" "$@" sh -c 'cat /dev/zero >ballast'; echo $? *; cat perf.data""",
                 SONDE, "record", "--overwrite", *FAULTS)
    assert result.stdout == "1 ballast perf.data\nearlier\n"
    assert "No space left on device; the samples in memory are lost" in result.stderr
