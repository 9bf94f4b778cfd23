/* A tracepoint's field as a JSON value of its own type. */
#pragma once

#include "tracefmt/tracefmt.h"

/* A number, "0x..." for a pointer, a string or an array. False if the record is too short. */
bool field_put_json(struct buf *out, const struct trace_field *field, struct bytes record);
