"""Every name that `report` prints can be given back to `annotate` and `--symbols`."""

import csv
import re
from collections import Counter
from pathlib import Path

import pytest
from sketch import Sketch
from support import folded, need, run, samples, sonde
from symbol_tools import functions

BASE = 0x400000
SOURCE = """
    #include <cstdio>
    volatile int sum;
    #define KEPT __attribute__((noinline))
    namespace geo {
    KEPT void load(int, char) { sum = 1; }
    KEPT void load(double) { sum = 2; }
    template <class A, class B> KEPT void solve() { sum = 3; }
    }
    inline void add(int) { sum = 4; }
    inline void add(double) { sum = 5; }
    KEPT void work(int n) {
        [n]() KEPT { sum = n + 1; }();
        [n]() KEPT { sum = n + 2; }();
        add(1), add(1.0), geo::solve<int, float>();
    }
    int main(int n, char **words) { work(n); puts(*words); }"""


def sample_every_byte(program="program"):
    """One sample at each byte of the PLT and of our functions."""
    plt = re.search(r"\.plt +PROGBITS +(\w+) \w+ (\w+)", run("readelf", "-SW", program).stdout)
    spans = [at for name, at in functions("program").items() if name.startswith(("_Z", "main"))]
    sketch = Sketch().start().map(f"/{program}", start=BASE, size=BASE)
    sketch.address = int
    for start, size in [*spans, (int(plt[1], 16), int(plt[2], 16)), (0x10, 1)]:
        for address in range(start, start + size):
            sketch.hit(str(BASE + address))
    arguments = sketch.save()
    Path("root", program).write_bytes(Path(program).read_bytes())
    return arguments


def rows(*arguments):
    text = sonde("report", "--stdio", "-q", "-n", "-g", "none", "--sort", "symbol", *arguments)
    return [(name, int(count)) for count, name in re.findall(r"(\d+) +\[\.\] (.*\S)", text.stdout)]


def annotated(name, arguments):
    text = sonde("annotate", name, *arguments).stdout
    return sum(int(count) for count in re.findall(r"# (\d+) own samples", text))


@pytest.fixture(name="program")
def program_fixture():
    Path("program.cc").write_text(SOURCE)
    run(need("g++"), "-O1", "-g", "-fPIE", "-pie", "program.cc", "-o", "program")


@pytest.mark.parametrize("stripped", [False, True])
def test_annotate_and_symbols_take_each_name(program, stripped):
    run("strip", "program", "-o", "stripped")
    arguments = sample_every_byte("stripped" if stripped else "program")
    printed = dict(rows("--no-children", *arguments))
    assert {"puts@plt", "0x0000000000000010"} < set(printed) and len(printed) >= 9
    assert stripped or {"geo::load(int, char)", "geo::solve<int, float>", "work",
                        "work(int)::{lambda()#2}::operator()"} < set(printed)
    for name, count in printed.items():
        assert annotated(name, arguments) == count, name
        assert rows("--no-children", "--symbols", f"none,{name}", *arguments) == [(name, count)]


def test_a_short_name_stands_for_overloads_and_not_for_lambdas(program):
    arguments = sample_every_byte()
    assert {name for name, _ in rows("--no-children", "--symbols", "geo::load,[.] work", *arguments)
            } == {"geo::load(int, char)", "geo::load(double)", "work"}
    assert annotated("add (inlined)", arguments) == annotated("work", arguments)


def test_inlined_namesakes_are_not_added_up(program):
    assert Counter(name for name, _ in rows(*sample_every_byte()))["add (inlined)"] == 2


def test_generated_code_is_demangled():
    arguments = Sketch().start().hit("_ZN3geo4loadEi").save()
    Path("root/tmp/perf-7.map").write_text("10000 100 Lshop/Cart;total([I)J\n")
    assert samples(*arguments)[0]["stack"][0]["symbol"] == "shop.Cart.total(int[])"
    assert folded(*Sketch().start().hit("_ZN3geo4loadEi").save()) == {"app;geo::load(int)_[j]": 1}


def test_diff_keeps_rust_closures_apart_only_within_one_build():
    def record(name, hashes):
        closures = [f"_ZN4work28_$u7b$$u7b$closure$u7d$$u7d$17h{it}0123456789abcdeE"
                    for it in hashes]
        source = "".join(f'int f{n}(void) __asm__("{it}"); int f{n}(void) {{ return {n}; }}'
                         for n, it in enumerate(closures))
        run("gcc", "-shared", "-xc", "-", "-o", "program", input=source)
        sketch = Sketch().start().map(f"/{name}/program", start=BASE, size=BASE)
        sketch.address = lambda closure: BASE + functions("program")[closure][0]
        sketch.hit(closures[0]).hit(closures[1]).save(f"{name}.data")
        Path("root", name).mkdir()
        Path("program").rename(f"root/{name}/program")

    def compared(*names):
        text = sonde("diff", "--format", "csv", "--symfs", "root", *names).stdout
        return {row["symbol"] for row in csv.DictReader(text.splitlines())}

    record("old", "ab")
    record("new", "cd")
    assert compared("old.data", "old.data") == {"work::{{closure}}#a0123456",
                                                "work::{{closure}}#b0123456"}
    assert compared("old.data", "new.data") == {"work::{{closure}}"}
