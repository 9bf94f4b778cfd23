/* gzip, zlib, xz and zstd behind one streaming interface. */
#pragma once

#include "base/buf.h"

enum codec {
	CODEC_NONE,
	CODEC_ZLIB, /* with a zlib or a gzip header */
	CODEC_XZ,
	CODEC_ZSTD,
};

/* The codec of a file that starts with `head`. Bare zlib data has no magic and is not found. */
enum codec codec_detect(struct bytes head);

enum decompress_status {
	DECOMPRESS_MORE,      /* in the middle of a frame */
	DECOMPRESS_FRAME_END, /* another frame may follow */
	DECOMPRESS_CORRUPT,
};

struct decompressor *decompressor_new(enum codec codec);
void decompressor_free(struct decompressor *decompressor);

/* Consumes from the front of `input`, and appends at most `room` bytes to `out`. */
enum decompress_status decompressor_run(struct decompressor *decompressor, struct bytes *input,
					struct buf *out, size_t room);

/* Appends all that `input` holds. False if it is corrupt, cut, or longer than `limit`. */
bool decompress_all(enum codec codec, struct bytes input, struct buf *out, size_t limit);
