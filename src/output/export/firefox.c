#include "output/export/firefox.h"

#include "analysis/flame.h"
#include "analysis/quality.h"
#include "base/format.h"
#include "base/map.h"
#include "output/export/firefox_tables.h"
#include "output/info.h"
#include "stack/frames.h"

/* The first version in which threads share their tables. The profiler upgrades what is older. */
#define FORMAT_VERSION 60

struct firefox {
	struct session *session;
	const struct timeline *timeline;
	enum weighing weighing;
	bool has_several_kinds;
	struct sink *sink;
	struct buf *out;

	struct firefox_tables *tables;
	struct intern pids, tids;
	struct map main_threads;
};

static struct track_sample next_sample(struct track_reader *reader)
{
	track_reader_next(reader);
	return reader->sample;
}

/* In microseconds. A wait, whose leaf is a label, takes none. */
static uint64_t cpu_time_of(const struct firefox *self, bool may_wait, struct track_sample sample)
{
	struct locations *locations = session_locations(self->session);
	struct stack stack =
		may_wait ? locations_stack(locations, sample.stack) : (struct stack){0};
	struct frame_walk leaf = walk_frames(locations, stack, WITHOUT_CUT);
	bool is_wait = frame_next(&leaf) && frame_function(&leaf)->kind == FUNCTION_LABEL;

	return is_wait ? 0 : sample.period / NS_PER_US;
}

static void put_samples(struct firefox *self, const struct track *track)
{
	const struct event_kind *kind =
		track->count ? session_kind(self->session, track->key.kind) : NULL;
	bool is_time = kind && kind->desc->class == EVENT_CLASS_CLOCK;
	bool by_period = kind && weighs_by_period(self->weighing, kind);
	struct track_reader times = {.timeline = self->timeline, .track = track};
	struct track_reader stacks = times, periods = times, cpu_times = times;

	open_table(self->sink, "samples", track->count);
	PUT_COLUMN(self->sink, "time", track->count, format_milliseconds, next_sample(&times).time);
	PUT_COLUMN(self->sink, "stack", track->count, buf_put_dec,
		   firefox_stack_id(self->tables, next_sample(&stacks).stack));
	if (by_period)
		PUT_COLUMN(self->sink, "weight", track->count,
			   (is_time ? format_milliseconds : buf_put_dec),
			   next_sample(&periods).period);
	else
		buf_puts(self->out, ", \"weight\": null");
	if (is_time)
		PUT_COLUMN(self->sink, "threadCPUDelta", track->count, buf_put_dec,
			   cpu_time_of(self, kind->desc->is_wall_clock, next_sample(&cpu_times)));
	json_string(self->out, "weightType", by_period && is_time ? "tracing-ms" : "samples");
	buf_putc(self->out, '}');
}

static void put_gap_data(struct buf *out, const struct timeline_gap *gap)
{
	buf_puts(out, "{\"type\": \"Gap\"");
	json_string(out, "text", gap->text);
	buf_putc(out, '}');
}

static void put_markers(struct firefox *self, const struct timeline_gap *gaps, size_t count)
{
	open_table(self->sink, "markers", count);
	PUT_COLUMN(self->sink, "name", count, buf_put_dec, firefox_string_id(self->tables, "Gap"));
	PUT_COLUMN(self->sink, "startTime", count, format_milliseconds, gaps[row].time);
	PUT_COLUMN(self->sink, "category", count, buf_put_dec, FLAME_CUT);
	PUT_COLUMN(self->sink, "data", count, put_gap_data, &gaps[row]);
	put_constant(self->sink, "endTime", count, "null");
	put_constant(self->sink, "phase", count, "0");
	buf_putc(self->out, '}');
}

/* Ids must be unique, so one that `owner` is not the first to use is like "4242.1". */
static void put_unique_id(struct firefox *self, const char *key, struct intern *owners, int32_t id,
			  uint32_t owner)
{
	uint32_t first[] = {(uint32_t)id, NO_ID}, own[] = {(uint32_t)id, owner};
	uint32_t first_at = intern_add(owners, first, sizeof(first));

	json_key(self->out, key);
	buf_printf(self->out, "\"%d", id);
	if (intern_add(owners, own, sizeof(own)) != first_at + 1)
		buf_printf(self->out, ".%u", owner);
	buf_putc(self->out, '"');
}

static void open_thread(struct firefox *self, const struct track_key *key, uint32_t index,
			const char *process, const char *name)
{
	const char *host = timeline_stream_name(self->session, key->stream);
	SCOPED_FREE char *process_name =
		xasprintf("%s%s%s", host ? host : "", host ? ": " : "", process);

	json_open(self->out, NULL, '{');
	json_string(self->out, "name", name);
	json_string(self->out, "processName", process_name);
	put_unique_id(self, "pid", &self->pids, key->pid,
		      key->pid == ID_UNKNOWN ? index : key->stream);
	put_unique_id(self, "tid", &self->tids, key->tid, index);
	buf_puts(self->out, ", \"processType\": \"default\", \"processStartupTime\": 0, "
			    "\"processShutdownTime\": null, \"registerTime\": 0, "
			    "\"unregisterTime\": null, \"pausedRanges\": [], "
			    "\"showMarkersInTimeline\": true");
}

/* A process has one main thread, shown under the process's name. That would hide an event's. */
static bool takes_main_thread(struct firefox *self, const struct track_key *key)
{
	return key->pid == key->tid && !self->has_several_kinds &&
	       !map_slot(&self->main_threads, map_key_pair(key->stream, (uint32_t)key->pid))
			->number++;
}

static void put_thread(struct firefox *self, const struct track *track, uint32_t index)
{
	const struct track_key *key = &track->key;
	SCOPED_BUF name = {0};

	buf_puts(&name, session_comm(self->session, key->comm));
	if (self->has_several_kinds)
		buf_printf(&name, " (%s)", session_kind(self->session, key->kind)->name);
	open_thread(self, key, index, session_comm(self->session, key->process_comm),
		    buf_string(&name));
	json_bool(self->out, "isMainThread", takes_main_thread(self, key));
	put_samples(self, track);
	put_markers(self, NULL, 0);
	buf_putc(self->out, '}');
}

/* A gap belongs to no thread, so each recording's gaps get a track of their own. */
static uint32_t put_threads(struct firefox *self)
{
	const struct timeline *timeline = self->timeline;
	uint32_t count = 0;

	json_open(self->out, "threads", '[');
	vec_each(track, &timeline->tracks)
		put_thread(self, track, count++);
	for (size_t first = 0, end = 0; first < timeline->gaps.count; first = end) {
		const struct timeline_gap *gaps = timeline->gaps.items;
		struct track none = {
			.key = {gaps[first].stream, .pid = ID_UNKNOWN, .tid = ID_UNKNOWN}};

		while (end < timeline->gaps.count && gaps[end].stream == gaps[first].stream)
			end++;
		open_thread(self, &none.key, count++, "Gaps", "Gaps");
		json_bool(self->out, "isMainThread", true);
		put_samples(self, &none);
		put_markers(self, gaps + first, end - first);
		buf_putc(self->out, '}');
	}
	buf_putc(self->out, ']');
	return count;
}

static void put_categories(struct buf *out)
{
	static const char *const categories[][2] = {
		[FLAME_USER] = {"User", "yellow"}, [FLAME_KERNEL] = {"Kernel", "blue"},
		[FLAME_JIT] = {"JIT", "green"},    [FLAME_LABEL] = {"Other", "grey"},
		[FLAME_CUT] = {"Missing", "red"},  [FLAME_LANGUAGE] = {"Language", "purple"},
	};

	json_open(out, "categories", '[');
	for (size_t i = 0; i < COUNT_OF(categories); i++) {
		json_open(out, NULL, '{');
		json_string(out, "name", categories[i][0]);
		json_string(out, "color", categories[i][1]);
		buf_puts(out, ", \"subcategories\": [\"Other\"]}");
	}
	buf_putc(out, ']');
}

static void put_notes(struct firefox *self)
{
	SCOPED_STRING_LIST notes = {0};
	struct buf *out = self->out;

	quality_describe(self->session, &notes);
	timeline_clock_describe(&self->timeline->clock, self->session, &notes);
	if (!notes.count)
		return;
	buf_puts(out, ", \"extra\": [{\"label\": \"What this profile lacks\", \"entries\": [");
	vec_each(note, &notes) {
		json_open(out, NULL, '{');
		buf_puts(out, "\"label\": \"Warning\", \"format\": \"string\"");
		json_string(out, "value", *note);
		buf_putc(out, '}');
	}
	buf_puts(out, "]}]");
}

/* The time between two samples of a busy thread. The profiler draws a sample this wide. */
static uint64_t interval_of(const struct firefox *self)
{
	if (!self->timeline->tracks.count)
		return NS_PER_MS;
	const struct event_kind *kind =
		session_kind(self->session, self->timeline->tracks.items->key.kind);

	if (kind->desc->frequency)
		return MAX(1, NS_PER_SEC / kind->desc->frequency);
	return kind->desc->class == EVENT_CLASS_CLOCK ? event_kind_mean_period(kind) : NS_PER_MS;
}

static void put_meta(struct firefox *self, uint32_t thread_count)
{
	struct buf *out = self->out;
	SCOPED_BUF origin = {0};

	info_put_origin(&origin, self->session);
	json_open(out, "meta", '{');
	json_unsigned(out, "preprocessedProfileVersion", FORMAT_VERSION);
	json_string(out, "product", buf_string(&origin));
	json_key(out, "interval");
	format_milliseconds(out, interval_of(self));
	buf_puts(
		out,
		", \"version\": 24, \"importedFrom\": \"sonde\", \"startTime\": 0, \"processType\": 0, "
		"\"stackwalk\": 1, \"symbolicated\": true, \"usesOnlyOneStackType\": true, "
		"\"sourceCodeIsNotOnSearchfox\": true, \"markerSchema\": [{\"name\": \"Gap\", "
		"\"display\": [\"marker-chart\", \"marker-table\", \"timeline-overview\"], "
		"\"tableLabel\": \"{marker.data.text}\", "
		"\"fields\": [{\"key\": \"text\", \"label\": \"Missing\", \"format\": \"string\"}]}]");
	buf_puts(
		out,
		", \"sampleUnits\": {\"time\": \"ms\", \"eventDelay\": \"ms\", \"threadCPUDelta\": \"µs\"}");
	/* Left to itself, the profiler hides the tracks of the gaps, which have no samples. */
	if (self->timeline->gaps.count)
		PUT_COLUMN(self->sink, "initialVisibleThreads", thread_count, buf_put_dec, row);
	put_categories(out);
	put_notes(self);
	buf_putc(out, '}');
}

void firefox_write(struct session *session, const struct timeline *timeline, enum weighing weighing,
		   struct sink *sink)
{
	struct firefox self = {.session = session,
			       .timeline = timeline,
			       .weighing = weighing,
			       .sink = sink,
			       .out = &sink->buf,
			       .tables = firefox_tables_new(session_locations(session), sink)};

	vec_each(track, &timeline->tracks)
		self.has_several_kinds |= track->key.kind != timeline->tracks.items->key.kind;
	session_name_all(session);
	buf_putc(self.out, '{');
	put_meta(&self, put_threads(&self));
	firefox_tables_finish(self.tables);
	buf_puts(self.out, "}\n");
	intern_free(&self.pids);
	intern_free(&self.tids);
	map_free(&self.main_threads);
}
