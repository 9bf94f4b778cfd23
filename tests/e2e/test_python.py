"""`sonde script -s` and `-g`: perf's own scripts must give the same under both tools."""

import re
from pathlib import Path

from sketch import Sketch
from support import compile_program, lack, need_perf_events, need_root, perf, shared, sonde

PERF_SCRIPTS = Path("/usr/lib/perf-core/scripts/python")


def record(*events, command):
    need_root()
    need_perf_events()
    sonde("record", "-m", "4M", *(f"--event={event}" for event in events), "--", *command)


def under_both(name, *arguments):
    script = PERF_SCRIPTS / name
    if not script.exists():
        lack(script)
    ours = sonde("script", "-s", script, "--", *arguments).stdout
    theirs = perf("script", "-i", "perf.data", "-s", script, "--", *arguments).stdout
    assert ours == re.sub(r"Install the audit.*?etc\.\n\n", "", theirs, flags=re.S)
    return ours


def test_syscall_counts_and_failures():
    record("raw_syscalls:*", command=["sh", "-c", "ls /nonexistent; ls / >/dev/null"])
    assert len(re.findall(r"^\w+ +\d+$", under_both("syscall-counts.py"), re.M)) > 5
    assert "ENOENT" in under_both("failed-syscalls-by-pid.py", "ls")


def test_stackcollapse():
    program = compile_program("five_levels.c", "-O0", "-fno-omit-frame-pointer")
    need_perf_events()
    sonde("record", "-e", "cpu-clock:u", "-F", 200, "--call-graph", "fp", program)
    assert ";main;a;b;c;d " in under_both("stackcollapse.py")


def test_handlers_of_every_age_get_their_arguments():
    record("sched:sched_process_exec", "kmem:kmalloc", "raw_syscalls:sys_enter", command=["true"])
    Path("mine.py").write_text("""
from Core import flag_str
from perf_trace_context import common_pc
def sched__sched_process_exec(name, context, cpu, secs, nsecs, pid, comm, filename, new, old):
    print("exec", filename.split("/")[-1], comm, pid == new, common_pc(context) >= 0)
def kmem__kmalloc(name, context, cpu, secs, nsecs, pid, comm, chain, *fields):
    print("flags", flag_str(name, "gfp_flags", fields[4]))
def trace_unhandled(name, context, fields):
    print(name, type(fields["args"]).__name__, len(fields["args"]), fields["common_comm"])
""")
    lines = set(sonde("script", "-s", "mine.py").stdout.splitlines())
    assert {"exec true true True True", "raw_syscalls__sys_enter bytearray 48 true"} <= lines
    assert any(line.startswith("flags GFP_KERNEL") for line in lines)


def test_the_starter_runs_under_both_tools():
    record("sched:sched_process_exec", command=["true"])
    sonde("script", "-g", "python")
    assert "def sched__sched_process_exec(" in Path("perf-script.py").read_text()
    ours = sonde("script", "-s", "perf-script.py").stdout
    assert "'filename': " in ours
    assert ours == perf("script", "-i", "perf.data", "-s", "perf-script.py").stdout
    assert "exists" in sonde("script", "-g", "python", status=1).stderr


def test_samples_gaps_arguments_and_failures():
    arguments = Sketch().start("two\nlines").hit("main;f").lose(3).save()
    Path("mine.py").write_text("""
import sys
def process_event(event):
    print(repr(event["comm"]), [node["sym"]["name"] for node in event["callchain"]])
def trace_gap(gap):
    print(gap["cause"], gap["amount"])
def trace_end():
    print(sys.argv[1:], 1 / int(sys.argv[1]))
""")
    assert sonde("script", *arguments, "-s", "mine.py", "2").stdout == (
        "'two\\nlines' ['f', 'main']\nlost_records 3\n['2'] 0.5\n")
    assert "ZeroDivisionError" in sonde("script", *arguments, "-s", "mine.py", "0", status=1).stderr


def test_compaction_times():
    # The installed perf opens only a copy of this newer perf's file.
    sonde("export", "--format", "perf.data", "-o", "perf.data",
          shared("guest/x86_64/reclaim2/reclaim-frag.data.xz"))
    assert re.search(r"total: \d+ns", under_both("compaction-times.py", "-p"))
