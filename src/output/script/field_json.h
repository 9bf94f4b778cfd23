/* A tracepoint's field as a JSON value of its own type. */
#pragma once

#include "output/json.h"
#include "tracefmt/tracefmt.h"

/* A number, "0x..." for a pointer, a string or an array. The value must be known. */
static inline void field_put_json(struct buf *out, const struct trace_value *value)
{
	if (value->kind == TRACE_FIELD_STRING)
		escape_json(out, value->bytes);
	else if (value->kind == TRACE_FIELD_POINTER)
		json_put_address(out, value->number);
	else
		trace_value_put(value, ", ", out);
}
