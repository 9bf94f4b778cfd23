"""Runs a script written for perf's Python interface on the rows that sonde sends on descriptor 3.

Each row is a JSON array: the name of a method of Runner, and then its arguments.
"""

import inspect
import json
import os
import signal
import sys
import types
from typing import Any, Callable, NamedTuple

Handler = Callable[..., object]
Values = dict[str, Any]

UNKNOWN_CPU = 2**32 - 1


class Tracepoint(NamedTuple):
    name: str
    fields: list[str]
    handler: Handler | None
    wants_chain: bool
    wants_sample: bool


class Frame(NamedTuple):
    symbol: str | None
    start: int
    end: int
    offset: int
    source: str | None
    language: str | None
    file: str | None  # only in a language
    line: int


class Location(NamedTuple):
    dso: str | None
    build_id: str | None
    frames: list[Frame]  # innermost first


def positional_count(handler: Handler) -> int | None:
    """None if it takes any number."""
    kinds = [parameter.kind for parameter in inspect.signature(handler).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return None
    return sum(kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds)


class Runner:
    def __init__(self) -> None:
        self.script = types.ModuleType("__main__")
        self.locations: dict[int, Location] = {}
        self.stacks: dict[int, tuple[list[Location], str]] = {}
        self.tracepoints: dict[int, Tracepoint] = {}

    def handler(self, name: str) -> Handler | None:
        found = getattr(self.script, name, None)
        return found if callable(found) else None

    def call(self, name: str, *arguments: object) -> None:
        handler = self.handler(name)
        if handler:
            handler(*arguments)

    def module(self, name: str, source: str) -> None:
        sys.modules[name] = types.ModuleType(name)
        exec(compile(source, f"<sonde's {name}>", "exec"), vars(sys.modules[name]))

    def begin(self, arch: str | None) -> None:
        vars(sys.modules["Util"])["_recorded_machine"] = arch
        path = sys.argv[0]
        sys.path[0] = os.path.dirname(os.path.abspath(path))
        self.script.__file__ = path
        sys.modules["__main__"] = self.script
        with open(path, "rb") as source:
            code = compile(source.read(), path, "exec")
        exec(code, vars(self.script))
        self.call("trace_begin")

    def end(self) -> None:
        self.call("trace_end")

    def location(self, number: int, dso: str | None, build_id: str | None,
                 frames: list[list[Any]]) -> None:
        self.locations[number] = Location(dso, build_id, [Frame(*frame) for frame in frames])

    def stack(self, number: int, locations: list[int], end: str) -> None:
        self.stacks[number] = [self.locations[location] for location in locations], end

    def tracepoint(self, number: int, system: str, name: str, fields: list[str]) -> None:
        handler = self.handler(f"{system}__{name}")
        count = positional_count(handler) if handler else None
        # Scripts from before perf had call chains take seven common arguments, not eight.
        self.tracepoints[number] = Tracepoint(f"{system}__{name}", fields, handler,
                                              count != len(fields) + 7, count == len(fields) + 9)

    def words(self, number: int, field: str, value: int, text: str) -> None:
        sys.modules["Core"]._kernel_words[self.tracepoints[number].name, field, value] = text

    def gap(self, values: Values) -> None:
        self.call("trace_gap", values)

    def switch(self, time: int, cpu: int, pid: int, tid: int, other_pid: int, other_tid: int,
               out: bool, preempted: bool) -> None:
        handler = self.handler("context_switch")
        arguments = (time, cpu, pid, tid, other_pid, other_tid, -1, out, preempted, 0, -1)
        if handler:
            handler(*arguments[:positional_count(handler)])

    def chain(self, row: Values) -> list[Values]:
        chain = []
        for ip, location in zip(row.get("ips", ()), self.stacks[row["stack"]][0]):
            for frame in location.frames if row.get("unwound") else location.frames[-1:]:
                node: Values = {"ip": ip}
                if frame.symbol is not None:
                    node["sym"] = {"start": frame.start, "end": frame.end, "name": frame.symbol}
                    node["sym_off"] = frame.offset
                if frame.source:
                    node["sym_srcline"] = frame.source
                if frame.language:
                    node.update(language=frame.language, file=frame.file, line=frame.line or None)
                if location.dso:
                    node["dso"] = location.dso
                chain.append(node)
        return chain

    def describe(self, row: Values, chain: list[Values]) -> Values:
        locations, end = self.stacks[row["stack"]]
        described = {"ev_name": row["event"], "comm": row["comm"], "callchain": chain,
                     "sample": {"cpu": UNKNOWN_CPU, **row["sample"]}, "stack_end": end, "attr": b"",
                     "raw_buf": bytes.fromhex(row.get("raw", ""))}
        if row.get("unsampled"):
            described["unsampled"] = True
        if locations and locations[0].dso:
            described.update(dso=locations[0].dso, dso_bid=locations[0].build_id or "")
        if locations and (frame := locations[0].frames[-1]).symbol is not None:
            described.update(symbol=frame.symbol, symoff=frame.offset)
        return described

    def sample(self, row: Values) -> None:
        if "tracepoint" in row:
            self.trace(self.tracepoints[row["tracepoint"]], row)
        elif self.handler("process_event"):
            self.call("process_event", self.describe(row, self.chain(row)))

    def trace(self, tracepoint: Tracepoint, row: Values) -> None:
        handler = tracepoint.handler or self.handler("trace_unhandled")
        if not handler:
            return
        chain = self.chain(row)
        values = [bytearray.fromhex(value[0]) if isinstance(value, list) else value
                  for value in row["fields"]]
        common = [row["sample"].get("cpu", -1), *divmod(row["sample"].get("time", 0), 10**9),
                  row["common"].get("common_pid", row["sample"]["tid"]), row["comm"], chain]
        if tracepoint.handler:
            first = common if tracepoint.wants_chain else common[:-1]
            last = [self.describe(row, chain)] if tracepoint.wants_sample else []
            handler(tracepoint.name, row["common"], *first, *values, *last)
            return
        names = ["common_" + name for name in ("cpu", "s", "ns", "pid", "comm", "callchain")]
        fields = dict(zip(names + tracepoint.fields, common + values))
        arguments = (tracepoint.name, row["common"], fields, self.describe(row, chain))
        handler(*arguments[:positional_count(handler) or 3])


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    del sys.argv[0]
    # Scripts add a folder below this to their path before they import the helper modules.
    os.environ.setdefault("PERF_EXEC_PATH", "/usr/lib/perf-core")
    runner = Runner()
    with open(3, encoding="utf-8") as rows:
        for line in rows:
            method, *arguments = json.loads(line)
            getattr(runner, method)(*arguments)


if __name__ == "__main__":
    # The script becomes __main__, and this module must stay alive.
    sys.modules["sonde_runner"] = sys.modules["__main__"]
    main()
