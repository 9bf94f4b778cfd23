/*
 * cpython_facts layout FILE prints each offset that sonde has for it, and the parts of its eval
 * loop. cpython_facts lines MINOR reads "FIRST_LINE CODE_UNITS TABLE_SIZE\n" and a table, again and
 * again, and prints the line of each code unit.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "language/cpython/build.h"
#include "language/cpython/decode.h"
#include "language/cpython/eval_loop.h"

static int print_layout(const char *path)
{
	SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	struct elf_file *file = elf_file_from_fd(fd, path);
	struct cpython_eval_loop loop = {0};
	struct cpython_build build;
	struct error err = {.message = "cannot be read"};
	uint16_t fields[sizeof(build.layout) / sizeof(uint16_t)];
	bool is_known = file && cpython_identify(file, &build, &err) &&
			cpython_eval_loop_find(&loop, file, &build.layout);

	if (is_known) {
		memcpy(fields, &build.layout, sizeof(fields));
		for (size_t i = 0; i < COUNT_OF(fields); i++)
			printf("%u ", fields[i]);
		vec_each(part, &loop.parts)
			printf("\n%" PRIu64 " %" PRIu64, part->start, part->end);
	} else {
		fputs(err.message, stderr);
	}
	cpython_eval_loop_free(&loop);
	elf_file_close(file);
	return !is_known;
}

static int print_lines(unsigned minor)
{
	SCOPED_BUF table = {0};
	char head[64], *rest;

	while (fgets(head, sizeof(head), stdin)) {
		struct cpython_lines lines = {minor,
					      .first_line = (int32_t)strtol(head, &rest, 10)};
		int32_t units = (int32_t)strtol(rest, &rest, 10);
		size_t size = strtoul(rest, NULL, 10);

		table.size = 0;
		table.size = fread(buf_reserve(&table, size), 1, size, stdin);
		lines.table = buf_bytes(&table);
		for (int32_t unit = 0; unit < units; unit++)
			printf("%u ", cpython_line_of(&lines, minor == 10 ? unit : 2 * unit));
		putchar('\n');
	}
	return 0;
}

int main(int count, char **arguments)
{
	if (count != 3)
		return 2;
	return streq(arguments[1], "layout")
		       ? print_layout(arguments[2])
		       : print_lines((unsigned)strtoul(arguments[2], NULL, 10));
}
