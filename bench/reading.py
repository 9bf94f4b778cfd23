"""Times sonde and a peer on the same files."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import recordings
from measure import SONDE, Command, measure_once, median, print_heading, print_row


@dataclass(frozen=True)
class Job:
    what: str
    recording: Callable[[int], Path]
    arguments: str
    peer: Command | None = None  # by default, perf with the same arguments
    needs_root: bool = False

    def ours(self, path: Path) -> Command:
        return [SONDE, *self.arguments.split(), "-i", path]

    def theirs(self, path: Path) -> Command:
        return [*(self.peer or ["perf", *self.arguments.split(), "-i"]), path]

    def obstacle(self) -> str | None:
        if self.needs_root and os.geteuid() != 0:
            return "needs root"
        peer = str(self.theirs(Path())[0])
        return None if shutil.which(peer) else f"{peer} is not installed"


JOBS = [
    Job("frame pointers", recordings.frame_pointer_samples, "report --stdio --no-inline"),
    Job("frame pointers", recordings.frame_pointer_samples, "script --no-inline"),
    Job("DWARF", recordings.dwarf_samples, "report --stdio --no-inline"),
    Job("DWARF", recordings.dwarf_samples, "script --inline"),
    Job("tracepoints", recordings.tracepoint_events, "script", needs_root=True),
    Job("trace.dat", recordings.trace_dat, "script --layout ftrace",
        ["trace-cmd", "report", "-i"], needs_root=True),
    Job("DWARF", recordings.dwarf_samples, "export --format firefox --no-inline",
        ["samply", "import", "--save-only", "-o", "samply.json"]),
    Job("parallel compile", recordings.parallel_compile, "report --stdio --no-inline"),
    Job("parallel compile", recordings.parallel_compile, "script --no-inline"),
]


def title(job: Job, path: Path) -> str:
    return f"`{job.arguments}`, {job.what}, {recordings.info(path)['samples']:,} samples"


def compare(runs: int) -> None:
    print_heading("Job", "Peer", "Its time", "sonde, cold", "sonde, warm", "Its memory", "sonde's")
    for job in JOBS:
        if job.obstacle():
            print_row(f"`{job.arguments}`, {job.what}", f"skipped: {job.obstacle()}")
            continue
        path = job.recording(1)
        name = title(job, path)
        # In turns, so that whatever else the machine does falls on both.
        rounds = [(measure_once(job.theirs(path)), measure_once(job.ours(path), cold=True),
                   measure_once(job.ours(path))) for _ in range(runs)]
        peer, cold, warm = (median(costs) for costs in zip(*rounds))
        ours = (f"{cost.seconds:.3f} s, **{peer.seconds / cost.seconds:.1f}x**"
                for cost in (cold, warm))
        print_row(name, job.theirs(path)[0], f"{peer.seconds:.2f} s", *ours,
                  f"{peer.megabytes:.0f} MB", f"{max(cold.megabytes, warm.megabytes):.0f} MB")


def growth(runs: int) -> None:
    print_heading("Job", "Time", "Memory", "At ten times the size", "Memory")
    for job in JOBS:
        if job.needs_root and os.geteuid() != 0:
            continue
        small, large = (median([measure_once(job.ours(job.recording(scale))) for _ in range(runs)])
                        for scale in (1, 10))
        print_row(title(job, job.recording(1)),
                  f"{small.seconds:.3f} s", f"{small.megabytes:.0f} MB",
                  f"{large.seconds:.3f} s, {large.seconds / small.seconds:.1f}x",
                  f"{large.megabytes:.0f} MB")
