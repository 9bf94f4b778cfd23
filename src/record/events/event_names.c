#include "record/events/event_names.h"

#include <linux/perf_event.h>
#include <strings.h>

#include "base/buf.h"

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

const struct generic_event generic_events[] = {
	{"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
	{"instructions", NULL, HARDWARE(INSTRUCTIONS)},
	{"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
	{"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
	{"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
	{"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
	{"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
	{"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
	{"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
	{"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
	{"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
	{"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
	{"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
	{"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
	{"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
	{"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
	{"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
	{"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
	{"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
	{"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES)},
	{"dummy", NULL, SOFTWARE(DUMMY)},
	{0},
};

/* Each row is one of the kernel's numbers. A spelling comes before any that it starts with. */
typedef const char *const spellings[5];

static spellings caches[] = {
	{"L1-dcache", "L1-data", "l1-d", "l1d"},
	{"L1-icache", "L1-instruction", "l1-i", "l1i"},
	{"LLC", "L2"},
	{"dTLB", "d-tlb", "Data-TLB"},
	{"iTLB", "i-tlb", "Instruction-TLB"},
	{"branch", "bpu", "btb", "bpc"},
	{"node"},
};
static spellings operations[] = {
	{"loads", "load", "read"},
	{"stores", "store", "write"},
	{"prefetches", "prefetch", "speculative-read", "speculative-load"},
};
static spellings results[] = {
	{"refs", "Reference", "ops", "access"},
	{"misses", "miss"},
};

static bool cache_has_operation(size_t cache, size_t operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

void cache_event_names(string_list *names)
{
	for (size_t cache = 0; cache < COUNT_OF(caches); cache++) {
		for (size_t op = 0; op < COUNT_OF(operations); op++) {
			const char *name = caches[cache][0];

			if (!cache_has_operation(cache, op))
				continue;
			string_list_printf(names, "%s-%s", name, operations[op][0]);
			string_list_printf(names, "%s-%s-misses", name, operations[op][1]);
		}
	}
}

/* Passes the next word of `*text` and its hyphen if the table has it, and stores its row. */
static bool take_word(const char **text, spellings *table, size_t rows, uint64_t *row)
{
	for (size_t i = 0; i < rows; i++) {
		for (const char *const *word = table[i]; *word; word++) {
			size_t length = strlen(*word);

			if (strncasecmp(*text, *word, length) != 0 || !strchr("-", (*text)[length]))
				continue;
			*text += length + ((*text)[length] && (*text)[length + 1]);
			*row = i;
			return true;
		}
	}
	return false;
}

static bool parse_cache_event(const char *name, uint64_t *config)
{
	uint64_t cache, operation = 0, result = 0;

	if (!take_word(&name, caches, COUNT_OF(caches), &cache))
		return false;
	take_word(&name, operations, COUNT_OF(operations), &operation);
	take_word(&name, results, COUNT_OF(results), &result);
	*config = cache | operation << 8 | result << 16;
	return !*name && cache_has_operation(cache, operation);
}

static bool parse_raw_code(const char *name, uint64_t *config)
{
	SCOPED_FREE char *number = NULL;

	if (name[0] != 'r')
		return false;
	number = xasprintf("%s%s", starts_with(name, "r0x") ? "" : "0x", name + 1);
	return parse_u64(number, config);
}

bool event_name_parse(const char *name, uint32_t *type, uint64_t *config)
{
	for (const struct generic_event *event = generic_events; event->name; event++) {
		if (streq(name, event->name) ||
		    (event->other_name && streq(name, event->other_name))) {
			*type = event->type;
			*config = event->config;
			return true;
		}
	}
	*type = PERF_TYPE_HW_CACHE;
	if (parse_cache_event(name, config))
		return true;
	*type = PERF_TYPE_RAW;
	return parse_raw_code(name, config);
}
