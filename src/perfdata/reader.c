#include "perfdata/reader.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/decompress.h"
#include "base/file.h"
#include "base/parse.h"
#include "perfdata/record_kind.h"
#include "perfdata/state.h"

/* The files data.0, data.1 and so on hold bare records. */
static bool add_thread_files(struct reader *reader, const char *folder, struct error *err)
{
	enum { LONGEST_HOLE = 64 };

	for (size_t number = 0, expected = 0; number <= expected + LONGEST_HOLE; number++) {
		SCOPED_FREE char *path = xasprintf("%s/data.%zu", folder, number);

		if (access(path, F_OK) != 0)
			continue;
		if (number != expected)
			reader_add_damage(reader, 0, 0, "one of the files data.N is missing");
		expected = number + 1;
		size_t index = reader->parts.count;
		struct part *part = vec_slot(&reader->parts, index);

		if (!input_open(&part->input, reader_keep_string(reader, bytes_of_string(path)),
				err) ||
		    !input_make_whole(&part->input, err))
			return false;
		part->outer = feed_within(part->input.whole, 0, part->input.whole.size);
	}
	return true;
}

static void attach_kallsyms(struct reader *reader, const char *folder)
{
	SCOPED_FREE char *path = xasprintf("%s/kcore_dir/kallsyms", folder);
	SCOPED_FD fd = file_open_regular(path);
	struct bytes text;

	if (fd < 0 || !file_map(fd, &text))
		return;
	struct attachment attachment = {ATTACHMENT_KALLSYMS, reader_keep(reader, text)};

	vec_push(&reader_recording(reader)->attachments, attachment);
	file_unmap(&text);
}

/* The files beside the "data" of `perf record --threads` or `--kcore`. `folder` may be NULL. */
static bool directory_add_parts(struct reader *reader, const char *folder, struct error *err)
{
	const char *path = reader->parts.items[0].input.path, *name = path_basename(path);
	bool has_threads = reader->features[FEATURE_DIRECTORY].present;
	SCOPED_FREE char *beside = xasprintf("%.*s.", (int)(name - path), path);

	if (!folder && has_threads && streq(name, "data"))
		folder = beside;
	if (folder) {
		attach_kallsyms(reader, folder);
		if (!add_thread_files(reader, folder, err))
			return false;
	}
	if (has_threads && reader->parts.count == 1)
		reader_add_damage(reader, 0, 0,
				  "the files data.N that hold the samples are not beside this one");
	return true;
}

enum {
	PAGING_STEP = 1 << 20,
	MAPPED_AHEAD = 3 << 20,    /* of the scan */
	RESIDENT_LIMIT = 16 << 20, /* behind it, when rounds are long or absent */
};

/* Whether too many streamed or unpacked records wait for the end of a round. */
static bool holds_too_much(const struct reader *reader)
{
	size_t held = reader->blocks.held_size;

	return held > 64 << 20 && (held > 512 << 20 || held > 200 * reader_stored_size(reader));
}

static void map_ahead(struct reader *reader, struct part *part)
{
	uint64_t scanned = feed_offset(&part->outer);
	uint64_t start = MAX(part->mapped_end, scanned);
	uint64_t end = (scanned + MAPPED_AHEAD / reader->parts.count) / PAGING_STEP * PAGING_STEP;

	end = MIN(end, part->outer.end_offset);
	if (!reader->source.paging || !part->input.mapped || start >= end)
		return;
	vec_push(&reader->source.paging->to_map,
		 bytes_of(part->input.whole.data + start, end - start));
	part->mapped_end = end;
}

static void release_behind(struct reader *reader, struct part *part)
{
	uint64_t end = feed_offset(&part->outer);

	if (end - part->released_end <= RESIDENT_LIMIT / reader->parts.count)
		end = part->settled_end;
	end -= end % PAGING_STEP;
	if (end <= part->released_end)
		return;
	input_release(&part->input, part->released_end, end - part->released_end,
		      reader->source.paging);
	part->released_end = end;
}

/* Whoever reads far behind the scan brings back pages that were given up. */
static void release_again(struct reader *reader)
{
	vec_each(part, &reader->parts)
		input_release(&part->input, 0, part->released_end, reader->source.paging);
	reader->decoded_size = 0;
}

static void preload_if_wanted(struct reader *reader)
{
	if (reader->wants_preload && !reader->preloaded && !reader->parts.items[0].input.read)
		scan_preload(reader);
}

static void insert_refs(record_refs *refs, size_t index, record_refs *more)
{
	if (!more->count)
		return;
	vec_reserve(refs, refs->count + more->count);
	memmove(refs->items + index + more->count, refs->items + index,
		(refs->count - index) * sizeof(*refs->items));
	memcpy(refs->items + index, more->items, more->count * sizeof(*refs->items));
	refs->count += more->count;
	vec_free(more);
}

static void list_record_counts(struct reader *reader)
{
	struct recording *recording = reader_recording(reader);
	struct map *counts = &reader->other_counts;
	number_list types = {0};

	if (reader->sample_count)
		map_slot(counts, PERF_RECORD_SAMPLE)->number = reader->sample_count;
	for (const struct map_entry *entry = NULL; (entry = map_next(counts, entry));)
		vec_push(&types, (uint32_t)entry->key);
	number_list_sort(&types);
	recording->record_counts.count = 0;
	vec_each(type, &types) {
		struct record_count count = {record_type_name(*type),
					     map_find(counts, *type)->number};

		if (*type == RECORD_EVENT_TYPE && recording->by_sonde)
			count.name = "SONDE_NOTE";
		if (!count.name)
			count.name =
				arena_printf(&recording->arena, "unknown type %" PRIu32, *type);
		vec_push(&recording->record_counts, count);
	}
	vec_free(&types);
}

static enum source_status reader_read(struct source *source, record_refs *refs, uint64_t *settled,
				      struct error *err)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);
	enum scan_status status = SCAN_MORE;
	size_t first = refs->count;

	reader->refs = refs;
	reader->may_change = source->will_change || source->is_stream;
	source->will_change = false;
	note_read_put_off(reader);
	if (reader->leading.count) {
		insert_refs(refs, first, &reader->leading);
	} else {
		block_store_release(&reader->blocks, reader->settled);
		vec_each(part, &reader->parts) {
			release_behind(reader, part);
			map_ahead(reader, part);
		}
		status = scan_batch(reader, err);
		preload_if_wanted(reader);
	}
	insert_refs(refs, first, &reader->symbols);
	if (holds_too_much(reader)) {
		const struct held_block *middle =
			&reader->blocks.held.items[reader->blocks.held.count / 2];

		reader->settled = MAX(reader->settled, middle->latest);
	}
	*settled = MAX(*settled, reader->settled);
	reader->has_ended = status == SCAN_END;
	if (reader->has_ended)
		list_record_counts(reader);
	return status == SCAN_END      ? SOURCE_END
	       : status == SCAN_FAILED ? SOURCE_FAILED
				       : SOURCE_MORE;
}

static void reader_pass(struct source *source, size_t size)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);

	reader->decoded_size += size;
	if (UNLIKELY(reader->decoded_size > RESIDENT_LIMIT / 2))
		release_again(reader);
}

static void reader_decode(struct source *source, struct record_ref ref, struct event *event)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);

	if (LIKELY(record_type(ref.record, reader->events.big_endian) == PERF_RECORD_SAMPLE))
		decode_sample(reader, ref.record, event);
	else
		decode_record(reader, ref, event);
	if (UNLIKELY(event->type == EVENT_GAP) && event->gap.cause == GAP_DAMAGED &&
	    !source->recording.incomplete)
		source->recording.incomplete = "the file is damaged: a record makes no sense";
	reader_pass(source, event->record.size);
}

static void free_scanning_memory(struct reader *reader)
{
	vec_each(part, &reader->parts) {
		buf_free(&part->outer.block);
		buf_free(&part->inner.block);
		decompressor_free(part->zstd);
		part->zstd = NULL;
	}
	block_store_free(&reader->blocks);
	arena_free(&reader->made_symbols);
	buf_free(&reader->pieces);
}

static void reader_rest(struct source *source)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);

	vec_each(part, &reader->parts)
		input_release(&part->input, 0, part->input.whole.size, NULL);
	if (reader->has_ended)
		free_scanning_memory(reader);
}

static void reader_close(struct source *source)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);

	free_scanning_memory(reader);
	vec_each(part, &reader->parts)
		input_close(&part->input);
	vec_free(&reader->put_off);
	vec_free(&reader->mappings);
	vec_free(&reader->parts);
	vec_free(&reader->leading);
	vec_free(&reader->symbols);
	vec_free(&reader->branches);
	vec_free(&reader->counters);
	map_free(&reader->other_counts);
	map_free(&reader->build_id_index);
	map_free(&reader->counter_values);
	intern_free(&reader->known_build_ids);
	intern_free(&reader->mapped_paths);
	event_table_free(&reader->events);
	recording_free(&source->recording);
	free(reader);
}

static struct reader *reader_new(const char *path)
{
	static const struct source_ops ops = {.read = reader_read,
					      .decode = reader_decode,
					      .pass = reader_pass,
					      .decode_routine = decode_routine_sample,
					      .rest = reader_rest,
					      .close = reader_close};
	struct reader *reader = NEW(struct reader);
	struct recording *recording = reader_recording(reader);

	reader->source.ops = &ops;
	reader->source.has_perf_records = true;
	reader->refs = &reader->leading;
	recording->path = arena_strdup(&recording->arena, path);
	recording->format = "perf.data";
	return reader;
}

static bool is_32_bit(const char *arch)
{
	return MATCHES_ANY(starts_with, arch, "i386", "i486", "i586", "i686", "armv", "riscv32") ||
	       MATCHES_ANY(streq, arch, "arm", "x86", "ppc", "mips", "s390", "sparc");
}

/* Reads the records that describe the recording, up to the first that does not. */
static bool read_leading_records(struct reader *reader, struct error *err)
{
	for (;;) {
		enum scan_status status = scan_batch(reader, err);

		if (status == SCAN_FAILED)
			return false;
		if (status == SCAN_END || reader->header_ended || reader->sample_count ||
		    holds_too_much(reader) || (status == SCAN_IDLE && reader->events.layouts.count))
			return true;
	}
}

static bool finish_opening(struct reader *reader, struct error *err)
{
	struct recording *recording = reader_recording(reader);

	if (!read_leading_records(reader, err))
		return false;
	preload_if_wanted(reader);
	features_apply(reader);
	if (!recording->events.count)
		return error_set(err,
				 "%s is %s before it says which events were recorded, so its "
				 "records cannot be read",
				 recording->path,
				 reader->parts.items[0].outer.ended ? "cut short or damaged"
								    : "damaged");
	vendor_read_symbols(reader);
	event_table_name(&reader->events, recording, 0);
	if (!recording->word_size)
		recording->word_size = recording->arch && is_32_bit(recording->arch) ? 4 : 8;
	vec_each(part, &reader->parts)
		reader->source.bytes_total += part->input.whole.size;
	reader->source.is_stream = !reader->source.bytes_total;
	reader->source.lasting = reader->parts.items[0].input.whole;
	reader->is_open = true;
	return true;
}

/* `folder` is NULL unless the user named one. */
static struct source *open_parts(struct input *input, const char *folder, struct error *err)
{
	struct reader *reader = reader_new(folder ? folder : input->path);
	struct recording *recording = reader_recording(reader);

	input->path = arena_strdup(&recording->arena, input->path);
	vec_slot(&reader->parts, 0)->input = *input;
	reader->blocks.lender = input->lender;
	bool opened = header_read(reader, err);

	*input = (struct input){0};
	if (opened && directory_add_parts(reader, folder, err) && finish_opening(reader, err))
		return &reader->source;
	reader_close(&reader->source);
	return NULL;
}

struct source *perfdata_open(struct input *input, struct error *err)
{
	return open_parts(input, NULL, err);
}

struct source *perfdata_open_directory(const char *path, struct error *err)
{
	SCOPED_FREE char *header_path = xasprintf("%s/data", path);
	struct input input;

	if (access(header_path, F_OK) != 0) {
		error_set(err,
			  "%s is a directory without the file \"data\" of `perf record "
			  "--threads`; name a recording in it",
			  path);
		return NULL;
	}
	return input_open(&input, header_path, err) ? open_parts(&input, path, err) : NULL;
}
