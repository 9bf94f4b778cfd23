"""The evaluator against the C compiler, on random expressions."""

import random
import re

import pytest
from print_formats import Catalog
from support import need, run

TYPEDEFS = {"u8": "unsigned char", "s8": "signed char", "u16": "unsigned short", "s16": "short",
            "u32": "unsigned", "u64": "unsigned long long", "s64": "long long", "bool": "_Bool"}
FIELD_TYPES = ["u8", "s8", "u16", "s16", "int", "u32", "long", "unsigned long", "s64", "u64"]
TYPES = [*FIELD_TYPES, "bool", "short", "unsigned", "long long", "long unsigned int"]
EDGES = [0, 1, 2, 7, 127, 128, 255, 0x7fff, 0xffff, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1]
LOOSER_THAN_SHIFT = "< <= > >= == != & & ^ ^ | | && ||".split()
BYTES = bytes(range(0x7c, 0x8c))


class Expressions(random.Random):
    """Expressions without undefined behaviour, and with few brackets, so that precedence counts."""

    def number(self):
        value = self.choice([*EDGES, self.getrandbits(self.choice([4, 31, 63]))])
        suffix = self.choice(["", "", "u", "L", "UL", "ll"])
        return self.choice(["%d", "%#x", "0%o"]) % value + suffix

    def leaf(self):
        field = f"REC->f{self.randrange(len(FIELD_TYPES))}"
        return self.choice([field, field, field, self.number(), self.number(), r"'\n'",
                            f"*({self.choice(['u16', 's16', 'int', 'u64'])} *)&REC->bytes[8]"])

    def operand(self, depth):
        if depth == 0:
            return self.leaf()
        a, b, c = (lambda: self.chain(depth - 1) for _ in range(3))
        kind = self.choice(TYPES)
        return self.choice([
            self.leaf,
            lambda: f"({a()})",
            lambda: f"{self.choice('-+~!')} {self.operand(depth - 1)}",
            lambda: f"({kind}){self.operand(depth - 1)}",
            lambda: f"({a()} ? {b()} : {c()})",
            lambda: f"({a()} ? {b()} : {self.leaf()} ? {c()} : {self.leaf()})",
            lambda: f"({a()} ?: {b()})",
            lambda: f"({a()}, {b()})",
            lambda: f"sizeof({a()})",
            lambda: f"(typeof({a()}))({b()})",
            lambda: f"REC->bytes[({a()}) & 15]",
            lambda: f"(unsigned long)(({kind} *)REC->f7 + (s8)({a()}))",
            lambda: f"(({kind} *)4096 - ({kind} *)(64L * (u8)({a()})))",
            lambda: f"({{ {kind} v{depth} = {a()}; if ({b()}) v{depth} "
                    f"{self.choice(['=', '+=', '*=', '^='])} {c()}; v{depth}; }})",
        ])()

    def chain(self, depth):
        text, after_shift = self.operand(depth), False
        for _ in range(self.randrange(4)):
            tight = [] if after_shift else "+ + - - * * / / % % << << >> >>".split() * 2
            operator, right = self.choice(LOOSER_THAN_SHIFT + tight), self.operand(depth)
            after_shift = operator in ("<<", ">>")
            if after_shift:
                right = f"({right} & 31)"
            elif operator in "/%":
                right = self.choice([f"(({right} & 63) + 1)", f"(-2 - (u8){right})"])
            text += f" {operator} {right}"
        return text


def compiled_values(target, fields, expressions):
    """What clang folds each expression to."""
    source = "".join(f"typedef {spelled} {name};\n" for name, spelled in TYPEDEFS.items())
    source += "static const struct {" + "".join(f"{declared};" for declared in fields)
    source += " _Alignas(8) u8 bytes[16]; } record = {"
    source += "".join(f"{v}ull," for v in fields.values())
    source += "{" + ",".join(map(str, BYTES)) + "}};\n#define REC (&record)\n"
    source += "".join(f"u64 e{i}(void) {{ return {e}; }}\n" for i, e in enumerate(expressions))
    code = run(need("clang"), "-target", target, "-w", "-O1", "-fwrapv", "-fno-strict-aliasing",
               "-fno-delete-null-pointer-checks", "-S", "-emit-llvm", "-xc", "-", "-o-",
               input=source).stdout
    return [int(value) for value in re.findall(r"ret i64 (\S+)", code)]


@pytest.mark.parametrize("target, word, order", [
    ("x86_64-linux-gnu", 8, "little"), ("armv7-linux-gnueabi", 4, "little"),
    ("powerpc64-linux-gnu", 8, "big"), ("powerpc-linux-gnu", 4, "big")])
def test_random_expressions_have_the_compilers_value(target, word, order):
    generator = Expressions(target)
    fields = {f"{kind} f{i}": generator.getrandbits(64) | 0x80 << 8 * generator.randrange(8)
              for i, kind in enumerate(FIELD_TYPES)}
    expressions = [generator.chain(generator.randrange(3)) for _ in range(400)]
    catalog = Catalog(word, order)
    for expression in expressions:
        catalog.send("print", data=catalog.add(f'"%lld", (s64)({expression})',
                                               {**fields, "u8 bytes[16]": BYTES}))
    expected = compiled_values(target, fields, expressions)
    assert len(expected) == len(expressions)
    for expression, value, (_, text) in zip(expressions, expected, catalog.run()[1::2]):
        assert text == str(value), expression
