/* The library is loaded on demand: relocating its tables would slow every command's start. */
#include "config.h"
#include "symbol/disassemble.h"

#if HAVE_CAPSTONE

#include <capstone.h>
#include <dlfcn.h>

#define FUNCTIONS(X) X(cs_open) X(cs_close) X(cs_option) X(cs_malloc) X(cs_free) X(cs_disasm_iter)

struct capstone {
#define DECLARE(name) __typeof__(name) *name;
	FUNCTIONS(DECLARE)
};

static bool load(struct capstone *capstone)
{
	SCOPED_FREE char *name = xasprintf("libcapstone.so.%d", CS_API_MAJOR);
	void *library = dlopen(name, RTLD_LAZY);

#define FIND(name) &&(capstone->name = (__typeof__(name) *)dlsym(library, #name))
	return library FUNCTIONS(FIND);
}

static bool open_for(const struct capstone *capstone, const struct elf_file *file, csh *handle)
{
	cs_mode width = file->word_size == 8 ? CS_MODE_64 : CS_MODE_32;

	switch (file->machine) {
	case EM_X86_64:
		return capstone->cs_open(CS_ARCH_X86, CS_MODE_64, handle) == CS_ERR_OK;
	case EM_386:
		return capstone->cs_open(CS_ARCH_X86, CS_MODE_32, handle) == CS_ERR_OK;
	case EM_AARCH64:
		return capstone->cs_open(CS_ARCH_ARM64, CS_MODE_ARM, handle) == CS_ERR_OK;
	case EM_PPC64:
		return capstone->cs_open(CS_ARCH_PPC,
					 file->big_endian ? width | CS_MODE_BIG_ENDIAN : width,
					 handle) == CS_ERR_OK;
	default:
		return false;
	}
}

bool disassemble_by_capstone(const struct disassembler *how, struct machine_code code,
			     struct disassembly *out)
{
	bool is_x86 = code.file->machine == EM_X86_64 || code.file->machine == EM_386;
	struct capstone capstone;
	csh handle;

	if (!load(&capstone) || !open_for(&capstone, code.file, &handle))
		return false;
	if (is_x86 && !how->intel_syntax)
		capstone.cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	cs_insn *insn = capstone.cs_malloc(handle);

	while (code.bytes.size) {
		if (capstone.cs_disasm_iter(handle, &code.bytes.data, &code.bytes.size,
					    &code.address, insn)) {
			disassembly_add(out, insn->address, insn->mnemonic, insn->op_str);
			continue;
		}
		size_t step = MIN(code.bytes.size, is_x86 ? 1u : 4u);

		disassembly_add(out, code.address, NULL, NULL);
		code.bytes = bytes_of(code.bytes.data + step, code.bytes.size - step);
		code.address += step;
	}
	capstone.cs_free(insn, 1);
	capstone.cs_close(&handle);
	return true;
}

#else

bool disassemble_by_capstone(const struct disassembler *how, struct machine_code code,
			     struct disassembly *out)
{
	(void)how, (void)code, (void)out;
	return false;
}

#endif
