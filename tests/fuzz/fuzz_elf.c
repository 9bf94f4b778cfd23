/* The input as an image's file: its symbols, stubs, inlined frames and lines. */
#include "object/elf_symbols.h"
#include "symbol/symbolizer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_other_kinds_of_symbols(struct elf_file *file)
{
	struct elf_symtab symtab = elf_symtab_of(file, SHT_SYMTAB);
	SCOPED(symbol_table_free) struct symbol_table functions = {0};
	SCOPED(symbol_table_free) struct symbol_table others = {0};

	elf_add_symbols(&functions, &symtab, file, true);
	symbol_table_sort(&functions);
	elf_add_module_symbols(&others, &symtab);
	plt_add_symbols(&others, file, &functions);
	go_add_symbols(&others, file);
	symbol_table_sort(&others);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* A recording's own vdso is the one image that needs no file. */
	struct image_store *store =
		image_store_new(&(struct image_search){.vdso = bytes_of(data, size)});
	struct image *image =
		image_store_get(store, &(struct image_key){.kind = IMAGE_VDSO, .path = "[vdso]"});
	struct symbolizer *symbolizer = symbolizer_new(SYMBOL_INLINES | SYMBOL_LINES);

	if (image_file(image)) {
		add_other_kinds_of_symbols(image_file(image));
		for (size_t offset = 0; offset < size; offset += 37)
			symbolizer_lookup(symbolizer, image, offset);
	}
	symbolizer_free(symbolizer);
	image_store_free(store);
	return 0;
}
