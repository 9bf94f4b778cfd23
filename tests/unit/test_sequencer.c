#include "sequence/sequencer.h"
#include "unit.h"

enum { PID = 10, TEXT = 0x10000 };

/* A source that hands out these events in one read, in the order of the list. */
static VEC(struct event) script;
static struct source source;
static struct intern names;
static struct sequencer sequencer;
static struct image_store *images;
static struct event_store store;
static struct filter filter;

static enum source_status read_all(struct source *self, record_refs *refs, uint64_t *settled,
				   struct error *err)
{
	vec_each(event, &script)
		vec_push(refs, (struct record_ref){event->time, event, event->pid, event->tid,
						   .is_routine = event->type == EVENT_SAMPLE});
	return SOURCE_END;
}

static void decode(struct source *self, struct record_ref ref, struct event *event)
{
	*event = *(const struct event *)ref.record;
}

static void pass(struct source *self, size_t size)
{
}

static void add(uint64_t time, struct event event)
{
	event.time = time;
	event.pid = PID;
	event.tid = event.tid ? event.tid : PID;
	event.mode = event.mode ? event.mode : MODE_USER;
	event.desc = source.recording.events.items[0];
	vec_push(&script, event);
}

static void add_sample(uint64_t time)
{
	add(time, (struct event){.type = EVENT_SAMPLE});
}

static void add_mmap(uint64_t time, enum cpu_mode mode, const char *path)
{
	add(time,
	    (struct event){EVENT_MMAP, mode, .mmap = {TEXT, 0x1000, 0, path, .executable = true}});
}

static enum step step(struct sequenced_event *next)
{
	static struct event slot;
	struct error err;
	enum step result;

	while ((result = sequencer_next(&sequencer, &slot, next, &err)) == STEP_IDLE)
		continue;
	return result;
}

static struct sequenced_event next_at(uint64_t time)
{
	struct sequenced_event next;

	assert_int_equal(step(&next), STEP_EVENT);
	assert_int_equal(next.event->time, time);
	return next;
}

static size_t take_routine(struct routine_sample *samples, size_t room)
{
	struct routine_run run = {&store, samples, .room = room};

	sequencer_take_routine(&sequencer, &run);
	return run.position;
}

static const char *file_of(const struct thread *thread)
{
	return machine_find_code(sequencer.machine, thread->process, TEXT).image->key.path;
}

static int set_up(void **state)
{
	static const struct source_ops ops = {.read = read_all, .decode = decode, .pass = pass};
	static const user_list nobody;

	source = (struct source){.ops = &ops};
	recording_add_event(&source.recording);
	images = image_store_new(&(struct image_search){.symfs = "/nonexistent"});
	sequencer = (struct sequencer){
		&source,
		machine_new(&(struct machine_options){&source.recording, images, &names,
						      .recording_users = &nobody}),
		.names = &names};
	sequencer_begin(&sequencer);
	vec_push(&sequencer.is_routine, true);
	return 0;
}

static int tear_down(void **state)
{
	event_store_free(&store);
	sequencer_free(&sequencer);
	machine_free(sequencer.machine);
	image_store_free(images);
	recording_free(&source.recording);
	intern_free(&names);
	vec_free(&script);
	filter_free(&filter);
	return 0;
}

FIXTURE_TEST(an_event_has_the_machine_of_its_time)
{
	struct sequenced_event end;

	add_sample(2);
	add_sample(4);
	add(1, (struct event){EVENT_COMM, .comm = {.name = "early"}});
	add(3, (struct event){EVENT_COMM, .comm = {.name = "late"}});
	next_at(1);
	assert_string_equal(intern_string(&names, next_at(2).comm), "early");
	next_at(3);
	assert_string_equal(intern_string(&names, next_at(4).comm), "late");
	assert_int_equal(step(&end), STEP_END);
}

FIXTURE_TEST(a_change_for_all_is_announced_before_it_is_made)
{
	struct sequenced_event next;

	add_sample(1);
	add_mmap(2, MODE_KERNEL, "/lib/modules/ext4.ko");
	next_at(1);
	assert_int_equal(step(&next), STEP_SYNC);
	assert_true(range_map_is_empty(&machine_kernel_space(sequencer.machine)->images));
	assert_non_null(next_at(2).mapped);
	assert_false(range_map_is_empty(&machine_kernel_space(sequencer.machine)->images));
}

FIXTURE_TEST(routine_samples_end_at_a_change_and_keep_their_mappings)
{
	struct routine_sample before[4], after[4];

	add_mmap(1, MODE_USER, "/old");
	for (uint64_t time = 2; time <= 6; time++)
		time == 4 ? add_mmap(time, MODE_USER, "/new") : add_sample(time);
	next_at(1);
	assert_int_equal(take_routine(before, 4), 2);
	next_at(4);
	assert_int_equal(take_routine(after, 1), 1);
	assert_string_equal(file_of(before[1].thread), "/old");
	assert_string_equal(file_of(after[0].thread), "/new");
	next_at(6);
}

FIXTURE_TEST(no_sample_is_routine_when_a_name_is_due)
{
	struct routine_sample samples[4];

	for (uint64_t time = 1; time <= 4; time++)
		add_sample(time);
	next_at(1);
	machine_announce(
		sequencer.machine, PID,
		&(struct jit_function){TEXT, 8, bytes_of_string("f"), .since = 3, .used_from = 3});
	assert_int_equal(take_routine(samples, 4), 1);
	assert_null(machine_find_code(sequencer.machine, samples[0].thread->process, TEXT).name);
	assert_non_null(
		machine_find_code(sequencer.machine, next_at(3).thread->process, TEXT).name);
}

FIXTURE_TEST(a_filter_drops_other_times_but_only_marks_other_threads)
{
	vec_push(&filter.times, (struct time_range){2, .last = 4});
	vec_push(&filter.tids, PID);
	sequencer.filter = &filter;
	add_sample(1);
	add(2, (struct event){EVENT_SAMPLE, .tid = PID + 1});
	add(3, (struct event){EVENT_GAP, .tid = PID + 1});
	add_sample(4);
	assert_false(next_at(2).is_chosen);
	assert_true(next_at(3).is_chosen);
	assert_true(next_at(4).is_chosen);
}

FIXTURE_TEST(a_held_event_outlives_its_source_but_for_what_lasts)
{
	uint8_t file[] = "lasting", ring[] = "record";
	struct event event = {EVENT_SAMPLE, .record = bytes_of(ring, sizeof(ring)),
			      .sample = {SAMPLE_RAW | SAMPLE_USER_STACK,
					 .raw = bytes_of(ring + 2, 5),
					 .user_stack = bytes_of(file, sizeof(file))}};

	event_store_hold(&store, &event, bytes_of(file, sizeof(file)));
	memset(ring, 0, sizeof(ring));
	assert_string_equal(event.sample.raw.data, "cord");
	assert_ptr_equal(event.sample.raw.data, event.record.data + 2);
	assert_ptr_equal(event.sample.user_stack.data, file);
}
