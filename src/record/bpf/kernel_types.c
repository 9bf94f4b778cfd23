#include "record/bpf/kernel_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/cache.h"
#include "base/file.h"
#include "base/hash.h"
#include "object/boot_id.h"
#include "object/btf.h"

/* Without its flavour, as in task_struct___6_1. */
static char *kernel_name(const struct btf *local, uint32_t name_offset)
{
	const char *name = btf__name_by_offset(local, name_offset), *flavour = strstr(name, "___");

	return xasprintf("%.*s", (int)(flavour ? (size_t)(flavour - name) : strlen(name)), name);
}

static void use_members(struct btf_index *kernel, uint32_t id, const struct btf *local,
			const struct btf_type *type)
{
	for (uint32_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *name = btf__name_by_offset(local, member->name_off);
		struct btf_place place = {.type = id};

		if (!*name || btf_index_member(kernel, id, name, &place))
			use_members(kernel, place.type, local,
				    btf__type_by_id(local, btf__resolve_type(local, member->type)));
	}
}

static void use_enumerators(struct btf_index *kernel, const struct btf *local,
			    const struct btf_type *type)
{
	for (uint32_t i = 0; btf_is_enum(type) && i < btf_vlen(type); i++) {
		SCOPED_FREE char *name = kernel_name(local, btf_enum(type)[i].name_off);
		uint64_t value;

		btf_index_enumerator(kernel, name, &value);
	}
}

/* False where the kernel has two types of a name, and libbpf must choose. */
static bool use_types(struct btf_index *kernel, const struct btf *local)
{
	for (uint32_t local_id = 1; local_id < btf__type_cnt(local); local_id++) {
		const struct btf_type *type = btf__type_by_id(local, local_id);

		if (!btf_is_composite(type) && !btf_is_enum(type))
			continue;
		SCOPED_FREE char *name = kernel_name(local, type->name_off);
		uint32_t id = btf_index_type(kernel, BTF_TAGS, name);

		if (id) {
			use_members(kernel, id, local, type);
			use_enumerators(kernel, local, type);
		} else if (btf_index_has(kernel, BTF_TAGS, name)) {
			return false;
		}
	}
	return true;
}

static bool extract(const struct btf *local, struct buf *out, struct error *err)
{
	libbpf_print_fn_t print = libbpf_set_print(NULL); /* opening an index silences it */
	struct btf_index *kernel = btf_index_open(KERNEL_BTF, err);
	bool is_enough = kernel && use_types(kernel, local);

	libbpf_set_print(print);
	if (is_enough)
		btf_index_extract(kernel, out);
	btf_index_free(kernel);
	return is_enough || file_read(KERNEL_BTF, out, err);
}

bool kernel_types_write(int fd, const struct btf *local, struct error *err)
{
	uint32_t size;
	const void *wanted = btf__raw_data(local, &size);
	SCOPED_FREE char *boot = boot_id_read();
	SCOPED_FREE char *name =
		boot ? xasprintf("%s-%016" PRIx64 ".btf", boot, hash_bytes(wanted, size)) : NULL;
	SCOPED_BUF types = {0};

	if (!name || !cache_read(name, &types)) {
		if (!extract(local, &types, err))
			return false;
		if (name)
			cache_put(name, buf_bytes(&types));
	}
	return file_write_all(fd, types.data, types.size) ||
	       error_errno(err, "cannot hand the kernel's types to libbpf");
}
