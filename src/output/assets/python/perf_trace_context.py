"""The fields that every tracepoint has. A handler's `context` is a dictionary of them."""

perf_script_context = None


def common_pc(context: dict[str, int]) -> int:
    return context.get("common_preempt_count", -1)


def common_flags(context: dict[str, int]) -> int:
    return context.get("common_flags", -1)


def common_lock_depth(context: dict[str, int]) -> int:
    return context.get("common_lock_depth", -1)
