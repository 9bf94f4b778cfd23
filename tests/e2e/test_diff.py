"""`sonde diff`, on recordings whose counts are known."""

import csv
import io
import json
import math
import random
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sketch import Sketch
from support import shared, sonde


def pair(old, new):
    """Each side is {stack: count or (count, period)}, and has its own addresses."""
    for pid, (name, stacks) in enumerate([("old.data", old), ("new.data", new)], 7):
        sketch = Sketch().start(pid=pid)
        for stack, weight in stacks.items():
            sketch.hit(stack, *(weight if isinstance(weight, tuple) else [weight]), pid=pid)
        sketch.save(name)
    return ["--symfs", "root", "old.data", "new.data"]


def rows(*arguments):
    lines = sonde("diff", "--format", "jsonl", *arguments).stdout.splitlines()
    return {row["symbol"]: row for row in map(json.loads, lines)}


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
    sonde("diff", "--fail-above", "1", *pair({"f": 3, "g": 7}, {"f": 6, "g": 4}))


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
