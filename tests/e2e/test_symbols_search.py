"""The right file or none: where images are looked for, and what is refused."""

import functools
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from support import need, run
from symbol_tools import build_id, functions, symbolize


class Build:
    def __init__(self, function, *flags):
        self.path = Path(function).absolute()
        Path("source.c").write_text(f"__attribute__((used)) static void {function}(void) {{}}")
        run("gcc", "-g", "-shared", "-nostdlib", "-Wl,--build-id", *flags, "source.c",
            "-o", function)
        self.offset = functions(function)[function][0]

    @property
    def id(self):
        return build_id(self.path)

    def ask(self, path, **settings):
        """(the name that is found, the problem)."""
        rows, problem = symbolize(path, [self.offset], **settings)
        return rows[0][0][0], problem

    def copy(self, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(self.path, path)).absolute()


@pytest.fixture
def old():
    return Build("old")


def test_another_build_gives_no_name(old):
    new = Build("new")
    assert old.ask(new.path, id=new.id) == ("new", None)
    assert old.ask(new.path, id=old.id) == (None, "is another build than the recorded one")
    assert old.ask(new.path, id=old.id, adopt=new.path)[0] is None
    assert old.ask(new.path, id=old.id, carried=old.offset)[0] == "carried"


def test_without_a_build_id(old):
    inode = old.path.stat().st_ino
    assert old.ask(old.path, inode=inode) == ("old", None)
    assert old.ask(old.path, inode=inode + 1) == \
        (None, "was replaced after it was recorded without a build id")
    assert old.ask(old.path, hostname="elsewhere") == \
        (None, "was recorded on another host without a build id")
    assert old.ask(old.path, machine=4) == (None, "is for another architecture")
    assert old.ask(f"{old.path} (deleted)") == (None, "was deleted")
    assert old.ask(f"{old.path} (deleted)", id=old.id) == ("old", None)


def test_id_that_perf_took_from_a_successor(old):
    status = old.path.stat()
    recorded = {"id": old.id, "device": status.st_dev, "recording": "source.c"}
    os.utime("source.c", (0, status.st_ctime + 1))
    assert old.ask(old.path, inode=status.st_ino, **recorded) == ("old", None)
    name, problem = old.ask(old.path, inode=status.st_ino + 1, **recorded)
    assert name is None and "replaced during the recording" in problem

    # The same build, installed again afterwards.
    os.utime("source.c", (0, status.st_ctime - 1))
    assert old.ask(old.path, inode=status.st_ino + 1, **recorded) == ("old", None)


def test_what_is_no_program(old):
    os.mkfifo("pipe")
    assert old.ask(Path("pipe")) == (None, "was not found")
    assert old.ask(Path("source.c")) == (None, "is not an ELF file")


def test_symfs_is_not_left(old):
    old.copy("root/lib/x.so")
    assert old.ask("/lib/x.so", symfs="root", hostname="elsewhere", inode=1) == ("old", None)
    assert old.ask("/../../lib/x.so", symfs="root") == ("old", None)
    assert old.ask("/../old", symfs="root") == (None, "was not found")
    assert old.ask(old.path, symfs="root") == (None, "was not found")


def test_perfs_cache(old):
    old.copy(f"perf-cache/.build-id/{old.id[:2]}/{old.id[2:]}/elf")
    assert old.ask("/gone", id=old.id) == ("old", None)


def test_kept_file_is_private_and_outlives_a_rewrite(old):
    identity, program = old.id, old.copy("program")
    assert old.ask(program, id=identity, adopt=program) == ("old", None)
    program.write_bytes(Build("new").path.read_bytes())
    assert old.ask(program, id=identity) == ("old", None)
    folder = Path("cache/sonde")
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}
    assert folder.stat().st_mode & 0o777 == 0o700

    folder.chmod(0o777)
    assert old.ask(program, id=identity)[0] is None, "others could have planted it"


def test_cache_is_optional(old):
    Path("cache").write_text("not a folder")
    assert old.ask("/gone", id=old.id, adopt=old.path) == ("old", None)


def test_cache_drops_what_was_used_longest_ago(old):
    Path("cache/sonde").mkdir(parents=True, mode=0o700)
    for age in range(8):
        with open(f"cache/sonde/{age}", "wb") as sparse:
            sparse.truncate(200 << 20)
        os.utime(f"cache/sonde/{age}", (0, 1e9 - age))
    os.truncate(old.path, 2 << 20)
    old.ask(old.path, adopt=old.path)
    assert {name[:40] for name in os.listdir("cache/sonde")} == {*"01234", old.id}


@pytest.mark.parametrize("style", ["sha1", "none"])
def test_debuglink_is_checked(style):
    old, new = (Build(name, f"-Wl,--build-id={style}") for name in ["old", "new"])
    old.copy(".debug/link")
    run("objcopy", "-S", "--add-gnu-debuglink=.debug/link", old.path, "stripped")
    assert old.ask(Path("stripped")) == ("old", None)
    new.copy(".debug/link")
    assert old.ask(Path("stripped")) == (None, None)


def test_build_id_folder_in_symfs(old):
    old.copy(f"root/usr/lib/debug/.build-id/{old.id[:2]}/{old.id[2:]}.debug")
    run("strip", old.path, "-o", "root/x.so")
    assert old.ask("/x.so", symfs="root") == ("old", None)


def test_debuginfod(old, monkeypatch):
    run("strip", old.path, "-o", old.copy(f"served/buildid/{old.id}/executable"))
    old.copy(f"served/buildid/{old.id}/debuginfo")
    old.copy(f"served/buildid/{'ab' * 20}/executable")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("downloads").absolute()))
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            assert old.ask("/gone", id=old.id) == (None, "was not found")
            monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
            assert old.ask("/gone", id=old.id) == ("old", None)
            assert old.ask("/gone", id="ab" * 20) == (None, "was not found")
        finally:
            server.shutdown()


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_debug_file_alone_stands_in(linker):
    need(f"ld.{linker}")
    build = Build("alone", f"-fuse-ld={linker}")
    segments = run("readelf", "-lW", build.path).stdout
    offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E", segments).groups()
    build.offset += int(offset, 16) - int(address, 16)
    folder = Path(f"root/.build-id/{build.id[:2]}")
    folder.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", build.path, folder / f"{build.id[2:]}.debug")
    assert build.ask("/gone", id=build.id, symfs="root") == ("alone", None)
