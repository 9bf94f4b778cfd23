#include "object/kernel.h"

#include "object/boot_id.h"
#include "object/locate.h"
#include "object/origin.h"
#include "object/text_fields.h"

enum { SMALLEST_PAGE = 4096 };

struct kernel {
	const struct image_search *search;
	const struct image_key *key;

	pthread_t prefetcher;
	bool is_prefetching;
	atomic_bool cancel;

	struct once loaded; /* what follows does not change afterwards */
	struct kallsyms list;
	const char *problem;
	uint64_t shift; /* a recorded address + shift = the list's */
	bool list_is_running_kernel, is_same_boot;

	struct once read_current;
	struct kallsyms current; /* with the code that was generated at run time */

	pthread_mutex_t lock;               /* for what follows */
	VEC(struct kallsyms *) later_lists; /* read after modules came or went */
	unsigned long loaded_code;          /* the sum of the running kernel for its latest list */
};

struct kernel *kernel_new(const struct image_search *search, const struct image_key *key)
{
	struct kernel *kernel = NEW(struct kernel);

	kernel->search = search;
	kernel->key = key;
	return kernel;
}

void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	atomic_store(&kernel->cancel, true);
	if (kernel->is_prefetching)
		pthread_join(kernel->prefetcher, NULL);
	kallsyms_free(&kernel->list);
	kallsyms_free(&kernel->current);
	vec_each(list, &kernel->later_lists) {
		kallsyms_free(*list);
		free(*list);
	}
	vec_free(&kernel->later_lists);
	free(kernel);
}

struct build_id kernel_build_id_in_notes(const char *path)
{
	SCOPED_BUF notes = {0};
	struct error ignored;

	file_read(path, &notes, &ignored);
	return elf_build_id_in_notes(buf_bytes(&notes), 4, BYTE_ORDER == BIG_ENDIAN);
}

bool kernel_is_running(const struct kernel *kernel)
{
	if (kernel->search->is_live)
		return true;
	struct build_id running = kernel_build_id_in_notes("/sys/kernel/notes");

	if (kernel->key->build_id.size && running.size)
		return build_id_equal(&kernel->key->build_id, &running);
	return origin_is_this_release(kernel->search);
}

/* Returns NULL, or why the list that was read does not fit. */
static const char *place_list(struct kernel *kernel, bool is_of_recorded_boot)
{
	const struct image_key *key = kernel->key;
	struct kallsyms_symbol anchor;

	if (kernel->list.addresses_hidden)
		return "has its addresses hidden by kernel.kptr_restrict";
	if (!kernel->list.count)
		return "has no symbols in its kallsyms";
	kernel->is_same_boot = is_of_recorded_boot;
	if (!key->anchor_address || !key->anchor_symbol ||
	    !kallsyms_find_name(&kernel->list, key->anchor_symbol, &anchor))
		return is_of_recorded_boot ? NULL : "was recorded without its load address";
	kernel->shift = anchor.start - key->anchor_address;
	if (kernel->shift % SMALLEST_PAGE)
		return "is another build than that of the kallsyms";
	if (kernel->shift)
		kernel->is_same_boot = false;
	return NULL;
}

static void read_cached_list(struct kernel *kernel, struct kallsyms *list)
{
	kallsyms_read_running_cached(list, &kernel->cancel);
	if (kernel->search->is_live)
		kallsyms_detach(list);
}

static const char *read_running_list(struct kernel *kernel)
{
	const struct image_search *search = kernel->search;

	kernel->list_is_running_kernel = true;
	kernel->loaded_code = kallsyms_sum_loaded_code();
	read_cached_list(kernel, &kernel->list);

	/* perf notes no boot id, which leaves the kernel's random load address to tell. */
	bool is_same_boot = search->boot_id.size ? boot_id_is_current(search->boot_id)
						 : kernel->key->anchor_address != 0;

	return place_list(kernel, search->is_live || is_same_boot);
}

static const char *read_list(struct kernel *kernel)
{
	const struct image_search *search = kernel->search;
	const char *problem = "is not the kernel that runs here";

	if (search->kallsyms_path && *search->kallsyms_path)
		return kallsyms_read(&kernel->list, search->kallsyms_path)
			       ? place_list(kernel, true)
			       : "has no names, as the --kallsyms file cannot be read";
	if (search->kallsyms.size) {
		kallsyms_parse(&kernel->list, search->kallsyms);
		problem = place_list(kernel, true);
	}
	if (problem && kernel_is_running(kernel)) {
		kallsyms_free(&kernel->list);
		problem = read_running_list(kernel);
	}
	if (!problem)
		return NULL;
	SCOPED_FREE char *saved = locate_in_perf_cache(&kernel->key->build_id, NULL, "kallsyms");

	kallsyms_free(&kernel->list);
	kernel->list_is_running_kernel = false;
	if (saved && kallsyms_read(&kernel->list, saved) && !place_list(kernel, false))
		return NULL;
	return problem;
}

static void load_list(struct kernel *kernel)
{
	kernel->problem = read_list(kernel);
	if (kernel->problem)
		kallsyms_free(&kernel->list);
}

static void *load(void *argument)
{
	struct kernel *kernel = argument;

	ONCE(&kernel->loaded, load_list(kernel));
	return NULL;
}

void kernel_prefetch(struct kernel *kernel)
{
	kernel->is_prefetching = pthread_create(&kernel->prefetcher, NULL, load, kernel) == 0;
}

const char *kernel_problem(struct kernel *kernel)
{
	load(kernel);
	return kernel->problem;
}

static bool find_generated_code(struct kernel *kernel, uint64_t address,
				struct kallsyms_symbol *symbol)
{
	if (!kernel->list_is_running_kernel || !kernel->is_same_boot || kernel->problem ||
	    address < SMALLEST_PAGE)
		return false;
	ONCE(&kernel->read_current, kallsyms_read_running(&kernel->current, &kernel->cancel));
	return kallsyms_find(&kernel->current, address, symbol);
}

bool kernel_find_symbol(struct kernel *kernel, uint64_t address, struct kallsyms_symbol *symbol)
{
	load(kernel);
	if (!kallsyms_find(&kernel->list, address + kernel->shift, symbol))
		return find_generated_code(kernel, address, symbol);
	symbol->start -= kernel->shift;
	return !symbol->module || kernel->is_same_boot;
}

bool kernel_find_address(struct kernel *kernel, const char *name, uint64_t *address)
{
	struct kallsyms_symbol symbol;

	load(kernel);
	if (!kallsyms_find_name(&kernel->list, name, &symbol) ||
	    (symbol.module && !kernel->is_same_boot))
		return false;
	*address = symbol.start - kernel->shift;
	return true;
}

static struct bytes module_name(const struct image *module)
{
	return bytes_of(module->name + 1, strlen(module->name) - 2);
}

static bool find_loaded_module(struct bytes name, uint64_t *start)
{
	SCOPED_BUF modules = {0};
	struct error ignored;

	file_read("/proc/modules", &modules, &ignored);
	struct cursor lines = cursor_over(buf_bytes(&modules), false);

	for (struct bytes line; cursor_line(&lines, &line);) {
		if (!bytes_equal(text_take_field(&line), name))
			continue;
		for (int skipped = 0; skipped < 4; skipped++)
			text_take_field(&line);
		return text_take_hex(&line, start) && *start;
	}
	return false;
}

/* The running kernel's list, read anew if its modules have changed. */
static const struct kallsyms *list_of_loaded_modules(struct kernel *kernel)
{
	unsigned long sum = kallsyms_sum_loaded_code();

	HOLD(&kernel->lock);
	if (sum != kernel->loaded_code) {
		vec_push(&kernel->later_lists, NEW(struct kallsyms));
		read_cached_list(kernel, *vec_last(&kernel->later_lists));
		kernel->loaded_code = sum;
	}
	return kernel->later_lists.count ? *vec_last(&kernel->later_lists) : &kernel->list;
}

/* Whether the module that is loaded now under this name is the recorded one. */
static bool is_loaded_module(const struct kernel *kernel, const struct image *module,
			     uint64_t *shift)
{
	struct bytes name = module_name(module);
	uint64_t start;

	if (!find_loaded_module(name, &start))
		return false;
	if (module->key.anchor_address)
		*shift = start - module->key.anchor_address;
	if (!module->key.build_id.size || !module->key.anchor_address)
		return kernel->is_same_boot && !*shift;
	SCOPED_FREE char *notes = xasprintf("/sys/module/%.*s/notes/.note.gnu.build-id",
					    (int)name.size, (const char *)name.data);
	struct build_id loaded = kernel_build_id_in_notes(notes);

	return build_id_equal(&loaded, &module->key.build_id);
}

struct module_place kernel_place_module(struct kernel *kernel, const struct image *module)
{
	struct module_place place = {0};

	if (kernel_problem(kernel))
		return place;
	if (!kernel->list_is_running_kernel)
		place.list = kernel->is_same_boot ? &kernel->list : NULL;
	else if (is_loaded_module(kernel, module, &place.shift))
		place.list = list_of_loaded_modules(kernel);
	return place;
}

bool kernel_find_in_module(const struct image *module, struct module_place place, uint64_t address,
			   struct kallsyms_symbol *symbol)
{
	if (!kallsyms_find(place.list, address + place.shift, symbol) || !symbol->module)
		return false;
	symbol->start -= place.shift;
	return bytes_equal(bytes_of_string(symbol->module), module_name(module));
}
