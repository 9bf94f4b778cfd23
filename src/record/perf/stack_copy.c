#include "record/perf/stack_copy.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "perfdata/format.h"
#include "record/events/sampling.h"
#include "record/perf/raw_record.h"

enum {
	LARGEST_WHOLE_SAMPLE = 65512, /* a larger one may have had its stack copy cut to fit */
	WORTH_A_SYSTEM_CALL = 16 << 10,
};

/*
 * The kernel copies on past the top of a thread's stack, into whatever is mapped there. glibc keeps
 * the thread's descriptor at that top, and tells the kernel of the robust list in it. The word
 * before an empty list points to the list, so the copy itself shows that the answer fits it.
 */
size_t stack_copy_useful_bytes(uint32_t tid, uint64_t sp, struct bytes copy)
{
	uintptr_t list;
	size_t list_size;

	if (syscall(SYS_get_robust_list, tid, &list, &list_size) != 0)
		return copy.size;
	uint64_t top = list - sizeof(list) - sp;

	return top < copy.size && copy.size - top >= sizeof(list) &&
			       READ_AT(uintptr_t, copy.data + top) == list
		       ? (size_t)top
		       : copy.size;
}

/* From the end of the stack copy to the end of the record. */
static size_t bytes_after_stack(const struct perf_event_attr *attr)
{
	uint64_t words = PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |
			 PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
			 PERF_SAMPLE_CODE_PAGE_SIZE;

	return 8 * (1 + (size_t)__builtin_popcountll(attr->sample_type & words));
}

/* The registers come just before the copy and its size. */
static uint64_t stack_pointer(struct bytes copy, uint64_t regs_mask, const struct arch *arch)
{
	const uint8_t *slots = arch->perf_regs.slots;
	const uint8_t *sp = memchr(slots, arch->sp, arch->perf_regs.count);
	size_t words_from_sp = (size_t)__builtin_popcountll(regs_mask >> (sp - slots));

	return READ_AT(uint64_t, copy.data - 8 * (words_from_sp + 1));
}

void stack_copy_put_sample(struct buf *out, struct bytes record, const struct event_spec *spec,
			   bool is_twin, const struct arch *host)
{
	size_t reserved = is_twin ? spec->twin_stack_bytes : spec->attr.sample_stack_user;
	size_t tail = bytes_after_stack(&spec->attr), start = out->size;
	size_t stack_at = record.size - tail - reserved;
	struct sample_head head = READ_AT(struct sample_head, record.data);

	if (!reserved || head.header.misc & MISC_UNWOUND_IN_KERNEL ||
	    record.size < sizeof(head) + reserved + tail || record.size > LARGEST_WHOLE_SAMPLE ||
	    READ_AT(uint64_t, record.data + stack_at - 8) != reserved) {
		buf_put_bytes(out, record);
		return;
	}
	struct bytes copy = bytes_of(record.data + stack_at,
				     READ_AT(uint64_t, record.data + record.size - tail));

	/* A first thread's stack ends with its mapping, and asking it would wait for an exec. */
	if (copy.size >= WORTH_A_SYSTEM_CALL && head.tid != head.pid && sampling_unwinds(spec))
		copy.size = stack_copy_useful_bytes(
			head.tid, stack_pointer(copy, spec->attr.sample_regs_user, host), copy);
	/* One spare word shows that the copy was not full. */
	uint64_t valid = copy.size, room = MIN(ALIGN_UP(valid + 1, 8), reserved);

	buf_put(out, record.data, stack_at + valid);
	buf_fill(out, '\0', room - valid);
	buf_put(out, &valid, sizeof(valid));
	buf_put(out, record.data + record.size - tail + sizeof(valid), tail - sizeof(valid));
	head.header.size = (uint16_t)(out->size - start);
	memcpy(out->data + start, &head.header, sizeof(head.header));
	memcpy(out->data + start + stack_at - 8, &room, sizeof(room));
}
