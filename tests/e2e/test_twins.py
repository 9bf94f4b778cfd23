"""A build id does not identify a file: twins give no names, and true copies still do."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from recording import forget_files, recorder, started, wait_until
from support import folded, need, need_perf_events, need_root, perf, run, samples, share, sonde
from symbol_tools import symbolize
from twins import ID, build_twin, record, seen, whole


@pytest.fixture(autouse=True)
def twins():
    need_perf_events()
    build_twin("old")
    build_twin("new")


def install(source, target="app"):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    Path(target).unlink(missing_ok=True)
    shutil.copy(source, target)


def split_debug_file(program, *flags):
    run("objcopy", "--only-keep-debug", *flags, program, f"{program}.debug")
    run("strip", program, "-o", f"{program}.stripped")


def in_id_folder(debug_file):
    install(debug_file, f"root/.build-id/{ID[:2]}/{ID[2:]}.debug")


@pytest.mark.parametrize("step", [3, 5], ids=["same code", "other code"])
def test_a_twin_at_the_path_gives_nothing(step):
    install("old")
    record("./app")
    install(build_twin("new", step=step))
    assert seen() == whole("old"), "the cache has the true one"
    forget_files()
    assert seen() == {"old_work"}
    assert "app has the recorded build id but other contents" in sonde("report").stderr
    assert "another program" in sonde("annotate", "--stdio", "old_work").stdout


def test_twins_at_two_paths():
    record("sh", "-c", "./old; ./new")
    os.remove("old")
    os.remove("new")
    assert seen() == whole("old", "new")


@pytest.mark.parametrize("replace", ["rm app; cp new app", "cp -p new app", "mv new app"])
@pytest.mark.parametrize("flags", [(), ("--overwrite",), ("-z",)], ids=str)
def test_one_twin_after_another(replace, flags):
    install("old")
    run("touch", "-d", "2020-01-01", "app", "new")
    record(*flags, "sh", "-c", f"./app; {replace}; ./app")
    sonde("export", "--format", "perf.data", "-o", "copy.data")
    assert seen() == seen("copy.data") == whole("old", "new")


def test_attaching_to_twins_of_one_path():
    need_root()
    install("old")
    with started("./app", 10**6) as first:
        install("new")
        with started("./app", 10**6) as second:
            record("-p", f"{first.pid},{second.pid}", "--duration", "0.3")
    assert seen("--pid", first.pid) == whole("old")
    assert seen("--pid", second.pid) == whole("new")


def test_a_recorder_that_comes_too_late_takes_no_twin():
    install("old")
    os.mkfifo("go")
    script = "read x <go; ./app; sleep 0.05; rm app; cp new app; touch done; read x <go; ./app"
    with recorder("-e", "cpu-clock:u", "sh", "-c", script) as process:
        with open("go", "w"):
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)  # until all its threads have stopped
        wait_until(Path("done").exists, "the program is replaced")
        process.send_signal(signal.SIGCONT)
        Path("go").write_text("\n")
        assert process.wait() == 0
    first = min(samples("--comms", "app"), key=lambda row: row["time_ns"])["pid"]
    assert seen("--pid", first) == set() and seen() == whole("new")
    assert "was replaced before the recorder could open it" in sonde("report").stderr


def test_two_recordings_of_twins_stay_apart():
    for name in ("old", "new"):
        install(name)
        record("-o", f"{name}.data", "./app")
    both = folded("old.data", "new.data", "--weight", "samples")
    for name in ("old", "new"):
        alone = folded(f"{name}.data", "--weight", "samples")
        assert all(both[stack] == alone[stack] for stack in alone if "_work" in stack)


@pytest.mark.parametrize("packing", ["none", "zlib", "zlib-gnu", "zstd"])
def test_true_copies_serve(packing):
    record("-N", "./old")
    split_debug_file("old", f"--compress-debug-sections={packing}")
    split_debug_file("new", f"--compress-debug-sections={packing}")
    install("old", "elsewhere/old")
    os.remove("old")
    os.rename("old.debug", "true.debug")
    assert seen("--symfs", "elsewhere") == whole("old")
    for program in ("old.stripped", None):
        install(program, "root/old") if program else os.remove("root/old")
        in_id_folder("true.debug")
        assert seen("--symfs", "root") == whole("old")
        in_id_folder("new.debug")
        assert seen("--symfs", "root") == {"old_work"}


def test_a_stripped_program_takes_no_twins_debug_file():
    split_debug_file("old")
    split_debug_file("new")
    run("objcopy", "--add-gnu-debuglink=old.debug", "old.stripped", "app")
    os.rename("old.debug", "true.debug")
    record("./app")
    in_id_folder("new.debug")
    assert seen("--symfs", "root") == set()
    in_id_folder("true.debug")
    assert seen("--symfs", "root") == whole("old")


@pytest.mark.parametrize("change, folder", [
    ("--compress-debug-sections", "root"), ("--remove-section=.comment", "root/usr/lib/debug")])
def test_a_debug_file_may_be_repacked_after_its_link_was_made(change, folder):
    split_debug_file("old")
    run("objcopy", "--add-gnu-debuglink=old.debug", "old.stripped", "app")
    run("objcopy", change, "old.debug", "repacked")
    os.remove("old.debug")
    record("./app")
    install("repacked", f"{folder}/.build-id/{ID[:2]}/{ID[2:]}.debug")
    assert seen("--symfs", "root") == whole("old")


def test_another_users_twin_names_nothing_of_ours():
    need_root()
    os.chown("new", 65534, 65534)
    record("./new")
    record("-o", "whole.data", "./old")
    run("strip", "old")
    forget_files()
    record("./new")
    record("./old")
    assert seen() == set()
    assert seen("whole.data") == {"old_work"}


def flip(contents):
    return contents.replace(b"old_inner", b"odd_inner")


@pytest.mark.parametrize("damage", [flip, lambda old: bytes(len(old)), lambda old: old[:4096]],
                         ids=["flipped", "zeroed", "cut"])
def test_a_damaged_copy_is_not_used_and_is_replaced(damage):
    entry, contents = Path(f"cache/sonde/{ID}.elf"), Path("old").read_bytes()
    record("./old")
    entry.write_bytes(damage(contents))
    record("./old")
    assert entry.read_bytes() == contents
    assert share(folded(), "main;old_work;old_inner_[i]") > 0.5
    entry.write_bytes(damage(contents))
    os.remove("old")
    assert seen() == {"old_work"}


def test_a_damaged_inflated_section_is_replaced():
    Path("many.h").write_text("".join(f"enum {{ e{i}_{'x' * 200} }};\n" for i in range(3000)))
    build_twin("old", "-gz", "-include", "many.h", "-fno-eliminate-unused-debug-types")
    record("-N", "./old")
    assert seen() == whole("old")
    entry, = Path("cache/sonde").glob(f"{ID}-*.section")
    contents = entry.read_bytes()
    for damaged in (flip(contents), bytes(len(contents)), contents[:4096]):
        assert damaged != contents
        entry.write_bytes(damaged)
        assert seen() == whole("old")
        assert entry.read_bytes() == contents


def test_a_recording_without_fingerprints_goes_by_its_names():
    install("old")
    record("-N", "./app")
    fingerprint_note = b"SONDNOTE\x01\x00\x09\x00"
    contents = Path("perf.data").read_bytes()
    assert fingerprint_note in contents
    Path("perf.data").write_bytes(contents.replace(fingerprint_note, b"SONDNOTE\x01\x00\x63\x00"))
    install("old")
    assert seen() == whole("old")
    install("new")
    assert seen() == {"old_work"}


def test_perfs_copy_shows_up_a_twin():
    def perf_record():
        perf("--buildid-dir", Path("perf-cache").absolute(), "record", "-e", "cpu-clock:u",
             "-o", "perf.data", "./app")

    record("./new")
    install("old")
    perf_record()
    for program in ("old", "new"):
        install(program)
        assert seen() == whole("old")
    os.remove("app")
    assert seen() == whole("old")

    # Now perf's copy is the stale one.
    install("new")
    perf_record()
    assert seen() == whole("new")
    install("new")
    assert seen() == set()


def test_files_of_perf_inject_are_not_replaced():
    """perf gives their mappings the generation 1."""
    for name, is_taken in [("jitted-7-1.so", True), ("other.so", False)]:
        path = Path(shutil.copy("old", name)).absolute()
        if run(need("lsattr"), "-v", path, status=None).stdout.split()[:1] in ([], ["1"]):
            pytest.skip("this file system has no inode generations")
        status = path.stat()
        _, problem = symbolize(path, [0], id=ID, inode=status.st_ino, device=status.st_dev,
                               generation=1, recording=name)
        assert (problem is None) == is_taken, problem


def build_as_bazel(name):
    Path("note.s").write_text('.section .note.go.buildid,"a",@note\n.long 4, 8, 4\n'
                              '.ascii "Go\\0\\0redacted"\n.section .note.GNU-stack,""\n')
    return build_twin(name, "note.s")


def test_a_compressed_debug_file_from_bazel_needs_its_checksum():
    for name in ("old", "new"):
        build_as_bazel(name)
        split_debug_file(name, "--compress-debug-sections")
    run("objcopy", "--add-gnu-debuglink=old.debug", "old.stripped", "app")
    os.rename("old.debug", "true.debug")
    record("./app")
    for debug_file, names in [("new.debug", set()), ("true.debug", whole("old"))]:
        in_id_folder(debug_file)
        assert seen("--symfs", "root") == names


def test_bazels_build_id_proves_nothing():
    install(build_as_bazel("old"))
    perf("record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "./app")
    assert seen() == whole("old")
    install(build_as_bazel("new"))
    assert seen() == set()
    install("old", "root/app")
    assert seen("--symfs", "root") == whole("old")
