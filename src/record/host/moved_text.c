#include "record/host/moved_text.h"

#include <inttypes.h>

#include "base/file.h"
#include "machine/text_copy.h"
#include "object/elf_file.h"
#include "record/host/host.h"

enum { WIDEST_GAP = 4 << 20 }; /* between the segments of one file */

static bool is_near(const struct mmap_event *a, const struct mmap_event *b)
{
	return a->start <= b->start + b->size + WIDEST_GAP &&
	       b->start <= a->start + a->size + WIDEST_GAP;
}

static struct elf_file *open_mapped(uint32_t pid, const struct mmap_event *mmap)
{
	SCOPED_FREE char *direct = xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
					     mmap->start, mmap->start + mmap->size);
	SCOPED_FREE char *by_path = xasprintf("/proc/%u/root%s", pid, mmap->path);
	SCOPED_FD fd = file_open_regular(direct);

	if (fd < 0)
		fd = file_open_regular(by_path);
	return fd >= 0 ? elf_file_from_fd(fd, NULL) : NULL;
}

/* With the file loaded at `bias`: the offset that the memory stands for, if it holds that text. */
static bool holds_text(uint32_t pid, const struct elf_file *file, uint64_t bias,
		       const struct mmap_event *memory, uint64_t *offset)
{
	uint64_t start = memory->start - bias, end = start + memory->size;

	vec_each(segment, &file->segments) {
		uint64_t first = MAX(start, segment->address);
		struct bytes text = elf_file_bytes_at(file, first);

		if (segment->type != PT_LOAD || !(segment->flags & PF_X) ||
		    first >= MIN(end, segment->address + segment->file_size))
			continue;
		text.size = MIN(text.size, end - first);
		*offset = start - segment->address + segment->offset;
		if (text_compare((int32_t)pid, first + bias, text) == TEXT_SAME)
			return true;
	}
	return false;
}

bool moved_text_identify(uint32_t pid, const struct mmap_event *neighbour,
			 struct mmap_event *memory)
{
	struct elf_file *file =
		neighbour->inode && is_near(neighbour, memory) ? open_mapped(pid, neighbour) : NULL;
	uint64_t offset = 0;
	bool is_text = false;

	if (!file)
		return false;
	/* Segments may share a page of the file, so the neighbour may be any that has its page. */
	vec_each(segment, &file->segments) {
		uint64_t page = segment->offset - segment->offset % host_page_size();
		uint64_t address = segment->address + neighbour->file_offset - segment->offset;

		if (!is_text && segment->type == PT_LOAD && neighbour->file_offset >= page &&
		    neighbour->file_offset < segment->offset + segment->file_size)
			is_text =
				holds_text(pid, file, neighbour->start - address, memory, &offset);
	}
	elf_file_close(file);
	if (is_text)
		*memory = (struct mmap_event){memory->start,
					      memory->size,
					      offset,
					      neighbour->path,
					      .device = neighbour->device,
					      .inode = neighbour->inode,
					      .executable = true};
	return is_text;
}
