"""`sonde top` on the whole system, which may be done only in a guest."""

import re

import pytest
from guests.image import Image
from guests.machine import booted


@pytest.mark.parametrize("arch", ["x86_64"])
def test_names_of_the_kernel_and_of_an_older_process_outlast_compactions(arch):
    with booted(Image(arch), "top", megabytes=256) as guest:
        guest.run("taskset -c 1 /t/chain 9000000000000 &\n"
                  "taskset -c 0 cat /dev/zero >/dev/null & sleep 1")
        text = guest.run("sonde top -e cpu-clock -F 250 -d 1 --iterations 3 --renew-after 0 "
                         "-s comm,sym").stdout
    last = text.split("# sonde top")[3]
    assert re.search(r"% +chain +\[\.\] level4$", last, re.M)
    assert re.search(r"% +cat +\[k\] [a-z_]+$", last, re.M), last
