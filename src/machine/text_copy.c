#include "machine/text_copy.h"

#include "base/proc.h"
#include "object/elf_file.h"

enum { HUGE_PAGE_SIZE = 2 << 20, SMALLEST_PAGE_SIZE = 4096, PROBES = 4, PROBE_SIZE = 1024 };

enum text_verdict text_compare(int32_t pid, uint64_t address, struct bytes text)
{
	size_t filled = 0, equal = 0;

	for (size_t probe = 0; probe < PROBES; probe++) {
		uint8_t memory[PROBE_SIZE];
		size_t at = text.size / PROBES * probe, size = MIN(text.size - at, sizeof(memory));
		size_t got = process_memory_read(pid, address + at, memory, size);

		/* Zeroes may still be waiting for their copy. */
		for (size_t i = 0; i < got; i++) {
			filled += memory[i] != 0;
			equal += memory[i] && memory[i] == text.data[at + i];
		}
	}
	/* Breakpoints and relocations change a few. */
	return !filled ? TEXT_UNKNOWN : equal >= filled - filled / 8 ? TEXT_SAME : TEXT_OTHER;
}

/* A program is never unloaded, and a JIT hardly hits whole huge pages of a library that was. */
static bool can_only_be_copy(const struct elf_file *file, const struct range *text,
			     struct range memory)
{
	return file->type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
	       (memory.start >= text->start && memory.end <= text->end &&
		(memory.start | memory.end) % HUGE_PAGE_SIZE == 0);
}

static const struct elf_file *file_of(const struct range *range)
{
	struct image *image = range->owner;

	return image->key.kind == IMAGE_FILE ? image_file(image) : NULL;
}

bool text_is_copied(const range_map *images, struct range memory, int32_t live_pid)
{
	const struct range *text = range_map_from(images, memory.start);
	const struct elf_file *file = text && text->start < memory.end ? file_of(text) : NULL;

	if (!file)
		return false;
	uint64_t start = MAX(text->start, memory.start);
	struct bytes code = image_code(text->owner, start - text->bias);

	code.size = MIN(code.size, MIN(text->end, memory.end) - start);
	enum text_verdict verdict =
		live_pid && code.size ? text_compare(live_pid, start, code) : TEXT_UNKNOWN;

	return verdict == TEXT_UNKNOWN ? can_only_be_copy(file, text, memory)
				       : verdict == TEXT_SAME;
}

static bool is_anonymous(const struct range *range)
{
	return ((const struct image *)range->owner)->key.kind == IMAGE_ANONYMOUS;
}

static bool is_one_segment(const struct elf_file *file, uint64_t start, uint64_t end)
{
	vec_each(segment, &file->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    start >= segment->offset - segment->offset % SMALLEST_PAGE_SIZE &&
		    start < end &&
		    end <= ALIGN_UP(segment->offset + segment->file_size, SMALLEST_PAGE_SIZE))
			return true;
	return false;
}

void text_rejoin(range_map *images, struct range latest)
{
	const struct range *before = range_map_find(images, latest.start - 1);

	if (!before || is_anonymous(before) == is_anonymous(&latest))
		return;
	struct range whole = is_anonymous(before) ? latest : *before;
	const struct elf_file *file = file_of(&whole);

	whole.start = before->start;
	whole.end = latest.end;
	if (file && is_one_segment(file, whole.start - whole.bias, whole.end - whole.bias))
		range_map_set(images, whole);
}
