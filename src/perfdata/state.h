/* What the files of the reader share. Nothing outside src/perfdata includes this. */
#pragma once

#include "base/input.h"
#include "base/intern.h"
#include "perfdata/note_format.h"
#include "perfdata/split.h"

/* One file of records. Only the directory format has several. */
struct part {
	struct input input;
	struct feed outer;
	uint64_t latest; /* the latest time in what was scanned */
	bool done;

	/* The contents of its COMPRESSED records. */
	struct feed inner;
	struct decompressor *zstd; /* NULL before the first frame, and after damage */
	struct bytes packed;       /* what is left of the current record */
	uint64_t packed_offset;
	bool inflating;

	/* Offsets in a mapped file, for mapping its pages and giving them back. */
	uint64_t mapped_end, round_end, settled_end, released_end;
};

/* What the part takes on disk, as far as is known. Limits are in proportion to it. */
static inline uint64_t part_stored_size(const struct part *part)
{
	if (part->input.packed_size)
		return part->input.packed_size;
	return MAX(part->input.whole.size, part->outer.end_offset);
}

struct stored_feature {
	struct bytes data;
	bool present, applied;
};

/* An event that no single record holds. A reference points to it as if to a record of type 0. */
struct made_event {
	uint32_t record_type;
	enum event_type type;
	union {
		struct gap gap;
		struct image_symbol_event image_symbol;
		const struct jit_function_event *jit_function;
		const struct language_function *language_function;
	};
};

/* After all that the file holds. */
#define TIME_AT_END (UINT64_MAX - 1)

/* Where a process mapped an image, which other recorders' symbols are relative to. */
struct seen_mapping {
	uint64_t start, size, file_offset;
	bool is_jit, in_kernel;
};

struct put_off_note {
	uint16_t kind;
	struct bytes whole;
};

struct reader {
	struct source source;
	struct event_table events;
	VEC(struct part) parts;
	struct stored_feature features[FEATURE_COUNT];
	bool is_open;           /* the leading records have been read */
	const char *unfinished; /* what the header says is missing at the end */

	/* Scanning. */
	record_refs *refs;                /* where the current batch goes */
	record_refs leading;              /* the batch that opening has read */
	record_refs symbols;              /* go ahead of the current batch */
	VEC(struct put_off_note) put_off; /* names, which stay packed until the file's turn comes */
	struct arena made_symbols;
	struct block_store blocks;
	uint64_t latest, round_latest, settled;
	uint64_t previous_sample_time;
	size_t first_untimed; /* in `refs`: those from here on have borrowed their time */
	bool header_ended;    /* a record has come that follows all leading ones */
	bool wants_preload, preloaded;
	bool may_change; /* the recording, in this read */
	bool awaits_end_note, has_ended;
	uint64_t sample_count, made_count;
	struct map other_counts; /* by record type */
	struct buf pieces;       /* of a note or simpleperf record that spans several records */
	struct intern known_build_ids;
	struct map build_id_index; /* from a path's hash to its last entry in the recording */
	struct intern mapped_paths;
	VEC(struct seen_mapping) mappings; /* by id in `mapped_paths` */

	/* Decoding. */
	uint64_t decoded_size; /* since pages that came back were last given up */
	uint64_t unclaimed_losses;
	struct map counter_values;
	VEC(struct branch) branches;
	VEC(struct counter_delta) counters;
};

static inline struct recording *reader_recording(struct reader *reader)
{
	return &reader->source.recording;
}

static inline struct cursor reader_cursor(const struct reader *reader, struct bytes bytes)
{
	return cursor_over(bytes, reader->events.big_endian);
}

uint64_t reader_stored_size(const struct reader *reader);

/* The same bytes in memory that lasts as long as the source. */
struct bytes reader_keep(struct reader *reader, struct bytes bytes);

const char *reader_keep_string(struct reader *reader, struct bytes text);

/* The gap's `detail` must last as long as the source. */
void reader_add_gap(struct reader *reader, uint64_t time, struct gap gap);

/* Marks the recording as incomplete and adds a gap at the latest time. `size` may be 0. */
void reader_add_damage(struct reader *reader, uint64_t offset, uint64_t size, const char *what);

/* The symbol's strings must last as long as the source. */
void reader_add_symbol(struct reader *reader, struct image_symbol_event symbol);
void reader_add_language_function(struct reader *reader, const struct language_function *function);
void reader_add_jit_function(struct reader *reader, const struct jit_function_event *function);

void reader_add_build_id(struct reader *reader, struct bytes path, struct build_id id);

/* All zeroes if none is recorded. */
struct build_id reader_build_id_of(const struct reader *reader, const char *path);

/* header.c */

/*
 * Reads the header of the first part, with a file's attrs and features, and points the part's feed
 * at its records. Damage that can be worked around becomes a gap.
 */
bool header_read(struct reader *reader, struct error *err);

/* features.c */

/*
 * The first of each id counts; build ids add up. Until the reader is open a feature only waits,
 * since a pipe may describe its events before it lists them.
 */
void features_store(struct reader *reader, uint64_t id, struct bytes data);

/* Puts what the waiting features say into the recording. One that makes no sense is dropped. */
void features_apply(struct reader *reader);

void features_add_damage(struct reader *reader, enum feature id);

/* facts.c */

/* False for a feature that sonde does not know. One that makes no sense fails the cursor. */
bool facts_read_feature(struct recording *recording, enum feature id, struct cursor *cursor);

/* metadata.c */

/* Takes in what the record says. `offset` is about where it is, for reporting damage. */
void metadata_read(struct reader *reader, const struct raw_record *raw, uint64_t offset);

/* Whether preloading reads records of this type, so that the scan after it must not. */
bool metadata_is_preloaded(uint32_t type);

/* Whether records of this type also become events, for the sake of a copy. */
bool metadata_is_passed_on(uint32_t type);

/* An entry of the table that named tracepoints before there were feature sections. */
void metadata_read_event_type(struct reader *reader, struct cursor *entry);

/* notes.c */

/* Whether a record of type 65 is a note. */
bool note_recognize(struct bytes record);

/* Takes one piece of a note, and acts on the note once it is whole. Damage fails the cursor. */
void note_read(struct reader *reader, struct cursor *body);

/* If any record is a note that takes its place among the events, its kind and time; or else 0. */
enum note_kind note_timed_kind(struct bytes record, bool big_endian, uint64_t *time);

void note_decode_timed(struct cursor *body, struct event *event);

/* Adds the names that opening the file has only checked. */
void note_read_put_off(struct reader *reader);

/* vendor.c */

/* False for a feature that sonde does not know. One that makes no sense fails the cursor. */
bool vendor_read_feature(struct reader *reader, enum feature id, struct cursor *cursor);

bool vendor_has_symbols(const struct reader *reader);

/* Remembers a mapping, if the record is one and the file has symbols that are relative to it. */
void vendor_note_mapping(struct reader *reader, const struct raw_record *raw);

/* Turns the embedded symbols into events, once the mappings are known. */
void vendor_read_symbols(struct reader *reader);

void simpleperf_read_record(struct reader *reader, uint32_t type, struct cursor *body);

/* The rest is between vendor.c and the files of the two recorders. */

void simpleperf_read_meta_info(struct reader *reader, struct cursor *cursor);
void simpleperf_read_files(struct reader *reader, struct cursor *cursor, bool is_protobuf);
void hiperf_read_files(struct reader *reader, struct cursor *cursor);

/* All zeroes if the path was never mapped. */
struct seen_mapping vendor_first_mapping(const struct reader *reader, const char *path);

/* scan.c */
enum scan_status {
	SCAN_MORE,
	SCAN_IDLE, /* a live stream has nothing yet */
	SCAN_END,
	SCAN_FAILED,
};

/* Appends a batch of references to `reader->refs`. */
enum scan_status scan_batch(struct reader *reader, struct error *err);

/* Reads ahead through a mapped file for what must be known first: names and hardware trace. */
void scan_preload(struct reader *reader);

/* decode.c */

/* Any record but a sample. */
void decode_record(struct reader *reader, struct record_ref ref, struct event *event);

void decode_sample(struct reader *reader, const uint8_t *record, struct event *event);
void decode_routine_sample(const struct source *source, const void *record, uint32_t index,
			   struct event *event);

/* For a record that no longer is what the scan saw, or whose fields contradict each other. */
void decode_as_damage(struct event *event);

static inline enum cpu_mode cpu_mode_of(uint16_t misc)
{
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	return mode <= MODE_GUEST_USER ? (enum cpu_mode)mode : MODE_UNKNOWN;
}

/* Says what a file is that someone took for a recording. Always returns false. */
bool foreign_explain(struct input *input, struct error *err);
