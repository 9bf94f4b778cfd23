"""Programs that differ but have one build id, and what a profile says of them."""

import re

from support import compile_program, folded, sonde

ID = "00112233445566778899aabbccddeeff00112244"


def build_twin(name, *flags, step=3):
    """Its main calls NAME_work, in which NAME_inner is inlined."""
    return compile_program("twin.c", f"-Wl,--build-id=0x{ID}", f"-DNAME={name}_work",
                           f"-DINNER={name}_inner", f"-DSTEP={step}", *flags, output=name)


def record(*arguments, **options):
    return sonde("record", "-e", "cpu-clock:u", "-F", "2500", *arguments, **options)


def seen(*arguments):
    """Which of the twins' functions a profile shows."""
    return set(re.findall(r"\w+_(?:work|inner)\b|\w+_inner(?=_\[)", " ".join(folded(*arguments))))


def whole(*names):
    return {f"{name}_{part}" for name in names for part in ("work", "inner")}
