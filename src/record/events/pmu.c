#include "record/events/pmu.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <strings.h>

#include "base/file.h"
#include "record/host/host.h"

/* The first line of FOLDER/NAME, in the set's arena, or NULL. */
static const char *read_value(struct pmu_set *set, const char *folder, const char *name,
			      const char *suffix)
{
	SCOPED_FREE char *path = xasprintf("%s/%s%s", folder, name, suffix);
	SCOPED_FREE char *line = file_read_line(path);

	return line ? arena_strdup(&set->arena, line) : NULL;
}

static void add_pmu(struct pmu_set *set, const char *devices, const char *name)
{
	struct pmu pmu = {
		.name = arena_strdup(&set->arena, name),
		.folder = arena_printf(&set->arena, "%s/%s", devices, name),
	};
	const char *type = read_value(set, pmu.folder, "type", "");
	const char *core_cpus = read_value(set, pmu.folder, "cpus", "");
	const char *cpus = core_cpus ? core_cpus : read_value(set, pmu.folder, "cpumask", "");
	uint64_t number;

	if (!type || !parse_u64(type, &number))
		return;
	pmu.type = (uint32_t)number;
	pmu.is_core = streq(name, "cpu") || (core_cpus && *core_cpus);
	pmu.is_uncore = cpus && !core_cpus && !pmu.is_core && !starts_with(name, "arm_spe");
	if (cpus)
		parse_number_list(cpus, &pmu.cpus);
	set->core_count += pmu.is_core;
	vec_push(&set->all, pmu);
}

void pmu_set_load(struct pmu_set *set, const char *sysfs)
{
	const char *root = sysfs ? sysfs : getenv("SYSFS_PATH");
	SCOPED_FREE char *devices = xasprintf("%s/bus/event_source/devices", root ? root : "/sys");
	SCOPED_STRING_LIST names = {0};

	*set = (struct pmu_set){0};
	folder_names(devices, &names);
	vec_each(name, &names)
		add_pmu(set, devices, *name);
}

void pmu_set_free(struct pmu_set *set)
{
	vec_each(pmu, &set->all) {
		vec_free(&pmu->cpus);
		vec_free(&pmu->formats);
		vec_free(&pmu->aliases);
	}
	vec_free(&set->all);
	arena_free(&set->arena);
}

/* From text such as "config1:0-7,32-35". */
static bool parse_format(const char *text, struct pmu_format *format)
{
	const char *colon = text && starts_with(text, "config") ? strchr(text, ':') : NULL;
	SCOPED_VEC number_list bits = {0};

	if (colon && parse_number_list(colon + 1, &bits)) {
		format->word = colon[-1] == 'g' ? 0 : (unsigned)(colon[-1] - '0');
		vec_each(bit, &bits)
			format->mask |= UINT64_C(1) << *bit % 64;
	}
	return format->mask != 0;
}

static void load_formats(struct pmu_set *set, struct pmu *pmu)
{
	SCOPED_FREE char *folder = xasprintf("%s/format", pmu->folder);
	SCOPED_STRING_LIST names = {0};

	folder_names(folder, &names);
	vec_each(name, &names) {
		struct pmu_format format = {.name = arena_strdup(&set->arena, *name)};

		if (parse_format(read_value(set, folder, *name, ""), &format))
			vec_push(&pmu->formats, format);
	}
}

static void load_aliases(struct pmu_set *set, struct pmu *pmu)
{
	SCOPED_FREE char *folder = xasprintf("%s/events", pmu->folder);
	SCOPED_STRING_LIST names = {0};

	folder_names(folder, &names);
	vec_each(name, &names) {
		struct pmu_alias alias = {.terms = read_value(set, folder, *name, "")};
		const char *scale;

		if (!alias.terms ||
		    MATCHES_ANY(ends_with, *name, ".scale", ".unit", ".per-pkg", ".snapshot"))
			continue;
		alias.name = arena_strdup(&set->arena, *name);
		alias.unit = read_value(set, folder, *name, ".unit");
		scale = read_value(set, folder, *name, ".scale");
		alias.scale = scale ? strtod(scale, NULL) : 1;
		vec_push(&pmu->aliases, alias);
	}
}

void pmu_load_events(struct pmu_set *set, struct pmu *pmu)
{
	if (pmu->loaded)
		return;
	pmu->loaded = true;
	load_formats(set, pmu);
	load_aliases(set, pmu);
}

static bool is_instance_of(const char *name, const char *family)
{
	if (!starts_with(name, family))
		return false;
	name += strlen(family);
	return !*name || (name[0] == '_' && name[1] && !name[1 + strspn(name + 1, "0123456789")]);
}

bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
	const char *name = pmu->name;

	return fnmatch(pattern, name, 0) == 0 || is_instance_of(name, pattern) ||
	       (starts_with(name, "uncore_") && is_instance_of(name + strlen("uncore_"), pattern));
}

const struct pmu_format *pmu_find_format(const struct pmu *pmu, const char *name)
{
	static const struct pmu_format whole_words[] = {
		{"config", 0, UINT64_MAX},
		{"config1", 1, UINT64_MAX},
		{"config2", 2, UINT64_MAX},
	};

	vec_each(format, &pmu->formats)
		if (streq(format->name, name))
			return format;
	for (size_t i = 0; i < COUNT_OF(whole_words); i++)
		if (streq(whole_words[i].name, name))
			return &whole_words[i];
	return NULL;
}

const struct pmu_alias *pmu_find_alias(const struct pmu *pmu, const char *name)
{
	vec_each(alias, &pmu->aliases)
		if (strcasecmp(alias->name, name) == 0)
			return alias;
	return NULL;
}

bool pmu_format_apply(const struct pmu_format *format, uint64_t value, struct perf_event_attr *attr,
		      struct error *err)
{
	__u64 *words[] = {&attr->config, &attr->config1, &attr->config2};
	int width = __builtin_popcountll(format->mask);
	uint64_t bits = 0;

	if (format->word >= COUNT_OF(words))
		return error_usage(err, "the term '%s' needs config%u, which sonde cannot set",
				   format->name, format->word);
	if (width < 64 && value >> width)
		return error_usage(err, "%#" PRIx64 " is too large for '%s'; the most is %#" PRIx64,
				   value, format->name, (UINT64_C(1) << width) - 1);
	for (uint64_t left = format->mask; left; left &= left - 1, value >>= 1)
		bits |= value & 1 ? left & -left : 0;
	*words[format->word] = (*words[format->word] & ~format->mask) | bits;
	return true;
}
