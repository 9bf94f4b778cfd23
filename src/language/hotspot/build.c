#include "language/hotspot/build.h"

#include <ctype.h>

#include "object/elf_symbols.h"

/* From "... Server VM (21.0.1+12) for linux-amd64 JRE (21.0.1+12), built on ...". 0 if absent. */
static unsigned find_release(struct bytes constants)
{
	static const char before[] = " JRE (";
	const uint8_t *end = constants.data + constants.size;

	for (const uint8_t *at = constants.data;
	     at && (at = memmem(at, (size_t)(end - at), before, strlen(before)));) {
		unsigned release = 0;

		at += strlen(before);
		if (bytes_start_with(bytes_of(at, (size_t)(end - at)), "1."))
			at += 2;
		for (; at < end && isdigit(*at) && release < 1000; at++)
			release = release * 10 + (unsigned)(*at - '0');
		if (release)
			return release;
	}
	return 0;
}

static bool find_tables(const struct elf_file *file, struct hotspot_build *build)
{
	const struct elf_symtab exports = elf_symtab_of(file, SHT_DYNSYM);
	const struct {
		const char *name;
		uint64_t *address;
	} wanted[] = {
		{HOTSPOT_SYMBOL, &build->structs.entries},
		{"gHotSpotVMStructEntryArrayStride", &build->structs.stride},
		{"gHotSpotVMStructEntryTypeNameOffset", &build->structs.name_at},
		{"gHotSpotVMStructEntryOffsetOffset", &build->structs.value_at},
		{"gHotSpotVMStructEntryFieldNameOffset", &build->structs.field_at},
		{"gHotSpotVMStructEntryAddressOffset", &build->structs.address_at},
		{"gHotSpotVMTypes", &build->types.entries},
		{"gHotSpotVMTypeEntryArrayStride", &build->types.stride},
		{"gHotSpotVMTypeEntryTypeNameOffset", &build->types.name_at},
		{"gHotSpotVMTypeEntrySizeOffset", &build->types.value_at},
	};

	for (size_t i = 0; i < COUNT_OF(wanted); i++)
		if (!elf_symtab_find(&exports, wanted[i].name, wanted[i].address))
			return false;
	return true;
}

static const struct hotspot_cpu *cpu_of(const struct elf_file *file)
{
	if (file->word_size != 8 || file->big_endian)
		return NULL;
	return file->machine == EM_X86_64    ? &hotspot_x86_64
	       : file->machine == EM_AARCH64 ? &hotspot_arm64
					     : NULL;
}

bool hotspot_identify(struct elf_file *file, struct hotspot_build *build, struct error *err)
{
	const struct bytes constants = elf_file_section_bytes(file, ".rodata");
	const struct elf_symtab symbols = elf_symtab_of(file, SHT_SYMTAB);

	*build = (struct hotspot_build){find_release(constants), .cpu = cpu_of(file)};
	if (!build->release)
		return error_set(err, "it does not say which version of HotSpot it is");
	if (build->release != 17 && build->release != 21 && build->release != 25)
		return error_set(err, "HotSpot %u is unknown to sonde, which knows 17, 21 and 25",
				 build->release);
	if (!build->cpu)
		return error_set(err, "sonde knows the frames of HotSpot only on x86_64 and arm64");
	if (bytes_mention(constants, "Zero VM ("))
		return error_set(err, "sonde does not know the frames of HotSpot's Zero VM");
	if (!find_tables(file, build))
		return error_set(err, "it does not export the tables that describe HotSpot");
	elf_symtab_find(&symbols, "_ZN12StubCodeDesc5_listE", &build->stub_list);
	return true;
}
