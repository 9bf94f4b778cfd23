"""What the tests of live tracepoints share."""

import pytest
from support import need, need_root, run


def in_tracefs(script, status=0):
    """Runs a shell script in tracefs, mounted where no other process sees it."""
    return run(need("unshare"), "--mount", "sh", "-ec",
               "cd /sys/kernel/tracing; [ -d events ] || mount -t tracefs tracefs $PWD; cd $PWD\n"
               + script, status=status)


def need_tracefs(file="events/kmem"):
    need_root()
    if in_tracefs(f"test -e {file}", status=None).returncode != 0:
        pytest.skip(f"tracefs cannot be mounted here, or lacks {file}")
