"""What perf's scripts import as Core."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

# By event, field and value: how the kernel prints it. sonde adds each before its first event.
_kernel_words: dict[tuple[str, str, int], str] = {}


def autodict() -> defaultdict[Any, Any]:
    return defaultdict(autodict)


def flag_str(event_name: str, field_name: str, value: int) -> str:
    return _kernel_words.get((event_name, field_name, value), hex(value) if value else "")


def symbol_str(event_name: str, field_name: str, value: int) -> str:
    return _kernel_words.get((event_name, field_name, value), str(value))


def trace_flag_str(value: int) -> str:
    names = ["IRQS_OFF", "IRQS_NOSUPPORT", "NEED_RESCHED", "HARDIRQ", "SOFTIRQ"]
    present = [name for bit, name in enumerate(names) if value >> bit & 1]
    return " | ".join(present) if value else "NONE"


def taskState(state: int) -> str:
    return {0: "R", 1: "S", 2: "D", 64: "DEAD"}.get(state, "Unknown")


@dataclass
class EventHeaders:
    cpu: int
    secs: int
    nsecs: int
    pid: int
    comm: str
    callchain: list[dict[str, Any]]

    def ts(self) -> int:
        return self.secs * 10**9 + self.nsecs

    def ts_format(self) -> str:
        return f"{self.secs}.{self.nsecs // 1000}"
