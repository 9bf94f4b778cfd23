"""For the tests of what BPF does: whether it can be had, and the two modes side by side."""

import ctypes
import os
import platform
import re
import shutil
import signal
import struct
from collections import namedtuple
from pathlib import Path

import pytest
import support
from recording import wait_until
from support import need, need_perf_events, need_root, run

SYSCALLS = {"x86_64": 321, "aarch64": 280, "riscv64": 280}
BOTH_WAYS = "SONDE_BPF_KEEPS_COPIES"
SAMPLE_CPU = 0x80
WHOLE = (1, 15)  # to the root, or to the C library's start
RawSample = namedtuple("RawSample", "ip tid time period in_kernel end chain")


def why_no_bpf():
    """It asks the kernel itself: a broken sonde must not pass for such a machine."""
    release = tuple(int(part) for part in platform.release().split("-")[0].split(".")[:2])
    if os.geteuid() != 0:
        return "BPF needs root"
    if platform.machine() not in SYSCALLS or release < (6, 1) \
            or not Path("/sys/kernel/btf/vmlinux").exists():
        return "BPF needs Linux 6.1 with BTF, on x86_64, arm64 or riscv64"
    small_array = struct.pack("IIII", 2, 4, 4, 1)
    fd = ctypes.CDLL(None).syscall(SYSCALLS[platform.machine()], 0, small_array, len(small_array))
    if fd < 0:
        return "bpf(2) is not allowed here"
    os.close(fd)
    return None


def need_bpf():
    need_perf_events()
    need_root()
    if why := why_no_bpf():
        pytest.skip(why)


@pytest.fixture(params=["bpf", "copies"])
def unwinding(request, monkeypatch):
    """The flags of each way of unwinding while recording, which sonde("record") adds itself."""
    if request.param == "bpf":
        need_bpf()
    monkeypatch.setattr(support, "RECORD_FLAGS", [] if request.param == "bpf" else ["--no-bpf"])
    return support.RECORD_FLAGS


both_ways = pytest.mark.usefixtures("unwinding")


def kill_and_see_all_unloaded(process):
    bpftool = shutil.which("bpftool") or need("/usr/sbin/bpftool")
    process.send_signal(signal.SIGSTOP)
    texts = [path.read_text() for path in Path(f"/proc/{process.pid}/fdinfo").iterdir()]
    objects = set(re.findall(r"^(prog|map)_id:\s+(\d+)", "".join(texts), re.M))
    process.kill()
    assert {"prog", "map"} == {kind for kind, _ in objects}
    wait_until(lambda: all(run(bpftool, kind, "show", "id", number, status=None).returncode
                           for kind, number in objects), "all is unloaded")


def in_kernel(info):
    """The share of a recording's stacks that were unwound there."""
    counts = info["bpf"]
    return counts["unwound_in_kernel"] / (counts["unwound_in_kernel"]
                                          + counts["unwound_by_recorder"])


def raw_records(data):
    """The type and the bytes of each, from the bytes of a recording."""
    at, size = struct.unpack_from("QQ", data, 40)
    end = at + size
    while at < end:
        kind, length = struct.unpack_from("I2xH", data, at)
        yield kind, data[at:at + length]
        at += length


def raw_samples(data):
    """From the bytes of a recording of one clock, which was sampled at a frequency."""
    attrs, = struct.unpack_from("Q", data, 24)
    sample_type, = struct.unpack_from("Q", data, attrs + 24)
    period_at = 48 if sample_type & SAMPLE_CPU else 40
    for kind, record in raw_records(data):
        if kind == 9:
            misc, = struct.unpack_from("H", record, 4)
            period, count = struct.unpack_from("QQ", record, period_at)
            yield RawSample(*struct.unpack_from("Q4xIQ", record, 16), period,
                            bool(misc & 1 << 12), misc >> 8 & 15,
                            struct.unpack_from(f"{count}Q", record, period_at + 16))


def chain_pairs(data):
    """Of a recording that was made with BOTH_WAYS: each sample that the kernel unwound, and the
    same as it was unwound from its copy. Which has the earlier time differs between kernels."""
    latest = {}
    for sample in raw_samples(data):
        other, latest[sample.tid] = latest.get(sample.tid), sample
        if other and other.ip == sample.ip and other.in_kernel != sample.in_kernel \
                and sample.time - other.time < min(sample.period, other.period) / 4:
            yield (sample, other) if sample.in_kernel else (other, sample)
            del latest[sample.tid]


def assert_equal_chains(data, at_least):
    """Where one ends too soon, as a copy may, they must agree as far as it goes."""
    pairs = list(chain_pairs(data))
    for ours, copy in pairs:
        common = None if ours.end == copy.end else min(len(ours.chain), len(copy.chain))
        assert ours.end in WHOLE and ours.chain[:common] == copy.chain[:common], \
            [" ".join(f"{ip:x}" for ip in each.chain) for each in (ours, copy)]
    assert sum(ours.end == copy.end for ours, copy in pairs) >= at_least, len(pairs)
