"""The Firefox Profiler and speedscope read sonde's exports. Run by `make test-consumers`."""

import base64
import json
import os
import tempfile
from collections import Counter
from contextlib import contextmanager

import pytest
from exports import (export, inlined_recording, lossy_recording, plain_stacks, real_recording,
                     reclaim_recording)
from recording import wait_until
from sketch_languages import JIT, Frame, LanguageSketch
from support import ROOT, folded, run

MODULES = ROOT / "build-consumers" / "node_modules"


@contextmanager
def firefox_profiler(*arguments):
    """A function that asks the profiler's own importer and analyses about the export."""
    # The folder holds a socket, whose path must be short.
    with tempfile.TemporaryDirectory() as sessions:
        settings = {"PROFILER_CLI_SESSION_DIR": sessions, "PROFILER_CLI_NO_SYMBOLICATE": "1"}

        def command(*words, status=0):
            return run(MODULES / ".bin" / "profiler-cli", *words, "--session", "test",
                       env=os.environ | settings, status=status)

        # `load` gives its daemon only half a second to start, so its status says little.
        loading = command("load", export("firefox", *arguments), status=None)
        try:
            wait_until(lambda: command("status", status=None).returncode == 0,
                       f"it has loaded the profile: {loading.stderr}")
            yield lambda *words: json.loads(command(*words, "--json").stdout)
        finally:
            command("stop", status=None)


def threads_of(ask):
    return [thread for process in ask("profile", "info", "--all")["processes"]
            for thread in process["threads"]]


def totals(arguments):
    """The samples of each function with its callees."""
    counts = Counter()
    for stack, count in plain_stacks(*arguments).items():
        counts.update(dict.fromkeys(stack, count))
    return counts


@pytest.mark.parametrize("recording", [real_recording, lossy_recording,
                                       lambda: inlined_recording()[0]])
def test_the_firefox_profiler_counts_as_sonde_does(recording):
    arguments, counts = recording(), Counter()
    with firefox_profiler("--weight", "samples", *arguments) as ask:
        for thread in threads_of(ask):
            answer = ask("thread", "functions", "--thread", thread["threadHandle"])
            for function in answer["functions"]:
                counts[function["name"]] += function["totalSamples"]
    assert counts == totals(arguments)


def test_the_firefox_profiler_shows_gaps_events_and_machines():
    arguments = lossy_recording("a.data", "web1") + lossy_recording("b.data", "web2")[2:]
    with firefox_profiler("--weight", "period", *arguments, reclaim_recording()) as ask:
        threads = threads_of(ask)
        assert Counter(thread["name"] for thread in threads)["app (cpu-clock)"] == 2
        gaps = [thread["threadHandle"] for thread in threads if "Gaps" in thread["name"]]
        assert len(gaps) == 2
        markers = ask("thread", "markers", "--thread", gaps[0], "--list")
        assert "lost_records: 5 records" in str(markers)


def test_the_firefox_profiler_reads_the_frames_of_a_language():
    main, price = Frame("main").at(3), Frame("Cart.price", "Cart.java", 5, "java").at(6)
    sketch = LanguageSketch().run("start", "eval", main, "multiply", count=3)
    with firefox_profiler(*sketch.run("start", JIT, price, count=2).save()) as ask:
        thread, = threads_of(ask)
        functions = ask("thread", "functions", "--thread", thread["threadHandle"])["functions"]
        assert {function["name"]: function["totalSamples"] for function in functions} == \
            {"start": 5, "main": 3, "multiply": 3, "Cart.price": 2}


def test_speedscope_reads_folded_stacks(browser, tmp_path):
    arguments = real_recording()
    # As speedscope's own command hands over a file.
    encoded = base64.b64encode(export("folded", *arguments).read_bytes()).decode()
    (tmp_path / "load.js").write_text(f"speedscope.loadFileFromBase64('out.txt', '{encoded}')")
    page = (MODULES / "speedscope/dist/release/index.html").as_uri()
    browser.call("Emulation.setDeviceMetricsOverride", width=1280, height=6000,
                 deviceScaleFactor=1, mobile=False)
    browser.call("Page.navigate", url=f"{page}#localProfilePath={tmp_path}/load.js&view=sandwich")

    def table():
        return browser.call("Runtime.evaluate", returnByValue=True, expression="""
            [...document.querySelectorAll("tr")]
            .map(row => [...row.cells].map(it => it.textContent))
            .filter(cells => /^\\d/.test(cells[0]))""")["result"].get("value")

    counts = Counter()
    for stack, count in folded(*arguments).items():
        counts.update(dict.fromkeys(stack.split(";"), count))
    shown = wait_until(table, "speedscope shows a table")
    assert {name: int(total.split()[0]) for total, _, name in shown} == counts
