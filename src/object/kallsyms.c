#include "object/kallsyms.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/decompress.h"
#include "base/mapping_guard.h"
#include "object/boot_id.h"
#include "object/text_fields.h"

enum { TEXT_LIMIT = 256 << 20, STEP = 1 << 16, PAGE = 4096, LARGEST_SYMBOL = 64 << 20 };

/*
 * A table is the count, the entries and the strings, in this host's byte order. The number in
 * the cache's file names changes with this layout.
 */
struct kallsyms_entry {
	uint64_t address;
	uint32_t name;        /* in the strings */
	uint32_t module : 31; /* in the strings, or 0 */
	uint32_t is_code : 1;
};

struct builder {
	struct buf block; /* the count and the entries */
	struct buf strings;
	uint32_t module_offset;
	bool lasting_only, saw_zero;
};

static bool open_block(struct kallsyms *table, struct bytes block)
{
	struct cursor cursor = cursor_over(block, BYTE_ORDER == BIG_ENDIAN);
	uint64_t count = cursor_u64(&cursor);
	struct bytes entries = cursor_array(&cursor, count, sizeof(*table->entries));

	if (!cursor_left(&cursor) || cursor.end[-1] != '\0')
		return false;
	table->entries = (const void *)entries.data;
	table->count = count;
	table->strings = cursor_rest(&cursor);
	return true;
}

/* BPF programs, and the trampolines of ftrace and kprobes. */
static bool is_generated_code(struct bytes module)
{
	return bytes_equal(module, bytes_of_string("bpf")) ||
	       bytes_start_with(module, "__builtin__");
}

static uint32_t add_module(struct builder *builder, struct bytes module)
{
	if (!module.size)
		return 0;
	if (!bytes_equal(module, bytes_of_string(builder->strings.data + builder->module_offset))) {
		builder->module_offset = (uint32_t)builder->strings.size;
		buf_put_bytes(&builder->strings, module);
		buf_putc(&builder->strings, '\0');
	}
	return builder->module_offset;
}

static void add_line(struct builder *builder, struct bytes line)
{
	struct kallsyms_entry entry;

	if (!text_take_hex(&line, &entry.address))
		return;
	struct bytes type = text_take_field(&line), name = text_take_field(&line);
	struct bytes module = text_take_field(&line);

	if (type.size != 1 || !name.size || strchr("aAuU", type.data[0]) || name.data[0] == '$')
		return;
	if (name.size > 1 && name.data[0] == '.') {
		if (name.data[1] == 'L')
			return;
		name = bytes_of(name.data + 1, name.size - 1); /* powerpc64's code symbols */
	}
	module = module.size > 2 ? bytes_of(module.data + 1, module.size - 2) : bytes_of("", 0);
	builder->saw_zero |= !entry.address;
	if (!entry.address || (builder->lasting_only && is_generated_code(module)))
		return;
	entry.module = add_module(builder, module) & INT32_MAX;
	entry.is_code = strchr("tTwW", type.data[0]) != NULL;
	entry.name = (uint32_t)builder->strings.size;
	buf_put_bytes(&builder->strings, name);
	buf_putc(&builder->strings, '\0');
	buf_put(&builder->block, &entry, sizeof(entry));
}

/* Aliases keep the kernel's order, whose first is the one that it prints itself. */
static int compare_entries(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->name, b->name);
}

static struct builder builder_new(bool lasting_only)
{
	struct builder builder = {.lasting_only = lasting_only};

	buf_fill(&builder.block, '\0', sizeof(uint64_t));
	buf_putc(&builder.strings, '\0');
	return builder;
}

static void add_lines(struct builder *builder, struct bytes text)
{
	struct cursor lines = cursor_over(text, false);

	for (struct bytes line; builder->strings.size < TEXT_LIMIT && cursor_line(&lines, &line);)
		add_line(builder, line);
}

static void builder_finish(struct builder *builder, struct kallsyms *table)
{
	struct kallsyms_entry *entries = (void *)(builder->block.data + sizeof(uint64_t));
	uint64_t count = (builder->block.size - sizeof(count)) / sizeof(*entries);
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++)
		is_sorted &= entries[i - 1].address <= entries[i].address;
	if (!is_sorted)
		qsort(entries, count, sizeof(*entries), compare_entries);
	memcpy(builder->block.data, &count, sizeof(count));
	buf_put_bytes(&builder->block, buf_bytes(&builder->strings));
	buf_free(&builder->strings);
	*table = (struct kallsyms){.addresses_hidden = builder->saw_zero && !count,
				   .built = builder->block};
	open_block(table, buf_bytes(&table->built));
}

void kallsyms_parse(struct kallsyms *table, struct bytes text)
{
	SCOPED_BUF unpacked = {0};
	enum codec codec = codec_detect(text);
	struct builder builder = builder_new(false);

	if (codec != CODEC_NONE) {
		if (!decompress_all(codec, text, &unpacked, TEXT_LIMIT))
			unpacked.size = 0;
		text = buf_bytes(&unpacked);
	}
	add_lines(&builder, text_without_byte_order_mark(text));
	builder_finish(&builder, table);
}

static bool read_text(const char *path, struct buf *text)
{
	SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);

	while (fd >= 0 && text->size < TEXT_LIMIT) {
		ssize_t got = read(fd, buf_reserve(text, STEP), STEP);

		if (got <= 0)
			return got == 0;
		text->size += (size_t)got;
	}
	return false;
}

bool kallsyms_read(struct kallsyms *table, const char *path)
{
	SCOPED_BUF text = {0};

	if (!read_text(path, &text))
		return false;
	kallsyms_parse(table, buf_bytes(&text));
	return true;
}

/* Parsed as it comes: touching megabytes of new memory for the text costs more than parsing it. */
static void read_running(struct kallsyms *table, const atomic_bool *cancel, bool lasting_only)
{
	SCOPED_FD fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	struct builder builder = builder_new(lasting_only);
	SCOPED_BUF text = {0};
	ssize_t got = -1;

	while (!(cancel && atomic_load(cancel)) &&
	       (got = read(fd, buf_reserve(&text, STEP), STEP)) > 0) {
		const char *end = memrchr(text.data, '\n', text.size += (size_t)got);
		size_t whole = end ? (size_t)(end + 1 - text.data) : 0;

		add_lines(&builder, bytes_of(text.data, whole));
		memmove(text.data, text.data + whole, text.size -= whole);
	}
	builder_finish(&builder, table);
	if (got != 0)
		kallsyms_free(table);
}

void kallsyms_read_running(struct kallsyms *table, const atomic_bool *cancel)
{
	read_running(table, cancel, false);
}

/* Of the kernel's build, and of each module's name, size and address. */
unsigned long kallsyms_sum_loaded_code(void)
{
	SCOPED_BUF code = {0};
	SCOPED_BUF modules = {0};

	read_text("/sys/kernel/notes", &code);
	read_text("/proc/modules", &modules);
	struct cursor lines = cursor_over(buf_bytes(&modules), false);

	for (struct bytes line; cursor_line(&lines, &line);) {
		for (int field = 0; field < 6; field++) {
			struct bytes text = text_take_field(&line);

			/* The two that are left out tell who uses the module now. */
			if (field != 2 && field != 3)
				buf_put_bytes(&code, text);
		}
	}
	return crc32_z(0, (const uint8_t *)code.data, code.size);
}

void kallsyms_read_running_cached(struct kallsyms *table, const atomic_bool *cancel)
{
	SCOPED_FREE char *boot = boot_id_read();
	SCOPED_FREE char *name =
		boot ? xasprintf("%s-%08lx.kallsyms3", boot, kallsyms_sum_loaded_code()) : NULL;

	if (name && cache_get(name, &table->cached) && open_block(table, table->cached.contents))
		return;
	cache_entry_free(&table->cached);
	read_running(table, cancel, true);
	if (name && table->count)
		cache_put(name, buf_bytes(&table->built));
}

void kallsyms_detach(struct kallsyms *table)
{
	if (!table->cached.contents.size)
		return;
	size_t capacity = table->cached.contents.size + 1;

	/* Faulting it in page by page would take longer than the rest of a short recording. */
	table->built = (struct buf){.data = xcalloc_table(capacity, 1), .capacity = capacity};
	buf_put_bytes(&table->built, table->cached.contents);
	if (!mapping_guard_is_intact(table->cached.mapping.data) ||
	    !open_block(table, buf_bytes(&table->built)))
		kallsyms_free(table);
	cache_entry_free(&table->cached);
}

static const char *string_at(const struct kallsyms *table, uint64_t offset)
{
	return offset < table->strings.size ? (const char *)table->strings.data + offset : "";
}

static struct kallsyms_symbol describe(const struct kallsyms *table,
				       const struct kallsyms_entry *entry)
{
	const char *module = entry->module ? string_at(table, entry->module) : NULL;

	return (struct kallsyms_symbol){string_at(table, entry->name), module, entry->address,
					.is_code = entry->is_code};
}

bool kallsyms_is_boundary(const char *name)
{
	return MATCHES_ANY(starts_with, name, "__start_", "__stop_", "__end_") ||
	       MATCHES_ANY(ends_with, name, "_start", "_begin", "_stop", "_end") ||
	       MATCHES_ANY(streq, name, "_sdata", "_edata");
}

/* Without CONFIG_KALLSYMS_ALL, such marks are all that the list has of the kernel's data. */
static bool is_a_mark(const struct kallsyms_symbol *symbol)
{
	const char *name = symbol->name;

	return MATCHES_ANY(streq, name, "_etext", "_einittext", "_end") ||
	       (symbol->is_code ? ends_with(name, "_text_end") : kallsyms_is_boundary(name));
}

/* Of the aliases from `first` to `end`, the first that is no mark. False if all are marks. */
static bool choose_alias(const struct kallsyms *table, size_t first, size_t end,
			 struct kallsyms_symbol *symbol)
{
	for (size_t i = first; i < end; i++) {
		*symbol = describe(table, &table->entries[i]);
		if (!is_a_mark(symbol))
			return true;
	}
	*symbol = describe(table, &table->entries[first]);
	return false;
}

bool kallsyms_find(const struct kallsyms *table, uint64_t address, struct kallsyms_symbol *symbol)
{
	const struct kallsyms_entry *entries = table->entries;
	size_t next = COUNT_LEADING(i, table->count, entries[i].address <= address);

	if (!next)
		return false;
	size_t first = next - 1;

	while (first && entries[first - 1].address == entries[first].address)
		first--;
	bool has_extent = choose_alias(table, first, next, symbol);

	/* No sizes are listed. The last symbol of a region is trusted to the end of its page. */
	symbol->size = next < table->count ? entries[next].address - symbol->start : UINT64_MAX;
	if (symbol->size > LARGEST_SYMBOL || entries[next].module != entries[first].module)
		symbol->size = MIN(symbol->size, PAGE - symbol->start % PAGE);
	if (!has_extent)
		symbol->size = 1;
	return address - symbol->start < symbol->size;
}

bool kallsyms_find_name(const struct kallsyms *table, const char *name,
			struct kallsyms_symbol *symbol)
{
	for (size_t i = 0; i < table->count; i++) {
		*symbol = describe(table, &table->entries[i]);
		if (streq(symbol->name, name))
			return true;
	}
	return false;
}

void kallsyms_free(struct kallsyms *table)
{
	buf_free(&table->built);
	cache_entry_free(&table->cached);
	*table = (struct kallsyms){0};
}
