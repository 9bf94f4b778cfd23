"""The evaluator of `print fmt`: helpers, printf, unknown values, types and limits."""

import ipaddress
import random
import struct
import uuid
from pathlib import Path

import pytest
from print_formats import Catalog, printed
from support import PROGRAMS, need, run

TEXT = 0xffffffff81000000  # where the driver has symbols
X86_PAGE = "((struct page *)vmemmap_base) + (REC->pfn)"


@pytest.mark.parametrize("conversion, value, text", [
    ("%d %%", -5, "-5 %"), ("%u", -1, "4294967295"), ("%hhd", 0x1ff, "-1"), ("%hx", -1, "ffff"),
    ("%-5d|", 12, "12   |"), ("%05d", -12, "-0012"), ("%+d", 3, "+3"), ("%#06X", 171, "0X00AB"),
    ("%#o", 8, "010"), ("%6.3d", 5, "   005"), ("%c", 65, "A"), ("%Lx", -1, "f" * 16),
    ("%p", 0xabc, "0000000000000abc"), ("%6p", 0xabc, "   abc"), ("%s", 0, "(null)"),
    ("%pe", -12, "-ENOMEM"), ("%pS", TEXT + 0x123, "f1+0x23/0x100"), ("%ps", TEXT + 0x123, "f1"),
    ("%pB", TEXT + 0x200, "f1+0x100/0x100"), ("%pf", TEXT + 0x100100, "f1 [mod]"),
    ("%pS", 0x1000, "0x1000"),
    # Here the kernel departs from C.
    ("%#x", 0, "0x0"), ("%.0d", 0, "0"), ("%06.3d", 5, "000005"), ("a%fb", 1, "a"),
])
def test_printf_is_the_kernels(conversion, value, text):
    assert printed(f'"{conversion}", REC->x', {"s64 x": value}) == text


def socket6(address, port):
    return struct.pack("<H", 10) + struct.pack(">HI16sI", port, 0, address.packed, 0)


@pytest.mark.parametrize("conversion, data, text", [
    ("%pI4", bytes([10, 0, 0, 1]), "10.0.0.1"), ("%pi4", bytes([10, 0, 0, 1]), "010.000.000.001"),
    ("%pI4h", bytes([1, 0, 0, 10]), "10.0.0.1"),
    ("%pI6c", bytes(10) + b"\xff\xff\1\2\3\4", "::ffff:1.2.3.4"),
    ("%pISpc", b"\2\0\0\x50\x7f\0\0\1" + bytes(20), "127.0.0.1:80"),
    ("%pISpc", socket6(ipaddress.ip_address("fe80::1"), 443), "[fe80::1]:443"),
    ("%pM", b"\1\2\3\4\5\xff", "01:02:03:04:05:ff"), ("%pmR", b"\1\2\3\4\5\xff", "ff0504030201"),
    ("%pU", bytes(range(16)), str(uuid.UUID(bytes=bytes(range(16))))),
    ("%pUL", bytes(range(16)), str(uuid.UUID(bytes_le=bytes(range(16)))).upper()),
    ("%3phD", b"\1\2\3\4", "01-02-03"), ("%3pE", b"a\n\1", r"a\n\001"),
    ("%pa", bytes([1, 2, 0, 0]), "0x00000201"),
    ("%p4cc", b"NV12", "NV12 little-endian (0x3231564e)"),
])
def test_pointer_extensions(conversion, data, text):
    assert printed(f'"{conversion}", REC->a', {f"u8 a[{len(data)}]": data}) == text


def test_short_ipv6_addresses_are_pythons():
    choose, catalog, expected = random.Random(1).choice, Catalog(), []
    catalog.add('"%pI6c", REC->a', {"u8 a[16]": bytes(16)})
    for _ in range(300):
        address = b"".join(choose([b"\0\0", b"\0\0", b"\0\1", b"\xab\0"]) for _ in range(8))
        catalog.send("print", data=address)
        expected.append((0, str(ipaddress.IPv6Address(address))))
    assert catalog.run()[1:] == expected


@pytest.mark.parametrize("word", [4, 8])
@pytest.mark.parametrize("order", ["little", "big"])
def test_bitmaps_are_words_of_the_recorded_machine(word, order):
    bits = 0b100111 | 1 << 40
    data = b"".join((bits >> at & 256 ** word - 1).to_bytes(word, order)
                    for at in range(0, 64, 8 * word))
    assert printed('"%*pbl %s", 64, __get_dynamic_array(m), __get_cpumask(m)',
                   {"__data_loc cpumask_t m": data}, word=word, order=order) \
        == "0-2,5,40 00000100,00000027"


FIELDS = {"int x": 6, "u64 ns": 3000000007, "__data_loc char[] s": b"hi\0",
          "__rel_loc char[] r": b"rel\0", "__data_loc u8[] d": b"\1\2\3\4", "char c[4]": b"full"}


@pytest.mark.parametrize("print_fmt, text", [
    ('"%s %s %s", __get_str(s), __get_rel_str(r), REC->c', "hi rel full"),
    ('"%-4s|%.*s", __get_str(s), 2, REC->c', "hi  |fu"),
    ('"%s", __print_flags(REC->x, "|", {3, "AB"}, {2, "B"}, {0, NULL}, {4, "C"})', "B|0x4"),
    ('"%s", __print_flags(REC->x & (2 | 8), "", {2, "B"}, {8, "D"})', "B"),
    ('"%7s", __print_symbolic(REC->x, {5, "five"}, {2 * 3, "si" "x"})', "    six"),
    ('"%s", __print_symbolic(REC->x, )', "0x6"),
    ('"%s", __print_symbolic(-REC->x, {-6, "minus"})', "minus"),
    ('"%s", __print_hex(__get_dynamic_array(d), __get_dynamic_array_len(d))', "01 02 03 04"),
    ('"%s", __print_hex_str(REC->c, 2)', "6675"),
    ('"%s", __print_array(__get_dynamic_array(d), 2, sizeof(u16))', "{0x201,0x403}"),
    ('"%s", __print_dynamic_array(d, 4)', "{0x4030201}"),
    ('"%s", __print_hex_dump("> ", 2, 16, 2, REC->c, 4, true)',
     "\n> 00000000: " + "7566 6c6c".ljust(41) + "full\n"),
    ('"%llu.%09u", __print_ns_to_secs(REC->ns), __print_ns_without_secs(REC->ns)', "3.000000007"),
    ('"%x %x", __fswab16(REC->x), __be16_to_cpup((__be16 *)__get_dynamic_array(d))', "600 102"),
    ('"%llu", (unsigned long long)(((ktime_t) { .tv64 = REC->ns }).tv64)', "3000000007"),
    ('"%s", ({ char *s; switch (REC->x) { case 6: s = "a"; case 7: s = "b"; break; '
     'default: s = "c"; } s; })', "b"),
    ('"%s", ({ const char *r = trace_seq_buffer_ptr(p); static const char *n[] = {"a", "b"}; '
     'trace_seq_printf(p, "%s%d%c", n[REC->x & 1], REC->x, 0); r; })', "a6"),
    ('"%d", ({ __auto_type y = REC->x; do { extern void f(void); if (0) f(); } while (0); '
     '(void)(&y == &y); _Generic(y, char: 1, int: y, default: 3); })', "6"),
    ('"name="%s", x=%d\n", __get_str(s), REC->x', 'name="hi", x=6\n'),
    ('"no arguments", ', "no arguments"),
])
def test_helpers(print_fmt, text):
    assert printed(print_fmt, FIELDS) == text


@pytest.mark.parametrize("conversion, argument, text", [
    ("%lu", "(jiffies - REC->ns) / 250", "?"), ("%d", "SOME_ENUM", "SOME_ENUM"),
    ("%s", "decode(p, REC->x)", "?"), ("%d", "(some_t)REC->x", "?"),
    ("%d", "1 / (REC->x - 6)", "?"),
    ("%d", "1 << (REC->x * 6)", "?"), ("%d", "REC->c[4]", "?"), ("%d", "REC->absent", "?"),
    ("%s", "REC->ns", "?@0xb2d05e07"), ("%s", '__print_symbolic(REC->x, {ENUM, "e"})', "0x6"),
    ("%ps", "0xffffffffc0000000", "0xffffffffc0000000"), ("%u", "jiffies_to_msecs(REC->x)", "?"),
    ("%s", "({ const char *r = trace_seq_buffer_ptr(p); decode(p); r; })", "?"),
    ("%p", "(u64 *)page_offset_base + REC->x", "page_offset_base+0x30"),
    ("%zu", "sizeof(struct page)", "?"), ("%pI6", "REC->c", "?"),
])
def test_an_unknown_value_spoils_only_itself(conversion, argument, text):
    assert printed(f'"%d {conversion} %s", REC->x, {argument}, REC->c', FIELDS, unknowns=1) \
        == f"6 {text} full"


def test_the_recording_supplies_strings_and_variables():
    assert printed('"%s %u", REC->s, jiffies_to_msecs(3)', {"const char * s": 0x10},
                   printk='0x10 : "a\\t\\"b\\""\n', variables="HZ 0xfa\n") == 'a\t"b" 12'


def test_the_size_of_an_element_is_not_guessed():
    fields = {"odd_t a[2]": b"\1\0\2\0", "odd_t b[COUNT]": b"\1\0\2\0"}
    assert printed('"%d %d", REC->a[1], REC->b[1]', fields, unknowns=1) == "2 ?"


def test_a_cut_record_has_unknown_fields():
    catalog = Catalog()
    catalog.send("print", data=catalog.add('"%d %s %s", REC->x, REC->c, __get_str(s)', FIELDS)[:26])
    assert catalog.run()[1] == (2, "6 ? ?")


@pytest.mark.parametrize("argument, failure", [
    ("1 +", "expected an expression"), ("({ while (1) ; 1; })", "loops"),
    ("(" * 257 + "1" + ")" * 257, "nested too deeply"), ("-" * 50000 + "1", "nested too deeply"),
    ("REC->x" + " + *REC->x" * 5000, "nested too deeply"),
    ("REC->x" + "[0]" * 50000, "nested too deeply"),
], ids=["syntax", "loop", "brackets", "prefixes", "sum", "suffixes"])
def test_an_argument_that_does_not_compile_spoils_no_other(argument, failure):
    catalog = Catalog()
    catalog.send("print", data=catalog.add(f'"%d %d", {argument}, REC->x', {"int * x": 6}))
    (_, message), result = catalog.run()
    assert failure in message and "test:event" in message
    assert result == (1, "? 6")


def test_nesting_up_to_the_limit_is_evaluated():
    assert printed('"%d", ' + "(" * 255 + "REC->x" + ")" * 255, FIELDS) == "6"


def test_a_text_does_not_grow_without_bound():
    text = printed('"' + "%8000d" * 5000 + '"' + ", 1" * 5000, unknowns=1)
    assert len(text) < 2 ** 20 + 8002 and text.endswith(" 1?")


def test_without_a_format_string_the_fields_print_raw():
    catalog = Catalog()
    catalog.send("print", data=catalog.add("nonsense", FIELDS))
    assert catalog.run()[1][1] == "x=6 ns=3000000007 s=hi r=rel d=[1,2,3,4] c=full"


def test_one_fields_text():
    catalog = Catalog()
    record = catalog.add(f'"page=%p pfn=0x%lx dev %d,%d sum=%d", {X86_PAGE}, REC->pfn, '
                         "REC->dev >> 20, REC->dev & 255, REC->a + REC->dev",
                         {"unsigned long pfn": 255, "u32 dev": 8 << 20 | 1, "int a": 1})
    for field in "pfn", "dev", "a":
        catalog.send("field", field, record)
    assert [text for _, text in catalog.run()[1:]] == ["0xff", "8,1", ""]


def page_after(evidence, expression=X86_PAGE, **target):
    """How pfn 0x100 prints after records with these (pfn, page), and the variables learned."""
    catalog = Catalog(**target)
    for pfn, page in evidence:
        fields = {"struct folio * folio": page, "u64 pfn": pfn}
        catalog.send("learn", data=catalog.add('""', fields))
    catalog.send("print", data=catalog.add(f'"%p", {expression}', {"u64 pfn": 0x100}))
    answers = catalog.run()
    return answers[-1][1], answers[-3][1] if evidence else ""


def test_the_page_array_is_learned_and_never_guessed():
    base = 0xffffea0000000000
    first, second = (0x500, base + 0x500 * 56), (0x300, base + 0x300 * 56)
    text, variables = page_after([first, second])
    assert text == f"{base + 0x100 * 56:x}" == page_after([], variables=variables)[0]
    assert page_after([first])[0] == page_after([first, (0x300, base + 1)])[0] \
        == "vmemmap_base+0x100*sizeof(struct_page)"


@pytest.mark.parametrize("expression, formula", [
    ("(struct page *)0xffffea0000000000UL + REC->pfn", "0xffffea0000000000+0x100*SIZE"),
    ("mem_map + (REC->pfn - 0x40)", "mem_map+0xc0*SIZE"),
    ("((struct page *)-4096 - (memstart_addr >> 12)) + REC->pfn", "vmemmap+0x100*SIZE"),
    ("mem_map + (REC->pfn - first_pfn)", "?"), (f"(char *)({X86_PAGE}) + 8", "?"),
])
def test_an_unknown_page_is_a_true_formula(expression, formula):
    assert page_after([], expression)[0] == formula.replace("SIZE", "sizeof(struct_page)")


@pytest.fixture(params=["little", "big"])
def typed(request):
    """A target with the BTF of tests/programs/kernel_types.c."""
    target = {"little": "bpfel", "big": "bpfeb"}[request.param]
    run(need("clang"), "-target", target, "-O2", "-g", "-c", PROGRAMS / "kernel_types.c")
    return {"order": request.param, "btf": "kernel_types.o"}


def test_types_come_from_btf_and_from_its_extract(typed):
    role = 5 | 1 << 4 if typed["order"] == "little" else 5 << 28 | 1 << 27
    fields = {"u64 pfn": 2, "u32 role": role,
              "struct pair pair": (7).to_bytes(8, typed["order"]) + (9).to_bytes(8, typed["order"])}
    print_fmt = (f'"%p %s %d %d %d", {X86_PAGE}, '
                 '__print_symbolic(REC->pfn, {STATE_DONE, "done"}), '
                 "(tiny_t)0x1ff, ({ union role r; r.word = REC->role; r.level * 10 + r.direct; }), "
                 "REC->pair.second")
    text = "vmemmap_base+0x90 done -1 51 9"
    assert printed(print_fmt, fields, unknowns=1, **typed) == text

    catalog = Catalog(**typed)
    catalog.add(print_fmt, fields)
    catalog.send("btf")
    part = catalog.run()[1][1].encode("latin-1")
    assert b"STATE_IDLE" not in part and b"first" not in part
    Path("part.btf").write_bytes(part)
    assert printed(print_fmt, fields, unknowns=1, order=typed["order"], btf="part.btf") == text


def test_with_btf_one_page_tells_the_array(typed):
    assert page_after([(0x101, 0x10000 + 72)], **typed)[0] == f"{0x10000:016x}"


def test_with_btf_a_nameless_page_array_has_an_offset(typed):
    arm64_page = "((struct page *)-4096 - (memstart_addr >> 12)) + REC->pfn"
    assert page_after([], arm64_page, **typed)[0] == f"vmemmap+{0x100 * 72:#x}"


def test_trace_printk_unpacks_its_arguments():
    packed = b"ab\0" + b"Z" + struct.pack("<hxxqii", -2, -3, 4, 5) + b"1.2.3.4\0"
    fields = {"unsigned long ip": TEXT + 0x100, "const char * fmt": 0x10, "u32 buf[]": packed}
    assert printed('""', fields, system="ftrace", name="bprint",
                   printk='0x10 : "%s %c %hd %lld %*d %pI4\\n"') == "f1: ab Z -2 -3    5 1.2.3.4"


@pytest.mark.parametrize("name, fields, text", [
    ("bputs", {"unsigned long ip": TEXT, "const char * str": 0x10}, "f0: 100%"),
    ("function", {"unsigned long ip": TEXT, "unsigned long parent_ip": TEXT + 0x101}, "f0 <-f1"),
    ("kernel_stack", {"int size": 10, "unsigned long caller[8]": struct.pack("<Q", TEXT) * 11},
     "<stack trace>" + "\n => f0" * 10),
])
def test_ftraces_own_events(name, fields, text):
    assert printed('""', fields, system="ftrace", name=name, printk='0x10 : "100%\\n"') == text


@pytest.mark.parametrize("base, text", [(TEXT, "(f2+0x4/0x100 <- f1)"), (0, "(0x204 <- 0x100)")])
def test_return_probes_name_the_caller_first(base, text):
    fields = {"unsigned long __probe_func": base + 0x100, "u64 __probe_ret_ip": base + 0x204,
              "__data_loc char[] a": b"x\0", "__data_loc char[] b": b""}
    assert printed(r'"(%lx <- %lx) a=\"%s\" b=\"%s\"", REC->__probe_func, REC->__probe_ret_ip, '
                   "__get_str(a), __get_str(b)", fields) == text + ' a="x" b=(fault)'


def test_a_probes_array_of_one_string():
    fields = {"unsigned long __probe_ip": 0x10, "__data_loc char[][1] v": b"x\0"}
    assert printed(r'"(%lx) v={\"%s\"}", REC->__probe_ip, __get_str(v[0])', fields) \
        == '(0x10) v={"x"}'


@pytest.mark.parametrize("text, failure", [
    ("ID: 1\n", "has no name or no ID"),
    ("name: e\nID: 1\n\tfield:int x;\toffset:-1;\tsize:4;\n", "field 1 in the format of test:e"),
    ("name: e\nID: 1\n" + "\tfield:int x;\toffset:0;\tsize:4;\n" * 1025, "field 1025 in"),
], ids=["nameless", "offset", "many"])
def test_a_damaged_format_is_refused(text, failure):
    catalog = Catalog()
    catalog.send("format", "test", text.encode())
    assert failure in catalog.run()[0][1]
