/*
 * Machine code as text, for any CPU from any host: by capstone in this process, or by an objdump
 * for what capstone cannot read.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "object/elf_file.h"

struct disassembler {
	const char *objdump; /* use this program and nothing else; or NULL */
	bool intel_syntax;
};

struct machine_code {
	const struct elf_file *file; /* says for which CPU it is */
	struct bytes bytes;
	uint64_t address;
};

struct instruction {
	uint64_t address;
	const char *text; /* NULL for bytes that the disassembler does not know */
};

/* By address; the first starts where the code does. All zeroes is empty. */
struct disassembly {
	VEC(struct instruction) instructions;
	size_t unknown_count;
	struct arena texts;
};

bool disassemble(const struct disassembler *how, struct machine_code code, struct disassembly *out,
		 struct error *err);
void disassembly_free(struct disassembly *disassembly);

/* For the two ways below. */
void disassembly_add(struct disassembly *disassembly, uint64_t address, const char *mnemonic,
		     const char *operands);
bool disassemble_by_capstone(const struct disassembler *how, struct machine_code code,
			     struct disassembly *out);
bool disassemble_by_objdump(const struct disassembler *how, struct machine_code code,
			    struct disassembly *out, struct error *err);
