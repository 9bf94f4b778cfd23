"""Reading a guest's recordings on the host."""

from itertools import zip_longest
from pathlib import Path

from guests.machine import Guest
from support import sonde

VIEWS = ["script --format jsonl", "report --stdio", "export --format folded", "info --json"]


def record(guest: Guest, name: str, arguments: str, command: str = "record") -> Path:
    guest.run(f"sonde {command} -o {name}.data {arguments}")
    return guest.fetch(f"{name}.data")


def assert_host_agrees(guest: Guest, recording: Path, views: list[str] = VIEWS) -> None:
    """Without inlined frames, because only the host may have a C library's debug data."""
    for view in views:
        words = view.split() + ([] if view.startswith("info") else ["--no-inline"])
        there = guest.run(f"sonde {' '.join(words)} /host/{recording.name}").stdout
        here = sonde(*words, "--symfs", guest.root, recording).stdout
        assert there
        for host_line, guest_line in zip_longest(here.splitlines(), there.splitlines()):
            assert host_line == guest_line, f"{view}\n host: {host_line}\nguest: {guest_line}"


def kernel_symbols(guest: Guest) -> dict[int, set[tuple[str, str]]]:
    """The guest's own /proc/kallsyms: the names and modules at each address."""
    symbols: dict[int, set[tuple[str, str]]] = {}
    for line in guest.run("cat /proc/kallsyms").stdout.splitlines():
        address, _, name, module, *_ = *line.split(), "[kernel.kallsyms]"
        symbols.setdefault(int(address, 16), set()).add((name, module))
    return symbols
