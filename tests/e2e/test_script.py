"""`sonde script` and `export --format folded`: layouts, gaps, the quality note and odd names."""

import csv
import io
from pathlib import Path

import pytest
from sketch import CODE, Sketch
from spans import rows
from support import folded, jsonl, sonde

NAMES = ["a;b", 'say "hi",\\', "größe-线程", "two\nlines", "\x1b[2J", "=cmd()", "abc\udcc3"]


@pytest.fixture
def lossy():
    return Sketch().start().hit("main;f").lose(42).hit("main;g").throttle().save()


def test_text_layout():
    arguments = Sketch().start().hit("main;f").save()
    assert sonde("script", *arguments).stdout == (
        "app     7     1.000003:         10 cpu-clock: \n"
        "\t           10108 f+0x8 ([JIT])\n"
        "\t           10008 main+0x8 ([JIT])\n\n")
    assert sonde("script", "-G", "--ns", "-F", "+pid,-period,-dso", *arguments).stdout == (
        "             app     7/7         1.000003000: cpu-clock:             10108 f+0x8\n")


def test_a_clean_recording_gets_no_note():
    arguments = Sketch().start().hit("main;f").save()
    for command in (["script"], ["report"], ["info"], ["export", "--format", "folded"]):
        assert sonde(*command, "--strict", *arguments).stderr == ""


def test_gaps_stand_in_place(lossy):
    assert [row.get("cause", "sample") for row in jsonl(*lossy)] == [
        "sample", "lost_records", "sample", "throttled"]
    lines = sonde("script", "-G", *lossy).stdout.splitlines()
    assert lines[1].startswith("# gap: lost_records (certain), time 1.000004000, 42 records")
    assert "PERF_RECORD_LOST lost 42" in sonde("script", "--show-lost-events", *lossy).stdout


@pytest.mark.parametrize("command", ["script", "report", "info", "export --format folded"])
def test_every_command_notes_loss_and_strict_gives_3(lossy, command):
    result = sonde(*command.split(), *lossy)
    assert "42 records were lost" in result.stderr and "larger -m" in result.stderr
    assert "throttled" in result.stderr
    assert sonde(*command.split(), "--strict", *lossy, status=3).stdout == result.stdout


def test_a_task_filter_hides_no_gap(lossy):
    assert [row["type"] for row in jsonl("--comms", "nobody", *lossy)] == ["gap", "gap"]


def test_a_missing_file_is_named_and_its_addresses_shown():
    arguments = Sketch().start().map("/gone/libx.so").hit("f", 3).save()
    Path("root/tmp/perf-7.map").unlink()
    result = sonde("export", "--format", "folded", *arguments)
    assert result.stdout == "app;libx.so+0x8 3\n"
    assert "unnamed in 3 of 3 samples: /gone/libx.so" in result.stderr


@pytest.mark.parametrize("count, has_note", [(2, False), (9, True)])
def test_stray_samples_in_a_file_that_is_at_hand_get_no_note(count, has_note):
    sketch = Sketch().start().start(pid=9).map("/stripped", pid=9)
    arguments = sketch.hit("f", 100).hit("f", count, pid=9).save()
    Path("root/tmp/perf-9.map").unlink()
    Path("root/stripped").symlink_to("/bin/true")
    result = sonde("export", "--format", "folded", *arguments)
    assert f"app;stripped+0x8 {count}\n" in result.stdout
    assert bool(result.stderr) == has_note


def test_mappings_follow_fork_overlay_and_exec():
    sketch = Sketch().start().map("/first").fork(7, 9).map("/second", size=0x100)
    sketch.hit("low").hit("high").hit("low", pid=9)
    sketch.start("new", pid=9, is_exec=True).hit("low", pid=9)
    assert [(row["comm"], row["stack"][0].get("dso")) for row in jsonl(*sketch.save())] == [
        ("app", "/second"), ("app", "/first"), ("app", "/first"), ("new", None)]


def test_a_reused_jit_address_is_ambiguous():
    arguments = Sketch().start().hit("one").save()
    with open("root/tmp/perf-7.map", "a") as names:
        names.write(f"{CODE:x} 10 two\n")
    result = sonde("export", "--format", "folded", *arguments)
    assert result.stdout == "app;[ambiguous: one or two]_[j] 1\n"
    assert "ambiguous" in result.stderr


@pytest.fixture
def hostile():
    sketch = Sketch()
    for tid, name in enumerate(NAMES, 7):
        sketch.start(name, tid=tid).hit("main", tid=tid)
    return sketch.save()


def test_names_stay_text(hostile):
    assert [row["comm"] for row in jsonl(*hostile)] == [*NAMES[:-1], "abc\\xc3"]
    stacks = folded(*hostile)
    assert len(stacks) == len(NAMES) and all(stack.count(";") == 1 for stack in stacks)
    for command in ("script", "report", "script --show-task-events", "script --format csv"):
        assert "\x1b" not in sonde(*command.split(), *hostile, text=False).stdout.decode()


@pytest.mark.parametrize("form, separator", [("csv", ","), ("tsv", "\t")])
def test_tables_quote_and_disarm(hostile, form, separator):
    text = sonde("script", "--format", form, *hostile).stdout
    table = list(csv.DictReader(io.StringIO(text), delimiter=separator))
    assert [row["comm"] for row in table] == [*NAMES[:4], "\\x1b[2J", "'=cmd()", "abc\\xc3"]
    assert {(row["cpu"], row["symbol"], row["period"]) for row in table} == {("", "main", "10")}


def test_folded_weights():
    arguments = Sketch().start().hit("main;f", 2, period=7).save()
    assert folded(*arguments) == {"app;main_[j];f_[j]": 2}
    assert folded("--weight", "period", *arguments) == {"app;main_[j];f_[j]": 14}


def test_offsets_are_from_the_copy_that_ran():
    sketch = Sketch().start().hit("first").hit("second")
    arguments = sketch.save()
    Path("root/tmp/perf-7.map").write_text(f"{CODE:x} 100 again\n{CODE + 0x104:x} 100 again\n")
    assert sonde("script", "-G", "-F", "ip,sym,symoff", *arguments).stdout.split() == [
        "10008", "again+0x8", "10108", "again+0x4"]


@pytest.mark.parametrize("flag, stack", [("-G", "[cut];g_[j]"),
                                         ("--max-stack=2", "[cut];f_[j];g_[j]")])
def test_a_table_limits_stacks(flag, stack):
    assert rows("script", flag, *Sketch().start().hit("main;f;g").save())[0]["stack"] == stack


def test_a_field_that_cannot_be_shown_is_named():
    arguments = Sketch().start().hit("f").save()
    assert "have no cpu" in sonde("script", "-F", "comm,cpu,time", *arguments).stderr
    assert "only with ip" in sonde("script", "-F", "comm,sym", *arguments).stderr
    assert sonde("script", "-F", "comm,time,ip,sym", *arguments).stderr == ""
