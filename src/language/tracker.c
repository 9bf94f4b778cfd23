#include "language/tracker.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "language/runtime_file.h"

enum { MOST_FRAMES = 2048 }; /* with a chain of any length, they take half a record */

struct guest {
	const struct runtime_file *runtime;
	struct language_process process;
	void *instance; /* NULL until its first sample */
};

typedef VEC(struct guest *) guest_list;

struct found_frame {
	struct language_frame frame;
	size_t place, order; /* in the chain, and among those that were added */
};

struct language_tracker {
	struct sightings *sightings;
	clockid_t clock;
	struct map runtimes;  /* by runtime_key() */
	struct map processes; /* a guest_list, by pid */
	size_t stepper_count; /* of the guests */
	struct intern troubles;

	/* The sample in hand. */
	struct language_sample sample;
	struct machine *machine;
	int32_t pid;
	const guest_list *guests;
	const struct guest *asked;
	sighting_words sighting;
	VEC(struct found_frame) found;
	VEC(uint64_t) words;
};

struct language_tracker *language_tracker_new(struct sightings *sightings, clockid_t clock)
{
	struct language_tracker *self = NEW(struct language_tracker);

	self->sightings = sightings;
	self->clock = clock;
	return self;
}

static void detach(struct guest *guest)
{
	if (guest->instance)
		guest->runtime->provider->detach(guest->instance);
	guest->instance = NULL;
}

static void free_guests(struct language_tracker *self, guest_list *guests)
{
	vec_each(guest, guests) {
		detach(*guest);
		self->stepper_count -= (*guest)->runtime->provider->step != NULL;
		free(*guest);
	}
	vec_free(guests);
	free(guests);
}

void language_tracker_free(struct language_tracker *self)
{
	if (!self)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&self->processes, entry));)
		free_guests(self, entry->value.pointer);
	for (struct map_entry *entry = NULL; (entry = map_next(&self->runtimes, entry));)
		runtime_file_free(entry->value.pointer);
	map_free(&self->processes);
	map_free(&self->runtimes);
	intern_free(&self->troubles);
	vec_free(&self->sighting);
	vec_free(&self->found);
	vec_free(&self->words);
	free(self);
}

static void forget_process(struct language_tracker *self, int32_t pid)
{
	guest_list *guests = map_get(&self->processes, (uint32_t)pid);

	if (!guests)
		return;
	free_guests(self, guests);
	map_remove(&self->processes, (uint32_t)pid);
}

static struct guest *add_guest(struct language_tracker *self, int32_t pid,
			       const struct runtime_file *runtime, uint64_t bias)
{
	union map_value *slot = map_slot(&self->processes, (uint32_t)pid);
	guest_list *guests = slot->pointer ? slot->pointer : (slot->pointer = NEW(guest_list));

	/* It may have several executable segments, or map its own code again, as V8 does. */
	vec_each(guest, guests)
		if ((*guest)->runtime == runtime)
			return *guest;
	vec_push(guests, NEW(struct guest));
	**vec_last(guests) = (struct guest){
		runtime, .process = {{.pid = pid}, bias, .sightings = self->sightings}};
	self->stepper_count += runtime->provider->step != NULL;
	return *vec_last(guests);
}

void language_tracker_observe(struct language_tracker *self, const struct event *event,
			      const struct thread *thread)
{
	bool is_born = event->type == EVENT_FORK && event->pid != event->task.parent_pid &&
		       !event->task.synthesized;

	if (is_born || (event->type == EVENT_COMM && event->comm.is_exec) ||
	    (event->type == EVENT_EXIT && process_has_ended(thread->process)))
		forget_process(self, event->pid);
	const guest_list *inherited =
		is_born ? map_get(&self->processes, (uint32_t)event->task.parent_pid) : NULL;

	for (size_t i = 0; inherited && i < inherited->count; i++)
		add_guest(self, event->pid, inherited->items[i]->runtime,
			  inherited->items[i]->process.bias);
}

static uint64_t runtime_key(const struct mmap_event *mmap, const struct elf_file *file)
{
	uint64_t key = hash_pair(hash_bytes(mmap->path, strlen(mmap->path)), file->bytes.size);

	if (file->build_id.size)
		return hash_pair(key, hash_bytes(file->build_id.bytes, file->build_id.size));
	return hash_pair(hash_pair(key, mmap->inode), mmap->inode_generation);
}

void language_tracker_add_mapping(struct language_tracker *self, int32_t pid,
				  const struct mmap_event *mmap, struct elf_file *file)
{
	const struct language_provider *provider = language_provider_of(file);
	uint64_t bias;

	if (!provider)
		return;
	union map_value *runtime = map_slot(&self->runtimes, runtime_key(mmap, file));

	if (!runtime->pointer)
		runtime->pointer = runtime_file_load(provider, file, mmap->path);
	if (!runtime_file_bias(runtime->pointer, mmap, &bias))
		return;
	struct guest *guest = add_guest(self, pid, runtime->pointer, bias);

	/* A host may unload it, and load it again. */
	if (runtime_file_is_loaded_by(runtime->pointer, mmap)) {
		detach(guest);
		guest->process.bias = bias;
	}
}

bool language_tracker_follows(const struct language_tracker *self, int32_t pid)
{
	return self && map_find(&self->processes, (uint32_t)pid);
}

bool language_tracker_is_hurried(const struct language_tracker *self)
{
	return self->stepper_count;
}

static uint64_t digest_of(const struct language_function *function)
{
	const char *const texts[] = {function->language, function->name, function->file,
				     function->runtime};
	uint64_t digest = digest_add_number(0, map_key_pair(function->role, function->first_line));

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		digest = digest_add(digest, bytes_of(texts[i], strlen(texts[i]) + 1));
	return digest;
}

static struct language_frame make_frame(struct language_tracker *self,
					struct language_function function)
{
	function.language = self->asked->runtime->provider->language;
	function.runtime = self->asked->runtime->path;
	function.digest = digest_of(&function);
	machine_add_language_function(self->machine, &function);
	return (struct language_frame){.function = function.digest};
}

void language_sample_add(struct language_sample *sample, size_t carrier,
			 const struct language_function *function, uint32_t line, unsigned flags)
{
	static const struct language_function too_many = {
		LANGUAGE_GAP, "a stack had more of them than a sample holds", .file = ""};
	struct language_tracker *self = CONTAINER_OF(sample, struct language_tracker, sample);
	size_t count = self->found.count;

	if (count >= MOST_FRAMES)
		return;
	bool is_last = count == MOST_FRAMES - 1;
	struct language_frame frame = make_frame(self, is_last ? too_many : *function);

	frame.line = is_last ? 0 : line;
	frame.flags = is_last ? 0 : (uint16_t)flags;
	vec_push(&self->found, (struct found_frame){frame, carrier, count});
}

uint64_t language_sample_now(struct language_sample *sample)
{
	struct language_tracker *self = CONTAINER_OF(sample, struct language_tracker, sample);

	return self->clock == -1 ? sample->time : MAX(sample->time, clock_read_ns(self->clock));
}

bool language_sample_is_anonymous(struct language_sample *sample, size_t place)
{
	struct language_tracker *self = CONTAINER_OF(sample, struct language_tracker, sample);
	const struct process *process = machine_find_process(self->machine, self->pid);
	uint64_t pc = chain_frame_pc(sample->chain->items[place]);
	const struct image *image =
		process ? machine_find_code(self->machine, process, pc).image : NULL;

	return image && image->key.kind == IMAGE_ANONYMOUS;
}

/* Makes it the one whose frames are added, unless it has none to give. */
static bool ask(struct language_tracker *self, struct guest *guest)
{
	const struct runtime_file *runtime = guest->runtime;

	if (runtime->loaded && !guest->instance)
		guest->instance = runtime->provider->attach(runtime->loaded, &guest->process);
	self->asked = guest;
	return guest->instance;
}

static enum foreign_step step(void *context, struct foreign_frame *frame)
{
	struct language_tracker *self = context;
	enum foreign_step result = FOREIGN_PASSES;

	vec_each(guest, self->guests) {
		const struct language_provider *provider = (*guest)->runtime->provider;

		if (result == FOREIGN_PASSES && provider->step && ask(self, *guest))
			result = provider->step((*guest)->instance, &self->sample, frame);
	}
	return result;
}

static struct words words_in_memory(const uint64_t *words, size_t count)
{
	return (struct words){(const uint8_t *)words, (uint32_t)count, host_is_big_endian()};
}

static struct words find_sighting(struct language_tracker *self, const struct event *sample)
{
	if (sample->sample.has & SAMPLE_SIGHTING)
		return sample->sample.language;
	sightings_take(self->sightings, sample->tid, sample->time, &self->sighting);
	return words_in_memory(self->sighting.items, self->sighting.count);
}

struct foreign_stepper language_tracker_begin(struct language_tracker *self,
					      struct machine *machine, const struct event *sample,
					      const chain_frames *chain)
{
	struct foreign_stepper stepper = {.context = self};

	self->machine = machine;
	self->pid = sample->pid;
	self->guests = map_get(&self->processes, (uint32_t)sample->pid);
	self->found.count = 0;
	self->sample = (struct language_sample){
		sample->tid, sample->time, .sighting = find_sighting(self, sample), .chain = chain};
	self->sample.age = language_sample_now(&self->sample) - sample->time;
	vec_each(guest, self->guests)
		if ((*guest)->runtime->loaded && (*guest)->runtime->provider->step)
			stepper.step = step;
	return stepper;
}

static void note_trouble(struct language_tracker *self, const struct guest *guest)
{
	const struct runtime_file *runtime = guest->runtime;
	const char *why = runtime->refusal ? runtime->refusal : guest->process.trouble;

	if (!why && guest->process.memory.is_refused)
		why = "sonde may not read its memory, which takes the right to ptrace it";
	if (!why)
		return;
	SCOPED_FREE char *note =
		xasprintf("%s has only native frames, and none of %s: %s",
			  path_basename(runtime->path), runtime->provider->language, why);

	intern_add_string(&self->troubles, note);
}

static int by_place(const void *left, const void *right)
{
	const struct found_frame *a = left, *b = right;

	return a->place != b->place ? COMPARE(a->place, b->place) : COMPARE(a->order, b->order);
}

struct words language_tracker_finish(struct language_tracker *self, enum stack_end end)
{
	const chain_frames *chain = self->sample.chain;
	size_t place = 0;
	uint16_t carrier = 0;

	self->sample.end = end;
	vec_each(guest, self->guests) {
		const struct language_provider *provider = (*guest)->runtime->provider;

		if (provider->finish && ask(self, *guest))
			provider->finish((*guest)->instance, &self->sample);
		note_trouble(self, *guest);
	}
	vec_sort(&self->found, by_place);
	vec_reserve(&self->words, LANGUAGE_FRAME_WORDS * self->found.count);
	for (size_t i = 0; i < self->found.count; i++) {
		struct found_frame *found = &self->found.items[i];

		for (; place < MIN(found->place, chain->count); place++)
			if (!(chain->items[place].flags & FRAME_MISSING))
				carrier++;
		found->frame.carrier = carrier;
		language_frame_store(found->frame, &self->words.items[LANGUAGE_FRAME_WORDS * i]);
	}
	return words_in_memory(self->words.items, LANGUAGE_FRAME_WORDS * self->found.count);
}

uint16_t language_tracker_gil(const struct language_tracker *self, const struct event *event)
{
	return self->sample.tid == event->tid && self->sample.time == event->time ? self->sample.gil
										  : 0;
}

void language_tracker_describe_troubles(const struct language_tracker *self, string_list *notes)
{
	for (uint32_t id = 0; id < intern_count(&self->troubles); id++)
		vec_push(notes, xstrdup(intern_string(&self->troubles, id)));
}
