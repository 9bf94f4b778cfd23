/*
 * Tells the recorder what a code object is called, as it may be gone by the time that sample is
 * read. These records have a ring of their own, where one that finds no room is only put off.
 */
#include "record/bpf/kernel/cpython.h"

enum { SENT_BITS = 15 };

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} descriptions SEC(".maps");

/* Of a key that was sent lately: its sum with the number of that stretch of time. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << SENT_BITS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} sent_descriptions SEC(".maps");

/* Where the characters of a str are, and their size. Its head is left in `text`. */
static __always_inline bool find_text(struct cpython *python, uint64_t str, uint64_t *address,
				      uint64_t *size)
{
	const struct cpython_layout *layout = &python->layout;
	bool is_read = read_object(&python->text, str, layout->str_ascii_data);
	struct cpython_str_form form =
		cpython_str_form(layout, byte_in(&python->text, layout->str_state));

	*address = form.is_compact ? str + form.data : user_word(str + form.data);
	*size = word_in(&python->text, layout->object_length) * form.kind;
	return is_read;
}

__noinline uint64_t cpython_mix_contents(struct cpython *python, uint64_t digest, uint32_t field)
{
	if (!python)
		return 0;
	const struct cpython_layout *layout = &python->layout;
	uint64_t object = word_in(&python->code, field), address = object + layout->bytes_data,
		 size;

	if (field == layout->code_line_table)
		size = user_word(object + layout->object_length);
	else
		find_text(python, object, &address, &size);
	uint64_t tail_size = size < FINGERPRINTED_BYTES ? size : FINGERPRINTED_BYTES;

	barrier_var(tail_size);
	*(uint64_t *)(python->text.bytes + (tail_size & (OBJECT_BYTES - 8))) = 0;
	read_object(&python->text, address + size - tail_size, tail_size);
	digest = cpython_mix(digest, size);
#pragma nounroll
	for (uint64_t at = 0; at < FINGERPRINTED_BYTES && at < tail_size; at += 8)
		digest = cpython_mix(digest, word_in(&python->text, at));
	return digest;
}

static __always_inline uint32_t fingerprint(struct cpython *python)
{
	const struct cpython_layout *layout = &python->layout;
	const struct object *code = &python->code;
	uint64_t digest = cpython_mix(0, word_in(code, layout->code_name));

	digest = cpython_mix(digest, word_in(code, layout->code_file));
	digest = cpython_mix(digest, word_in(code, layout->code_line_table));
	digest = cpython_mix(digest, (uint32_t)int_in(code, layout->code_first_line));
	if (layout->code_version)
		digest = cpython_mix(digest, (uint32_t)int_in(code, layout->code_version));
	digest = cpython_mix_contents(python, digest, layout->code_name);
	digest = cpython_mix_contents(python, digest, layout->code_file);
	return cpython_mix_contents(python, digest, layout->code_line_table) >> 32;
}

/* Returns how many bytes it has put at `at` in the record's tail, or -1. */
static __always_inline int put_bytes(struct cpython *python, uint64_t at, uint64_t address,
				     uint64_t size, uint64_t most)
{
	if (size > most) {
		size = most;
		python->record.code.is_partial = true;
	}
	barrier_var(at);
	barrier_var(size);
	if (at > 2 * LONGEST_TEXT || size > LONGEST_TABLE ||
	    bpf_probe_read_user(python->record_tail + at, size, (void *)address))
		return -1;
	return (int)size;
}

/* The same, for the str in a field of the code. */
__noinline int cpython_put_text(struct cpython *python, uint64_t at, uint32_t field)
{
	uint64_t address, size;

	if (!python || !find_text(python, word_in(&python->code, field), &address, &size))
		return -1;
	return put_bytes(python, at, address, size, LONGEST_TEXT);
}

static __always_inline uint8_t kind_of_text(const struct cpython *python)
{
	const struct cpython_layout *layout = &python->layout;

	return cpython_str_form(layout, byte_in(&python->text, layout->str_state)).kind;
}

/* Returns whether it is in the ring. */
static __always_inline bool describe(struct cpython *python, uint64_t key)
{
	const struct cpython_layout *layout = &python->layout;
	struct cpython_code *code = &python->record.code;
	uint64_t table = word_in(&python->code, layout->code_line_table);

	python->record.key = key;
	code->globals = layout->frame_globals ? word_in(&python->frame, layout->frame_globals) : 0;
	code->first_line = int_in(&python->code, layout->code_first_line);
	code->is_partial = false;
	code->name_size = cpython_put_text(python, 0, layout->code_name);
	code->name_kind = kind_of_text(python);
	code->file_size = cpython_put_text(python, code->name_size, layout->code_file);
	code->file_kind = kind_of_text(python);
	if (!read_object(&python->text, table, layout->bytes_data))
		return false;
	code->table_size =
		put_bytes(python, code->name_size + code->file_size, table + layout->bytes_data,
			  word_in(&python->text, layout->object_length), LONGEST_TABLE);
	/* Any -1 makes it too large. */
	uint64_t size = (uint64_t)code->name_size + code->file_size + code->table_size;

	barrier_var(size);
	if (size > sizeof(python->record_tail))
		return false;
	size += sizeof(python->record);
	python->budget -= (int64_t)size;
	return !bpf_ringbuf_output(&descriptions, &python->record, size, BPF_RB_NO_WAKEUP);
}

__noinline int cpython_meet_code(struct cpython *python, uint64_t address)
{
	if (!python)
		return false;
	const struct cpython_layout *layout = &python->layout;

	if (!read_object(&python->code, address, layout->code_size) ||
	    word_in(&python->code, layout->object_type) != python->code_type)
		return false;
	python->last_code = address;
	python->fingerprint = fingerprint(python);
	uint64_t key = cpython_code_key(python->pid, address, python->fingerprint);
	uint64_t *sent =
		bpf_map_lookup_elem(&sent_descriptions, &(uint32_t){key >> (64 - SENT_BITS)});
	/* The key spreads the moments at which they fall due. */
	uint64_t stamp = key + ((python->time + (key >> 16)) >> DESCRIPTION_NS_BITS);

	if (sent && *sent != stamp && python->budget > 0 && describe(python, key))
		*sent = stamp;
	return true;
}
