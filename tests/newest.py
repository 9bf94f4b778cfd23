"""The newest perf and trace-cmd, which `make peers` unpacks."""

import pytest
from support import ROOT, run


def newest(program):
    """The program's path; skips the test without it."""
    path = ROOT / "build-peers" / "bin" / program
    return path if path.exists() else pytest.skip(f"the newest {program} is absent: make peers")


def newest_perf(*arguments, **options):
    """Its output, which must come without a warning."""
    result = run(newest("perf"), *arguments, **options)
    assert not result.stderr
    return result.stdout
