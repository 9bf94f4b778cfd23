#include "symbol/language.h"

#include <ctype.h>

#include "object/elf_symbols.h"
#include "object/image.h"

#define ADA_PROCEDURE "_ada_" /* before one that is in no package */

static size_t outermost_length(const char *name, size_t length)
{
	const char *end = memmem(name, length, "__", 2);

	return end ? (size_t)(end - name) : length;
}

struct bytes ada_unit_of(const char *name)
{
	name += starts_with(name, ADA_PROCEDURE) ? strlen(ADA_PROCEDURE) : 0;
	return bytes_of(name, outermost_length(name, strcspn(name, ".@")));
}

/*
 * The length of the unit's name in a symbol that GNAT makes for each unit, or 0: its source file,
 * its elaboration's code or counter, and the binder's checksums of its body and specification.
 */
static size_t ada_unit_length(const struct elf_symbol *symbol)
{
	const char *name = symbol->name;

	if (symbol->type == STT_FILE)
		return ends_with(name, ".adb") || ends_with(name, ".ads") ? strcspn(name, "-.") : 0;
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
	const char *mark = name + length;

	if (symbol->type != STT_OBJECT)
		return ends_with(name, "___elabs") || ends_with(name, "___elabb") ? length : 0;
	if (length && streq(mark, "E") && mark[-1] == '_')
		return length - 1;
	return symbol->size == 4 && (streq(mark, "B") || streq(mark, "S")) ? length : 0;
}

static void note_symbol(struct language_evidence *evidence, const struct elf_symbol *symbol)
{
	const char *name = symbol->name;
	size_t length = ada_unit_length(symbol);

	evidence->has_ocaml |= starts_with(name, "caml_") ||
			       (starts_with(name, "caml") && ends_with(name, "frametable"));
	evidence->has_gnat |= starts_with(name, "__gnat_") || (length && symbol->type == STT_FILE);
	if (starts_with(name, ADA_PROCEDURE)) {
		name += strlen(ADA_PROCEDURE);
		length = strlen(name);
	}
	if (length)
		intern_add(&evidence->ada_units, name, outermost_length(name, length));
}

static bool read_table(struct language_evidence *evidence, const struct elf_file *file,
		       uint32_t type)
{
	struct elf_symtab symtab = file ? elf_symtab_of(file, type) : (struct elf_symtab){0};

	for (size_t i = 0; i < symtab.count; i++) {
		struct elf_symbol symbol = elf_symtab_at(&symtab, i);

		note_symbol(evidence, &symbol);
	}
	return symtab.count;
}

static void gather(struct language_evidence *evidence, struct image *image)
{
	for (const struct image_fact *fact = image_find_facts(image, 0); fact;
	     fact = fact->earlier) {
		if (fact->data.size > 1 && fact->data.data[0] == FACT_ADA_UNIT) {
			evidence->has_gnat = true;
			intern_add(&evidence->ada_units, fact->data.data + 1, fact->data.size - 1);
		}
	}
	evidence->has_symbols = read_table(evidence, image_file(image), SHT_SYMTAB) ||
				read_table(evidence, image_debug_file(image), SHT_SYMTAB) ||
				read_table(evidence, image_file(image), SHT_DYNSYM);
}

enum language language_of(struct language_evidence *evidence, struct image *image, const char *name)
{
	bool is_procedure = starts_with(name, ADA_PROCEDURE), may_be_ocaml = looks_like_ocaml(name);
	size_t length = strcspn(name, ".@"), outermost = outermost_length(name, length);

	if (image->key.kind != IMAGE_FILE ||
	    !(may_be_ocaml || is_procedure ||
	      (islower((unsigned char)*name) && outermost < length)))
		return LANGUAGE_EVIDENT;
	ONCE(&evidence->gathered, gather(evidence, image));
	/* Without the file, the form of an OCaml name says enough. That of an Ada name does not. */
	if (may_be_ocaml)
		return evidence->has_ocaml || !evidence->has_symbols ? LANGUAGE_OCAML
								     : LANGUAGE_EVIDENT;
	return evidence->has_gnat && (is_procedure ||
				      intern_find(&evidence->ada_units, name, outermost) != NO_ID)
		       ? LANGUAGE_ADA
		       : LANGUAGE_EVIDENT;
}

void language_evidence_free(struct language_evidence *evidence)
{
	intern_free(&evidence->ada_units);
}
