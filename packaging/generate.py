"""generate.py SONDE VERSION FOLDER: writes the manual pages and the shells' completion."""

import sys
from pathlib import Path

import completion
import manual_pages
from help_text import read_command


def main(program: str, version: str, folder: str) -> None:
    sonde = read_command(str(Path(program).resolve()), ["sonde"], "Profiler and tracer for Linux")
    files = {"sonde": completion.bash(sonde), "_sonde": completion.zsh(sonde),
             "sonde.1": manual_pages.front_page(sonde, version)}
    for command in sonde.children:
        files["-".join(command.words) + ".1"] = manual_pages.command_page(command, version)
    for name, text in files.items():
        (Path(folder) / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
