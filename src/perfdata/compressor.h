/* Packs records into COMPRESSED records, as one continuing zstd stream. */
#pragma once

#include "perfdata/encode.h"

/* The most that one record unpacks to. Packed, it fits a record even if it does not shrink. */
enum { COMPRESSOR_CHUNK = 60 << 10 };

struct compressor *compressor_new(int level);
void compressor_free(struct compressor *compressor);

/* After this a reader can unpack all of `records`, which are whole. False if zstd fails. */
bool compressor_run(struct compressor *compressor, struct encoder to, struct bytes records);
