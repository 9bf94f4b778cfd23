"""Each compiler's names are shown as its users write them, and no C name is taken for one."""

import re
from pathlib import Path

import pytest
from recording import forget_files
from support import folded, need, need_perf_events, run, sonde
from symbol_tools import INLINES, addresses_in, functions, names, symbolize


def build(source, text, *command):
    Path(source).write_text(text)
    run(need(command[0]), *command[1:])


def shown(pattern, program="program"):
    """The names of the functions whose symbols match, sorted."""
    starts = {start for name, (start, _) in functions(program).items() if re.match(pattern, name)}
    return sorted(names(Path(program), starts, linked=1))


def inlined_in(pattern):
    symbols = {name: at for name, at in functions("program").items() if re.match(pattern, name)}
    rows, _ = symbolize(Path("program"), addresses_in(symbols), linked=1, detail=INLINES)
    return {frame[0] for frames in rows for frame in frames[:-1]}


def test_c_names_stay():
    lookalikes = ["Ljava", "_Dmalloc", "_ada_boost", "camlFoo__bar_12", "camlish", "foo__bar"]
    build("program.c", "int foo_E, fooB; int main(void) {}" + "".join(
        f"int {name}(void) {{ return {n}; }}" for n, name in enumerate(lookalikes)),
        "gcc", "program.c", "-o", "program")
    assert shown("|".join(lookalikes)) == lookalikes


def test_ocaml():
    build("solver.ml", """
        let[@inline never] inner_loop n = n * 3
        let[@inline never] ( +| ) a b = inner_loop a + b
        let twice = List.map (fun n -> n +| 1) (List.map (fun n -> n +| 2) [1])""",
          "ocamlopt", "solver.ml", "-o", "program")
    plus, first, second, inner = shown(r"camlSolver.*_\d+$")
    assert (plus, inner) == ("Solver.+|", "Solver.inner_loop")
    assert first != second and all(re.fullmatch(r"Solver\..*_\d+", it) for it in (first, second))


def test_ada_beside_c():
    build("helper.c", "void foo__bar(void) {}", "gcc", "-c", "helper.c")
    Path("geo.ads").write_text("""package Geo is
        Sum : Integer := 0 with Volatile;
        procedure Load (N : Integer);
        procedure Load (N : Float);
        function "+" (A, B : Boolean) return Boolean;
    end Geo;""")
    Path("geo.adb").write_text("""package body Geo is
        procedure Add (N : Integer) with Inline_Always;
        procedure Add (N : Integer) is begin Sum := Sum + N; end;
        procedure Load (N : Integer) is begin Add (N); end;
        procedure Load (N : Float) is begin Sum := Integer (N); end;
        function "+" (A, B : Boolean) return Boolean is (A or B);
    end Geo;""")
    build("program.adb", "with Geo; procedure Program is begin Geo.Load (1); end;",
          "gnatmake", "-g", "-O1", "program.adb", "-largs", "helper.o")
    assert shown("geo__(load|O)|_ada_|foo") == [
        "foo__bar", 'geo."+"', "geo.load", "geo.load#2", "program"]
    assert inlined_in("geo__load") == {"geo.add"}


def test_a_recording_carries_what_tells_ada_from_c():
    need_perf_events()
    build("helper.c", "void foo__bar(void) { for (volatile int i = 0; i < 50000000; i++); }",
          "gcc", "-c", "helper.c")
    build("program.adb", """procedure Program is
        procedure Helper with Import, Convention => C, External_Name => "foo__bar";
        procedure Inner is begin Helper; end;
    begin Inner; end;""", "gnatmake", "program.adb", "-largs", "helper.o")
    sonde("record", "-q", "./program")
    forget_files(Path("program"))
    assert any(stack.endswith(";main;program;program.inner;foo__bar") for stack in folded())


def test_d():
    build("geo.d", """module geo;
        shared int sum;
        pragma(inline, true) void add(int n) { sum = n * 7; }
        void load(int n) { add(n); }
        void load(double n) { sum = 2; }
        struct Ring(T) { pragma(inline, false) T turn(T n) const { return n + 1; } }
        void main() { sum = Ring!int().turn(sum); }""", "gdc", "-g", "-O1", "geo.d",
          "-o", "program")
    assert shown("_D3geo.*(load|turn)|_Dmain") == [
        "D main", "geo.Ring!(int).Ring.turn", "geo.load(double)", "geo.load(int)"]
    assert inlined_in("_D3geo4load") == {"geo.add"}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_lambdas_and_local_classes_have_names_of_their_own(compiler):
    build("program.cc", """
        volatile int sum;
        int main(int n, char **) {
            [n]() __attribute__((always_inline)) { sum = n + 1; }();
            [n]() __attribute__((noinline)) { sum = n + 2; }();
            { [n]() __attribute__((always_inline)) { sum = n + 3; }(); }
            [n]() __attribute__((noinline)) { sum = n + 4; }();
            { struct Local { __attribute__((noinline)) static void f() { sum = 5; } }; Local::f(); }
            { struct Local { __attribute__((noinline)) static void f() { sum = 6; } }; Local::f(); }
        }""", compiler, "-O1", "-g", "program.cc", "-o", "program")
    found = {*shown("_ZZ4main"), *inlined_in("main$")}
    assert len(found) == 6 and {"main::Local::f", "main::Local::f#2"} < found
    if compiler == "g++":
        assert [re.search(r"#(\d)", name)[1] for name in sorted(inlined_in("main$"))] == ["1", "3"]


def test_rust_closures_have_names_of_their_own():
    build("program.rs", """
        use std::ptr::write_volatile;
        #[inline(never)] fn pass(f: &dyn Fn(*mut u8), to: *mut u8) { f(to) }
        #[inline(never)] pub fn kept(to: *mut u8) -> [&'static dyn Fn(*mut u8); 2] {
            pass(&|_| (), to);
            [&|to| unsafe { write_volatile(to, 1) }, &|to| unsafe { write_volatile(to, 2) }]
        }
        #[inline(never)] pub fn inlined(to: *mut u8) {
            (|| unsafe { write_volatile(to, 3) })();
            (|| (|| unsafe { write_volatile(to, 4) })())();
        }""", "rustc", "-g", "-O", "--crate-type=dylib", "-Cprefer-dynamic", "program.rs", "-o",
          "program")
    kept = shown(".*7program4kept.")
    assert len(set(kept)) == len(kept) >= 3
    assert {name for name in inlined_in(".*7program7inlined") if "closure" in name} == {
        "program::inlined::{closure#0}", "program::inlined::{closure#1}",
        "program::inlined::{closure#1}::{closure#0}"}
