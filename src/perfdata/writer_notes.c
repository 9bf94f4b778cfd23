#include "perfdata/writer_state.h"

enum { SYMBOLS_SIZE = 48 << 10 };

static void put_note(struct writer *writer, enum note_kind kind, const struct buf *note)
{
	encode_note(writer_plain_output(writer), kind, buf_bytes(note));
	writer_commit(writer);
}

/* Ahead of what waits to be compressed, which need not be flushed for it. */
static void put_note_ahead(struct writer *writer, enum note_kind kind, const struct buf *note)
{
	encode_note(writer_encoder(writer, &writer->out), kind, buf_bytes(note));
	writer_commit(writer);
}

void writer_put_recorder_note(struct writer *writer)
{
	SCOPED_BUF note = {0};

	/* A stream in memory may just stop. */
	encode_u32(writer_encoder(writer, &note),
		   writer->options.memory ? 0 : NOTE_RECORDER_PROMISES_END);
	put_note(writer, NOTE_RECORDER, &note);
}

void writer_put_feature_note(struct writer *writer, enum feature id, struct bytes data)
{
	SCOPED_BUF note = {0};

	encode_u64(writer_encoder(writer, &note), id);
	buf_put_bytes(&note, data);
	put_note(writer, NOTE_FEATURE, &note);
}

void writer_put_attachment(struct writer *writer, const char *name, struct bytes data)
{
	SCOPED_BUF note = {0};

	encode_string(writer_encoder(writer, &note), name);
	buf_put_bytes(&note, data);
	put_note(writer, NOTE_ATTACHMENT, &note);
}

void writer_end_symbols(struct writer *writer)
{
	if (!writer->symbols_size)
		return;
	vec_each(note, &writer->symbol_notes) {
		bool has_facts = (note - writer->symbol_notes.items) % 2;

		if (note->size)
			encode_note(writer_encoder(writer, &writer->out),
				    has_facts ? NOTE_CODE_FACTS : NOTE_IMAGE_SYMBOLS,
				    buf_bytes(note));
		buf_free(note);
	}
	writer->symbols_size = 0;
}

/* `note` has the image's path and build id so far. */
static void put_fingerprint(struct writer *writer, struct buf *note,
			    const struct fingerprint *fingerprint)
{
	const uint64_t parts[] = {fingerprint->layout, fingerprint->code,  fingerprint->debug,
				  fingerprint->names,  fingerprint->whole, fingerprint->status};

	encode_words(writer_encoder(writer, note), parts, COUNT_OF(parts));
	put_note(writer, NOTE_FINGERPRINT, note);
}

void writer_put_image_symbol(struct writer *writer, const struct image_symbol_event *symbol)
{
	SCOPED_BUF key = {0};

	if (writer->symbols_size > SYMBOLS_SIZE) {
		writer_end_symbols(writer);
		writer_commit(writer);
	}
	encode_string(writer_encoder(writer, &key), symbol->path);
	buf_putc(&key, (char)symbol->build_id.size);
	buf_put(&key, symbol->build_id.bytes, symbol->build_id.size);
	if (symbol->fingerprint) {
		put_fingerprint(writer, &key, symbol->fingerprint);
		return;
	}
	uint32_t image = intern_add(&writer->symbol_images, key.data, key.size);
	/* Each image has a note of names, and then one of facts. */
	struct buf *note = vec_slot(&writer->symbol_notes, 2 * image + (symbol->fact.size != 0));

	if (!note->size)
		buf_put_bytes(note, buf_bytes(&key));
	buf_put_uleb128(note, symbol->start);
	if (symbol->fact.size) {
		writer->symbols_size += symbol->fact.size;
		buf_put_uleb128(note, symbol->fact.size);
		buf_put_bytes(note, symbol->fact);
		return;
	}
	writer->symbols_size += strlen(symbol->name) + 1;
	buf_put_uleb128(note, symbol->size);
	encode_string(writer_encoder(writer, note), symbol->name);
}

static void encode_counted(struct encoder to, struct bytes bytes)
{
	encode_u32(to, (uint32_t)bytes.size);
	buf_put_bytes(to.out, bytes);
}

void writer_put_jit_function(struct writer *writer, const struct jit_function_event *event)
{
	const struct jit_function *function = &event->function;
	SCOPED_BUF note = {0};
	struct encoder to = writer_encoder(writer, &note);

	encode_u32(to, (uint32_t)event->pid);
	encode_u64(to, function->start);
	encode_u64(to, function->size);
	encode_u64(to, function->since);
	encode_u64(to, function->used_from);
	encode_u64(to, function->eh_frame_offset);
	encode_counted(to, function->name);
	encode_counted(to, function->lines);
	encode_counted(to, function->eh_frame);
	put_note_ahead(writer, NOTE_JIT_FUNCTION, &note);
}

void writer_put_language_function(struct writer *writer, const struct language_function *function)
{
	SCOPED_BUF note = {0};
	struct encoder to = writer_encoder(writer, &note);

	encode_u64(to, function->digest);
	encode_u32(to, function->role);
	encode_u32(to, function->first_line);
	encode_string(to, function->language);
	encode_string(to, function->name);
	encode_string(to, function->file);
	encode_string(to, function->runtime);
	put_note_ahead(writer, NOTE_LANGUAGE_FUNCTION, &note);
}

void writer_put_process(struct writer *writer, const struct event *sample,
			const struct process_facts *facts)
{
	SCOPED_BUF note = {0};
	SCOPED_BUF record = {0};
	struct encoder to = writer_encoder(writer, &note);

	encode_u64(to, sample->time);
	encode_u64(to, facts->started);
	encode_u32(to, (uint32_t)sample->pid);
	encode_u32(to, (uint32_t)sample->tid);
	encode_u32(to, facts->own_pid);
	encode_u32(to, facts->uid);
	encode_u32(to, facts->gid);
	encode_note(writer_encoder(writer, &record), NOTE_PROCESS, buf_bytes(&note));
	writer_put(writer, buf_bytes(&record));
}

void writer_add_build_id(struct writer *writer, const char *path, const struct build_id *id,
			 enum cpu_mode mode)
{
	SCOPED_BUF entry = {0};

	encode_build_id(writer_encoder(writer, &entry), path, id, mode);
	writer->features[FEATURE_BUILD_ID].present = true;
	buf_put_bytes(&writer->features[FEATURE_BUILD_ID].data, buf_bytes(&entry));
	if (writer->started && writer->options.pipe)
		buf_put_bytes(writer_plain_output(writer).out, buf_bytes(&entry));
	else if (writer->started && !writer->options.foreign)
		writer_put_feature_note(writer, FEATURE_BUILD_ID, buf_bytes(&entry));
}
