#include "tracefmt/helpers.h"

#include "tracefmt/access.h"
#include "tracefmt/integer_names.h"
#include "tracefmt/template.h"

enum {
	WORD = 0, /* as a size */
	ANY = -1, /* as a number of arguments */
};

struct call {
	struct kernel *kernel;
	const struct helper *helper;
	const struct node *const *arguments;
	size_t count;
};

struct helper {
	const char *names;
	int fewest, most; /* arguments */
	const struct node *(*compile)(const struct call *call);
	unsigned size; /* of the number that it works on */
	union {
		call_fn *call;
		text_fn *text;
		uint64_t (*of_number)(uint64_t number, unsigned bits);
	};
};

static const struct type *string_type(struct kernel *kernel)
{
	return type_pointer(kernel, type_char(kernel));
}

static const struct type *number_type(const struct call *call)
{
	return call->helper->size == WORD ? type_ulong(call->kernel)
					  : type_integer(call->helper->size, false);
}

static struct node *call_node(const struct call *call, const struct type *type, call_fn *function)
{
	struct node *node = node_new(call->kernel, NODE_CALL, type, call->arguments, call->count);

	node->call = function;
	return node;
}

static struct value locate(struct run *run, const struct node *node)
{
	const struct trace_field *field = node->data;
	uint64_t location;

	if (!evaluate_number(run, node->operands[0], &location))
		return value_unknown();

	uint64_t start = location & 0xffff, size = location >> 16 & 0xffff;

	if (field && field->is_relative)
		start += (uint64_t)field->offset + field->size;
	if (start + size > run->record.size)
		return value_unknown();
	return value_object(VALUE_IN_RECORD, start,
			    field && field->size == 2 ? run->record.size : start + size);
}

const struct node *helper_locate(struct kernel *kernel, const struct node *location,
				 const struct trace_field *field)
{
	struct node *node = NODE_OF(kernel, NODE_CALL, type_pointer(kernel, &type_void), location);

	node->call = locate;
	node->data = field ? arena_copy(&kernel->arena, field, sizeof(*field)) : NULL;
	return node;
}

static const struct node *compile_first(const struct call *call)
{
	return call->arguments[0];
}

static const struct node *compile_string(const struct call *call)
{
	return node_cast(call->kernel, call->arguments[0], string_type(call->kernel));
}

static struct value object_size(struct run *run, const struct node *node)
{
	struct bytes bytes;

	return run_memory(run, evaluate(run, node->operands[0]), &bytes) ? value_number(bytes.size)
									 : value_unknown();
}

static struct value string_length(struct run *run, const struct node *node)
{
	struct bytes text;

	return run_string(run, evaluate(run, node->operands[0]), &text) ? value_number(text.size)
									: value_unknown();
}

/* `sonde record` stores HZ. The kernel rounds up where it divides unevenly. */
static struct value jiffies_in(struct run *run, const struct node *node, uint64_t units_per_second)
{
	uint64_t jiffies, hertz;

	if (!evaluate_number(run, node->operands[0], &jiffies))
		return value_unknown();
	if (!jiffies)
		return value_number(0);
	if (!kernel_variable(run->kernel, "HZ", &hertz) || !hertz || units_per_second % hertz)
		return value_unknown();
	return value_number((uint32_t)(jiffies * (units_per_second / hertz)));
}

static struct value jiffies_in_ms(struct run *run, const struct node *node)
{
	return jiffies_in(run, node, 1000);
}

static struct value jiffies_in_us(struct run *run, const struct node *node)
{
	return jiffies_in(run, node, 1000000);
}

static const struct node *compile_call(const struct call *call)
{
	return call_node(call, number_type(call), call->helper->call);
}

static const struct node *compile_text(const struct call *call)
{
	struct node *node = node_new(call->kernel, NODE_TEXT, string_type(call->kernel),
				     call->arguments, call->count);

	node->text = call->helper->text;
	return node;
}

static const struct node *compile_flags(const struct call *call)
{
	return name_table_flags(call->kernel, number_type(call), call->arguments, call->count);
}

static const struct node *compile_symbolic(const struct call *call)
{
	return name_table_symbolic(call->kernel, number_type(call), call->arguments, call->count);
}

static struct value scratch_end(struct run *run, const struct node *node)
{
	(void)node;
	return value_object(VALUE_IN_SCRATCH, run->scratch.size, OPEN_END);
}

static const struct node *compile_scratch_end(const struct call *call)
{
	return call_node(call, string_type(call->kernel), scratch_end);
}

static struct value scratch_print(struct run *run, const struct node *node)
{
	SCOPED_BUF text = {0};

	template_print(run, node->data, &text);
	return run_add_scratch(run, buf_bytes(&text)) ? value_number(0) : value_unknown();
}

static const struct node *scratch_node(const struct call *call, struct bytes format, size_t first)
{
	struct node *node = call_node(call, &type_void, scratch_print);

	node->data = template_compile(call->kernel, format, call->arguments + first,
				      call->count - first);
	return node;
}

static const struct node *compile_printf(const struct call *call)
{
	struct bytes format;

	return node_literal(call->kernel, call->arguments[1], &format)
		       ? scratch_node(call, format, 2)
		       : NULL;
}

static const struct node *compile_puts(const struct call *call)
{
	return scratch_node(call, bytes_of_string("%s"), 1);
}

static const struct node *compile_putc(const struct call *call)
{
	return scratch_node(call, bytes_of_string("%c"), 1);
}

static const struct node *compile_expect(const struct call *call)
{
	struct kernel *kernel = call->kernel;

	return node_cast(kernel, call->arguments[0], type_integer(kernel->target.word_size, true));
}

/* The kernel's macros give the same value either way; they only choose the faster code. */
static const struct node *compile_constant_p(const struct call *call)
{
	return node_number(call->kernel, type_int(), node_is_number(call->arguments[0]));
}

static const struct node *compile_choose(const struct call *call)
{
	const struct node *const *arguments = call->arguments;

	return node_is_number(arguments[0]) ? arguments[arguments[0]->value.bits ? 1 : 2] : NULL;
}

static const struct node *split_seconds(const struct call *call, enum node_kind kind)
{
	const struct node *second = node_number(call->kernel, type_integer(8, false), NS_PER_SEC);

	return node_cast(call->kernel, node_binary(call->kernel, kind, call->arguments[0], second),
			 number_type(call));
}

static const struct node *compile_seconds(const struct call *call)
{
	return split_seconds(call, NODE_DIVIDE);
}

static const struct node *compile_nanoseconds(const struct call *call)
{
	return split_seconds(call, NODE_REMAINDER);
}

static uint64_t swap_bytes(uint64_t number, unsigned bits)
{
	return __builtin_bswap64(number) >> (64 - bits);
}

static uint64_t last_set(uint64_t number, unsigned bits)
{
	(void)bits;
	return number ? 64 - (uint64_t)__builtin_clzll(number) : 0;
}

static uint64_t first_set(uint64_t number, unsigned bits)
{
	return last_set(number & -number, bits);
}

static uint64_t leading_zeroes(uint64_t number, unsigned bits)
{
	return bits - last_set(number, bits);
}

static uint64_t trailing_zeroes(uint64_t number, unsigned bits)
{
	return number ? first_set(number, bits) - 1 : bits;
}

static uint64_t log2_floor(uint64_t number, unsigned bits)
{
	return last_set(number, bits) - 1;
}

static uint64_t log2_ceiling(uint64_t number, unsigned bits)
{
	return number > 1 ? last_set(number - 1, bits) : 0;
}

static struct value apply_to_number(struct run *run, const struct node *node)
{
	const struct helper *helper = node->data;
	const struct node *operand = node->operands[0];
	uint64_t number;

	if (!evaluate_number(run, operand, &number))
		return value_unknown();
	number = helper->of_number(number, 8 * operand->type->size);
	return value_number(wrap_bits(number, node->width, node->is_signed));
}

static const struct node *apply(const struct call *call, const struct node *operand)
{
	struct kernel *kernel = call->kernel;
	const struct type *type = number_type(call);
	struct node *node = NODE_OF(kernel, NODE_CALL,
				    call->helper->of_number == swap_bytes ? type : type_int(),
				    node_cast(kernel, operand, type));

	node->call = apply_to_number;
	node->data = arena_copy(&kernel->arena, call->helper, sizeof(*call->helper));
	return node_fold(kernel, node);
}

static const struct node *compile_bits(const struct call *call)
{
	return apply(call, call->arguments[0]);
}

static const struct node *load_in_order(const struct call *call, bool big_endian)
{
	struct kernel *kernel = call->kernel;
	const struct node *number =
		access_pointee(kernel, node_cast(kernel, call->arguments[0],
						 type_pointer(kernel, number_type(call))));

	return big_endian == kernel->target.big_endian ? number : apply(call, number);
}

static const struct node *compile_load_le(const struct call *call)
{
	return load_in_order(call, false);
}

static const struct node *compile_load_be(const struct call *call)
{
	return load_in_order(call, true);
}

/* clang-format off */
static const struct helper helpers[] = {
	{"__print_flags", 2, ANY, compile_flags, WORD, {0}},
	{"__print_flags_u64", 2, ANY, compile_flags, 8, {0}},
	{"__print_symbolic", 1, ANY, compile_symbolic, WORD, {0}},
	{"__print_symbolic_u64", 1, ANY, compile_symbolic, 8, {0}},
	{"__get_str __get_rel_str", 1, 1, compile_string, 0, {0}},
	{"__get_dynamic_array __get_rel_dynamic_array", 1, 1, compile_first, 0, {0}},
	{"__get_sockaddr __get_rel_sockaddr", 1, 1, compile_first, 0, {0}},
	{"__get_dynamic_array_len __get_rel_dynamic_array_len", 1, 1, compile_call, 4, {object_size}},
	{"__get_bitmask __get_rel_bitmask", 1, 1, compile_text, 0, {.text = array_text_bitmask}},
	{"__get_cpumask __get_rel_cpumask", 1, 1, compile_text, 0, {.text = array_text_bitmask}},
	{PROBED_STRING_HELPER, 1, 1, compile_text, 0, {.text = array_text_probed_string}},
	{"__print_hex", 2, 2, compile_text, 0, {.text = array_text_hex}},
	{"__print_hex_str", 2, 2, compile_text, 0, {.text = array_text_hex_string}},
	{"__print_hex_dump", 7, 7, compile_text, 0, {.text = array_text_hex_dump}},
	{"__print_array", 3, 3, compile_text, 0, {.text = array_text_numbers}},
	{"__print_dynamic_array", 2, 2, compile_text, 0, {.text = array_text_all_numbers}},
	{"__trace_print_untrusted_str", 3, 3, compile_text, 0, {.text = array_text_plain_string}},
	{"__print_ns_to_secs", 1, 1, compile_seconds, 8, {0}},
	{"__print_ns_without_secs", 1, 1, compile_nanoseconds, 4, {0}},
	{"trace_seq_buffer_ptr", 1, 1, compile_scratch_end, 0, {0}},
	{"trace_seq_printf", 2, ANY, compile_printf, 0, {0}},
	{"trace_seq_puts", 2, 2, compile_puts, 0, {0}},
	{"trace_seq_putc", 2, 2, compile_putc, 0, {0}},
	{"jiffies_to_msecs", 1, 1, compile_call, 4, {jiffies_in_ms}},
	{"jiffies_to_usecs", 1, 1, compile_call, 4, {jiffies_in_us}},
	{"strlen __builtin_strlen", 1, 1, compile_call, WORD, {string_length}},
	{"__builtin_expect", 2, 2, compile_expect, 0, {0}},
	{"__builtin_constant_p", 1, 1, compile_constant_p, 0, {0}},
	{"__builtin_choose_expr", 3, 3, compile_choose, 0, {0}},
	{"__builtin_bswap16 __fswab16", 1, 1, compile_bits, 2, {.of_number = swap_bytes}},
	{"__builtin_bswap32 __fswab32", 1, 1, compile_bits, 4, {.of_number = swap_bytes}},
	{"__builtin_bswap64 __fswab64", 1, 1, compile_bits, 8, {.of_number = swap_bytes}},
	{"__builtin_clz", 1, 1, compile_bits, 4, {.of_number = leading_zeroes}},
	{"__builtin_clzl", 1, 1, compile_bits, WORD, {.of_number = leading_zeroes}},
	{"__builtin_clzll", 1, 1, compile_bits, 8, {.of_number = leading_zeroes}},
	{"__builtin_ctz", 1, 1, compile_bits, 4, {.of_number = trailing_zeroes}},
	{"__builtin_ctzl", 1, 1, compile_bits, WORD, {.of_number = trailing_zeroes}},
	{"__builtin_ctzll", 1, 1, compile_bits, 8, {.of_number = trailing_zeroes}},
	{"__builtin_ffs ffs", 1, 1, compile_bits, 4, {.of_number = first_set}},
	{"__builtin_ffsll", 1, 1, compile_bits, 8, {.of_number = first_set}},
	{"fls", 1, 1, compile_bits, 4, {.of_number = last_set}},
	{"fls64", 1, 1, compile_bits, 8, {.of_number = last_set}},
	{"__ilog2_u32", 1, 1, compile_bits, 4, {.of_number = log2_floor}},
	{"__ilog2_u64", 1, 1, compile_bits, 8, {.of_number = log2_floor}},
	{"__order_base_2", 1, 1, compile_bits, WORD, {.of_number = log2_ceiling}},
	{"__le16_to_cpup get_unaligned_le16", 1, 1, compile_load_le, 2, {.of_number = swap_bytes}},
	{"__le32_to_cpup get_unaligned_le32", 1, 1, compile_load_le, 4, {.of_number = swap_bytes}},
	{"__le64_to_cpup get_unaligned_le64", 1, 1, compile_load_le, 8, {.of_number = swap_bytes}},
	{"__be16_to_cpup get_unaligned_be16", 1, 1, compile_load_be, 2, {.of_number = swap_bytes}},
	{"__be32_to_cpup get_unaligned_be32", 1, 1, compile_load_be, 4, {.of_number = swap_bytes}},
	{"__be64_to_cpup get_unaligned_be64", 1, 1, compile_load_be, 8, {.of_number = swap_bytes}},
};
/* clang-format on */

bool helper_takes_field(const char *name)
{
	return starts_with(name, "__get_") || streq(name, "__print_dynamic_array");
}

const struct node *helper_call(struct kernel *kernel, const char *name,
			       const struct node *const *arguments, size_t count)
{
	const struct helper *helper = helpers, *end = helpers + COUNT_OF(helpers);
	const struct node *node = NULL;

	while (helper < end && !is_one_of(bytes_of_string(name), helper->names))
		helper++;
	if (helper < end && count >= (size_t)helper->fewest && count <= (size_t)helper->most)
		node = helper->compile(&(struct call){kernel, helper, arguments, count});
	return node ? node : node_new(kernel, NODE_OPAQUE, &type_unknown, arguments, count);
}
