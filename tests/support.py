"""What the tests share: running sonde and its peers, and finding test material."""

import csv
import ctypes
import json
import lzma
import os
import platform
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("SONDE_BUILD", "build")
SONDE = BUILD / "sonde"
DATA = ROOT / "tests" / "data"
PROGRAMS = ROOT / "tests" / "programs"
SHARED = ROOT.parent / "shared"

only_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86_64 host")
with_perf_events = pytest.mark.usefixtures("perf_events")


RECORD_FLAGS = []  # set by the fixture `unwinding`


def run(*command, status=0, text=True, timeout=120, **options):
    """Runs a command and checks its status, unless that is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], capture_output=True, text=text,
                            errors="replace" if text else None, timeout=timeout, **options)
    assert status in (None, result.returncode), \
        f"{command} exited with {result.returncode}:\n{result.stderr}"
    return result


def sonde(*arguments, **options):
    if arguments[:1] == ("record",):
        arguments = ("record", *RECORD_FLAGS, *arguments[1:])
    return run(SONDE, *arguments, **options)


def helper(name, *arguments, **options):
    """Runs the program built from tests/helpers/NAME.c."""
    return run(BUILD / "tests" / name, *arguments, **options)


def lack(tool):
    """Ends a test without something that the Makefile installs. To .ci/run that is a failure."""
    (pytest.fail if os.environ.get("SONDE_NEEDS_TOOLS") else pytest.skip)(f"{tool} is missing")


def need(program):
    """The program's path."""
    return shutil.which(program) or lack(program)


def perf(*arguments, **options):
    return run(need("perf"), *arguments, **options)


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_perf_events():
    """Skips the test where the kernel or a container forbids profiling one's own processes.

    It asks the kernel itself: a broken perf or sonde must not pass for such a machine.
    """
    number = {"x86_64": 298, "ppc64": 319, "ppc64le": 319}.get(platform.machine(), 241)
    user_cpu_clock = struct.pack("II32xQ16x", 1, 64, 1 << 5)
    fd = ctypes.CDLL(None, use_errno=True).syscall(number, user_cpu_clock, 0, -1, -1,
                                                   ctypes.c_ulong())
    if fd < 0:
        pytest.skip(f"perf_event_open is not allowed here: {os.strerror(ctypes.get_errno())}")
    os.close(fd)


def need_mount_namespace():
    if run(need("unshare"), "-m", "true", status=None).returncode:
        pytest.skip("mount namespaces are not allowed here")


def preloading(library, **variables):
    """An environment in which the library comes first, even before a sanitizer's."""
    return {**os.environ, **variables, "LD_PRELOAD": str(library),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}


def peak_kb(*arguments):
    """The most memory that sonde has in use with these arguments."""
    if b"__tsan_init" in SONDE.read_bytes():
        pytest.skip("ThreadSanitizer's own memory hides sonde's")
    result = run(need("time"), "-f", "%M", SONDE, *arguments,
                 env={**os.environ, "ASAN_OPTIONS": "exitcode=99:quarantine_size_mb=0"})
    return int(result.stderr.split()[-1])


def shared(path):
    """A path in the shared recordings beside the checkout; skips the test without them."""
    if not SHARED.is_dir():
        pytest.skip("the shared recordings (../shared) are absent")
    return SHARED / path


def corpus_manifest():
    """The rows of the shared corpus's manifest; skips the test without it."""
    with open(shared("corpus/MANIFEST.tsv")) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def unpacked(path):
    """The file itself, or for NAME.xz an unpacked copy in the test's folder."""
    path = Path(path)
    if path.suffix != ".xz":
        return path
    copy = Path(path.stem).resolve()
    copy.write_bytes(lzma.decompress(path.read_bytes()))
    return copy


def compile_program(source, *flags, output=None, compiler="gcc"):
    """Builds tests/programs/SOURCE in the test's folder."""
    program = Path(output or Path(source).stem).resolve()
    run(need(compiler), "-O2", "-g", PROGRAMS / source, *flags, "-o", program)
    return program


def info(*arguments):
    return json.loads(sonde("info", "--json", *arguments).stdout)


def jsonl(*arguments, command="script"):
    output = sonde(*command.split(), "--format", "jsonl", *arguments, text=False).stdout
    return [json.loads(line.decode()) for line in output.splitlines()]


def samples(*arguments):
    return [row for row in jsonl(*arguments) if row["type"] == "sample" and "unsampled" not in row]


def folded(*arguments):
    """`sonde export --format folded` as {stack: count}."""
    lines = sonde("export", "--format", "folded", *arguments).stdout.splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


def share(stacks, ending):
    """The fraction of a folded profile's samples whose user frames end in `ending`, as "main;a;b".

    [unsampled] has no stack to judge, and in a short run an exec alone can make it a tenth.
    """
    def user_part(stack):
        return ";".join(frame for frame in stack.split(";") if not frame.endswith("_[k]"))

    stacks = {stack: n for stack, n in stacks.items() if not stack.endswith(";[unsampled]")}
    matching = sum(n for stack, n in stacks.items() if user_part(stack).endswith(";" + ending))
    return matching / sum(stacks.values())
