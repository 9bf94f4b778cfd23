#include "record/events/event_terms.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>

#include "base/buf.h"
#include "base/nearest.h"
#include "record/events/aux_pmu.h"
#include "record/events/event_names.h"

enum { MAX_STACK_BYTES = 65528 }; /* the kernel's limit */

static bool parse_stack_bytes(const char *text, uint32_t *stack_bytes, struct error *err)
{
	uint64_t bytes;

	if (!parse_size(text, &bytes) || bytes == 0 || bytes > MAX_STACK_BYTES)
		return error_usage(err, "the stack copy must be 1 to %d bytes, not '%s'",
				   MAX_STACK_BYTES, text);
	*stack_bytes = (uint32_t)ALIGN_UP(bytes, 8);
	return true;
}

bool call_graph_parse(const char *text, struct call_graph *graph, struct error *err)
{
	static const char *const modes[] = {
		[CALL_GRAPH_NONE] = "none", "auto", "fp", "dwarf", "lbr"};
	const char *comma = strchr(text, ',');
	SCOPED_FREE char *name = xstrndup(text, strcspn(text, ","));
	int mode = streq(name, "no") ? CALL_GRAPH_NONE : FIND_WORD(name, modes);

	if (mode < 0)
		return error_usage(err, "'%s' is none of auto, fp, dwarf[,BYTES], lbr and none",
				   text);
	graph->mode = mode;
	if (comma && mode != CALL_GRAPH_AUTO && mode != CALL_GRAPH_DWARF)
		return error_usage(err, "'%s' takes no size", name);
	return !comma || parse_stack_bytes(comma + 1, &graph->stack_bytes, err);
}

static bool refuse_term(const struct pmu *pmu, const char *name, struct error *err)
{
	SCOPED_STRING_LIST known = {0};
	SCOPED_BUF formats = {0};

	string_list_split(&known, "name period freq call-graph stack-size max-stack", " ");
	if (pmu) {
		vec_each(alias, &pmu->aliases)
			vec_push(&known, xstrdup(alias->name));
		vec_each(format, &pmu->formats) {
			vec_push(&known, xstrdup(format->name));
			buf_printf(&formats, "%s, ", format->name);
		}
	}
	SCOPED_FREE char *nearest = nearest_names(name, &known);
	if (nearest)
		error_usage(err, "there is no term or event '%s'; did you mean %s?", name, nearest);
	else
		error_usage(err,
			    "there is no term or event '%s'; the terms are %sname, period, "
			    "freq, call-graph, stack-size and max-stack",
			    name, buf_string(&formats));
	err->system_error = ENOENT;
	return false;
}

/* An event's name among the terms, as in cpu/cache-misses/. */
static bool apply_name(struct event_list *list, struct event_spec *spec, const char *name,
		       struct error *err)
{
	const struct pmu *pmu = spec->pmu;
	const struct pmu_alias *alias = pmu ? pmu_find_alias(pmu, name) : NULL;
	uint64_t config;
	uint32_t type;

	if (alias && strchr(alias->terms, '=')) {
		spec->unit = alias->unit;
		spec->scale = alias->scale;
		return event_terms_apply(list, spec, alias->terms, err);
	}
	if (!pmu || !event_name_parse(name, &type, &config))
		return refuse_term(pmu, name, err);
	if (type != PERF_TYPE_RAW && type != pmu->type) {
		if (!pmu->is_core || type == PERF_TYPE_SOFTWARE)
			return refuse_term(pmu, name, err);
		spec->attr.type = type;
		if (list->pmus.core_count > 1)
			config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	}
	spec->attr.config = config;
	return true;
}

static bool apply_number(struct event_spec *spec, const char *name, uint64_t value,
			 struct error *err)
{
	const struct pmu_format *format = spec->pmu ? pmu_find_format(spec->pmu, name) : NULL;

	if (format)
		return pmu_format_apply(format, value, &spec->attr, err);
	if (streq(name, "period") || streq(name, "freq")) {
		spec->attr.freq = streq(name, "freq");
		spec->attr.sample_period = value;
		return value > 0 || error_usage(err, "%s must be above 0", name);
	}
	if (!streq(name, "max-stack"))
		return refuse_term(spec->pmu, name, err);
	spec->attr.sample_max_stack = (uint16_t)MIN(value, UINT16_MAX);
	return true;
}

static const char *unquoted(struct event_list *list, const char *text)
{
	size_t length = strlen(text), quotes = length >= 2 && text[0] == '\'';

	return arena_copy(&list->arena, text + quotes, length - 2 * quotes);
}

static bool apply_term(struct event_list *list, struct event_spec *spec, char *term,
		       struct error *err)
{
	const char *name = strsep(&term, "="), *value = term;
	uint64_t number = 1;

	if (name[0] == '@' && aux_pmu_type(spec->pmu) == TRACE_CORESIGHT)
		return aux_pmu_choose_sink(spec, name + 1, err);
	if (!value && !(spec->pmu && pmu_find_format(spec->pmu, name)))
		return apply_name(list, spec, name, err);
	if (value && streq(name, "name")) {
		spec->name = unquoted(list, value);
		return true;
	}
	if (value && streq(name, "call-graph"))
		return call_graph_parse(value, &spec->call_graph, err);
	if (value && streq(name, "stack-size"))
		return parse_stack_bytes(value, &spec->call_graph.stack_bytes, err);
	/* An alias leaves such a term for the user to fill. */
	if (value && streq(value, "?"))
		return true;
	if (value && !parse_u64(value, &number))
		return error_usage(err, "the value '%s' of '%s' is not a number", value, name);
	return apply_number(spec, name, number, err);
}

bool event_terms_apply(struct event_list *list, struct event_spec *spec, const char *terms,
		       struct error *err)
{
	SCOPED_STRING_LIST each = {0};

	string_list_split(&each, terms, ", ");
	vec_each(term, &each)
		if (!apply_term(list, spec, *term, err))
			return false;
	return true;
}

bool event_modifiers_valid(const char *letters)
{
	return *letters && !letters[strspn(letters, "ukhIGHpPSDWe")];
}

static void apply_modes(struct event_spec *spec, const char *letters)
{
	struct perf_event_attr *attr = &spec->attr;

	if (strpbrk(letters, "ukh") && !spec->chooses_modes) {
		spec->chooses_modes = true;
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	}
	attr->exclude_user &= !strchr(letters, 'u');
	attr->exclude_kernel &= !strchr(letters, 'k');
	attr->exclude_hv &= !strchr(letters, 'h');
	if (strpbrk(letters, "GH")) {
		attr->exclude_guest = !strchr(letters, 'G');
		attr->exclude_host = !strchr(letters, 'H');
	}
}

void event_modifiers_apply(struct event_spec *spec, const char *letters)
{
	struct perf_event_attr *attr = &spec->attr;

	apply_modes(spec, letters);
	for (; *letters; letters++) {
		if (*letters == 'p' && attr->precise_ip < 3)
			attr->precise_ip++;
		attr->exclude_idle |= *letters == 'I';
		attr->pinned |= *letters == 'D';
		attr->exclusive |= *letters == 'e';
		spec->most_precise |= *letters == 'P';
		spec->reads_group |= *letters == 'S';
		spec->in_weak_group |= *letters == 'W';
	}
}

bool event_breakpoint_apply(struct event_spec *spec, const char *text, const char **modifiers,
			    struct error *err)
{
	SCOPED_FREE char *place = xstrndup(text, strcspn(text, ":"));
	char *length_text = place;
	const char *address_text = strsep(&length_text, "/"), *rest = text + strcspn(text, ":");
	uint64_t address, length = 0;
	uint32_t access = 0;

	if (!parse_u64(address_text, &address) || (length_text && !parse_u64(length_text, &length)))
		return error_usage(err, "a breakpoint is written mem:ADDRESS[/LENGTH][:rwx]");
	for (rest += *rest == ':'; *rest && strchr("rwx", *rest); rest++)
		access |= *rest == 'r'   ? HW_BREAKPOINT_R
			  : *rest == 'w' ? HW_BREAKPOINT_W
					 : HW_BREAKPOINT_X;
	if (!length)
		length = access == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	spec->attr.type = PERF_TYPE_BREAKPOINT;
	spec->attr.bp_type = access ? access : HW_BREAKPOINT_RW;
	spec->attr.bp_addr = address;
	spec->attr.bp_len = length;
	*modifiers = rest + (*rest == ':');
	return true;
}
