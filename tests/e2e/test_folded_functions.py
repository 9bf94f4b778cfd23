"""Functions that share their code get the name that a call site proves, or else all their names."""

import re

import pytest
from bpf import both_ways
from recording import forget_files, profile
from support import PROGRAMS, compile_program, folded, need, run, samples, sonde, with_perf_events
from symbol_tools import functions

pytestmark = with_perf_events
ALL = "a_wrong | b_right | c_wrong"
STATICS = "static_a_wrong | static_b_right | static_c_wrong"
LINKERS = [("clang", "lld"), ("gcc", "lld"), ("gcc", "gold"), ("gcc", "mold")]


def build(compiler, linker, source="folded.c", *flags):
    need(f"ld.{linker}")
    own_folding = ["-fno-ipa-icf"] if compiler in ("gcc", "g++") else []
    return compile_program(f"cases/{source}", "-ffunction-sections", f"-fuse-ld={linker}",
                           "-Wl,--icf=all", *own_folding, *flags, output="prog", compiler=compiler)


def cases(stacks):
    """The commonest stack below each case."""
    by_weight = sorted(stacks, key=stacks.get)
    return dict(match.groups() for stack in by_weight
                if (match := re.search(r";case_(\w+);(.*)", stack)))


def below_main(stacks):
    return {stack.split("main;")[-1] for stack, count in stacks.items()
            if count > 5 and "main;" in stack}


@pytest.mark.parametrize("compiler, linker", LINKERS)
@both_ways
def test_the_call_site_names_the_function(compiler, linker):
    program = build(compiler, linker)
    found = cases(profile(program))
    # Only gold keeps the addresses in the DWARF of a function that it folds away.
    inlined = ["b_right;right_inlined_[i]"] + ["b_right"] * (linker != "gold")
    right = found["direct"]
    assert right in inlined
    assert found.pop("folded_jump") in [f"b_right_jumper;{name}"
                                        for name in [right] + [ALL] * (linker != "gold")]
    assert found == {"direct": right, "static": "static_b_right", "pointer": ALL,
                     "alias": "aliased", "jump": f"lone_jumper;{right}"}

    source = (PROGRAMS / "cases/folded.c").read_text().splitlines()
    for row in samples("-F", "+srcline"):
        leaf = row["stack"][0]
        if re.search("right|wrong", leaf["symbol"] or "") and "line" in leaf:
            assert "the right line" in source[leaf["line"] - 1], leaf

    forget_files(program)
    assert cases(folded()) == {
        "direct": ALL, "static": STATICS, "pointer": ALL, "alias": "aliased",
        "jump": f"lone_jumper;{ALL}", "folded_jump": f"a_wrong_jumper | b_right_jumper;{ALL}"}


def test_all_names_without_dwarf():
    found = cases(profile(build("clang", "lld", "folded.c", "-g0")))
    assert (found["direct"], found["static"]) == (ALL, STATICS)


def test_a_plt_stub_names_the_function_without_dwarf(tmp_path):
    library = build("clang", "lld", "folded.c", "-g0", "-shared", "-fPIC",
                    "-fno-semantic-interposition", "-Wl,-Bsymbolic")
    (tmp_path / "user.c").write_text("void b_right(void); int main(void) { b_right(); return 0; }")
    run("gcc", "user.c", library, "-o", "user")
    assert below_main(profile("./user")) == {"b_right"}


def test_any_of_the_names_selects_the_function():
    profile(build("clang", "lld", "folded.c", "-g0"))
    assert {stack.split(";")[-1] for stack in folded("--symbols", "c_wrong")} == {ALL}
    assert ALL in sonde("annotate", "--stdio", "c_wrong").stdout


def test_annotate_says_why_a_function_of_several_names_has_no_lines():
    profile(build("clang", "lld", "folded.c"))
    listing = sonde("annotate", "--stdio", ALL).stdout
    assert "share this code" in listing and "build with -g" not in listing
    assert re.search("^b_right in ", listing, re.M)  # where its call site proves that name


def test_gcc_folds_static_functions_by_itself():
    program = compile_program("cases/folded.c", output="prog")
    found = cases(profile(program))
    assert found["alias"] == "aliased" and found["pointer"].startswith("b_right")
    assert found["static"] == "static_b_right"
    forget_files(program)
    assert cases(folded())["static"] == STATICS


def test_gcc_folds_at_link_time():
    program = compile_program("cases/folded.c", "-flto", "-fno-ipa-sra", output="prog")
    assert cases(profile(program))["static"] == "static_b_right"
    forget_files(program)
    assert cases(folded())["static"] == STATICS


@pytest.mark.parametrize("compiler, linker", [("clang++", "lld"), ("g++", "gold")])
def test_templates_overloads_and_constructors(compiler, linker):
    found = below_main(profile(build(compiler, linker, "folded.cc")))
    many, = (name for name in found if "|" in name)
    assert re.fullmatch(r"(step<\d+> \| ){8}292 more", many)
    assert found - {many} == {"step<123>", "load(long)", "Shape::Shape"}


def test_rust_merges_functions_by_itself(tmp_path):
    spin = "{ let mut x = 1u64; for _ in 0..40000000 { x = black_box(x ^ 3); } }"
    (tmp_path / "twins.rs").write_text(
        "use std::hint::black_box;\n"
        f"#[inline(never)] pub fn a_wrong() {spin}\n#[inline(never)] pub fn b_right() {spin}\n"
        "fn main() { if black_box(false) { a_wrong(); } b_right(); black_box(0); }\n")
    run(need("rustc"), "-O", "-g", "-Clink-dead-code", "twins.rs")
    twins = [place for name, place in functions("twins").items()
             if re.search("a_wrong|b_right", name)]
    assert len(twins) == 2 and twins[0] == twins[1]
    stacks = profile("./twins")
    assert "twins::b_right" in max(stacks, key=stacks.get)
