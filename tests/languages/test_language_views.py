"""The frames of a language in each view and export."""

import csv
import gzip
import re
from pathlib import Path

import pytest
import views
from exports import HOSTILE, PerfettoTrace, export, fields, read_firefox, svg_frames
from perfdata_files import USER
from sketch import CODE, Sketch
from sketch_languages import DEPTH_LIMIT, JIT, Frame, LanguageSketch, gap
from support import SONDE, folded, info, need, run, samples, sonde
from terminal import terminal

MODULE, TOTAL = Frame("<module>"), Frame("Cart.total", "/srv/cart.py", 4)
SHOP, BANK = (Frame("main", f"/srv/{package}/__init__.py", 3) for package in ("shop", "bank"))
RUN, PRICE = (Frame(f"shop.Cart.{name}", "Cart.java", 5, "java") for name in ("run", "price"))


@pytest.fixture
def profile():
    sketch = LanguageSketch()
    sketch.run("start", "eval", MODULE.at(9), SHOP.at(4), TOTAL.at(7), count=30)
    sketch.run("start", "eval", MODULE.at(9), SHOP.at(4), TOTAL.at(8), "multiply", count=20)
    sketch.run("start", "eval", MODULE.at(9), SHOP.at(4), TOTAL.at(8), "ext_sum", count=5)
    sketch.run("start", "eval", MODULE.at(9), SHOP.at(4), count=15)
    sketch.run("start", "eval", MODULE.at(10), BANK.at(4), count=10)
    sketch.run("start", JIT, RUN.at(6), PRICE.at(9).inlined(), count=12)
    return sketch.run("start", JIT, RUN.at(6), JIT, PRICE.at(9), count=8).save()


def rows(keys, *arguments):
    """{cells: share} of a flat report."""
    text = sonde("report", "--no-children", "-g", "none", "--sort", keys, *arguments).stdout
    return {re.sub(r"\[\.\] | +$", "", re.sub(r"  +", " | ", cells.strip())): float(share)
            for share, cells in re.findall(r"^ +([\d.]+)%(.*)", text, re.M)}


@pytest.mark.parametrize("view", views.VIEWS)
def test_every_view_gives_the_leaves_their_shares(view):
    sketch = LanguageSketch().run("eval", MODULE, TOTAL, count=5)
    sketch.run("eval", MODULE, TOTAL, "multiply", count=2)
    sketch.run(JIT, RUN, PRICE.inlined(), count=2).run(JIT, RUN, JIT, PRICE)
    assert view(*sketch.save()) == {"Cart.total": 50, "multiply": 20, "shop.Cart.price": 30}


def test_namesakes_are_apart_and_inlined_copies_are_not(profile):
    assert rows("dso,sym", *profile) == {
        "[python] | Cart.total": 30, "runtime | multiply": 20, "extension.so | ext_sum": 5,
        "[python] | main (shop/__init__.py:3)": 15, "[python] | main (bank/__init__.py:3)": 10,
        "[java] | shop.Cart.price": 20}
    graph = sonde("report", "-g", "folded,caller", "--no-children", *profile).stdout
    assert "start;<module> (app.py:1);main (shop/__init__.py:3);Cart.total\n" in graph
    assert "20.00% start;shop.Cart.run;shop.Cart.price\n" in graph


def test_labels_have_as_much_of_a_path_as_it_takes():
    files = ["/a/x/u.py", "/b/x/u.py", "/a/y/u.py", "u.py", "/a/x-u.py", "/a/x/v.py"]
    sketch = LanguageSketch()
    for function in *(Frame("f", file) for file in files), Frame("f", files[-1], 7):
        sketch.run("eval", function)
    assert set(rows("sym", *sketch.save())) == {
        "f (a/x/u.py:1)", "f (b/x/u.py:1)", "f (y/u.py:1)", "f (u.py:1)", "f (x-u.py:1)",
        "f (v.py:1)", "f (v.py:7)"}


def test_the_run_time_works_for_a_line_of_the_program(profile):
    assert rows("srcline", *profile) == {
        "cart.py:7": 30, "cart.py:8": 20, "ext_sum:?": 5, "shop/__init__.py:4": 15,
        "bank/__init__.py:4": 10, "Cart.java:9": 20}
    assert rows("sym,srcfile", *profile)["multiply | cart.py"] == 20
    assert rows("srcline", "--native-frames", *profile)["multiply:?"] == 20
    by_caller = rows("caller", *profile)
    assert (by_caller["Cart.total"], by_caller["ext_sum"]) == (50, 5)


def test_java_s_files_of_one_name_are_told_apart_by_their_packages():
    sketch = LanguageSketch()
    for package, count in ("com.a", 3), ("com.b", 1):
        sketch.run(JIT, Frame(f"{package}.Util.f", "Util.java", 3, "java").at(4), count=count)
    assert rows("srcline", *sketch.save()) == {"a/Util.java:4": 75, "b/Util.java:4": 25}


def test_no_line_is_lent_across_a_gap():
    file = LanguageSketch().run("eval", TOTAL.at(7), "call", "eval", gap("lost")).save()
    assert rows("srcline", *file) == {"eval:?": 100}


@pytest.mark.parametrize("flag, value, count", [
    ("--symbols", "main", 25), ("--symbols", "main (bank/__init__.py:3)", 10),
    ("--symbols", "main (/srv/shop/__init__.py),Cart.total", 45), ("--symbols", "Cart", 0),
    ("--symbols", "main (ank/__init__.py)", 0), ("--symbols", "main (bank/__init__.py:4)", 0),
    ("--symbols", "shop.Cart.price", 20), ("--dsos", "[python]", 55)])
def test_filters(profile, flag, value, count):
    assert len(samples(flag, value, *profile)) == count


def test_a_method_is_no_clone_of_its_class():
    file = LanguageSketch().run("eval", Frame("Cache.cold")).save()
    assert not samples("--symbols", "Cache", *file)


def test_no_inline_leaves_inlined_methods_out(profile):
    stacks = folded("--no-inline", "--dsos", "[java]", *profile)
    assert stacks == {"app;start;shop.Cart.run_[j]": 12,
                      "app;start;shop.Cart.run_[j];shop.Cart.price_[j]": 8}


def test_script_has_the_source_for_a_library():
    sketch = LanguageSketch().run("start", JIT, RUN, gap("it was freed"), PRICE.at(9).inlined())
    file = sketch.save()

    def frames(*flags):
        return [line.split(None, 1)[-1]
                for line in sonde("script", *flags, *file).stdout.splitlines()[1:-1]]

    assert frames() == ["shop.Cart.price (Cart.java:9) (inlined)", "[missing] (it was freed)",
                        "shop.Cart.run (Cart.java)", "start+0x8 (/opt/sketch/runtime)"]
    assert frames("-F", "ip,sym,srcline")[:2] == ["shop.Cart.price", "(inlined)"]
    assert "\n  Cart.java:9 (inlined)\n" in sonde("script", "-F", "+srcline", *file).stdout
    row, = csv.DictReader(sonde("script", "--format", "csv", "-F", "+srcline", *file)
                          .stdout.splitlines())
    assert (row["symbol"], row["dso"], row["file"], row["line"]) == \
        ("shop.Cart.price", "[java]", "Cart.java", "9")
    assert row["stack"] == "start;shop.Cart.run_[j];[missing];shop.Cart.price_[i]"


def test_a_python_script_gets_the_language():
    file = LanguageSketch().run("start", "eval", TOTAL.at(7)).save()
    Path("s.py").write_text("def process_event(event):\n    print(event['callchain'])\n")
    total, start = eval(sonde("script", "-s", "s.py", *file).stdout)
    assert (total["sym"]["name"], total["language"], total["file"], total["line"]) == \
        ("Cart.total", "python", "/srv/cart.py", 7)
    assert start["sym"]["name"] == "start" and "language" not in start


def test_pprof_has_files_and_lines(profile):
    text = run(need("go"), "tool", "pprof", "-top", "-lines", export("pprof", *profile)).stdout
    shares = {name: float(share) for share, name in
              re.findall(r"^ *\S+ +([\d.]+)% +\S+% +\S+ +\S+% +(.*)", text, re.M)}
    assert shares["Cart.total /srv/cart.py:7"] == 30
    assert shares["main /srv/shop/__init__.py:4"] == 15
    assert shares["main /srv/bank/__init__.py:4"] == 10
    message = fields(gzip.decompress(Path("out.pprof").read_bytes()))
    assert [function[5] for function in map(fields, message[5])
            if message[6][function[2][0]] == b"Cart.total"] == [[4]]


def test_firefox_knows_a_language_from_native_code(profile):
    exported = read_firefox(*profile)
    shared, categories = exported["shared"], exported["meta"]["categories"]
    functions, frames, texts = shared["funcTable"], shared["frameTable"], shared["stringArray"]
    found = set()
    for function, line, category in zip(frames["func"], frames["line"], frames["category"]):
        source = functions["source"][function]
        found.add((texts[functions["name"][function]], functions["isJS"][function],
                   None if source is None else texts[shared["sources"]["filename"][source]],
                   functions["lineNumber"][function], line, categories[category]["name"]))
    assert {("Cart.total", True, "/srv/cart.py", 4, 7, "Language"),
            ("main", True, "/srv/shop/__init__.py", 3, 4, "Language"),
            ("main", True, "/srv/bank/__init__.py", 3, 4, "Language"),
            ("multiply", False, None, None, None, "User")} <= found


def test_perfetto_gets_files_lines_and_no_two_frames_at_one_address(profile):
    tables = [fields(b"".join(packet[12]))
              for packet in map(fields, fields(export("perfetto", *profile).read_bytes())[1])]
    names, frames, files = ({entry[1][0]: entry for table in tables
                             for entry in map(fields, table[number])} for number in (5, 6, 18))
    mains = [frame for frame in frames.values() if names[frame[2][0]][2] == [b"main"]]
    assert {(files[frame[5][0]][2][0], frame[6][0]) for frame in mains} == \
        {(b"/srv/shop/__init__.py", 4), (b"/srv/bank/__init__.py", 4)}
    assert len({frame[4][0] for frame in mains}) == 2


def test_the_flame_graph_keeps_namesakes_apart(profile):
    frames = svg_frames(export("svg", *profile))
    below = ("all", "app", "start", "<module> (app.py:1)")
    assert frames[(*below, "main (shop/__init__.py:3)")].startswith("70 ")
    assert frames[(*below, "main (bank/__init__.py:3)")].startswith("10 ")


def test_the_page_names_the_language_in_its_own_colour(browser, profile):
    shares = views.of_page(browser, *profile)
    assert (shares["main (shop/__init__.py:3)"], shares["main (bank/__init__.py:3)"]) == (15, 10)
    browser.hover(".flame canvas", 0.1, 18 * 3 + 9)
    assert "python · /srv/app.py" in browser.texts("#tooltip")[0]
    colours = browser.each(".legend > *", "[it.textContent, it.firstChild.style.background]")
    assert "python, java" in dict(colours)
    assert len({colour for _, colour in colours}) == len(colours)


def test_a_long_name_loses_its_packages_and_not_its_place(browser):
    name = "com.example.warehouse.inventory.service.Stock.count"
    sketch = LanguageSketch().run(JIT, Frame(name, "Stock.java", 9, "java"))
    file = sketch.run(JIT, Frame(name, "Stock.java", 15, "java")).save()
    assert set(views.of_page(browser, *file)) == {"inventory.service.Stock.count (Stock.java:9)",
                                                  "inventory.service.Stock.count (Stock.java:15)"}
    with terminal(SONDE, "report", *file) as term:
        term.see("help")
        term.press("f").see(r"\|[a-z.]*(?<!com\.example\.warehouse\.inventory\.service\.)"
                            r"Stock\.count \(Stock\.java:9\)")


def test_the_browser_opens_the_namesake_that_is_chosen(profile):
    with terminal(SONDE, "report", *profile) as term:
        term.see(r"main \(shop/__init__.py:3\)")
        term.press("/bank", "Enter", "Enter").see(r"called by\n.*10\.00% +<module> \(app.py:1\)")
        term.press("a").see(r"main in /srv/bank/__init__.py: 10\.00% self")


def test_names_and_files_are_only_text(browser):
    nasty = f"=1;\n\x1b[2J\udcff{HOSTILE}"
    frames = Frame(nasty, nasty, language=nasty).at(1), Frame(nasty, "b" + nasty).at(1)
    sketch = LanguageSketch().run("eval", *frames).run("eval", frames[0])
    file = sketch.run("eval", gap(nasty)).troubles(nasty).save()
    for command in ("report", "report --sort srcline,srcfile,dso", "script -F +srcline", "info",
                    "annotate", "export --format folded"):
        result = sonde(*command.split(), *file, text=False)
        text = (result.stdout + result.stderr).decode()
        assert "\x1b" not in text and "=1;\n" not in text and "pwned" in text
    assert "\x1b" not in sonde("diff", file[1], file[1]).stdout
    assert all(stack.count(";") <= 2 for stack in folded(*file))
    table = sonde("script", "--format", "csv", *file).stdout
    assert "\x1b" not in table and ",\"'=1;" in table and ",\"=1;" not in table
    assert samples(*file)[1]["stack"][0]["language"].endswith(HOSTILE)
    assert info(*file)["language_troubles"][0].endswith(HOSTILE)
    assert any(HOSTILE in text for text in read_firefox(*file)["shared"]["stringArray"])
    assert any(HOSTILE in path[-1] for path in svg_frames(export("svg", *file)))
    assert PerfettoTrace(export("perfetto", *file)).samples[1]["stack"][0].endswith(HOSTILE)
    assert any(HOSTILE in name for name in views.of_page(browser, *file))
    assert not browser.evaluate("window.pwned")


def test_gaps_are_counted_by_reason_and_troubles_are_told():
    late, freed = gap("it was late"), gap("it was freed")._replace(language="java")
    sketch = LanguageSketch().run("eval", TOTAL, count=90).run("eval", late, "eval", late, count=6)
    file = sketch.run(JIT, RUN, JIT, freed, count=4).troubles("node is new", "ruby too").save()
    assert sonde("report", *file).stderr.replace("sonde: warning: ", "").splitlines() == [
        "frames of python are missing in 6 of 100 samples: it was late",
        "frames of java are missing in 4 of 100 samples: it was freed", "node is new", "ruby too"]
    facts = info(*file)
    assert facts["languages"] == [
        {"name": "python", "samples": 96, "samples_with_gaps": 6,
         "gaps": [{"reason": "it was late", "samples": 6}]},
        {"name": "java", "samples": 4, "samples_with_gaps": 4,
         "gaps": [{"reason": "it was freed", "samples": 4}]}]
    assert facts["language_troubles"] == ["node is new", "ruby too"]
    assert re.search(r": python in 96 samples, 6 with gaps\n +gap +: in 6: it was late\n",
                     sonde("info", *file).stdout)


def test_whole_stacks_get_no_note(profile):
    for flags in [], ["--native-frames"]:
        assert not sonde("report", *flags, *profile).stderr


def test_flags_of_a_run_time_are_advised_only_if_it_gave_no_frames():
    read = sonde("report", *LanguageSketch().run(JIT, RUN, JIT, count=20).save()).stderr
    assert "a perf map or a jitdump\n" in read and "sonde's -g" not in read
    unread = sonde("report", *LanguageSketch().run(JIT, count=20).save()).stderr
    assert "--perf-basic-prof" in unread and "sonde's -g" not in unread
    by_perf = Sketch().start()
    by_perf.sample(2 * 10**9, CODE, [USER, CODE])
    assert "sonde's -g, which names that of Node and the JVM" in \
        sonde("report", *by_perf.save()).stderr


def test_a_cut_is_told_once():
    file = LanguageSketch().run(MODULE, "ext_leaf", end=DEPTH_LIMIT, count=50).save()
    note, = sonde("report", *file).stderr.splitlines()
    assert "the stack is cut in 50 of 50 samples" in note


def test_no_result_depends_on_jobs():
    sketch = LanguageSketch()
    for i in range(6000):
        leaf = Frame("f", f"/{i % 13}/{i % 3}/u.py", i % 5)
        sketch.run("eval", MODULE.at(i % 7), leaf.at(i % 11))
    file = sketch.save()
    for command in "report -s sym,srcline", "export --format perfetto", "export --format firefox":
        one, many = (sonde(*command.split(), "-j", jobs, *file, text=False) for jobs in (1, 4))
        assert one.stdout == many.stdout
