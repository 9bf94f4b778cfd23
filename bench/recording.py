"""Measures the recorders: what they cost the workload, and what they keep of it."""

import json
import os
import statistics
from pathlib import Path

import recordings
from measure import SONDE, WORK, Command, measure_once, median, print_heading, print_row, run

OUTPUT = WORK / "recorded.data"
RECORDERS: dict[str, Command] = {"perf": ["perf", "record"], "sonde": [SONDE, "record"]}


def seconds_inside(recorder: Command, command: Command) -> float:
    """How long the command itself takes, without the recorder's start and end."""
    elapsed = WORK / "elapsed"
    timed = f'start=$(date +%s%N); "$@"; echo $(($(date +%s%N) - start)) >{elapsed}'
    run([*recorder, "sh", "-c", timed, "sh", *command])
    return int(elapsed.read_text()) / 1e9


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
    program = recordings.workload(frame_pointers=False)
    command: Command = [program, recordings.THREADS, "rounds", 1500]
    common: Command = ["-e", "cpu-clock", "-F", 999, "-o", OUTPUT]
    recorders: dict[str, Command] = {
        "perf record --call-graph dwarf": [*RECORDERS["perf"], *common, "--call-graph", "dwarf"],
        "sonde record -g": [*RECORDERS["sonde"], *common, "-g"],
    }
    slowdowns: dict[str, list[float]] = {name: [] for name in recorders}
    stacks = {}
    for _ in range(runs):
        alone = seconds_inside([], command)
        for name, recorder in recorders.items():
            slowdowns[name].append(100 * (seconds_inside(recorder, command) / alone - 1))
            stacks[name] = describe_stacks()
    print_heading("999 Hz on every core, no frame pointers", "Slowdown (range)", "Samples",
                  "Reach the root", "Bytes a sample", "Lost")
    for name, each in slowdowns.items():
        slowdown = f"{statistics.median(each):.1f}% ({min(each):.1f} to {max(each):.1f})"
        print_row(f"`{name}`", slowdown, *stacks[name])


def highest_rate(recorder: Command) -> str:
    """Doubles the rate of tracepoint events until some are lost, or the program is flat out."""
    tracing = recordings.with_tracefs([*recorder, *recordings.event_flags(), "-o", OUTPUT])
    best = "none"
    for rounds_a_second in (2_000 << step for step in range(10)):
        seconds = seconds_inside(tracing, [recordings.syscalls(), rounds_a_second, rounds_a_second])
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
        cold, warm = (median([measure_once(nothing, is_cold) for _ in range(runs)])
                      for is_cold in (True, False))
        print_row(name, f"{cold.seconds * 1000:.0f} ms", f"{warm.seconds * 1000:.0f} ms",
                  highest_rate(recorder) if os.geteuid() == 0 else "skipped: needs root")
