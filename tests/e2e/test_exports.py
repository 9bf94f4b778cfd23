"""`sonde export` to svg, pprof, firefox and perfetto. tests/consumers has more real readers."""

import gzip
import json
import re
import resource
from collections import Counter
from pathlib import Path

import pytest
from exports import (HOSTILE, PerfettoTrace, export, firefox_stacks, inlined_recording,
                     lossy_recording, plain_stacks, read_firefox, real_recording,
                     reclaim_recording, sleeping_recording, svg_frames)
from perfdata_files import IP, LOST_SAMPLES, PERIOD, SAMPLE, TID, Builder
from sketch import Sketch
from support import folded, need, peak_kb, run, sonde

FORMATS = ["folded", "svg", "pprof", "firefox", "perfetto"]
LOSS = "5 records were lost"


def pprof(mode, *arguments, flags=()):
    return run(need("go"), "tool", "pprof", mode, *flags, export("pprof", *arguments)).stdout


def pprof_stacks(*arguments):
    stacks = Counter()
    for trace in re.split(r"-+\+-+\n", pprof("-traces", *arguments))[1:-1]:
        count, frames = re.search(r"^ +(\d+)   (.*)", trace, re.M | re.S).groups()
        names = [line.strip().removesuffix(" (inline)") for line in frames.splitlines()]
        stacks[tuple(reversed(names))] += int(count)
    return stacks


@pytest.mark.parametrize("recording", [real_recording, lossy_recording])
def test_every_format_holds_the_same_stacks(recording):
    arguments = recording()
    expected = plain_stacks(*arguments)
    if recording is real_recording:
        assert any(stack[0] == "[cut]" for stack in expected)
    else:
        assert expected == {("main", "parse"): 3, ("main", HOSTILE): 4, ("main",): 1}
    counted = ["--weight", "samples", *arguments]
    assert pprof_stacks(*counted) == expected

    profile = read_firefox(*counted)
    assert sum((firefox_stacks(profile, thread) for thread in profile["threads"]),
               Counter()) == expected

    trace = PerfettoTrace(export("perfetto", *arguments))
    assert Counter(sample["stack"] for sample in trace.samples) == expected

    drawn, inclusive = Counter(), Counter()
    for path, figures in svg_frames(export("svg", *counted)).items():
        drawn[path[2:]] += int(figures.split()[0]) * (len(path) > 1)
    for stack, count in expected.items():
        inclusive.update({stack[:depth]: count for depth in range(len(stack) + 1)})
    assert drawn == inclusive


def test_lines_inlined_calls_and_build_ids():
    arguments, offset = inlined_recording()
    raw = pprof("-raw", *arguments)
    assert re.search(r"inner_inl \S*inlined.c:6 .*\n +outer_inl \S*inlined.c:11 .*\n"
                     r" +host \S*inlined.c:17 ", raw), raw
    assert re.search(r"\n1: \S+ /inlined 0123456789abcdef \[FN\]\[FL\]\[LN\]\[IN\]", raw)
    assert "samples/count cpu/nanoseconds[dflt]" in raw

    profile = read_firefox(*arguments)
    frames = profile["shared"]["frameTable"]
    assert (frames["line"][-3:], frames["inlineDepth"][-3:]) == ([17, 11, 6], [0, 1, 2])
    assert frames["address"][-1] == offset
    assert [(library["codeId"], library["breakpadId"]) for library in profile["libs"]] \
        == [("0123456789abcdef", "67452301AB89EFCD" + "0" * 17)]

    [sample] = PerfettoTrace(export("perfetto", *arguments)).samples
    assert (sample["path"], sample["build_id"]) == ("/inlined", "0123456789abcdef")


def test_pprof_has_labels_periods_and_the_quality_note():
    arguments = lossy_recording("a.data", "web1") + lossy_recording("b.data", "web2")[2:]
    top = pprof("-top", "--weight", "period", *arguments,
                flags=["-tagfocus=host=web2", "-tagignore=tid=7"])
    assert "10 records were lost" in top and "Type: cpu" in top
    assert "accounting for 80ns, 33.33% of 240ns total" in top


def test_firefox_has_threads_times_weights_and_gaps():
    profile = read_firefox("--weight", "period", *lossy_recording())
    main, other, gaps = profile["threads"]
    assert [(thread["name"], thread["pid"], thread["tid"], thread["isMainThread"])
            for thread in (main, other)] \
        == [("app", "7", "7", True), ("</script><b>", "7", "8", False)]
    assert main["samples"]["time"] == [0, 0.001, 0.002, 0.008]
    assert other["samples"]["weight"] == [20e-6] * 4
    assert gaps["markers"]["startTime"] == [0.003]
    assert gaps["markers"]["data"] == [{"type": "Gap", "text": "lost_records: 5 records"}]
    assert LOSS in profile["meta"]["extra"][0]["entries"][0]["value"]


def test_perfetto_has_times_counts_and_gaps():
    trace = PerfettoTrace(export("perfetto", *lossy_recording()))
    first, last = trace.samples[0], trace.samples[-1]
    assert (first["time"], first["event"], first["thread"]) == (1_000_004_000, "cpu-clock", "app")
    assert (last["time"], last["count"]) == (1_000_012_000, [10])
    gap, warning = trace.marks
    assert gap == (1_000_007_000, "Gaps and warnings", "instant", "lost_records",
                   {"text": "lost_records: 5 records"})
    assert LOSS in warning[-1]["text"]


def test_perfetto_has_reclaim_spans_and_other_tracepoints():
    assert sorted(PerfettoTrace(export("perfetto", reclaim_recording())).marks) == [
        (1000, "app/direct", "begin", "direct", {"order": 2, "nr_reclaimed": 32}),
        (1200, "app", "instant", "demo:tick", {"text": "count=42"}),
        (1500, "app/direct", "end", "", {}),
        (2000, "app/direct", "instant", "direct (no_end)", {"order": 0})]


def test_machines_stay_apart_though_their_ids_are_equal():
    arguments = lossy_recording("a.data", "web1") + lossy_recording("b.data", "web2")[2:]
    assert folded("--sort", "host", *arguments)["web2;main_[j];parse_[j]"] == 2
    assert folded(*arguments)["app;main_[j];parse_[j]"] == 4
    threads = read_firefox(*arguments)["threads"]
    assert len({thread["tid"] for thread in threads}) == len(threads) == 6
    assert len({(thread["pid"], thread["processName"]) for thread in threads}) \
        == len({thread["pid"] for thread in threads}) == 4
    samples = PerfettoTrace(export("perfetto", *arguments)).samples
    assert Counter(sample["process"] for sample in samples) == {"web1: app": 8, "web2: app": 8}


def test_different_events_are_never_added_up():
    arguments = [*lossy_recording(), reclaim_recording()]
    result = sonde("export", "--format", "folded", *arguments)
    assert result.stdout == sonde("export", "--format", "folded", *arguments[:-1]).stdout
    assert re.search("only cpu-clock; --event can choose .*demo:tick", result.stderr)
    assert "can choose" in export("svg", *arguments).read_text()
    assert folded("--event", "tick", *arguments) == {"app": 1}
    assert sum(folded("-e", "cpu-clock", *arguments).values()) == 8
    assert "accounting for 8, 100% of 8 total" \
        in pprof("-top", *arguments, flags=["-sample_index=cpu-clock_samples"])
    names = [thread["name"] for thread in read_firefox(*arguments)["threads"]]
    assert {"app (demo:tick)", "app (cpu-clock)"} < set(names)
    assert [thread["name"] for thread in read_firefox("-e", "tick", *arguments)["threads"]] \
        == ["app", "Gaps"]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_with_odd_input(format):
    arguments = real_recording()
    assert export(format, "--comms", "nobody", *arguments).stat().st_size or format == "folded"
    result = sonde("export", "--format", format, "-o", "out", "-e", "cycles", *arguments, status=1)
    assert "no event 'cycles'; it has samples of cpu-clock" in result.stderr
    assert "No space" in sonde("export", "--format", format, "-o", "/dev/full", *arguments,
                               status=1).stderr
    content = export(format, *Sketch().start("a\udcff\n").hit("main").save()).read_bytes()
    assert b"xff" in (gzip.decompress(content) if format == "pprof" else content)


def test_a_closing_total_of_losses_is_at_no_moment():
    sketch = Sketch().start().hit("main", 3)
    sketch.add(LOST_SAMPLES, sketch.pack("QIIQ", 5, 0, 0, 0))
    arguments = sketch.save()
    profile = read_firefox(*arguments)
    assert [thread["name"] for thread in profile["threads"]] == ["app"]
    assert "5 samples were lost" in str(profile["meta"]["extra"])
    [(_, _, _, name, notes)] = PerfettoTrace(export("perfetto", *arguments)).marks
    assert name == "warning" and "5 samples were lost" in notes["text"]


def test_narrow_frames_do_not_look_like_their_callers_own_time():
    sketch = Sketch().start().hit("main;wide", period=997_000)
    for i in range(100):
        sketch.hit(f"main;f{i};leaf", period=30)
    frames = svg_frames(export("svg", *sketch.save()))
    assert {path[3:]: figures for path, figures in frames.items() if path[3:]} \
        == {("wide",): "997000 ns, 99.70%, JIT", ("[100 narrow frames]",): "3000 ns, 0.30%"}


def test_samples_without_times_are_said_to_be_so():
    builder = Builder(fields=IP | TID | PERIOD, flags=0)
    for _ in range(3):
        builder.add(SAMPLE, builder.pack("QIIQ", 0x1000, 7, 7, 10))
    Path("perf.data").write_bytes(builder.file())
    assert "3 samples have no time" in str(read_firefox()["meta"]["extra"])


def test_waits_weigh_as_long_as_they_last():
    waits = sleeping_recording()
    assert re.search(rf"^ *{sum(waits)}ns .* \[off-cpu\]$", pprof("-top", flags=["-unit=ns"]), re.M)
    assert sum(int(figures.split()[0]) for path, figures in svg_frames(export("svg")).items()
               if path[-1] == "[off-cpu]") > 0.99 * sum(waits)
    assert (max(waits) / 1e6, 0) in [
        pair for thread in read_firefox()["threads"] if thread["samples"]["length"]
        for pair in zip(thread["samples"]["weight"], thread["samples"]["threadCPUDelta"])]
    marks = PerfettoTrace(export("perfetto")).marks
    assert [end[0] - begin[0] for begin, end in zip(marks, marks[1:])
            if begin[2:4] == ("begin", "[off-cpu]")] == waits


def test_samples_wait_in_a_file_or_else_in_memory():
    sketch, periods = Sketch().start(), [number**3 for number in range(1, 60_001)]
    for number, period in enumerate(periods):
        sketch.hit("main;leaf", period=period, tid=7 + number % 2)
    arguments, firefox = sketch.save(), ["export", "--format", "firefox"]
    text = sonde(*firefox, *arguments).stdout
    weights = [thread["samples"]["weight"] for thread in json.loads(text)["threads"]]
    assert weights == [pytest.approx([ns / 1e6 for ns in periods[i::2]]) for i in (0, 1)]
    assert text == sonde(*firefox, *arguments, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (50_000, 50_000))).stdout
    # In memory, the samples of these would take 11 MB.
    arguments += ["perf.data"] * 19
    plain = peak_kb("report", "--stdio", *arguments)
    assert peak_kb(*firefox, "-o", "/dev/null", *arguments) < plain + 5000
    assert peak_kb("report", "--html", "/dev/null", *arguments) < plain + 5000


def test_a_process_named_like_a_cut_is_no_cut():
    page = sonde("report", "--html", "-", *Sketch().start("[cut]").hit("main").save()).stdout
    assert '["[cut]", "", 3]' in page  # the style of a label
