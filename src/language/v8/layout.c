#include "language/v8/layout.h"

#include <elf.h>

#include "object/elf_symbols.h"

static const struct v8_version versions[] = {
	{11, 3, .is_known_on_arm64 = true, .code_data = 16, .bytecode_positions = 32,
	 .regexp_kind = 3, .code_stream = 32, .code_size = 56},
	{11, 8, .code_data = 8, .bytecode_positions = 32, .regexp_kind = 3, .code_stream = 24,
	 .code_size = 44, .translations = {"5333213432103311111111111111111101111121", 12}},
	{12, 4, .is_known_on_arm64 = true, .code_data = 8, .bytecode_positions = 24,
	 .regexp_kind = 3, .module_scope = 3, .has_vector_slot = true,
	 .translations = {"5333213432103311111111111111111101111121", 12}},
	{12, 9, .code_data = 8, .bytecode_positions = 24, .regexp_kind = 3, .module_scope = 5,
	 .has_vector_slot = true, .has_leading_span = true,
	 .translations = {"53332134332100331111111111111111111101111121", 14}},
	{13, 6, .is_known_on_arm64 = true, .code_data = 8, .bytecode_positions = 24,
	 .regexp_kind = 3, .module_scope = 5, .has_vector_slot = true, .has_leading_span = true,
	 .safepoint_count = 4,
	 .translations = {"643321343331003311101111111111111111101111121", 14}},
	{14, 1, .code_data = 8, .bytecode_positions = 24, .regexp_kind = 3, .module_scope = 5,
	 .has_vector_slot = true, .has_leading_span = true, .safepoint_count = 4,
	 .has_position_flags = true,
	 .translations = {"643321343331003311101111111111111111101111121", 14}},
	{14, 6, .is_known_on_arm64 = true, .code_data = 8, .bytecode_positions = 24,
	 .regexp_kind = 4, .module_scope = 5, .has_vector_slot = true, .has_leading_span = true,
	 .safepoint_count = 4, .has_position_flags = true},
};

#define FIELD(name) offsetof(struct v8_layout, name)

/* A constant is known by the start of its name, as the end is a C++ type. */
static const struct {
	const char *prefix;
	size_t field;
} constants[] = {
	{"class_JSFunction__shared__", FIELD(function_shared)},
	{"class_SharedFunctionInfo__name_or_scope_info__", FIELD(shared_scope)},
	{"class_SharedFunctionInfo__script_", FIELD(shared_script)},
	{"class_BytecodeArray__data__", FIELD(bytecode_data)},
	{"class_Code__instruction_stream__", FIELD(code_stream)},
	{"class_Code__instruction_start__", FIELD(code_start)},
	{"class_Code__flags__", FIELD(code_flags)},
	{"class_Code__instruction_size__", FIELD(code_size)},
	{"CodeKindBaseline", FIELD(baseline_kind)},
	{"DeoptimizationDataLiteralArrayIndex", FIELD(deopt_literals)},
	{"DeoptimizationDataSharedFunctionInfoIndex", FIELD(deopt_shared)},
	{"DeoptimizationDataSharedFunctionInfoWrapperIndex", FIELD(deopt_shared)},
	{"DeoptimizationDataWrappedSharedFunctionInfoIndex", FIELD(deopt_shared)},
	{"DeoptimizationDataInliningPositionsIndex", FIELD(deopt_inlinings)},
	{"frametype_WasmFrame", FIELD(wasm_frame)},
	{"JSFunctionRegister", FIELD(function_register)},
	{"InterpreterBytecodeArrayRegister", FIELD(bytecode_register)},
	{"InterpreterBytecodeOffsetRegister", FIELD(offset_register)},
};

static const struct {
	const char *prefix;
	enum v8_type type;
} types[] = {
	{"type_Oddball__", V8_ODDBALL},
	{"type_ByteArray__", V8_BYTE_ARRAY},
	{"type_TrustedByteArray__", V8_BYTE_ARRAY},
	{"type_FixedArray__", V8_FIXED_ARRAY},
	{"type_WeakFixedArray__", V8_FIXED_ARRAY},
	{"type_ProtectedFixedArray__", V8_FIXED_ARRAY},
	{"type_TrustedFixedArray__", V8_FIXED_ARRAY},
	{"type_TrustedWeakFixedArray__", V8_FIXED_ARRAY},
	{"type_BytecodeArray__", V8_BYTECODE_ARRAY},
	{"type_InterpreterData__", V8_INTERPRETER_DATA},
	{"type_Code__", V8_CODE},
	{"type_InstructionStream__", V8_INSTRUCTION_STREAM},
	{"type_SharedFunctionInfo__", V8_SHARED_FUNCTION_INFO},
	{"type_SharedFunctionInfoWrapper__", V8_SHARED_WRAPPER},
	{"type_ScopeInfo__", V8_SCOPE_INFO},
	{"type_Script__", V8_SCRIPT},
	{"type_DebugInfo__", V8_DEBUG_INFO},
};

enum { FIRST_NONSTRING_TYPE = 128 };

/* A variable that is zero takes no room in the file. */
static uint32_t int_at(const struct elf_file *file, uint64_t address)
{
	struct cursor in = elf_file_cursor_at(file, address);

	return cursor_u32(&in);
}

static uint32_t exported_int(const struct elf_symtab *exports, const char *name)
{
	uint64_t address;

	return elf_symtab_find(exports, name, &address) ? int_at(exports->file, address) : 0;
}

static void take_constant(struct v8_layout *layout, const char *name, uint32_t value)
{
	for (size_t i = 0; i < COUNT_OF(constants); i++)
		if (starts_with(name, constants[i].prefix) && value <= V8_HEAD_BYTES - 8)
			((uint8_t *)layout)[constants[i].field] = (uint8_t)value;
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (starts_with(name, types[i].prefix) && value < V8_INSTANCE_TYPES)
			layout->types[value] = (uint8_t)types[i].type;
}

static void take_bytecode_sizes(struct v8_layout *layout, const struct elf_file *file,
				const struct elf_symbol *symbol)
{
	struct bytes table = elf_file_bytes_at(file, symbol->value);
	size_t count = symbol->size / V8_OPERAND_SCALES;

	if (table.size < symbol->size || count > sizeof(layout->bytecode_sizes[0]))
		return;
	for (size_t scale = 0; count && scale < V8_OPERAND_SCALES; scale++)
		memcpy(layout->bytecode_sizes[scale], table.data + scale * count, count);
}

static void take_symbols(struct v8_layout *layout, const struct elf_symtab *symtab)
{
	for (size_t i = 0; i < symtab->count; i++) {
		struct elf_symbol symbol = elf_symtab_at(symtab, i);

		if (symbol.type != STT_OBJECT)
			continue;
		if (starts_with(symbol.name, "v8dbg_"))
			take_constant(layout, symbol.name + strlen("v8dbg_"),
				      int_at(symtab->file, symbol.value));
		else if (streq(symbol.name,
			       "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"))
			take_bytecode_sizes(layout, symtab->file, &symbol);
	}
}

static bool find_version(struct v8_layout *layout, const struct elf_symtab *exports,
			 struct error *err)
{
	uint32_t major = exported_int(exports, "_ZN2v88internal7Version6major_E");
	uint32_t minor = exported_int(exports, "_ZN2v88internal7Version6minor_E");

	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		if (versions[i].major == major && versions[i].minor == minor) {
			layout->version = versions[i];
			return true;
		}
	}
	return major ? error_set(err, "its V8 %u.%u is unknown: sonde reads those of Node 20 to 26",
				 major, minor)
		     : error_set(err, "the version of its V8 is unknown");
}

bool v8_layout_read(struct v8_layout *layout, const struct elf_file *file, struct error *err)
{
	struct elf_symtab exports = elf_symtab_of(file, SHT_DYNSYM);
	struct elf_symtab all = elf_symtab_of(file, SHT_SYMTAB);

	*layout = (struct v8_layout){0};
	if (!find_version(layout, &exports, err))
		return false;
	if (file->machine != EM_X86_64 &&
	    !(file->machine == EM_AARCH64 && layout->version.is_known_on_arm64))
		return error_set(
			err,
			"sonde knows the frames of V8 on x86_64, and for Node 20, 22, 24 and 26 on arm64");
	layout->arch = file->machine == EM_X86_64 ? &arch_x86_64 : &arch_arm64;
	if (exported_int(&exports, "v8dbg_TaggedSize") != sizeof(uint64_t))
		return error_set(err, "its V8 compresses pointers, and that layout is unknown");
	if (layout->version.code_stream) {
		layout->code_stream = layout->version.code_stream;
		layout->code_start = layout->code_stream + 8;
		layout->code_flags = layout->code_stream + 16;
		layout->code_size = layout->version.code_size;
	}
	memset(layout->types, V8_STRING, FIRST_NONSTRING_TYPE);
	take_symbols(layout, &exports);
	if (!layout->bytecode_sizes[0][0])
		take_symbols(layout, &all);
	for (size_t i = 0; i < COUNT_OF(constants); i++)
		if (!((uint8_t *)layout)[constants[i].field])
			return error_set(err, "its V8 does not export v8dbg_%s",
					 constants[i].prefix);
	return true;
}
