#include "analysis/off_cpu_notes.h"

#include <inttypes.h>

#include "base/format.h"
#include "sequence/off_cpu.h"

static void describe_left_out(uint64_t count, const char *why, string_list *notes)
{
	if (count)
		vec_push(notes, xasprintf("%" PRIu64 " wait%s off the CPU %s left out: %s", count,
					  plural(count), count == 1 ? "is" : "are", why));
}

void off_cpu_describe(const struct stream *stream, string_list *notes)
{
	if (!stream->sequencer.off_cpu)
		return;
	const struct off_cpu_quality *quality = off_cpu_quality(stream->sequencer.off_cpu);

	if (quality->waits_without_stack)
		vec_push(notes,
			 xasprintf("%" PRIu64 " of %" PRIu64 " waits have no stack: %s",
				   quality->waits_without_stack, quality->waits,
				   quality->lacks_kernel
					   ? "that needs root, or kernel.perf_event_paranoid=1"
					   : "it was lost, or they began before the recording"));
	describe_left_out(quality->across_gaps, "records were lost meanwhile", notes);
	describe_left_out(quality->without_start, "the start was not recorded", notes);
}
