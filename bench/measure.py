"""Runs commands, and measures their time and peak memory."""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterable, NamedTuple, Sequence

ROOT = Path(__file__).resolve().parent.parent
SONDE = ROOT / "build" / "sonde"
WORK = ROOT / "build-bench"
CACHE = WORK / "cache"
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"} | {
    "XDG_CACHE_HOME": str(CACHE),
    "PERF_BUILDID_DIR": str(WORK / "perf-cache"),
}

Command = Sequence[str | Path | int | float]


class Options(NamedTuple):
    runs: int
    turns: int
    rates: list[int]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(command: Command, keep_output: bool = True) -> str:
    """The command's standard output. It must succeed."""
    result = subprocess.run([str(word) for word in command], cwd=WORK, env=ENVIRONMENT, text=True,
                            stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace",
                            stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL)
    if result.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def in_turns(runs: int, *commands: Command, cold: bool = False) -> list[Cost]:
    """Each command's median cost. Turns make whatever else the machine does fall on all.

    `cold` empties sonde's own cache before the first command; the files stay in the page cache.
    """
    costs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(runs):
        if cold:
            shutil.rmtree(CACHE, ignore_errors=True)
        for command, own in zip(commands, costs):
            start = time.perf_counter()
            run(["/usr/bin/time", "-f", "%M", "-o", "peak", *command], keep_output=False)
            own.append(Cost(time.perf_counter() - start, int((WORK / "peak").read_text()) / 1024))
    return [Cost._make(map(statistics.median, zip(*own))) for own in costs]


def with_range(values: Iterable[float], digits: int = 1) -> str:
    """The median, and in brackets the least and the greatest."""
    ordered = sorted(values)
    spread = f" ({ordered[0]:.{digits}f} to {ordered[-1]:.{digits}f})" if len(ordered) > 1 else ""
    return f"{statistics.median(ordered):.{digits}f}{spread}"


def percent(part: int, whole: int) -> str:
    return f"{100 * part / whole:.2f}%" if whole else ""


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
