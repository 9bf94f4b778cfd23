"""python3 -m cross.build ARCH: leaves sonde and its libraries in build-guests/ARCH/sonde/."""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

from cross.sysroot import Sysroot
from cross.targets import ROOT, TARGETS

OPTIONAL_PARTS = ["tests", "opencsd", "libipt", "ncurses", "capstone"]
C_LIBRARY = re.compile(r"ld[-6]|lib[cm]\.so")
# The old kind of search path also serves the libraries' own libraries.
FIND_BUNDLED = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib"


def cross_file(sysroot: Sysroot) -> str:
    target = sysroot.target
    compiler = ["ccache"] * bool(shutil.which("ccache")) + [target.tool("gcc")]
    link_flags = [*sysroot.compiler_flags(), *sysroot.linker_flags(), FIND_BUNDLED]
    return f"""\
[binaries]
c = {compiler}
ar = '{target.tool("ar")}'
strip = '{target.tool("strip")}'
pkgconfig = 'pkg-config'

[properties]
needs_exe_wrapper = true
sys_root = '{sysroot.root}'
pkg_config_libdir = ['{sysroot.libraries}/pkgconfig', '{sysroot.root}/usr/share/pkgconfig']

[built-in options]
c_args = {sysroot.compiler_flags()}
c_link_args = {link_flags}

[host_machine]
system = 'linux'
cpu_family = '{target.cpu_family}'
cpu = '{target.cpu_family}'
endian = 'little'
"""


def compile_sonde(sysroot: Sysroot, werror: bool) -> Path:
    folder, settings = sysroot.target.folder / "build", sysroot.target.folder / "cross.ini"
    text = cross_file(sysroot)
    if not settings.exists() or settings.read_text() != text:
        shutil.rmtree(folder, ignore_errors=True)  # Meson reads a cross file only once
        settings.write_text(text)
    options = [f"-D{part}=disabled" for part in OPTIONAL_PARTS] + ["-Dwerror=true"] * werror
    subprocess.run(["scripts/configure", folder, f"--cross-file={settings}", *options], cwd=ROOT,
                   check=True)
    subprocess.run(["ninja", "-C", folder, "sonde"], check=True)
    return folder / "sonde"


def build(sysroot: Sysroot, werror: bool = False) -> Path:
    """Returns a folder that needs only the C library of the machine that it is copied to."""
    program = compile_sonde(sysroot, werror)
    bundle = sysroot.target.folder / "sonde"
    shutil.rmtree(bundle, ignore_errors=True)
    (bundle / "lib").mkdir(parents=True)
    subprocess.run([sysroot.target.tool("strip"), "--strip-debug", "-o", bundle / "sonde", program],
                   check=True)
    for library in sysroot.libraries_of(program):
        if not C_LIBRARY.match(library.name):
            shutil.copy(library, bundle / "lib")
    return bundle


def main() -> None:
    parser = argparse.ArgumentParser(prog="make cross", usage="make cross ARCH=ARCH")
    parser.add_argument("ARCH", choices=TARGETS)
    try:
        bundle = build(Sysroot(TARGETS[parser.parse_args().ARCH]))
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"make cross: {error.cmd[0]} failed") from error
    print(f"Copy the folder {bundle.relative_to(ROOT)} to the machine, and run sonde from it.")


if __name__ == "__main__":
    main()
