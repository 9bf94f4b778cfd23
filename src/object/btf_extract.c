/* Writes the used part of BTF: structs keep their sizes, but only the members asked for. */
#include "object/btf_internal.h"

struct extract {
	const struct btf_index *index;
	struct map new_ids;
	struct buf types, strings;
};

static uint32_t new_id(const struct extract *extract, uint32_t id)
{
	const union map_value *found = map_find(&extract->new_ids, id);

	return found ? (uint32_t)found->number : 0;
}

static uint32_t new_string(struct extract *extract, uint32_t offset)
{
	const char *string = btf_index_string(extract->index, offset);
	size_t start = extract->strings.size;

	if (!*string)
		return 0;
	buf_put(&extract->strings, string, strlen(string) + 1);
	return (uint32_t)start;
}

#define PUT(extract, item) buf_put(&(extract)->types, &(item), sizeof(item))

static void put_part(struct extract *extract, const struct btf_type *type, uint32_t part)
{
	if (btf_is_composite(type)) {
		struct btf_member member = btf_members(type)[part];

		member.name_off = new_string(extract, member.name_off);
		member.type = new_id(extract, member.type);
		PUT(extract, member);
	} else if (btf_is_enum(type)) {
		struct btf_enum enumerator = btf_enum(type)[part];

		enumerator.name_off = new_string(extract, enumerator.name_off);
		PUT(extract, enumerator);
	} else {
		struct btf_enum64 enumerator = btf_enum64(type)[part];

		enumerator.name_off = new_string(extract, enumerator.name_off);
		PUT(extract, enumerator);
	}
}

static void put_type(struct extract *extract, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(extract->index->btf, id);
	struct btf_type copy = *type;
	size_t start = extract->types.size;

	copy.name_off = new_string(extract, type->name_off);
	copy.info -= btf_vlen(type);
	PUT(extract, copy);
	if (btf_is_int(type)) {
		buf_put(&extract->types, type + 1, sizeof(uint32_t));
	} else if (btf_is_array(type)) {
		struct btf_array array = *btf_array(type);

		array.type = new_id(extract, array.type);
		array.index_type = 1;
		PUT(extract, array);
	} else if (btf_is_composite(type) || btf_is_any_enum(type)) {
		for (uint32_t i = 0; i < btf_vlen(type); i++) {
			if (map_find(&extract->index->used_parts, map_key_pair(id, i))) {
				put_part(extract, type, i);
				copy.info++;
			}
		}
	} else if (!btf_is_float(type)) {
		copy.type = new_id(extract, btf_referent(type));
	}
	memcpy(extract->types.data + start, &copy, sizeof(copy));
}

/* Type 1, which every array has as the type of its index. */
static void put_index_type(struct extract *extract)
{
	struct btf_type type = {.name_off = 1, .info = BTF_KIND_INT << 24, .size = 4};
	uint32_t bits = 32;

	buf_put(&extract->strings, "\0unsigned int", sizeof("\0unsigned int"));
	PUT(extract, type);
	PUT(extract, bits);
}

void btf_index_extract(const struct btf_index *index, struct buf *out)
{
	struct extract extract = {.index = index};
	uint32_t count = btf__type_cnt(index->btf), last_id = 1;

	if (!index->used_types.count)
		return;
	for (uint32_t id = 1; id < count; id++)
		if (map_find(&index->used_types, id))
			map_slot(&extract.new_ids, id)->number = ++last_id;
	put_index_type(&extract);
	for (uint32_t id = 1; id < count; id++)
		if (new_id(&extract, id))
			put_type(&extract, id);

	struct btf_header header = {
		.magic = BTF_MAGIC,
		.version = BTF_VERSION,
		.hdr_len = sizeof(header),
		.type_len = (uint32_t)extract.types.size,
		.str_off = (uint32_t)extract.types.size,
		.str_len = (uint32_t)extract.strings.size,
	};

	buf_put(out, &header, sizeof(header));
	buf_put_bytes(out, buf_bytes(&extract.types));
	buf_put_bytes(out, buf_bytes(&extract.strings));
	map_free(&extract.new_ids);
	buf_free(&extract.types);
	buf_free(&extract.strings);
}
