"""For the tests that record: starting a recorder, waiting for it, and recording without root."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import SONDE, compile_program, folded, need, need_root, run, sonde

# Keeps gcc from merging or cloning the functions whose names the tests expect.
KNOWN_NAMES = ("-fno-ipa-icf", "-fno-ipa-cp", "-fno-ipa-sra")
CHAIN = "main;outer;middle;leaf"  # of cases/chain.c


def build_case(source, *flags, output="prog", compiler="gcc"):
    names = KNOWN_NAMES if compiler in ("gcc", "g++") else ()
    return compile_program(f"cases/{source}", "-D_GNU_SOURCE", *names, *flags, output=output,
                           compiler=compiler)


def build_32_bit(*flags):
    program = compile_program("stack_bare.c", "-m32", "-nostdlib", "-static", "-fno-pie", *flags)
    try:
        run(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    return program


def record_with(tool, *arguments):
    """sonde or perf samples user mode into perf.data."""
    return tool("record", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data", *arguments)


def profile(*command, flags=()):
    """The folded stacks of a command's user-mode samples."""
    sonde("record", "-e", "cpu-clock:u", "-F", "2500", *flags, "--", *command)
    return folded()


def forget_files(*programs):
    """Leaves the recording as all that there is, as on another machine."""
    shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
    for program in programs:
        os.remove(program)


def cgroup_root():
    """Where a test may make cgroups that perf events follow; skips the test without one."""
    need_root()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = ([mount[1] for mount in mounts if mount[2] == "cgroup" and "perf_event" in mount[3]]
             + [mount[1] for mount in mounts if mount[2] == "cgroup2"])
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("needs a cgroup file system to write to")
    return Path(roots[0])


@contextmanager
def own_cgroup():
    """An empty cgroup, which must be empty again when the block ends."""
    cgroup = cgroup_root() / f"sonde-test-{os.getpid()}"
    cgroup.mkdir()
    try:
        yield cgroup
    finally:
        cgroup.rmdir()


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return result


def pid_in(path):
    """The number that a shell writes there."""
    path = Path(path)
    wait_until(lambda: path.exists() and path.read_text().endswith("\n"), f"{path} is written")
    return int(path.read_text())


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


@contextmanager
def started(*command, **options):
    """A process in the background, which does not outlive the block."""
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def recorder(*arguments, prefix=()):
    """`sonde record` in the background, once its events are running."""
    with started(*prefix, SONDE, "record", *arguments, stderr=subprocess.PIPE) as process:
        wait_until(lambda: Path("perf.data").exists() or process.poll() is not None, "it records")
        yield process


@pytest.fixture
def nobody(monkeypatch):
    """Runs sonde as a user without privileges, in a folder that is open to that user."""
    need_root()
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("needs kernel.perf_event_paranoid=2")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        shutil.copy(SONDE, "sonde")

        def as_nobody(*arguments, prefix=(), **options):
            return run(*prefix, need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups",
                       "./sonde", *arguments, env={**os.environ, "XDG_CACHE_HOME": folder},
                       **options)

        yield as_nobody


@pytest.fixture
def near():
    """As pytest.approx for microseconds, and wider by what a hypervisor has taken in this test."""
    def stolen():
        return int(Path("/proc/stat").read_text().split()[8]) * 1e6 / os.sysconf("SC_CLK_TCK")

    before = stolen()
    return lambda truth, error: pytest.approx(truth, abs=error + stolen() - before)
