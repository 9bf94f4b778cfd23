#include "language/cpython/build.h"

#include <stdio.h>

#include "object/elf_symbols.h"

enum { FINAL_RELEASE = 0xf };

struct version {
	unsigned major, minor, level;
};

/* 0 if the file does not define it. */
static uint64_t address_of(const struct elf_file *file, const char *name)
{
	struct elf_symtab symbols = elf_symtab_of(file, SHT_DYNSYM);
	uint64_t address;

	return elf_symtab_find(&symbols, name, &address) ? address : 0;
}

/* Looks for a string such as "3.9.0rc1". */
static bool names_prerelease(const struct elf_file *file, unsigned minor)
{
	static const char *const levels[] = {"a", "b", "rc"};
	const struct elf_section *strings = elf_file_section(file, ".rodata");
	char text[16];

	for (size_t i = 0; strings && i < COUNT_OF(levels); i++) {
		snprintf(text, sizeof(text), "3.%u.0%s", minor, levels[i]);
		if (bytes_mention(strings->stored, text))
			return true;
	}
	return false;
}

/* Before 3.11 the number is only in a string, so a version is known by what it added. */
static struct version version_of(const struct elf_file *file)
{
	static const struct {
		const char *symbol;
		unsigned major, minor;
	} firsts[] = {
		{"PyIter_Send", 3, 10},  {"PyFrame_GetBack", 3, 9}, {"PyConfig_Clear", 3, 8},
		{"PyContext_New", 3, 7}, {"PyOS_FSPath", 3, 6},     {"PyCoro_New", 3, 5},
		{"PyCapsule_New", 2, 7},
	};
	uint64_t address = address_of(file, "Py_Version");

	if (address) {
		uint32_t hex = (uint32_t)elf_file_word_at(file, address);

		return (struct version){hex >> 24, hex >> 16 & 0xff, hex >> 4 & 0xf};
	}
	for (size_t i = 0; i < COUNT_OF(firsts); i++)
		if (elf_exports(file, firsts[i].symbol) &&
		    (firsts[i].major == 2) == elf_exports(file, "PyString_Type"))
			return (struct version){
				firsts[i].major, firsts[i].minor,
				names_prerelease(file, firsts[i].minor) ? 0 : FINAL_RELEASE};
	return (struct version){0};
}

/* From 3.13 _PyRuntime starts with _Py_DebugOffsets: a cookie, and then words. */
static uint64_t published(const struct elf_file *file, uint64_t runtime, size_t word)
{
	return elf_file_word_at(file, runtime + word * sizeof(uint64_t));
}

enum { WORD_OF_FREE_THREADED = 2 };

/* Takes the offsets in the large structs, which patch releases move, and checks the others. */
static bool heed_debug_offsets(const struct elf_file *file, struct cpython_build *build)
{
#define AT(field) offsetof(struct cpython_layout, field)
	static const struct {
		size_t field;
		uint8_t word[2]; /* in 3.13 and in 3.14 */
		bool is_taken;
	} fields[] = {
		{AT(runtime_interpreters), {5, 5}, true},  {AT(interpreter_next), {8, 8}, true},
		{AT(interpreter_threads), {9, 9}, true},   {AT(thread_next), {21, 24}, false},
		{AT(thread_interpreter), {22, 25}, false}, {AT(thread_frame), {23, 26}, false},
		{AT(thread_id), {24, 27}, false},          {AT(thread_native_id), {25, 28}, false},
		{AT(frame_previous), {29, 32}, false},     {AT(frame_code), {30, 33}, false},
		{AT(frame_instruction), {31, 34}, false},  {AT(frame_entry), {33, 36}, false},
		{AT(frame_tlbc_index), {0, 38}, false},    {AT(code_file), {35, 40}, false},
		{AT(code_name), {37, 42}, false},          {AT(code_line_table), {38, 43}, false},
		{AT(code_first_line), {39, 44}, false},    {AT(code_size), {43, 48}, false},
		{AT(code_tlbc), {0, 49}, false},           {AT(object_type), {45, 51}, false},
		{AT(bytes_data), {66, 76}, false},         {AT(object_length), {69, 79}, false},
		{AT(str_ascii_data), {70, 80}, false},
	};
#undef AT
	if (!bytes_start_with(elf_file_bytes_at(file, build->runtime), "xdebugpy"))
		return false;
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		uint16_t *offset = (uint16_t *)((char *)&build->layout + fields[i].field);
		size_t word = fields[i].word[build->layout.minor - 13];
		uint64_t value = word ? published(file, build->runtime, word) : 0;

		if (fields[i].is_taken)
			*offset = (uint16_t)value;
		if (*offset != value)
			return false;
	}
	return true;
}

/* A type's tp_basicsize gives away Py_TRACE_REFS, and forks that add fields. */
static bool has_usual_objects(const struct elf_file *file, const struct cpython_build *build)
{
	uint64_t basic_size = build->code_type + build->layout.object_length + 2 * sizeof(uint64_t);

	return build->runtime && build->code_type &&
	       elf_file_word_at(file, basic_size) == build->layout.code_size &&
	       !elf_exports(file, "_Py_stackref_get_object");
}

bool cpython_identify(const struct elf_file *file, struct cpython_build *build, struct error *err)
{
	struct version version = version_of(file);
	unsigned minor = version.minor;

	*build = (struct cpython_build){
		.runtime = address_of(file, "_PyRuntime"),
		.code_type = address_of(file, "PyCode_Type"),
		.function_type = address_of(file, "PyFunction_Type"),
		.dict_type = address_of(file, "PyDict_Type"),
		.str_type = address_of(file, "PyUnicode_Type"),
	};
	const struct cpython_layout *layout = cpython_layout_of(
		minor, minor >= 13 && published(file, build->runtime, WORD_OF_FREE_THREADED) == 1);

	if (!version.major)
		return error_set(err, "its version is unknown; sonde knows CPython 3.9 to 3.14");
	if (version.major != 3 || !layout)
		return error_set(err, "CPython %u.%u is unknown; sonde knows 3.9 to 3.14",
				 version.major, minor);
	if (version.level != FINAL_RELEASE)
		return error_set(err, "pre-releases of CPython 3.%u are unknown", minor);
	if (file->word_size != sizeof(uint64_t))
		return error_set(err, "32-bit builds of CPython 3.%u are unknown", minor);
	build->layout = *layout;
	if (!has_usual_objects(file, build) || (minor >= 13 && !heed_debug_offsets(file, build)))
		return error_set(err, "this build of CPython 3.%u has an unknown layout", minor);
	build->linking = cpython_find_linking(file, layout);
	return true;
}
