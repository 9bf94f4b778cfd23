"""`sonde annotate` shows the source of a function of a language."""

import os
import re
import tempfile
from pathlib import Path

import pytest
from sketch_languages import JIT, Frame, LanguageSketch
from support import jsonl, need_root, sonde

SOURCE = "import os\ndef total(items):\n    n = 0\n    for i in items:\n\tn += i\n" + \
         "    pass\n" * 30 + "    return done(n)\ndef other():\n"
NOBODY = 65534


def recording(path, uid=0):
    total, sketch = Frame("total", str(path), 2), LanguageSketch()
    if uid is not None:
        sketch.owner(uid)
    sketch.run("eval", total.at(5), count=3).run("eval", total.at(4))
    return sketch.run("eval", total.at(36), Frame("done"), count=2).save()


@pytest.fixture
def source():
    Path("cart.py").write_text(SOURCE)
    return Path("cart.py").resolve()


def test_lines_have_their_shares(source):
    file = recording(source, os.geteuid())
    text = sonde("annotate", "total", *file).stdout
    assert f"total in {source}: 66.67% self, 33.33% in its calls" in text
    assert re.search(r"^ +2  def total\(items\):\n +3      n = 0\n"
                     r" +25\.00% +4      for i in items:\n +75\.00% +5      n \+= i\n", text, re.M)
    assert re.search(r" 13      pass\n +\.\.\.\n +28      pass\n", text)
    assert re.search(r"100\.00% +36      return done\(n\)\n$", text) and "import" not in text
    rows = {row["line"]: row for row in jsonl("total", *file, command="annotate")}
    assert (rows[5]["samples"], rows[5]["source"], rows[36]["call_samples"]) == (3, "\tn += i", 2)
    assert "address" not in rows[5]


def test_it_says_why_there_is_no_text(source):
    file = recording(source, os.geteuid())

    def shown(*flags):
        text = sonde("annotate", "total", *flags, *file).stdout
        assert re.search(r"75\.00% +5 ", text)
        return text

    os.utime("perf.data", (1, 1))
    assert "newer than the recording" in shown() and "n += i" not in shown()
    assert "n += i" in shown("--trust-source")
    source.write_text("def total():\n")
    assert "fewer lines" in shown("--trust-source")
    source.unlink()
    assert "not found" in shown()
    file = recording("<string>")
    assert "its source is in no file" in shown()


def test_java_sources_lie_in_the_folders_of_their_package():
    Path("src/com/shop").mkdir(parents=True)
    Path("src/com/shop/Cart.java").write_text("class Cart {\n    return price;\n")
    method = Frame("com.shop.Cart$Item.price", "Cart.java", 2, "java")
    file = LanguageSketch().run(JIT, method.at(2)).save()
    assert "return price;" in sonde("annotate", "--prefix", "src", *file).stdout


def test_a_line_may_be_unknown_or_absurd(source):
    total = Frame("total", str(source), 2**32 - 1)
    file = LanguageSketch().owner(0).run("eval", total).run("eval", total.at(2**32 - 2)).save()
    rows = jsonl(*file, command="annotate")
    assert [row["samples"] for row in rows] == [1, 1] and "line" not in rows[0]


@pytest.mark.parametrize("uid", [NOBODY, None])
def test_root_shows_only_what_the_process_could_read(uid):
    need_root()
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as secret:
        secret.write(SOURCE)
        secret.flush()
        text = sonde("annotate", "total", *recording(secret.name, uid)).stdout
        assert "may not read it" in text and "n += i" not in text
        os.chmod(secret.name, 0o644)
        assert "n += i" in sonde("annotate", "total", *recording(secret.name, uid)).stdout
