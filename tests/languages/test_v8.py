"""JavaScript's frames, held against V8's own stack traces and its own profiler."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pytest
import support
from bpf import both_ways, need_bpf
from javascript_stacks import (
    CASES,
    KNOWN,
    PROMPT,
    TIERS,
    assert_known_calls,
    assert_known_stacks,
    frames_of,
    names_of,
    samples_in,
    symbols_of,
    whole,
)
from recording import started, wait_until
from runtimes import WANTS_ALL
from support import (
    PROGRAMS,
    SONDE,
    compile_program,
    lack,
    need,
    preloading,
    run,
    samples,
    sonde,
    with_perf_events,
)

pytestmark = with_perf_events
RESTLESS = PROGRAMS / "languages" / "restless.js"
TYPESCRIPT = Path("/usr/share/nodejs/typescript/lib/tsc.js")
CLOCK = ("-e", "cpu-clock:u")
slow = pytest.mark.skipif(not WANTS_ALL, reason="it is for make test-runtimes")


def major_of(node):
    return int(run(node, "--version").stdout[1:].split(".")[0])


@pytest.fixture(name="node")
def known_node(node, monkeypatch):
    if major_of(node) not in range(20, 27):
        pytest.skip("sonde does not know this version")
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)  # they take long to parse
    return node


def need_maglev(node):
    if "1" not in run(node, "-p", "process.config.variables.v8_enable_maglev").stdout:
        pytest.skip("this build has no Maglev")


def is_idle(pid):
    """Whether its first thread mostly sleeps."""
    states = []
    for _ in range(10):
        time.sleep(0.005)
        states.append(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0])
    return states.count("S") >= 7


def record(*command, flags=CLOCK, as_user=()):
    """What it printed, and its samples."""
    script = next(i for i, word in enumerate(command) if str(word).endswith(".js"))
    shutil.copy(PROGRAMS / "languages" / "lingering.js", ".")
    with started(*as_user, *command[:script], "-r", "./lingering.js", *command[script:],
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*as_user, "./sonde" if as_user else SONDE, "record", "--no-buildid-cache",
                     *support.RECORD_FLAGS, *flags, "-o", f"{target.pid}.data",
                     "-p", target.pid) as recording:
            wait_until(Path(f"{target.pid}.data").exists, "it records")
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "warm\n"
            wait_until(lambda: is_idle(recording.pid), "it has caught up")
            print(file=target.stdin, flush=True)
            output = "".join(takewhile("done\n".__ne__, target.stdout))
            recording.send_signal(signal.SIGINT)
            assert recording.wait(60) == 0
        target.communicate("\n")
    Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    os.rename(f"{target.pid}.data", "perf.data")
    return output, samples()


@pytest.mark.parametrize("tier", TIERS)
def test_stacks_are_those_of_v8s_own_traces(node, tier):
    if tier == "maglev":
        need_maglev(node)
    output, rows = record(node, *TIERS[tier], KNOWN, *CASES)
    assert_known_stacks(output, rows, at_least=0 if tier in ("deoptimized", "collected") else 0.9)
    inlines = any(frame["inlined"] for row in rows for frame in row["stack"] if "language" in frame)
    assert inlines == (tier not in ("ignition", "sparkplug"))


@pytest.mark.parametrize("tier", [pytest.param("ignition", marks=slow), "sparkplug",
                                  pytest.param("turbofan", marks=slow)])
def test_stacks_are_true_within_calls_and_returns(node, tier, monkeypatch):
    monkeypatch.setenv("ROUNDS", "3")
    assert_known_calls(*record(node, *TIERS[tier], KNOWN, *CASES))


@pytest.mark.usefixtures("nobody")
def test_without_root(node):
    shutil.copy(KNOWN, ".")
    as_nobody = [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    assert_known_stacks(*record(node, KNOWN.name, *CASES, as_user=as_nobody))


@pytest.mark.parametrize("flags", [["--perf-basic-prof", "--interpreted-frames-native-stack"],
                                   ["--perf-prof", "--perf-prof-unwinding-info"]])
def test_no_frame_is_shown_twice_beside_a_jits_own_names(node, flags):
    output, rows = record(node, *flags, KNOWN, "methods", "callback")
    assert_known_stacks(output, rows, ["methods", "callback"], at_least=0.7)
    for sample in whole(samples_in("spin", rows)):
        assert sum("spin" in symbol for symbol in symbols_of(sample)) == 1


@slow
def test_a_stripped_node_in_a_recording_without_its_files(node):
    real = Path(node).resolve()
    [v8] = list(real.parent.parent.glob("lib/libnode.so.*")) or [real]
    run(need("strip"), "-o", v8.name, v8)
    command = [f"./{v8.name}"] if v8 == real else \
        ["env", f"LD_PRELOAD=./{v8.name}", f"LD_LIBRARY_PATH={v8.parent}", node]
    output, _ = record(*command, "--no-sparkplug", KNOWN, *CASES)
    os.remove(v8.name)
    shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
    assert_known_stacks(output, samples())


@pytest.mark.parametrize("tier", ["ignition", "sparkplug"])
def test_the_line_of_a_loop_has_its_time(node, tier):
    _, rows = record(node, *TIERS[tier], KNOWN, "methods", "unicode")
    lines = Counter(frames_of(sample)[0][2] for sample in rows if names_of(sample)[:1] == ["spin"])
    assert lines[26] > 0.85 * lines.total() > 20, lines


@slow
def test_lines_of_optimized_code_are_those_of_the_jitdump(node):
    record(node, *TIERS["turbofan"], "--perf-prof", "--no-turbo-inlining", KNOWN, *CASES[:4])
    pairs = [(ours.get("line"), theirs.get("line")) for row in samples("--native-frames")
             for ours, theirs in zip(row["stack"], row["stack"][1:])
             if "language" in ours and theirs.get("line")
             and re.match(rf"JS:\*'?{re.escape(ours['symbol'])} ", theirs["symbol"])]
    assert len(set(pairs)) > 5
    assert sum(ours == theirs for ours, theirs in pairs) > 0.95 * len(pairs), Counter(pairs)


@slow
def test_a_function_that_may_stand_for_an_inlined_one_is_marked(node):
    """Nearly all the time is burn()'s. Some versions of Maglev have positions that show it."""
    need_maglev(node)
    flags = ["--maglev", "--max-opt=2", *PROMPT]
    rows = samples_in("until", record(node, *flags, RESTLESS, "shares")[1])
    marked = sum("may_hide_inlined" in row["stack"][0] for row in rows)
    assert marked + sum(names_of(row)[0] == "burn" for row in rows) > 0.9 * len(rows)
    is_advised = "--no-maglev-inlining" in sonde("report", "--stdio").stderr
    assert is_advised == (marked > 0.05 * len(rows))

    assert_one_to_three(record(node, *flags, "--no-maglev-inlining", RESTLESS, "shares")[1])
    assert "--no-maglev-inlining" not in sonde("report", "--stdio").stderr


def assert_one_to_three(rows):
    rows = whole(samples_in("burn", rows), 0.98)
    callers = Counter(names_of(sample)[names_of(sample).index("burn") + 1] for sample in rows)
    assert set(callers) == {"light", "heavy"}
    assert callers["heavy"] / len(rows) == pytest.approx(0.75, abs=0.08)


@slow
@both_ways
def test_shares_of_two_callers(node):
    assert_one_to_three(record(node, RESTLESS, "shares")[1])


@both_ways
def test_a_command_is_named_up_to_its_end(node):
    sonde("record", *CLOCK, "--", node, RESTLESS, "shares", 1500)
    assert_one_to_three(samples_in("burn", samples())[-1000:])
    assert [row for row in samples()[-40:] if "burn" in names_of(row)]


def test_names_do_not_wait_for_the_copy_in_the_cache(node):
    library = compile_program("languages/slow_cache.c", "-D_GNU_SOURCE", "-shared", "-fPIC")
    sonde("record", *CLOCK, "--", "env", "-u", "LD_PRELOAD", "sh", "-c", '"$@"; touch ended', "sh",
          node, RESTLESS, "shares", 1500, env=preloading(library))
    assert len(samples_in("burn", samples())) > 500
    assert any(Path(os.environ["XDG_CACHE_HOME"]).glob("sonde/*-*.elf"))


def assert_each_has_its_caller(rows):
    """Of the churning program's functions."""
    stacks = [";".join(symbols_of(row)) for row in rows]
    pairs = [match.groups() for stack in stacks
             if (match := re.search(r"(?:made_(\d+)|\[missing]);by_(\d)", stack))]
    wrong = [(made, by) for made, by in pairs if made and int(made) % 7 != int(by)]
    assert len(pairs) > 5 and not wrong


@pytest.mark.parametrize("flags", [[], pytest.param(["--max-opt=0"], marks=slow),
                                   pytest.param(["--always-sparkplug", *PROMPT], marks=slow)])
def test_a_function_is_not_taken_for_the_one_that_had_its_address(node, flags):
    assert_each_has_its_caller(record(node, "--expose-gc", *flags, RESTLESS, "churn")[1])


@slow
def test_nor_is_it_by_a_recorder_that_is_often_off_the_cpu(node):
    library = compile_program("languages/drowsy.c", "-D_GNU_SOURCE", "-shared", "-fPIC")
    rows = []
    for _ in range(15):
        sonde("record", *CLOCK, "--", "env", "-u", "LD_PRELOAD", node, "--expose-gc", RESTLESS,
              "churn", env=preloading(library))
        rows += samples()
    assert_each_has_its_caller(rows)


@slow
def test_a_closure_is_not_taken_for_the_one_that_has_its_address_now(node):
    _, rows = record(node, "--max-opt=0", "--max-semi-space-size=1", RESTLESS, "closures")
    for side in ("left", "right"):
        for sample in whole(samples_in(f"of_{side}", rows)):
            assert f"of_{side};by_{side}" in ";".join(names_of(sample))
    whole(samples_in("closures", rows))


def test_a_stack_that_is_deeper_than_its_copy_is_whole_and_says_what_it_lacks(node):
    need_bpf()
    _, rows = record(node, "--max-opt=0", RESTLESS, "deep")
    rows = [row for row in samples_in("descend", rows) if names_of(row)[0] == "burn"]
    rooted = [row for row in rows if row["stack_end"] == "root"]
    assert len(rooted) > 0.2 * len(rows)  # the rest came before the tables for their addresses
    depths = set()
    for sample in rooted:
        symbols = [symbol for symbol in symbols_of(sample) if symbol != "[missing]"]
        assert symbols.count("descend") > 300
        assert "they lay beyond the copy of the stack" in str(sample["stack"])
        depths.add(len(symbols) - symbols.index("burn"))
    # Each of the 1,501 calls is there once, by its name or as the interpreter.
    assert 1501 < min(depths) and max(depths) - min(depths) <= 2 and max(depths) < 1560


def test_regular_expressions_and_webassembly_are_called_so(node):
    rows = samples_in("search", record(node, RESTLESS, "regexp")[1])
    assert sum(names_of(row)[:2] == ["[regexp]", "search"] for row in rows) > 0.7 * len(rows)
    rows = samples_in("enter", record(node, RESTLESS, "wasm")[1])
    stacks = Counter(";".join(names_of(row)[:names_of(row).index("enter")]) for row in rows)
    assert min(stacks["[wasm]"], stacks["burn;imported;[wasm]"]) > 0.1 * len(rows), stacks


@slow
def test_a_perf_map_still_names_a_regular_expression(node):
    _, rows = record(node, "--perf-basic-prof", RESTLESS, "regexp")
    rows = samples_in("search", rows)
    assert sum("(?:a|b)*c" in row["stack"][0].get("symbol", "") for row in rows) > 0.7 * len(rows)


@both_ways
def test_a_wait_has_its_line(node):
    _, rows = record(node, RESTLESS, "dozing", flags=["--off-cpu"])
    line = 1 + [("Atomics.wait" in text) for text in RESTLESS.read_text().splitlines()].index(True)
    asleep = sum(row["period"] for row in rows
                 if frames_of(row)[:1] == [("doze", str(RESTLESS), line)])
    assert asleep > 0.3e9


def test_the_recorder_survives_whatever_it_reads(node):
    library = compile_program("languages/java/garble.c", "-D_GNU_SOURCE", "-shared", "-fPIC")
    sonde("record", *CLOCK, "--no-buildid-cache", "--", "env", "-u", "LD_PRELOAD", node, KNOWN,
          *CASES[:-1] * 2, env=preloading(library))
    assert [row for row in samples() if "moved or freed" in str(row["stack"])]


def inclusive_shares(stacks):
    counts = Counter(function for stack in stacks for function in set(stack))
    return {function: count / len(stacks) for function, count in counts.items()}


def stacks_of_cpuprofile(path):
    profile = json.loads(Path(path).read_text())
    stacks = {}
    for node in profile["nodes"]:  # parents come first
        frame, own = node["callFrame"], stacks.setdefault(node["id"], [])
        if frame["url"].endswith(TYPESCRIPT.name) and frame["functionName"]:
            own.append(frame["functionName"])
        stacks.update((child, list(own)) for child in node.get("children", []))
    return [stacks[leaf] for leaf in profile["samples"] if stacks[leaf]]


@slow
def test_shares_in_the_typescript_compiler_are_those_of_v8s_profiler(node):
    if not TYPESCRIPT.exists():
        lack("node-typescript")
    Path("a.ts").write_text("let x: number = 1")
    # V8's profiler does not see what Maglev inlines, and other threads would delay its signals.
    _, rows = record(node, "--no-maglev", "--single-threaded", "--cpu-prof",
                     "--cpu-prof-name=v8.json", "--cpu-prof-interval=500",
                     TYPESCRIPT, "--noEmit", "--lib", "es2020,dom", "a.ts")
    whole(samples_in("executeCommandLine", rows), 0.93)
    # V8's profiler gives the collector no stack.
    rows = [row for row in rows if "CollectGarbage" not in str(row["stack"])]
    ours = inclusive_shares([stack for row in rows if (stack := [
        name for name, file, _ in frames_of(row) if file == str(TYPESCRIPT) and name[0] != "("])])
    theirs = inclusive_shares(stacks_of_cpuprofile("v8.json"))
    apart = {name: abs(ours.get(name, 0) - theirs.get(name, 0)) for name in {*ours, *theirs}}
    print("furthest apart:", Counter(apart).most_common(5))
    assert sum(share > 0.1 for share in theirs.values()) > 30
    assert max(apart.values()) < 0.1, Counter(apart).most_common(5)


@pytest.mark.parametrize("minor, word, why", [(2, 8, "V8 11.2 is unknown"),
                                              (3, 4, "compresses pointers"),
                                              (3, 8, "does not export v8dbg_")])
def test_an_unknown_v8_is_said_to_be_so(minor, word, why):
    run(need("gcc"), "-O2", "-rdynamic", f"-I{PROGRAMS}/cases", "-xc", "-", "-onode", input=f"""
        #include "spin.h"
        int v8dbg_HeapObjectTag = 1, v8dbg_TaggedSize = {word};
        int _ZN2v88internal7Version6major_E = 11, _ZN2v88internal7Version6minor_E = {minor};
        int main(void) {{ SPIN(WORK); }}""")
    assert why in sonde("record", *CLOCK, "./node").stderr
    assert any(frame.get("symbol") == "main" for row in samples() for frame in row["stack"])
