/*
 * Where one build of V8 keeps things. Most of it is exported for debuggers, as `v8dbg_*`; the rest
 * goes by version. Offsets count from an object's start, which is its tagged pointer less one.
 */
#pragma once

#include "arch/arch.h"
#include "base/error.h"
#include "object/elf_file.h"

#define V8_SYMBOL "v8dbg_HeapObjectTag"

/* The instance types that matter here. */
enum v8_type {
	V8_OTHER,
	V8_STRING,
	V8_ODDBALL,
	V8_BYTE_ARRAY,
	V8_FIXED_ARRAY,
	V8_BYTECODE_ARRAY,
	V8_INTERPRETER_DATA,
	V8_CODE,
	V8_INSTRUCTION_STREAM,
	V8_SHARED_FUNCTION_INFO,
	V8_SHARED_WRAPPER,
	V8_SCOPE_INFO,
	V8_SCRIPT,
	V8_DEBUG_INFO,
};

enum {
	V8_HEAD_BYTES = 128, /* every field below ends within so many */
	V8_INSTANCE_TYPES = 512,
	V8_OPERAND_SCALES = 3,
};

/* The same in every version that is known. */
enum {
	V8_MAP_INSTANCE_TYPE = 12,
	V8_ARRAY_LENGTH = 8,
	V8_ARRAY_DATA = 16,
	V8_SHARED_DATA = 8, /* its bytecode, or what leads to that */
	V8_WRAPPED = 8,     /* in InterpreterData, InstructionStream, SharedFunctionInfoWrapper */
	V8_DEBUG_INFO_SCRIPT = 24,
	V8_VECTOR_SHARED = 24,
	V8_SCRIPT_SOURCE = 8,
	V8_SCRIPT_NAME = 16,
	V8_SCRIPT_LINE_OFFSET = 24,
	V8_SCRIPT_ID = 64,
	V8_SCRIPT_SOURCE_URL = 112,
};

/* Only for the versions in which Maglev's code has no positions. */
struct v8_translation_format {
	const char *operand_counts; /* a digit for each opcode */
	uint8_t first_begin_opcode; /* of two */
};

/* What no constant tells. */
struct v8_version {
	uint8_t major, minor;
	bool is_known_on_arm64;
	uint8_t code_data; /* its deoptimization data or bytecode; its table of positions is next */
	uint8_t code_stream,
		code_size; /* where not exported. Its start and flags follow the first */
	uint8_t bytecode_positions;
	uint8_t regexp_kind;
	uint8_t module_scope;    /* the type of ScopeInfo that has a count more, or 0 */
	bool has_vector_slot;    /* in an unoptimized frame, after the bytecode's offset */
	bool has_position_flags; /* below each offset in a table, and not as its sign */
	bool has_leading_span;   /* a ScopeInfo has raw flags, and starts with its positions */
	uint8_t safepoint_count; /* in their table; the sizes of their fields are next */
	struct v8_translation_format translations;
};

struct v8_layout {
	struct v8_version version;
	const struct arch *arch;
	uint8_t types[V8_INSTANCE_TYPES]; /* enum v8_type */

	uint8_t function_shared, shared_scope, shared_script, bytecode_data;
	uint8_t code_stream, code_start, code_flags, code_size;
	uint8_t baseline_kind;                                 /* Maglev's and TurboFan's follow */
	uint8_t deopt_literals, deopt_shared, deopt_inlinings; /* indexes */
	uint8_t wasm_frame;

	uint8_t function_register, bytecode_register, offset_register;

	/* By operand scale and opcode. Zeroes if the file was stripped of them. */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES][256];
};

/* False for a version or a build that is not known. */
bool v8_layout_read(struct v8_layout *layout, const struct elf_file *file, struct error *err);
