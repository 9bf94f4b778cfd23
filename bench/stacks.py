"""How much of each stack the recorders keep."""

import json
import shutil
from collections import Counter
from string import Template

import recordings
from measure import SONDE, WORK, Command, Options, percent, print_heading, print_row, run
from recorders import MODES, OUTPUT, PERF_DWARF, facts_of, lost, unwound_in_kernel, usable

DEEP_FRAMES = 4000
DEEP_STEPS = 400_000_000
CRATE_PARTS = 20
CRATE_PART = Template("""
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Record$n { name: String, parts: Vec<(u32, Option<String>)> }

pub fn index$n(records: &[Record$n]) -> BTreeMap<String, Vec<Record$n>> {
    let mut index: BTreeMap<String, Vec<Record$n>> = BTreeMap::new();
    for record in records.iter().filter(|record| record.parts.len() > $n).cloned() {
        index.entry(format!("{record:?}")).or_default().push(record);
    }
    index
}
""")


def record(recorder: Command, rate: int, command: Command) -> str:
    return run([*recorder, "-e", "cpu-clock", "-F", rate, "-o", OUTPUT, "--", *command])


def stack_ends() -> Counter[str]:
    lines = run([SONDE, "script", "--format", "jsonl", "--no-inline", OUTPUT]).splitlines()
    return Counter(row.get("stack_end", "no stack") for row in map(json.loads, lines)
                   if row["type"] == "sample" and not row.get("unsampled"))


def print_ends(title: str, recorders: dict[str, Command], rates: list[int],
               command: Command) -> None:
    print_heading(title, "Hz", "Samples", "Unwound in the kernel", "Reach the root", "Cut",
                  "Bytes a sample", "Lost")
    for rate in rates:
        for name, recorder in recorders.items():
            record(recorder, rate, command)
            facts, ends = facts_of(name, OUTPUT), stack_ends()
            cut = ends.total() - ends["root"] - ends["unknown"] - ends["no stack"]
            print_row(name, f"{rate:,}", f"{ends.total():,}", unwound_in_kernel(facts),
                      percent(ends["root"], ends.total()), percent(cut, ends.total()),
                      f"{OUTPUT.stat().st_size / ends.total():,.0f}", lost(facts))


def cxx(options: Options) -> None:
    print_ends("C++ without frame pointers, on every core", usable(PERF_DWARF | MODES),
               options.rates,
               [recordings.workload(keeps_frames=False), recordings.THREADS, "seconds", 2])


def rustc(_: Options) -> None:
    if not shutil.which("rustc"):
        print("\nrustc's stacks are skipped: there is no rustc")
        return
    crate = WORK / "generated.rs"
    crate.write_text("use std::collections::BTreeMap;\n" +
                     "".join(CRATE_PART.substitute(n=part) for part in range(CRATE_PARTS)))
    name = " ".join(run(["rustc", "--version"]).split()[:2])
    once = f"rustc -O --edition 2021 --crate-type lib {crate.name}"
    print_ends(f"{name}, one crate", usable(MODES), [999], [*once.split()])
    print_ends(f"{name}, four in a row", usable(MODES), [999], ["sh", "-ec", f"{once};" * 4])


def count_deep_stacks() -> tuple[int, int]:
    """The samples at the full depth, and those of them that have every frame and the root."""
    samples = whole = 0
    for line in run([SONDE, "export", "--format", "folded", "--weight", "samples", "--no-inline",
                     OUTPUT]).splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = stack.split(";")
        if "work" in frames:
            samples += int(count)
            if frames[1] == "_start" and frames.count("descend") == DEEP_FRAMES:
                whole += int(count)
    return samples, whole


def deep(options: Options) -> None:
    program = recordings.compiled("deep", "bench/deep.c", "gcc", "-fomit-frame-pointer")
    command: Command = [program, DEEP_FRAMES, DEEP_STEPS]
    recorders = usable(MODES)
    print_heading(f"A stack of {DEEP_FRAMES:,} frames and 1 MB", "Hz", "Samples", "Whole",
                  "Samples a CPU second", "Slowdown, one plain run", "Lost")
    for rate in options.rates:
        for name, recorder in recorders.items():
            alone, seconds = float(run(command)), float(record(recorder, rate, command))
            samples, whole = count_deep_stacks()
            print_row(name, f"{rate:,}", f"{samples:,}", percent(whole, samples),
                      f"{samples / seconds:,.0f}", f"{seconds / alone - 1:.0%}",
                      lost(facts_of(name, OUTPUT)))
