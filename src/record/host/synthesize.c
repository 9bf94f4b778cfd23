#include "record/host/synthesize.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "event/event.h"
#include "machine/mapping.h"
#include "machine/text_copy.h"
#include "object/elf_file.h"
#include "object/kernel.h"
#include "perfdata/format.h"
#include "record/host/cgroup.h"
#include "record/host/host.h"
#include "record/host/target.h"

/* More than any kernel's code. Its true end is at the far end of /proc/kallsyms. */
#define KERNEL_EXTENT (UINT64_C(128) << 20)

static void describe_thread(struct side_band writer, uint32_t tid)
{
	SCOPED_BUF name = {0};

	if (!*proc_read(tid, "comm", &name))
		return;
	name.size--; /* its newline; it may hold others */
	writer.tid = tid;
	if (tid != writer.pid)
		side_band_fork(&writer, writer.pid, writer.pid);
	side_band_comm(&writer, buf_string(&name));
}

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

/*
 * A process may have swapped text for an anonymous copy, to get huge pages. If `memory` holds text
 * of the file that `neighbour` maps, makes it a mapping of that file, whose path it borrows.
 */
static bool moved_text_identify(uint32_t pid, const struct mmap_event *neighbour,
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

struct listed_mapping {
	struct mmap_event mmap;
	uint32_t protection;
};

typedef VEC(struct listed_mapping) mapping_list;

static void parse_mapping(const char *line, mapping_list *mappings)
{
	struct mmap_event mmap = {0};
	unsigned major, minor;
	uint64_t end;
	char access[5];
	int path_at = 0;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &mmap.start, &end, access, &mmap.file_offset, &major, &minor, &mmap.inode,
		   &path_at) != 7)
		return;
	mmap.size = end - mmap.start;
	mmap.device = makedev(major, minor);
	mmap.path = line[path_at] ? line + path_at : "//anon";
	mmap.executable = access[2] == 'x';
	mmap.shared = access[3] == 's';
	uint32_t protection = (access[0] == 'r' ? PROT_READ : 0) |
			      (access[1] == 'w' ? PROT_WRITE : 0) |
			      (mmap.executable ? PROT_EXEC : 0);

	vec_push(mappings, (struct listed_mapping){mmap, protection});
}

/* As is a copy of text that processes share, in a file on hugetlbfs. */
static bool is_amid_another_file(const mapping_list *all, const struct listed_mapping *mapping)
{
	return mapping != all->items && mapping != vec_last(all) &&
	       mapping[-1].mmap.inode == mapping[1].mmap.inode &&
	       mapping[-1].mmap.inode != mapping->mmap.inode;
}

static void describe_mappings(const struct side_band *writer, const string_list *lines,
			      bool with_data)
{
	SCOPED_VEC mapping_list mappings = {0};

	vec_each(line, lines)
		parse_mapping(*line, &mappings);
	vec_each(mapping, &mappings) {
		struct mmap_event *mmap = &mapping->mmap;
		bool may_be_copy = mmap->executable && (mapping_is_memory(mmap) ||
							is_amid_another_file(&mappings, mapping));

		if (may_be_copy && mapping != mappings.items)
			may_be_copy = !moved_text_identify(writer->pid, &mapping[-1].mmap, mmap);
		if (may_be_copy && mapping != vec_last(&mappings))
			moved_text_identify(writer->pid, &mapping[1].mmap, mmap);
		if (mmap->executable || with_data)
			side_band_mmap(writer, MODE_USER, mmap, mapping->protection);
	}
}

void synthesize_process(struct side_band writer, uint32_t pid, bool with_data_mappings)
{
	SCOPED_BUF text = {0};
	SCOPED_STRING_LIST mappings = {0};
	SCOPED_VEC number_list tids = {0};

	writer.pid = writer.tid = pid;
	process_threads(pid, &tids);
	describe_thread(writer, pid);
	vec_each(tid, &tids) {
		if (*tid != pid)
			describe_thread(writer, *tid);
		/* A thread that has ended shows none, even if it was the first. */
		if (!mappings.count)
			string_list_split(&mappings, proc_read(*tid, "maps", &text), "\n");
	}
	describe_mappings(&writer, &mappings, with_data_mappings);
}

/* The kernel's first symbol comes early in a file that is slow to read. */
static bool find_kernel_start(uint64_t *address, char name[static 8])
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	bool found = false;
	char line[1024];

	while (symbols && !found && fgets(line, sizeof(line), symbols))
		found = sscanf(line, "%" SCNx64 " %*c %7s", address, name) == 2 &&
			(streq(name, "_text") || streq(name, "_stext"));
	if (symbols)
		fclose(symbols);
	return found && *address;
}

uint64_t synthesize_modules(struct side_band writer, string_list *known, uint64_t floor)
{
	SCOPED_STRING_LIST before = *known;
	SCOPED_STRING_LIST lines = {0};
	uint64_t lowest = UINT64_MAX;

	*known = (string_list){0};
	writer.pid = UINT32_MAX;
	writer.tid = 0;
	file_lines("/proc/modules", &lines);
	vec_each(line, &lines) {
		char name[64], path[128], label[sizeof(name) + 2];
		struct mmap_event module = {.path = label};

		if (sscanf(*line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &module.size,
			   &module.start) != 3)
			continue;
		if (module.start > floor)
			lowest = MIN(lowest, module.start);
		string_list_printf(known, "%s %" PRIx64, name, module.start);
		if (string_list_has(&before, *vec_last(known)))
			continue;
		snprintf(label, sizeof(label), "[%s]", name);
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", name);
		module.build_id = kernel_build_id_in_notes(path);
		side_band_mmap(&writer, MODE_KERNEL, &module, PROT_READ | PROT_EXEC);
	}
	return lowest;
}

bool synthesize_kernel(struct side_band writer, string_list *modules)
{
	struct mmap_event kernel = {0};
	SCOPED_BUF module_records = {0};
	struct side_band module_writer = writer;
	char name[8];

	if (!find_kernel_start(&kernel.start, name))
		return false;
	writer.pid = UINT32_MAX;
	writer.tid = 0;
	module_writer.out = &module_records;
	kernel.path = streq(name, "_text") ? "[kernel.kallsyms]_text" : "[kernel.kallsyms]_stext";
	kernel.build_id = kernel_build_id_in_notes("/sys/kernel/notes");
	kernel.file_offset = kernel.start;
	kernel.size = synthesize_modules(module_writer, modules, kernel.start) - kernel.start;
	kernel.size = MIN(kernel.size, KERNEL_EXTENT);
	side_band_mmap(&writer, MODE_KERNEL, &kernel, PROT_READ | PROT_EXEC);
	buf_put_bytes(writer.out, buf_bytes(&module_records));
	return true;
}

static void describe_cgroup(void *writer, const char *folder, const char *path)
{
	struct stat status;

	/* A cgroup's id is its inode number. */
	if (stat(folder, &status) == 0)
		side_band_cgroup(writer, status.st_ino, path);
}

void synthesize_cgroups(struct side_band writer)
{
	cgroup_walk(NULL, describe_cgroup, &writer);
}
