"""The share that each view and export gives to the leaves of a recording's stacks, in percent."""

import re
from collections import Counter

from exports import PerfettoTrace, export, firefox_stacks, read_firefox, svg_frames
from support import SONDE, folded, jsonl, need, run, sonde
from terminal import terminal


def in_percent(pairs):
    sums = Counter()
    for name, weight in pairs:
        sums[name] += weight
    return {name: 100 * weight / sums.total() for name, weight in sums.items() if weight}


def named_percentages(pairs):
    return {name: float(percent) for percent, name in pairs if float(percent)}


def of_report(*arguments):
    text = sonde("report", "--no-children", "-g", "none", "--sort", "symbol", *arguments).stdout
    assert text.count("# Samples:") == 1
    return named_percentages(re.findall(r"([\d.]+)% +\[.\] (.*)", text))


def of_script(*arguments):
    return in_percent((row["stack"][0].get("symbol"), row["period"]) for row in jsonl(*arguments))


def of_folded(*arguments):
    return in_percent((re.sub(r"_\[.\]$", "", stack.split(";")[-1]), count)
                      for stack, count in folded(*arguments).items())


def of_svg(*arguments):
    own = Counter()
    for path, figures in svg_frames(export("svg", *arguments)).items():
        own[path] += int(figures.split()[0])
        own[path[:-1]] -= int(figures.split()[0])
    return in_percent((path[-1], weight) for path, weight in own.items() if path)


def of_pprof(*arguments):
    text = run(need("go"), "tool", "pprof", "-top", "-nodefraction=0",
               export("pprof", *arguments)).stdout
    return named_percentages(re.findall(r"^ *\S+ +([\d.]+)% +\S+% +\S+ +\S+% +(.*)", text, re.M))


def of_firefox(*arguments):
    profile = read_firefox(*arguments)
    assert not any(thread["name"].endswith(")") for thread in profile["threads"])
    return in_percent((stack[-1], weight) for thread in profile["threads"]
                      for stack, weight in firefox_stacks(profile, thread).items())


def of_perfetto(*arguments):
    """As its flame graph, which adds up each sample's value of one counter."""
    found = PerfettoTrace(export("perfetto", *arguments)).samples
    return in_percent((sample["stack"][-1], sample["count"][0]) for sample in found
                      if sample["event"] == found[0]["event"])


def of_terminal_browser(*arguments):
    with terminal(SONDE, "report", "--no-children", "--sort", "symbol", *arguments) as term:
        term.see(r"\?: help")
        return named_percentages(re.findall(r"([\d.]+)% +\[.\] (\S+)", term.screen()))


def of_page(browser, *arguments):
    sonde("report", "--html", "page.html", *arguments)
    rows = browser.open("page.html").rows("#functions")
    return named_percentages((own.rstrip("%"), name) for own, _, name, _ in rows)


VIEWS = [of_report, of_script, of_folded, of_svg, of_pprof, of_firefox, of_perfetto,
         of_terminal_browser]
