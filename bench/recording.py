"""Measures the recorders: what they cost the workload, and what they keep of it."""

import json
import os
import statistics
from pathlib import Path
from typing import NamedTuple

import recordings
from measure import SONDE, WORK, Command, in_turns, print_heading, print_row, run

OUTPUT = WORK / "recorded.data"
RECORDERS: dict[str, Command] = {"perf": ["perf", "record"], "sonde": [SONDE, "record"]}


class Inside(NamedTuple):
    """While the command itself runs, without the recorder's start and end."""

    seconds: float
    recorder_cpu_seconds: float


def measure_inside(recorder: Command, command: Command) -> Inside:
    marks = WORK / "marks"
    # The shell's parent is the recorder; fields 14 and 15 are its user and system time.
    mark = "echo $(date +%s%N) $(cut -d' ' -f14,15 /proc/$PPID/stat)"
    run([*recorder, "sh", "-c", f'{mark} >{marks}; "$@"; {mark} >>{marks}', "sh", *command])
    start, end = (map(int, line.split()) for line in marks.read_text().splitlines())
    nanoseconds, user, system = (after - before for before, after in zip(start, end, strict=True))
    return Inside(nanoseconds / 1e9, (user + system) / os.sysconf("SC_CLK_TCK"))


def with_range(percentages: list[float]) -> str:
    return (f"{statistics.median(percentages):.1f}% "
            f"({min(percentages):.1f} to {max(percentages):.1f})")


def lost(path: Path) -> int:
    facts = recordings.info(path)
    return int(facts["lost_records"] + facts["lost_samples"])


def describe_stacks() -> list[str]:
    lines = run([SONDE, "script", "--format", "jsonl", "--no-inline", OUTPUT]).splitlines()
    rows = map(json.loads, lines)
    ends = [row.get("stack_end") for row in rows if row["type"] == "sample"]
    return [f"{len(ends):,}", f"{100 * ends.count('root') / len(ends):.2f}%",
            f"{OUTPUT.stat().st_size / len(ends):,.0f}", str(lost(OUTPUT))]


def compare_stacks(runs: int) -> None:
    program = recordings.workload(keeps_frames=False)
    command: Command = [program, recordings.THREADS, "rounds", 1500]
    common: Command = ["-e", "cpu-clock", "-F", 999, "-o", OUTPUT]
    recorders: dict[str, Command] = {
        "perf record --call-graph dwarf": [*RECORDERS["perf"], *common, "--call-graph", "dwarf"],
        "sonde record -g": [*RECORDERS["sonde"], *common, "-g"],
    }
    slowdowns: dict[str, list[float]] = {name: [] for name in recorders}
    shares: dict[str, list[float]] = {name: [] for name in recorders}
    stacks = {}
    for _ in range(runs):
        alone = measure_inside([], command).seconds
        for name, recorder in recorders.items():
            seconds, recorder_cpu_seconds = measure_inside(recorder, command)
            slowdowns[name].append(100 * (seconds / alone - 1))
            shares[name].append(100 * recorder_cpu_seconds / (seconds * recordings.THREADS))
            stacks[name] = describe_stacks()
    print_heading("999 Hz on every core, no frame pointers", "Slowdown (range)",
                  "Recorder's CPU (range)", "Samples", "Reach the root", "Bytes a sample", "Lost")
    for name in recorders:
        print_row(f"`{name}`", with_range(slowdowns[name]), with_range(shares[name]), *stacks[name])


def highest_rate(recorder: Command) -> str:
    """Doubles the rate of tracepoint events until some are lost, or the program is flat out."""
    tracing = recordings.with_tracefs([*recorder, *recordings.EVENT_FLAGS, "-o", OUTPUT])
    best = "none"
    for rounds_a_second in (2_000 << step for step in range(10)):
        command: Command = [recordings.syscalls(), rounds_a_second, rounds_a_second]
        seconds = measure_inside(tracing, command).seconds
        if lost(OUTPUT):
            break
        best = f"{recordings.info(OUTPUT)['samples'] / seconds:,.0f}"
        if seconds > 1.5:
            return f"{best}, all that the program can cause"
    return best


def compare(runs: int) -> None:
    compare_stacks(runs)
    print_heading("Recorder, default buffers", "`record true`, cold", "warm",
                  "Events a second without loss")
    for name, recorder in RECORDERS.items():
        nothing: Command = [*recorder, "-o", OUTPUT, "true"]
        cold, warm = in_turns(runs, nothing, nothing, cold=True)
        print_row(name, f"{cold.seconds * 1000:.0f} ms", f"{warm.seconds * 1000:.0f} ms",
                  highest_rate(recorder) if os.geteuid() == 0 else "skipped: needs root")
