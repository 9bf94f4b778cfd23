"""What a sample costs the program and the recorder. docs/benchmarks.md explains the method."""

import os
import random
import statistics
from pathlib import Path
from typing import NamedTuple

import recordings
from measure import WORK, Command, Options, print_heading, print_row, run, with_range
from recorders import (MODES, PERF, PERF_DWARF, PERF_RECORD, REFERENCE, WITH_BPF, EventSwitch,
                       Running, facts_of, lost, usable)

RECORDERS: dict[str, Command] = {"`perf record`, no stacks": PERF_RECORD,
                                 "`perf record -g`": [*PERF_RECORD, "-g"], **PERF_DWARF, **MODES}
BASELINES = ["first baseline", "second baseline"]
CONTROL = "No recorder: the method's noise"
BYSTANDER = f"A bystander of {WITH_BPF}"
WARM_UP_ROUNDS = 40
LEAST_RATE_FOR_SHORT_RUNS = 5000
CPUS = os.sched_getaffinity(0)
# A kernel that accounts for interrupts by themselves leaves them out of a thread's CPU time.
CPU_TIME_LACKS_INTERRUPTS = int(Path("/proc/stat").read_text().split()[6]) > 0


class Totals(NamedTuple):
    samples_a_second: float
    lost: int
    recorder_seconds: float


class Copy(Running):
    """One copy of the program, on the last CPU, under its own recorder or none."""

    def __init__(self, name: str, rate: int) -> None:
        self.name, self.rate, self.seconds = name, rate, 0.0
        self.output = None
        command: Command = ["taskset", "-c", max(CPUS), "setarch", "-R",
                            recordings.workload(keeps_frames=False), "turns"]
        if name in RECORDERS:
            self.output = WORK / f"paired-{list(RECORDERS).index(name)}.data"
            command = [*RECORDERS[name], "-q", "-e", "cpu-clock", "-F", rate, "-o", self.output,
                       "--", *command]
        super().__init__(command)
        self.work(0, WARM_UP_ROUNDS)

    def work(self, seed: int, rounds: int = 1) -> float:
        cpu, wall = map(float, self.ask(f"{seed} {rounds}").split())
        self.seconds += cpu
        return wall if CPU_TIME_LACKS_INTERRUPTS else cpu

    def totals(self) -> Totals:
        seconds = self.finish()
        if not self.output:
            return Totals(self.rate, 0, 0)
        facts = facts_of(self.name, self.output)
        self.output.unlink()
        return Totals(facts["samples"] / self.seconds, lost(facts), seconds)


class InTurns(NamedTuple):
    slowdown: float
    mean_slowdown: float  # counts the rare costs that the median passes over
    totals: Totals

    @property
    def microseconds(self) -> float:
        """The timer runs during its own interrupts, so samples go by the slowed time."""
        return 1e6 * self.slowdown / (1 + self.slowdown) / self.totals.samples_a_second


def take_turns(names: list[str], rate: int, turns: int) -> dict[str, InTurns]:
    names = [*names, *BASELINES, CONTROL]
    copies = {name: Copy(name, rate) for name in random.sample(names, len(names))}
    # This recorder's timers interrupt whatever runs, so they run only in the turns meant for them.
    switch = EventSwitch(copies[WITH_BPF]) if WITH_BPF in copies else None
    ratios: dict[str, list[float]] = {name: [] for name in names}
    os.sched_setaffinity(0, {max(CPUS)})
    for seed in range(turns):
        seconds = {}
        for name in random.sample(names, len(names)):
            if switch:
                switch.turn(on=name in (WITH_BPF, BYSTANDER))
            seconds[name] = copies[name].work(seed)
        baseline = statistics.mean(seconds[name] for name in BASELINES)
        for name in names:
            ratios[name].append(seconds[name] / baseline)
    os.sched_setaffinity(0, CPUS)
    if switch:
        switch.close()
    return {name: InTurns(statistics.median(ratios[name]) - 1, statistics.mean(ratios[name]) - 1,
                          copy.totals())
            for name, copy in copies.items()}


class Alone(NamedTuple):
    program_seconds: float
    recorder_microseconds: float
    fixed_seconds: float
    lost: int


def run_alone(name: str, rate: int, rounds: int) -> Alone:
    """A plain run. In turns, a recorder's timed wake-ups would fall on too few samples."""
    copy = Copy(name, rate)
    before = copy.cpu_seconds()
    seconds = copy.work(0, rounds)
    steady = copy.cpu_seconds() - before
    totals = copy.totals()
    return Alone(seconds, 1e6 * steady / (seconds * totals.samples_a_second),
                 totals.recorder_seconds - steady, totals.lost)


class Figures(NamedTuple):
    percent: float
    in_program: float
    in_recorder: float
    whole: float


class Set(NamedTuple):
    """One measurement of every recorder, with processes of its own."""

    turns: dict[str, InTurns]
    alone: dict[str, Alone]

    def figures(self, name: str) -> Figures:
        program, recorder = self.turns[name].microseconds, self.alone[name].recorder_microseconds
        return Figures(100 * self.turns[name].slowdown, program, recorder, program + recorder)

    def ratios(self, name: str) -> list[float]:
        return [own / perf for own, perf in zip(self.figures(name), self.figures(REFERENCE))]

    def plain_percent(self, name: str) -> float:
        return 100 * (self.alone[name].program_seconds / self.alone[CONTROL].program_seconds - 1)


def measure_set(recorders: list[str], rate: int, turns: int) -> Set:
    bystanders = [BYSTANDER] if WITH_BPF in recorders else []
    order = random.sample([*recorders, CONTROL], len(recorders) + 1)
    # At a low rate, what a recorder does once for each function would fall on few samples.
    rounds = turns * max(1, LEAST_RATE_FOR_SHORT_RUNS // rate)
    return Set(take_turns(recorders + bystanders, rate, turns),
               {name: run_alone(name, rate, rounds) for name in order})


def print_sets(recorders: list[str], rate: int, sets: list[Set]) -> None:
    print_heading(f"{rate:,} Hz", "Slowdown, %", "In the program, µs", "In the recorder, µs",
                  "Whole, µs")
    for name in recorders:
        print_row(name, *map(with_range, zip(*(one.figures(name) for one in sets))))
    for name in (BYSTANDER, CONTROL):
        if name in sets[0].turns:
            print_row(name, with_range(100 * one.turns[name].slowdown for one in sets),
                      with_range(one.turns[name].microseconds for one in sets), "", "")
    print_heading(f"{rate:,} Hz, as a ratio to perf's DWARF mode", "Slowdown", "In the program",
                  "In the recorder", "Whole")
    for name in recorders:
        if name != REFERENCE:
            columns = zip(*(one.ratios(name) for one in sets))
            print_row(name, *(with_range(column, digits=2) for column in columns))
    print_heading(f"{rate:,} Hz, checks", "Mean slowdown in turns, %", "Slowdown in plain runs, %",
                  "Samples a CPU second", "Lost", "Recorder's start and end, CPU ms")
    for name in recorders:
        totals = [one.turns[name].totals for one in sets]
        print_row(name, with_range(100 * one.turns[name].mean_slowdown for one in sets),
                  with_range(one.plain_percent(name) for one in sets),
                  f"{statistics.median(own.samples_a_second for own in totals):,.0f}",
                  sum(one.turns[name].totals.lost + one.alone[name].lost for one in sets),
                  with_range((1000 * one.alone[name].fixed_seconds for one in sets), digits=0))


def compare(options: Options) -> None:
    recorders = list(usable(RECORDERS))
    print(f"\n{run([PERF, '--version']).strip()}; {options.turns} turns a run, by "
          f"{'wall' if CPU_TIME_LACKS_INTERRUPTS else 'thread CPU'} time. Costs are of one sample, "
          "without the recorder's start and end.")
    for rate in options.rates:
        print_sets(recorders, rate,
                   [measure_set(recorders, rate, options.turns) for _ in range(options.runs)])
