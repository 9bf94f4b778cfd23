"""What sonde knows of a CPython's file."""

import re

from support import ROOT, helper

FIELDS = [name for names in re.findall(
    r"^\tuint16_t ([^;]+);",
    (ROOT / "src/language/cpython/layout.h").read_text().split("};")[0], re.M)
    for name in names.split(", ")]


def layout_of(python):
    """The fields, and the parts of the eval loop."""
    fields, *parts = helper("cpython_facts", "layout", python).stdout.splitlines()
    return dict(zip(FIELDS, map(int, fields.split()))), \
        {tuple(map(int, part.split())) for part in parts}
