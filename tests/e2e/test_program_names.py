"""A recording names the BPF programs that made it, as the kernel does."""

import re

import pytest
from bpf import need_bpf
from support import perf, sonde


def test_the_programs_have_the_names_and_addresses_of_kallsyms():
    need_bpf()
    # A reading skips lines when others unload programs meanwhile.
    kallsyms = sonde("record", "-e", "cpu-clock", "grep", "-h", "bpf_", *3 * ["/proc/kallsyms"])
    listed = set(re.findall(r"^0*([1-9a-f]\w*) \w (bpf_prog_\w+)\t\[bpf\]", kallsyms.stdout, re.M))
    if not listed:
        pytest.skip("kallsyms lists no BPF programs here")
    told = set(re.findall(r"KSYMBOL addr (\w+) .* name (\w+)", perf("script", "-D").stdout))
    assert told <= listed
    assert any(name.endswith("_follow_fork") for _, name in told)
