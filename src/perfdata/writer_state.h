/* What the files of the writer share. */
#pragma once

#include "base/intern.h"
#include "perfdata/encode.h"
#include "perfdata/writer.h"

enum { AUXTRACE_RECORD_SIZE = 48 };

struct writer {
	struct writer_options options;
	VEC(struct writer_event) events;
	struct {
		struct buf data;
		bool present;
	} features[FEATURE_COUNT];
	struct arena arena;
	bool started;

	struct buf out;     /* not yet written: the header, then whole records */
	struct buf to_pack; /* records that wait to be compressed; they come after `out` */
	struct compressor *compressor;
	uint64_t written;
	uint64_t unpacked_size, packed_size;
	int write_error; /* errno */

	/* Of a file. */
	uint64_t attrs_offset, data_offset;
	VEC(uint64_t) aux_index; /* the offsets of its AUXTRACE records */

	/* A note is being filled for each image. The keys are how such notes start. */
	struct intern symbol_images;
	VEC(struct buf) symbol_notes;
	size_t symbols_size;
};

static inline struct encoder writer_encoder(const struct writer *writer, struct buf *out)
{
	return (struct encoder){out, writer->options.big_endian};
}

/* Sets the features that follow from the events, the options and what has been written. */
void writer_derive_features(struct writer *writer);

/* One size for all attrs: the least that holds them, and never less than perf 6.1's. */
uint32_t writer_attr_size(const struct writer *writer);

/* Where the next record goes that is never compressed. */
struct encoder writer_plain_output(struct writer *writer);

/* Writes the output if there is enough of it. */
void writer_commit(struct writer *writer);

void writer_put_recorder_note(struct writer *writer);
void writer_put_feature_note(struct writer *writer, enum feature id, struct bytes data);
void writer_end_symbols(struct writer *writer);

/* Packs records into COMPRESSED records, as one continuing zstd stream. */
/* The most that one record unpacks to. Packed, it fits a record even if it does not shrink. */
enum { COMPRESSOR_CHUNK = 60 << 10 };

struct compressor *compressor_new(int level);
void compressor_free(struct compressor *compressor);

/* After this a reader can unpack all of `records`, which are whole. False if zstd fails. */
bool compressor_run(struct compressor *compressor, struct encoder to, struct bytes records);
