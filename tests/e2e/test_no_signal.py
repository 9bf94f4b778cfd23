"""Input that is large in some way ends no command by a signal."""

import pytest
from support import compile_program, need_perf_events, preloading, sonde


@pytest.fixture(autouse=True)
def recording():
    need_perf_events()
    sonde("record", "-e", "cpu-clock:u", "-F", "999", compile_program("deep_inlines.c", "-O1"))


def test_a_stack_of_very_many_inlined_frames():
    for style in ("flat", "folded"):
        text = sonde("report", "--no-children", "-g", f"{style},0").stdout
        assert text.count("descend") > 1000, style


def test_a_library_that_runs_out_of_memory():
    library = compile_program("starved_libdw.c", "-shared", "-fPIC")
    assert "sonde: out of memory" in sonde("script", status=1, env=preloading(library)).stderr
