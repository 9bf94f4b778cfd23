"""Root opens a path that a process or its debug data chose only with that user's rights."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from recording import build_case
from support import folded, need, need_perf_events, need_root, only_x86_64, perf, run, sonde

NOBODY = 65534
SECRET = "only_root_may_read_this"


@pytest.fixture(autouse=True)
def open_folder(monkeypatch):
    """A folder for all users, with one in it that is root's alone."""
    need_root()
    need_perf_events()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        os.mkdir("private", 0o700)
        yield


def record(tool, *command, user=NOBODY):
    verb = ["record"] if tool is sonde else [
        "--buildid-dir", os.environ["PERF_BUILDID_DIR"], "record", "-o", "perf.data"]
    return tool(*verb, "--no-bpf-event", "-e", "cpu-clock:u", need("setpriv"), f"--reuid={user}",
                f"--regid={user}", "--clear-groups", *command).stdout


def build_with_source(path, owner=0, flags=()):
    Path("private/main.c").write_text(f"{SECRET}\n" * 9)
    os.utime("private/main.c", (1, 1))
    run(need("gcc"), "-g", *flags, "-xc", "-", "-o", "prog", input=f"""#include <time.h>
#line 1 "{Path.cwd() / path}"
        int main(void) {{
            while (clock() < 400000) for (volatile int i = 0; i < 1000000; i++) {{}}
        }}""")
    os.chown("prog", owner, owner)


def annotated(*flags, **options):
    result = sonde("annotate", *flags, "main", **options)
    return result.stdout + result.stderr


@pytest.mark.parametrize("tool, owner, user, is_gone", [
    (sonde, 0, NOBODY, False), (sonde, NOBODY, 0, False), (sonde, NOBODY, NOBODY, True),
    (perf, NOBODY, NOBODY, False), (perf, NOBODY, NOBODY, True)])
def test_a_source_that_the_user_may_not_read(tool, owner, user, is_gone):
    build_with_source("private/main.c", owner)
    record(tool, "./prog", user=user)
    if is_gone:
        os.remove("prog")
        for copy in Path(os.environ["PERF_BUILDID_DIR"]).rglob("elf"):
            os.chown(copy, 0, 0)
    text = annotated("--trust-source")
    assert SECRET not in text and "may not read it" in text
    os.chmod("private", 0o755)
    assert SECRET in annotated("--trust-source")


def test_roots_own_source_is_shown_unless_the_recording_is_anothers():
    build_with_source("private/main.c")
    record(sonde, "./prog", user=0)
    assert SECRET in annotated()
    os.chown("perf.data", NOBODY, NOBODY)
    assert SECRET not in annotated()
    with open("perf.data", "rb") as recording:
        text = annotated("--trust-source", "-i", "-", stdin=recording)
    assert SECRET not in text and "may not read it" in text


def test_a_source_that_is_reached_through_our_working_folder(monkeypatch):
    build_with_source("/proc/self/cwd/main.c", NOBODY)
    record(sonde, "./prog")
    top = Path.cwd()
    os.mkdir("private/work", 0o755)
    for name in "private/main.c", "perf.data":
        os.rename(name, f"private/work/{Path(name).name}")
    monkeypatch.chdir("private/work")
    assert SECRET not in annotated()
    (top / "private").chmod(0o755)
    assert SECRET in annotated()


def test_a_prefix_is_read_with_our_rights_but_not_left():
    build_with_source("sources/main.c")
    record(sonde, "./prog")
    strip = ("--prefix-strip", len(Path.cwd().parts))
    assert SECRET in annotated("--prefix", "private", *strip)
    os.mkdir("sources")
    os.symlink("../private/main.c", "sources/main.c")
    assert SECRET not in annotated("--prefix", "sources", *strip)
    assert SECRET not in annotated("--symfs", "/")


@pytest.mark.parametrize("flags, name", [((), "prog.debug"), (("-gsplit-dwarf",), "prog--.dwo")])
def test_debug_data_that_the_programs_owner_may_not_read(flags, name):
    run(need("gcc"), "-O1", "-g", *flags, "-xc", "-", "-o", "prog", input=f"""#include <time.h>
        static inline void {SECRET}(void) {{ for (volatile int i = 0; i < 1000000; i++) {{}} }}
        int main(void) {{ while (clock() < 100000) {SECRET}(); }}""")
    if not flags:
        shutil.copy("prog", name)
        run(need("strip"), "-g", "prog")
    os.rename(name, f"private/{name}")
    os.symlink(f"private/{name}", name)
    record(sonde, "./prog")
    assert SECRET in str(folded())
    os.chown("prog", NOBODY, NOBODY)
    assert SECRET not in str(folded())
    record(sonde, "./prog")
    os.remove("prog")
    assert SECRET not in str(folded())
    os.chown(f"private/{name}", NOBODY, NOBODY)
    assert SECRET in str(folded())


def test_the_recorder_takes_no_names_from_a_debug_file_that_the_owner_may_not_read():
    run(need("gcc"), "-g", "-Wl,--build-id", "-xc", "-", "-o", "private/prog",
        input=f"""#include <time.h>
        void {SECRET}(void) {{ for (volatile int i = 0; i < 1000000; i++) {{}} }}
        int main(void) {{ while (clock() < 100000) {SECRET}(); }}""")
    run(need("strip"), "private/prog", "-o", "prog")
    os.symlink("private/prog", "prog.debug")
    for owner in 0, NOBODY:
        os.chown("prog", owner, owner)
        record(sonde, "./prog")
        assert (SECRET.encode() in Path("perf.data").read_bytes()) == (owner == 0)


@only_x86_64
@pytest.mark.parametrize("tool", [sonde, perf])
def test_a_users_own_map_and_dump_are_read(tool):
    build_case("jit_ways.c", "-fno-omit-frame-pointer")
    for habit in "map", "dump":
        pid = record(tool, "sh", "-c", f"umask 077; exec ./prog twice {habit}").split()[0]
        stacks = folded()
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
        assert "jit_first" in str(stacks) and "jit_second" in str(stacks)


@only_x86_64
@pytest.mark.parametrize("tool, way", [
    (sonde, "link"), (sonde, "roots"), (sonde, "strangers"), (perf, "link"), (perf, "hard link")])
def test_a_perf_map_that_is_not_the_users(tool, way):
    build_case("jit_ways.c")
    secret = Path("private/map").resolve()
    script = f"ln -s {secret} /tmp/perf-$$.map;" * (way == "link") + "exec ./prog twice"
    secret.write_text(f"0 7fffffffffff {SECRET}\n")
    path = Path(f"/tmp/perf-{record(tool, 'sh', '-c', script).split()[0]}.map")
    try:
        if way != "link":
            secret.chmod(0o644 if way == "strangers" else 0o600)
            shutil.copy(secret, path)
            os.chown(path, *[1234 if way == "strangers" else 0] * 2)
        if way == "hard link":
            os.link(path, f"{path}.other")
        assert SECRET not in str(folded()) and SECRET.encode() not in Path("perf.data").read_bytes()
        if way == "roots":
            path.chmod(0o644)
            assert SECRET in str(folded())
    finally:
        path.unlink()
        Path(f"{path}.other").unlink(missing_ok=True)


@only_x86_64
@pytest.mark.parametrize("linked", ["file", "folder"])
def test_a_jitdump_that_became_a_link(linked):
    build_case("jit_ways.c")
    os.mkdir("work")
    os.chmod("work", 0o777)
    name = f"jit-{record(perf, 'sh', '-c', 'cd work; exec ../prog twice dump').split()[0]}.dump"
    os.rename(f"work/{name}", f"private/{name}")
    if linked == "file":
        os.symlink(f"../private/{name}", f"work/{name}")
    else:
        os.rmdir("work")
        os.symlink("private", "work")
    assert "jit_first" not in str(folded())
