"""Debian's packages for any suite and architecture, unpacked into a folder and never installed.

apt runs with a state of its own, so this machine's apt and dpkg learn of neither.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
HOOKS = ["APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def find_mirror() -> str:
    if "DEBIAN_MIRROR" in os.environ:
        return os.environ["DEBIAN_MIRROR"]
    mirrors = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not mirrors:
        raise SystemExit("apt knows no Debian mirror: run apt-get update, or set DEBIAN_MIRROR")
    return mirrors.split()[0]


class Archive:
    """One suite of Debian for one architecture, with the latest list of its packages."""

    def __init__(self, suite: str, architecture: str, folder: Path) -> None:
        state = folder / f"apt-{suite}"
        self.downloads = state / "archives"
        self.config = state / "apt.conf"
        for name in ("lists/partial", "archives/partial", "empty"):
            (state / name).mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        (state / "sources.list").write_text(
            f"deb [signed-by={KEYRING}] {find_mirror()} {suite} main\n")
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures::": architecture,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",  # apt's own user may not be able to enter the checkout
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "empty",
            "Dir::Etc::PreferencesParts": state / "empty",
        }
        self.config.write_text(
            "".join(f"#clear {name};\n" for name in [*HOOKS, "APT::Architectures"])
            + "".join(f'{name} "{value}";\n' for name, value in settings.items()))
        self._apt("apt-get", "--error-on=any", "update")

    def _apt(self, program: str, *arguments: str) -> str:
        return output_of(program, "-c", self.config, "-qq", *arguments)

    def dependencies(self, package: str) -> list[str]:
        return re.findall(r"Depends: (\S+)", self._apt("apt-cache", "depends", package))

    def with_dependencies(self, packages: Sequence[str]) -> list[str]:
        plan = self._apt("apt-get", "--simulate", "install", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages: Sequence[str], root: Path, patterns: Sequence[str] = ()) -> None:
        """Makes `root` anew from the packages' files, or from those that match the patterns."""
        subprocess.run(["apt-get", "-c", self.config, "-qq", "download", *packages],
                       cwd=self.downloads, check=True)
        shutil.rmtree(root, ignore_errors=True)
        for name in ("bin", "lib", "lib64"):
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        for package in self.downloads.glob("*.deb"):
            _extract(package, root, patterns)
            package.unlink()
        _keep_links_inside(root)


def _extract(package: Path, root: Path, patterns: Sequence[str]) -> None:
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as tar:
        subprocess.run(["tar", "-x", "-C", root, "--keep-directory-symlink", "--wildcards",
                        *patterns], stdin=tar.stdout, check=True)


def _keep_links_inside(root: Path) -> None:
    """An absolute link would lead to this machine's file of that name."""
    for link in filter(Path.is_symlink, list(root.rglob("*"))):
        if link.readlink().is_absolute():
            inside = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(inside, link.parent.resolve()))
