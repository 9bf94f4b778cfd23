"""Sketches with the frames of a language, written as docs/file-format.md describes them."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from perfdata_files import SAMPLE, USER
from sketch import CODE, SIZE, Sketch

NOTE_RECORDER, NOTE_ATTACHMENT, NOTE_IMAGE_SYMBOLS = 1, 3, 4
NOTE_PROCESS, NOTE_LANGUAGE_FUNCTION = 12, 14
FUNCTION, STUB, GAP = range(3)
ROOT, DEPTH_LIMIT = 1, 3
RUNTIME, EXTENSION = "/opt/sketch/runtime", "/opt/sketch/extension.so"
STARTS = {RUNTIME: 0x400000, EXTENSION: 0x800000}
JIT, MISSING = object(), object()


def raw(text):
    return text.encode(errors="surrogateescape")


class Frame(NamedTuple):
    """A function of a language, and a line in it."""

    name: str
    file: str = "/srv/app.py"
    first_line: int = 1
    language: str = "python"
    role: int = FUNCTION
    line: int = 0
    is_inlined: bool = False

    def at(self, line):
        return self._replace(line=line)

    def inlined(self):
        return self._replace(is_inlined=True)

    def digest(self):
        return int.from_bytes(hashlib.sha256(ascii(self[:5]).encode()).digest()[:8], "little")


def gap(reason):
    return Frame(reason, "", 0, role=GAP)


def uleb(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + uleb(number >> 7)


class LanguageSketch(Sketch):
    """A process of a run time, as `sonde record` would have stored it."""

    def __init__(self, order="<"):
        super().__init__(order)
        self.told = set()
        self.note(NOTE_RECORDER, self.pack("I", 0))
        self.start()
        for path, start in STARTS.items():
            self.map(path, start=start)

    def native(self, name):
        """The address of "ext_NAME" in the extension, or of any other name in the run time."""
        if name is JIT or name is MISSING:
            return CODE + CODE // 2 if name is JIT else 0
        path, is_new = EXTENSION if name.startswith("ext_") else RUNTIME, name not in self.functions
        offset = self.address(name) - CODE
        if is_new:
            self.note(NOTE_IMAGE_SYMBOLS,
                      raw(path) + b"\0\0" + uleb(offset - 8) + uleb(SIZE) + raw(name) + b"\0")
        return STARTS[path] + offset

    def tell(self, frame):
        if frame.digest() not in self.told:
            self.told.add(frame.digest())
            texts = (frame.language, frame.name, frame.file, RUNTIME, "")
            self.note(NOTE_LANGUAGE_FUNCTION,
                      self.pack("QII", frame.digest(), frame.role, frame.first_line) +
                      b"\0".join(map(raw, texts)))

    def parts(self, stack):
        """The chain and the words of the annex."""
        chain, words = [], []
        for item in reversed(stack):
            if isinstance(item, Frame):
                self.tell(item)
                carrier = sum(address != 0 for address in chain)
                words += [item.digest(), item.line << 32 | carrier << 16 | item.is_inlined]
            else:
                chain.append(self.native(item))
        return [USER, *chain], words

    def run(self, *stack, count=1, end=ROOT, period=10):
        """From the root to the leaf. Each Frame is run by the native frame before it."""
        chain, words = self.parts(stack)
        for _ in range(count):
            self.time += 1000
            self.add(SAMPLE, self.pack(f"QIIQQ{len(chain) + 1}Q", chain[1], 7, 7, self.time, period,
                                       len(chain), *chain) + (self.annex(words) if words else b""),
                     misc=2 | end << 8)
        return self

    def name_jit(self, name):
        """As a perf map names the generated code."""
        self.note(NOTE_ATTACHMENT, raw(f"perf-map-7\0{CODE:x} {CODE:x} {name}\n"))
        return self

    def owner(self, uid):
        self.note(NOTE_PROCESS, self.pack("QQ5I", self.time, 1, 7, 7, 7, uid, uid))
        return self

    def troubles(self, *sentences):
        self.note(NOTE_ATTACHMENT, b"\0".join(map(raw, ("language-troubles", *sentences, ""))))
        return self

    def save(self, name="perf.data"):
        """The arguments that read it. It needs no other file."""
        Path(name).write_bytes(self.file())
        return ["-i", name]
