"""Small trace.dat files whose events are given by name, for the tests of pairing."""

import csv
import io
from collections import defaultdict

from support import sonde
from tracedat import TraceDat, event_format

CODES = {"int": "i", "unsigned int": "I", "gfp_t": "I", "bool": "B", "u64": "Q", "long": "L",
         "unsigned long": "L", "void *": "L", "char": "16s"}
GFP = '"gfp_flags=%s", __print_flags(REC->gfp_flags, "|", {3, "GFP_BOTH"}, {4, "__GFP_FOUR"})'


class Trace:
    """`layouts` is {"system:event": "int a, unsigned long b"}. A field that is not given is 0."""

    def __init__(self, layouts, **options):
        self.file = TraceDat(formats=defaultdict(list), **options)
        self.events, self.rings = {}, [bytearray(), bytearray()]
        self.missed = {}
        for number, (full_name, declarations) in enumerate(layouts.items(), 100):
            system, name = full_name.split(":")
            fields, codes, offset = [], {}, 8
            for declaration in declarations.split(", "):
                kind, field = declaration.rsplit(" ", 1)
                codes[field] = CODES[kind]
                size = len(self.file.pack(CODES[kind], b"" if kind == "char" else 0))
                fields.append((declaration + "[16]" * (kind == "char"), offset, size))
                offset += size
            first = next(iter(codes))
            text = GFP if "gfp_flags" in codes else f'"{first}=%lu", REC->{first}'
            self.file.formats[system].append(event_format(name, number, fields, text))
            self.events[name.removeprefix("mm_").removeprefix("vmscan_")] = number, codes

    def add(self, time, event, tid=7, cpu=0, **values):
        number, codes = self.events[event]
        payload = self.file.pack("".join(codes.values()), *(values.get(name, 0) for name in codes))
        entry = self.file.entry(0, self.file.record(number, tid, payload))
        self.rings[cpu] += self.file.page(time, entry, self.missed.pop(cpu, None))
        return self

    def lose(self, cpu=0):
        """The CPU tells of it with its next event."""
        self.missed[cpu] = 5
        return self

    def write(self, path="trace.dat"):
        self.file.buffers = {"": self.rings}
        return self.file.write(path)


def rows(*arguments):
    return list(csv.DictReader(io.StringIO(sonde(*arguments, "--format", "csv").stdout)))


def cells(table, columns):
    """Each row as its values of the space-separated columns, joined by commas."""
    return [",".join(row[column] for column in columns.split()) for row in table]
