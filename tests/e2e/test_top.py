"""`sonde top` on programs of our own."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest
from recording import build_case, started
from support import SONDE, compile_program, only_x86_64, sonde, with_perf_events
from terminal import terminal

pytestmark = with_perf_events
TOP = ["top", "-e", "cpu-clock:u", "-d", "50ms", "--no-inline"]


@contextmanager
def wanderer():
    with started(compile_program("wanderer.c", "-fno-ipa-icf")) as process:
        yield process


def tables(lines):
    """Each refresh as {the row's last word: its first percentage}."""
    table = None
    for line in lines:
        if line.startswith("# sonde top"):
            if table is not None:
                yield table
            table = {}
        elif found := re.match(r" +([\d.]+)% .* (\S+)$", line):
            table[found[2]] = float(found[1])


def test_it_stops_after_some_refreshes():
    with wanderer() as process:
        text = sonde(*TOP, "--iterations", "3", "-p", process.pid).stdout
    assert text.count("# sonde top") == 3


@pytest.mark.parametrize("flags", [[], ["--renew-after", "0"]])
def test_old_samples_fade_and_are_forgotten(flags):
    with wanderer() as process, started(SONDE, *TOP, *flags, "--duration", "60", "-s", "tid,sym",
                                        "-p", process.pid, stdout=subprocess.PIPE) as top:
        refreshes = tables(top.stdout)
        assert any(table.get("before", 0) > 50 for table in refreshes)
        process.send_signal(signal.SIGUSR1)
        shares = []
        for table in refreshes:
            if "after" in table and "before" not in table:
                break
            if "after" in table:
                shares.append(table["before"])
        else:
            pytest.fail("the old function was never forgotten")
        assert len(shares) >= 10 and shares[-1] < shares[0] / 2
        process.kill()
        top.stdout.read()
        assert top.wait() == 0


def test_compactions_keep_the_names_of_ended_and_deleted_programs():
    build_case("chain.c")
    text = sonde(*TOP, "--renew-after", "0", "--children", "-s", "comm,sym", "--",
                 "sh", "-c", "./prog; rm prog; sleep 0.4").stdout
    assert re.search(r"% +prog +\[\.\] middle$", text.split("# sonde top")[-1], re.M)


@only_x86_64
def test_generated_code_is_named():
    command = build_case("jit_ways.c"), "dump", "reused"
    assert "jit_second" in sonde(*TOP, "--renew-after", "0", "--", *command).stdout


def test_the_browser_keeps_its_state_while_the_profile_changes():
    command = [SONDE, *TOP, "--renew-after", "0"]
    with wanderer() as process, terminal(*command, "-p", process.pid) as term:
        term.see(r"\[\.\] before")
        term.press("/] wander", "Enter", "Enter").see(r"calls\n.*(left|right)")
        term.press("a").see(r"^wander in (.*\n)+.*% +wanderer.c:\d+ +\(has_moved_on")
        term.press("q", "/after", "Enter").see("Nothing matches")
        process.send_signal(signal.SIGUSR1)
        term.see(r"\[\.\] after")
        term.press("/] wander", "Enter").see("called by")
        term.press("p").see("PAUSED")
        os.kill(term.pid(), signal.SIGTERM)
        assert term.status() == 0
