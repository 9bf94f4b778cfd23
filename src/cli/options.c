#include "cli/options.h"

#include <unistd.h>

#include "base/file.h"

typedef VEC(const struct option *) option_list;

struct parser {
	const struct usage *usage;
	option_list options;
	char **next; /* the first unread word */
	struct error *err;
};

static void flatten(const struct option *table, option_list *list)
{
	for (; table->kind != OPTION_END; table++) {
		if (table->kind == OPTION_GROUP)
			flatten(table->value, list);
		else
			vec_push(list, table);
	}
}

/* Of two options with one letter, the first has it. */
static const struct option *find_letter(const option_list *options, char letter)
{
	vec_each(option, options)
		if ((*option)->letter == letter)
			return *option;
	return NULL;
}

static void describe_options(const struct option *table, const option_list *all, struct buf *out)
{
	enum { HELP_COLUMN = 32 };

	for (; table->kind != OPTION_END; table++) {
		size_t start = out->size;

		if (table->kind == OPTION_GROUP) {
			if (table->help)
				buf_printf(out, "\n%s:\n", table->help);
			describe_options(table->value, all, out);
			continue;
		}
		if (!table->help)
			continue;
		if (table->letter && find_letter(all, table->letter) == table)
			buf_printf(out, "  -%c%s", table->letter, table->name ? ", " : "");
		else
			buf_fill(out, ' ', 6);
		if (table->name)
			buf_printf(out, "--%s", table->name);
		if (table->argument)
			buf_printf(out, " %s", table->argument);
		buf_align_left(out, start, HELP_COLUMN - 2);
		buf_printf(out, "  %s\n", table->help);
	}
}

static bool print_help(const struct usage *usage, const struct option *options, struct error *err)
{
	SCOPED_BUF out = {0};
	SCOPED_STRING_LIST examples = {0};
	SCOPED_VEC option_list all = {0};

	flatten(options, &all);
	buf_printf(&out, "Usage: sonde %s %s\n\n%s\n\nOptions:\n", usage->command, usage->synopsis,
		   usage->description);
	describe_options(options, &all, &out);
	buf_puts(&out, "\nExamples:\n");
	string_list_split(&examples, usage->examples, "\n");
	vec_each(example, &examples)
		buf_printf(&out, "  %s\n", *example);
	*err = (struct error){.kind = ERROR_NONE};
	if (!file_write_all(STDOUT_FILENO, out.data, out.size))
		error_errno(err, "cannot write the help");
	return false;
}

static bool store(const struct option *option, const char *argument, struct error *err)
{
	switch (option->kind) {
	case OPTION_FLAG:
		*(bool *)option->value = true;
		return true;
	case OPTION_BITS:
		*(uint64_t *)option->value |= option->bits;
		return true;
	case OPTION_STRING:
		*(const char **)option->value = argument ? argument : "";
		return true;
	case OPTION_NUMBER:
		return parse_u64(argument, option->value) ||
		       error_usage(err, "'%s' is not a whole number", argument);
	case OPTION_DECIMAL:
		return parse_double(argument, option->value) ||
		       error_usage(err, "'%s' is not a number", argument);
	case OPTION_NUMBER_LIST:
		return parse_number_list(argument, option->value) ||
		       error_usage(err, "'%s' is not a list of numbers such as 0,2-5", argument);
	case OPTION_STRING_LIST:
		string_list_split(option->value, argument, ",");
		return true;
	default:
		return option->callback(option->value, argument, err);
	}
}

/* `attached` is what the option's own word held after its name, or NULL. */
static bool apply(struct parser *parser, const struct option *option, const char *spelling,
		  const char *attached)
{
	const char *argument = attached, *next = *parser->next;

	if (!option->argument && attached)
		return error_usage(parser->err, "%s takes no value", spelling);
	if (option->argument && !attached) {
		bool optional = option->argument[0] == '[';

		if (next && (!optional || (next[0] != '-' && option->argument[1] != '=')))
			argument = *parser->next++;
		else if (!optional)
			return error_usage(parser->err, "%s needs %s", spelling, option->argument);
	}
	return store(option, argument, parser->err) || error_prefix(parser->err, "%s", spelling);
}

static bool refuse(struct parser *parser, const char *spelling)
{
	return error_usage(parser->err, "%s has no option %s; see sonde %s --help",
			   parser->usage->command, spelling, parser->usage->command);
}

static const struct option *find_named(const struct parser *parser, const char *name)
{
	vec_each(option, &parser->options)
		if ((*option)->name && streq((*option)->name, name))
			return *option;
	return NULL;
}

static bool parse_long(struct parser *parser, const char *word)
{
	const char *equals = strchr(word, '=');
	SCOPED_FREE char *spelling = xstrndup(word, strcspn(word, "="));
	const struct option *option = find_named(parser, spelling + 2);

	if (option)
		return apply(parser, option, spelling, equals ? equals + 1 : NULL);
	option = starts_with(spelling, "--no-") ? find_named(parser, spelling + 5) : NULL;
	if (!option || option->kind != OPTION_FLAG || equals)
		return refuse(parser, spelling);
	*(bool *)option->value = false;
	return true;
}

static bool parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		const struct option *found = find_letter(&parser->options, *letters);
		const char spelling[] = {'-', *letters, '\0'};

		if (!found)
			return refuse(parser, spelling);
		if (found->argument)
			return apply(parser, found, spelling, letters[1] ? letters + 1 : NULL);
		if (!apply(parser, found, spelling, NULL))
			return false;
	}
	return true;
}

bool options_parse(const struct usage *usage, const struct option *options, int argc, char **argv,
		   struct operands *operands, struct error *err)
{
	struct parser parser = {.usage = usage, .next = argv + MIN(argc, 1), .err = err};
	bool ok = true, options_ended = false;

	flatten(options, &parser.options);
	*operands = (struct operands){.words = parser.next};
	while (ok && *parser.next) {
		char *word = *parser.next++;

		if (options_ended || word[0] != '-' || !word[1]) {
			operands->words[operands->count++] = word;
			options_ended |= usage->takes_command;
		} else if (streq(word, "--")) {
			options_ended = true;
		} else if (streq(word, "--help") || streq(word, "-h")) {
			ok = print_help(usage, options, err);
		} else {
			ok = word[1] == '-' ? parse_long(&parser, word)
					    : parse_letters(&parser, word + 1);
		}
	}
	operands->words[operands->count] = NULL;
	vec_free(&parser.options);
	return ok;
}

bool option_set_size(void *bytes, const char *text, struct error *err)
{
	return (parse_size(text, bytes) && *(uint64_t *)bytes > 0) ||
	       error_usage(err, "'%s' is not a size such as 64M", text);
}
