#include "event/flow.h"

static const char *kind_name(uint32_t flags)
{
	if (flags & FLOW_ABORT)
		return "tx abrt";
	if (flags & FLOW_ASYNC)
		return flags & FLOW_INTERRUPT ? "hw int" : "async";
	if (flags & FLOW_INTERRUPT)
		return flags & FLOW_RETURN ? "iret" : "int";
	if (flags & FLOW_SYSTEM_CALL)
		return flags & FLOW_RETURN ? "sysret" : "syscall";
	if (flags & (FLOW_CALL | FLOW_RETURN))
		return flags & FLOW_RETURN ? "return" : "call";
	return flags & FLOW_CONDITIONAL ? "jcc" : "jmp";
}

void flow_flags_put(struct buf *out, uint32_t flags)
{
	uint32_t edge = flags & (FLOW_TRACE_BEGIN | FLOW_TRACE_END);

	if (!(flags & FLOW_BRANCH))
		return;
	if (edge)
		buf_puts(out, edge & FLOW_TRACE_BEGIN ? "tr strt" : "tr end");
	if (edge && flags == (edge | FLOW_BRANCH))
		return;
	buf_puts(out, edge ? "  " : "");
	buf_puts(out, kind_name(flags));
}

void operation_events_put(struct buf *out, uint32_t events, char separator)
{
	static const char *const names[32] = {
		"EXCEPTION-GEN",
		"RETIRED",
		"L1D-ACCESS",
		"L1D-REFILL",
		"TLB-ACCESS",
		"TLB-REFILL",
		"NOT-TAKEN",
		"MISPRED",
		"LLC-ACCESS",
		"LLC-REFILL",
		"REMOTE-ACCESS",
		"ALIGNMENT",
		[17] = "SVE-PARTIAL-PRED",
		"SVE-EMPTY-PRED",
	};

	for (; events; events &= events - 1) {
		int bit = __builtin_ctz(events);

		if (names[bit])
			buf_puts(out, names[bit]);
		else
			buf_printf(out, "BIT%d", bit);
		if (events & (events - 1))
			buf_putc(out, separator);
	}
}
