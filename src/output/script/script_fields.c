#include "output/script/script_fields.h"

#include <linux/perf_event.h>

#include "base/parse.h"
#include "event/sample.h"

/* In the order of the bits. */
static const char *const names[] = {
	"comm",           "pid",     "tid",        "cpu",        "time",
	"period",         "event",   "trace",      "ip",         "sym",
	"symoff",         "dso",     "dsoff",      "srcline",    "addr",
	"data_src",       "weight",  "ins_lat",    "phys_addr",  "data_page_size",
	"code_page_size", "brstack", "brstacksym", "brstackoff", "uregs",
	"iregs",          "misc",    "cgroup",     "host",       "flags",
	"callindent",
};

static bool find_field(const char *name, uint32_t *field, struct error *err)
{
	SCOPED_BUF known = {0};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		*field = UINT32_C(1) << i;
		if (streq(name, names[i]))
			return true;
		buf_printf(&known, "%s%s", i ? ", " : "", names[i]);
	}
	return error_usage(err, "sonde has no field '%s'; it has %s", name, buf_string(&known));
}

static bool parse_choice(struct field_choice *choice, const char *text, struct error *err)
{
	SCOPED_STRING_LIST words = {0};

	string_list_split(&words, text, ",");
	if (*text != '+' && *text != '-')
		*choice = (struct field_choice){.replaces = true};
	vec_each(word, &words) {
		char sign = **word;
		uint32_t field;

		if (!find_field(*word + (sign == '+' || sign == '-'), &field, err))
			return false;
		choice->added = sign == '-' ? choice->added & ~field : choice->added | field;
		choice->removed = sign == '-' ? choice->removed | field : choice->removed & ~field;
	}
	return true;
}

bool script_fields_parse(void *value, const char *text, struct error *err)
{
	static const char *const prefixes[SCOPE_COUNT] = {"hw:", "sw:", "trace:"};
	struct script_fields *fields = value;

	fields->changed = true;
	for (size_t scope = 0; scope < SCOPE_COUNT; scope++)
		if (starts_with(text, prefixes[scope])) {
			fields->differ_by_scope = true;
			return parse_choice(&fields->by_scope[scope],
					    text + strlen(prefixes[scope]), err);
		}
	for (size_t scope = 0; scope < SCOPE_COUNT; scope++)
		if (!parse_choice(&fields->by_scope[scope], text, err))
			return false;
	return true;
}

bool script_fields_ask_for(const struct script_fields *fields, uint32_t wanted)
{
	for (size_t scope = 0; scope < SCOPE_COUNT; scope++)
		if (fields->by_scope[scope].added & wanted)
			return true;
	return false;
}

uint32_t script_fields_apply(const struct script_fields *fields, const struct event_desc *desc,
			     uint32_t defaults)
{
	enum field_scope scope = SCOPE_HARDWARE;

	if (desc && desc->class == EVENT_CLASS_TRACEPOINT)
		scope = SCOPE_TRACEPOINT;
	else if (desc && desc->type == PERF_TYPE_SOFTWARE)
		scope = SCOPE_SOFTWARE;
	const struct field_choice *choice = &fields->by_scope[scope];

	return ((choice->replaces ? 0 : defaults) | choice->added) & ~choice->removed;
}

const char *script_field_name(enum script_field field)
{
	return names[__builtin_ctz(field)];
}

uint32_t script_fields_lacking(const struct event_desc *desc)
{
	static const struct {
		uint32_t fields, sources;
	} needs[] = {
		{FIELD_ADDR, SAMPLE_ADDR | SAMPLE_FLOW},
		{FIELD_DATA_SRC, SAMPLE_DATA_SOURCE},
		{FIELD_WEIGHT | FIELD_INS_LAT, SAMPLE_WEIGHT},
		{FIELD_PHYS_ADDR, SAMPLE_PHYS_ADDR},
		{FIELD_DATA_PAGE_SIZE, SAMPLE_DATA_PAGE_SIZE},
		{FIELD_CODE_PAGE_SIZE, SAMPLE_CODE_PAGE_SIZE},
		{FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF, SAMPLE_BRANCHES},
		{FIELD_UREGS, SAMPLE_USER_REGS},
		{FIELD_IREGS, SAMPLE_INTR_REGS},
		{FIELD_CGROUP, SAMPLE_CGROUP},
	};
	uint32_t lacking = (desc->has_cpu ? 0 : FIELD_CPU) |
			   (desc->has_time || desc->has_ticks ? 0 : FIELD_TIME);

	for (size_t i = 0; i < COUNT_OF(needs); i++)
		if (!(desc->sample_fields & needs[i].sources))
			lacking |= needs[i].fields;
	return lacking;
}

bool script_fields_fit_rows(const struct script_fields *fields, bool has_columns, struct error *err)
{
	uint32_t unfit = FIELD_SYMOFF | FIELD_DSOFF | FIELD_INS_LAT | FIELD_DATA_PAGE_SIZE |
			 FIELD_CODE_PAGE_SIZE | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF | FIELD_UREGS |
			 FIELD_IREGS | FIELD_MISC | FIELD_CALLINDENT;

	if (has_columns && fields->differ_by_scope)
		return error_usage(err, "-F: all rows of a table have the same columns, so leave "
					"out hw:, sw: and trace:");
	if (has_columns)
		unfit |= FIELD_DATA_SRC | FIELD_PHYS_ADDR | FIELD_BRSTACK | FIELD_CGROUP;
	for (uint32_t field = 1; field; field <<= 1)
		if (script_fields_ask_for(fields, field & unfit))
			return error_usage(err, "-F: this --format has no field %s",
					   script_field_name(field));
	return true;
}
