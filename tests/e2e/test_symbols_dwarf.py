"""Inlined frames, lines and demangled names, in every layout of debug information."""

import re
import shutil
from pathlib import Path

import pytest
from support import BUILD, PROGRAMS, compile_program, lack, need, run
from symbol_tools import (INLINES, addresses_in, assert_like_llvm, build_id, functions, names,
                          symbolize)


def build(*flags, compiler="g++", output="names"):
    return compile_program("names.cc", "-Wl,--build-id", *flags, compiler=compiler, output=output)


def own_addresses(program):
    return addresses_in({name: extent for name, extent in functions(program).items()
                         if "geo" in name or name == "main"})


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_names_are_qualified_and_only_overloads_have_parameters(compiler):
    program = build(compiler=compiler)
    addresses = own_addresses(program)
    rows, _ = symbolize(program, addresses, linked=1, detail=INLINES)
    stacks = {";".join(frame[0] for frame in reversed(frames)) for frames in rows}
    assert {"geo::load(int);geo::Grid<int>::relax;(anonymous namespace)::hidden",
            "geo::load(double);geo::Grid<double>::relax;(anonymous namespace)::hidden",
            "geo::alone", "main"} <= stacks
    assert symbolize(program, addresses[::-1], linked=1, detail=INLINES)[0] == rows[::-1]
    assert_like_llvm(program, addresses)


def test_compressed_sections():
    program = build()
    for method in ["zlib", "zlib-gnu", "zstd"]:
        run("objcopy", f"--compress-debug-sections={method}", program, method)
        assert_like_llvm(Path(method), own_addresses(program), reference=program)


@pytest.mark.parametrize("compiler,flags", [
    ("g++", ["-gdwarf-4", "-fno-reorder-functions"]), ("g++", ["-gdwarf-5"]),
    ("g++", ["-gdwarf-5", "-fno-reorder-functions"]), ("clang++", ["-gdwarf-4"]),
    ("clang++", ["-gdwarf-5"])])
def test_split_dwarf(compiler, flags):
    whole = build(*flags, compiler=compiler, output="whole")
    Path("first.c").write_text("int first(int n) { return n * n; }")
    run(compiler, "-O2", "-gsplit-dwarf", *flags, "-c", "-xc++", "first.c", PROGRAMS / "names.cc")
    run(compiler, "first.o", "names.o", "-o", "split")
    expected, _ = symbolize(whole, own_addresses(whole), linked=1, detail=3)
    assert max(map(len, expected)) == 3

    def frames():
        return symbolize(Path("split"), own_addresses("split"), linked=1, detail=3)[0]

    assert frames() == expected
    if compiler == "g++" and "-gdwarf-5" in flags:
        return  # No packer of Debian 12 can read these.
    run(need("llvm-dwp"), "first.dwo", "names.dwo", "-o", "split.dwp")
    shutil.move("first.dwo", "names.dwo")
    assert frames() == expected
    Path("split.dwp").unlink()
    assert max(map(len, frames())) == 1, "another unit's .dwo must not be taken"


def test_dwz_and_separate_debug_file():
    program = build()
    for copy in "ab":
        run("objcopy", "--only-keep-debug", program, f"{copy}.debug")
    run(need("dwz"), "-m", "common.debug", "a.debug", "b.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=a.debug", program, "stripped")
    assert_like_llvm(Path("stripped"), own_addresses(program), reference=program)


def test_c_library_with_its_debug_package():
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    identity = build_id(libc)
    debug = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    if not debug.exists():
        lack("libc6-dbg")
    symbols = functions(debug)
    wanted = ["malloc", "free", "nanosleep", "_int_malloc", "qsort_r"]
    assert names(libc, [symbols[name][0] for name in wanted], linked=1) == wanted
    addresses = addresses_in({name: symbols[name] for name in wanted}, 7)
    cold = symbolize(libc, addresses, linked=1, detail=3)
    assert list(Path("cache/sonde").glob("*.section"))
    assert symbolize(libc, addresses, linked=1, detail=3) == cold
    assert_like_llvm(libc, addresses)


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(flags):
    Path("shapes.rs").write_text("""
        #![no_std]
        pub struct Ring<T>(T);
        pub trait Turn { fn turn(&self) -> u32; }
        #[inline(always)] fn inner(n: u32) -> u32 { n.rotate_left(3) ^ 5 }
        impl Turn for Ring<u32> { #[inline(never)] fn turn(&self) -> u32 { inner(self.0) } }
        """)
    run(need("rustc"), "-O", "-g", "--crate-type=lib", "--emit=obj", *flags, "shapes.rs")
    run("gcc", "-shared", "shapes.o", "-o", "shapes.so")
    addresses = addresses_in(functions("shapes.so"))
    rows, _ = symbolize(Path("shapes.so"), addresses, linked=1, detail=INLINES)
    tails = {tuple(frame[0] for frame in frames[-2:]) for frames in rows}
    assert ("shapes::inner", "<shapes::Ring<u32> as shapes::Turn>::turn") in tails
    assert_like_llvm(Path("shapes.so"), addresses)


def test_only_the_demanglers_of_libiberty_are_linked():
    members = set(re.findall(r"libiberty\.a\((.*?)\)", (BUILD / "sonde.map").read_text()))
    assert members - {"safe-ctype.o"} == {"cp-demangle.o", "rust-demangle.o", "d-demangle.o",
                                          "cplus-dem.o"}
