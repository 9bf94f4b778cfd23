"""`sonde diff`, on recordings whose counts are known."""

import csv
import io
import math
import random
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sketch import Sketch
from support import jsonl, need, need_perf_events, shared, sonde


def pair(old, new):
    """Each side is {stack: count or (count, period)}, and has its own addresses."""
    for pid, (name, stacks) in enumerate([("old.data", old), ("new.data", new)], 7):
        sketch = Sketch().start(pid=pid)
        for stack, weight in stacks.items():
            sketch.hit(stack, *(weight if isinstance(weight, tuple) else [weight]), pid=pid)
        sketch.save(name)
    return ["--symfs", "root", "old.data", "new.data"]


def rows(*arguments):
    return {row["symbol"]: row for row in jsonl(*arguments, command="diff")}


@pytest.fixture
def regression():
    return pair({"main;a;hash.isra.0": 200, "main;idle": 700, "main;same": 95, "main;gone": 5},
                {"main;same": 105, "main;idle": 495, "main;a;hash.constprop.3": 400})


def test_changes_are_matched_by_name_and_noise_is_marked(regression):
    found = rows(*regression)
    assert list(found)[:3] == ["idle", "hash", "a"]
    assert (found["hash"]["self_change"], found["hash"]["self_noise"]) == (20, False)
    assert (found["a"]["self_change"], found["a"]["children_change"]) == (0, 20)
    assert (found["same"]["self_change"], found["same"]["self_noise"]) == (1, True)
    assert found["gone"]["new_self_samples"] == 0
    text = sonde("diff", *regression).stdout
    assert "20.00%   40.00%   +20.00  " in text and "9.50%   10.50%    +1.00~" in text
    table = csv.DictReader(io.StringIO(sonde("diff", "--format", "csv", *regression).stdout))
    assert [row["symbol"] for row in table] == list(found)


@pytest.mark.parametrize("old, new", [((30, 400), (55, 400)), ((10, 200), (150, 1500))])
def test_the_p_value_is_near_that_of_fishers_exact_test(old, new):
    hits, total = old[0] + new[0], old[1] + new[1]
    tail = sum(math.comb(old[1], k) * math.comb(new[1], hits - k) for k in range(old[0] + 1))
    found = rows(*pair(*({"f": count, "g": of - count} for count, of in (old, new))))
    assert found["f"]["self_p_value"] == pytest.approx(2 * tail / math.comb(total, hits), rel=0.1)


def test_two_draws_of_one_profile_are_all_noise():
    chance = random.Random(1)
    names = [f"main;f{i}" for i in range(300)]
    found = rows(*pair(*(Counter(chance.choices(names, k=count)) for count in (6000, 12000))))
    assert any(row["self_p_value"] < 0.05 for row in found.values())
    assert all(row["self_noise"] and row["children_noise"] for row in found.values())


def test_one_heavy_sample_is_no_evidence():
    found = rows(*pair({"f": 1000}, {"f": 1000, "g": (1, 10000)}))
    assert found["g"]["self_change"] == 50 and found["g"]["self_noise"]


@pytest.mark.parametrize("threshold, status", [("0", 1), ("19.9%", 1), ("20.1", 0)])
def test_fail_above_is_in_points_of_the_total(regression, threshold, status):
    errors = sonde("diff", "--fail-above", threshold, *regression, status=status).stderr
    assert ("hash grew from 20.00% to 40.00%" in errors) == bool(status)


def test_fail_above_passes_a_large_growth_within_noise():
    files = pair({"f": 90, "g": 210}, {"f": 108, "g": 192})
    assert "10.5 points or more unseen" in sonde("diff", "--fail-above", "1", *files).stderr
    assert not sonde("diff", "--fail-above", "11", *files).stderr


@pytest.mark.parametrize("flags", [[], ["--absolute"]])
@pytest.mark.parametrize("old, new, poorer", [(500, 2, "new"), (20, 5000, "old"), (31, 30, "new")])
def test_too_few_samples_do_not_pass_the_gate(old, new, poorer, flags):
    files = pair({"f": old}, {"f": new})
    errors = sonde("diff", *flags, "--fail-above", "5", *files, status=1).stderr
    assert f"{poorer}.data has too few samples" in errors
    assert not sonde("diff", *flags, *files).stderr


def test_a_few_heavy_samples_among_many_light_ones_are_too_few():
    files = pair({"f": 1000}, {"f": (1000, 1), "main;f": (3, 100000)})
    assert "unequal weight" in sonde("diff", "--fail-above", "5", *files, status=1).stderr


def test_periods_that_vary_within_one_stack_count_as_they_are():
    arguments = pair({"f": 1000, "g": 1000}, {})
    Sketch().start(pid=8).hit("f", 1000, pid=8).hit("g", 1000, pid=8).hit(
        "g", 1, 10000, pid=8).save("new.data")
    found = rows(*arguments)["g"]
    assert found["self_change"] > 16 and found["self_noise"]


def test_a_change_of_rate_in_mid_run_is_no_change():
    arguments = pair({"f": (1000, 100), "g": (1000, 100)}, {})
    Sketch().start(pid=8).hit("f", 1000, 100, pid=8).hit("g", 10000, 10, pid=8).save("new.data")
    assert not sonde("diff", "--absolute", "--fail-above", "5", *arguments).stderr


def test_one_long_sleep_is_exact():
    need_perf_events()
    for name, seconds in [("old.data", 0.005), ("new.data", 0.5)]:
        sonde("record", "--off-cpu", "-o", name, "sleep", seconds)
    arguments = ["--absolute", "old.data", "new.data"]
    found = rows(*arguments)["[off-cpu]"]
    assert found["self_change"] > 50 and not found["self_noise"]
    assert "grew" in sonde("diff", "--fail-above", "50", *arguments, status=1).stderr


def test_callers_that_cut_stacks_hide_have_not_changed():
    deep = ";".join(["walk"] * 127)  # as much as the kernel walks
    files = pair({deep: 500, "main;walk": 100, "main;a;f": 400},
                 {"main;walk": 600, "main;a;f": 200, "main;b;g": 200})
    found = rows(*files)
    assert found["main"]["children_change"] == 50 and found["main"]["children_noise"]
    assert not found["g"]["children_noise"] and not found["a"]["children_noise"]
    assert "cut stacks" in sonde("diff", *files).stdout
    sonde("diff", "--fail-above", "25", *files)


@pytest.mark.parametrize("name, versions", [
    ("JS:f app.js", ["JS:~f /a/app.js:1:11", "JS:^f /a/app.js:1:11", "JS:+f /a/app.js:1:11",
                     "JS:*f /b c/app.js:25:11", "JS:o*'f file:///a/app.js:1:11",
                     "LazyCompile:*f /a/app.js:1", "InterpretedFunction:f /a/app.js:1"]),
    ("JS:of node:fs", ["JS:~of node:fs:9:3", "LazyCompile:of node:fs:9"]),
    ("JS: app.js", ["JS:* /a/app.js:2:84", "JS:^ /a/app.js:2:84", "Eval:~ /a/app.js:1:1"]),
    ("JS:fib-0", ["JS:fib-0-liftoff", "JS:fib-0-turbofan"]),
    ("void A$$Lambda.run()", ["void A$$Lambda$1/0x00007f9884000a08.run()",
                              "void A$$Lambda$27/1831932724.run()",
                              "void A$$Lambda/0x000077f32e400a08.run()"]),
    ("int LambdaForm$MH.invoke()", ["int LambdaForm$MH/0x0000000800c01000.invoke()",
                                    "int LambdaForm$MH+0x0000000800c02400.invoke()"]),
    ("a/B.f()I", ["a/B.f()I_warm", "a/B.f()I_scorching"]),
    ("void [a] B::F()", ["void [a] B::F()[QuickJitted]", "void [a] B::F()[OptimizedTier1]"]),
])
def test_the_versions_of_generated_code_are_one_function(name, versions):
    others = {"JS:*f /a/other.js:1:11": 100, "JS:*g /a/app.js:2:11": 100, "is_hot": 100}
    files = pair({versions[0]: 420, **others},
                 {**{each: 420 // (len(versions) - 1) for each in versions[1:]}, **others})
    found = rows(*files)
    assert set(found) == {name, "JS:f other.js", "JS:g app.js", "is_hot"}
    assert all(row["self_change"] == 0 for row in found.values())


def test_the_built_ins_that_a_tier_calls_are_part_of_it():
    outside = {"Builtins_JSEntry": 100, "JS:^g;Builtins_InterpreterEntryTrampoline": 100}
    files = pair({"JS:^f;Builtins_Next;Builtins_Add": 300, "JS:^f;Builtins_Map;JS:^g": 200,
                  **outside}, {"JS:*f": 300, "JS:*f;JS:*g": 200, **outside})
    found = rows(*files)
    assert set(found) == {"JS:f", "JS:g", "Builtins_JSEntry", "Builtins_InterpreterEntryTrampoline"}
    assert not any(row["self_change"] or row["children_change"] for row in found.values())


@pytest.mark.parametrize("mode, naming", [("auto", []), ("dwarf", ["--perf-basic-prof"])])
def test_a_function_of_node_is_the_same_whichever_compiler_made_it(mode, naming):
    need_perf_events()
    Path("app.js").write_text("""
        function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        while (process.cpuUsage().user < 1500000) fib(22);""")
    for name, flags in [("old.data", ["--no-opt"]), ("new.data", [])]:
        sonde("record", "--call-graph", mode, "-o", name, need("node"), *naming, *flags, "app.js")
    [fib] = [row for name, row in rows("old.data", "new.data").items() if "fib" in name]
    assert min(fib["old_children_percent"], fib["new_children_percent"]) > 30


def test_absolute_tells_a_speed_up_from_a_slowdown():
    faster = pair({"f": 500, "g": 500}, {"f": 100, "g": 500})
    assert "only its share did" in sonde("diff", "--fail-above", "5", *faster, status=1).stderr
    sonde("diff", "--absolute", "--fail-above", "5", *faster)
    slower = pair({"f": 500, "g": 500}, {"f": 1000, "g": 1000})
    sonde("diff", "--fail-above", "5", *slower)
    sonde("diff", "--absolute", "--fail-above", "5", *slower, status=1)


def test_the_flame_graph_tells_noise_from_change(regression):
    sonde("diff", "--svg", "change.svg", *regression)
    titles = {title.text.split()[0]: title.text
              for title in ElementTree.parse("change.svg").iterfind(".//{*}title")}
    assert "20.00% → 40.00%" in titles["hash"] and "noise" not in titles["hash"]
    assert "within noise" in titles["same"] and "gone" in titles


@pytest.mark.parametrize("hits, is_noise", [(1, True), (2, False)])
def test_the_flame_graph_tests_its_narrow_frames_together(hits, is_noise):
    def profile(count):
        return {"main;big": 40000, **{f"main;f{i}": count for i in range(250)}}

    sonde("diff", "--svg", "change.svg", *pair(profile(1), profile(hits)))
    [title] = [title.text for title in ElementTree.parse("change.svg").iterfind(".//{*}title")
               if "narrow frames" in title.text]
    assert ("within noise" in title) == is_noise


def test_a_rebuild_with_another_name_and_other_addresses_matches():
    guest = shared("guest/x86_64")
    found = rows("--symfs", guest / "symfs", guest / "shapes-dwarf.data",
                 guest / "shapes_nofp-dwarf.data")
    assert found["leaf_spin"]["old_self_samples"] and found["leaf_spin"]["new_self_samples"]
    assert all(row["self_noise"] for row in found.values())


def test_what_cannot_be_compared_is_refused(regression):
    Path("empty.data").write_bytes(Sketch().start().file())
    assert "empty.data has no samples" in sonde("diff", "empty.data", "new.data", status=1).stderr
    assert "two files" in sonde("diff", *regression, "new.data", status=2).stderr
    assert "is being read" in sonde("diff", "--svg", "old.data", *regression, status=1).stderr
