/* The reader's first pass: finds each record and its time, and leaves the rest to decode.c. */
#pragma once

#include "perfdata/state.h"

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
