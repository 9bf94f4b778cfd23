"""Names from ELF files: every linker's layout, stubs, stripped programs and foreign files."""

import ctypes
import re
import struct
from pathlib import Path

import pytest
from support import need, run, shared
from symbol_tools import addresses_in, assert_like_llvm, build_id, functions, names, symbolize

CALLER = """
    int puts(const char *); unsigned long strlen(const char *);
    __attribute__((noinline)) static int local(char *s) { return puts(s) + 1; }
    int main(int n, char **v) { return local(v[0]) + strlen(v[n]); }
"""


def build(source, *flags, compiler="gcc", name="source.c"):
    Path(name).write_text(source)
    run(need(compiler), "-O2", name, *flags, "-o", "program")
    return Path("program")


def assert_names_like_nm(program, wanted, reference=None):
    symbols = functions(reference or program)
    for name in wanted:
        start, size = symbols[name]
        assert names(program, [start, start + size - 1], linked=1) == [name, name]


def callees(program, function):
    """The names of what `function` calls, by our symbols for objdump's addresses."""
    text = run(need("llvm-objdump"), "-d", f"--disassemble-symbols={function}", program).stdout
    targets = re.findall(r"\t(?:call[ql]?|bl|jal)\s+0x([0-9a-f]+)", text)
    return set(names(program, [int(target, 16) for target in targets], linked=1))


@pytest.mark.parametrize("flags", [
    "-pie", "-no-pie -fno-pie", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold", "-static",
    "-static-pie", "-static -fuse-ld=lld", "-fcf-protection -Wl,-z,ibtplt",
    "-fuse-ld=lld -Wl,-z,force-ibt"])
def test_linker_layouts(flags):
    program = build(CALLER, *flags.split())
    assert_names_like_nm(program, ["main", "local"])
    assert callees(program, "main") == {"local", "strlen@plt"}


@pytest.mark.parametrize("target", ["aarch64", "aarch64_be", "riscv64", "i386", "armv7"])
def test_foreign_libraries(target):
    program = build(CALLER, f"--target={target}-linux-gnu", "-g", "-fPIC", "-shared", "-nostdlib",
                    "-fuse-ld=lld", *(["-mno-relax"] if target == "riscv64" else []),
                    compiler="clang")
    assert_names_like_nm(program, ["main", "local"])
    plt = re.search(r"\.plt +PROGBITS +(\w+) \w+ (\w+)", run("readelf", "-SW", program).stdout)
    end = int(plt[1], 16) + int(plt[2], 16)
    first, second = re.findall(r"JU?MP_SLOT +\w+ +(\w+)", run("readelf", "-rW", program).stdout)
    assert names(program, [end - 33, end - 32, end - 21, end - 16, end - 5], linked=1) == \
        [None, *[f"{first}@plt"] * 2, *[f"{second}@plt"] * 2]


def test_thumb_functions_start_at_even_addresses():
    program = build(CALLER, "--target=armv7-linux-gnueabi", "-mthumb", "-fPIC", "-shared",
                    "-nostdlib", "-fuse-ld=lld", compiler="clang")
    assert_names_like_nm(program, ["main", "local"])


def test_sizes_labels_and_aliases():
    program = build("""
        .text
        .globl __impl, api, label
        .type __impl, @function; .type api, @function; .type a_local_alias, @function
        a_local_alias: __impl: api: .fill 4, 1, 0x90
        inside: .fill 4, 1, 0x90
        .size __impl, 8; .size api, 8; .size a_local_alias, 8
        .fill 8, 1, 0xcc
        label: .fill 4, 1, 0x90
        "$d": .fill 4, 1, 0x90
        last: .fill 4, 1, 0x90
        """, "-shared", "-nostdlib", name="source.s")
    start = functions(program)["api"][0]
    assert names(program, range(start, start + 32, 4), linked=1) == \
        ["api", "api", None, None, "label", "label", "last", None]


def test_stripped_programs():
    program = build(CALLER, "-rdynamic", "-Wl,--build-id=none")
    run("strip", program, "-o", "stripped")
    assert_names_like_nm(Path("stripped"), ["main"], reference=program)
    assert names(Path("stripped"), [functions(program)["local"][0]], linked=1) == [None]

    run(need("llvm-objcopy"), "--strip-sections", "stripped", "bare")
    assert_names_like_nm(Path("bare"), ["main"], reference=program)

    run("objcopy", "--only-keep-debug", program, "mini")
    run("objcopy", "-S", "--keep-symbol=local", "mini")
    run(need("xz"), "-0", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "stripped")
    assert_names_like_nm(Path("stripped"), ["main", "local"], reference=program)


def test_go():
    Path("main.go").write_text("""package main
        func inner(n int) int { return n*n + 3 }
        //go:noinline
        func outer(n int) int { return inner(n) * inner(n+1) }
        func main() { println(outer(2)) }""")
    run(need("go"), "build", "-ldflags=-compressdwarf=false", "-o", "program", "main.go")
    run("strip", "program", "-o", "stripped")
    assert_names_like_nm(Path("stripped"), ["main.outer", "main.main", "runtime.mallocgc"],
                         reference="program")
    assert_like_llvm(Path("program"), addresses_in({"": functions("program")["main.outer"]}))


def test_own_vdso_by_build_id():
    line = next(line for line in open("/proc/self/maps") if "[vdso]" in line)
    start, end = (int(word, 16) for word in line.split()[0].split("-"))
    Path("copy.so").write_bytes(ctypes.string_at(start, end - start))
    name, (address, _) = next(item for item in functions("copy.so", "-D").items()
                              if re.match(r"__\w+_clock_gettime(@|$)", item[0]))
    assert names("[vdso]", [address], id=build_id("copy.so")) == [name.split("@")[0]]
    assert symbolize("[vdso]", [address], id="ab" * 20) == ([[[None, None, 0]]], "was not found")


def test_vdso_code_behind_a_stub_has_its_name():
    folder = shared("guest/x86_64")
    symbols = {name.split("@")[0]: at for name, at in functions(folder / "vdso.so", "-D").items()}
    start, size = symbols["__vdso_clock_gettime"]
    jump = struct.unpack_from("<Bi", (folder / "vdso.so").read_bytes(), start + size - 5)
    assert jump[0] == 0xe9
    assert names("[vdso]", [start, start + size + jump[1] + 40], symfs=folder) == \
        ["__vdso_clock_gettime"] * 2


def test_powerpc64_descriptors_give_plain_names():
    program = shared("guest/ppc64/symfs/t/chain")
    lines = run("objdump", "-t", program).stdout + run("readelf", "-x", ".opd", program).stdout
    descriptor = int(re.search(r"^(\w+) .* \.opd\s.* main$", lines, re.M)[1], 16)
    words = {int(row[0], 16): "".join(row[1].split())
             for row in re.findall(r"^  0x(\w+) ((?:\w{8} )+)", lines, re.M)}
    entry = int("".join(words.values())[2 * (descriptor - min(words)):][:16], 16)
    assert names(program, [entry, entry + 8], linked=1) == ["main", "main"]
    stub = re.search(r"^(\w+) .*\.plt_call\.(\w+)", run("nm", program).stdout, re.M)
    assert names(program, [int(stub[1], 16)], linked=1) == [f"{stub[2]}@plt"]
