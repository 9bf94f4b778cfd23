"""What list and doctor say, against what the kernel then does."""

import re

import pytest
from support import SONDE, need, need_perf_events, need_root, run, sonde
from sysfs_tree import HYBRID, METER, UNCORE, has_pmu
from tracing import in_tracefs, need_tracefs


def names(*words):
    return sonde("list", "--raw-dump", *words).stdout.split()


def findings(text):
    """{topic: its lines}"""
    return dict(re.findall(r"^(\S.{15})(.*(?:\n +->.*)?)", text, re.M))


def answer(text, topic):
    return findings(text)[topic.ljust(16)]


def test_every_listed_event_can_be_counted():
    need_perf_events()
    listed = names("hw", "sw", "cache")
    assert {"cpu-clock", "page-faults", "duration_time"} <= set(listed)
    assert "<not supported>" not in sonde("stat", "-e", ",".join(listed), "true").stderr


def test_without_a_pmu_no_hardware_event_is_listed():
    if has_pmu():
        pytest.skip("this machine has a PMU")
    result = sonde("list", "hw", "cache")
    assert result.stdout == "" and "no PMU" in result.stderr
    assert answer(sonde("doctor").stdout, "Hardware PMU").startswith("no")


def test_tracepoints_and_their_fields_are_the_kernels():
    need_tracefs()
    assert set(names("kmem:*")) == set(in_tracefs("grep ^kmem: available_events").stdout.split())
    first, *fields = sonde("list", "--fields", "kmem:mm_page_alloc").stdout.splitlines()
    text = in_tracefs("cat events/kmem/mm_page_alloc/format").stdout
    declared = re.findall(r"field:(.*?);", text)
    assert "[Tracepoint event]" in first and "unsigned long pfn" in declared
    assert [field.strip() for field in fields] == [one for one in declared if "common_" not in one]


def test_patterns_and_categories():
    need_perf_events()
    assert names("sw", "M*-faults") == ["minor-faults", "major-faults"]
    assert names("sw", "clock") == ["cpu-clock", "task-clock"]
    assert "did you mean task-clock?" in sonde("list", "tsak-clock", status=1).stderr


def test_pmus_come_from_sysfs(machine):
    machine(METER | UNCORE | HYBRID)
    text = sonde("list", "-v", "pmu").stdout
    assert re.search(r"meter/touched/ +\[Kernel PMU event\] \(in Joules\).*\n +event=2\n", text)
    assert re.search(r"uncore_imc_0/reads/ .*\(needs -a\)", text)
    assert "cpu_atom/event=0..0xff/" in text
    assert "(cpu_atom, cpu_core)" in answer(sonde("doctor").stdout, "Hardware PMU")


def test_every_command_that_opens_events_suggests_the_nearest():
    def leaves(*words):
        text = sonde(*words, "--help").stdout
        if "\nCommands:\n" not in text:
            return [words] if re.search(r"--event EVENTS.*sonde list", text) else []
        return [leaf for name in re.findall(r"^  ([a-z]+)  ", text, re.M)
                for leaf in leaves(*words, name)]

    commands = leaves()
    assert {("stat",), ("record",), ("lock", "record")} <= set(commands)
    for words in commands:
        assert "did you mean page-faults?" in sonde(*words, "-e", "page-fualts", status=2).stderr


def test_doctor_tells_root_what_works():
    need_tracefs()
    text = sonde("doctor").stdout
    for topic in "Own programs", "Kernel code", "Whole system", "Tracepoints":
        assert answer(text, topic).startswith("yes")
    assert len(text.splitlines()) < 20


def test_doctor_and_list_tell_a_user_how_to_get_the_rest(nobody):
    text = nobody("doctor", prefix=[need("prlimit"), "--memlock=65536"]).stdout
    assert answer(text, "Own programs").startswith("yes")
    assert "perf_event_paranoid=1" in answer(text, "Kernel code")
    assert "perf_event_paranoid=0" in answer(text, "Whole system")
    assert answer(text, "Tracepoints").startswith("no")
    assert "CAP_SYSLOG" in answer(text, "Kernel symbols")
    assert "ulimit -l" in answer(text, "Locked memory")
    assert "needs privilege" in nobody("list", "context-switches").stdout
    assert "needs privilege" not in nobody("list", "page-faults").stdout


def test_doctor_sees_a_container():
    need_root()
    inside = [need("unshare"), "--user", "--map-root-user"]
    if run(*inside, "true", status=None).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    text = run(*inside, SONDE, "doctor").stdout
    assert "user namespace" in answer(text, "Container")
    assert "no capabilities" in answer(text, "User")


def test_a_misspelt_event_of_a_recording_gets_the_nearest():
    need_perf_events()
    sonde("record", "-e", "page-faults:u,task-clock:u", "true")
    result = sonde("latency", "--begin", "page-fualts:u", "--end", "task-clock:u", status=1)
    assert "did you mean page-faults:u?" in result.stderr
