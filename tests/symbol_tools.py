"""Asks sonde's symbolizer, and independent tools, about addresses."""

import json
import re
from pathlib import Path

from support import helper, need, run

INLINES, LINES, MANGLED = 1, 2, 4


def symbolize(path, places, **settings):
    """([[function, file, line] for each frame] for each place, the image's problem)."""
    if isinstance(path, Path):
        path = path.absolute()
    words = [f"{name}={value}" for name, value in settings.items()]
    output = helper("symbolize", path, *words, input="".join(f"{p:x}\n" for p in places)).stdout
    *rows, problem = map(json.loads, output.splitlines())
    return rows, problem


def names(path, places, **settings):
    """The real function at each place."""
    return [frames[-1][0] for frames in symbolize(path, places, **settings)[0]]


def functions(path, *flags):
    """{name: (address, size)} as nm lists them."""
    rows = (line.split() for line in run(need("llvm-nm"), "-S", *flags, path).stdout.splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16))
            for row in rows if len(row) == 4 and row[2] in "tTwW" and int(row[1], 16)}


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path, status=None).stdout)[1]


def llvm_frames(path, addresses):
    output = run(need("llvm-symbolizer"), "--output-style=JSON", "--no-demangle", f"--obj={path}",
                 input="".join(f"{address:#x}\n" for address in addresses)).stdout
    return [[[frame["FunctionName"], frame["FileName"], frame["Line"]]
             for frame in json.loads(line)["Symbol"]] for line in output.splitlines()]


def outline(frames):
    """What tools agree on: each frame's file and line, and the inlined ones' own names."""
    def own_name(name):
        return name if name.startswith(("_Z", "_R")) else name.split("::")[-1]

    return ([(Path(file).name, line) if line else None for _, file, line in frames],
            [own_name(name) for name, _, _ in frames[:-1]])


def assert_like_llvm(path, addresses, reference=None, **settings):
    """Compares inlined frames and lines with llvm-symbolizer's, of which some must be inlined."""
    ours, _ = symbolize(path, addresses, linked=1, detail=INLINES | LINES | MANGLED, **settings)
    theirs = llvm_frames(reference or path, addresses)
    assert any(len(frames) > 1 for frames in theirs)
    for address, our, their in zip(addresses, ours, theirs, strict=True):
        assert outline(our) == outline(their), hex(address)


def addresses_in(symbols, step=1):
    return [address for start, size in sorted(set(symbols.values()))
            for address in range(start, start + size, step)]
