"""The benchmark's programs, and the recordings that perf and ftrace make of them."""

import json
import mmap
import os
import runpy
from collections import defaultdict
from pathlib import Path
from typing import Any, Callable

from measure import ROOT, SONDE, WORK, Command, run

THREADS = len(os.sched_getaffinity(0))
TRACEPOINTS = ["kmem:mm_page_alloc", "kmem:mm_page_free", "kmem:kmalloc", "kmem:kfree",
               "kmem:kmem_cache_alloc", "kmem:kmem_cache_free", "raw_syscalls:sys_enter",
               "raw_syscalls:sys_exit"]
EVENT_FLAGS = [word for event in TRACEPOINTS for word in ("-e", event)]


def made(name: str, make: Callable[[Path], object]) -> Path:
    """A file that is made once and kept for later runs."""
    path = WORK / name
    if not path.exists():
        unfinished = WORK / f"{name}.unfinished"
        make(unfinished)
        unfinished.rename(path)
    return path


def compiled(name: str, source: str, *compiler: str) -> Path:
    program = WORK / name
    if program.exists() and program.stat().st_mtime < (ROOT / source).stat().st_mtime:
        program.unlink()
    return made(name, lambda path: run([*compiler, "-O2", ROOT / source, "-o", path]))


def workload(keeps_frames: bool) -> Path:
    return compiled("workload-fp" if keeps_frames else "workload", "bench/workload.cc", "g++",
                    "-std=c++17", "-g", "-pthread",
                    "-fno-omit-frame-pointer" if keeps_frames else "-fomit-frame-pointer")


def syscalls() -> Path:
    return compiled("syscalls", "bench/syscalls.c", "gcc")


def info(path: Path) -> Any:
    return json.loads(run([SONDE, "info", "--json", path]))


def with_tracefs(command: Command) -> Command:
    """Runs the command where tracefs is mounted, without mounting it for anyone else."""
    mount = 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing'
    return ["unshare", "-m", "sh", "-c", f'{mount}; exec "$@"', "sh", *command]


def sampled(mode: str, samples: int, frequency: int) -> Path:
    seconds = samples / frequency / THREADS
    return made(f"{mode}-{samples}.data", lambda path: run(
        ["perf", "record", "-e", "cpu-clock", "-F", frequency, "--call-graph", mode, "-m", "16M",
         "-o", path, workload(keeps_frames=mode == "fp"), THREADS, "seconds", seconds]))


def frame_pointers(scale: int) -> Path:
    return sampled("fp", 1_000_000 * scale, 20_000)


def dwarf(scale: int) -> Path:
    return sampled("dwarf", 60_000 * scale, 3_000)


def compile_command(c_files: int, times: int) -> Command:
    """A very large program in many processes: the C++ compiler, and the C compiler on sonde."""
    cxx = f"g++ -O2 -g -c {ROOT}/bench/workload.cc -o /dev/null"
    each_c_file = (f"find {ROOT}/src -name '*.c' ! -name '*.bpf.c' | head -n {c_files} | "
                   f"xargs -n 1 -P {THREADS} gcc -O2 -D_GNU_SOURCE -I{ROOT}/src "
                   f"-I{ROOT}/build/src -o /dev/null -c")
    return ["sh", "-c", f"for i in $(seq {times}); do {cxx} & {each_c_file}; wait; done"]


def parallel_compile(scale: int) -> Path:
    return made(f"compile-{scale}.data", lambda path: run(
        ["perf", "record", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf", "-m", "16M",
         "-o", path, *compile_command(c_files=100, times=scale)]))


def record_tracepoints(path: Path, rounds: int) -> None:
    run(with_tracefs(["perf", "record", *EVENT_FLAGS, "-m", "16M", "-o", path, syscalls(), rounds]))


def rounds_for(scale: int) -> int:
    short = made("calibration.data", lambda path: record_tracepoints(path, 5000))
    return round(1_300_000 * scale * 5000 / int(info(short)["samples"]))


def tracepoints(scale: int) -> Path:
    return made(f"tracepoints-{scale}.data",
                lambda path: record_tracepoints(path, rounds_for(scale)))


def write_trace_dat(path: Path, scale: int) -> None:
    run(with_tracefs([ROOT / "bench/trace-instance.sh", 100_000 * scale, " ".join(TRACEPOINTS),
                      syscalls(), rounds_for(scale)]))
    pages = sorted(WORK.glob("*.pages"), key=lambda ring: int(ring.stem))
    formats = defaultdict(list)
    for description in WORK.glob("*.format"):
        formats[description.name.split(".")[0]].append(description.read_text())
    writer = runpy.run_path(str(ROOT / "tests/tracedat.py"))["TraceDat"]
    writer(formats=formats, page_size=mmap.PAGESIZE, kallsyms=Path("/proc/kallsyms").read_bytes(),
           buffers={"": [ring.read_bytes() for ring in pages]}).write(path)
    for ring in pages:
        ring.unlink()


def ftrace_pages(scale: int) -> Path:
    return made(f"tracepoints-{scale}.dat", lambda path: write_trace_dat(path, scale))
