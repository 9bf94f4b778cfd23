/* What Android's simpleperf and OpenHarmony's hiperf add to perf.data. */
#pragma once

#include "perfdata/split.h"
#include "perfdata/state.h"

/* False for a feature that sonde does not know. One that makes no sense fails the cursor. */
bool vendor_read_feature(struct reader *reader, enum feature id, struct cursor *cursor);

/* Remembers a mapping, if the record is one and the file has symbols that are relative to it. */
void vendor_note_mapping(struct reader *reader, const struct raw_record *raw);

/* Turns the embedded symbols into events, once the mappings are known. */
void vendor_read_symbols(struct reader *reader);

void simpleperf_read_record(struct reader *reader, uint32_t type, struct cursor *body);

/* The rest is between vendor.c and the files of the two recorders. */

void simpleperf_read_meta_info(struct reader *reader, struct cursor *cursor);
void simpleperf_read_files(struct reader *reader, struct cursor *cursor);
void simpleperf_read_protobuf_files(struct reader *reader, struct cursor *cursor);
void hiperf_read_files(struct reader *reader, struct cursor *cursor);

/* All zeroes if the path was never mapped. */
struct seen_mapping vendor_first_mapping(const struct reader *reader, const char *path);
