/*
 * One ELF file of any class and byte order, mapped whole. It holds no descriptor. Bytes that it
 * hands out last until it is closed, and any thread may call these functions at any time.
 */
#pragma once

#include <elf.h>

#include "base/build_id.h"
#include "base/cache.h"
#include "base/cursor.h"
#include "base/decompress.h"
#include "base/lock.h"
#include "base/rights.h"
#include "base/vec.h"

struct elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_section {
	const char *name;
	uint32_t type, link, info;
	uint64_t flags, address, size, alignment;
	struct bytes stored; /* as in the file, maybe compressed; empty if it has no contents */

	struct once inflating;
	struct buf inflated;
	struct cache_entry cached; /* stands in for `inflated` */
};

struct elf_file {
	char *path;      /* NULL for one that came from memory or a descriptor */
	struct Elf *elf; /* libelf's handle, which serves one thread at a time */
	struct bytes bytes;
	struct user owner;
	bool is_kept_copy; /* from a cache, so `owner` says nothing of who made it */

	uint16_t machine, type;
	uint8_t word_size; /* 4 or 8 */
	bool big_endian;
	uint32_t flags;
	uint64_t entry;
	struct build_id build_id;
	bool lacks_code; /* it is a debug file */

	VEC(struct elf_segment) segments;
	VEC(struct elf_section) sections; /* by their index in the file */

	bool is_mapped; /* `bytes` is a mapping of the file, not a copy */
};

/* NULL with errno set: to ENOEXEC for what is no ELF file. The descriptor stays the caller's. */
struct elf_file *elf_file_from_fd(int fd, const char *path);
struct elf_file *elf_file_from_copy(struct bytes bytes);
void elf_file_close(struct elf_file *file);

/* False if a recorder's file has changed under it (base/mapping_guard.h). True of NULL. */
bool elf_file_is_intact(const struct elf_file *file);

/* Its size is 0 if the file has none. */
struct build_id elf_build_id_of_fd(int fd);
struct build_id elf_build_id_in_notes(struct bytes notes, uint64_t alignment, bool big_endian);

/* NULL if absent or without contents. ".debug_x" also finds ".zdebug_x". */
struct elf_section *elf_file_section(const struct elf_file *file, const char *name);

static inline bool elf_section_holds(const struct elf_section *section, uint64_t address)
{
	return section && address - section->address < section->size;
}

struct elf_packing {
	enum codec codec;
	struct bytes packed; /* without the header */
	uint64_t size;       /* when inflated */
};

struct elf_packing elf_section_packing(const struct elf_file *file,
				       const struct elf_section *section);

/* Inflated if need be. Empty if `section` is NULL or damaged. */
struct bytes elf_section_bytes(struct elf_file *file, struct elf_section *section);

static inline struct bytes elf_file_section_bytes(struct elf_file *file, const char *name)
{
	return elf_section_bytes(file, elf_file_section(file, name));
}

/* The first segment of a type such as PT_GNU_EH_FRAME, or NULL. */
const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type);

/* From a link-time address to the end of its loaded segment; empty if the file lacks them. */
struct bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* Gives a debug file's segments the offsets that they had in the program. False if unknowable. */
bool elf_file_restore_offsets(struct elf_file *file);

/* Between file offsets and link-time addresses. Ask the image's file, not its debug file. */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);

static inline struct cursor elf_file_cursor(const struct elf_file *file, struct bytes bytes)
{
	return cursor_over(bytes, file->big_endian);
}

static inline struct cursor elf_file_cursor_at(const struct elf_file *file, uint64_t address)
{
	return elf_file_cursor(file, elf_file_bytes_at(file, address));
}

/* The pointer that is stored at `address`; 0 if the file lacks it. */
uint64_t elf_file_word_at(const struct elf_file *file, uint64_t address);

/* Where a function pointer leads: on powerpc's ELFv1, past its descriptor. */
uint64_t elf_file_code_of(const struct elf_file *file, uint64_t pointer);

/*
 * A kernel module's file is not linked yet. This links its .text as if the module started at
 * MODULE_LINK_START; its other code, whose place only the kernel knows, stays far below.
 */
enum { MODULE_LINK_START = 1 << 30 };

/* The .text section and its link-time address, or NULL if that cannot be known. */
const struct elf_section *module_text(const struct elf_file *module, uint64_t *start);

/* Applies a debug section's relocations to a copy of it. False if one is of an unknown kind. */
bool module_relocate(const struct elf_file *module, const struct elf_section *section,
		     struct buf *contents);
