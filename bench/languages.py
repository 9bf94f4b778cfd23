"""What the frames of a language cost, beside py-spy, and how many samples have them."""

import json
import random
import shutil
import signal
import statistics
import sys
import sysconfig
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from measure import (ROOT, SONDE, Command, Options, percent, print_heading, print_row, run,
                     with_range)
from recorders import MODES, OUTPUT, Running, facts_of, usable

PY_SPY = ROOT / "build-runtimes/py-spy/bin/py-spy"
PY_SPY_RECORD: Command = [PY_SPY, "record", "--format", "raw"]
PY_SPIES: dict[str, Command] = {"`py-spy record`": PY_SPY_RECORD,
                                "`py-spy record --nonblocking`": [*PY_SPY_RECORD, "--nonblocking"],
                                "`py-spy record --native`": [*PY_SPY_RECORD, "--native"]}
WORKLOAD: Command = [sys.executable, ROOT / "bench/workload.py"]
RATES = (99, 999)
FASTEST_NATIVE = 99  # at 999 Hz, py-spy --native all but stops the program
ROUNDS = 80
START_SECONDS = 0.7


class Cost(NamedTuple):
    slowdown: float  # in percent, as is the next
    recorder_cpu: float
    samples_a_second: float


def work(program: Running, rounds: int = ROUNDS) -> list[float]:
    return [float(seconds) for seconds in program.ask(str(rounds)).split()]


def count_samples(name: str) -> int:
    if name in MODES:
        return int(facts_of(name, OUTPUT)["samples"])
    return sum(int(line.rsplit(" ", 1)[1]) for line in OUTPUT.read_text().splitlines())


def attach_once(program: Running, name: str, recorder: Command, rate: int) -> Cost:
    """By the wall clock, since py-spy stops the program. It runs bare before and after."""
    flags: Command = ["-q", "-e", "cpu-clock", "-F", rate] if name in MODES else ["-r", rate]
    bare = work(program, ROUNDS // 2)
    attached = Running([*recorder, *flags, "-o", OUTPUT, "-p", program.pid])
    time.sleep(START_SECONDS)
    warming = work(program)  # meanwhile a recorder first meets the program's code
    cpu_before = attached.cpu_seconds()
    observed = work(program)
    cpu = attached.cpu_seconds() - cpu_before
    attached.process.send_signal(signal.SIGINT)
    attached.process.communicate()
    bare += work(program, ROUNDS // 2)
    return Cost(100 * (statistics.median(observed) / statistics.median(bare) - 1),
                100 * cpu / sum(observed), count_samples(name) / sum(warming + observed))


def python_cost(options: Options) -> None:
    recorders = usable(MODES) | (PY_SPIES if PY_SPY.exists() else {})
    if not PY_SPY.exists():
        print("\npy-spy is skipped: micromamba could not install it")
    program = Running(WORKLOAD)
    work(program)
    for rate in RATES:
        costs: dict[str, list[Cost]] = {
            name: [] for name in recorders if rate <= FASTEST_NATIVE or "--native" not in name}
        for _ in range(options.runs):
            for name in random.sample(list(costs), len(costs)):
                costs[name].append(attach_once(program, name, recorders[name], rate))
        print_heading(f"Python at {rate} Hz", "Slowdown, %", "The recorder, % of a CPU",
                      "Samples a second")
        for name, own in costs.items():
            slowdowns, cpus, samples = zip(*own)
            print_row(name, with_range(slowdowns), with_range(cpus),
                      f"{statistics.median(samples):.0f}")
    program.finish()


def real_programs() -> dict[str, Command]:
    """Each language's own tools, at work on real code."""
    library = Path(sysconfig.get_path("stdlib"))
    return {
        "CPython: `tabnanny` over its library": [sys.executable, "-m", "tabnanny",
                                                 *sorted(library.glob("*.py"))],
        "HotSpot: `jdeps` over `java.base`": ["jdeps", "-verbose:class", "--module", "java.base"],
        "Node: `tsc` over sonde's page": ["tsc", "-p", ROOT / "src/output"],
    }


def count_stacks() -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in run([SONDE, "script", "--format", "jsonl", "--no-inline", OUTPUT]).splitlines():
        row = json.loads(line)
        if row["type"] != "sample" or row.get("unsampled"):
            continue
        has_gap = any("reason" in frame for frame in row["stack"])
        if has_gap or any("language" in frame for frame in row["stack"]):
            counts.update(of_language=1, complete=not has_gap, root=row["stack_end"] == "root")
        counts["all"] += 1
    return counts


def frames(_: Options) -> None:
    modes = usable(MODES)
    print_heading("Program", "Recorder", "Samples", "In the language", "Of those, with no gap",
                  "Reach the root", "Bytes a sample")
    for title, command in real_programs().items():
        if not shutil.which(str(command[0])):
            print_row(title, f"skipped: {command[0]} is missing", *[""] * 5)
            continue
        for name, recorder in modes.items():
            run([*recorder, "-e", "cpu-clock", "-o", OUTPUT, "--", *command], keep_output=False)
            counts = count_stacks()
            print_row(title, name, counts["all"], percent(counts["of_language"], counts["all"]),
                      percent(counts["complete"], counts["of_language"]),
                      percent(counts["root"], counts["of_language"]),
                      OUTPUT.stat().st_size // counts["all"])
