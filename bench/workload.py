"""Answers each line "ROUNDS" with the seconds that each took: compiling and formatting Python."""

import ast
import difflib
import io
import sys
import textwrap
import time
import tokenize
from pathlib import Path

SOURCE = Path(textwrap.__file__).read_text()


def work() -> float:
    start = time.perf_counter()
    again = ast.unparse(ast.parse(SOURCE))
    list(tokenize.generate_tokens(io.StringIO(again).readline))
    list(difflib.unified_diff(SOURCE.splitlines(), again.splitlines()))
    return time.perf_counter() - start


for line in sys.stdin:
    print(*(work() for _ in range(int(line))), flush=True)
