"""Unpacks the newest perf and trace-cmd, those of Debian's testing suite, into build-peers/.

build-peers/bin/ gets a script for each, which starts it with the loader and libraries of its own
suite. Nothing is installed. Remove the folder to fetch later versions.
"""

import shlex
import subprocess
import sys
from pathlib import Path

from cross.debian import Archive, output_of
from cross.targets import ROOT

SUITE = "forky"
PACKAGES = {"perf": "linux-perf", "trace-cmd": "trace-cmd"}
FOLDER = ROOT / "build-peers"


def write_starter(program: str, root: Path) -> None:
    loader = next(root.glob("usr/lib/*-linux-*/ld*.so.[0-9]"))
    command = [loader, "--library-path", loader.parent, root / "usr/bin" / program]
    script = FOLDER / "bin" / program
    script.parent.mkdir(exist_ok=True)
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    script.chmod(0o755)


def main() -> None:
    root = FOLDER / "root"
    if not all((root / "usr/bin" / program).exists() and (FOLDER / "bin" / program).exists()
               for program in PACKAGES):
        print(f"Fetching Debian {SUITE}'s {' and '.join(PACKAGES)}", flush=True)
        archive = Archive(SUITE, output_of("dpkg", "--print-architecture").strip(), FOLDER)
        archive.unpack(archive.with_dependencies(list(PACKAGES.values())), root)
    for program in PACKAGES:
        write_starter(program, root)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot fetch from Debian {SUITE}: {error}")
