#include "output/script/script_fields.h"

#include <linux/perf_event.h>

#include "base/parse.h"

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

bool script_fields_parse(void *fields, const char *text, struct error *err)
{
	static const char *const prefixes[SCOPE_COUNT] = {"hw:", "sw:", "trace:"};
	struct field_choice *choices = ((struct script_fields *)fields)->by_scope;

	((struct script_fields *)fields)->changed = true;
	for (size_t scope = 0; scope < SCOPE_COUNT; scope++)
		if (starts_with(text, prefixes[scope]))
			return parse_choice(&choices[scope], text + strlen(prefixes[scope]), err);
	for (size_t scope = 0; scope < SCOPE_COUNT; scope++)
		if (!parse_choice(&choices[scope], text, err))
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
