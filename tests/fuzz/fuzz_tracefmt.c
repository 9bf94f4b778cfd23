/* The input is a format's text, then after a NUL a record, then after "BTF:" the kernel's types. */
#include "tracefmt/tracefmt.h"

/* Cuts `rest` at `marker`, and returns what came before. */
static struct bytes take_until(struct bytes *rest, struct bytes marker)
{
	const uint8_t *found = memmem(rest->data, rest->size, marker.data, marker.size);
	struct bytes head = bytes_of(rest->data, found ? (size_t)(found - rest->data) : rest->size);
	size_t taken = head.size + (found ? marker.size : 0);

	*rest = bytes_of(rest->data + taken, rest->size - taken);
	return head;
}

static void print(struct trace_catalog *catalog, const struct trace_format *format,
		  struct bytes record)
{
	SCOPED_BUF out = {0};

	trace_catalog_learn(catalog, format, record);
	trace_format_print(catalog, format, record, &out);
	trace_format_print_raw(format, record, &out);
	for (size_t i = 0; i < MIN(format->field_count, 8); i++)
		trace_format_print_field(catalog, format, &format->fields[i], record, &out);
	trace_catalog_extract_btf(catalog, &out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes rest = bytes_of(data, size), text = take_until(&rest, bytes_of("", 1));
	struct bytes record = take_until(&rest, bytes_of_string("BTF:"));
	struct trace_catalog *catalog = trace_catalog_new(&(struct trace_target){
		.big_endian = size & 1,
		.word_size = size & 2 ? 4 : 8,
		.printk_formats = text,
		.kernel_variables = text,
		.btf = rest,
	});
	struct error err;
	const struct trace_format *format = trace_catalog_add(catalog, "ftrace", text, &err);

	if (format) {
		print(catalog, format, record);
		print(catalog, format, text);
	}
	trace_catalog_free(catalog);
	return 0;
}
