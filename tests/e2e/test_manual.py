"""The manual pages and the completion that are made from --help."""

import re
import sys

import pytest
from support import ROOT, SONDE, need, need_perf_events, run, sonde


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    run(sys.executable, "-B", ROOT / "packaging/generate.py", SONDE, "1.0", folder)
    return folder


def test_the_pages_are_well_formed_and_hold_every_option(made):
    for command in re.findall(r"^  ([a-z]+)  ", sonde("--help").stdout, re.M):
        page = (made / f"sonde-{command}.1").read_text().replace("\\-", "-")
        for flag in re.findall(r"^  (?:-\w, |    )(--[\w-]+)", sonde(command, "-h").stdout, re.M):
            assert f"\\fB{flag}\\fR" in page
    complaints = run(need("mandoc"), "-Tlint", "-Wwarning", *made.glob("*.1"), status=None).stdout
    assert [line for line in complaints.splitlines() if "missing date" not in line] == []


@pytest.mark.parametrize("line, offered", [
    ("sonde doc", "doctor"),
    ("sonde lock rep", "report"),
    ("sonde lock report --ent", "--entries"),
    ("sonde lock contention --type", "--type-filter"),
    ("sonde stat -e task-c", "task-clock"),
    ("sonde record -g -e cs,minor", "cs,minor-faults"),
])
def test_bash_completes(made, line, offered):
    need_perf_events()
    script = f""". {made}/sonde; COMP_LINE=$1 COMP_POINT=${{#1}} COMP_WORDS=($1)
                 COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
                 _sonde {SONDE}; echo "${{COMPREPLY[@]}}" """
    assert run("bash", "-c", script, "bash", line).stdout.split() == [offered]


def test_zsh_completes(made):
    script = f"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'fpath=({made} $fpath); autoload compinit; compinit -uD'
        zpty -w shell 'sonde() {{ print -r "<$*>" }}'
        zpty -w shell $'sonde stat sha256su\\t'
        zpty -w shell $'sonde loc\\trep\\t--ent\\t'
        zpty -r shell seen '*<lock*>*'; print -r $seen"""
    seen = run(need("zsh"), "-fc", script).stdout
    assert "<stat sha256sum>" in seen and "<lock report --entries" in seen
