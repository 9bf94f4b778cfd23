"""What the recorders need to start, how much memory they take, and what tracing costs."""

import os
import re
import time
from pathlib import Path

import recordings
from measure import (SONDE, WORK, Command, Options, in_turns, print_heading, print_row, run,
                     with_range)
from recorders import (MODES, OUTPUT, PERF, PERF_RECORD, Running, facts_of, lost, unwound_in_kernel,
                       usable)


def seconds_inside(recorder: Command, command: Command) -> float:
    """While the command itself runs, without the recorder's start and end."""
    marks = WORK / "marks"
    script = f'date +%s%N >{marks}; "$@" && date +%s%N >>{marks}'
    run([*recorder, "sh", "-c", script, "sh", *command])
    start, end = map(int, marks.read_text().split())
    return (end - start) / 1e9


def start(options: Options) -> None:
    recorders = usable({"`perf record`": [PERF, "record"],
                        "`perf record --no-bpf-event`": PERF_RECORD, **MODES})
    print_heading("`record true`", "Cold", "Warm")
    for name, recorder in recorders.items():
        nothing: Command = [*recorder, "-o", OUTPUT, "true"]
        cold, = in_turns(options.runs, nothing, cold=True)
        # Only a run with a sample in the kernel is sure to leave its symbols in the cache.
        run([*recorder, "-F", 10_000, "-o", OUTPUT, "true"])
        warm, = in_turns(options.runs, nothing)
        print_row(name, *(f"{cost.seconds * 1000:.0f} ms" for cost in (cold, warm)))


def number_after(key: str, path: str) -> int:
    found = re.search(rf"^{key}:\s*(\d+)", Path(path).read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def peak_bytes(recorder: Running) -> tuple[int, int]:
    """Of its BPF maps, and of its resident set. wait() would give that of its largest child."""
    maps = resident = 0
    while recorder.process.poll() is None:
        try:
            resident = max(resident, 1024 * number_after("VmHWM", f"/proc/{recorder.pid}/status"))
            files = [f"/proc/{recorder.pid}/fdinfo/{fd}" for fd in recorder.descriptors("bpf-map")]
            by_id = {number_after("map_id", file): number_after("memlock", file) for file in files}
            maps = max(maps, sum(by_id.values()))
        except OSError:  # it has just closed one, or is ending
            pass
        time.sleep(0.02)
    if recorder.process.returncode:
        raise SystemExit(f"{recorder.process.args!r} failed")
    return maps, resident


def memory(_: Options) -> None:
    recorders = usable(MODES)
    print_heading("A parallel compile, 999 Hz", "Samples", "Unwound in the kernel",
                  "BPF maps, at most", "Recorder's peak resident set")
    for name, recorder in recorders.items():
        peaks = peak_bytes(Running([*recorder, "-q", "-e", "cpu-clock", "-F", 999, "-o", OUTPUT,
                                    *recordings.compile_command(c_files=30, times=1)]))
        facts = facts_of(name, OUTPUT)
        print_row(name, f"{facts['samples']:,}", unwound_in_kernel(facts),
                  *(f"{peak / 2**20:.1f} MB" for peak in peaks))


def off_cpu(options: Options) -> None:
    program = recordings.compiled("ping_pong", "tests/programs/ping_pong.c", "gcc")
    cpus = sorted(os.sched_getaffinity(0))
    places = {"One": [cpus[-1], cpus[-1]]} | ({"Two": cpus[-2:]} if len(cpus) > 1 else {})
    recorders = usable(MODES)
    print_heading("A pipe ping-pong under `--off-cpu`", "CPUs", "Alone, ms", "Times as long",
                  "Lost")
    for place, pair in places.items():
        command: Command = [program, *pair]
        for name, recorder in recorders.items():
            recording: Command = [*recorder, "--off-cpu", "-o", OUTPUT]
            times, missing = [], 0
            for _ in range(options.runs):
                times.append((seconds_inside([], command),
                              seconds_inside(recordings.with_tracefs(recording), command)))
                missing += lost(facts_of(name, OUTPUT))
            print_row(name, place, with_range((1000 * alone for alone, _ in times), digits=0),
                      with_range((recorded / alone for alone, recorded in times), digits=2),
                      missing)


def highest_rate(recorder: Command) -> str:
    """Doubles the rate of tracepoint events until some are lost, or the program is flat out."""
    tracing = recordings.with_tracefs([*recorder, *recordings.EVENT_FLAGS, "-o", OUTPUT])
    best = "none"
    for rounds_a_second in (2_000 << step for step in range(10)):
        seconds = seconds_inside(tracing, [recordings.syscalls(), rounds_a_second, rounds_a_second])
        if lost(facts := recordings.info(OUTPUT)):
            break
        best = f"{facts['samples'] / seconds:,.0f}"
        if seconds > 1.5:
            return f"{best}, all that the program can cause"
    return best


def tracepoints(_: Options) -> None:
    recorders: dict[str, Command] = {"perf": PERF_RECORD, "sonde": [SONDE, "record"]}
    print_heading("Eight tracepoints, default buffers", "Events a second without loss")
    for name, recorder in recorders.items():
        print_row(name, highest_rate(recorder) if os.geteuid() == 0 else "skipped: needs root")
