"""What sonde knows of each CPython, held against its headers, its compiler and its symbols."""

import json
import re
import shutil
import struct
from pathlib import Path

import pytest
from cpython_facts import FIELDS, layout_of
from runtimes import installed
from support import helper, lack, need, run, samples, sonde, with_perf_events

HEADERS = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <stddef.h>
#include <frameobject.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
static size_t kind_bit(void)
{
    PyASCIIObject str;
    size_t bit = 0;

    memset(&str, 0, sizeof(str));
    str.state.kind = 1;
    while (!(((unsigned char *)&str)[bit / 8] >> bit % 8 & 1))
        bit++;
    return bit;
}
"""
LINES = """
import argparse, dis, inspect, json, sys, typing

def each(code):
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from each(constant)

def lines_of(code):
    if hasattr(code, "co_lines"):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts, lines = dict(dis.findlinestarts(code)), [0]
    for offset in range(0, len(code.co_code), 2):
        lines.append(starts.get(offset, lines[-1]))
    return lines[1:]

far_apart = "f(" + "\\n" * 70000 + "a, [" + "b, " * 400 + "]\\n)\\nwhile a:" + "\\n" * 200 + " b"
for source in inspect.getsource(argparse), inspect.getsource(typing), far_apart:
    for code in each(compile(source, "", "exec")):
        table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
        print(json.dumps([code.co_firstlineno, table.hex(), lines_of(code)]))
"""


def meanings(minor, is_free_threaded):
    """The C expression for each field that this version has."""
    frame = "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject"
    has_copies = is_free_threaded and minor >= 14
    members = {
        "_PyRuntimeState": {"runtime_interpreters": "interpreters.head",
                            "runtime_main_thread": minor == 9 and "main_thread",
                            "runtime_gil": minor <= 11 and "ceval.gil"},
        "PyInterpreterState": {
            "interpreter_next": "next", "interpreter_gil": minor >= 12 and "ceval.gil",
            "interpreter_threads": "threads.head" if minor >= 11 else "tstate_head"},
        "PyThreadState": {
            "thread_next": "next", "thread_interpreter": "interp", "thread_id": "thread_id",
            "thread_native_id": minor >= 11 and "native_thread_id",
            "thread_frame": "frame" if minor < 11 else minor >= 13 and "current_frame",
            "thread_cframe": 10 <= minor <= 12 and "cframe"},
        "_PyCFrame": {"cframe_frame": 11 <= minor <= 12 and "current_frame",
                      "cframe_previous": 11 <= minor <= 12 and "previous"},
        frame: {
            "frame_previous": "previous" if minor >= 11 else "f_back",
            "frame_code": "f_executable" if minor >= 13 else "f_code",
            "frame_instruction": "f_lasti" if minor < 11 else "prev_instr" if minor < 13
            else "instr_ptr",
            "frame_entry": "is_entry" if minor == 11 else minor > 11 and "owner",
            "frame_globals": minor < 11 and "f_globals",
            "frame_tlbc_index": has_copies and "tlbc_index"},
        "PyCodeObject": {
            "code_name": "co_qualname" if minor >= 11 else "co_name", "code_file": "co_filename",
            "code_line_table": "co_linetable" if minor >= 10 else "co_lnotab",
            "code_first_line": "co_firstlineno", "code_version": minor >= 12 and "co_version",
            "code_tlbc": has_copies and "co_tlbc", "code_size": minor >= 11 and "co_code_adaptive"},
        "PyObject": {"object_type": "ob_type"},
        "PyASCIIObject": {"object_length": "length"},
        "PyBytesObject": {"bytes_data": "ob_sval"},
    }
    return {"minor": "PY_MINOR_VERSION", "is_free_threaded": str(int(is_free_threaded)),
            "code_size": "sizeof(PyCodeObject)",
            "str_state": "kind_bit() / 8", "str_kind_bit": "kind_bit() % 8",
            "str_ascii_data": "sizeof(PyASCIIObject)", "str_data": "sizeof(PyCompactUnicodeObject)",
            **{field: f"offsetof({kind}, {member})" for kind, fields in members.items()
               for field, member in fields.items() if member}}


def assert_offsets_of_headers(python):
    include, minor, flags = run(python, "-c", "import sys, sysconfig; print(sysconfig.get_path("
                                "'include'), sys.version_info.minor, sys.abiflags, sep=';')"
                                ).stdout.split(";")
    if not Path(include, "Python.h").exists():
        lack("python3-dev")
    wanted = meanings(int(minor), "t" in flags)
    prints = "".join(f'printf("%zu ", (size_t)({wanted.get(field, 0)}));' for field in FIELDS)
    Path("offsets.c").write_text(f"{HEADERS}int main(void) {{ {prints} }}")
    run(need("gcc"), "-w", f"-I{include}", f"-I{include}/internal", "offsets.c", "-o", "offsets")
    assert layout_of(python)[0] == dict(zip(FIELDS, map(int, run("./offsets").stdout.split())))


def test_offsets_are_those_of_the_headers(python):
    assert_offsets_of_headers(python)


def test_so_are_those_of_a_free_threaded_build():
    assert_offsets_of_headers(installed("python3.14t", "python"))


def test_each_instruction_has_the_line_that_python_gives(python):
    codes = [json.loads(line) for line in run(python, "-c", LINES).stdout.splitlines()]
    tables = b"".join(b"%d %d %d\n%s" % (first, len(lines), len(table) // 2, bytes.fromhex(table))
                      for first, table, lines in codes)
    ours = helper("cpython_facts", "lines", layout_of(python)[0]["minor"], input=tables, text=False)
    assert len(codes) > 200
    assert [list(map(int, line.split())) for line in ours.stdout.splitlines()] \
        == [lines for _, _, lines in codes]


def test_cold_parts_of_the_eval_loop_are_found_without_symbols(python):
    symbols = run(need("nm"), "-S", python).stdout
    named = {(int(start, 16), int(start, 16) + int(size, 16)) for start, size in re.findall(
        r"^(\w+) (\w+) [tT] _PyEval_EvalFrameDefault\b", symbols, re.M)}
    if not named:
        pytest.skip("this Python has no symbols to compare with")
    run(need("strip"), "-o", "stripped", python)
    assert layout_of("stripped")[1] == named


def patched(python, symbol, offset, value):
    """A copy with one word of an exported variable changed."""
    address = offset + int(re.search(rf"^(\w+) \w {symbol}\b", run(need("nm"), "-D", python).stdout,
                                     re.M)[1], 16)
    headers = run(need("readelf"), "-lW", python).stdout
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", headers)
    with open(shutil.copy(python, "patched"), "r+b") as file:
        for at, start, size in ([int(number, 16) for number in each] for each in segments):
            if start <= address < start + size:
                file.seek(at + address - start)
                file.write(struct.pack("Q", value))
    return "./patched"


@pytest.mark.parametrize("since, symbol, offset, value, refusal", [
    (11, "Py_Version", 0, 0x030f00f0, "CPython 3.15 is unknown"),
    (11, "Py_Version", 0, 0x030d00b1, "pre-releases of CPython 3.13 are unknown"),
    (9, "PyCode_Type", 32, 256, "has an unknown layout"),
    (13, "_PyRuntime", 8 * 24, 4000, "has an unknown layout"),
])
def test_what_is_not_known_is_refused(python, since, symbol, offset, value, refusal):
    if layout_of(python)[0]["minor"] < since:
        pytest.skip(f"that came with 3.{since}")
    copy = patched(python, symbol, offset, value)
    assert refusal in helper("cpython_facts", "layout", copy, status=1).stderr


@with_perf_events
def test_an_unknown_version_is_named_and_gets_native_frames():
    python = patched(need("/usr/bin/python3"), "Py_Version", 0, 0x030f00f0)
    result = sonde("record", "--", python, "-c", "for _ in range(3000000): pass")
    assert "CPython 3.15 is unknown" in result.stderr
    frames = [frame for sample in samples() for frame in sample["stack"]]
    assert any(frame.get("symbol") == "_PyEval_EvalFrameDefault" for frame in frames)
    assert not any(frame.get("language") for frame in frames)
