#include "record/bpf/cpython_files.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/proc.h"
#include "language/cpython/build.h"
#include "object/elf_symbols.h"
#include "record/bpf/kernel/cpython_shared.h"
#include "record/bpf/skeleton.h"

enum { RING_BYTES_FOR_A_CPU = 256 << 10, MOST_RING_BYTES = 8 << 20 };

_Static_assert((UINT64_C(2) << DESCRIPTION_NS_BITS) < SIGHTED_OBJECT_NS,
	       "a description is sent again well before it is dropped");

void cpython_maps_choose(struct sonde_bpf *bpf, bool are_needed)
{
	struct bpf_map *const maps[] = {bpf->maps.cpython_files, bpf->maps.cpython_hints,
					bpf->maps.cpython_states, bpf->maps.descriptions,
					bpf->maps.sent_descriptions};
	uint32_t size = RING_BYTES_FOR_A_CPU;

	for (int cpus = libbpf_num_possible_cpus(); cpus > 1 && size < MOST_RING_BYTES; cpus /= 2)
		size *= 2;
	bpf_map__set_max_entries(bpf->maps.descriptions, size);
	for (size_t i = 0; i < COUNT_OF(maps); i++)
		bpf_map__set_autocreate(maps[i], are_needed);
}

static uint32_t frame_bytes(const struct cpython_layout *layout)
{
	const uint32_t fields[] = {layout->frame_previous,    layout->frame_code,
				   layout->frame_instruction, layout->frame_entry,
				   layout->frame_globals,     layout->frame_tlbc_index};
	uint32_t last = 0;

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		last = MAX(last, fields[i]);
	return ALIGN_UP(last + 1, 8);
}

static bool describe_file(const struct elf_file *elf, struct cpython_file *file)
{
	struct cpython_build build;
	struct error refusal; /* the provider tells the user */
	size_t count = 0;

	if (!elf_exports(elf, CPYTHON_SYMBOL) || !cpython_identify(elf, &build, &refusal))
		return false;
	*file = (struct cpython_file){build.layout,
				      frame_bytes(&build.layout),
				      build.runtime,
				      .code_type = build.code_type,
				      .linking_start = build.linking.start,
				      .linking_end = build.linking.end};
	vec_each(segment, &elf->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X && count < MOST_CODE_SEGMENTS)
			file->segments[count++] =
				(struct code_segment){segment->offset + segment->file_size,
						      segment->address - segment->offset};
	return true;
}

/* The programs find the hint themselves once a walk has come as far as CPython's code. */
static void give_hint(const struct cpython_files *self, const struct chunk_request *request)
{
	enum { START_CODE = 24, START_STACK = 26 }; /* counted from the end of the name */
	SCOPED_BUF text = {0};
	SCOPED_STRING_LIST words = {0};
	const char *name_end = strrchr(proc_read(request->tid, "stat", &text), ')');
	uint64_t code, stack, address = request->start + (request->end - request->start) / 2;

	string_list_split(&words, name_end ? name_end : "", " ");
	if (words.count > START_STACK && parse_u64(words.items[START_CODE], &code) &&
	    parse_u64(words.items[START_STACK], &stack))
		bpf_map_update_elem(bpf_map__fd(self->bpf->maps.cpython_hints),
				    &(uint32_t){hint_index(code, stack)}, &address, BPF_ANY);
}

bool cpython_files_learn(struct cpython_files *self, const struct chunk_request *request,
			 const struct binary *binary)
{
	const union map_value *verdict = map_find(&self->verdicts, request->key.file);
	struct cpython_file file;

	if (verdict)
		return verdict->number;
	bool is_known = describe_file(binary->file, &file) &&
			bpf_map_update_elem(bpf_map__fd(self->bpf->maps.cpython_files),
					    &request->key.file, &file, BPF_ANY) == 0;

	if (is_known)
		give_hint(self, request);
	map_slot(&self->verdicts, request->key.file)->number = is_known;
	return is_known;
}

/* Opening every library would take long. CPython in any other is found a few samples later. */
bool is_named_like_cpython(const char *path)
{
	const char *name = path_basename(path);

	return starts_with(name, "python") || starts_with(name, "libpython");
}

void cpython_files_try(struct cpython_files *self, struct mapped_files *files,
		       struct chunk_request mapping)
{
	struct binary *binary;

	if (mapped_files_identify(files, &mapping) && mapped_files_find(files, &mapping, &binary) &&
	    binary && cpython_files_learn(self, &mapping, binary))
		give_hint(self, &mapping);
}

void cpython_files_meet(struct cpython_files *self, struct mapped_files *files, uint32_t pid)
{
	SCOPED_STRING_LIST mappings = {0};
	SCOPED_BUF text = {0};
	size_t count = 0;

	string_list_split(&mappings, proc_read(pid, "maps", &text), "\n");
	vec_each(mapping, &mappings) {
		struct chunk_request request = {.tid = pid};
		char *rest;

		request.start = strtoull(*mapping, &rest, 16);
		request.end = strtoull(rest + (*rest == '-'), &rest, 16);
		if (starts_with(rest, " r-x") && (count++ == 0 || is_named_like_cpython(*mapping)))
			cpython_files_try(self, files, request);
	}
}

void cpython_files_free(struct cpython_files *self)
{
	map_free(&self->verdicts);
}

struct code_feed {
	struct ring_buffer *ring;
	struct sightings *sightings;
};

static int take_description(void *context, void *data, size_t size)
{
	const struct code_feed *self = context;
	const struct code_record *record = data;

	assert(size >= sizeof(*record));
	sightings_put_object(self->sightings, record->key,
			     bytes_of(&record->code, size - offsetof(struct code_record, code)));
	return 0;
}

struct code_feed *code_feed_new(const struct sonde_bpf *bpf, struct error *err)
{
	struct code_feed *self = NEW(struct code_feed);

	self->ring =
		ring_buffer__new(bpf_map__fd(bpf->maps.descriptions), take_description, self, NULL);
	if (self->ring)
		return self;
	error_errno(err, "cannot map the ring of Python's code objects");
	free(self);
	return NULL;
}

void code_feed_take(struct code_feed *self, struct sightings *sightings)
{
	if (!self)
		return;
	self->sightings = sightings;
	ring_buffer__consume(self->ring);
}

void code_feed_free(struct code_feed *self)
{
	if (self)
		ring_buffer__free(self->ring);
	free(self);
}
