#include "auxtrace/code_reader.h"

struct thread *code_reader_thread(const struct code_reader *reader, int32_t tid)
{
	if (tid == ID_UNKNOWN || tid == reader->task.tid)
		return machine_thread(reader->machine, reader->task.pid, reader->task.tid);
	return machine_thread(reader->machine, ID_UNKNOWN, tid);
}

bool code_is_in_kernel(const struct code_reader *reader, const struct process *process,
		       uint64_t address)
{
	return address >> (reader->is_32_bit ? 31 : 63) &&
	       !range_map_find(&process->space->images, address);
}

struct code code_reader_find(const struct code_reader *reader, int32_t tid, uint64_t address)
{
	struct process *process = code_reader_thread(reader, tid)->process;

	return machine_find_code(reader->machine,
				 code_is_in_kernel(reader, process, address) ? NULL : process,
				 address);
}

struct bytes code_reader_read(struct code_reader *reader, int32_t tid, uint64_t address)
{
	const struct space *space = code_reader_thread(reader, tid)->process->space;
	uint64_t skipped = address - reader->cached_address;

	if (space->id == reader->cached_space && skipped < reader->cached.size)
		return bytes_of(reader->cached.data + skipped, reader->cached.size - skipped);
	const struct range *mapping = range_map_find(&space->images, address);
	uint64_t mapped = mapping ? mapping->end - address : UINT64_MAX;

	reader->cached_space = space->id;
	reader->cached_address = address;
	struct code code = code_reader_find(reader, tid, address);

	reader->cached = code.image ? image_code(code.image, code.offset) : (struct bytes){0};
	reader->cached.size = MIN(reader->cached.size, mapped);
	return reader->cached;
}
