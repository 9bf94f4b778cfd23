#include "language/hotspot/vm.h"

#include "base/clock.h"

enum { LONGEST_NAME = 128, LARGEST_COPY = 16 << 20, SEVERAL = 2 };

/* A collection takes longer than this to end, and the JVM to reuse what it has freed. */
#define SOONEST_REUSE_NS (200 * NS_PER_US)

#define NO_EPOCH UINT64_MAX

/* How long after the last look at a JVM that has ended its samples still get names. */
#define LAST_GRACE_NS (250 * NS_PER_MS)

/* An object that was running so shortly before a sample is as likely its own as its successor. */
#define DISPLACED_NS (100 * NS_PER_MS)

/* One of those that jstat shows. 0 under -XX:-UsePerfData. */
static uint64_t find_counter(struct hotspot_vm *vm, const char *name)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t start = target_word(vm->memory, layout->at.perf_memory);
	uint32_t size = hotspot_u32(vm, start + layout->perf.used);
	SCOPED_FREE uint8_t *copy = hotspot_copy(vm, start, size);
	const struct bytes all = bytes_of(copy, copy ? size : 0);

	for (uint64_t at = member(all, layout->perf.first_entry, 4), length;
	     (length = member(all, at + layout->perf.entry_length, 4)); at += length) {
		struct cursor in =
			cursor_from(all, at + member(all, at + layout->perf.name, 4), false);

		if (streq(cursor_string(&in), name))
			return start + at + member(all, at + layout->perf.data, 4);
	}
	return 0;
}

/* Not the sample's `now`: we may have been off the CPU since then. The clocks drift a little. */
static uint64_t time_at(const struct hotspot_vm *vm, uint64_t here)
{
	uint64_t passed = here - vm->anchor_here;

	return vm->anchor + passed - passed / 1024;
}

static void look_at_epoch(struct hotspot_vm *vm)
{
	/* The tables leave out the second, which follows the first in each release. */
	struct {
		uint32_t all, full;
	} collections = {0};
	uint64_t here = clock_now_ns();
	uint64_t epoch =
		vm->unloaded_classes_at ? target_word(vm->memory, vm->unloaded_classes_at) : 0;

	if (!target_read(vm->memory, vm->collections_at, &collections, sizeof(collections)))
		return;
	vm->looked_here = here;
	epoch += collections.full;
	/* Shenandoah counts none, and others unload long after they have counted. */
	bool is_uncounted =
		collections.all == vm->counted && (epoch != vm->epoch || !collections.all);

	vm->collections += is_uncounted ? SEVERAL : collections.all - vm->counted;
	vm->counted = collections.all;
	if (epoch != vm->epoch && vm->epoch_until)
		vm->epoch_since = time_at(vm, clock_now_ns());
	vm->epoch = epoch;
	vm->epoch_until = vm->now;
}

bool hotspot_vm_start(struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t call_stub_return = target_word(vm->memory, layout->at.call_stub_return);
	uint64_t heap = call_stub_return ? target_word(vm->memory, layout->at.collected_heap) : 0;

	if (!heap)
		return false;
	vm->call_stub_return = call_stub_return;
	vm->keeps_frames = hotspot_flag_is_on(layout, vm->memory, "PreserveFramePointer");
	vm->has_all_scopes = hotspot_flag_is_on(layout, vm->memory, "DebugNonSafepoints");
	vm->unloaded_classes_at = find_counter(vm, "java.cls.unloadedClasses");
	vm->collections_at = heap + layout->heap.total_collections;
	return true;
}

void hotspot_vm_take_sample(struct hotspot_vm *vm, const struct language_sample *sample)
{
	uint64_t here = clock_now_ns();

	vm->sample_time = sample->time;
	vm->now = sample->time + sample->age;
	vm->anchor = vm->anchor ? MAX(vm->now, time_at(vm, here)) : vm->now;
	vm->anchor_here = here;
	if (vm->sample_time > vm->epoch_until)
		look_at_epoch(vm);
}

struct tenure tenure_begin(struct hotspot_vm *vm, const struct tenure *displaced)
{
	if (clock_now_ns() - vm->looked_here > SOONEST_REUSE_NS)
		look_at_epoch(vm);
	bool is_contested = displaced && vm->sample_time < displaced->until + DISPLACED_NS;
	struct tenure tenure = {.since = is_contested ? time_at(vm, clock_now_ns())
						      : vm->epoch_since};

	tenure_extend(vm, &tenure);
	return tenure;
}

void tenure_extend(const struct hotspot_vm *vm, struct tenure *tenure)
{
	/* What ran before the epoch may be intact, and yet go in the collection that began it. */
	bool may_be_dead = vm->sample_time < vm->epoch_since;

	tenure->until = vm->now;
	tenure->epoch = may_be_dead ? NO_EPOCH : vm->epoch;
	tenure->collections = vm->collections - may_be_dead;
}

bool tenure_is_undisturbed(const struct hotspot_vm *vm, const struct tenure *tenure)
{
	if (tenure->epoch != vm->epoch)
		return false;
	if (vm->memory->is_gone)
		return vm->sample_time < vm->epoch_until + LAST_GRACE_NS;
	return vm->unloaded_classes_at;
}

bool tenure_was_the_last(struct hotspot_vm *vm, const struct tenure *tenure)
{
	look_at_epoch(vm);
	return !vm->memory->is_gone && vm->collections - tenure->collections <= 1 &&
	       vm->sample_time < tenure->until + DISPLACED_NS;
}

const char *hotspot_read_name(struct hotspot_vm *vm, uint64_t address)
{
	char name[LONGEST_NAME];
	size_t size = target_read_some(vm->memory, address, name, sizeof(name) - 1);

	name[size] = '\0';
	return *name ? hotspot_keep_name(vm, name) : NULL;
}

uint8_t *hotspot_copy(struct hotspot_vm *vm, uint64_t address, uint64_t size)
{
	uint8_t *copy = size <= LARGEST_COPY ? xmalloc(size + 1) : NULL;

	if (!copy || !size || target_read(vm->memory, address, copy, size))
		return copy;
	free(copy);
	return NULL;
}

uint32_t hotspot_stream_uint(const struct hotspot_vm *vm, struct cursor *in)
{
	const unsigned first_high_byte = 192, longest = 5, bits_a_byte = 6;
	const unsigned excluded = vm->build->release >= 21; /* later streams hold no zero byte */
	uint32_t sum = 0;

	for (unsigned i = 0; i < longest; i++) {
		uint32_t byte = cursor_u8(in);

		sum += (byte - excluded) << bits_a_byte * i;
		if (byte < first_high_byte)
			break;
	}
	return sum;
}
