/* What btf.c and btf_extract.c share. */
#pragma once

#include <bpf/btf.h>

#include "base/map.h"
#include "object/btf.h"

struct btf_index {
	struct btf *btf;
	struct map names;        /* from the hash of a namespace and a name to a type and a part */
	unsigned indexed_spaces; /* a bit for each namespace that `names` holds */
	struct map used_types;   /* a set of ids, closed under btf_referent() */
	struct map used_parts;   /* a set of pairs: a type, and one of its members or enumerators */
};

/* The one type that this type is made from, or 0. */
uint32_t btf_referent(const struct btf_type *type);

static inline const char *btf_index_string(const struct btf_index *index, uint32_t offset)
{
	const char *string = btf__name_by_offset(index->btf, offset);

	return string ? string : "";
}
