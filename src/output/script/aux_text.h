/* The parts of `sonde script` that show samples of hardware trace. */
#pragma once

#include "output/script/frame_lines.h"
#include "output/script/script.h"

/* The `flags` field: a branch's kind, or an operation's events. Nothing for other samples. */
void aux_text_put_flags(const struct sample *sample, struct buf *out);

/* What follows the event's name on a branch's line. `fields` is a set of enum script_field. */
void aux_text_put_branch(struct frame_lines *lines, struct locations *locations,
			 const struct resolved_event *resolved, uint32_t fields, struct buf *out);

/* The `flags` field of an Arm SPE sample, with its latencies. */
void aux_text_put_operation(const struct sample *sample, struct buf *out);

/* The members that a branch or an operation adds to its JSON object. */
void aux_text_put_json(struct locations *locations, const struct resolved_event *resolved,
		       struct buf *out);
