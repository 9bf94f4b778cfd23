"""Makes tracepoint formats and records, and prints them through tests/helpers/print_records."""

import re

from support import helper

SIZES = {"bool": 1, "char": 1, "u8": 1, "s8": 1, "u16": 2, "s16": 2, "int": 4, "u32": 4, "s32": 4,
         "u64": 8, "s64": 8}


class Catalog:
    """Collects commands; run() answers them with (unknown values, text)."""

    def __init__(self, word=8, order="little", btf="", variables="", printk=""):
        self.word, self.order = word, order
        self.arguments = word, order, btf, variables, printk
        self.lines = []

    def send(self, command, word="-", data=b""):
        self.lines.append(f"{command} {word} {data.hex()}\n")

    def add(self, print_fmt, fields=None, system="test", name="event"):
        """Adds a format with {declaration: value} as fields, and returns their record."""
        text = f"name: {name}\nID: {len(self.lines)}\nformat:\n"
        fields = fields or {}
        layout = [(declared, value, self.size_of(declared, value))
                  for declared, value in fields.items()]
        record, tail, tail_at = b"", b"", sum(size for _, _, size in layout)
        for declared, value, size in layout:
            signed = bool(re.match(r"s\d|int |long ", declared))
            text += f"\tfield:{declared};\toffset:{len(record)};\tsize:{size};"
            text += f"\tsigned:{signed:d};\n"
            if "_loc " in declared:
                base = len(record) + 4 if declared.startswith("__rel") else 0
                tail, value = tail + value, len(value) << 16 | tail_at + len(tail) - base
            if isinstance(value, int):
                value = (value % 256 ** size).to_bytes(size, self.order)
            record += value
        self.send("format", system, f"{text}\nprint fmt: {print_fmt}\n".encode())
        return record + tail

    def size_of(self, declared, value):
        if "_loc " in declared:
            return 4
        if isinstance(value, bytes):
            return len(value)
        return self.word if "*" in declared else SIZES.get(declared.split()[0], self.word)

    def run(self):
        output = helper("print_records", *self.arguments, input="".join(self.lines)).stdout
        answers = (line.split(" ") for line in output.splitlines())
        return [(int(number), bytes.fromhex(text).decode("latin-1")) for number, text in answers]


def printed(print_fmt, fields=None, unknowns=0, system="test", name="event", **target):
    """The text of one record, whose format must compile."""
    catalog = Catalog(**target)
    catalog.send("print", data=catalog.add(print_fmt, fields, system, name))
    (_, failure), (count, text) = catalog.run()
    assert (failure, count) == ("", unknowns), text
    return text
