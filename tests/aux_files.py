"""Wraps hardware trace as perf.data, the way perf record lays it out."""

import configparser
import json
import platform
import struct
import tarfile
from pathlib import Path

import pytest
from support import BUILD, lack, sonde

TRUNCATED, OVERWRITE, PARTIAL, COLLISION, RAW = 1, 2, 4, 8, 0x100
INTEL_PT, CORESIGHT, SPE = 1, 3, 4
ETM4, ETE = 0x4040404040404040, 0x5050505050505050
PMU, PID, EVENT_ID = 8, 70, 5
AUX, AUXTRACE = 11, 71
KERNEL_HALF = 1 << 63


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(data):
    return data + bytes(-len(data) % 8)


class Recording:
    """One trace event of process 70, with a ring for each CPU."""

    def __init__(self, kind, info, arch="aarch64", config=0, period=1, clock=False):
        self.arch, self.config, self.period = arch, config, period
        self.data, self.index, self.heads, self.time = b"", [], {}, 100
        if clock:  # a cycle is a nanosecond
            self.add(79, words(0, 1, 0))
        self.add(70, words(kind, *info))
        self.thread(PID, "traced")

    def add(self, kind, body, misc=0):
        self.data += struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def add_timed(self, kind, body, time=None, cpu=0, tid=PID, misc=2):
        self.time = self.time + 1 if time is None else time
        self.add(kind, padded(body) + struct.pack("<IIQQQ", tid, tid, self.time, cpu, EVENT_ID),
                 misc)

    def thread(self, tid, name):
        self.add_timed(3, struct.pack("<II", tid, tid) + name.encode() + b"\0", tid=tid)

    def map(self, path, address, size, offset=0, tid=PID, time=None):
        body = struct.pack("<IIQQQ24xII", tid, tid, address, size, offset, 5, 2)
        self.add_timed(10, body + str(path).encode() + b"\0", time, tid=tid)

    def map_kernel(self, address, size):
        body = struct.pack("<iIQQQ", -1, 0, address, size, address)
        self.add_timed(1, body + b"[kernel.kallsyms]_text\0", misc=1)

    def switch_in(self, tid, time, cpu=0):
        self.add_timed(14, b"", time, cpu, tid)

    def hardware_id(self, cpu, trace_id, sink=None):
        self.add_timed(21, words(trace_id | (0 if sink is None else 1 << 56 | sink << 8)), cpu=cpu)

    def announce(self, offset, size, flags=0, time=None, cpu=0, tid=PID):
        self.add_timed(AUX, words(offset, size, flags), time, cpu, tid)

    def store(self, offset, trace, cpu=0):
        self.index.append(len(self.data))
        self.add(AUXTRACE, struct.pack("<QQQIiiI", len(padded(trace)), offset, 1, max(cpu, 0),
                                       PID, cpu, 0))
        self.data += padded(trace)

    def fragment(self, trace, flags=0, stale=b"", cpu=0, **announcement):
        """`stale` is in the file after the announced bytes. Returns the fragment's offset."""
        offset = self.heads.get(cpu, 0)
        self.heads[cpu] = offset + len(trace + stale)
        self.announce(offset, len(trace), flags, cpu=cpu, **announcement)
        self.store(offset, trace + stale, cpu)
        return offset

    def attr(self):
        ip_tid_time_cpu_identifier, sample_id_all_and_user_only = 0x10087, 1 << 18 | 0x60
        return struct.pack("<IIQQQQQ", PMU, 128, self.config, self.period,
                           ip_tid_time_cpu_identifier, 0,
                           sample_id_all_and_user_only).ljust(128, b"\0")

    def pipe(self):
        attr = struct.pack("<IHH", 64, 0, 144) + self.attr() + words(EVENT_ID)
        return b"PERFILE2" + words(16) + attr + self.data

    def write(self, path="perf.data"):
        start = 104 + 8 + 144
        index = words(len(self.index)) + b"".join(words(start + at, 48) for at in self.index)
        sections = [struct.pack("<I64s", 64, self.arch.encode()), struct.pack("<II", 8, 8), index]
        header = b"PERFILE2" + words(104, 144, 112, 144, start, len(self.data), 0, 0,
                                     1 << 6 | 1 << 7 | 1 << 18, 0, 0, 0)
        table, at = b"", start + len(self.data) + 16 * len(sections)
        for section in sections:
            table, at = table + words(at, len(section)), at + len(section)
        Path(path).write_bytes(header + words(EVENT_ID) + self.attr() + words(104, 8) + self.data
                               + table + b"".join(sections))
        return path


def coresight_info(units, version=1):
    """`units` has, for each CPU, its magic number and its registers."""
    info = [version, PMU << 32 | len(units), 0]
    for cpu, (magic, registers) in enumerate(units):
        info += [magic, cpu, *([len(registers)] if version else []), *registers]
    return info


def write_elf(path, address, code, name="code", symbols=()):
    """An arm64 program whose code is at offset 0x1000. `symbols` has (name, offset, size)."""
    names, table = b"\0.text\0.symtab\0.strtab\0", bytes(24)
    for symbol, offset, size in symbols or [(name, 0, len(code))]:
        table += struct.pack("<IBBHQQ", len(names), 0x12, 0, 1, address + offset, size)
        names += symbol.encode() + b"\0"
    table_at = 0x1000 + len(padded(code))
    names_at = table_at + len(table)
    header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack(
        "<HHIQQQIHHHHHH", 3, 183, 1, address, 64, names_at + len(padded(names)), 0, 64, 56, 1,
        64, 4, 3)
    segment = struct.pack("<IIQQQQQQ", 1, 5, 0x1000, address, address, len(code), len(code), 4)
    sections = [(0,) * 10, (1, 1, 6, address, 0x1000, len(code), 0, 0, 4, 0),
                (7, 2, 0, 0, table_at, len(table), 3, 1, 8, 24),
                (15, 3, 0, 0, names_at, len(names), 0, 0, 1, 0)]
    Path(path).write_bytes((header + segment).ljust(0x1000, b"\0") + padded(code) + table
                           + padded(names)
                           + b"".join(struct.pack("<IIQQQQIIQQ", *each) for each in sections))
    return Path(path).resolve()


class Laps:
    """An arm64 program in which main calls f, f calls g, and main starts again; and its trace."""

    MAIN, F, G = 0x400000, 0x400010, 0x40001c
    NOP, RET = 0xd503201f, 0xd65f03c0
    CODE = struct.pack("<9I", NOP, 0x94000003, NOP, 0x17fffffd, NOP, 0x94000002, RET, NOP, RET)
    PATH = [0x400000 + at for at in (0, 4, 0x10, 0x14, 0x1c, 0x20, 0x18, 8, 0xc)]
    SYNC, TAKEN, OVERFLOW = bytes(11) + b"\x80\x01\x00", b"\xf7", b"\x00\x05"
    CONTEXT_IDS, TIMESTAMPS = 1 << 6, 1 << 11

    @staticmethod
    def address(value, header=0x9d):
        return bytes([header, value >> 2 & 0x7f,
                      value >> 9 & 0x7f]) + (value >> 16).to_bytes(6, "little")

    @classmethod
    def start(cls, at=MAIN, tid=None):
        context = b"\x30" if tid is None else b"\xb0" + struct.pack("<I", tid)
        return cls.SYNC + b"\x04" + cls.address(at, 0x85) + context

    @classmethod
    def leave_g(cls):
        """From g to the start of main."""
        return cls.TAKEN + cls.address(cls.F + 8) + cls.TAKEN + cls.address(cls.MAIN
                                                                            + 8) + cls.TAKEN

    @classmethod
    def laps(cls, count=1):
        return (cls.TAKEN * 2 + cls.leave_g()) * count

    @staticmethod
    def timestamp(value):
        return b"\x02" + bytes(value >> 7 * i & 0x7f | 0x80 for i in range(8)) \
            + bytes([value >> 56])

    @classmethod
    def write_program(cls):
        return write_elf("laps", cls.MAIN, cls.CODE,
                         symbols=[("main", 0, 16), ("f", 16, 12), ("g", 28, 8)])

    @classmethod
    def recording(cls, config=0, cpus=1, trace_ids=(0x10, 0x12), version=2):
        units = [(ETE, [config, trace_ids[cpu], 0x28000ea1, 0x4100fff0, 0x1088, 0, 0, 0x47705a13,
                        1])
                 for cpu in range(cpus)]
        recording = Recording(CORESIGHT, coresight_info(units, version), clock=True)
        recording.map(cls.write_program(), cls.MAIN, len(cls.CODE), 0x1000)
        return recording


LAP = Laps.start() + Laps.laps()


def written(*traces, flags=RAW):
    """A recording of the laps, with these fragments."""
    recording = Laps.recording()
    for trace in traces:
        recording.fragment(trace, flags)
    return recording.write()


def in_frames(trace_id, trace):
    """CoreSight's frames, each of which names its source and carries 14 bytes."""
    framed = b""
    for at in range(0, len(trace), 14):
        frame = bytearray([trace_id << 1 | 1]) + trace[at:at + 14].ljust(14, b"\x70")
        low_bits = sum((frame[i] & 1) << i // 2 for i in range(2, 15, 2))
        frame[2::2] = bytes(byte & 0xfe for byte in frame[2::2])
        framed += frame + bytes([low_bits])
    return framed


def need_decoder(name):
    if f"HAVE_{name.upper()} 1" not in (BUILD / "src/config.h").read_text():
        if name == "libipt" and platform.machine() != "x86_64":
            pytest.skip("libipt is packaged for x86 alone")
        lack(name)


with_opencsd = pytest.mark.usefixtures("opencsd")


def read_ini(path):
    ini = configparser.ConfigParser(strict=False, delimiters="=")
    ini.read(path)
    return ini


class Snapshot:
    """One of OpenCSD's test snapshots: registers, trace buffers and dumps of code."""

    def __init__(self, corpus, name):
        self.folder = corpus / "opencsd/rec" / name
        archive = corpus / "opencsd/bin" / f"{name}.tar.xz"
        self.dumps = {}
        if archive.exists():
            with tarfile.open(archive) as tar:
                self.dumps = {each.name: tar.extractfile(each).read() for each in tar
                              if each.isfile()}
        listed = read_ini(self.folder / "snapshot.ini")["device_list"].values()
        self.devices = {ini["device"]["name"].lower(): ini
                        for ini in (read_ini(self.folder / file) for file in listed)}
        self.layout = read_ini(self.folder / "trace.ini")

    def buffer(self, name):
        """Its bytes, and its AUX flags."""
        section = next(each for each in self.layout.values() if each.get("name") == name)
        trace = (self.folder / section["file"]).read_bytes()
        return trace, 0 if section["format"] == "coresight" else RAW

    def units(self, buffer):
        found = []
        for source in (name for name, to in self.layout["source_buffers"].items() if to == buffer):
            device = self.devices[source]
            regs = {key.split("(")[0]: int(value, 0) for key, value in device["regs"].items()}
            if "trcconfigr" not in regs:
                continue  # software trace, which perf does not record
            # The dumps are of one address space, whatever the context ids say.
            regs["trcconfigr"] &= ~0x80c0
            names = ["configr", "traceidr", "idr0", "idr1", "idr2", "idr8", "authstatus"]
            is_ete = device["device"]["type"] == "ETE"
            found.append((ETE if is_ete else ETM4,
                          [regs.get("trc" + name, 0) for name in names + ["devarch"] * is_ete]))
        return found

    def code(self):
        """{address: bytes}, with dumps that touch joined."""
        regions = {}
        for device in self.devices.values():
            for dump in device.values():
                if dump.name.startswith("dump") and dump["file"] in self.dumps:
                    code = self.dumps[dump["file"]][int(dump.get("offset", "0"), 0):]
                    regions[int(dump["address"], 0)] = code[:int(dump.get("length", "0"), 0)
                                                            or None]
        joined, end = {}, None
        for address, code in sorted(regions.items()):
            start = max(joined) if address == end else address
            joined[start], end = joined.get(start, b"") + code, address + len(code)
        return joined

    def recording(self, buffer, version=1, units=None):
        """A recording with the code mapped and no trace yet. Kernel code goes to ./vmlinux."""
        recording = Recording(CORESIGHT, coresight_info(units or self.units(buffer), version))
        for address, code in self.code().items():
            if address >= KERNEL_HALF:
                write_elf("vmlinux", address, code, "_text")
                recording.map_kernel(address, len(code))
            else:
                recording.map(write_elf(f"code-{address:x}", address, code), address, len(code),
                              0x1000)
        return recording


def fragments(*arguments):
    return json.loads(sonde("info", "--aux", "--json", *arguments).stdout)["fragments"]


def total(listed, key):
    return sum(fragment[key] for fragment in listed)


def gaps(listed):
    return [gap for fragment in listed for gap in fragment["gaps"]]
