"""What programs/rally.c says of itself, and the same from the rows of a wall-clock profile."""

from support import jsonl


class Player:
    def __init__(self, output):
        (self.pid, self.partner, self.switches, self.life, self.running, self.waiting,
         self.end) = map(int, output.split())


def rows_of(tid, *arguments):
    """With its unsampled time."""
    return [row for row in jsonl("--tid", tid, *arguments) if row["type"] == "sample"]


def names(row):
    return [frame.get("symbol", "") for frame in row["stack"]]


def time_in(rows, *states):
    """In microseconds. The state of time on the CPU is None."""
    return sum(row["period"] for row in rows if row.get("state") in states) / 1000


def assert_is_schedstats(player, rows, near):
    rows = [row for row in rows if row.get("start_ns", 0) < player.end]
    for states, ns, parts in [((None, "asleep", "runnable"), player.life, 20),
                              (("runnable",), player.waiting, 20), ((None,), player.running, 10)]:
        ours = time_in(rows, *states)
        assert ours == near(ns / 1000, player.life / 1000 / parts), (states, ours, vars(player))
