"""Readers of sonde's exports that share nothing with its writers, and recordings to export."""

import json
import re
import xml.etree.ElementTree as ElementTree
from collections import Counter, defaultdict
from pathlib import Path

from perfdata_files import HOSTNAME
from sketch import Sketch
from spans import DIRECT, Trace
from support import DATA, compile_program, folded, need_perf_events, run, samples, sonde, unpacked

HOSTILE = '</script><img src=x onerror="window.pwned=1">]]>&\\\'é'


def export(format, *arguments):
    sonde("export", "--format", format, "-o", f"out.{format}", *arguments)
    return Path(f"out.{format}").resolve()


def plain_stacks(*arguments):
    """{(outermost, ..., leaf): samples}, from the folded export, which is tested elsewhere."""
    stacks = Counter()
    for stack, count in folded("--weight", "samples", *arguments).items():
        stacks[tuple(re.sub(r"_\[[ikj]\]$", "", frame) for frame in stack.split(";")[1:])] += count
    return stacks


def real_recording(architecture="x86_64"):
    """It has user, kernel and cut frames."""
    folder = DATA / "stacks" / architecture
    return ["--symfs", folder, unpacked(folder / "shapes-dwarf.data.xz")]


def lossy_recording(name="perf.data", host="host"):
    """Eight samples a microsecond apart, in two threads, with a gap after the third."""
    sketch = Sketch().start("app").start("</script><b>", tid=8).hit("main;parse", 3)
    sketch.features[HOSTNAME] = sketch.string(host)
    return sketch.lose(5).hit(f"main;{HOSTILE}", 4, period=20, tid=8).hit("main").save(name)


def inlined_recording():
    """One sample in host;outer_inl;inner_inl, and how far into the program it is."""
    program = compile_program("cases/inlined.c", "-no-pie", "-Wl,--build-id=0x0123456789abcdef")
    [(address, size)] = re.findall(r"^(\w+) (\w+) t host$", run("nm", "-S", program).stdout, re.M)
    addresses = [hex(int(address, 16) + offset) for offset in range(int(size, 16))]
    names = run("addr2line", "-fe", program, *addresses).stdout.splitlines()[::2]
    address = addresses[names.index("inner_inl")]
    sketch = Sketch().map("/inlined", start=0x400000)
    sketch.sample(2_000_000_000, int(address, 16))
    return sketch.save()[2:] + ["--symfs", "."], int(address, 16) - 0x400000


def reclaim_recording():
    """Three events: a whole span, a lone instant inside it, and a span that never ends."""
    trace = Trace({**DIRECT, "demo:tick": "int count"}, comms={7: "app"})
    trace.add(1000, "direct_reclaim_begin", order=2).add(1200, "tick", count=42)
    trace.add(1500, "direct_reclaim_end", nr_reclaimed=32).add(2000, "direct_reclaim_begin")
    return trace.write()


def svg_frames(path):
    """{(outermost, ..., frame): its tooltip's figures}, nested by where the boxes lie."""
    space = "{http://www.w3.org/2000/svg}"
    boxes = []
    for title, rect, _ in ElementTree.parse(path).find(f"{space}g"):
        x, y, width = (float(rect.get(name)) for name in ("x", "y", "width"))
        boxes.append((y, x, width, *title.text[:-1].rsplit(" (", 1)))
    boxes.sort(reverse=True)
    return {tuple(name for below, left, room, name, _ in boxes
                  if below >= y and left <= x + width / 2 < left + room): figures
            for y, x, width, _, figures in boxes}


def firefox_stacks(profile, thread):
    shared, table = profile["shared"], thread["samples"]
    stacks = Counter()
    for node, weight in zip(table["stack"], table["weight"] or [1] * table["length"]):
        names = []
        while node is not None:
            function = shared["frameTable"]["func"][shared["stackTable"]["frame"][node]]
            names.insert(0, shared["stringArray"][shared["funcTable"]["name"][function]])
            node = shared["stackTable"]["prefix"][node]
        stacks[tuple(names)] += weight
    return stacks


def read_firefox(*arguments):
    return json.loads(export("firefox", *arguments).read_bytes())


def fields(message):
    """{field number: [number or bytes, ...]} of a protocol buffer."""
    found, at = defaultdict(list), 0

    def number():
        nonlocal at
        value = shift = 0
        while True:
            byte, at = message[at], at + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    while at < len(message):
        field, wire_type = divmod(number(), 8)
        assert wire_type in (0, 2)
        value = number()
        if wire_type == 2:
            assert at + value <= len(message)
            value, at = message[at:at + value], at + value
        found[field].append(value)
    return found


class PerfettoTrace:
    """Follows the rules of Perfetto's importer: what a packet uses, its sequence defined before."""

    def __init__(self, path):
        self.samples, self.marks, self.tracks, self.threads, self.processes = [], [], {}, {}, {}
        sequences = {}
        for packet in map(fields, fields(path.read_bytes())[1]):
            [sequence] = packet[10]
            if packet[13] == [1]:
                sequences[sequence] = defaultdict(dict)
            interned = sequences[sequence]
            for defaults in packet[59]:
                interned["event"] = fields(fields(fields(defaults)[12][0])[1][0])[10][0].decode()
            for table, entries in fields(b"".join(packet[12])).items():
                for entry in map(fields, entries):
                    assert entry[1][0] and entry[1][0] not in interned[table]
                    interned[table][entry[1][0]] = entry
            for track in map(fields, packet[60]):
                self.add_track(track)
            for mark in map(fields, packet[11]):
                notes = {note[10][0].decode(): (note[3] or [note[6][0].decode()])[0]
                         for note in map(fields, mark[4])}
                self.marks.append((packet[8][0], self.tracks[mark[11][0]],
                                   [None, "begin", "end", "instant"][mark[9][0]],
                                   b"".join(mark[23]).decode(), notes))
            for sample in map(fields, packet[66]):
                frames = [interned[6][frame] for frame in interned[7][sample[4][0]][2]]
                leaf_mapping = interned[19][frames[-1][3][0]]
                self.samples.append({
                    "time": packet[8][0], "event": interned["event"], "count": sample[6],
                    "process": self.processes[sample[2][0]], "thread": self.threads[sample[3][0]],
                    "stack": tuple(interned[5][frame[2][0]][2][0].decode() for frame in frames),
                    "path": "/" + interned[17][leaf_mapping[7][0]][2][0].decode(),
                    "build_id": interned[16][leaf_mapping[2][0]][2][0].hex()})

    def add_track(self, track):
        name = b"".join(track[2]).decode()
        for process in map(fields, track[3]):
            name = self.processes[process[1][0]] = process[6][0].decode()
        for thread in map(fields, track[4]):
            name = self.threads[thread[2][0]] = thread[5][0].decode()
        self.tracks[track[1][0]] = "/".join([self.tracks[parent] for parent in track[5]] + [name])


def sleeping_recording():
    """A real wall-clock recording, nearly all of it one wait."""
    need_perf_events()
    sonde("record", "--off-cpu", "-q", "--", "sleep", "0.3")
    waits = [row["period"] for row in samples() if row["stack"][0].get("symbol") == "[off-cpu]"]
    assert max(waits) > 0.05e9
    return waits
