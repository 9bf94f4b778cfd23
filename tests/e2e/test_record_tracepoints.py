"""Recording tracepoints and uprobes of the tests' own processes."""

import collections
import os
import re
import subprocess

import pytest
from recording import wait_until
from support import SONDE, compile_program, info, need, perf, run, samples, sonde
from tracing import in_tracefs, need_tracefs

WRITES = ["dd", "if=/dev/zero", "of=/dev/null", "bs=77", "count=5", "status=none"]


@pytest.fixture(autouse=True)
def tracefs():
    need_tracefs("events/syscalls")


def left_behind(pid):
    return re.findall(rf"sonde_{pid}_\w+", in_tracefs("cat uprobe_events; ls instances").stdout)


def test_a_glob_with_a_filter_is_read_by_sonde_and_perf():
    sonde("record", "-e", "syscalls:sys_enter_read*", "-e", "syscalls:sys_exit_write",
          "--filter", "ret == 77", *WRITES)
    names = {event["name"] for event in info()["events"]}
    assert {"syscalls:sys_enter_read", "syscalls:sys_enter_readv"} < names
    assert "syscalls:sys_enter_close" not in names
    assert [row["fields"]["ret"] for row in samples() if "exit" in row["event"]] == [77] * 5
    assert len(re.findall(r"sys_enter_read: .*count: 0x0*4d$", perf("script").stdout, re.M)) == 5


def test_a_filter_leaves_out_what_does_not_match_and_the_rest_has_its_print_fmt():
    sonde("record", "-e", "syscalls:sys_enter_read", "--filter", "count == 77", *WRITES)
    assert [row["fields"]["count"] for row in samples()] == [77] * 5
    assert re.fullmatch(r"fd: 0x00000000, buf: 0x\w+, count: 0x0000004d", samples()[0]["text"])
    refusal = sonde("record", "-e", "syscalls:sys_enter_read", "--filter", "nonsense > 1", "true",
                    status=None)
    assert refusal.returncode != 0 and "nonsense" in refusal.stderr


def test_the_command_sees_the_same_mounts():
    seen = sonde("record", "-e", "sched:sched_process_exit", "cat", "/proc/self/mounts").stdout
    assert seen.count("tracefs") == run("cat", "/proc/self/mounts").stdout.count("tracefs")


def test_call_chains_start_where_the_event_fired():
    sonde("record", "-g", "-e", "sched:sched_process_exit", "true")
    assert samples()[0]["stack"][0]["symbol"] == "do_exit"
    lines = sonde("script", "--layout", "ftrace").stdout.splitlines()
    assert re.fullmatch(r"cpus=\d+", lines[0])
    assert re.match(r" +true-\d+ +\[\d{3}\] +\d+\.\d{6}: sched_process_exit:   comm=true", lines[1])
    assert lines[2].endswith("kernel_stack:         <stack trace >")
    assert lines[3].startswith("=> do_exit (")


def test_page_pointers_are_the_kernel_s_own():
    instance = f"instances/sonde_test_{os.getpid()}"
    text = in_tracefs(f"""
        mkdir {instance}; trap 'rmdir {instance}' EXIT
        echo 0 > {instance}/options/hash-ptr
        echo 'comm == "pager"' > {instance}/events/kmem/mm_page_alloc/filter
        echo 1 > {instance}/events/kmem/mm_page_alloc/enable
        ln -s /bin/true {os.getcwd()}/pager
        {SONDE} record -o {os.getcwd()}/perf.data -e kmem:mm_page_alloc {os.getcwd()}/pager
        cat {instance}/trace""").stdout
    kernel = set(re.findall(r"mm_page_alloc: (page=.*)", text))
    ours = [row["text"] for row in samples()]
    assert len(ours) > 10 and set(ours) <= kernel
    sonde("record", "-e", "kmem:mm_page_alloc", "true")  # now from the cache
    assert samples()[0]["text"][:12] == ours[0][:12]


def test_an_unknown_tracepoint_is_refused_by_name():
    assert "sched:no_such" in sonde("record", "-e", "sched:no_such", "true", status=None).stderr


def test_root_records_where_tracefs_is_not_mounted():
    script = ("umount -a -l -t tracefs,debugfs\n"
              "$0 record -e sched:sched_process_exit cat /proc/self/mounts; cat /proc/self/mounts")
    mounts = run(need("unshare"), "--mount", "sh", "-ec", script, SONDE).stdout
    assert " proc " in mounts and "tracefs" not in mounts
    assert [row["text"].split()[0] for row in samples()] == ["comm=cat"]


def test_without_root_the_message_says_what_to_do():
    result = run(need("unshare"), "--mount", "sh", "-c",
                 "mount -t tmpfs none /sys/kernel; exec 3< $0; "
                 "exec setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/3 "
                 "record -o /dev/null -e sched:sched_switch true", SONDE, status=None)
    assert result.returncode != 0
    assert re.search("tracepoints need tracefs.*run as root", result.stderr)


def test_uprobes_follow_threads_and_children():
    need_tracefs("uprobe_events")
    program = compile_program("probed.cc", "-pthread", compiler="g++", output="with space")
    sonde("record", "-e", f"uprobe:{program}:shop::price",
          "-e", f"uretprobe:{program}:shop::price(int, char)", program)
    rows = samples()
    assert collections.Counter(row["event"] for row in rows) == {
        "uprobe:shop_price": 5, "uretprobe:shop_price_int_char": 2}
    assert [row["fields"]["retval"] for row in rows if "retval" in row["fields"]] == [50, 0]
    assert len({row["tid"] for row in rows}) == 3
    assert len(perf("script").stdout.splitlines()) == 7
    missing = sonde("record", "-e", f"uprobe:{program}:cost", "true", status=None)
    assert "has no function cost" in missing.stderr


def test_a_killed_recorder_leaves_no_probe():
    need_tracefs("uprobe_events")
    program = compile_program("page_toucher.c")
    command = [SONDE, "record", "-e", f"uprobe:{program}:main", "sh", "-c", "echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        assert left_behind(recorder.pid)
        recorder.kill()
    wait_until(lambda: not left_behind(recorder.pid), "the probe is gone")
