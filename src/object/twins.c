/* Recordings hold fingerprints: never change a formula. */
#include "object/twins.h"

#include <zlib.h>

#include "base/digest.h"
#include "object/elf_symbols.h"

enum {
	/* Of a larger section, this many evenly spaced pieces are read. */
	PIECES = 128,
	PIECE = 32 << 10,

	LARGEST_SUMMED = 32 << 20, /* of a larger debug section, only the size counts */
};

static uint64_t add_sample(uint64_t digest, struct bytes bytes)
{
	if (bytes.size <= (size_t)PIECES * PIECE)
		return digest_add(digest, bytes);
	for (size_t i = 0; i < PIECES; i++)
		digest = digest_add(digest, bytes_of(bytes.data + bytes.size / PIECES * i, PIECE));
	return digest;
}

/* Sums, since strip may list the sections in another order. */
uint64_t twins_layout(const struct elf_file *file)
{
	uint64_t sum = 0;

	vec_each(section, &file->sections)
		if (section->flags & SHF_ALLOC && section->size && section->type != SHT_NOTE)
			sum += digest_add_number(section->address, section->size);
	return sum;
}

static uint64_t digest_code(const struct elf_file *file)
{
	uint64_t sum = 0;

	if (file->lacks_code)
		return 0;
	vec_each(section, &file->sections)
		if (section->flags & SHF_EXECINSTR && section->stored.size)
			sum += add_sample(section->address, section->stored);
	vec_each(segment, &file->segments)
		if (!file->sections.count && segment->type == PT_LOAD && segment->flags & PF_X)
			sum += add_sample(0, elf_file_bytes_at(file, segment->address));
	return sum;
}

/* Adler-32, because a zlib stream ends with that of its contents and so needs no inflating. */
static uint64_t add_debug_section(uint64_t digest, struct elf_file *file, const char *name)
{
	struct elf_section *section = elf_file_section(file, name);
	struct elf_packing packing =
		section ? elf_section_packing(file, section) : (struct elf_packing){0};

	digest = digest_add_number(digest, packing.size);
	if (!packing.size || packing.size > LARGEST_SUMMED)
		return digest;
	if (packing.codec == CODEC_ZLIB) {
		struct cursor end = cursor_within(packing.packed, packing.packed.size - 4, 4, true);

		return digest_add_number(digest, cursor_u32(&end));
	}
	struct bytes bytes = elf_section_bytes(file, section);

	return digest_add_number(digest, adler32_z(1, bytes.data, bytes.size));
}

static uint64_t digest_debug_info(struct elf_file *file)
{
	static const char *const names[] = {".debug_info", ".debug_line", ".debug_str"};
	uint64_t digest = 0;

	/* dwz rewrites them, so its result cannot be compared with what it was made of. */
	if (!elf_file_section(file, names[0]) || elf_file_section(file, ".gnu_debugaltlink") ||
	    elf_file_section(file, ".debug_sup"))
		return 0;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		digest = add_debug_section(digest, file, names[i]);
	return digest;
}

static uint64_t add_names(uint64_t digest, struct elf_file *file)
{
	static const char *const names[] = {".strtab", ".dynstr", ".gopclntab", ".gnu_debugdata"};

	for (size_t i = 0; file && i < COUNT_OF(names); i++)
		digest = add_sample(digest, elf_file_section_bytes(file, names[i]));
	return digest;
}

struct fingerprint twins_fingerprint(struct elf_file *file, struct elf_file *debug_file)
{
	return (struct fingerprint){
		.layout = twins_layout(file),
		.code = digest_code(file),
		.debug = digest_debug_info(debug_file ? debug_file : file),
		.names = add_names(add_names(0, file), debug_file),
	};
}

static bool disagree(uint64_t a, uint64_t b)
{
	return a && b && a != b;
}

bool twins_differ(const struct fingerprint *known, struct elf_file *file)
{
	uint64_t layout = twins_layout(file);

	/* Without section headers, the code is cut up in another way. */
	return disagree(known->layout, layout) ||
	       (known->code && known->layout == layout &&
		disagree(known->code, digest_code(file))) ||
	       (known->debug && disagree(known->debug, digest_debug_info(file)));
}

/* One table may add a version or a suffix such as ".abi0" that another lacks. */
static bool is_same_name(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return (!*a || !*b) && strchr(".@", *a | *b);
}

bool twins_differ_in_names(const struct symbol_table *names, const struct elf_file *file,
			   const struct elf_file *program)
{
	enum { UNSEEN, DOUBTED, CONFIRMED };
	SCOPED_FREE uint8_t *verdicts = xcalloc(names->symbols.count, 1);
	struct elf_symtab symtab = elf_symtab_of(file, SHT_SYMTAB);
	struct symbol_table own = {0};

	elf_add_symbols(&own, &symtab, program, false);
	vec_each(symbol, &own.symbols) {
		uint64_t offset;
		const struct symbol *known = elf_file_offset_of(program, symbol->start, &offset)
						     ? symbol_table_find(names, offset)
						     : NULL;
		uint8_t *verdict = known ? &verdicts[known - names->symbols.items] : NULL;

		if (known && known->start == offset && is_same_name(known->name, symbol->name))
			*verdict = CONFIRMED;
		else if (known && *verdict == UNSEEN && !(symbol->flags & SYMBOL_LABEL))
			*verdict = DOUBTED;
	}
	symbol_table_free(&own);
	return memchr(verdicts, DOUBTED, names->symbols.count);
}

/* Bazel has Go's linker write this in place of its own id, of which the build id is a hash. */
bool twins_are_certain(struct elf_file *file)
{
	static const char note[] = "Go\0\0redacted";
	struct bytes bytes = elf_file_section_bytes(file, ".note.go.buildid");

	return bytes.size && memmem(bytes.data, bytes.size, note, sizeof(note) - 1);
}
