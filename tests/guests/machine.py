"""A running guest: QEMU's software emulation, with no network and one folder shared."""

import os
import re
import select
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from guests.image import Image

PATIENCE = 300  # seconds for one script; most need a hundredth of it
KERNEL_OPTIONS = "panic=-1 quiet hostname=guest transparent_hugepage=never"
BOARDS = {
    "riscv64": ("ttyS0", "qemu-system-riscv64 -M virt"),
    # Has SVE, and signs return addresses with an algorithm that is quick to emulate.
    "arm64": ("ttyAMA0", "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on"),
    "ppc64le": ("hvc0", "qemu-system-ppc64 -M pseries,x-vof=on -cpu power9"),
    "x86_64": ("ttyS0", "qemu-system-x86_64 -M q35"),
}


@dataclass(frozen=True)
class Output:
    stdout: str
    stderr: str


class Guest:
    def __init__(self, image: Image, folder: Path, qemu: "subprocess.Popen[bytes]") -> None:
        assert qemu.stdin and qemu.stdout
        self.name, self.arch = image.name, image.arch
        self.root = image.root
        self.folder = folder  # /host in the guest
        self._qemu = qemu
        self._keyboard, self._console = qemu.stdin, qemu.stdout
        self._await_status()

    def _await_status(self) -> int:
        deadline = time.monotonic() + PATIENCE
        text = b""
        with open(self.folder / "console", "ab", buffering=0) as log:
            while not (ready := re.search(rb"guest: ready (\d+)\s", text)):
                waiting = select.select([self._console], [], [],
                                        max(deadline - time.monotonic(), 0))[0]
                more = os.read(self._console.fileno(), 1 << 16) if waiting else b""
                if not more:
                    self._qemu.kill()
                    raise RuntimeError(f"the {self.name} guest {'ended' if waiting else 'hangs'}:\n"
                                       + text.decode(errors="replace"))
                log.write(more)
                text += more
        return int(ready[1])

    def run(self, script: str, status: int = 0) -> Output:
        """Runs shell commands in /work, up to the first that fails."""
        assert self._qemu.poll() is None, "an earlier test has lost the guest"
        (self.folder / "script").write_text(script)
        os.write(self._keyboard.fileno(), b"script\n")
        actual = self._await_status()
        output = Output(*((self.folder / name).read_text(errors="replace")
                          for name in ("stdout", "stderr")))
        assert actual == status, f"{script}\nexited with {actual}:\n{output.stderr}"
        return output

    @contextmanager
    def single_stepping(self) -> Iterator[None]:
        """Otherwise an interrupt comes only after a jump, and never within a prologue."""
        def tell_monitor(state: str) -> None:
            # QEMU 8.1 renamed the command.
            os.write(self._keyboard.fileno(),
                     f"\1csinglestep {state}\none-insn-per-tb {state}\n\1c".encode())

        tell_monitor("on")
        try:
            yield
        finally:
            tell_monitor("off")

    def fetch(self, name: str) -> Path:
        self.run(f"cp {name} /host")
        return self.folder / name


@contextmanager
def booted(image: Image, name: str, megabytes: int = 1024,
           disk_megabytes: Sequence[int] = ()) -> Iterator[Guest]:
    """What the guest hands over stays in build-guests/GUEST/NAME/, with its console's text."""
    folder = image.folder / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    console, board = BOARDS[image.arch]
    command = [*board.split(), "-accel", "tcg", "-smp", "2", "-m", str(megabytes), "-nodefaults",
               "-nic", "none", "-display", "none", "-serial", "mon:stdio", "-no-reboot",
               "-kernel", str(image.kernel), "-initrd", str(image.initrd),
               "-append", f"console={console} {KERNEL_OPTIONS}",
               "-virtfs", "local,path=.,mount_tag=host,security_model=none"]
    disks = [folder / f"disk{i}" for i in range(len(disk_megabytes))]
    for disk, size in zip(disks, disk_megabytes):
        disk.touch()
        os.truncate(disk, size << 20)
        command += ["-drive", f"file={disk.name},format=raw,if=virtio,cache=unsafe"]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as qemu:
        try:
            yield Guest(image, folder, qemu)
        finally:
            qemu.kill()
            for disk in disks:
                disk.unlink()
