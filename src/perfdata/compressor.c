/* Packs records into COMPRESSED records, as one continuing zstd stream. */
#include <zstd.h>

#include "perfdata/writer_state.h"

/* Damage costs the rest of its frame, and each new frame costs a little ratio. */
enum { FRAME_SIZE = 1 << 20 };

struct compressor {
	ZSTD_CCtx *zstd;
	size_t in_frame;
};

struct compressor *compressor_new(int level)
{
	struct compressor *compressor = NEW(struct compressor);

	compressor->zstd = ZSTD_createCCtx();
	if (compressor->zstd) {
		ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_compressionLevel, level);
		ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_checksumFlag, 1);
		ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_windowLog,
				       __builtin_ctz(FRAME_SIZE));
	}
	return compressor;
}

void compressor_free(struct compressor *compressor)
{
	if (compressor)
		ZSTD_freeCCtx(compressor->zstd);
	free(compressor);
}

static bool pack_chunk(struct compressor *compressor, struct encoder to, struct bytes chunk,
		       ZSTD_EndDirective ending)
{
	size_t start = encode_record_begin(to, RECORD_COMPRESSED, 0);
	size_t room = RECORD_MAX_SIZE - RECORD_HEADER_SIZE;
	ZSTD_inBuffer input = {chunk.data, chunk.size, 0};
	ZSTD_outBuffer output = {buf_reserve(to.out, room), room, 0};
	bool packed = ZSTD_compressStream2(compressor->zstd, &output, &input, ending) == 0;

	/* This type has no padding: a reader would take it for part of the stream. */
	to.out->size = start + offsetof(struct perf_event_header, size);
	encode_u16(to, (uint16_t)(RECORD_HEADER_SIZE + output.pos));
	to.out->size = packed ? to.out->size + output.pos : start;
	return packed;
}

bool compressor_run(struct compressor *compressor, struct encoder to, struct bytes records)
{
	struct cursor rest = cursor_over(records, to.big_endian);

	while (cursor_left(&rest)) {
		struct bytes chunk = cursor_bytes(&rest, MIN(cursor_left(&rest), COMPRESSOR_CHUNK));

		compressor->in_frame += chunk.size;
		bool ends_frame = compressor->in_frame >= FRAME_SIZE && !cursor_left(&rest);

		if (!compressor->zstd ||
		    !pack_chunk(compressor, to, chunk, ends_frame ? ZSTD_e_end : ZSTD_e_flush))
			return false;
		if (ends_frame)
			compressor->in_frame = 0;
	}
	return true;
}
