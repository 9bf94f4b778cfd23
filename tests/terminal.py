"""A real terminal for tests: a private tmux server that runs one shell command."""

import os
import re
import shlex
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support import need, run


class Terminal:
    def __init__(self, socket):
        self.command = [need("tmux"), "-u", "-f", "/dev/null", "-S", socket]

    def tmux(self, *arguments, **options):
        return run(*self.command, *arguments, **options).stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def until(self, condition, *flags):
        """The screen, once `condition` holds for it."""
        deadline = time.monotonic() + 60
        while not condition(screen := self.screen(*flags)):
            assert time.monotonic() < deadline, screen
            time.sleep(0.03)
        return screen

    def see(self, pattern, *flags):
        return self.until(lambda screen: re.search(pattern, screen, re.M), *flags)

    def press(self, *keys):
        self.tmux("send-keys", *keys)
        return self

    def pid(self):
        return int(Path("pid").read_text())

    def status(self):
        """The command's exit status, once it has ended and left the terminal as it was."""
        status = int(re.search(r"status=(\d+)", self.see(r"status=\d+"))[1])
        assert Path("modes.before").read_text() == Path("modes.after").read_text()
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"
        return status


@contextmanager
def terminal(*command, stdin=None, **variables):
    words = shlex.join(["env", *(f"{name}={value}" for name, value in variables.items()),
                        *map(str, command)])
    feed = f"cat {stdin} | " if stdin else ""
    script = (f"trap : INT; stty -g >modes.before; {feed}sh -c 'echo $$ >pid; exec \"$@\"' sh "
              f"{words}; status=$?; stty -g >modes.after; echo status=$status; read line")
    unwanted = ("PAGER", "LESS", "NO_COLOR", "TMUX")
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        result = Terminal(f"{folder}/tmux")
        result.tmux("new", "-d", "-x", "100", "-y", "30", "sh", "-c", script,
                    env={**environment, "LC_ALL": "C.UTF-8"})
        try:
            yield result
        finally:
            result.tmux("kill-server", status=None)
