"""Samples a program of another CPU at every instruction, by single steps under qemu-user."""

import socket
import struct
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from perfdata_files import ARCH, CALLCHAIN, MMAP, SAMPLE, USER, USUAL_FIELDS, Builder
from support import compile_program, need

USER_REGS, USER_STACK = 1 << 12, 1 << 13
STACK_COPY = 2048


@dataclass
class Cpu:
    """`regs` has the debugger's number of each register, by perf's number."""
    name: str
    emulator: str
    word: int
    regs: dict
    sp: int
    pc: int


ARM = Cpu("armv7l", "qemu-arm", 4, {n: n for n in range(16)}, sp=13, pc=15)
ARM64 = Cpu("aarch64", "qemu-aarch64", 8, {n: n for n in range(33)}, sp=31, pc=32)
PPC64LE = Cpu("ppc64le", "qemu-ppc64le", 8, {n: n for n in range(32)} | {32: 64, 36: 67}, 1, 32)


class Debugger:
    """As much of gdb's remote protocol as stepping needs."""

    def __init__(self, connection, cpu):
        self.connection, self.cpu = connection, cpu
        self.ask("qXfer:features:read:target.xml:0,1")  # QEMU then answers "p"

    def ask(self, request):
        self.connection.sendall(f"+${request}#{sum(request.encode()) % 256:02x}".encode())
        reply = b""
        while reply[-3:-2] != b"#":
            reply += self.connection.recv(8192) or b"$#00"
        return reply[reply.index(b"$") + 1:-3].decode()

    def registers(self):
        return {ours: int.from_bytes(bytes.fromhex(self.ask(f"p{theirs:x}")), "little")
                for ours, theirs in self.cpu.regs.items()}

    def memory(self, address, size):
        reply = self.ask(f"m{address:x},{size:x}")
        return b"" if reply.startswith("E") else bytes.fromhex(reply)

    def word(self, address):
        return int.from_bytes(self.memory(address, self.cpu.word), "little")


@contextmanager
def debugging(program, cpu):
    Path("gdb").unlink(missing_ok=True)
    # The environment lies above the stack, and leaves room for a whole copy.
    emulator = subprocess.Popen([need(cpu.emulator), "-g", "gdb", program],
                                env={"PAD": "x" * STACK_COPY})
    with socket.socket(socket.AF_UNIX) as connection, emulator:
        try:
            while connection.connect_ex("gdb"):
                assert emulator.poll() is None
                time.sleep(0.01)
            yield Debugger(connection, cpu)
        finally:
            emulator.kill()


def back_chain(debugger, regs):
    """As powerpc's kernel walks: the link register, then the slot of each frame but the first."""
    chain, frame = [regs[32], regs[36]], debugger.word(regs[1])
    while frame > regs[1] and (caller := debugger.word(frame)):
        chain.append(debugger.word(frame + 16))
        frame = caller
    return chain


class Recording(Builder):
    def __init__(self, program, cpu, with_copy):
        super().__init__(fields=USUAL_FIELDS | CALLCHAIN | (USER_REGS | USER_STACK) * with_copy)
        self.cpu = cpu
        self.features[ARCH] = self.string(cpu.name)
        content = program.read_bytes()
        wide = cpu.word == 8
        table, = struct.unpack_from("<I", content, 32 if wide else 28)
        size, count = struct.unpack_from("<HH", content, 54 if wide else 42)
        for at in range(table, table + size * count, size):
            kind, offset, address, length = struct.unpack_from("<I4xQQ8xQ" if wide else "<III4xI",
                                                               content, at)
            if kind == 1:
                self.add_timed(MMAP, self.pack("IIQQQ32s", 7, 7, address, length, offset,
                                               b"/" + program.name.encode()), 1)

    def attr(self):
        attr = bytearray(super().attr())
        struct.pack_into("<QI", attr, 80, sum(1 << n for n in self.cpu.regs), STACK_COPY)
        return bytes(attr)

    def take(self, debugger, regs):
        chain, rest = [], b""
        if self.fields & USER_STACK:
            rest = (self.pack(f"{len(regs) + 2}Q", self.cpu.word // 4, *regs.values(), STACK_COPY)
                    + debugger.memory(regs[self.cpu.sp], STACK_COPY) + self.pack("Q", STACK_COPY))
        else:
            chain = [USER, *back_chain(debugger, regs)]
        head = self.pack("QIIQQ", regs[self.cpu.pc], 7, 7, 2 + len(self.records), 1)
        self.add(SAMPLE, head + self.pack(f"{len(chain) + 1}Q", len(chain), *chain) + rest)


def record_every_step(program, cpu, with_copy=True):
    """Writes perf.data, from the entry point until the first call returns there."""
    recording, has_called = Recording(program, cpu, with_copy), False
    with debugging(program, cpu) as debugger:
        entry = debugger.registers()[cpu.pc]
        while True:
            regs = debugger.registers()
            is_in_entry = regs[cpu.pc] >= entry  # it is the program's last function
            if is_in_entry and has_called:
                break
            has_called = not is_in_entry
            if has_called:
                recording.take(debugger, regs)
            assert debugger.ask("s").startswith("T")
    Path("perf.data").write_bytes(recording.file())


def cross_compile(source, target, *flags):
    need("ld.lld")
    return compile_program(source, f"--target={target}", "-nostdlib", "-static", "-fuse-ld=lld",
                           *flags, compiler="clang")
