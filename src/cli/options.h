/* Table-driven options that take perf's spellings. A flag in no table is refused by name. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/parse.h"

enum option_kind {
	OPTION_END,
	OPTION_FLAG,        /* bool; --no-NAME clears it */
	OPTION_BITS,        /* uint64_t, which gets `bits` */
	OPTION_STRING,      /* const char * */
	OPTION_NUMBER,      /* uint64_t */
	OPTION_DECIMAL,     /* double */
	OPTION_NUMBER_LIST, /* number_list, from "0,2-5"; the command frees it */
	OPTION_STRING_LIST, /* string_list, split at commas; the command frees it */
	OPTION_CALLBACK,    /* `value` is the callback's first argument */
	OPTION_GROUP,       /* `value` is another table, and `help` its heading */
};

/* `argument` is NULL for an option that has none. */
typedef bool option_fn(void *value, const char *argument, struct error *err);

/* Stores a size above 0, such as 64M, in a uint64_t. */
option_fn option_set_size;

struct option {
	enum option_kind kind;
	char letter;      /* or 0 */
	const char *name; /* or NULL */
	void *value;
	const char *argument; /* in the help; "[X]" is optional, "[=X]" never the next word */
	const char *help;     /* NULL hides an alias */
	option_fn *callback;
	uint64_t bits;
};

#define OPT(kind_, ...) ((struct option){.kind = (kind_), __VA_ARGS__})
#define TYPED(type, pointer) _Generic((pointer), type * : (pointer))

#define OPT_FLAG(letter, name, value, help) \
	OPT(OPTION_FLAG, letter, name, TYPED(bool, value), NULL, help)
#define OPT_STRING(letter, name, value, argument, help) \
	OPT(OPTION_STRING, letter, name, TYPED(const char *, value), argument, help)
#define OPT_NUMBER(letter, name, value, argument, help) \
	OPT(OPTION_NUMBER, letter, name, TYPED(uint64_t, value), argument, help)
#define OPT_DECIMAL(letter, name, value, argument, help) \
	OPT(OPTION_DECIMAL, letter, name, TYPED(double, value), argument, help)
#define OPT_NUMBER_LIST(letter, name, value, argument, help) \
	OPT(OPTION_NUMBER_LIST, letter, name, TYPED(number_list, value), argument, help)
#define OPT_STRING_LIST(letter, name, value, argument, help) \
	OPT(OPTION_STRING_LIST, letter, name, TYPED(string_list, value), argument, help)
#define OPT_CALLBACK(letter, name, callback, value, argument, help) \
	OPT(OPTION_CALLBACK, letter, name, value, argument, help, callback)
#define OPT_BITS(letter, name, value, bits, help) \
	OPT(OPTION_BITS, letter, name, TYPED(uint64_t, value), NULL, help, NULL, bits)
#define OPT_FORMAT(format)                                              \
	OPT_CALLBACK(0, "format", table_format_parse, format, "FORMAT", \
		     "text (default), csv, tsv or jsonl")
#define OPT_GROUP(table, heading) OPT(OPTION_GROUP, 0, NULL, (void *)(table), NULL, heading)
#define OPT_END OPT(OPTION_END, 0)

struct usage {
	const char *command;     /* "record", or "reclaim report" */
	const char *synopsis;    /* what follows the command's name */
	const char *description; /* a paragraph, wrapped by hand */
	const char *examples;    /* one command a line */
	bool takes_command;      /* the first word that is no option ends the options */
};

/* The words that are no options. They point into argv, and a NULL follows the last. */
struct operands {
	char **words;
	size_t count;
};

/*
 * Parses argv[1..], which it reorders. With -h or --help it prints the help and returns false with
 * ERROR_NONE, so `return cli_fail(&err)` is right either way.
 */
bool options_parse(const struct usage *usage, const struct option *options, int argc, char **argv,
		   struct operands *operands, struct error *err);
