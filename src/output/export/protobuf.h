/* The fields of a protocol buffer, appended to a buffer. */
#pragma once

#include "base/buf.h"

void protobuf_number(struct buf *out, unsigned field, uint64_t value);
void protobuf_bytes(struct buf *out, unsigned field, struct bytes bytes);

/* Made valid UTF-8, as readers demand. NULL leaves the field out. */
void protobuf_string(struct buf *out, unsigned field, const char *text);

/* Starts a message or a packed array. Give protobuf_close() what it returns. */
size_t protobuf_open(struct buf *out, unsigned field);
void protobuf_close(struct buf *out, size_t start);
