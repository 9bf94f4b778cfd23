#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "perfdata/writer_state.h"

enum { COMMIT_SIZE = 256 << 10, EVENT_NAME_LIMIT = 4096 };

struct writer *writer_new(const struct writer_options *options)
{
	struct writer *writer = NEW(struct writer);

	writer->options = *options;
	writer->options.path =
		arena_strdup(&writer->arena, options->path ? options->path : "memory");
	writer->options.pipe = options->pipe || options->memory;
	if (options->compression_level)
		writer->compressor = compressor_new(options->compression_level);
	return writer;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	for (size_t id = 0; id < FEATURE_COUNT; id++)
		buf_free(&writer->features[id].data);
	buf_free(&writer->out);
	buf_free(&writer->to_pack);
	vec_each(note, &writer->symbol_notes)
		buf_free(note);
	vec_free(&writer->symbol_notes);
	intern_free(&writer->symbol_images);
	vec_free(&writer->events);
	vec_free(&writer->aux_index);
	compressor_free(writer->compressor);
	arena_free(&writer->arena);
	free(writer);
}

void writer_add_event(struct writer *writer, const struct writer_event *event)
{
	struct writer_event copy = *event;

	copy.name = arena_copy(&writer->arena, event->name, strnlen(event->name, EVENT_NAME_LIMIT));
	copy.ids = arena_copy(&writer->arena, event->ids, event->id_count * sizeof(*event->ids));
	vec_push(&writer->events, copy);
}

uint64_t writer_size(const struct writer *writer)
{
	return writer->written;
}

/* While `data_size` is 0, readers know that the file is unfinished. */
static void encode_file_header(const struct writer *writer, struct encoder to, uint64_t data_size,
			       bool with_features)
{
	uint64_t entry_size = writer_attr_size(writer) + SECTION_SIZE;

	encode_u64(to, PERFDATA_MAGIC);
	encode_u64(to, FILE_HEADER_SIZE);
	encode_u64(to, entry_size);
	encode_u64(to, writer->attrs_offset);
	encode_u64(to, entry_size * writer->events.count);
	encode_u64(to, writer->data_offset);
	encode_u64(to, data_size);
	buf_fill(to.out, '\0', SECTION_SIZE); /* the obsolete event types */
	for (size_t first = 0; first < FEATURE_COUNT; first += 64) {
		uint64_t word = 0;

		for (size_t bit = 0; with_features && bit < 64; bit++)
			word |= (uint64_t)writer->features[first + bit].present << bit;
		encode_u64(to, word);
	}
}

static bool rewrite_file_header(const struct writer *writer, uint64_t data_end, bool with_features)
{
	SCOPED_BUF header = {0};

	encode_file_header(writer, writer_encoder(writer, &header), data_end - writer->data_offset,
			   with_features);
	return pwrite(writer->options.fd, header.data, header.size, 0) == (ssize_t)header.size;
}

/* Leaves a file that ends with a whole record, which perf can read too. */
static void close_off(struct writer *writer, uint64_t data_end)
{
	writer->written = data_end;
	if (ftruncate(writer->options.fd, (off_t)data_end) == 0)
		rewrite_file_header(writer, data_end, false);
}

/* Of the output that a failed write left on disk. */
static size_t size_of_whole_records(const struct writer *writer)
{
	bool big_endian = writer->options.big_endian;
	off_t reached = lseek(writer->options.fd, 0, SEEK_CUR);
	size_t stored = reached > (off_t)writer->written ? (size_t)reached - writer->written : 0;
	const uint8_t *records = (const uint8_t *)writer->out.data;
	size_t whole = 0;

	while (whole + RECORD_HEADER_SIZE <= MIN(stored, writer->out.size)) {
		size_t size = record_size(records + whole, big_endian);

		if (record_type(records + whole, big_endian) == RECORD_AUXTRACE)
			size += load_u64(records + whole + RECORD_HEADER_SIZE, big_endian);
		if (!size || size > stored - whole)
			break;
		whole += size;
	}
	return whole;
}

static void write_out(struct writer *writer)
{
	struct buf *out = &writer->out;

	if (writer->write_error) {
		/* What comes after a failure is dropped. */
	} else if (writer->options.memory) {
		buf_put_bytes(writer->options.memory, buf_bytes(out));
		writer->written += out->size;
	} else if (file_write_all(writer->options.fd, out->data, out->size)) {
		writer->written += out->size;
	} else {
		writer->write_error = errno;
		if (!writer->options.pipe && writer->written >= writer->data_offset)
			close_off(writer, writer->written + size_of_whole_records(writer));
	}
	out->size = 0;
}

struct encoder writer_plain_output(struct writer *writer)
{
	struct encoder to = writer_encoder(writer, &writer->out);

	writer_end_symbols(writer);
	if (writer->to_pack.size) {
		size_t had = writer->out.size;

		if (!compressor_run(writer->compressor, to, buf_bytes(&writer->to_pack)))
			writer->write_error = ENOMEM;
		writer->unpacked_size += writer->to_pack.size;
		writer->packed_size += writer->out.size - had;
		writer->to_pack.size = 0;
	}
	return to;
}

void writer_commit(struct writer *writer)
{
	if (writer->to_pack.size >= COMMIT_SIZE)
		writer_plain_output(writer);
	if (writer->out.size >= COMMIT_SIZE)
		write_out(writer);
}

void writer_put(struct writer *writer, struct bytes records)
{
	buf_put_bytes(writer->compressor ? &writer->to_pack : &writer->out, records);
	writer_commit(writer);
}

void writer_replay(struct writer *writer, struct bytes records)
{
	bool big_endian = writer->options.big_endian;
	struct cursor rest = cursor_over(records, big_endian);

	while (cursor_left(&rest)) {
		struct bytes record = cursor_bytes(&rest, record_size(rest.at, big_endian));

		if (record_type(record.data, big_endian) < RECORD_FIRST_USER_TYPE)
			writer_put(writer, record);
		else
			buf_put_bytes(writer_plain_output(writer).out, record);
	}
}

void writer_end_round(struct writer *writer)
{
	struct encoder to = writer_plain_output(writer);

	encode_record_end(to, encode_record_begin(to, RECORD_FINISHED_ROUND, 0));
	writer_commit(writer);
}

void writer_put_aux_buffer(struct writer *writer, const struct aux_buffer *buffer)
{
	struct encoder to = writer_plain_output(writer);
	size_t start = encode_record_begin(to, RECORD_AUXTRACE, 0);
	size_t padded = ALIGN_UP(buffer->data.size, 8);

	vec_push(&writer->aux_index, writer->written + start);
	encode_u64(to, padded);
	encode_u64(to, buffer->offset);
	encode_u64(to, buffer->reference);
	encode_u32(to, buffer->stream);
	encode_u32(to, (uint32_t)buffer->tid);
	encode_u32(to, (uint32_t)buffer->cpu);
	encode_record_end(to, start);
	buf_put_bytes(to.out, buffer->data);
	buf_fill(to.out, '\0', padded - buffer->data.size);
	writer_commit(writer);
}

static bool check(const struct writer *writer, struct error *err)
{
	bool is_full = writer->write_error == ENOSPC || writer->write_error == EDQUOT ||
		       writer->write_error == EFBIG;

	if (!writer->write_error)
		return true;
	error_set(err, "cannot write %s: %s%s%s", writer->options.path,
		  strerror(writer->write_error),
		  !writer->options.pipe && writer->written > writer->data_offset
			  ? "; what was written before that can be read"
			  : "",
		  is_full ? "; make room, or name another place with -o" : "");
	err->system_error = writer->write_error;
	return false;
}

bool writer_flush(struct writer *writer, struct error *err)
{
	writer_plain_output(writer);
	write_out(writer);
	return check(writer, err);
}

static void start_file(struct writer *writer)
{
	struct encoder to = writer_encoder(writer, &writer->out);
	uint32_t attr_size = writer_attr_size(writer);
	uint64_t ids_offset = FILE_HEADER_SIZE;

	writer->attrs_offset = FILE_HEADER_SIZE;
	vec_each(event, &writer->events)
		writer->attrs_offset += 8 * event->id_count;
	writer->data_offset =
		writer->attrs_offset + writer->events.count * (attr_size + SECTION_SIZE);
	encode_file_header(writer, to, 0, false);
	vec_each(event, &writer->events)
		encode_words(to, event->ids, event->id_count);
	vec_each(event, &writer->events) {
		attr_write(to.out, &event->attr, attr_size, to.big_endian);
		encode_u64(to, ids_offset);
		encode_u64(to, 8 * event->id_count);
		ids_offset += 8 * event->id_count;
	}
	write_out(writer);
}

/* Ids that do not fit a record are in the note of EVENT_DESC. */
static void encode_pipe_attr(struct encoder to, const struct writer_event *event, uint32_t size)
{
	size_t start = encode_record_begin(to, RECORD_ATTR, 0);

	attr_write(to.out, &event->attr, size, to.big_endian);
	for (size_t i = 0; i < event->id_count && to.out->size - start < RECORD_MAX_SIZE; i++)
		encode_u64(to, event->ids[i]);
	encode_record_end(to, start);
}

static void encode_pipe_name(struct encoder to, const struct writer_event *event)
{
	size_t start = encode_record_begin(to, RECORD_EVENT_UPDATE, 0);

	encode_u64(to, EVENT_UPDATE_NAME);
	encode_u64(to, event->ids[0]);
	encode_string(to, event->name);
	encode_record_end(to, start);
}

static bool has_pipe_form(const struct writer *writer, enum feature id)
{
	return id == FEATURE_TRACING_DATA || id == FEATURE_BUILD_ID ||
	       (id < FEATURE_FIRST_AFTER_PERF_6_1 &&
		writer->features[id].data.size <= RECORD_MAX_SIZE - RECORD_HEADER_SIZE - 8);
}

static void encode_pipe_feature(struct encoder to, enum feature id, struct bytes data)
{
	/* perf tells by the size which parts a topology has, and would take padding for one. */
	size_t padded = id == FEATURE_CPU_TOPOLOGY ? data.size : ALIGN_UP(data.size, 8);

	encode_u32(to, RECORD_FEATURE);
	encode_u16(to, 0);
	encode_u16(to, (uint16_t)(RECORD_HEADER_SIZE + sizeof(uint64_t) + padded));
	encode_u64(to, id);
	buf_put_bytes(to.out, data);
	buf_fill(to.out, '\0', padded - data.size);
}

/* hotspot knows this record only without padding. */
static void encode_pipe_tracing_data(struct encoder to, struct bytes data)
{
	encode_u32(to, RECORD_TRACING_DATA);
	encode_u16(to, 0);
	encode_u16(to, RECORD_HEADER_SIZE + sizeof(uint32_t));
	encode_u32(to, (uint32_t)ALIGN_UP(data.size, 8));
	buf_put_bytes(to.out, data);
	buf_fill(to.out, '\0', ALIGN_UP(data.size, 8) - data.size);
}

static void start_pipe(struct writer *writer)
{
	struct encoder to = writer_encoder(writer, &writer->out);
	uint32_t attr_size = writer_attr_size(writer);

	encode_u64(to, PERFDATA_MAGIC);
	encode_u64(to, PIPE_HEADER_SIZE);
	vec_each(event, &writer->events)
		encode_pipe_attr(to, event, attr_size);
	for (unsigned id = FEATURE_HOSTNAME; id < FEATURE_COUNT; id++)
		if (writer->features[id].present && has_pipe_form(writer, id))
			encode_pipe_feature(to, id, buf_bytes(&writer->features[id].data));
	if (writer->features[FEATURE_TRACING_DATA].present)
		encode_pipe_tracing_data(to,
					 buf_bytes(&writer->features[FEATURE_TRACING_DATA].data));
	vec_each(event, &writer->events)
		if (event->id_count)
			encode_pipe_name(to, event);
	buf_put_bytes(to.out, buf_bytes(&writer->features[FEATURE_BUILD_ID].data));
}

bool writer_start(struct writer *writer, struct error *err)
{
	bool pipe = writer->options.pipe, foreign = writer->options.foreign;

	writer_derive_features(writer);
	if (pipe)
		start_pipe(writer);
	else
		start_file(writer);
	writer->started = true;
	if (!foreign)
		writer_put_recorder_note(writer);
	for (unsigned id = 0; id < FEATURE_COUNT; id++)
		if (writer->features[id].present && (pipe ? !has_pipe_form(writer, id) : !foreign))
			writer_put_feature_note(writer, id, buf_bytes(&writer->features[id].data));
	return writer_flush(writer, err);
}

static void encode_feature_sections(const struct writer *writer, struct encoder to)
{
	uint64_t offset = writer->written;

	for (size_t id = 0; id < FEATURE_COUNT; id++)
		offset += writer->features[id].present ? SECTION_SIZE : 0;
	for (size_t id = 0; id < FEATURE_COUNT; id++) {
		if (writer->features[id].present) {
			encode_u64(to, offset);
			encode_u64(to, writer->features[id].data.size);
			offset += writer->features[id].data.size;
		}
	}
	for (size_t id = 0; id < FEATURE_COUNT; id++)
		buf_put_bytes(to.out, buf_bytes(&writer->features[id].data));
}

bool writer_finish(struct writer *writer, struct error *err)
{
	SCOPED_BUF sections = {0};

	if (!writer->options.foreign)
		encode_note(writer_plain_output(writer), NOTE_END, (struct bytes){0});

	/* Also keeps a file without records from looking unfinished. */
	writer_end_round(writer);
	if (!writer_flush(writer, err) || writer->options.pipe)
		return check(writer, err);
	uint64_t data_end = writer->written;

	writer_derive_features(writer);
	encode_feature_sections(writer, writer_encoder(writer, &sections));
	if (file_write_all(writer->options.fd, sections.data, sections.size) &&
	    rewrite_file_header(writer, data_end, true)) {
		writer->written += sections.size;
		return true;
	}
	writer->write_error = errno;
	close_off(writer, data_end);
	return check(writer, err);
}
