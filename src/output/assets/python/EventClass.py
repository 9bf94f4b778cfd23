"""What perf's scripts import as EventClass. Raw PEBS records are left undecoded."""

from dataclasses import dataclass
from typing import ClassVar

EVTYPE_GENERIC, EVTYPE_PEBS, EVTYPE_PEBS_LL, EVTYPE_IBS = range(4)


@dataclass
class PerfEvent:
    event_num: ClassVar[int] = 0

    name: str
    comm: str
    dso: str
    symbol: str
    raw_buf: bytes
    ev_type: int = EVTYPE_GENERIC

    def __post_init__(self) -> None:
        PerfEvent.event_num += 1

    def show(self) -> None:
        print(f"{self.name}: {self.symbol} in {self.dso}, by {self.comm}")


def create_event(name: str, comm: str, dso: str, symbol: str, raw_buf: bytes) -> PerfEvent:
    return PerfEvent(name, comm, dso, symbol, raw_buf)
