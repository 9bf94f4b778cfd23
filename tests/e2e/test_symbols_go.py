"""Stripped Go programs are named from their run-time table, wherever the linker has put it."""

import os
from pathlib import Path

import pytest
from support import need, run
from symbol_tools import functions, names

SOURCE = """package main
    //go:noinline
    func outer(n int) int { return n*n + 3 }
    func main() { println(outer(2)) }"""


@pytest.fixture(scope="module", name="build")
def build_fixture(tmp_path_factory):
    cache = tmp_path_factory.mktemp("go-cache")

    def build(mode, flags):
        Path("main.go").write_text(SOURCE)
        run(need("go"), "build", f"-buildmode={mode}", f"-ldflags=-w {flags}", "-o", "program",
            "main.go", env={**os.environ, "GOCACHE": str(cache)})

    return build


def assert_like_nm(stripped):
    """Every function's first and last byte, but for the linker's marks and wrappers."""
    rows = [line.split() for line in
            run(need("llvm-nm"), "-S", "--defined-only", "program").stdout.splitlines()]
    truth = {int(row[0], 16) + at: row[3].removesuffix(".abi0")
             for row in rows if len(row) == 4 and row[2] in "tT" and int(row[1], 16)
             and row[3].startswith(("runtime.", "main.")) and "[" not in row[3]
             and row[3] not in ("runtime.text", "runtime.etext")
             for at in (0, int(row[1], 16) - 1)}
    assert "main.outer" in truth.values() and len(truth) > 1000
    assert dict(zip(truth, names(Path(stripped), truth, linked=1))) == truth


@pytest.mark.parametrize("mode, flags", [
    ("exe", ""),
    ("pie", "-linkmode=internal"),
    ("pie", "-linkmode=external"),
    ("pie", "-linkmode=external -extldflags=-fuse-ld=lld"),
])
def test_the_table_is_found_with_and_without_sections(build, mode, flags):
    if "lld" in flags:
        need("ld.lld")
    build(mode, flags)
    run("strip", "program", "-o", "stripped")
    assert_like_nm("stripped")
    run(need("llvm-objcopy"), "--strip-sections", "program", "bare")
    assert_like_nm("bare")


def test_a_symbol_table_of_only_the_c_code_is_completed(build):
    build("pie", "-linkmode=external")
    run("strip", "--discard-all", "program", "-o", "stripped")
    assert "main" in functions("stripped") and "main.outer" not in functions("stripped")
    assert_like_nm("stripped")


def test_another_programs_table_in_the_data_is_passed_over(build):
    build("exe", "")
    Path("program").rename("payload")
    Path("payload.s").write_text("""
        .section .data.rel.ro, "aw"
        .balign 64
        .incbin "payload"
        .data
        .balign 64
        .incbin "payload"
        .section .note.GNU-stack, "", %progbits
    """)
    run("gcc", "-c", "payload.s")
    build("pie", f"-linkmode=external -extldflags={Path('payload.o').resolve()}")
    run("strip", "program", "-o", "stripped")
    assert_like_nm("stripped")
