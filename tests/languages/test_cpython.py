"""Python's frames, held against the stacks that Python itself reports and those that must be."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import support
from bpf import both_ways
from cpython_facts import layout_of
from recording import recorder, started
from runtimes import installed
from support import (PROGRAMS, compile_program, lack, need, need_mount_namespace, run, samples,
                     sonde, with_perf_events)

pytestmark = with_perf_events
KNOWN = PROGRAMS / "languages" / "known_stacks.py"
RESTLESS = PROGRAMS / "languages" / "restless.py"
CASES = ("methods generators coroutines sort_key callback finalizer threads c_threads forked "
         "recursion names").split()
METHODS = ["Till.total.<locals>.coins.<locals>.Roll.weigh",
           "Till.total.<locals>.coins.<locals>.<lambda>", "Till.total.<locals>.coins", "Till.total",
           "Till.count", "logged.<locals>.wrapper", "Till.balance", "Cart.Item.price", "Cart.total",
           "Cart.__init__", "methods", "<module>"]


def minor_of(python):
    return layout_of(python)[0]["minor"]


def record(*command):
    """What it printed, and its samples."""
    return sonde("record", "-e", "cpu-clock:u", "--", *command).stdout, samples("--no-inline")


def symbols_of(sample):
    return [frame.get("symbol", "") for frame in sample["stack"]]


def frames_of(sample):
    return [(frame["symbol"], frame["file"], frame.get("line") or 0) for frame in sample["stack"]
            if frame.get("language") == "python" and frame["symbol"][0] != "["]


def names_of(sample):
    return [name for name, _, _ in frames_of(sample)]


def gaps_of(sample):
    return [frame["reason"] for frame in sample["stack"] if frame.get("reason")]


def samples_in(function, rows):
    found = [sample for sample in rows if function in names_of(sample)]
    assert len(found) >= 10
    return found


def assert_known_stacks(python, output, rows):
    """Each sample in spin() has the stack of one of the cases, and each case has samples."""
    is_bare = minor_of(python) < 11

    def as_python_has_it(frames):
        return tuple((name.split(".")[-1] if is_bare else name, *place) for name, *place in frames)

    cases = {as_python_has_it(callers): case
             for case, callers in map(json.loads, output.splitlines())}
    seen = Counter()
    for sample in samples_in("spin", rows):
        callers = as_python_has_it(frames_of(sample)[names_of(sample).index("spin") + 1:])
        assert callers in cases and not gaps_of(sample), (callers, gaps_of(sample))
        seen[cases[callers]] += 1
    assert set(seen) == set(cases.values())


@both_ways
def test_stacks_are_those_that_python_reports(python):
    output, rows = record(python, KNOWN, *CASES)
    assert_known_stacks(python, output, rows)
    for sample in samples_in(METHODS[0], rows):
        assert names_of(sample)[-len(METHODS):] == METHODS
    # The C library's frames lie between the callback and the function that called it.
    for sample in samples_in("callback.<locals>.compare", rows):
        stack = symbols_of(sample)
        between = stack[stack.index("callback.<locals>.compare") + 1:stack.index("callback")]
        assert any("qsort" in name for name in between), stack


def test_nobody_sees_them_too(python, nobody):
    if run(need("setpriv"), "--reuid=65534", python, "-V", status=None).returncode:
        pytest.skip("nobody may not run this Python")
    result = nobody("record", "--", python, shutil.copy(KNOWN, "."), *CASES)
    assert_known_stacks(python, result.stdout, samples("--no-inline"))


def test_a_process_that_may_not_be_read_is_called_so(nobody):
    script = "import ctypes; ctypes.CDLL(None).prctl(4, 0)\nfor _ in range(5000000): pass"
    said = nobody("record", "--", "/usr/bin/python3", "-c", script).stderr
    assert "frames of a language are missing in" in said
    assert "sonde may not read the process's memory" in sonde("report", "--stdio", "-f").stderr


@both_ways
def test_a_container_has_its_own_tids_and_files(python):
    need_mount_namespace()
    Path("inside").mkdir()
    script = (f"mount -t tmpfs none inside && strip -o inside/python {python} && "
              f"PYTHONHOME={Path(python).parent.parent} exec inside/python {KNOWN} "
              "methods threads c_threads forked")
    assert_known_stacks(python, *record("unshare", "--mount", "--pid", "--fork", "--mount-proc",
                                        "sh", "-c", script))


@both_ways
def test_a_program_that_embeds_the_shared_library(python):
    home = Path(python).parent.parent
    folder = run(python, "-c", "import sysconfig; print(sysconfig.get_config_var('LIBDIR'))").stdout
    Path("host.c").write_text("int Py_BytesMain(int, char **);\n"
                              "int main(int n, char **words) { return Py_BytesMain(n, words); }")
    run(need("gcc"), "host.c", "-o", "host", f"-L{folder.strip()}", f"-Wl,-rpath,{folder.strip()}",
        f"-lpython3.{minor_of(python)}")
    assert_known_stacks(python, *record("env", f"PYTHONHOME={home}", "./host", KNOWN, "methods",
                                        "callback", "threads"))


@both_ways
def test_a_library_that_is_started_and_loaded_again(python):
    folder = run(python, "-c", "import sysconfig; print(sysconfig.get_config_var('LIBDIR'))").stdout
    library = next(Path(folder.strip()).glob(f"libpython3.{minor_of(python)}*.so"))
    _, rows = record("env", f"PYTHONHOME={Path(python).parent.parent}",
                     compile_program("languages/reloader.c"), library)
    for turn in range(6):
        samples_in(f"f{turn}", rows)


@both_ways
def test_code_that_looks_like_the_one_before_it_has_its_own_names(python):
    _, rows = record(python, RESTLESS, "lookalikes")
    for letter in "abcdef":
        own = samples_in(f"{letter}_request_for_the_user", rows)
        assert {frames_of(row)[0][1] for row in own} == {f"/srv/{letter}/templates/index.html"}


@both_ways
def test_an_exec_at_the_same_addresses_has_its_own_names(python):
    script = ("import os, sys\ndef {0}():\n for _ in range(3000000): pass\n{0}()\n"
              "if sys.argv[0] < 'g': os.execv(sys.executable, [sys.executable, 'gamma.py'])")
    for name in "alpha", "gamma":
        Path(f"{name}.py").write_text(script.format(name))
    _, rows = record(need("setarch"), "-R", python, "alpha.py")
    assert samples_in("alpha", rows) and samples_in("gamma", rows)


@both_ways
def test_frames_go_on_after_the_main_thread_has_ended(python):
    _, rows = record(python, RESTLESS, "orphaned")
    assert len(samples_in("calls", rows)) > 0.5 * sum(row["tid"] != row["pid"] for row in rows)


@both_ways
def test_a_function_without_a_name_keeps_its_frame(python):
    if minor_of(python) < 11:
        pytest.skip("it is named after its place in the module")
    samples_in("(anonymous)", record(python, RESTLESS, "nameless")[1])


@both_ways
def test_damaged_frames_are_gaps(python):
    layout = layout_of(python)[0]
    _, rows = record(python, RESTLESS, "damaged", layout["frame_previous"], layout["code_name"])
    reasons = Counter(reason for sample in rows for reason in gaps_of(sample))
    assert reasons["the stack was deeper than sonde reads"] >= 5, reasons
    assert reasons["a frame could not be read"] >= 5, reasons


@both_ways
def test_a_running_program_is_attached_to(python):
    script = "def serve():\n print(flush=True)\n while True: pass\nserve()"
    with started(python, "-c", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with recorder(*support.RECORD_FLAGS, "-p", process.pid, "--", "sleep", "0.5") as sampler:
            assert sampler.wait() == 0
    assert {tuple(frames_of(sample)) for sample in samples_in("serve", samples())} \
        == {(("serve", "<string>", 3), ("<module>", "<string>", 4))}


@both_ways
def test_nearly_all_samples_of_short_calls_have_their_frames(python):
    _, rows = record(python, RESTLESS, "calls")
    times = [sample["time_ns"] for sample in samples_in("calls", rows)]
    rows = [sample for sample in rows if min(times) <= sample["time_ns"] <= max(times)]
    lacking = [sample for sample in rows if names_of(sample)[-2:] != ["calls", "<module>"]]
    assert len(lacking) <= len(rows) * (0.1 if support.RECORD_FLAGS else 0.01)
    assert all(gaps_of(sample) or sample["stack_end"] != "root" for sample in lacking)


@both_ways
def test_a_loop_that_begins_or_ends_shifts_no_frame(python):
    """Many of these samples find the innermost loop with its frame not linked, or half so."""
    sonde("record", "-e", "cpu-clock:u", "-F", "4000", "--", python, RESTLESS, "calls")
    order = ["leaf", "by_map", "by_sort", "calls", "<module>"]
    callers = {"builtin_sum": "by_map", "builtin_sorted": "by_sort", "min_max": "calls"}
    for sample in samples_in("by_sort", samples("--no-inline", "--native-frames")):
        names, stack = names_of(sample), symbols_of(sample)
        assert names == order[-len(names):] and not gaps_of(sample)
        # Each has a loop of its own, which follows it.
        assert all(stack[stack.index(name) + 1].startswith("_PyEval_EvalFrameDefault")
                   or not stack[stack.index(name) + 1] for name in names[:-2]), stack
        for builtin in callers.keys() & stack:
            assert next(name for name in stack[stack.index(builtin):] if name in order) \
                == callers[builtin], stack


def test_the_handlers_of_a_tail_calling_interpreter_give_way_too():
    """No such build is at hand, so a function that the loop calls gets a handler's name."""
    python = installed("python3.14", "python")
    script = "def work():\n for _ in range(30): 7 ** 30000\nwork()"

    def callees_of_work(program):
        _, rows = record("env", f"PYTHONHOME={python.parent.parent}", program, "-c", script)
        return Counter(stack[stack.index("work") - 1]
                       for stack in map(symbols_of, samples_in("work", rows)))

    (callee, _), = callees_of_work(python).most_common(1)
    run(need("objcopy"), "--strip-debug", "--remove-section=.note.gnu.build-id",
        f"--redefine-sym={callee}=_TAIL_CALL_POWER", python, "renamed")
    assert not {callee, "_TAIL_CALL_POWER"} & set(callees_of_work("./renamed"))


@both_ways
def test_frames_beyond_a_greenlet_s_start_are_a_gap():
    if run("/usr/bin/python3", "-c", "import greenlet", status=None).returncode:
        lack("python3-greenlet")
    _, rows = record("/usr/bin/python3", RESTLESS, "green")
    for sample in samples_in("by_sort", rows):
        assert names_of(sample)[-2:] == ["by_sort", "calls"]
        assert gaps_of(sample) or sample["stack_end"] != "root"


@both_ways
def test_code_that_is_freed_at_once_keeps_its_own_names(python):
    _, rows = record(python, RESTLESS, "fleeting")
    seen = Counter(tuple(frame[:2] for frame in frames_of(sample)[:3])
                   for sample in samples_in("fleeting", rows)
                   if names_of(sample)[0].startswith("made"))
    assert set(seen) == {((f"made_{kind}", f"<made {kind}>"), ("<module>", f"<made {kind}>"),
                          (f"run_{kind}", str(RESTLESS))) for kind in range(3)}


@both_ways
def test_a_stack_deeper_than_a_copy_keeps_its_frames(python):
    _, rows = record(python, RESTLESS, "through_c")
    whole = [sample for sample in samples_in("by_qsort", rows) if not gaps_of(sample)]
    assert len(whole) >= 50
    for sample in whole:
        assert names_of(sample).count("descend") == 241
        # Also while the loop that is to run compare() has no frame yet, or no more.
        stack = symbols_of(sample)
        places = [place for place, name in enumerate(stack) if name.startswith(("qsort", "msort"))]
        assert all(place < stack.index("by_qsort") for place in places), stack[:30]
        assert "compare" not in stack or stack.index("compare") < min(places), stack[:30]


@both_ways
def test_a_stack_deeper_than_is_read_says_so(python):
    _, rows = record(python, RESTLESS, "abyss")
    for sample in samples_in("calls", rows):
        assert "<module>" not in names_of(sample) and gaps_of(sample)


@both_ways
def test_a_thread_without_the_gil_has_its_own_frames(python):
    _, rows = record(python, RESTLESS, "without_gil")
    hashing = {sample["tid"] for sample in samples_in("digest", rows)}
    calling = {sample["tid"] for sample in samples_in("calls", rows)}
    assert len(hashing) == len(calling) == 1 and hashing != calling


@both_ways
def test_a_subinterpreter_s_frames_come_before_its_caller_s(python):
    if run(python, "-c", "import _testcapi", status=None).returncode:
        pytest.skip("this Python has no _testcapi")
    _, rows = record(python, RESTLESS, "subinterpreter")
    for sample in samples_in("guest", rows):
        assert names_of(sample) == ["guest", "<module>", "subinterpreter", "<module>"] \
            or (names_of(sample) == ["guest", "<module>"] and gaps_of(sample))


@both_ways
def test_free_threads_have_the_lines_of_their_own_bytecode():
    python = installed("python3.14t", "python")
    output, rows = record(python, KNOWN, *CASES)
    assert_known_stacks(python, output, rows)
    lines = {frames_of(sample)[0][2] for sample in samples_in("spin", rows)
             if sample["tid"] != sample["pid"] and names_of(sample)[0] == "spin"}
    assert KNOWN.read_text().splitlines().index("        for _ in range(2000):") + 1 in lines


@both_ways
@pytest.mark.parametrize("option", ["perf", "perf_jit"])
def test_perf_s_trampolines_are_passed_and_not_shown(python, option):
    if minor_of(python) < (12 if option == "perf" else 13):
        pytest.skip(f"this Python has no -X {option}")
    output, rows = record(python, "-X", option, KNOWN, "sort_key", "callback", "recursion")
    for pid in {sample["pid"] for sample in rows}:
        for name in f"/tmp/perf-{pid}.map", f"/tmp/jit-{pid}.dump":
            Path(name).unlink(missing_ok=True)
    assert_known_stacks(python, output, rows)
    for sample in samples_in("spin", rows):
        stack = symbols_of(sample)
        assert not any(name.startswith("py::") for name in stack[stack.index("spin"):])
    for function in "sort_key", "callback", "recursion":
        ends = Counter(sample["stack_end"] for sample in samples_in(function, rows))
        assert ends["root"] >= 0.9 * ends.total() or (function == "recursion"
                                                      and support.RECORD_FLAGS), ends
