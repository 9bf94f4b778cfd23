/* The input as kallsyms, as a perf map, as a jitdump and as a mangled name. */
#include "base/alloc.h"
#include "object/jit_map.h"
#include "object/kallsyms.h"
#include "symbol/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void copy_name(void *context, const struct jit_symbol *symbol)
{
	buf_put_bytes(context, symbol->name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = bytes_of(data, size), half = bytes_of(data, size / 2);
	SCOPED(kallsyms_free) struct kallsyms list = {0};
	SCOPED_FREE char *name = xstrndup((const char *)data, size);
	SCOPED_BUF text = {0};
	struct kallsyms_symbol symbol;

	kallsyms_parse(&list, input);
	if (kallsyms_find_name(&list, "a", &symbol) && !kallsyms_find(&list, symbol.start, &symbol))
		abort();
	kallsyms_find(&list, size, &symbol);
	jit_parse_perf_map(input, jit_parse_perf_map(half, 0, copy_name, &text), copy_name, &text);
	jit_parse_dump(input, jit_parse_dump(half, 0, copy_name, &text), copy_name, &text);
	demangle(&text, name, DEMANGLE_SIGNATURE);
	demangle_as(&text, name, LANGUAGE_ADA, DEMANGLE_NAME);
	demangle_as(&text, name, LANGUAGE_OCAML, DEMANGLE_NAME);
	demangle_family(name);
	return 0;
}
