/*
 * The input is an ELF file, whose CFI and code are unwound through. Registers, stacks and the
 * kernel's walks are drawn from its hash, as a mix of code addresses, stack addresses and junk.
 */
#include <sys/mman.h>

#include "base/file.h"
#include "base/hash.h"
#include "object/elf_file.h"
#include "unwind/unwinder.h"

enum {
	CODE_BASE = 0x10000000,
	STACK_BASE = 0x70000000,
	STACK_WORDS = 128,
	WALK_ENTRIES = 12,
	RUNS = 32,
};

struct world {
	struct code_region region;
	const struct arch *arch;
	bool big_endian;
	uint64_t text_offset, text_size;
	uint64_t seed;
};

static bool find_region(const void *context, uint64_t address, struct code_region *region)
{
	*region = ((const struct world *)context)->region;
	return address >= region->start && address < region->end;
}

static uint64_t draw(struct world *world)
{
	return hash_u64(world->seed++);
}

static uint64_t draw_code(struct world *world)
{
	uint64_t offset = world->text_offset + draw(world) % world->text_size;

	return CODE_BASE + offset - offset % world->arch->code_unit;
}

static uint64_t draw_word(struct world *world)
{
	uint64_t kind = draw(world) % 16;

	if (kind < 10)
		return draw_code(world);
	if (kind < 14)
		return STACK_BASE + draw(world) % STACK_WORDS * world->arch->word_size;
	return kind == 14 ? 0 : draw(world);
}

static bool find_function(const void *context, uint64_t address, uint64_t *start)
{
	(void)context;
	*start = address & ~UINT64_C(0xff);
	return address & 0x100;
}

static void unwind_once(struct world *world, struct unwinder *unwinder, chain_frames *frames)
{
	const struct arch *arch = world->arch;
	SCOPED_BUF regs = {0};
	SCOPED_BUF stack = {0};
	uint64_t walk[WALK_ENTRIES], choice = draw(world);

	for (size_t i = 0; i < arch->perf_regs.count; i++)
		buf_put_uint(&regs,
			     arch->perf_regs.slots[i] == arch->sp ? STACK_BASE : draw_word(world),
			     8, world->big_endian);
	for (size_t i = 0; i < STACK_WORDS; i++)
		buf_put_uint(&stack, draw_word(world), arch->word_size, world->big_endian);
	for (size_t i = 0; i < WALK_ENTRIES; i++)
		walk[i] = draw_word(world);

	struct unwind_input input = {
		.space = {1, find_region, world, find_function},
		.regs_mask = choice & 3 ? SLOT_BIT(arch->perf_regs.count) - 1 : 0,
		.regs = (const uint8_t *)regs.data,
		.stack = bytes_of(stack.data, draw(world) % (stack.size + 1)),
		.stack_filled = choice & 4,
		.kernel_walk = walk,
		.kernel_walk_count = choice & 8 ? draw(world) % (WALK_ENTRIES + 1) : 0,
		.kernel_walk_limited = choice & 16,
	};

	frames->count = 0;
	if (unwinder_run(unwinder, &input, frames) >= STACK_END_COUNT)
		abort();
}

static void unwind_through(struct image *image, const struct elf_file *file)
{
	const struct elf_section *text = elf_file_section(file, ".text");
	struct world world = {
		.region = {CODE_BASE, CODE_BASE + file->bytes.size, CODE_BASE, image},
		.arch = arch_by_elf_machine(file->machine, file->word_size),
		.big_endian = file->big_endian,
		.text_size = file->bytes.size,
		.seed = hash_bytes(file->bytes.data, file->bytes.size),
	};
	chain_frames frames = {0};

	if (!world.arch)
		return;
	if (text && text->size && elf_file_offset_of(file, text->address, &world.text_offset))
		world.text_size = text->size;
	struct unwinder *unwinder = unwinder_new(world.arch, world.big_endian);

	for (int i = 0; i < RUNS; i++)
		unwind_once(&world, unwinder, &frames);
	vec_free(&frames);
	unwinder_free(unwinder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct image_store *store =
		image_store_new(&(struct image_search){.symfs = "/nonexistent"});
	struct image *image = image_store_get(store, &(struct image_key){.path = "/libc.so.6"});
	int fd = memfd_create("fuzz", 0);

	if (fd < 0 || !file_write_all(fd, data, size))
		abort();
	image_adopt_file(image, fd);
	if (image_file(image))
		unwind_through(image, image_file(image));
	image_store_free(store);
	return 0;
}
