"""Exit statuses and messages that every command shares."""

import re
from pathlib import Path

import pytest
from sketch import Sketch
from support import sonde

READERS = ["report", "script", "info", "export --format folded"]


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize("content", [None, b"", b"\x7fELF" + bytes(200)])
def test_a_missing_empty_or_foreign_file_gets_one_line(command, content):
    if content is not None:
        Path("perf.data").write_bytes(content)
    result = sonde(*command.split(), status=1)
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1 and "perf.data" in result.stderr


@pytest.mark.parametrize("arguments, named", [
    ("frobnicate", "frobnicate"),
    ("report --gtk", "--gtk"),
    ("report -g sideways", "sideways"),
    ("report --sort colour", "colour"),
    ("script -F comm,insnlen", "insnlen"),
    ("script --pid seven", "seven"),
    ("script --time 9,3", "9,3"),
    ("script --format", "--format"),
    ("export", "--format"),
    ("script --format jsonl --reltime", "--reltime"),
    ("script --format csv --show-task-events", "--show-task-events"),
    ("script --format jsonl -F +uregs", "uregs"),
    ("script --format csv -F +cgroup", "cgroup"),
    ("script --format csv -F sw:comm", "sw:"),
    ("script -s any.py --format csv", "--format"),
    ("script -g python -F comm", "-F"),
    ("report --stats --pid 7", "filter"),
    ("report --stats --sort dso", "--stats"),
    ("report --skip-caller f", "--sort caller"),
    ("report - -", "standard input"),
    ("diff --svg a.svg --format csv", "--format"),
    ("export --format perfetto --weight period", "takes no --weight"),
    ("export --format perf.data --event cycles", "takes no --event"),
    ("export --format pprof --sort host", "takes no --sort"),
    ("export --format svg --sort symbol", "keys of a whole sample"),
    ("export --format svg --weight heavy", "neither samples nor period"),
    ("report --html page.html --sort dso", "--html takes only"),
    ("top -s trace -- true", "trace"), ("top -d 0 -- true", "'0'"), ("top -b -- true", "-b"),
    ("stat", "nothing to measure"), ("stat -A true", "-A"), ("stat --topdown true", "--topdown"),
    ("stat -r 2 -I 10 true", "-I"), ("stat -x, -j true", "--json"), ("stat -I soon true", "soon"),
    ("record -e cpu-clock -S true", "are for hardware trace"),
    ("record --off-cpu -C 0 true", "would seem to sleep"),
    ("record --off-cpu --all-kernel true", "user code"),
    ("record --off-cpu -e task-clock:k true", "user code"),
])
def test_a_wrong_command_line_is_named_and_gives_2(arguments, named):
    Sketch().start().hit("f").save()
    assert named in sonde(*arguments.split(), status=2).stderr


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  ([a-z]+)  ", sonde("--help").stdout, re.M)
    assert {"record", "report", "script", "export", "info"} <= set(commands)
    for command in commands:
        assert "Examples:\n  sonde " in sonde(command, "--help").stdout


def test_export_does_not_overwrite_its_input():
    Sketch().start().hit("f").save()
    before = Path("perf.data").read_bytes()
    sonde("export", "--format", "perf.data", "-o", "./perf.data", status=1)
    assert Path("perf.data").read_bytes() == before
