"""Times sonde and its peers on the same files."""

import os
import re
import shutil
from pathlib import Path
from subprocess import getoutput
from typing import Callable, Iterator, NamedTuple

import recordings
from measure import ROOT, SONDE, WORK, Command, in_turns, print_heading, print_row, run

PEER_FOLDERS = [None, ROOT / "build-peers/bin", WORK / "samply/bin"]


class Job(NamedTuple):
    recording: Callable[[int], Path]
    arguments: str
    peer: str = "perf {} -i"


JOBS = [
    Job(recordings.frame_pointers, "report --stdio --no-inline"),
    Job(recordings.frame_pointers, "script --no-inline"),
    Job(recordings.dwarf, "report --stdio --no-inline"),
    Job(recordings.dwarf, "script --inline"),
    Job(recordings.tracepoints, "script"),
    Job(recordings.tracepoints, "script --format csv", f"{SONDE} script"),
    Job(recordings.tracepoints, "script --format jsonl", f"{SONDE} script"),
    Job(recordings.ftrace_pages, "script --layout ftrace", "trace-cmd report -i"),
    Job(recordings.dwarf, "export --format firefox --no-inline",
        "samply import --save-only -o samply.json"),
    Job(recordings.parallel_compile, "report --stdio --no-inline"),
    Job(recordings.parallel_compile, "script --no-inline"),
]


def each_job() -> Iterator[tuple[Job, str, Command]]:
    """With its title and sonde's command, which lacks the file."""
    for job in JOBS:
        title = f"`{job.arguments}`, {job.recording.__name__.replace('_', ' ')}"
        if job.recording in (recordings.tracepoints, recordings.ftrace_pages) and os.geteuid() != 0:
            print_row(title, "skipped: needs root")
            continue
        samples = recordings.info(job.recording(1))["samples"]
        yield job, f"{title}, {samples:,} samples", [SONDE, *job.arguments.split()]


def versions(name: str) -> dict[str, str]:
    """Each copy of a program, by its name and version."""
    paths = filter(None, (shutil.which(name, path=folder) for folder in PEER_FOLDERS))
    return {Path(name).name + re.findall(r" \d+\.\d+", getoutput(f"'{path}' --version"))[0]: path
            for path in paths}


def compare(runs: int) -> None:
    print_heading("Job", "Reading the file", "Fastest peer", "Its time", "sonde, cold",
                  "sonde, warm", "Its memory", "sonde's")
    for job, title, ours in each_job():
        path = job.recording(1)
        program, *arguments = job.peer.format(job.arguments).split()
        if not (peers := versions(program)):
            print_row(title, f"skipped: {program} is not installed")
            continue
        rivals: list[Command] = [[peer, *arguments, path] for peer in peers.values()]
        cold, warm, read, *theirs = in_turns(runs, [*ours, path], [*ours, path],
                                             ["dd", "bs=128K", f"if={path}"], *rivals, cold=True)
        peer, name = min(zip(theirs, peers))
        print_row(title, f"{read.seconds:.3f} s", name, f"{peer.seconds:.2f} s",
                  *(f"{cost.seconds:.3f} s, **{peer.seconds / cost.seconds:.1f}x**"
                    if cost < peer else
                    f"{cost.seconds:.3f} s, {cost.seconds / peer.seconds:.1f} times as long"
                    for cost in (cold, warm)),
                  f"{peer.megabytes:.0f} MB", f"{max(cold.megabytes, warm.megabytes):.0f} MB")


def serial_shares(command: Command, runs: int) -> tuple[float, float]:
    """Of a run on one thread: what other threads could not have taken, and the sequencer's part."""
    serial = sequencer = total = 0
    for _ in range(runs):
        run([SONDE, "record", "-Ne", "cpu-clock", "-F", 5000, "-o", "self.data", *command, "-j1"],
            keep_output=False)
        for line in run([SONDE, "export", "--format", "folded", "self.data"]).splitlines():
            stack, count = line.rsplit(" ", 1)
            total += int(count)
            serial += 0 if re.search(r";(batch_work|parallel_for)(;|$)", stack) else int(count)
            sequencer += int(count) if ";batch_fill" in stack else 0
    return serial / total, sequencer / total


def threads(runs: int) -> None:
    print_heading("Job", "One thread", "Two", "Serial share (sequencer)", "Ceiling",
                  "On 64 cores", "Memory at `-j1`", "At `-j64`")
    for job, title, ours in each_job():
        command: Command = [*ours, job.recording(1)]
        one, two, many = in_turns(runs, *([*command, f"-j{jobs}"] for jobs in (1, 2, 64)))
        share, sequencer = serial_shares(command, runs)
        print_row(title, f"{one.seconds:.3f} s",
                  f"{two.seconds:.3f} s, {one.seconds / two.seconds:.1f}x",
                  f"{share:.0%} ({sequencer:.0%})", f"{1 / share:.1f}x",
                  f"{1 / (share + (1 - share) / 64):.1f}x",
                  f"{one.megabytes:.0f} MB", f"{many.megabytes:.0f} MB")


def growth(runs: int) -> None:
    print_heading("Job", "Time", "Memory", "At ten times the size", "Memory")
    for job, title, ours in each_job():
        small, large = in_turns(runs, *([*ours, job.recording(scale)] for scale in (1, 10)))
        print_row(title, f"{small.seconds:.3f} s", f"{small.megabytes:.0f} MB",
                  f"{large.seconds:.3f} s, {large.seconds / small.seconds:.1f}x",
                  f"{large.megabytes:.0f} MB")
