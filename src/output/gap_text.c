#include "output/gap_text.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/format.h"

void gap_text_put(const struct event *event, struct buf *out)
{
	const struct gap *gap = &event->gap;

	buf_printf(out, "# gap: %s (%s)", gap_cause_name(gap->cause),
		   gap->certain ? "certain" : "possible");
	if (event->time != TIME_UNKNOWN) {
		buf_puts(out, ", time ");
		format_seconds(out, event->time, 0, TO_NANOSECONDS);
	}
	if (event->cpu != ID_UNKNOWN)
		buf_printf(out, ", cpu %d", event->cpu);
	if (gap->has_offset)
		buf_printf(out, ", offset 0x%" PRIx64, gap->offset);
	if (gap->amount)
		buf_printf(out, ", %" PRIu64 " %s", gap->amount, gap_amount_unit(gap->cause));
	if (gap->detail) {
		buf_puts(out, ": ");
		escape_text(out, bytes_of_string(gap->detail));
	}
	buf_putc(out, '\n');
}
