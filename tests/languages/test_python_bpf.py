"""Python's frames as BPF reads them, in programs whose stacks are known."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from bpf import in_kernel, need_bpf
from recording import recorder, started
from support import PROGRAMS, compile_program, info, need, need_mount_namespace, run, samples, sonde

SIGHTED = PROGRAMS / "languages/sighted.py"
pytestmark = pytest.mark.usefixtures("with_bpf")


@pytest.fixture
def with_bpf():
    need_bpf()


@pytest.fixture
def library():
    return compile_program("languages/sighted.c", "-shared", "-fPIC", "-pthread")


def names(sample):
    """Of its Python frames, outermost first, and without the classes and functions around them."""
    return [frame["symbol"].rsplit(".", 1)[-1] for frame in reversed(sample.get("stack", []))
            if frame.get("language")]


def gaps(sample):
    return [frame["reason"] for frame in sample.get("stack", []) if "reason" in frame]


def passes(sample, symbol):
    return any(symbol in frame.get("symbol", "") for frame in sample.get("stack", []))


def record(*command, flags=()):
    sonde("record", *flags, "--", *command)
    return samples()


def assert_nearly_all(rows, holds, at_least=50):
    """One sample may fall between two instructions that leave a frame half made."""
    wrong = [(names(row), gaps(row)) for row in rows if not holds(row)]
    assert len(rows) >= at_least and len(wrong) <= 1 + len(rows) // 100, wrong[:5]


def assert_plain(rows):
    """From when it first spins to when it last does, it does nothing else."""
    spinning = [index for index, row in enumerate(rows) if "spin" in names(row)]
    assert_nearly_all(rows[spinning[0]:spinning[-1]],
                      lambda row: names(row) == ["<module>", "plain", "spin"])
    return spinning[0]


@pytest.mark.parametrize("flags", [[], ["-e", "task-clock"]])
def test_a_short_script_has_its_frames_from_its_imports_on(python, flags):
    rows = record(python, SIGHTED, "plain", flags=flags)
    assert_plain(rows)
    assert any("_find_and_load" in names(row) for row in rows)
    assert sum(bool(gaps(row)) for row in rows) < 0.2 * len(rows)  # until the file is opened


def test_a_sample_in_the_kernel_has_them(python):
    rows = [row for row in record(python, SIGHTED, "in_kernel") if passes(row, "get_random_bytes")]
    assert_nearly_all(rows, lambda row: names(row) == ["<module>", "in_kernel"])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is for x86_64")
@pytest.mark.parametrize("flags", [[], ["-e", "task-clock"]])
def test_a_sample_that_is_left_to_a_copy_has_them(python, library, flags):
    rows = [row for row in record(python, SIGHTED, "unwalkable", library, flags=flags)
            if passes(row, "spin_on_other_register")]
    assert_nearly_all(rows, lambda row: names(row) == ["<module>", "unwalkable"])
    assert info()["bpf"]["unwound_by_recorder"] >= len(rows) and in_kernel(info()) < 0.9


def test_each_of_hundreds_of_threads_has_its_own_with_the_gil_or_without(python):
    lines = sonde("record", "--", python, SIGHTED, "crowd").stdout.splitlines()
    rows = samples()
    assert len(lines) == 2
    for job, tid in map(str.split, lines):
        own = [row for row in rows if row["tid"] == int(tid)]
        assert_nearly_all(own[2:-2], lambda row, job=job: job in names(row))
        assert not any(job in names(row) for row in rows if row["tid"] != int(tid))


def test_the_oldest_of_thousands_of_threads_is_found_in_a_few_samples(python):
    script = ("import _thread, os, time\n_thread.stack_size(1 << 16)\n"
              "for _ in range(4200): _thread.start_new_thread(time.sleep, (600,))\n"
              "def serve():\n print(flush=True)\n while True: pass\nserve()")
    with started(python, "-c", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        sonde("record", "-e", "cpu-clock", "-t", process.pid, "--", "sleep", "0.5")
    rows = [row for row in samples() if not row.get("unsampled")]
    assert all(gaps(row) or "serve" in names(row) for row in rows)
    assert sum("serve" in names(row) for row in rows) > 0.9 * len(rows) > 10


def test_threads_of_c_get_a_new_state_for_each_callback(python, library):
    rows = [row for row in record(python, SIGHTED, "callbacks", library)
            if row["comm"] in ("first", "second") and (names(row) or gaps(row))]
    assert_nearly_all(rows, lambda row: names(row)[:1] == [row["comm"]])


def test_a_subinterpreters_frames_follow_those_of_the_thread_that_runs_it(python):
    if run(python, "-V").stdout.startswith("Python 3.9"):
        pytest.skip("nothing in 3.9 tells which thread has borrowed a state")
    rows = [row for row in record(python, SIGHTED, "subinterpreters") if "spin" in names(row)]
    assert_nearly_all(rows, lambda row: names(row)[-4:] == [
        "enter", "<module>", "in_first" if row["tid"] == row["pid"] else "in_second", "spin"])
    assert len({row["tid"] for row in rows}) == 2


def test_forked_children_that_are_gone_have_their_own_names(python):
    rows = record(python, SIGHTED, "forks")
    children = [row for row in rows if row["pid"] != rows[0]["pid"]]
    assert_nearly_all(children, lambda row: names(row)[:2] == ["<module>", "forks"]
                      or passes(row, "do_exit") or passes(row, "ret_from_fork"))
    assert_nearly_all([row for row in children if "spin" in names(row)],
                      lambda row: names(row)[-2] == f"child_{row['pid']}")


def test_code_that_is_freed_at_once_is_not_taken_for_the_next_at_its_address(python):
    rows = [names(row) for row in record(python, SIGHTED, "churn") if "spin" in names(row)]
    assert all(made.startswith(caller) for _, _, caller, _, made, _ in rows), rows
    numbers = [int(row[4][-3:]) for row in rows]
    assert numbers == sorted(numbers) and len(set(numbers)) > 75


def test_a_deep_stack_is_whole_and_a_deeper_one_is_marked(python):
    rows = [row for row in record(python, SIGHTED, "deep", 900) if "spin" in names(row)]
    assert_nearly_all(rows, lambda row: names(row).count("descend") == 901, at_least=20)
    rows = [row for row in record(python, SIGHTED, "deep", 1500) if "spin" in names(row)]
    assert_nearly_all(rows, lambda row: gaps(row) == ["the stack was deeper than sonde reads"],
                      at_least=20)


def test_a_running_process_has_them_from_the_first_sample(python):
    with started(python, SIGHTED, "attached", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with recorder("-p", process.pid, "--duration", "0.3") as recording:
            assert recording.wait() == 0
    rows = samples()
    assert names(rows[0])[:2] == ["<module>", "attached"]
    assert_nearly_all(rows, lambda row: names(row)[:2] == ["<module>", "attached"], at_least=10)


def test_a_process_in_its_own_pid_namespace_has_them(python):
    need_mount_namespace()
    assert_plain(record(need("unshare"), "-pf", "--mount-proc", python, SIGHTED, "plain"))


def test_one_python_after_another_in_one_process(python):
    """Even where the two are alike, the second is a file of its own."""
    system = shutil.copy(Path(need("/usr/bin/python3")).resolve(), "other")
    script = (f"import os, sys; sys.argv[1:] = ['plain']; exec(open('{SIGHTED}').read()); "
              f"os.execv('{system}', ['python3', '{SIGHTED}', 'plain'])")
    rows = record(python, "-c", script)
    assert_plain([row for row in rows if row["comm"] == "other"])
    assert sum("spin" in names(row) for row in rows if row["comm"] != "other") > 50
