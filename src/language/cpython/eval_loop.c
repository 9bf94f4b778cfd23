#include "language/cpython/eval_loop.h"

#include "object/elf_symbols.h"
#include "unwind/binary.h"

#define EVAL_LOOP "_PyEval_EvalFrameDefault"

enum { LONGEST_PROLOGUE = 512, LONGEST_IDLE_WAY = 64, LARGEST_LOOP = 1 << 20, MOST_PARTS = 16 };

bool cpython_is_in_loop(const struct cpython_eval_loop *loop, uint64_t address)
{
	vec_each(part, &loop->parts)
		if (code_range_holds(*part, address))
			return true;
	return false;
}

bool cpython_is_idle_at(const struct cpython_eval_loop *loop, uint64_t address)
{
	vec_each(idle, &loop->idle)
		if (*idle == address)
			return true;
	return false;
}

bool cpython_is_in_handler(const struct cpython_eval_loop *loop, uint64_t address)
{
	size_t count =
		COUNT_LEADING(i, loop->handlers.count, loop->handlers.items[i].start <= address);

	return count && code_range_holds(loop->handlers.items[count - 1], address);
}

bool cpython_is_in_prologue(const struct cpython_eval_loop *loop, uint64_t address)
{
	return address - loop->parts.items[0].start < LONGEST_PROLOGUE;
}

static void add_named(struct cpython_eval_loop *loop, const struct elf_file *file, uint32_t table)
{
	struct elf_symtab symbols = elf_symtab_of(file, table);

	for (size_t i = 0; i < symbols.count; i++) {
		struct elf_symbol symbol = elf_symtab_at(&symbols, i);

		if (symbol.type != STT_FUNC || symbol.section == SHN_UNDEF || symbol.name[0] != '_')
			continue;
		uint64_t start = elf_file_code_of(file, symbol.value);
		struct code_range range = {start, start + symbol.size};

		if (starts_with(symbol.name, "_TAIL_CALL_"))
			vec_push(&loop->handlers, range);
		else if (bytes_equal(clone_stem(symbol.name), bytes_of_string(EVAL_LOOP)) &&
			 loop->parts.count < MOST_PARTS && !cpython_is_in_loop(loop, start))
			vec_push(&loop->parts, range);
	}
}

/* A jump out of the loop leads to a part of it if the code there has a frame already. */
static void add_if_part(struct cpython_eval_loop *loop, const struct cfi_table *cfi,
			uint64_t target)
{
	struct cfi_entry entry;
	struct cfi_row row;

	if (loop->parts.count < MOST_PARTS && !cpython_is_in_loop(loop, target) &&
	    cfi_table_find(cfi, target, &entry) && cfi_row_at(&entry, target, &row) &&
	    row_has_frame(&row, cfi->section.arch))
		vec_push(&loop->parts, (struct code_range){entry.start, entry.end});
}

static bool stores_at(const struct insn *insn, const struct arch *arch, uint16_t offset)
{
	for (const struct insn_op *op = insn->ops; op < insn->ops + insn->op_count; op++)
		if (op->kind == OP_STORE && op->base != arch->sp && op->value == offset)
			return true;
	return false;
}

static struct machine_code code_at(const struct elf_file *file, const struct arch *arch,
				   uint64_t address)
{
	return (struct machine_code){arch, arch->code_follows_data && file->big_endian,
				     elf_file_bytes_at(file, address), address};
}

/* The compiler orders these stores as it likes, but has made them all by the next branch. */
struct code_range cpython_find_linking(const struct elf_file *file,
				       const struct cpython_layout *layout)
{
	const struct arch *arch = arch_by_elf_machine(file->machine, file->word_size);
	struct elf_symtab symbols = elf_symtab_of(file, SHT_DYNSYM);
	uint64_t at, start = 0;
	struct insn insn;

	if (layout->thread_frame || !arch || !elf_symtab_find(&symbols, EVAL_LOOP, &at))
		return (struct code_range){0};
	at = elf_file_code_of(file, at);
	struct machine_code code = code_at(file, arch, at);

	for (; at - code.address < LONGEST_PROLOGUE && code_decode(&code, at, &insn);
	     at += insn.length) {
		if (start && insn.flow != FLOW_NEXT)
			return (struct code_range){start, at};
		if (!start && stores_at(&insn, arch, layout->thread_cframe))
			start = at + insn.length;
	}
	return (struct code_range){0};
}

/*
 * Adds the way from `at`, with no branch taken, if it is short and ends as an idle one must. The
 * loop links and unlinks by a store at offset `link` of the thread state.
 */
static void add_if_idle(struct cpython_eval_loop *loop, const struct machine_code *code,
			uint64_t at, uint16_t link)
{
	bool is_start = at == code->address;
	size_t before = loop->idle.count;
	struct insn insn;

	for (int i = 0; i < LONGEST_IDLE_WAY && code_decode(code, at, &insn); i++) {
		bool links = stores_at(&insn, code->arch, link);

		vec_push(&loop->idle, at);
		if (is_start ? links : insn.flow == FLOW_RETURN)
			return;
		if (links || insn.flow >= FLOW_JUMP_INDIRECT)
			break;
		at += insn.flow == FLOW_JUMP ? (uint64_t)insn.target : insn.length;
	}
	loop->idle.count = before;
}

/* Stripping takes the names of the cold parts. */
static void read_code(struct cpython_eval_loop *loop, struct elf_file *file,
		      const struct arch *arch, const struct cpython_layout *layout)
{
	struct code_range main = loop->parts.items[0];
	struct machine_code code = code_at(file, arch, main.start);
	uint16_t link = layout->thread_frame ? layout->thread_frame : layout->thread_cframe;
	SCOPED(cfi_table_free) struct cfi_table cfi = {0};
	struct insn insn;

	cfi_table_load_eh_frame(&cfi, file, arch);
	code.bytes.size = MIN(code.bytes.size, MIN(main.end - main.start, LARGEST_LOOP));
	add_if_idle(loop, &code, main.start, link);
	for (uint64_t at = main.start; code_from(&code, at).size; at += insn.length) {
		if (!code_decode(&code, at, &insn))
			insn = (struct insn){.length = arch->code_unit};
		if (insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH)
			add_if_part(loop, &cfi, at + (uint64_t)insn.target);
		if (stores_at(&insn, arch, link))
			add_if_idle(loop, &code, at + insn.length, link);
	}
}

static int by_start(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

bool cpython_eval_loop_find(struct cpython_eval_loop *loop, struct elf_file *file,
			    const struct cpython_layout *layout)
{
	const struct arch *arch = arch_by_elf_machine(file->machine, file->word_size);

	*loop = (struct cpython_eval_loop){0};
	add_named(loop, file, SHT_DYNSYM);
	if (!loop->parts.count)
		return false;
	add_named(loop, file, SHT_SYMTAB);
	if (arch)
		read_code(loop, file, arch, layout);
	vec_sort(&loop->handlers, by_start);
	return true;
}

void cpython_eval_loop_free(struct cpython_eval_loop *loop)
{
	vec_free(&loop->parts);
	vec_free(&loop->handlers);
	vec_free(&loop->idle);
}
