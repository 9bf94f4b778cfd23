/* Says what a file is that someone took for a recording. */
#include <regex.h>

#include "perfdata/state.h"

enum { LOOK_SIZE = 8192 };

#define NAME_THE_RECORDING "; give sonde the recording that it was made from"

static const struct {
	const char *magic, *what;
} binary_kinds[] = {
	{"\177ELF",
	 "a program or library, not a recording; to profile a program, run `sonde record` on it"},
	{"DTiJ",
	 "a jitdump file, which holds only names; give sonde the perf.data that goes with it"},
	{"JiTD",
	 "a jitdump file, which holds only names; give sonde the perf.data that goes with it"},
	{"SIMPLEPERF", "the output of `simpleperf report-sample`" NAME_THE_RECORDING},
	{"PK\3\4", "a zip archive; unpack it first"},
	{"BZh", "compressed with bzip2; unpack it first (gzip, xz and zstd open directly)"},
};

/* The first pattern that some line matches decides. */
static const struct {
	const char *pattern, *what;
} text_kinds[] = {
	{"^(# tracer: |cpus=[0-9]+$)",
	 "the text of ftrace or `trace-cmd report`" NAME_THE_RECORDING},
	{"^# (Overhead|Children|Total Lost Samples)",
	 "the text of `perf report`" NAME_THE_RECORDING},
	{"^# captured on|[0-9] +(\\[[0-9]+\\] +)?[0-9]+\\.[0-9]{6,9}: |^\t *[0-9a-f]+ .*\\)$",
	 "the text of `perf script`, not a perf.data" NAME_THE_RECORDING},
	{"^[^ ]+;.* [0-9]+$", "a list of folded stacks" NAME_THE_RECORDING},
};

static bool has_line_like(const char *text, const char *pattern)
{
	regex_t regex;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
		return false;
	bool found = regexec(&regex, text, 0, NULL, 0) == 0;

	regfree(&regex);
	return found;
}

static const char *identify(struct bytes head)
{
	enum { TAR_MAGIC_AT = 257 };
	SCOPED_FREE char *text = xstrndup((const char *)head.data, head.size);

	for (size_t i = 0; i < COUNT_OF(binary_kinds); i++)
		if (starts_with(text, binary_kinds[i].magic))
			return binary_kinds[i].what;
	if (head.size > TAR_MAGIC_AT + 5 && memcmp(head.data + TAR_MAGIC_AT, "ustar", 5) == 0)
		return "a tar archive; unpack it first";
	if (strlen(text) < head.size)
		return "neither a perf.data nor a trace.dat; make one with `sonde record`";
	for (size_t i = 0; i < COUNT_OF(text_kinds); i++)
		if (has_line_like(text, text_kinds[i].pattern))
			return text_kinds[i].what;
	return "text, neither a perf.data nor a trace.dat; make one with `sonde record`";
}

bool foreign_explain(struct input *input, struct error *err)
{
	struct bytes head = input_peek(input, LOOK_SIZE);

	if (input->damage && head.size < LOOK_SIZE)
		return error_set(err, "%s: %s, and no recording starts in it", input->path,
				 input->damage);
	if (!head.size)
		return error_set(err, "%s is empty; make a recording with `sonde record`",
				 input->path);
	return error_set(err, "%s is %s", input->path, identify(head));
}
