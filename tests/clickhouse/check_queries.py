"""The queries of contrib/clickhouse give sonde's own answers. Run by `make test-clickhouse`."""

import csv
import io
import os
import re
import socket
import subprocess
import time

import pytest
from exports import real_recording
from sketch import Sketch
from sketch_events import hybrid_recording, unsampled_recording
from spans import DIRECT, Trace, rows
from support import ROOT, SONDE, folded, run, shared, sonde, unpacked

CONTRIB = ROOT / "contrib" / "clickhouse"
CONFIG = """<yandex>
  <listen_host>127.0.0.1</listen_host> <tcp_port>{port}</tcp_port> <path>{folder}/</path>
  <logger><level>warning</level> <log>{folder}/log</log></logger>
  <mark_cache_size>5368709120</mark_cache_size> <timezone>UTC</timezone>
  <users_config>{folder}/users.xml</users_config>
</yandex>"""
USERS = """<yandex>
  <profiles><default/></profiles> <quotas><default/></quotas>
  <users><default>
    <password/> <networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile> <quota>default</quota>
  </default></users>
</yandex>"""


class Database:
    def __init__(self, port):
        self.client = ["clickhouse-client", "--host", "127.0.0.1", "--port", str(port)]

    def execute(self, text, *flags, status=0):
        return run(*self.client, "--multiquery", *flags, input=text, status=status)

    def load(self, table, *arguments, **options):
        environment = os.environ | {"CLICKHOUSE": " ".join(self.client), "SONDE": str(SONDE)}
        return run(CONTRIB / "load", table, *arguments, env=environment, **options)

    def text(self, query):
        return self.execute((CONTRIB / f"{query}.sql").read_text(), "--format=CSVWithNames").stdout

    def rows(self, query):
        return list(csv.DictReader(io.StringIO(self.text(query))))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clickhouse")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "config.xml").write_text(CONFIG.format(port=port, folder=folder))
    (folder / "users.xml").write_text(USERS)
    process = subprocess.Popen([ROOT / "build-clickhouse/usr/sbin/clickhouse-server",
                                f"--config-file={folder}/config.xml"], cwd=folder)
    try:
        deadline = time.monotonic() + 60
        while Database(port).execute("SELECT 1", status=None).returncode:
            assert process.poll() is None and time.monotonic() < deadline, "no server"
            time.sleep(0.2)
        yield Database(port)
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def database(server):
    server.execute("DROP DATABASE IF EXISTS sonde;" + (CONTRIB / "schema.sql").read_text())
    return server


def two_machines():
    sketch = Sketch().start("=a;b").hit("main;parse", 3, period=7).hit('@odd;"it\'s", \\n', 2)
    sketch.lose(5).hit("main;-[Thing run]", 4, tid=8).hit("main", pid=9)
    first = sketch.save("first.data")
    sketch.features[3] = sketch.string("other")
    sketch.hit("main;parse", 10)
    return first + sketch.save("second.data")[2:]


def plain(function):
    """A report writes an address without a symbol in sixteen digits, and without its library."""
    return re.sub(r"^(.*\+)?0x0*", "0x", function)


@pytest.mark.parametrize("recording", [two_machines, hybrid_recording, unsampled_recording,
                                       lambda: real_recording("riscv64"), real_recording])
def test_top_functions_and_folded_stacks(database, recording):
    arguments = recording()
    database.load("samples", *arguments)
    report = sonde("report", "--no-children", "-g", "none", "-q", "-n", "--show-total-period",
                   "--sort", "dso,symbol", "-t", "\t", *arguments).stdout
    expected = [[cell.strip() for cell in line.split("\t")] for line in report.splitlines() if line]
    assert len(expected) >= 3
    assert sorted([f"{float(row['percent']):.2f}%", row["samples"], row["weight"], row["library"],
                   plain(row["function"])] for row in database.rows("top_functions")) \
        == sorted([*cells, plain(name[4:])] for *cells, name in expected)
    lines = [line.rsplit(" ", 1) for line in database.text("folded").splitlines()]
    assert {stack: int(count) for stack, count in lines} == folded(*arguments)


def test_gaps_are_kept_by_host(database):
    database.load("samples", *two_machines())
    assert [list(row.values()) for row in database.rows("gaps")] \
        == [["host", "lost_records", "1", "5"], ["other", "lost_records", "1", "5"]]


def test_a_failure_of_sonde_is_the_loaders(database):
    assert "missing.data" in database.load("samples", "missing.data", status=None).stderr
    database.load("samples", "--strict", *two_machines(), status=3)


def made_up_reclaim():
    trace = Trace({**DIRECT, "vmscan:mm_vmscan_memcg_reclaim_begin": "int order"})
    for i in range(1, 201):
        trace.add(i * 1000, "direct_reclaim_begin").add(i * 1003, "direct_reclaim_end")
    return trace.add(300_000, "direct_reclaim_begin").add(300_001, "memcg_reclaim_begin", 8).write()


def real_reclaim():
    return unpacked(shared("guest/x86_64/reclaim2/reclaim-frag.data.xz"))


@pytest.mark.parametrize("recording", [made_up_reclaim, real_reclaim])
def test_reclaim_percentiles(database, recording):
    path = recording()
    database.load("reclaim", path)
    figures = "ok p50_ns p90_ns p99_ns p999_ns max_ns".split()
    expected = {row["kind"]: [row["count"]] + [row[name] or "\\N" for name in figures]
                for row in rows("reclaim", "report", "--summary", path)}
    assert len(expected) >= 2
    assert {row["kind"]: [row["spans"]] + [row[name] for name in figures]
            for row in database.rows("reclaim_percentiles")} == expected
    if recording is real_reclaim:
        assert database.execute("SELECT DISTINCT host FROM sonde.reclaim").stdout == "guest\n"
