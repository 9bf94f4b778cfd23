"""Every view and export has the same shares: those of the period, on all kinds of core."""

import random
import re

import pytest
from sketch import Sketch
from sketch_events import (EXCLUDE_KERNEL, RAW, EventSketch, generic, hybrid_recording,
                           unsampled_recording)
from support import folded, samples, shared, sonde
from views import VIEWS, of_folded, of_page, of_report


def uneven_recording():
    sketch = Sketch().start().hit("main;burst", 6, period=37_000).hit("main", 2, period=3000)
    return sketch.hit("main;steady", 52, period=1000).hit("main;rare", 40, period=500).save()


RECORDINGS = [(uneven_recording, {"burst": 74, "steady": 17.33, "rare": 6.67, "main": 2}),
              (hybrid_recording, {"small": 10, "big": 60, "both": 30}),
              (unsampled_recording, {"steady": 45, "main": 15, "[unsampled]": 40})]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("recording, truth", RECORDINGS)
def test_each_view_has_the_true_shares(view, recording, truth):
    assert view(*recording()) == pytest.approx(truth, abs=1 if view is of_folded else 0.01)


@pytest.mark.parametrize("recording, truth", RECORDINGS)
def test_the_page_has_the_true_shares(browser, recording, truth):
    assert of_page(browser, *recording()) == pytest.approx(truth, abs=0.01)


def test_folded_counts_are_samples_of_the_mean_period_or_plain_sums():
    arguments, burst = uneven_recording(), "app;main_[j];burst_[j]"
    for flags, count, total in [([], 74, 100), (["--weight", "samples"], 6, 100),
                                (["--weight", "period"], 222_000, 300_000)]:
        stacks = folded(*flags, *arguments)
        assert (stacks[burst], sum(stacks.values())) == (count, total)
    assert folded("--symbols", "rare", *arguments) == {"app;main_[j];rare_[j]": 40}


def test_a_few_light_stacks_each_get_a_count():
    sketch = Sketch().start().hit("a", 300, period=10**6).hit("z", 97, period=10**6)
    stacks = folded(*sketch.hit("b", period=1).hit("c", period=1).hit("d", period=1).save())
    assert list(stacks.values()) == [300, 1, 1, 1, 97]


def test_many_light_stacks_do_not_take_the_share_of_the_heavy_ones():
    sketch, chance, light = Sketch().start().hit("burst", 12, period=10**5), random.Random(1), 0
    for i in range(188):
        period = chance.randrange(4000)
        light += period * (i % 2)
        sketch.hit(f"{'odd' if i % 2 else 'even'};f{i}", period=period)
    arguments = sketch.save()
    whole = sum(row["period"] for row in samples(*arguments))
    stacks = folded(*arguments)
    assert (len(stacks), sum(stacks.values())) == (189, 200)
    assert abs(stacks["app;burst_[j]"] - 200 * 12e5 / whole) < 1
    assert abs(sum(n for stack, n in stacks.items() if ";odd" in stack) - 200 * light / whole) < 1


def tables(*arguments):
    return re.findall(r"# Samples: (\d+) +of event '(.*)'", sonde("report", *arguments).stdout)


@pytest.mark.parametrize("first, second, whole", [
    (generic("cpu_atom/cycles/P", 10), generic("cpu_core/cycles/P", 4), "cycles:P"),
    (generic("cpu_core/cycles:ppp/", 4), generic("cpu_atom/cycles:pp/", 7), "cycles:ppp"),
    (("armv8_cortex_a55/cycles/u", 8, 0x11), ("armv8_cortex_a76/cycles/u", 9, 0x11), "cycles:u"),
    (("armv8_pmuv3_0/inst_retired,period=7/", 8, 8), ("armv8_pmuv3_1/inst_retired/", 9, 8),
     "inst_retired"),
    (("apple_icestorm_pmu/cycles/", 8, 2), ("apple_firestorm_pmu/cycles/", 9, 2), "cycles"),
    (("cpu_core/event=0x3c/", RAW, 0x3c), ("cpu_atom/event=0x3c/", 10, 0x3c), "cpu/event=0x3c/"),
    (generic("mine", 4), generic("mine", 10), "mine"),
    (generic("cpu_core/cycles/", 4), generic("cpu_atom/instructions/", 10, 1), None),
    (generic("cpu_core/cycles/", 4), generic("cpu_atom/cycles/u", 10, 0, EXCLUDE_KERNEL), None),
    (generic("cpu_core/cycles/", 4), generic("cpu_core/cycles/p", 4), None),
    (("ibs_op//", 8, 0), ("ibs_fetch//", 9, 0), None),
])
def test_which_events_are_one(first, second, whole):
    assert tables(*hybrid_recording([first, second])) \
        == ([("100", whole)] if whole else [("40", first[0]), ("60", second[0])])


def test_groups_pair_up_and_machines_add_up():
    sketch = EventSketch(*(generic(f"{pmu}/{name}/", type, config)
                           for pmu, type in [("cpu_core", 4), ("cpu_atom", 10)]
                           for config, name in enumerate(["cycles", "instructions"]))).start()
    for event in range(4):
        sketch.hit("main", 2**event, event=event)
    arguments = sketch.save("hybrid.data")
    assert tables(*arguments) == [("5", "cycles"), ("10", "instructions")]
    EventSketch(generic("cycles", 0)).start().hit("main", 20).save("plain.data")
    assert tables(*arguments, "plain.data") == [("25", "cycles"), ("10", "instructions")]


def test_the_kinds_of_core_can_still_be_told_apart():
    arguments = hybrid_recording()
    assert sonde("export", "--format", "folded", *arguments).stderr == ""
    assert of_folded("-e", "cycles", *arguments) == pytest.approx(of_report(*arguments))
    assert of_folded("-e", "cpu_atom/cycles/", *arguments) == {"small": 50, "both": 50}
    assert folded("--sort", "event", *arguments)["cpu_core/cycles/;main_[j];both_[j]"] == 20
    assert re.findall(r"([\d.]+)% +(cpu_\w+)", sonde("report", "--no-children", "--sort", "event",
                                                     *arguments).stdout) \
        == [("80.00", "cpu_core"), ("20.00", "cpu_atom")]
    assert sonde("script", *arguments).stdout.count(" cpu_atom/cycles/: ") == 40


def test_perfs_own_hybrid_recordings():
    assert tables(shared("corpus/quipper/rec/perf.data.hybrid_topology")) == [("7", "cycles:ppp")]
    assert tables(shared("corpus/perfparser/rec/cpp-inlining.perf.data")) == [("539", "cycles:Pu")]
