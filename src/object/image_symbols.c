/* An image's names: from the recording, or else from its files or from kallsyms. */
#include "object/elf_symbols.h"
#include "object/image_state.h"

static void add_table(struct image *image, const struct elf_file *file, uint32_t type)
{
	struct image_state *state = image->state;

	if (!file)
		return;
	struct elf_symtab symtab = elf_symtab_of(file, type);

	if (image->key.kind == IMAGE_MODULE)
		elf_add_module_symbols(&state->symbols, &symtab);
	else
		elf_add_symbols(&state->symbols, &symtab, state->file,
				image->key.kind == IMAGE_KERNEL);
}

/* The vdso's weak aliases have the C library's names, which would then show twice in a stack. */
static void demote_weak_aliases(struct symbol_table *table)
{
	vec_each(symbol, &table->symbols)
		if (symbol->flags & SYMBOL_WEAK)
			symbol->flags |= SYMBOL_OLD_VERSION;
}

/* A live image's names must outlast a change to its file, and none may come from after one. */
static void secure_names(struct image *image, struct symbol_table *table)
{
	if (!image_is_live(image))
		return;
	vec_each(symbol, &table->symbols)
		symbol->name = arena_strdup(&table->names, symbol->name);
	vec_each(alias, &table->aliases)
		alias->name = arena_strdup(&table->names, alias->name);
	if (!image_is_intact(image))
		table->symbols.count = table->aliases.count = 0;
}

static void read_symbols(struct image *image)
{
	struct image_state *state = image->state;
	struct elf_file *file = state->file;

	state->symbols.keeps_aliases = image->key.kind == IMAGE_FILE;
	add_table(image, file, SHT_SYMTAB);
	if (!state->symbols.symbols.count)
		add_table(image, image_debug_file(image), SHT_SYMTAB);
	if (!state->symbols.symbols.count) {
		state->mini_debug_file = elf_open_mini_debug(file);
		add_table(image, state->mini_debug_file, SHT_SYMTAB);
	}
	go_add_symbols(&state->symbols, file);
	add_table(image, file, SHT_DYNSYM);
	if (image->key.kind == IMAGE_VDSO)
		demote_weak_aliases(&state->symbols);
	symbol_table_sort(&state->symbols);
	secure_names(image, &state->symbols);
}

void image_read_symbols(struct image *image)
{
	ONCE(&image->state->read_symbols, read_symbols(image));
}

static void read_stubs(struct image *image, const struct elf_file *file)
{
	struct image_state *state = image->state;

	if (image->key.kind == IMAGE_VDSO)
		vdso_add_symbols(&state->stubs, file, &state->symbols);
	else if (image->key.kind == IMAGE_FILE)
		plt_add_symbols(&state->stubs, file, &state->symbols);
	symbol_table_sort(&state->stubs);
	secure_names(image, &state->stubs);
}

static bool find_in_file(struct image *image, uint64_t offset, struct image_symbol *result)
{
	struct image_state *state = image->state;
	uint64_t address;

	if (!image_address_of(image, offset, &address))
		return false;
	image_read_symbols(image);
	const struct symbol *symbol = symbol_table_find(&state->symbols, address);

	if (!symbol) {
		ONCE(&state->read_stubs, read_stubs(image, state->file));
		symbol = symbol_table_find(&state->stubs, address);
	}
	if (symbol)
		*result = (struct image_symbol){symbol->name, offset - (address - symbol->start),
						symbol->size};
	return symbol;
}

static bool find_carried(struct image *image, enum carried_kind kind, uint64_t offset,
			 struct image_symbol *result)
{
	struct image_store *store = image->state->store;

	if (!intern_count(&store->carried_keys))
		return false;
	HOLD(&store->lock);
	const struct symbol_table *names = image_carried_names(image, kind);
	const struct symbol *symbol = names ? symbol_table_find(names, offset) : NULL;

	if (symbol)
		*result = (struct image_symbol){symbol->name, symbol->start, symbol->size};
	return symbol;
}

static bool has_carried_names(struct image *image)
{
	struct image_store *store = image->state->store;

	HOLD(&store->lock);
	return image_carried_names(image, CARRIED_NAMES);
}

static struct module_place place_module(struct image *module)
{
	struct image_state *state = module->state;
	struct kernel *kernel = state->store->last_kernel;

	if (!kernel)
		return (struct module_place){0};
	ONCE(&state->placed_module, state->module_place = kernel_place_module(kernel, module));
	return state->module_place;
}

static bool find_listed(struct image *image, uint64_t address, struct kallsyms_symbol *symbol)
{
	if (image->key.kind == IMAGE_KERNEL)
		return kernel_find_symbol(image->state->kernel, address, symbol);
	struct module_place place = place_module(image);

	return place.list && kernel_find_in_module(image, place, address, symbol);
}

static bool prefers_vmlinux(const struct image *image)
{
	const struct image_search *search = &image->state->store->search;

	return image->key.kind == IMAGE_KERNEL && search->vmlinux_path && !search->kallsyms_path;
}

bool image_find_kernel_symbol(struct image *kernel, uint64_t address, struct image_symbol *symbol,
			      const char **module)
{
	struct kallsyms_symbol listed;

	*module = NULL;
	if (prefers_vmlinux(kernel) && find_in_file(kernel, address, symbol))
		return true;
	if (!find_listed(kernel, address, &listed))
		return find_carried(kernel, CARRIED_NAMES, address, symbol) ||
		       find_in_file(kernel, address, symbol);
	*symbol = (struct image_symbol){listed.name, listed.start, listed.size};
	*module = listed.module;
	return true;
}

bool image_find_symbol(struct image *image, uint64_t offset, struct image_symbol *symbol)
{
	const char *module;

	/* What the recorder saw is surer than today's files and kallsyms, and there at once. */
	if (find_carried(image, CARRIED_NAMES, offset, symbol))
		return true;
	return image_is_in_kernel(image) ? image_find_kernel_symbol(image, offset, symbol, &module)
					 : find_in_file(image, offset, symbol);
}

bool image_find_carried_bounds(struct image *image, uint64_t offset, struct image_symbol *bounds)
{
	return find_carried(image, CARRIED_BOUNDS, offset, bounds);
}

void image_each_name(struct image *image, void (*visit)(void *context, const char *name),
		     void *context)
{
	struct image_state *state = image->state;
	const __typeof__(state->symbols.symbols) *symbols = &state->symbols.symbols;
	enum { AHEAD = 16 };

	if (!image_is_in_kernel(image) && image_file(image))
		image_read_symbols(image);
	for (size_t i = 0; state->read_symbols.is_done && i < symbols->count; i++) {
		__builtin_prefetch(symbols->items[MIN(i + AHEAD, symbols->count - 1)].name);
		visit(context, symbols->items[i].name);
	}
	HOLD(&state->store->lock);
	const struct symbol_table *carried = image_carried_names(image, CARRIED_NAMES);

	for (size_t i = 0; carried && i < carried->symbols.count; i++)
		visit(context, carried->symbols.items[i].name);
	image_each_alias_name(image, visit, context);
}

const char *image_problem(struct image *image)
{
	struct image_state *state = image->state;
	bool has_list = image_is_in_kernel(image) && has_carried_names(image);

	if (image->key.kind == IMAGE_KERNEL && !prefers_vmlinux(image))
		return has_list || !kernel_problem(state->kernel) || image_file(image)
			       ? NULL
			       : kernel_problem(state->kernel);
	if (image->key.kind == IMAGE_MODULE && (has_list || place_module(image).list))
		return NULL;
	image_file(image);
	return state->has_changed ? "was overwritten while it was recorded" : state->problem;
}

void image_prefetch_kernel(struct image *kernel)
{
	struct image_state *state = kernel->state;

	ONCE(&state->prefetched,
	     has_carried_names(kernel) ? (void)0 : kernel_prefetch(state->kernel));
}

bool image_is_running_kernel(struct image *kernel)
{
	return kernel_is_running(kernel->state->kernel);
}

uint64_t kernel_text_start(struct image *image)
{
	struct kernel *kernel = image->state->kernel;
	uint64_t start = image->key.anchor_address;

	/* A trace.dat has no mappings, but it has its kallsyms. */
	if (!start && kernel && !kernel_find_address(kernel, "_text", &start))
		kernel_find_address(kernel, "_stext", &start);
	return start;
}

/* It is freed after booting. Where the kernel lies in the linear map, allocations then go there. */
static bool is_init_memory(struct kernel *kernel, uint64_t address)
{
	uint64_t begin, end;

	return kernel_find_address(kernel, "__init_begin", &begin) && address >= begin &&
	       kernel_find_address(kernel, "__init_end", &end) && address < end;
}

static bool is_in_function(struct kernel *kernel, uint64_t address)
{
	struct kallsyms_symbol listed;

	return kernel_find_symbol(kernel, address, &listed) && listed.is_code;
}

bool kernel_variable_find(struct image *image, uint64_t address, struct image_symbol *variable)
{
	struct kernel *kernel = image->state->store->last_kernel;
	const char *module;

	if (!image_find_kernel_symbol(image, address, variable, &module) || !*variable->name ||
	    kallsyms_is_boundary(variable->name))
		return false;
	return !kernel || !(is_in_function(kernel, address) || is_init_memory(kernel, address));
}
