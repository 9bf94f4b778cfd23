#include "object/elf_file.h"

#include <errno.h>
#include <gelf.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/mapping_guard.h"

enum {
	COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older C libraries lack */

	/* Just above deflate's limit. Real debug sections shrink about fourfold. */
	LARGEST_RATIO = 1100,

	/* The C library's sections take 40 ms to inflate, and almost every profile needs them. */
	SMALLEST_CACHED = 512 << 10
};

static struct bytes file_part(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	struct cursor part = cursor_within(file->bytes, offset, size, false);

	return cursor_rest(&part);
}

static void read_segments(struct elf_file *file)
{
	size_t count = 0;
	GElf_Phdr header;

	if (elf_getphdrnum(file->elf, &count) != 0)
		return;
	for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &header); i++) {
		vec_push(&file->segments,
			 (struct elf_segment){header.p_type, header.p_flags, header.p_offset,
					      header.p_vaddr, header.p_filesz, header.p_memsz,
					      header.p_align});
	}
}

static void read_sections(struct elf_file *file)
{
	size_t count = 0, names = 0;
	GElf_Shdr header;

	if (elf_getshdrnum(file->elf, &count) != 0 || elf_getshdrstrndx(file->elf, &names) != 0 ||
	    !gelf_getshdr(elf_getscn(file->elf, names), &header))
		return;
	struct bytes strings = file_part(file, header.sh_offset, header.sh_size);

	for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(file->elf, i), &header); i++) {
		struct cursor name = cursor_from(strings, header.sh_name, false);
		struct elf_section section = {.name = cursor_string(&name),
					      .type = header.sh_type,
					      .link = header.sh_link,
					      .info = header.sh_info,
					      .flags = header.sh_flags,
					      .address = header.sh_addr,
					      .size = header.sh_size,
					      .alignment = header.sh_addralign};

		if (header.sh_type != SHT_NOBITS)
			section.stored = file_part(file, header.sh_offset, header.sh_size);
		else if (streq(section.name, ".text"))
			file->lacks_code = true;
		vec_push(&file->sections, section);
	}
}

struct build_id elf_build_id_in_notes(struct bytes notes, uint64_t alignment, bool big_endian)
{
	struct cursor cursor = cursor_over(notes, big_endian);

	alignment = alignment == 8 ? 8 : 4;
	while (cursor_left(&cursor)) {
		uint64_t name_size = cursor_u32(&cursor), size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		struct bytes name = cursor_bytes(&cursor, name_size);

		cursor_skip(&cursor, -(sizeof(Elf32_Nhdr) + name_size) % alignment);
		struct bytes contents = cursor_bytes(&cursor, size);

		if (type == NT_GNU_BUILD_ID && bytes_equal(name, bytes_of("GNU", 4)))
			return build_id_from(contents);
		cursor_skip(&cursor, -size % alignment);
	}
	return (struct build_id){0};
}

static struct build_id find_build_id(const struct elf_file *file)
{
	struct build_id id = {0};

	vec_each(section, &file->sections)
		if (!id.size && section->type == SHT_NOTE)
			id = elf_build_id_in_notes(section->stored, section->alignment,
						   file->big_endian);
	vec_each(segment, &file->segments) {
		struct bytes notes = file_part(file, segment->offset, segment->file_size);

		if (!id.size && segment->type == PT_NOTE)
			id = elf_build_id_in_notes(notes, segment->alignment, file->big_endian);
	}
	return id;
}

static void release_bytes(struct bytes bytes, bool is_mapped)
{
	if (is_mapped)
		file_unmap(&bytes);
	else
		free((void *)bytes.data);
}

/* Takes `bytes`, which libelf only reads. */
static struct elf_file *open_bytes(struct bytes bytes, bool is_mapped)
{
	static struct once started;
	GElf_Ehdr header;

	ONCE(&started, elf_version(EV_CURRENT));
	Elf *elf = bytes.size ? elf_memory((char *)bytes.data, bytes.size) : NULL;

	if (!elf || !gelf_getehdr(elf, &header)) {
		elf_end(elf);
		release_bytes(bytes, is_mapped);
		errno = ENOEXEC;
		return NULL;
	}
	struct elf_file *file = NEW(struct elf_file);

	*file = (struct elf_file){.elf = elf,
				  .bytes = bytes,
				  .machine = header.e_machine,
				  .type = header.e_type,
				  .word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
				  .big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB,
				  .flags = header.e_flags,
				  .entry = header.e_entry,
				  .is_mapped = is_mapped};
	read_segments(file);
	read_sections(file);
	file->build_id = find_build_id(file);
	return file;
}

struct elf_file *elf_file_from_fd(int fd, const char *path)
{
	struct bytes mapping;
	struct elf_file *file = file_map(fd, &mapping) ? open_bytes(mapping, true) : NULL;
	struct stat status;

	if (file && fstat(fd, &status) == 0)
		file->owner = (struct user){status.st_uid, status.st_gid};
	if (file && path)
		file->path = xstrdup(path);
	return file;
}

struct elf_file *elf_file_from_copy(struct bytes bytes)
{
	errno = ENOEXEC;
	if (!bytes.size)
		return NULL;
	bytes.data = memcpy(xmalloc(bytes.size), bytes.data, bytes.size);
	return open_bytes(bytes, false);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	vec_each(section, &file->sections) {
		buf_free(&section->inflated);
		cache_entry_free(&section->cached);
	}
	vec_free(&file->sections);
	vec_free(&file->segments);
	elf_end(file->elf);
	release_bytes(file->bytes, file->is_mapped);
	free(file->path);
	free(file);
}

struct build_id elf_build_id_of_fd(int fd)
{
	struct elf_file *file = elf_file_from_fd(fd, NULL);
	struct build_id id = file ? file->build_id : (struct build_id){0};

	elf_file_close(file);
	return id;
}

static bool has_gnu_compression(const struct elf_section *section)
{
	return starts_with(section->name, ".zdebug");
}

struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	vec_each(section, &file->sections) {
		if (section->stored.size &&
		    (streq(section->name, name) ||
		     (has_gnu_compression(section) && streq(section->name + 2, name + 1))))
			return section;
	}
	return NULL;
}

/* NULL if it is not worth caching. One build can have debug files that differ, as after dwz. */
static char *name_in_cache(const struct elf_file *file, struct bytes packed, uint64_t size)
{
	char id[BUILD_ID_TEXT_SIZE];

	if (size < SMALLEST_CACHED || !file->build_id.size)
		return NULL;
	return xasprintf("%s-%016" PRIx64 ".section", build_id_text(&file->build_id, id),
			 digest_add(0, packed));
}

static bool is_packed(const struct elf_section *section)
{
	return section->flags & SHF_COMPRESSED || has_gnu_compression(section);
}

struct elf_packing elf_section_packing(const struct elf_file *file,
				       const struct elf_section *section)
{
	struct cursor cursor = elf_file_cursor(file, section->stored);
	struct elf_packing packing = {.codec = CODEC_ZLIB};

	if (!is_packed(section))
		return (struct elf_packing){CODEC_NONE, section->stored, section->stored.size};
	if (section->flags & SHF_COMPRESSED) {
		if (cursor_u32(&cursor) == COMPRESS_ZSTD)
			packing.codec = CODEC_ZSTD;
		cursor_skip(&cursor, file->word_size - 4);
		packing.size = cursor_uint(&cursor, file->word_size);
		cursor_skip(&cursor, file->word_size);
	} else {
		cursor.big_endian = true;
		cursor_skip(&cursor, strlen("ZLIB"));
		packing.size = cursor_u64(&cursor);
	}
	packing.packed = cursor_rest(&cursor);
	return packing;
}

static void inflate_section(const struct elf_file *file, struct elf_section *section)
{
	struct elf_packing packing = elf_section_packing(file, section);

	if (packing.size / LARGEST_RATIO > packing.packed.size)
		return;
	SCOPED_FREE char *name = name_in_cache(file, packing.packed, packing.size);

	if (name && cache_get(name, &section->cached))
		return;
	buf_reserve(&section->inflated, packing.size + 2);
	if (!decompress_all(packing.codec, packing.packed, &section->inflated, packing.size))
		buf_free(&section->inflated);
	else if (name && elf_file_is_intact(file))
		cache_put(name, buf_bytes(&section->inflated));
}

struct bytes elf_section_bytes(struct elf_file *file, struct elf_section *section)
{
	if (!section)
		return (struct bytes){0};
	if (!is_packed(section))
		return section->stored;
	ONCE(&section->inflating, inflate_section(file, section));
	return section->cached.contents.size ? section->cached.contents
					     : buf_bytes(&section->inflated);
}

bool elf_file_is_intact(const struct elf_file *file)
{
	return !file || mapping_guard_is_intact(file->bytes.data);
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	vec_each(segment, &file->segments)
		if (segment->type == type)
			return segment;
	return NULL;
}

static const struct elf_segment *segment_at(const struct elf_file *file, uint64_t address)
{
	vec_each(segment, &file->segments)
		if (segment->type == PT_LOAD && address - segment->address < segment->file_size)
			return segment;
	return NULL;
}

struct bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
	const struct elf_segment *segment = segment_at(file, address);

	if (!segment || file->lacks_code)
		return (struct bytes){0};
	uint64_t skipped = address - segment->address;

	return file_part(file, segment->offset + skipped, segment->file_size - skipped);
}

/*
 * Linkers put each segment at the first free offset that agrees with its address. Only the size in
 * memory is left, which for writable data is not that in the file, so nothing is known beyond it.
 */
bool elf_file_restore_offsets(struct elf_file *file)
{
	bool is_known = true;
	uint64_t end = 0;

	vec_each(segment, &file->segments) {
		if (segment->type != PT_LOAD)
			continue;
		if (!is_known && segment->flags & PF_X)
			return false;
		is_known = is_known && !(segment->flags & PF_W);
		segment->offset = end + (segment->address - end) % MAX(segment->alignment, 1);
		segment->file_size = is_known ? segment->memory_size : 0;
		end = segment->offset + segment->file_size;
	}
	return end > 0;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	vec_each(segment, &file->segments) {
		if (segment->type == PT_LOAD && offset - segment->offset < segment->file_size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	const struct elf_segment *segment = segment_at(file, address);

	if (segment)
		*offset = address - segment->address + segment->offset;
	return segment;
}

uint64_t elf_file_word_at(const struct elf_file *file, uint64_t address)
{
	struct cursor in = elf_file_cursor_at(file, address);

	return cursor_uint(&in, file->word_size);
}

uint64_t elf_file_code_of(const struct elf_file *file, uint64_t pointer)
{
	const struct elf_section *descriptors =
		file->machine == EM_PPC64 ? elf_file_section(file, ".opd") : NULL;

	return elf_section_holds(descriptors, pointer) ? elf_file_word_at(file, pointer) : pointer;
}
