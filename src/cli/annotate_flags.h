/* The options for how to annotate, for `annotate` and for the browser in `report` and `top`. */
#pragma once

#include "analysis/annotate.h"
#include "cli/options.h"

/* Fits OPT_CALLBACK, with a struct disassembler. */
static inline bool annotate_parse_style(void *disassembler, const char *text, struct error *err)
{
	((struct disassembler *)disassembler)->intel_syntax = streq(text, "intel");
	return streq(text, "intel") || streq(text, "att") ||
	       error_usage(err, "'%s' is neither att nor intel", text);
}

/* Entries of an option table, for a struct annotate_options. */
#define ANNOTATE_OPTIONS(options)                                                               \
	OPT_CALLBACK('M', "disassembler-style", annotate_parse_style, &(options)->disassembler, \
		     "STYLE", "x86 syntax: att (default) or intel"),                            \
		OPT_STRING(0, "objdump", &(options)->disassembler.objdump, "PROGRAM",           \
			   "Disassemble with this objdump or llvm-objdump"),                    \
		OPT_STRING(0, "prefix", &(options)->sources.prefix, "DIR",                      \
			   "Look for sources below DIR"),                                       \
		OPT_NUMBER(0, "prefix-strip", &(options)->sources.prefix_strip, "N",            \
			   "There, leave out the first N folders of their paths"),              \
		OPT_FLAG(0, "trust-source", &(options)->sources.trusts_newer,                   \
			 "Show sources that are newer than the build")
