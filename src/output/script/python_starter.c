/* `sonde script -g python`. Names come from a recording, so only identifiers get into the code. */
#include <ctype.h>

#include "output/script/python.h"

const char python_starter_preamble[] =
	"# Run with: sonde script -s perf-script.py\n"
	"\n"
	"import os\n"
	"import sys\n"
	"\n"
	"sys.path.append(os.environ['PERF_EXEC_PATH'] + '/scripts/python/Perf-Trace-Util/lib/Perf/Trace')\n"
	"\n"
	"from Core import *\n"
	"from perf_trace_context import *\n"
	"\n"
	"\n"
	"def trace_begin():\n"
	"    print('in trace_begin')\n"
	"\n"
	"\n"
	"def trace_end():\n"
	"    print('in trace_end')\n"
	"\n"
	"\n"
	"def show(event_name, cpu, secs, nsecs, pid, comm, fields):\n"
	"    print(f'{event_name:20} {cpu:5} {secs:5}.{nsecs:09} {pid:8} {comm!r:20}', fields)\n"
	"\n"
	"\n"
	"def process_event(event):\n"
	"    \"\"\"A sample that is no tracepoint.\"\"\"\n"
	"    print(event['ev_name'], event['sample'], event.get('symbol'))\n"
	"\n"
	"\n"
	"def trace_gap(gap):\n"
	"    \"\"\"Something is missing from the recording here.\"\"\"\n"
	"    print('gap', gap)\n"
	"\n"
	"\n"
	"def trace_unhandled(event_name, context, event_fields_dict, perf_sample_dict):\n"
	"    print(event_name, event_fields_dict)\n";

static void put_identifier(struct buf *out, const char *name)
{
	if (isdigit((unsigned char)*name) || !*name)
		buf_putc(out, '_');
	for (; *name; name++)
		buf_putc(out, isalnum((unsigned char)*name) ? *name : '_');
}

static void put_parameter(struct buf *out, const char *name)
{
	static const char *const taken[] = {
		"False",      "None",    "True",    "and",      "as",       "assert", "async",
		"await",      "break",   "class",   "continue", "def",      "del",    "elif",
		"else",       "except",  "finally", "for",      "from",     "global", "if",
		"import",     "in",      "is",      "lambda",   "nonlocal", "not",    "or",
		"pass",       "raise",   "return",  "try",      "while",    "with",   "yield",
		"event_name", "context", "show",
	};

	put_identifier(out, name);
	if (FIND_WORD(name, taken) >= 0)
		buf_putc(out, '_');
}

void python_starter_put_handler(struct buf *out, const struct trace_format *format)
{
	const struct trace_field *end = format->fields + format->field_count;

	buf_puts(out, "\n\ndef ");
	put_identifier(out, format->system);
	buf_puts(out, "__");
	put_identifier(out, format->name);
	buf_puts(
		out,
		"(\n        event_name, context, common_cpu, common_secs, common_nsecs, common_pid, common_comm,\n        common_callchain, ");
	for (const struct trace_field *field = format->fields; field < end; field++) {
		if (field->is_common)
			continue;
		put_parameter(out, field->name);
		buf_puts(out, ", ");
	}
	buf_puts(
		out,
		"perf_sample_dict):\n    show(event_name, common_cpu, common_secs, common_nsecs, common_pid, common_comm, {\n");
	for (const struct trace_field *field = format->fields; field < end; field++) {
		if (field->is_common)
			continue;
		buf_puts(out, "        '");
		put_identifier(out, field->name);
		buf_puts(out, "': ");
		put_parameter(out, field->name);
		buf_puts(out, ",\n");
	}
	buf_puts(out, "    })\n");
}
