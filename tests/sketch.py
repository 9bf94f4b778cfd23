"""Small recordings whose stacks are given by name, for tests of what sonde makes of them."""

from pathlib import Path

from perfdata_files import (CALLCHAIN, COMM, LOST, MMAP, SAMPLE, THROTTLE, USER, USUAL_FIELDS,
                            Builder)

CODE, SIZE = 0x10000, 0x100
FORK, EXEC = 7, 1 << 13


class Sketch(Builder):
    """The code is anonymous memory, named by perf maps below the --symfs of `save`."""

    def __init__(self, order="<"):
        super().__init__(order, fields=USUAL_FIELDS | CALLCHAIN)
        self.functions, self.pids, self.time = [], set(), 1_000_000_000

    def event(self, kind, body, pid=7, tid=None, misc=2):
        self.time += 1000
        self.add(kind, body + self.pack("IIQ", pid, tid or pid, self.time), misc)
        return self

    def start(self, name="app", pid=7, tid=None, is_exec=False):
        body = self.pack("II16s", pid, tid or pid, name.encode(errors="surrogateescape"))
        self.event(COMM, body, pid, tid, misc=2 | EXEC * is_exec)
        if pid not in self.pids:
            self.map("//anon", pid)
        return self

    def map(self, path, pid=7, start=CODE, size=CODE):
        self.pids.add(pid)
        return self.event(MMAP, self.pack("IIQQQ64s", pid, pid, start, size, 0, path.encode()), pid)

    def fork(self, parent, child):
        self.pids.add(child)
        return self.event(FORK, self.pack("IIIIQ", child, parent, child, parent, self.time), child)

    def address(self, function):
        if function not in self.functions:
            self.functions.append(function)
        return CODE + SIZE * self.functions.index(function) + 8

    def hit(self, stack, count=1, period=10, pid=7, tid=None):
        """`stack` is "outermost;...;leaf"."""
        chain = [USER, *reversed([self.address(function) for function in stack.split(";")])]
        for _ in range(count):
            self.time += 1000
            self.add(SAMPLE, self.pack(f"QIIQQ{len(chain) + 1}Q", chain[1], pid, tid or pid,
                                       self.time, period, len(chain), *chain))
        return self

    def lose(self, count):
        return self.event(LOST, self.pack("QQ", 0, count))

    def throttle(self):
        return self.event(THROTTLE, self.pack("QQQ", self.time, 0, 0))

    def save(self, name="perf.data"):
        """The arguments that read it."""
        Path("root/tmp").mkdir(parents=True, exist_ok=True)
        lines = [f"{CODE + SIZE * i:x} {SIZE:x} {name}\n" for i, name in enumerate(self.functions)]
        for pid in self.pids:
            Path(f"root/tmp/perf-{pid}.map").write_text("".join(lines))
        Path(name).write_bytes(self.file())
        return ["--symfs", "root", "-i", name]
