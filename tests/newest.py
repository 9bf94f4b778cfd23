"""The newest perf and trace-cmd, which `make peers` unpacks."""

from support import ROOT, lack, run


def newest(program):
    path = ROOT / "build-peers" / "bin" / program
    return path if path.exists() else lack(f"the newest {program} (make peers)")


def newest_perf(*arguments, **options):
    """Its output, which must come without a warning."""
    result = run(newest("perf"), *arguments, **options)
    assert not result.stderr
    return result.stdout
