"""What perf's scripts import as Util."""

import errno
import functools
import importlib
import sys
from typing import Any, Callable

NSECS_PER_SEC = 10**9

FUTEX_WAIT, FUTEX_WAKE = 0, 1
FUTEX_PRIVATE_FLAG, FUTEX_CLOCK_REALTIME = 128, 256
FUTEX_CMD_MASK = ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME)

_recorded_machine: str | None = None


def avg(total: float, n: int) -> float:
    return total / n


def nsecs(secs: int, nsecs: int) -> int:
    return secs * NSECS_PER_SEC + nsecs


def nsecs_secs(nsecs: int) -> float:
    return nsecs / NSECS_PER_SEC


def nsecs_nsecs(nsecs: int) -> int:
    return nsecs % NSECS_PER_SEC


def nsecs_str(nsecs: int) -> str:
    return "%5u.%09u" % divmod(nsecs, NSECS_PER_SEC)


def add_stats(table: dict[Any, tuple[float, float, float, int]], key: Any, value: float) -> None:
    """Keeps (least, most, mean, count) for each key."""
    least, most, mean, count = table.get(key, (value, value, 0, 0))
    table[key] = min(least, value), max(most, value), mean + (value - mean) / (count + 1), count + 1


def clear_term() -> None:
    print("\x1b[H\x1b[2J")


@functools.cache
def _syscall_table() -> Callable[[int], object]:
    """That of the recorded machine, which need not be this one."""
    try:
        audit = importlib.import_module("audit")
        machine = audit.audit_name_to_machine(_recorded_machine or "")
    except (ImportError, OSError):
        print("sonde: system calls are shown by number; python3-audit has their names",
              file=sys.stderr)
        return lambda number: None
    return lambda number: audit.audit_syscall_to_name(number, machine)


def syscall_name(number: int) -> str:
    return str(_syscall_table()(number) or number)


def strerror(number: int) -> str:
    return errno.errorcode.get(abs(number), f"Unknown {number} errno")
