"""Sketches of several events, as a pipe holds them, and of time that no sample stands for."""

from perfdata_files import ATTR, SAMPLE, SAMPLE_ID_ALL, USER
from sketch import Sketch

IDENTIFIER, EVENT_UPDATE, NEW_NAME = 1 << 16, 78, 2
HARDWARE, SOFTWARE, RAW = 0, 1, 4
EXCLUDE_KERNEL = 1 << 5
NOTE_ATTACHMENT, NOTE_ACCOUNT = 3, 7
SWITCH, OUT, PREEMPTED = 14, 1 << 13, 1 << 14
MILLISECOND = 10**6


class EventSketch(Sketch):
    """Each event is (name, type, config) and perhaps more flags. `hit` takes one's index."""

    def __init__(self, *events):
        super().__init__()
        self.events = events

    def event(self, kind, body, pid=7, tid=None, misc=2):
        self.time += 1000
        self.add(kind, body + self.pack("IIQQ", pid, tid or pid, self.time, 1), misc)
        return self

    def hit(self, stack, count=1, period=10, pid=7, tid=None, event=0, misc=2):
        chain = [USER, *reversed([self.address(function) for function in stack.split(";")])]
        for _ in range(count):
            self.time += 1000
            self.add(SAMPLE, self.pack(f"QQIIQQ{len(chain) + 1}Q", event + 1, chain[1], pid,
                                       tid or pid, self.time, period, len(chain), *chain), misc)
        return self

    def file(self, word="Q"):
        head = self.pack("QQ", 0x32454c4946524550, 16)
        for number, (_, type, config, *flags) in enumerate(self.events, 1):
            attr = self.pack("IIQQQQQ", type, 128, config, 10, IDENTIFIER | self.fields, 0,
                             SAMPLE_ID_ALL | sum(flags)).ljust(128, b"\0")
            head += self.pack("IHH128sQ", ATTR, 0, 144, attr, number)
        for number, (name, *_) in enumerate(self.events, 1):
            head += self.pack("IHHQQ64s", EVENT_UPDATE, 0, 88, NEW_NAME, number, name.encode())
        return head + b"".join(self.records)


class AccountedSketch(Sketch):
    """Its cpu-clock is held against the kernel's accounts, as in sonde's own recordings."""

    def __init__(self):
        super().__init__()
        self.note(NOTE_ATTACHMENT, b"accounted-events\0" + self.pack("I", 0))

    def account(self, milliseconds, pid=7):
        """The process has run so long in all, with the time of its samples."""
        since, self.time = self.time, self.time + milliseconds * MILLISECOND
        self.note(NOTE_ACCOUNT, self.pack("QQiiiIQQQQ", self.time, since, pid, pid, -1, 0,
                                          milliseconds * MILLISECOND, 0, 0, 0))
        return self


class Timetable(Sketch):
    """Clock samples and context switches at given milliseconds, marked as simpleperf marks them."""

    META_INFO, CONTEXT_SWITCH = 129, 1 << 26

    def __init__(self):
        super().__init__()
        self.flags |= self.CONTEXT_SWITCH
        self.features[self.META_INFO] = b"trace_offcpu\0true\0"
        self.start()

    def at(self, ms, kind, body=b"", misc=0):
        self.time = 2 * 10**9 + ms * 10**6 - 1000
        self.event(kind, body, misc=misc)

    def wait(self, start, end=None, misc=0):
        self.at(start, SWITCH, misc=OUT | misc)
        if end is not None:
            self.at(end, SWITCH)

    def run(self, ms):
        address = self.address("work")
        self.add(SAMPLE, self.pack("QIIQQ3Q", address, 7, 7, 2 * 10**9 + ms * 10**6, 10**6, 2, USER,
                                   address))


def unsampled_recording():
    """`app` has run 70 ms and has samples for 60 of them; `short` has none for its 30 ms."""
    sketch = AccountedSketch().start().start("short", pid=9)
    sketch.hit("main;steady", 45, period=MILLISECOND).hit("main", 15, period=MILLISECOND)
    return sketch.account(70).account(30, pid=9).save()


def generic(name, pmu, config=0, *flags):
    """A generic hardware event, confined to the PMU of that type."""
    return name, HARDWARE, pmu << 32 | config, *flags


def hybrid_recording(events=(generic("cpu_atom/cycles/", 10), generic("cpu_core/cycles/", 4))):
    """Of the whole, `small` has 10% on the first kind of core, `big` 60% on the second, and
    `both` 30%."""
    sketch = EventSketch(*events).start()
    sketch.hit("main;small", 20, period=100).hit("main;both", 20, period=100)
    sketch.hit("main;big", 45, period=200, event=1).hit("main;big", 5, period=600, event=1)
    return sketch.hit("main;both", 10, period=400, event=1).save()
