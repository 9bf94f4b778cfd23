#include "object/linkage.h"

struct name_slot {
	uint32_t symbol; /* the first of that name; 0 if the slot is free */
	uint16_t hash;
	bool has_namesakes;
};

struct linkage linkage_of(struct image *image)
{
	const struct elf_file *file = image_file(image);

	return (struct linkage){image, file, elf_file_section(file, ".got"),
				.plt_got = elf_file_section(file, ".got.plt")};
}

static struct name_slot *slot_of(const struct name_index *index, const char *name,
				 uint16_t *kept_hash)
{
	uint64_t hash = hash_bytes(name, strlen(name));
	size_t count = 2 * index->symtab.count + 1, at = (size_t)((__uint128_t)hash * count >> 64);

	*kept_hash = (uint16_t)hash;
	for (;; at = at + 1 < count ? at + 1 : 0) {
		struct name_slot *slot = &index->slots[at];

		if (!slot->symbol ||
		    (slot->hash == *kept_hash &&
		     streq(elf_symtab_at(&index->symtab, slot->symbol).name, name)))
			return slot;
	}
}

static void build_index(struct name_index *index, const struct elf_file *file, uint32_t type)
{
	index->symtab = elf_symtab_of(file, type);
	index->slots = xcalloc_table(2 * index->symtab.count + 1, sizeof(*index->slots));
	for (size_t i = 1; i < index->symtab.count; i++) {
		struct elf_symbol symbol = elf_symtab_at(&index->symtab, i);

		if (symbol.type != STT_FUNC && symbol.type != STT_GNU_IFUNC &&
		    symbol.type != STT_NOTYPE)
			continue;
		uint16_t hash;
		struct name_slot *slot = slot_of(index, symbol.name, &hash);

		if (!slot->symbol)
			*slot = (struct name_slot){(uint32_t)i, hash, false};
		else if (elf_symtab_at(&index->symtab, slot->symbol).value != symbol.value)
			slot->has_namesakes = true;
	}
}

static enum binding find(const struct linkage *linkage, const struct name_index *index,
			 const char *name, uint64_t *address)
{
	const struct name_slot *slot = slot_of(index, name, &(uint16_t){0});

	if (!slot->symbol || slot->has_namesakes)
		return slot->symbol ? BINDING_CHOSEN_LATER : BINDING_ABSENT;
	struct elf_symbol symbol = elf_symtab_at(&index->symtab, slot->symbol);

	if (symbol.section == SHN_UNDEF)
		return BINDING_IMPORTED;
	*address = elf_file_code_of(linkage->file, symbol.value);
	return symbol.type == STT_GNU_IFUNC ? BINDING_CHOSEN_LATER : BINDING_DEFINED;
}

enum binding linkage_find_dynamic(struct linkage *linkage, const char *name, uint64_t *address)
{
	ONCE(&linkage->dynamic.built, build_index(&linkage->dynamic, linkage->file, SHT_DYNSYM));
	return find(linkage, &linkage->dynamic, name, address);
}

enum binding linkage_find_own(struct linkage *linkage, const char *name, uint64_t *address)
{
	const struct elf_file *debug_file = elf_file_section(linkage->file, ".symtab")
						    ? NULL
						    : image_debug_file(linkage->image);

	ONCE(&linkage->all.built,
	     build_index(&linkage->all, debug_file ? debug_file : linkage->file, SHT_SYMTAB));
	return find(linkage, &linkage->all, name, address);
}

static bool is_slot(const struct linkage *linkage, uint64_t address)
{
	return elf_section_holds(linkage->got, address) ||
	       elf_section_holds(linkage->plt_got, address);
}

static void index_slots(struct linkage *linkage)
{
	vec_each(section, &linkage->file->sections) {
		struct bytes entries = section->stored;

		if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
			continue;
		for (size_t at = 0; entries.size - at >= sizeof(Elf64_Rela);
		     at += sizeof(Elf64_Rela)) {
			uint64_t slot = load_u64(entries.data + at, false);

			if (is_slot(linkage, slot))
				map_slot(&linkage->slots, slot)->pointer =
					(void *)(entries.data + at);
		}
	}
}

bool linkage_read_slot(struct linkage *linkage, uint64_t slot, const char **name, uint64_t *address)
{
	const struct elf_file *file = linkage->file;

	if (file->machine != EM_X86_64 || file->word_size != 8 || !is_slot(linkage, slot))
		return false;
	ONCE(&linkage->indexed_slots, index_slots(linkage));
	const uint8_t *relocation = map_get(&linkage->slots, slot);

	*name = NULL;
	if (!relocation)
		return (*address = elf_file_word_at(file, slot));
	uint64_t info = load_u64(relocation + offsetof(Elf64_Rela, r_info), false);
	struct elf_symtab dynamic = elf_symtab_of(file, SHT_DYNSYM);

	*address = load_u64(relocation + offsetof(Elf64_Rela, r_addend), false);
	if (ELF64_R_SYM(info) && ELF64_R_SYM(info) < dynamic.count)
		*name = elf_symtab_at(&dynamic, ELF64_R_SYM(info)).name;
	return *name || info == R_X86_64_RELATIVE;
}

void linkage_free(struct linkage *linkage)
{
	free(linkage->dynamic.slots);
	free(linkage->all.slots);
	map_free(&linkage->slots);
}
