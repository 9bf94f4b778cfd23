"""The architectures that sonde is built for, and where their files go."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Target:
    name: str
    debian_name: str
    suite: str  # the oldest Debian that has the architecture, so that the program runs on most
    triplet: str
    cpu_family: str  # as Meson calls it

    @property
    def folder(self) -> Path:
        return ROOT / "build-guests" / self.name

    def tool(self, name: str) -> str:
        return f"{self.triplet}-{name}"


TARGETS = {target.name: target for target in [
    Target("riscv64", "riscv64", "trixie", "riscv64-linux-gnu", "riscv64"),
    Target("arm64", "arm64", "bookworm", "aarch64-linux-gnu", "aarch64"),
    Target("ppc64le", "ppc64el", "bookworm", "powerpc64le-linux-gnu", "ppc64"),
    Target("x86_64", "amd64", "bookworm", "x86_64-linux-gnu", "x86_64"),
]}
