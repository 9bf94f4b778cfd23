"""The run times of Python, Java and Node that the tests profile.

`make test` uses the system's. `make test-runtimes` adds every version that sonde knows, which this
program installs from conda-forge into build-runtimes/. Its arguments choose some.
"""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, lack, need

FOLDER = ROOT / "build-runtimes"
PYTHONS = {f"python3.{minor}": f"python=3.{minor}" for minor in range(9, 15)}
JAVAS = {f"jdk{major}": f"openjdk={major}" for major in (17, 21, 25)}
NODES = {f"node{major}": f"nodejs={major}" for major in (20, 22, 24, 25, 26)}
PACKAGES = {**PYTHONS, **JAVAS, **NODES,
            "python3.14t": "python-freethreading=3.14", "py-spy": "py-spy", "jdk11": "openjdk=11"}
WANTS_ALL = bool(os.environ.get("SONDE_RUNTIMES"))


def installed(name, program):
    """The path of a program in one of PACKAGES. Only `make test-runtimes` has them."""
    if not WANTS_ALL:
        pytest.skip(f"{name} is for make test-runtimes")
    path = FOLDER / name / "bin" / program
    return path if path.exists() else lack(f"{name} (make runtimes)")


def each_version(program, system, versions):
    """A fixture: the path of the program, in each version in turn."""
    @pytest.fixture(name=program, params=["system", *(versions if WANTS_ALL else ())])
    def version(request):
        return need(system) if request.param == "system" else installed(request.param, program)

    return version


python = each_version("python", "/usr/bin/python3", PYTHONS)
java = each_version("java", "java", JAVAS)
node = each_version("node", "node", NODES)


def install(names):
    for name in names:
        if (FOLDER / name / "installed").exists():
            continue
        if not shutil.which("micromamba"):
            sys.exit(f"{name} comes from conda-forge, which takes micromamba in the PATH")
        print(f"Installing {name}", flush=True)
        shutil.rmtree(FOLDER / name, ignore_errors=True)
        if subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", FOLDER / name,
                           "--root-prefix", FOLDER / "cache", "--override-channels",
                           "--channel", "conda-forge", PACKAGES[name]]).returncode:
            sys.exit(f"cannot install {PACKAGES[name]} from conda-forge")
        (FOLDER / name / "installed").touch()


if __name__ == "__main__":
    install(sys.argv[1:] or PACKAGES)
