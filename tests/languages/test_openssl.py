"""OpenSSL's SHA-2 for AVX2 tells of its frame in a word below the stack pointer."""

import os
from collections import Counter
from pathlib import Path

import pytest
from bpf import both_ways
from support import only_x86_64, samples, sonde, with_perf_events

pytestmark = [only_x86_64, with_perf_events, both_ways]

# Short and long inputs in turn leave frames of the same code at several depths of the stack.
PROGRAM = """
const crypto = require("crypto"), inputs = [100, 300, 1 << 16].map(size => Buffer.alloc(size));
for (let i = 0; i < 3000; i++)
    crypto.createHash(process.argv[1]).update(inputs[i % 3]).digest();
"""
WITHOUT_SHA_INSTRUCTIONS = {"OPENSSL_ia32cap": "~0:~0x20000000"}


@pytest.mark.parametrize("digest", ["sha512", "sha256"])
def test_stacks_through_sha_2_are_whole(node, digest):
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs AVX2")
    sonde("record", "-e", "cpu-clock:u", "-F", "4000", "--", node, "-e", PROGRAM, digest,
          env={**os.environ, **WITHOUT_SHA_INSTRUCTIONS})
    stacks = [([frame.get("symbol") or "" for frame in row["stack"]], row["stack_end"])
              for row in samples()]
    busiest, count = Counter(names[0] for names, _ in stacks).most_common(1)[0]
    hashing = [(names, end) for names, end in stacks if names[0] == busiest]
    whole = [names for names, end in hashing if end == "root"
             and {"EVP_DigestUpdate", "EVP_DigestFinal_ex"} & set(names[:8])]
    assert count > 100 and len(whole) > 0.97 * count
