#include "record/perf/core_reader.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/proc.h"
#include "record/host/host.h"
#include "record/host/thread.h"
#include "record/perf/raw_record.h"

#define WAKE_SIGNAL SIGURG /* should a stray one reach another thread, it is ignored */

/*
 * The way out of an interrupt, from the wake-up and from the sample's time. The unit is the time
 * that this machine takes to read a line of /proc, and no less than this.
 */
#define SHORTEST_UNIT_NS 2500
enum { SHORT_DELAY_UNITS = 4, SHORT_STAY_UNITS = 12 };

enum {
	MOST_SAMPLES = 256, /* in one round */
	COMPARED_BYTES = 4096,
	FIRST_READINGS = 4, /* to find the unit: the first is slow */
};

struct pending_sample {
	uint32_t pid, tid;
	uint64_t time, sp, ip;
	uint64_t top_hash; /* of the first bytes of its stack copy */
	size_t top_size;
	bool is_wait, is_in_kernel;

	uint64_t left_at; /* when its thread next left the CPU; or 0 */
	bool is_stale;    /* its thread has had another turn on the CPU */
	bool is_asleep;   /* that thread, after the look */
	size_t first_word, word_count;
};

/* Samples that did not wake the reader say nothing of how long ago they were taken. */
enum duty { DUTY_OFF, DUTY_BEGINS, DUTY_ON, DUTY_OVER };

struct core_reader {
	const struct core_reading *shared;
	uint32_t cpu;
	pthread_t thread;
	sem_t has_started;
	uint32_t tid; /* 0 if it may not run on its CPU */
	_Atomic enum duty duty;

	struct ring_glance glance, switches; /* the second may have no ring */
	struct sighter sighter;
	struct schedstat account; /* its own, when it last looked */
	uint64_t unit_ns;
	bool is_late; /* the signal came while it slept on something else, such as a lock */
	VEC(struct pending_sample) samples;
	sighting_words words;
};

static struct cursor part_of(struct bytes record, uint32_t start, uint32_t end)
{
	return cursor_within(record, start, end - start, host_is_big_endian());
}

static uint64_t register_in(struct cursor regs, uint64_t mask, const struct arch *arch,
			    uint8_t slot)
{
	const uint8_t *at = memchr(arch->perf_regs.slots, slot, arch->perf_regs.count);
	uint64_t before = (UINT64_C(1) << (at - arch->perf_regs.slots)) - 1;

	/* The ABI comes before the registers. */
	cursor_skip(&regs, 8 * (1 + count_bits(mask & before)));
	return cursor_u64(&regs);
}

static void parse_user_state(const struct arch *arch, const struct layout *layout,
			     struct bytes record, struct pending_sample *sample)
{
	uint64_t mask = layout->attr.fields.sample_regs_user;
	struct sample_parts parts;

	if (!layout_locate(layout, record, host_is_big_endian(), &parts))
		return;
	struct cursor regs = part_of(record, parts.user_regs, parts.user_stack);
	struct cursor stack = part_of(record, parts.user_stack, parts.weight);
	struct bytes copy = cursor_bytes(&stack, cursor_u64(&stack));
	uint64_t valid = cursor_u64(&stack);

	sample->sp = register_in(regs, mask, arch, arch->sp);
	sample->ip = register_in(regs, mask, arch, SLOT_PC);
	sample->top_size = MIN(MIN(valid, copy.size), COMPARED_BYTES);
	sample->top_hash = sample->top_size ? hash_bytes(copy.data, sample->top_size) : 0;
}

static void take_switch(void *context, struct bytes record)
{
	struct core_reader *self = context;
	struct perf_event_header header = header_of(record);

	if (header.type != PERF_RECORD_SWITCH)
		return;
	struct trailer told = READ_AT(struct trailer, record.data + sizeof(header));

	vec_each(sample, &self->samples) {
		if (sample->tid != told.tid || sample->time > told.time)
			continue;
		if (!(header.misc & PERF_RECORD_MISC_SWITCH_OUT))
			sample->is_stale = true;
		else if (!sample->left_at)
			sample->left_at = told.time;
	}
}

/* A thread that is sampled at another place has moved, whatever the scheduler's accounts say. */
static void outdate_earlier(struct core_reader *self, const struct pending_sample *latest)
{
	vec_each(sample, &self->samples)
		if (sample->tid == latest->tid &&
		    (sample->sp != latest->sp || sample->ip != latest->ip))
			sample->is_stale = true;
}

static void take_record(void *context, struct bytes record)
{
	struct core_reader *self = context;
	struct perf_event_header header = header_of(record);

	take_switch(self, record);
	if (header.type != PERF_RECORD_SAMPLE || record.size < sizeof(struct sample_head))
		return;
	struct sample_head head = READ_AT(struct sample_head, record.data);
	const struct sighted_event *event = map_get(&self->shared->events, head.id);

	if (!event || self->samples.count == MOST_SAMPLES)
		return;
	vec_push(&self->samples,
		 (struct pending_sample){head.pid, head.tid, head.time, .is_wait = event->is_wait,
					 .is_in_kernel =
						 (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
						 PERF_RECORD_MISC_KERNEL});
	parse_user_state(self->shared->arch, &event->layout, record, vec_last(&self->samples));
	outdate_earlier(self, vec_last(&self->samples));
}

/*
 * How long it waited for the CPU after it was woken. UINT64_MAX if it has lost it again since, or
 * it was no sample that woke it.
 */
static uint64_t take_delay(struct core_reader *self)
{
	struct schedstat before = self->account;
	uint64_t start = clock_now_ns();
	bool is_read = task_schedstat(self->tid, &self->account);
	uint64_t took = clock_now_ns() - start;

	self->unit_ns = MAX(MIN(self->unit_ns, took), SHORTEST_UNIT_NS);
	return is_read && self->account.turns == before.turns + 1 && !self->is_late
		       ? self->account.run_delay_ns - before.run_delay_ns
		       : UINT64_MAX;
}

static bool has_same_stack(const struct pending_sample *sample)
{
	uint8_t top[COMPARED_BYTES];

	return sample->top_size &&
	       process_memory_read((int32_t)sample->tid, sample->sp, top, sample->top_size) ==
		       sample->top_size &&
	       hash_bytes(top, sample->top_size) == sample->top_hash;
}

/* A thread that is still this CPU's after the look cannot have run during it. */
static void look_at(struct core_reader *self, struct pending_sample *sample)
{
	struct proc_stat thread;

	if (!sighter_look(&self->sighter, sample->pid,
			  (struct stopped_thread){(int32_t)sample->tid, .sp = sample->sp,
						  .ip = sample->ip}) ||
	    !thread_stat(sample->tid, &thread) || thread.cpu != self->cpu)
		return;
	sample->is_asleep = thread.state != 'R';
	sample->first_word = self->words.count;
	sample->word_count = self->sighter.words.count;
	vec_each(word, &self->sighter.words)
		vec_push(&self->words, *word);
}

static void look_at_samples(struct core_reader *self)
{
	const struct pending_sample *previous = NULL;

	self->words.count = 0;
	vec_each(sample, &self->samples) {
		if (sample->is_stale || !sample->sp)
			continue;
		if (previous && previous->tid == sample->tid) {
			sample->is_asleep = previous->is_asleep;
			sample->first_word = previous->first_word;
			sample->word_count = previous->word_count;
		} else {
			look_at(self, sample);
		}
		previous = sample;
	}
}

static bool has_stood_still(const struct core_reader *self, const struct pending_sample *sample,
			    uint64_t delay_ns, bool knows_switches)
{
	/*
	 * The scheduler's clock stands still from a wake-up that preempts to the switch. The
	 * wake-up takes an interrupt of its own, which a thread in user mode might outrun.
	 */
	if (!delay_ns)
		return sample->is_in_kernel || !sample->top_size || has_same_stack(sample);
	/* A thread that sleeps, and ran here last, would have left a record of any turn since. */
	if (sample->is_wait && sample->is_asleep && ring_glance_is_current(&self->glance))
		return true;
	/*
	 * Preemption may be lazy, or favour a third task. But a thread that left at once may also
	 * have run on to a system call, and that would show on its stack.
	 */
	bool left_at_once = knows_switches && sample->left_at &&
			    sample->left_at - sample->time <= SHORT_STAY_UNITS * self->unit_ns;

	return (left_at_once || delay_ns <= SHORT_DELAY_UNITS * self->unit_ns) &&
	       has_same_stack(sample);
}

static void keep_sure_sightings(struct core_reader *self)
{
	uint64_t delay_ns = take_delay(self);
	bool knows_switches =
		self->switches.ring->control && ring_glance(&self->switches, take_switch, self);

	/* It is moved off a CPU that goes offline. */
	if (sched_getcpu() != (int)self->cpu) {
		host_bind_thread(self->cpu);
		return;
	}
	vec_each(sample, &self->samples)
		if (sample->word_count && !sample->is_stale &&
		    has_stood_still(self, sample, delay_ns, knows_switches))
			sightings_put(self->shared->sightings, (int32_t)sample->tid, sample->time,
				      &(sighting_words){self->words.items + sample->first_word,
							.count = sample->word_count});
}

static void do_round(struct core_reader *self)
{
	const struct ring *ring = self->glance.ring;
	enum duty duty = DUTY_BEGINS;

	atomic_compare_exchange_strong(&self->duty, &duty, DUTY_ON);
	self->samples.count = 0;
	if (!ring_glance(&self->glance, take_record, self) || duty != DUTY_ON)
		self->samples.count = 0;
	look_at_samples(self);
	keep_sure_sightings(self);
	if (ring_waiting_bytes(ring) >= ring_set_watermark(ring->size))
		eventfd_write(self->shared->drain_fd, 1);
}

static void *read_on_core(void *context)
{
	struct core_reader *self = context;
	bool is_bound = host_bind_thread(self->cpu);
	sigset_t wake;

	sigemptyset(&wake);
	sigaddset(&wake, WAKE_SIGNAL);
	pthread_sigmask(SIG_BLOCK, &wake, NULL);
	pthread_setname_np(pthread_self(), "sonde-reader");
	host_make_thread_urgent();
	self->tid = is_bound ? (uint32_t)gettid() : 0;
	for (int i = 0; i < FIRST_READINGS; i++)
		take_delay(self);
	sem_post(&self->has_started);
	while (is_bound && self->duty != DUTY_OVER) {
		self->is_late = sigtimedwait(&wake, NULL, &(struct timespec){0}) == WAKE_SIGNAL;
		if (self->is_late || sigwaitinfo(&wake, NULL) == WAKE_SIGNAL)
			do_round(self);
	}
	return NULL;
}

static void core_reader_free(struct core_reader *self)
{
	ring_glance_free(&self->glance);
	ring_glance_free(&self->switches);
	sighter_free(&self->sighter);
	vec_free(&self->samples);
	vec_free(&self->words);
	sem_destroy(&self->has_started);
	free(self);
}

struct core_reader *core_reader_start(const struct core_reading *shared,
				      const struct cpu_rings *rings)
{
	struct core_reader *self = NEW(struct core_reader);
	struct error ignored;

	*self = (struct core_reader){shared,
				     rings->cpu,
				     .glance = {&rings->rings[RING_SAMPLES]},
				     .switches = {&rings->switches},
				     .sighter = {shared->watch, shared->sightings},
				     .unit_ns = UINT64_MAX};
	sem_init(&self->has_started, 0, 0);
	if (thread_start(&self->thread, read_on_core, self, &ignored)) {
		while (sem_wait(&self->has_started) != 0)
			;
		if (self->tid)
			return self;
		pthread_join(self->thread, NULL);
	}
	core_reader_free(self);
	return NULL;
}

void core_reader_subscribe(const struct core_reader *reader, int counter_fd, bool is_on)
{
	if (is_on) {
		fcntl(counter_fd, F_SETSIG, WAKE_SIGNAL);
		fcntl(counter_fd, F_SETOWN_EX,
		      &(struct f_owner_ex){F_OWNER_TID, (pid_t)reader->tid});
	}
	fcntl(counter_fd, F_SETFL, is_on ? O_ASYNC : 0);
}

static void set_duty(struct core_reader *reader, enum duty duty)
{
	reader->duty = duty;
	pthread_kill(reader->thread, WAKE_SIGNAL);
}

void core_reader_switch(struct core_reader *reader, bool is_on)
{
	if (reader)
		set_duty(reader, is_on ? DUTY_BEGINS : DUTY_OFF);
}

void core_reader_stop(struct core_reader *reader)
{
	if (!reader)
		return;
	set_duty(reader, DUTY_OVER);
	pthread_join(reader->thread, NULL);
	core_reader_free(reader);
}
