#include "analysis/annotate.h"

#include <inttypes.h>

#include "arch/arch.h"
#include "symbol/fold.h"

struct builder {
	struct annotation *annotation;
	const struct sampled_function *sampled;
	struct symbolizer *symbolizer;
	struct machine_code code;
	uint64_t bias; /* address = offset + bias */
};

struct symbolizer *annotation_symbolizer(const struct session *session)
{
	return symbolizer_new(session_options(session)->symbol_detail | SYMBOL_LINES);
}

static bool find_code(struct builder *builder, struct error *why)
{
	const struct sampled_function *sampled = builder->sampled;
	const struct function *function = sampled->function;
	struct machine_code *code = &builder->code;
	struct image *image = sampled->image;

	if (!image || function->kind == FUNCTION_JIT)
		return error_set(why, "the code is in no file, and recordings hold none");
	if (!image_address_of(image, sampled->start, &code->address)) {
		if (function->kind == FUNCTION_KERNEL)
			return error_set(why, "the code of %s is not at hand; supply %s",
					 function->dso,
					 image->key.kind == IMAGE_KERNEL ? "--vmlinux" : "--symfs");
		return error_set(why, "%s %s; supply it with --symfs", function->dso_path,
				 image_problem(image) ? image_problem(image) : "lacks this code");
	}
	builder->bias = code->address - sampled->start;
	code->file = image_file(image);
	code->bytes = image_code(image, sampled->start);
	code->bytes.size = MIN(code->bytes.size, sampled->size);
	if (!sampled->size)
		return error_set(why, "no symbol says where the function starts and ends");
	return code->bytes.size ||
	       error_set(why, "the file for %s holds no code; supply the whole one with --symfs",
			 function->dso_path);
}

static void add_instruction(struct annotation *annotation, uint64_t address, const char *text)
{
	vec_push(&annotation->instructions,
		 (struct annotated_instruction){
			 .address = address,
			 .text = text ? arena_strdup(&annotation->arena, text) : NULL,
			 .line = NO_ID,
			 .target_index = NO_ID,
		 });
}

static bool list_code(struct builder *builder, const struct disassembler *how, struct error *why)
{
	SCOPED(disassembly_free) struct disassembly disassembly = {0};

	if (!find_code(builder, why) || !disassemble(how, builder->code, &disassembly, why))
		return false;
	vec_each(instruction, &disassembly.instructions)
		add_instruction(builder->annotation, instruction->address, instruction->text);
	if (disassembly.unknown_count)
		string_list_printf(
			&builder->annotation->notes,
			"? is data or an instruction that needs a newer --objdump; the lines after it may be wrong");
	return true;
}

static int by_address(const void *left, const void *right)
{
	const struct annotated_instruction *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

/* Without the code, a call is known only by its return address. */
static uint64_t address_of(const struct builder *builder, const struct site *site)
{
	return site->offset + builder->bias + (site->is_return && !builder->code.file);
}

static void list_sites(struct builder *builder)
{
	SCOPED(intern_free) struct intern seen = {0};

	vec_each(site, &builder->sampled->sites) {
		uint64_t address = address_of(builder, site);

		if (intern_add(&seen, &address, sizeof(address)) ==
		    builder->annotation->instructions.count)
			add_instruction(builder->annotation, address, NULL);
	}
	vec_sort(&builder->annotation->instructions, by_address);
}

/* The last instruction that starts at or before `address`. */
static uint32_t index_at(const struct annotation *annotation, uint64_t address)
{
	return (uint32_t)COUNT_LEADING(i, MAX(annotation->instructions.count, 1) - 1,
				       annotation->instructions.items[i + 1].address <= address);
}

static const char *name_target(struct builder *builder, uint64_t address)
{
	uint64_t offset = address - builder->bias;
	struct symbol_result found =
		symbolizer_lookup(builder->symbolizer, builder->sampled->image, offset);
	const char *name = found.frames[found.frame_count - 1].function;

	if (!name)
		return NULL;
	return arena_printf(&builder->annotation->arena,
			    offset == found.start ? "%s" : "%s+0x%" PRIx64, name,
			    offset - found.start);
}

static void find_target(struct builder *builder, const struct arch *arch,
			struct annotated_instruction *instruction)
{
	struct annotation *annotation = builder->annotation;
	const struct machine_code *code = &builder->code;
	size_t at = (size_t)(instruction->address - code->address);
	struct insn insn = {0};

	if (!instruction->text ||
	    !arch->decode(bytes_of(code->bytes.data + at, code->bytes.size - at),
			  code->file->big_endian, &insn) ||
	    (insn.flow != FLOW_BRANCH && insn.flow != FLOW_JUMP && insn.flow != FLOW_CALL))
		return;
	/* A module's jumps to other sections are blank until it is loaded. */
	if (code->file->type == ET_REL && (insn.target == 0 || insn.target == insn.length))
		return;
	instruction->has_target = true;
	instruction->target = instruction->address + (uint64_t)insn.target;
	if (insn.flow == FLOW_CALL || instruction->target - code->address >= code->bytes.size) {
		instruction->target_name = name_target(builder, instruction->target);
		return;
	}
	instruction->target_index = index_at(annotation, instruction->target);
	annotation->instructions.items[instruction->target_index].is_target = true;
}

/* The numbers of a fold's members belong to one symbolizer. */
static uint32_t find_member(const struct builder *builder)
{
	const struct sampled_function *sampled = builder->sampled;
	const struct fold *fold =
		sampled->is_member
			? symbolizer_find_fold(builder->symbolizer, sampled->image, sampled->start)
			: NULL;

	return fold ? fold_member_named(fold, sampled->symbol) : 0;
}

static void find_lines(struct builder *builder)
{
	struct annotation *annotation = builder->annotation;
	SCOPED(intern_free) struct intern keys = {0};
	SCOPED_BUF key = {0};
	uint32_t member = find_member(builder);

	vec_each(instruction, &annotation->instructions) {
		const struct source_frame *frame =
			symbolizer_lookup_member(builder->symbolizer, builder->sampled->image,
						 instruction->address - builder->bias, member)
				.frames;

		if (!frame->file)
			continue;
		key.size = 0;
		buf_printf(&key, "%u %s", frame->line, frame->file);
		instruction->line = intern_add(&keys, key.data, key.size);
		if (instruction->line < annotation->lines.count)
			continue;
		struct annotated_line line = {.file = arena_strdup(&annotation->arena, frame->file),
					      .number = frame->line};

		if (frame->inlined && frame->function)
			line.inlined = arena_strdup(&annotation->arena, frame->function);
		vec_push(&annotation->lines, line);
	}
	if (annotation->lines.count)
		return;
	/* The linker may have kept only the lines of another of them. */
	if ((!member || symbolizer_has_source(builder->symbolizer, builder->sampled->image)) &&
	    symbolizer_find_fold(builder->symbolizer, builder->sampled->image,
				 builder->sampled->start))
		string_list_printf(
			&annotation->notes,
			"several functions share this code, so no source lines are shown");
	else
		string_list_printf(
			&annotation->notes,
			"%s has no source lines for this function; build with -g, or install its debug symbols",
			annotation->dso_path);
}

static void count_sites(struct builder *builder)
{
	struct annotation *annotation = builder->annotation;

	vec_each(site, &builder->sampled->sites) {
		uint32_t index = index_at(annotation, address_of(builder, site));
		struct annotated_instruction *instruction = &annotation->instructions.items[index];

		weight_add(&instruction->self, site->self);
		weight_add(&instruction->calls, site->calls);
		if (instruction->line != NO_ID) {
			weight_add(&annotation->lines.items[instruction->line].self, site->self);
			weight_add(&annotation->lines.items[instruction->line].calls, site->calls);
		}
	}
}

void annotation_build(struct annotation *annotation, const struct sampled_function *sampled,
		      struct symbolizer *symbolizer, const struct annotate_options *options)
{
	struct builder builder = {annotation, sampled, .symbolizer = symbolizer};
	struct error why;

	*annotation = (struct annotation){.self = sampled->self, .calls = sampled->calls};
	annotation->name = arena_strdup(&annotation->arena, sampled->function->name);
	annotation->dso_path = arena_strdup(&annotation->arena, sampled->function->dso_path);
	if (sampled->function->language) {
		annotation_list_source(annotation, sampled, &options->sources);
		return;
	}
	annotation->has_code = list_code(&builder, &options->disassembler, &why);
	if (annotation->has_code) {
		const struct elf_file *file = builder.code.file;
		const struct arch *arch = arch_by_elf_machine(file->machine, file->word_size);

		vec_each(instruction, &annotation->instructions)
			if (arch && arch->decode)
				find_target(&builder, arch, instruction);
	} else {
		string_list_printf(&annotation->notes, "only the sampled addresses are shown: %s",
				   why.message);
		list_sites(&builder);
	}
	if (builder.code.file) {
		find_lines(&builder);
		annotation_read_sources(annotation, sampled, &options->sources);
	}
	count_sites(&builder);
	if (sampled->unplaced.samples)
		string_list_printf(
			&annotation->notes,
			"for %.2f%% of Calls the stack does not tell which instruction called",
			weight_percent(sampled->unplaced, sampled->calls));
}

void annotation_free(struct annotation *annotation)
{
	vec_free(&annotation->instructions);
	vec_free(&annotation->lines);
	string_list_free(&annotation->notes);
	arena_free(&annotation->arena);
}
