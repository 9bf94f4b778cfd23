#include "symbol/disassemble.h"

void disassembly_add(struct disassembly *disassembly, uint64_t address, const char *mnemonic,
		     const char *operands)
{
	struct instruction instruction = {.address = address};

	if (mnemonic)
		instruction.text = arena_printf(&disassembly->texts, *operands ? "%-7s %s" : "%s%s",
						mnemonic, operands);
	disassembly->unknown_count += !mnemonic;
	vec_push(&disassembly->instructions, instruction);
}

void disassembly_free(struct disassembly *disassembly)
{
	vec_free(&disassembly->instructions);
	arena_free(&disassembly->texts);
	*disassembly = (struct disassembly){0};
}

bool disassemble(const struct disassembler *how, struct machine_code code, struct disassembly *out,
		 struct error *err)
{
	struct disassembly second = {0};

	if (how->objdump || !disassemble_by_capstone(how, code, out))
		return disassemble_by_objdump(how, code, out, err);
	if (out->unknown_count && disassemble_by_objdump(how, code, &second, err) &&
	    second.unknown_count < out->unknown_count) {
		disassembly_free(out);
		*out = second;
	} else {
		disassembly_free(&second);
	}
	return true;
}
