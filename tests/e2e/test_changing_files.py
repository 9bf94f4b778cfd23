"""Files that change in use or cannot be had: no signal, no wrong result, and the true cause."""

import http.server
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from recording import started
from support import SONDE, compile_program, folded, info, run, sonde, with_perf_events
from terminal import terminal
from twins import build_twin, record, seen, whole

pytestmark = with_perf_events


@pytest.fixture(autouse=True)
def program():
    build_twin("old")


def cut(path):
    os.truncate(path, 0)


def zero(path):
    with open(path, "r+b") as file:
        file.write(bytes(os.path.getsize(path)))


def change_one_name(path):
    contents = Path(path).read_bytes()
    with open(path, "r+b") as file:
        file.write(contents.replace(b"old_work", b"odd_work"))


def overwrite_with_more(path):
    with open(path, "r+b") as file:
        file.write(b"\xa5" * (os.path.getsize(path) + 5000))


def script_while(action, *arguments):
    """(status, output, errors) of a script that is held up by its reader while `action` runs."""
    with started(SONDE, "script", "--format", "jsonl", *arguments, stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE, errors="replace") as process:
        output = process.stdout.readline()
        action()
        output += process.stdout.read()
        errors = process.stderr.read()
        return process.wait(), output, errors


# Enough output to fill a pipe, with the file still to be read after that.
MANY = ["perf.data"] * 30


@pytest.mark.parametrize("victim", ["perf.data", "old"])
def test_a_reader_ends_with_a_message(victim):
    record("-N", "./old", 200)
    shutil.copy(victim, "original")
    for change in (cut, zero, change_one_name, overwrite_with_more):
        shutil.copy("original", victim)
        status, _, errors = script_while(lambda change=change: change(victim), *MANY)
        assert status == 1 and re.search(f"/{victim} was truncated .*while it was read", errors)


def test_growing_and_renaming_are_no_change():
    record("-N", "./old", 200)
    expected = sonde("script", "--format", "jsonl", "-j1", *MANY).stdout

    def grow_and_rename():
        with open("perf.data", "ab") as file:
            file.write(bytes(5000))
        os.rename("old", "elsewhere")
        build_twin("old", step=5)

    assert script_while(grow_and_rename, "-j1", *MANY)[:2] == (0, expected)


def test_another_runs_use_of_a_cache_entry_is_no_change():
    record("./old", 200)
    os.remove("old")
    entries = [path for path in Path().rglob("sonde/*.elf") if not path.is_symlink()]

    def age():
        for entry in entries:
            os.utime(entry, (1, 1))

    def age_and_use():
        age()  # as if the first run had begun hours ago
        assert seen() == whole("old")

    age()
    status, output, errors = script_while(age_and_use, *MANY)
    assert status == 0 and "old_inner" in output, errors
    assert any(entry.stat().st_atime > 1 for entry in entries), "the use is noted"


def test_the_browser_gives_the_terminal_back():
    record("./old")
    with terminal(SONDE, "report", "--tui") as screen:
        screen.see("old_work")
        cut("perf.data")
        screen.press("Down").see("was truncated", "-J")
        assert screen.status() == 1


def build_large_library(name):
    """Too large for the recorder to copy to memory."""
    Path("more.c").write_text(
        f'void {name}_rest(unsigned long n) {{ while (n--) __asm__ volatile(""); }}')
    library = build_twin(name, "-shared", "-fPIC", "more.c")
    os.truncate(library, 33 << 20)
    return library


@pytest.mark.parametrize("other", [(), ("new",)], ids=["truncated", "overwritten"])
def test_recorder_and_top_go_on(other):
    compile_program("spoiler.c", "-ldl")
    build_large_library("new")
    library = build_large_library("old")
    record("-N", "./spoiler", library, *other)
    assert info()["complete"]
    assert "old_work" in seen() and not re.search("new_(work|inner|rest)", " ".join(folded()))
    build_large_library("old")
    shown = sonde("top", "--stdio", "-d", "0.2", "--", "./spoiler", library, *other).stdout
    assert "old_" in shown and not re.search("new_(work|inner|rest)", shown)
    os.remove("old")
    os.remove("new")


def test_a_twin_that_is_written_over_a_library_at_once_gives_no_name():
    library = build_large_library("old")
    build_large_library("new")
    script = (f"import ctypes, _ctypes; l = ctypes.CDLL('{library}'); l.old_work(20000000);"
              "_ctypes.dlclose(l._handle); open('old', 'r+b').write(open('new', 'rb').read())")
    record("-N", sys.executable, "-c", script)
    assert seen() <= {"old_work"}
    os.remove("old")
    os.remove("new")


def limited(limit, *arguments, **options):
    if re.search(b"__[at]san_init", SONDE.read_bytes()):
        pytest.skip("a sanitizer needs an unlimited address space")
    return run("sh", "-c", f'ulimit {limit}; exec "$@"', "sh", SONDE, *arguments, **options)


def test_a_failed_mapping_is_named():
    record("-N", "./old")
    os.truncate("old", 1 << 32)
    assert re.search(r"/old could not be read \(Cannot allocate memory\)",
                     limited("-v 1000000", "report", "-j1").stderr)
    os.truncate("perf.data", 1 << 32)
    assert re.search("cannot map perf.data.*: Cannot allocate memory",
                     limited("-v 1000000", "report", status=1).stderr)


def test_a_source_that_cannot_be_mapped_is_not_called_missing():
    record("-N", "./old")
    with open("twin.c", "wb") as source:
        source.truncate(1 << 32)
    shown = limited("-v 1000000", "annotate", "--stdio", "-j1", "--prefix", ".", "--prefix-strip",
                    "99", "old_work").stdout
    assert "twin.c is there, but could not be mapped" in shown


def test_a_lack_of_descriptors_is_named():
    piped = record("-N", "-o", "-", "./old", text=False).stdout
    # The pipe holds the last descriptor to the end.
    errors = limited("-n 4", "report", "-j1", "-", input=piped, text=False).stderr
    assert b"/old could not be read (Too many open files)" in errors


@contextmanager
def server(status):
    """(URL, requests) of a server that answers with `status`, or with None never."""
    requests, ended = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(status) if status else ended.wait()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as serving:
        threading.Thread(target=serving.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{serving.server_port}", requests
        finally:
            ended.set()
            serving.shutdown()


@pytest.fixture
def report_with(monkeypatch):
    """The warnings of a report that misses two programs."""
    for number, name in enumerate(["old", "new"]):
        build_twin(name, f"-Wl,--build-id=0x{number:040}1f")
    record("-N", "sh", "-c", "./old; ./new")
    os.remove("old")
    os.remove("new")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("downloads").absolute()))

    def report(*urls):
        monkeypatch.setenv("DEBUGINFOD_URLS", " ".join(urls))
        return sonde("report").stderr

    return report


@pytest.mark.parametrize(("status", "cause"), [(500, "500"), (None, "too slow")])
def test_a_failing_debuginfod_server_is_asked_once(report_with, status, cause):
    with server(status) as (url, requests), server(404) as (sound_url, sound_requests):
        warnings = report_with(sound_url, url)
        assert len(re.findall(f"debuginfod server {url} failed.*{cause}", warnings)) == 1
        assert sound_url not in warnings
        assert len(requests) == 1 and len(sound_requests) >= 4
        assert "failed" in report_with(url), "a failure is not remembered as a miss"


def test_a_refusal_is_a_failure_and_a_miss_is_none(report_with):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        warnings = report_with(f"http://me:secret@127.0.0.1:{deaf.getsockname()[1]}")
    assert warnings.count("debuginfod server") == 1 and "secret" not in warnings
    with server(404) as (url, _):
        assert "debuginfod" not in report_with(url)
