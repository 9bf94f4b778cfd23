#include "stack/resolver.h"

#include "base/hash.h"
#include "base/proc.h"
#include "machine/mapping.h"
#include "object/elf_file.h"
#include "sequence/held_event.h"
#include "stack/calls.h"
#include "stack/jvm_flags.h"
#include "stack/kernel_chain.h"
#include "unwind/unwinder.h"

enum {
	LOCATION_CACHE_SIZE = 1 << 12,
	DEFAULT_MAX_STACK = 127,
	MAPPINGS_ASKED_FOR_ARCH = 32, /* for each sample, until one of them has a file */
};

struct cached_location {
	uint64_t space_id, ip;
	uint32_t mode_and_flags, location;
};

struct resolver {
	struct machine *machine;
	const struct recording *recording;
	struct locations *locations;
	struct chain_memo *memo;
	bool raw, is_live, wants_ips;

	const struct arch *arch;   /* NULL if it is unknown, or we have no table for it */
	struct unwinder *unwinder; /* NULL until needed */

	/* The stack being built. */
	const struct process *process;
	VEC(uint32_t) location_ids;
	VEC(uint64_t) ips;
	VEC(uint64_t) user_walk;
	chain_frames frames;
	bool is_kernel_cut;

	struct jvm_flags jvm_flags;
	struct calls *calls;
	struct cached_location cache[LOCATION_CACHE_SIZE];
};

struct resolver *resolver_new(const struct resolver_options *options)
{
	struct resolver *resolver = NEW(struct resolver);

	resolver->locations = options->locations;
	resolver->calls = calls_new(options->calls);
	resolver->memo = options->memo;
	resolver->raw = options->raw;
	resolver->is_live = options->is_live;
	resolver->wants_ips = options->wants_ips;
	return resolver;
}

void resolver_enter(struct resolver *resolver, struct machine *machine,
		    const struct recording *recording, const struct arch *arch)
{
	if (resolver->unwinder && (resolver->recording != recording || resolver->arch != arch)) {
		unwinder_free(resolver->unwinder);
		resolver->unwinder = NULL;
	}
	resolver->machine = machine;
	resolver->recording = recording;
	resolver->arch = arch;
}

void resolver_free(struct resolver *resolver)
{
	resolver_enter(resolver, NULL, NULL, NULL);
	calls_free(resolver->calls);
	vec_free(&resolver->location_ids);
	vec_free(&resolver->ips);
	vec_free(&resolver->user_walk);
	vec_free(&resolver->frames);
	free(resolver);
}

static uint64_t space_id(const struct resolver *resolver, enum cpu_mode mode)
{
	return (mode == MODE_USER ? resolver->process->space
				  : machine_kernel_space(resolver->machine))
		->id;
}

static uint32_t add_location(struct resolver *resolver, enum cpu_mode mode,
			     struct chain_frame frame)
{
	uint64_t pc = chain_frame_pc(frame);
	struct location location = {
		.code.offset = pc, .mode = mode, .flags = (uint16_t)frame.flags};

	if ((mode == MODE_USER || mode == MODE_KERNEL) && !(frame.flags & FRAME_MISSING))
		location.code = machine_find_code(resolver->machine,
						  mode == MODE_USER ? resolver->process : NULL, pc);
	if (location.code.image && location.code.image->key.kind == IMAGE_KERNEL)
		image_prefetch_kernel(location.code.image);
	return locations_add(resolver->locations, &location);
}

static inline uint32_t find_location(struct resolver *resolver, enum cpu_mode mode, uint64_t space,
				     struct chain_frame frame)
{
	uint32_t mode_and_flags = mode | frame.flags << 8;
	struct cached_location *entry =
		&resolver->cache[hash_pair(frame.ip, space) % LOCATION_CACHE_SIZE];

	if (entry->ip != frame.ip || entry->space_id != space ||
	    entry->mode_and_flags != mode_and_flags)
		*entry = (struct cached_location){space, frame.ip, mode_and_flags,
						  add_location(resolver, mode, frame)};
	return entry->location;
}

/* Moves resolver->frames to the stack. */
static void commit_frames(struct resolver *resolver, enum cpu_mode mode)
{
	uint64_t space = space_id(resolver, mode);

	vec_each(frame, &resolver->frames) {
		vec_push(&resolver->location_ids, find_location(resolver, mode, space, *frame));
		vec_push(&resolver->ips, frame->ip);
	}
	resolver->frames.count = 0;
}

static void push_frame(struct resolver *resolver, uint64_t ip, uint32_t flags)
{
	vec_push(&resolver->frames, (struct chain_frame){ip, flags});
}

static bool is_mapped(const struct process *process, uint64_t address)
{
	return range_map_find(&process->space->images, address) != NULL;
}

static enum cpu_mode mode_of_address(const struct resolver *resolver, uint64_t address)
{
	uint64_t kernel_start =
		resolver->recording->word_size == 4 ? 0x80000000 : UINT64_C(1) << 63;

	return address >= kernel_start && !is_mapped(resolver->process, address) ? MODE_KERNEL
										 : MODE_USER;
}

uint32_t resolver_location(struct resolver *resolver, const struct process *process,
			   uint64_t address)
{
	resolver->process = process;
	enum cpu_mode mode = mode_of_address(resolver, address);

	return find_location(resolver, mode, space_id(resolver, mode),
			     (struct chain_frame){address, 0});
}

static enum cpu_mode mode_of_marker(uint64_t marker)
{
	switch (marker) {
	case CHAIN_KERNEL:
		return MODE_KERNEL;
	case CHAIN_USER:
		return MODE_USER;
	case CHAIN_HYPERVISOR:
		return MODE_HYPERVISOR;
	case CHAIN_GUEST_KERNEL:
		return MODE_GUEST_KERNEL;
	case CHAIN_GUEST_USER:
		return MODE_GUEST_USER;
	default:
		return MODE_UNKNOWN;
	}
}

static void commit_privileged(struct resolver *resolver, enum cpu_mode mode,
			      const struct event *event)
{
	bool is_tracepoint = event->desc->class == EVENT_CLASS_TRACEPOINT && !resolver->ips.count;

	if (mode == MODE_KERNEL && !resolver->raw && resolver->frames.count > 1)
		resolver->is_kernel_cut = !kernel_chain_repair(resolver->machine, resolver->arch,
							       is_tracepoint, &resolver->frames);
	commit_frames(resolver, mode);
}

struct recorded_chain {
	size_t user_start; /* the index after the first user marker, or the chain's length */
	size_t privileged_count;
	bool lacks_deferred_part;
};

/* Takes all that comes before the user's frames. */
static struct recorded_chain take_privileged(struct resolver *resolver, const struct event *event,
					     struct words chain, enum cpu_mode mode)
{
	struct recorded_chain taken = {0};
	uint32_t flags = 0;
	size_t at = 0;

	for (; at < chain.count; at++) {
		uint64_t entry = words_at(chain, at);

		if (entry < CHAIN_FIRST_MARKER) {
			if (mode == MODE_USER)
				break;
			push_frame(resolver, entry, flags);
			taken.privileged_count++;
			flags = FRAME_RETURN;
			continue;
		}
		if (entry == CHAIN_USER || entry == CHAIN_USER_DEFERRED) {
			taken.lacks_deferred_part = entry == CHAIN_USER_DEFERRED;
			at = taken.lacks_deferred_part ? chain.count : at + 1;
			break;
		}
		/* The kernel's marker repeats at an interrupt, before an exact address. */
		if (mode_of_marker(entry) != mode)
			commit_privileged(resolver, mode, event);
		mode = mode_of_marker(entry);
		flags = 0;
	}
	commit_privileged(resolver, mode, event);
	taken.user_start = at;
	return taken;
}

/* A chain that sonde record unwound, or any chain that is to stay as it is. */
static void take_verbatim(struct resolver *resolver, struct words chain, size_t start,
			  bool is_unwound)
{
	uint32_t flags = 0;

	for (size_t at = start; at < chain.count; at++) {
		uint64_t entry = words_at(chain, at);

		if (entry >= CHAIN_FIRST_MARKER) {
			flags = is_unwound ? FRAME_SIGNAL : 0;
		} else if (is_unwound && !entry && at > start) {
			vec_push(&resolver->frames, MISSING_FRAME);
			flags = FRAME_RETURN;
		} else {
			push_frame(resolver, entry, flags);
			flags = flags & FRAME_SIGNAL ? 0 : FRAME_RETURN;
		}
	}
}

static bool find_region(const void *context, uint64_t address, struct code_region *region)
{
	const struct resolver *resolver = context;
	const struct range *range = range_map_find(&resolver->process->space->images, address);

	if (LIKELY(range)) {
		*region = (struct code_region){range->start, range->end, range->bias, range->owner};
		return true;
	}
	struct code code = machine_find_code(resolver->machine, resolver->process, address);

	if (code.name)
		*region = (struct code_region){code.name_start, code.name_start + code.name->size,
					       0, code.image};
	return code.name != NULL;
}

static bool find_function_start(const void *context, uint64_t address, uint64_t *start)
{
	const struct resolver *resolver = context;
	struct code code = machine_find_code(resolver->machine, resolver->process, address);
	struct image_symbol symbol;

	if (code.name) {
		*start = code.name_start;
		return true;
	}
	if (!code.image || !image_find_symbol(code.image, code.offset, &symbol))
		return false;
	*start = symbol.start;
	return true;
}

static bool find_generated(const void *context, uint64_t address, struct generated_cfi *cfi)
{
	const struct resolver *resolver = context;
	struct code code = machine_find_code(resolver->machine, resolver->process, address);

	if (code.name)
		*cfi = (struct generated_cfi){code.name->eh_frame,
					      code.name->start + code.name->eh_frame_offset};
	/* A JIT may tell of a function long after it has run. A reader has all of a map by now. */
	bool may_tell = resolver->is_live || resolver->process->has_jitdump;

	return code.name || code.image->key.kind == IMAGE_ANONYMOUS ||
	       (may_tell && mapping_may_be_generated(code.image));
}

static size_t read_memory(const void *context, uint64_t address, void *to, size_t size)
{
	const struct resolver *resolver = context;

	return process_memory_read(resolver->process->pid, address, to, size);
}

static struct code_space describe_space(struct resolver *resolver)
{
	const struct space *space = resolver->process->space;

	return (struct code_space){
		.id = space->id,
		.find = find_region,
		.context = resolver,
		.find_function = find_function_start,
		.find_generated = find_generated,
		.read = resolver->is_live ? read_memory : NULL,
		.runtime = space->runtime,
		.keeps_frames = space->runtime == RUNTIME_V8 ||
				(space->runtime == RUNTIME_HOTSPOT &&
				 jvm_keeps_frames(&resolver->jvm_flags, resolver->recording,
						  resolver->process, resolver->is_live)),
	};
}

const struct arch *guess_arch(const struct process *process)
{
	const struct arch *arch = NULL;
	int asked = 0;

	range_map_each(range, &process->space->images) {
		if (arch || asked++ == MAPPINGS_ASKED_FOR_ARCH)
			break;
		const struct elf_file *file = image_file(range->owner);

		if (file)
			arch = arch_by_elf_machine(file->machine, file->word_size);
	}
	return arch;
}

static enum stack_end unwind(struct resolver *resolver, const struct sample *sample,
			     struct words chain, size_t start, bool at_limit)
{
	struct unwind_input input = {.space = describe_space(resolver)};

	if (UNLIKELY(!resolver->unwinder))
		resolver->unwinder = unwinder_new(resolver->arch, resolver->recording->big_endian);
	resolver->user_walk.count = 0;
	for (size_t at = start; at < chain.count; at++)
		vec_push(&resolver->user_walk, words_at(chain, at));
	input.kernel_walk = resolver->user_walk.items;
	input.kernel_walk_count = resolver->user_walk.count;
	input.kernel_walk_limited = at_limit;
	if (sample->has & SAMPLE_USER_REGS) {
		input.regs_mask = sample->user_regs.mask;
		input.regs = sample->user_regs.values.data;
		input.is_32_bit_task = sample->user_regs.is_32_bit;
	}
	if (sample->has & SAMPLE_USER_STACK) {
		input.stack = sample->user_stack;
		input.stack_filled = sample->user_stack_filled;
	}
	return unwinder_run(resolver->unwinder, &input, &resolver->frames);
}

static bool has_call_branches(const struct event *event)
{
	return event->desc->branches_are_calls && event->sample.has & SAMPLE_BRANCHES &&
	       event->sample.branch_count;
}

static enum stack_end take_call_branches(struct resolver *resolver, const struct sample *sample,
					 uint64_t leaf)
{
	push_frame(resolver, leaf, 0);
	for (uint32_t i = 0; i < sample->branch_count; i++)
		push_frame(resolver, sample->branches[i].from, 0);
	/* The hardware keeps 16 or 32 calls, and does not say when there were more. */
	return sample->branch_count % 16 ? STACK_END_UNKNOWN : STACK_END_DEPTH_LIMIT;
}

static bool has_user_regs(const struct sample *sample)
{
	return sample->has & SAMPLE_USER_REGS && sample->user_regs.mask;
}

static enum stack_end take_user(struct resolver *resolver, const struct event *event,
				struct words chain, struct recorded_chain taken)
{
	const struct sample *sample = &event->sample;
	size_t count = chain.count - taken.user_start;
	size_t limit = event->desc->max_stack ? event->desc->max_stack : DEFAULT_MAX_STACK;
	bool at_limit = taken.privileged_count + count == limit;
	bool has_copy =
		has_user_regs(sample) && sample->has & SAMPLE_USER_STACK && sample->user_stack.size;

	if (taken.lacks_deferred_part)
		return STACK_END_NO_USER_STACK;
	if (sample->recorded_end) {
		take_verbatim(resolver, chain, taken.user_start, true);
		return sample->recorded_end < STACK_END_COUNT ? sample->recorded_end
							      : STACK_END_UNKNOWN;
	}
	if (count && has_call_branches(event) && !resolver->raw)
		return take_call_branches(resolver, sample, words_at(chain, taken.user_start));
	if ((resolver->raw ? has_copy && !count : count || has_user_regs(sample)) && resolver->arch)
		return unwind(resolver, sample, chain, taken.user_start, at_limit);
	take_verbatim(resolver, chain, taken.user_start, false);
	if (has_copy && !count)
		return STACK_END_NO_UNWIND_INFO;
	return at_limit ? STACK_END_DEPTH_LIMIT : STACK_END_UNKNOWN;
}

/* While the kernel loads a program, the user registers still tell of the one that is gone. */
static bool is_left_from_before_exec(const struct resolver *resolver, enum cpu_mode mode)
{
	return resolver->process->in_exec && mode == MODE_KERNEL && !resolver->raw &&
	       resolver->frames.count &&
	       !is_mapped(resolver->process, resolver->frames.items[0].ip);
}

static void add_leaf(struct resolver *resolver)
{
	size_t count = resolver->ips.count;

	vec_push(&resolver->location_ids, 0);
	vec_push(&resolver->ips, 0);
	memmove(resolver->location_ids.items + 1, resolver->location_ids.items,
		count * sizeof(uint32_t));
	memmove(resolver->ips.items + 1, resolver->ips.items, count * sizeof(uint64_t));
}

/* Every stack starts where the sample was taken, even if the chain leaves that part out. */
static void start_at_sample(struct resolver *resolver, const struct event *event,
			    enum cpu_mode mode)
{
	uint64_t ip = event->sample.ip;
	bool replaces =
		resolver->ips.count &&
		locations_get(resolver->locations, resolver->location_ids.items[0])->mode == mode;

	if (replaces && (resolver->raw || event->desc->class == EVENT_CLASS_TRACEPOINT))
		return;
	if (!replaces)
		add_leaf(resolver);
	resolver->location_ids.items[0] = find_location(resolver, mode, space_id(resolver, mode),
							(struct chain_frame){ip, 0});
	resolver->ips.items[0] = ip;
}

static struct words chain_of(const struct event *event)
{
	return event->sample.has & SAMPLE_CALLCHAIN ? event->sample.callchain : (struct words){0};
}

/* The result lasts until the next call. */
static struct addressed_stack build(struct resolver *resolver, const struct event *event,
				    enum stack_end *stack_end)
{
	struct words chain = chain_of(event);
	const struct sample *sample = &event->sample;
	bool has_ip = sample->has & SAMPLE_IP;
	enum cpu_mode mode = event->mode;

	if (mode == MODE_UNKNOWN && has_ip)
		mode = mode_of_address(resolver, sample->ip);
	resolver->is_kernel_cut = false;
	struct recorded_chain taken = take_privileged(resolver, event, chain, mode);
	enum stack_end end = STACK_END_UNKNOWN;

	if (sample->has & (SAMPLE_CALLCHAIN | SAMPLE_USER_STACK))
		end = take_user(resolver, event, chain, taken);
	if (is_left_from_before_exec(resolver, mode)) {
		resolver->frames.count = 0;
		end = STACK_END_UNKNOWN;
	}
	if (resolver->is_kernel_cut && !resolver->frames.count)
		end = STACK_END_OTHER_STACK;
	commit_frames(resolver, MODE_USER);
	if (has_ip && (!resolver->ips.count || resolver->ips.items[0] != sample->ip))
		start_at_sample(resolver, event, mode);
	struct addressed_stack built = {resolver->location_ids.items, resolver->ips.items,
					(uint32_t)resolver->ips.count};

	*stack_end = end;
	return resolver->raw || sample->has & SAMPLE_TRACED_CHAIN
		       ? built
		       : calls_complete(resolver->calls, resolver->process->space, built);
}

uint32_t wait_label(struct locations *locations, enum wait_kind wait)
{
	return locations_add_label(locations, wait == WAIT_RUNNABLE ? "[runnable]" : "[off-cpu]");
}

static uint32_t unsampled_stack(struct locations *locations)
{
	uint32_t label = locations_add(locations, &(struct location){.flags = LOCATION_UNSAMPLED});

	return locations_add_stack(locations, (struct stack){&label, 1, STACK_END_ROOT});
}

static struct addressed_stack put_under(struct resolver *resolver, struct addressed_stack stack,
					uint32_t label)
{
	if (stack.locations != resolver->location_ids.items) {
		resolver->location_ids.count = resolver->ips.count = 0;
		for (uint32_t i = 0; i < stack.count; i++) {
			vec_push(&resolver->location_ids, stack.locations[i]);
			vec_push(&resolver->ips, stack.ips[i]);
		}
	}
	add_leaf(resolver);
	resolver->location_ids.items[0] = label;
	resolver->ips.items[0] = 0;
	return (struct addressed_stack){resolver->location_ids.items, resolver->ips.items,
					stack.count + 1};
}

/* The sample that has the event's chain, or NULL. It enters the process that this was taken in. */
static inline const struct event *
origin_of(struct resolver *resolver, const struct process *process, const struct event *event)
{
	resolver->process = process;
	if (LIKELY(!(event->sample.has & (SAMPLE_WAIT | SAMPLE_UNSAMPLED))))
		return event;
	if (!(event->sample.has & SAMPLE_WAIT) || !event->sample.switch_out)
		return NULL;
	resolver->process = &event->sample.switch_out->snapshot.process;
	return &event->sample.switch_out->held.event;
}

static bool depends_on_chain_alone(const struct event *origin)
{
	return origin && !has_user_regs(&origin->sample) && !has_call_branches(origin);
}

struct chain_key resolver_prepare(struct resolver *resolver, const struct process *process,
				  const struct event *event)
{
	const struct event *origin = origin_of(resolver, process, event);

	if (!depends_on_chain_alone(origin))
		return (struct chain_key){0};
	const struct sample *sample = &origin->sample;
	uint64_t wait = origin == event ? 0 : event->sample.wait + 1u;
	struct chain_context context = {
		.user_space = resolver->process->space->id,
		.kernel_space = machine_kernel_space(resolver->machine)->id,
		.ip = sample->has & SAMPLE_IP ? sample->ip : 0,
		.flags = (uint64_t)origin->desc->index << 32 | wait << 24 | origin->mode << 16 |
			 sample->recorded_end << 8 | (resolver->arch != NULL) << 1 |
			 resolver->process->in_exec,
	};

	return chain_memo_key(resolver->memo, &context, chain_of(origin));
}

static void add_ips(address_list *ips, struct bytes more)
{
	vec_reserve(ips, ips->count + more.size / sizeof(uint64_t) + 1);
	if (more.size)
		memcpy(ips->items + ips->count, more.data, more.size);
	ips->count += more.size / sizeof(uint64_t);
}

/* Returns what it has added. */
static struct bytes add_ips_of_chain(address_list *ips, struct words chain)
{
	vec_reserve(ips, ips->count + chain.count + 1);
	uint64_t *added = ips->items + ips->count;
	size_t count = 0;

	for (size_t i = 0; i < chain.count; i++) {
		added[count] = words_at(chain, i);
		count += added[count] < CHAIN_FIRST_MARKER;
	}
	ips->count += count;
	return bytes_of(added, count * sizeof(uint64_t));
}

static bool chain_starts_with(struct words chain, struct bytes addresses, address_list *scratch)
{
	struct bytes all = add_ips_of_chain(scratch, chain);

	scratch->count -= all.size / sizeof(uint64_t);
	return all.size >= addresses.size &&
	       bytes_equal(bytes_of(all.data, addresses.size), addresses);
}

static struct memo_entry work_out(struct resolver *resolver, const struct event *event,
				  const struct event *origin)
{
	static const uint64_t no_address;
	enum stack_end end = event->sample.recorded_end;

	if (event->sample.has & SAMPLE_UNSAMPLED)
		return (struct memo_entry){unsampled_stack(resolver->locations),
					   bytes_of(&no_address, sizeof(no_address))};
	resolver->location_ids.count = resolver->ips.count = 0;
	struct addressed_stack built =
		origin ? build(resolver, origin, &end) : (struct addressed_stack){0};

	if (origin != event)
		built = put_under(resolver, built,
				  wait_label(resolver->locations, event->sample.wait));
	return (struct memo_entry){
		locations_add_stack(resolver->locations,
				    (struct stack){built.locations, built.count, end}),
		bytes_of(built.ips, resolver->wants_ips ? built.count * sizeof(uint64_t) : 0)};
}

uint32_t resolver_run(struct resolver *resolver, const struct process *process,
		      const struct event *event, struct chain_key key, address_list *ips)
{
	const struct event *origin = origin_of(resolver, process, event);
	struct memo_entry entry;

	if (!depends_on_chain_alone(origin)) {
		entry = work_out(resolver, event, origin);
	} else if (!chain_memo_find(resolver->memo, key, &entry)) {
		entry = work_out(resolver, event, origin);
		if (entry.ips.size && chain_starts_with(chain_of(origin), entry.ips, ips))
			entry.ips.size = 0;
		chain_memo_add(resolver->memo, key, entry);
	}
	if (resolver->wants_ips && entry.ips.size)
		add_ips(ips, entry.ips);
	else if (resolver->wants_ips)
		add_ips_of_chain(ips, chain_of(origin));
	return entry.stack;
}
