"""The recorders that are compared, and what can be seen of one from outside while it runs."""

import ctypes
import fcntl
import functools
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import recordings
from measure import ENVIRONMENT, ROOT, SONDE, WORK, Command, percent, run

PERF = shutil.which("perf", path=ROOT / "build-peers/bin") or "perf"
PERF_RECORD: Command = [PERF, "record", "--no-bpf-event"]  # or it takes a second to end
REFERENCE = "`perf record --call-graph dwarf`"
PERF_DWARF: dict[str, Command] = {REFERENCE: [*PERF_RECORD, "--call-graph", "dwarf"]}
OUTPUT = WORK / "recorded.data"
WITH_BPF = "`sonde record`"
WITHOUT_BPF = "`sonde record --no-bpf`"
MODES: dict[str, Command] = {WITH_BPF: [SONDE, "record"],
                             WITHOUT_BPF: [SONDE, "record", "--no-bpf"]}

SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 0x2400, 0x2401


@functools.cache
def why_no_bpf() -> str | None:
    run([*MODES[WITH_BPF], "-o", OUTPUT, "true"])
    bpf = recordings.info(OUTPUT)["bpf"]
    return None if bpf["used"] else str(bpf["unused_because"])


def usable(recorders: dict[str, Command]) -> dict[str, Command]:
    """Leaves out the mode with BPF where that does not load, and says so."""
    if not why_no_bpf():
        return recorders
    print(f"\n{WITH_BPF} with BPF is skipped: {why_no_bpf()}")
    return {name: command for name, command in recorders.items() if name != WITH_BPF}


def facts_of(name: str, path: Path) -> Any:
    """What `sonde info` says of a recording, which must be of the mode that its row names."""
    facts = recordings.info(path)
    if name == WITH_BPF and not facts["bpf"]["used"]:
        raise SystemExit(f"{name} did not use BPF: {facts['bpf']['unused_because']}")
    return facts


def lost(facts: Any) -> int:
    return int(facts["lost_records"] + facts["lost_samples"])


def unwound_in_kernel(facts: Any) -> str:
    return percent(facts.get("bpf", {}).get("unwound_in_kernel", 0), facts["samples"])


class Running:
    """A recorder whose command reads and writes our pipes."""

    def __init__(self, command: Command) -> None:
        self.process = subprocess.Popen([str(word) for word in command], cwd=WORK, env=ENVIRONMENT,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = self.process.pid

    def ask(self, line: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise SystemExit(f"{self.process.args!r} ended early")
        return str(answer)

    def cpu_seconds(self) -> float:
        """Of all its threads, and none of its children: the clock of clock_getcpuclockid()."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def descriptors(self, kind: str) -> list[int]:
        return [int(link.name) for link in Path(f"/proc/{self.pid}/fd").iterdir()
                if os.path.realpath(link).endswith(f"anon_inode:{kind}")]

    def finish(self) -> float:
        """Closes the command's input. Returns the CPU time of the recorder's whole life."""
        assert self.process.stdin
        self.process.stdin.close()
        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        seconds = self.cpu_seconds()
        if self.process.wait():
            raise SystemExit(f"{self.process.args!r} failed")
        return seconds


class EventSwitch:
    """Stops and starts a recorder's events, through copies of its descriptors."""

    def __init__(self, recorder: Running) -> None:
        syscall, process = ctypes.CDLL(None, use_errno=True).syscall, os.pidfd_open(recorder.pid)
        self.events = [syscall(SYS_PIDFD_GETFD, process, event, 0)
                       for event in recorder.descriptors("[perf_event]")]
        os.close(process)
        if min(self.events) < 0:
            raise SystemExit(f"pidfd_getfd: {os.strerror(ctypes.get_errno())}")

    def turn(self, on: bool) -> None:
        for event in self.events:
            fcntl.ioctl(event, PERF_EVENT_IOC_ENABLE if on else PERF_EVENT_IOC_DISABLE)

    def close(self) -> None:
        self.turn(on=True)
        for event in self.events:
            os.close(event)
