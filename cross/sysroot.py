"""The headers and libraries of a target, and how to compile against them."""

import re
from pathlib import Path

from cross.debian import Archive, output_of
from cross.targets import Target

PACKAGES = ["libc6-dev", "libelf-dev", "libdw-dev", "libbpf-dev", "libzstd-dev", "zlib1g-dev",
            "liblzma-dev", "libiberty-dev", "libxxhash-dev"]


class Sysroot:
    """Fetched once, and again when the list of packages changes."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.root = target.folder / "sysroot"
        self.libraries = self.root / "usr/lib" / target.triplet
        stamp = self.root / "packages"
        wanted = " ".join([target.suite, *PACKAGES])
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Fetching Debian {target.suite}'s libraries for {target.name}", flush=True)
            archive = Archive(target.suite, target.debian_name, target.folder)
            archive.unpack(archive.with_dependencies(PACKAGES), self.root)
            stamp.write_text(wanted)

    def compiler_flags(self) -> list[str]:
        """Debian's cross compilers prefer their own C library to a sysroot's, unless told."""
        own_headers = output_of(self.target.tool("gcc"), "-print-file-name=include").strip()
        headers = self.root / "usr/include"
        return [f"--sysroot={self.root}", "-nostdinc", f"-idirafter{own_headers}",
                f"-idirafter{headers / self.target.triplet}", f"-idirafter{headers}",
                f"-B{self.libraries}"]

    def linker_flags(self) -> list[str]:
        return [f"-L{self.libraries}", f"-Wl,-rpath-link,{self.libraries}"]

    def libraries_of(self, program: Path) -> set[Path]:
        """The shared libraries that a program needs, directly or not."""
        names = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-dW", program))
        direct = {self.libraries / name for name in names}
        return direct.union(*map(self.libraries_of, direct))
