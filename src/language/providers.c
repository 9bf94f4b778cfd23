#include "config.h"
#include "language/provider.h"
#include "object/elf_symbols.h"

#define DECLARE(name) extern const struct language_provider name##_provider;
#define LIST(name) &name##_provider,

SONDE_LANGUAGES(DECLARE)

const struct language_provider *language_provider_of(const struct elf_file *file)
{
	static const struct language_provider *const providers[] = {SONDE_LANGUAGES(LIST) NULL};

	for (size_t i = 0; providers[i]; i++)
		if (elf_exports(file, providers[i]->symbol))
			return providers[i];
	return NULL;
}
