#include "perfdata/stand_in_formats.h"

#include <inttypes.h>

#include "event/tracing_data.h"
#include "perfdata/encode.h"

enum { USUAL_PAGE_SIZE = 4096 };

static void put_sized(struct encoder to, const struct buf *text)
{
	encode_u64(to, text->size);
	buf_put_bytes(to.out, buf_bytes(text));
}

/* Readers take the kernel's word size from it. */
static void put_page_header(struct encoder to, unsigned word_size)
{
	SCOPED_BUF text = {0};

	buf_printf(&text,
		   "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
		   "\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
		   "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
		   "\tfield: char data;\toffset:%u;\tsize:%u;\tsigned:0;\n",
		   word_size, 8 + word_size, USUAL_PAGE_SIZE - 8 - word_size);
	encode_string(to, "header_page");
	put_sized(to, &text);
}

static void put_format(struct encoder to, const struct event_desc *desc)
{
	SCOPED_BUF text = {0};

	buf_printf(&text, "name: id_%" PRIu64 "\nID: %" PRIu64 "\n", desc->config, desc->config);
	buf_puts(&text,
		 "format:\n"
		 "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		 "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		 "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
		 "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\n"
		 "print fmt: \"[the format was not recorded]\"\n");
	put_sized(to, &text);
}

void stand_in_formats_put(struct buf *out, const struct recording *recording)
{
	struct encoder to = {out, recording->big_endian};
	uint32_t count = 0;

	vec_each(desc, &recording->events)
		count += (*desc)->class == EVENT_CLASS_TRACEPOINT;
	if (!count)
		return;
	buf_puts(out, TRACING_DATA_MAGIC);
	encode_string(to, "0.5");
	buf_putc(out, recording->big_endian);
	buf_putc(out, (char)recording->word_size);
	encode_u32(to, USUAL_PAGE_SIZE);
	put_page_header(to, recording->word_size);
	encode_string(to, "header_event");
	encode_u64(to, 0);
	encode_u32(to, 0); /* ftrace's own events */
	encode_u32(to, 1); /* systems */
	encode_string(to, "unknown");
	encode_u32(to, count);
	vec_each(desc, &recording->events)
		if ((*desc)->class == EVENT_CLASS_TRACEPOINT)
			put_format(to, *desc);
	encode_u32(to, 0); /* kallsyms */
	encode_u32(to, 0); /* printk formats */
}
