"""What becomes of a command that still runs when the measurement ends, and what is said of it."""

import os
import signal
import subprocess

import pytest
from recording import is_running, pid_in, started
from support import SONDE, sonde, with_perf_events

pytestmark = with_perf_events


@pytest.mark.parametrize("arguments", ["record --duration 50ms", "stat --timeout 50",
                                       "stat -I 10 --interval-count 1",
                                       "top --stdio --duration 50ms"])
def test_its_end_is_told(arguments):
    assert "sonde: sleep was still running, and was ended with SIGTERM\n" in \
        sonde(*arguments.split(), "sleep", 1000).stderr


def test_nothing_is_told_of_one_that_ends_in_time_nor_among_separated_values():
    assert "SIGTERM" not in sonde("record", "--duration", "1000", "true").stderr
    assert "SIGTERM" not in sonde("stat", "-x,", "--timeout", "10", "sleep", 1000).stderr


def interrupted(script, *flags):
    """The recorder's status and words, and the pid that the script writes once it is ready."""
    with open("said", "w+") as said, started(SONDE, "record", *flags, "sh", "-c", script,
                                             stdout=subprocess.DEVNULL, stderr=said) as process:
        pid = pid_in("pid")
        process.terminate()
        status = process.wait(60)
        said.seek(0)
        return status, said.read(), pid


def test_its_own_status_is_kept():
    status, said, _ = interrupted("trap 'exit 7' TERM; echo $$ >pid; sleep 1000 & wait")
    assert status == 7
    assert "sh was still running and was sent SIGTERM; it ended with status 7" in said


@pytest.mark.parametrize("script", ["(sleep 1000 & echo $! >pid; wait); true",
                                    "(kill -STOP $$; echo $$ >pid) & wait"],
                         ids=["below a shell", "stopped"])
def test_nothing_is_left_behind(script):
    status, said, pid = interrupted(script)
    assert status == 0 and "warning" not in said and not is_running(pid)


@pytest.mark.parametrize("script, warning", [
    ("trap '' TERM; echo $$ >pid; exec sleep 1000",
     "sonde: warning: sh outlived the measurement and SIGTERM; "
     "it is still running, as process {}\n"),
    ("setsid sh -c 'echo $$ >pid; exec sleep 1000' & wait", "")], ids=["deaf", "daemon"])
def test_what_runs_on(script, warning):
    status, said, pid = interrupted(script, "-q")
    assert is_running(pid)
    os.kill(pid, signal.SIGKILL)
    assert (status, said) == (0, warning.format(pid))


@pytest.mark.parametrize("hook", ["--pre", "--post"])
def test_a_hook_of_stat_is_ended_too(hook):
    with started(SONDE, "stat", hook, "echo $$ >pid; exec sleep 1000", "true",
                 stderr=subprocess.PIPE) as process:
        pid = pid_in("pid")
        process.terminate()
        assert process.wait(20) == 1 and not is_running(pid)
        assert "sleep 1000' was interrupted" in process.stderr.read()


def test_stats_last_hook_tidies_up_after_an_interrupted_run():
    with started(SONDE, "stat", "--post", "sleep 0.1; echo >tidy", "sh", "-c",
                 "echo $$ >pid; exec sleep 1000", stderr=subprocess.DEVNULL) as process:
        pid_in("pid")
        process.terminate()
        assert process.wait(20) == 0 and os.path.exists("tidy")
