/* The lines of `sonde script` that show a location. Each is rendered once, for all threads. */
#pragma once

#include "base/buf.h"
#include "stack/locations.h"

struct frame_lines *frame_lines_new(struct locations *locations);
void frame_lines_free(struct frame_lines *lines);

/* One line for each frame of a stack. `fields` is a set of enum script_field. */
void frame_lines_put_stack(struct frame_lines *lines, struct stack stack, const uint64_t *ips,
			   uint32_t fields, struct buf *out);

/* The address and real function of a sample without a chain; it does not end the line. */
void frame_lines_put_location(struct frame_lines *lines, uint32_t location, uint64_t ip,
			      uint32_t fields, struct buf *out);

/* "function+0x12" or "[unknown]". The offset is that of `offset_in`, and left out with NULL. */
void frame_put_symbol(struct buf *out, const struct function *function,
		      const struct frames *offset_in);
