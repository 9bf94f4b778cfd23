#include "base/decompress.h"

#include <limits.h>
#include <lzma.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/alloc.h"

/* Four times what `xz -9` needs. */
enum { XZ_MEMORY_LIMIT = 256 << 20 };

struct decompressor {
	enum codec codec;
	bool in_frame;
	z_stream zlib;
	lzma_stream xz;
	ZSTD_DStream *zstd;
};

/* One call into a codec. It sets how much it consumed and produced. */
struct step {
	struct bytes input;
	uint8_t *output;
	size_t room, consumed, produced;
};

enum codec codec_detect(struct bytes head)
{
	if (head.size >= 3 && memcmp(head.data, "\x1f\x8b\x08", 3) == 0)
		return CODEC_ZLIB;
	if (head.size >= 6 && memcmp(head.data, "\xfd\x37zXZ\0", 6) == 0)
		return CODEC_XZ;
	if (head.size >= 4 && memcmp(head.data, "\x28\xb5\x2f\xfd", 4) == 0)
		return CODEC_ZSTD;
	return CODEC_NONE;
}

struct decompressor *decompressor_new(enum codec codec)
{
	struct decompressor *decompressor = NEW(struct decompressor);

	decompressor->codec = codec;
	return decompressor;
}

void decompressor_free(struct decompressor *decompressor)
{
	if (!decompressor)
		return;
	inflateEnd(&decompressor->zlib);
	lzma_end(&decompressor->xz);
	ZSTD_freeDStream(decompressor->zstd);
	free(decompressor);
}

static enum decompress_status step_zlib(z_stream *stream, bool starts_frame, struct step *step)
{
	enum { EITHER_HEADER = MAX_WBITS + 32 };

	if (starts_frame &&
	    (stream->state ? inflateReset(stream) : inflateInit2(stream, EITHER_HEADER)) != Z_OK)
		return DECOMPRESS_CORRUPT;
	stream->next_in = step->input.data;
	stream->avail_in = (uInt)MIN(step->input.size, UINT_MAX);
	stream->next_out = step->output;
	stream->avail_out = (uInt)MIN(step->room, UINT_MAX);
	int result = inflate(stream, Z_NO_FLUSH);

	step->consumed = (size_t)(stream->next_in - step->input.data);
	step->produced = (size_t)(stream->next_out - step->output);
	if (result == Z_STREAM_END)
		return DECOMPRESS_FRAME_END;
	return result == Z_OK || result == Z_BUF_ERROR ? DECOMPRESS_MORE : DECOMPRESS_CORRUPT;
}

static enum decompress_status step_xz(lzma_stream *stream, bool starts_frame, struct step *step)
{
	if (starts_frame && lzma_stream_decoder(stream, XZ_MEMORY_LIMIT, 0) != LZMA_OK)
		return DECOMPRESS_CORRUPT;
	stream->next_in = step->input.data;
	stream->avail_in = step->input.size;
	stream->next_out = step->output;
	stream->avail_out = step->room;
	lzma_ret result = lzma_code(stream, LZMA_RUN);

	step->consumed = step->input.size - stream->avail_in;
	step->produced = step->room - stream->avail_out;
	if (result == LZMA_STREAM_END)
		return DECOMPRESS_FRAME_END;
	return result == LZMA_OK || result == LZMA_BUF_ERROR ? DECOMPRESS_MORE : DECOMPRESS_CORRUPT;
}

static enum decompress_status step_zstd(ZSTD_DStream **stream, struct step *step)
{
	ZSTD_inBuffer input = {step->input.data, step->input.size, 0};
	ZSTD_outBuffer output = {step->output, step->room, 0};

	if (!*stream && !(*stream = ZSTD_createDStream()))
		return DECOMPRESS_CORRUPT;
	size_t result = ZSTD_decompressStream(*stream, &output, &input);

	step->consumed = input.pos;
	step->produced = output.pos;
	if (ZSTD_isError(result))
		return DECOMPRESS_CORRUPT;
	return result ? DECOMPRESS_MORE : DECOMPRESS_FRAME_END;
}

enum decompress_status decompressor_run(struct decompressor *decompressor, struct bytes *input,
					struct buf *out, size_t room)
{
	if (!input->size && !decompressor->in_frame)
		return DECOMPRESS_FRAME_END;
	struct step step = {
		.input = *input, .output = (uint8_t *)buf_reserve(out, room), .room = room};
	enum decompress_status status = DECOMPRESS_CORRUPT;

	if (decompressor->codec == CODEC_ZLIB)
		status = step_zlib(&decompressor->zlib, !decompressor->in_frame, &step);
	else if (decompressor->codec == CODEC_XZ)
		status = step_xz(&decompressor->xz, !decompressor->in_frame, &step);
	else if (decompressor->codec == CODEC_ZSTD)
		status = step_zstd(&decompressor->zstd, &step);
	decompressor->in_frame = status != DECOMPRESS_FRAME_END;
	if (step.consumed)
		*input = bytes_of(input->data + step.consumed, input->size - step.consumed);
	out->size += step.produced;
	return status;
}

bool decompress_all(enum codec codec, struct bytes input, struct buf *out, size_t limit)
{
	enum { STEP = 1 << 20 };
	struct decompressor *decompressor = decompressor_new(codec);
	size_t start = out->size;
	enum decompress_status status;
	bool moved;

	do {
		size_t had = out->size, unread = input.size, left = limit - (out->size - start);

		/* One byte beyond the limit tells a full result from one that is too long. */
		status = decompressor_run(decompressor, &input, out, MIN(left, STEP) + 1);
		moved = out->size != had || input.size != unread;
	} while (moved && status != DECOMPRESS_CORRUPT && out->size - start <= limit);
	decompressor_free(decompressor);
	return status == DECOMPRESS_FRAME_END && out->size - start <= limit;
}
