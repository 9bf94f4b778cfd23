"""Runs sonde beside its peers and prints Markdown tables. Recordings are kept in build-bench/."""

import argparse
import platform
import re
from pathlib import Path

import reading
import recording
from measure import WORK
from recordings import THREADS

PARTS = {"reading": reading.compare, "threads": reading.threads, "recording": recording.compare,
         "growth": reading.growth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["reading", "threads", "recording"],
                        help=f"any of {', '.join(PARTS)}; growth needs 15 minutes and 12 GB")
    parser.add_argument("--runs", type=int, default=3, help="take the median of this many")
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    WORK.mkdir(exist_ok=True)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{THREADS} CPUs ({model[1] if model else platform.machine()}), "
          f"Linux {platform.release()}; medians of {arguments.runs} runs")
    for part in arguments.parts:
        PARTS[part](arguments.runs)


if __name__ == "__main__":
    main()
