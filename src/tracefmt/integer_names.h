/* The integer types that are known without BTF: C's own, and typedefs that never changed. */
#pragma once

#include "base/common.h"

struct integer_kind {
	uint8_t size;
	bool is_signed;
	bool is_bool;
};

/* Looks up a spelling such as "const unsigned long" or "gfp_t". Plain char is signed here. */
bool integer_kind_named(struct bytes spelling, unsigned word_size, struct integer_kind *kind);

/* Whether the word is one of C's own for an integer type, such as "unsigned". */
bool is_integer_keyword(struct bytes word);
bool is_qualifier(struct bytes word);

/* `words` are separated by spaces. */
bool is_one_of(struct bytes word, const char *words);
