/* The kernel's helpers that turn a part of the record into text. Operands are as in the kernel. */
#pragma once

#include "tracefmt/node.h"

text_fn array_text_hex;           /* bytes, count */
text_fn array_text_hex_string;    /* bytes, count */
text_fn array_text_hex_dump;      /* prefix, its kind, row size, group size, bytes, count, ASCII */
text_fn array_text_numbers;       /* elements, count, their size */
text_fn array_text_all_numbers;   /* elements, their size */
text_fn array_text_bitmask;       /* words */
text_fn array_text_probed_string; /* string */
text_fn array_text_plain_string;  /* the trace_seq, string, length */
