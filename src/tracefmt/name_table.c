/* __print_flags() and __print_symbolic(). An entry whose number is unknown never matches. */
#include "tracefmt/evaluate.h"
#include "tracefmt/helpers.h"

struct name_entry {
	uint64_t number;
	struct bytes name;
};

struct name_table {
	struct bytes separator;
	bool has_gaps; /* so a number without a name here may have one in the kernel */
	size_t count;
	struct name_entry entries[];
};

static struct name_table *table_new(struct kernel *kernel, const struct type *type,
				    const struct node *const *lists, size_t count)
{
	struct name_table *table =
		arena_alloc(&kernel->arena, sizeof(*table) + count * sizeof(table->entries[0]));

	for (size_t i = 0; i < count; i++) {
		const struct node *list = lists[i];
		struct bytes name;

		if (list->kind == NODE_LIST &&
		    (list->count < 2 || node_is_number(list->operands[1])))
			break; /* no name ends the table */

		const struct node *number =
			list->kind == NODE_LIST ? node_cast(kernel, list->operands[0], type) : NULL;

		if (number && node_is_number(number) &&
		    node_literal(kernel, list->operands[1], &name))
			table->entries[table->count++] = (struct name_entry){
				number->value.bits, arena_copy_bytes(&kernel->arena, name)};
		else
			table->has_gaps = true;
	}
	return table;
}

static bool put_symbol(const void *maker, uint64_t number, struct buf *out)
{
	const struct name_table *table = maker;

	for (size_t i = 0; i < table->count; i++) {
		if (table->entries[i].number != number)
			continue;
		if (!table->entries[i].name.size)
			break;
		buf_put_bytes(out, table->entries[i].name);
		return true;
	}
	buf_put_0x(out, number);
	return !table->has_gaps;
}

static bool put_flags(const void *maker, uint64_t flags, struct buf *out)
{
	const struct name_table *table = maker;
	struct bytes separator = {0};

	for (size_t i = 0; i < table->count && flags; i++) {
		const struct name_entry *entry = &table->entries[i];

		if ((flags & entry->number) != entry->number)
			continue;
		flags &= ~entry->number;
		buf_put_bytes(out, separator);
		buf_put_bytes(out, entry->name);
		separator = table->separator;
	}
	if (flags) {
		buf_put_bytes(out, separator);
		buf_put_0x(out, flags);
	}
	return !flags || !table->has_gaps;
}

static bool print_cached(struct run *run, const struct node *node, struct buf *out,
			 number_text_fn *put)
{
	uint64_t number;

	if (!evaluate_number(run, node->operands[0], &number))
		return false;
	run->unknowns += !text_cache_put(run->kernel->texts, put, node->data, number, out);
	return true;
}

static bool print_flags(struct run *run, const struct node *node, struct buf *out)
{
	return print_cached(run, node, out, put_flags);
}

static bool print_symbol(struct run *run, const struct node *node, struct buf *out)
{
	return print_cached(run, node, out, put_symbol);
}

static const struct node *table_node(struct kernel *kernel, const struct node *value, text_fn *text,
				     struct name_table *table)
{
	struct node *node =
		NODE_OF(kernel, NODE_TEXT, type_pointer(kernel, type_char(kernel)), value);

	node->text = text;
	node->data = table;
	return node;
}

const struct node *name_table_flags(struct kernel *kernel, const struct type *type,
				    const struct node *const *arguments, size_t count)
{
	struct name_table *table = table_new(kernel, type, arguments + 2, count - 2);
	struct bytes separator;

	if (node_literal(kernel, arguments[1], &separator))
		table->separator = arena_copy_bytes(&kernel->arena, separator);
	return table_node(kernel, node_cast(kernel, arguments[0], type), print_flags, table);
}

const struct node *name_table_symbolic(struct kernel *kernel, const struct type *type,
				       const struct node *const *arguments, size_t count)
{
	return table_node(kernel, node_cast(kernel, arguments[0], type), print_symbol,
			  table_new(kernel, type, arguments + 1, count - 1));
}
