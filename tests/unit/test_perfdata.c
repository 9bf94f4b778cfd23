/* What the writer writes the reader gives back, for random events in every form of the file. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "perfdata/encode.h"
#include "perfdata/reader.h"
#include "perfdata/writer.h"
#include "source/order.h"
#include "unit.h"

#define PATH "written.data"

enum {
	EVENTS = 3,
	SAMPLES = 400,
	ROUND = 50,
	ATTACHMENT_SIZE = 150000, /* three records */
	START_TIME = 1000,
};

struct trial {
	uint64_t seed;
	struct writer_options options;
	bool as_stream, finished;
	union attr attrs[EVENTS];
	uint64_t seen_samples, seen_names;
};

/* The value of a field of a sample, or of an attr, that writing and checking agree on. */
static uint64_t value(const struct trial *trial, uint64_t index, uint64_t field)
{
	return hash_pair(hash_pair(trial->seed, index), field);
}

static void choose_attrs(struct trial *trial)
{
	for (uint64_t i = 0; i < EVENTS; i++) {
		uint64_t type = value(trial, i, 'T') & (PERF_SAMPLE_MAX - 1);

		if (type & PERF_SAMPLE_WEIGHT)
			type &= ~(uint64_t)PERF_SAMPLE_WEIGHT_STRUCT;
		trial->attrs[i].fields = (struct perf_event_attr){
			.type = PERF_TYPE_RAW,
			.config = value(trial, i, 'C'),
			.sample_period = 7 + i,
			.sample_type = type | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME,
			.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_LOST,
			.branch_sample_type = value(trial, i, 'B') & PERF_SAMPLE_BRANCH_HW_INDEX,
			.sample_regs_user = value(trial, i, 'U'),
			.sample_regs_intr = value(trial, i, 'I'),
			.sample_max_stack = (uint16_t)(100 + i),
			.sample_id_all = 1,
			.exclude_kernel = i == 1,
		};
	}
}

static void put_words(struct encoder to, uint64_t first, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		encode_u64(to, first + i);
}

static void put_branch(struct encoder to, uint64_t word)
{
	uint64_t cycles = word & 0xffff;

	put_words(to, word, 2);
	encode_u64(to, to.big_endian ? UINT64_C(1) << 63 | cycles << 44 : 1 | cycles << 4);
}

static void put_field(const struct perf_event_attr *attr, struct encoder to, uint64_t field,
		      uint64_t word)
{
	uint64_t length = word % 5;

	switch (field) {
	case PERF_SAMPLE_TID:
	case PERF_SAMPLE_CPU:
		encode_u32(to, (uint16_t)word);
		encode_u32(to, (uint16_t)word + 1U);
		break;
	case PERF_SAMPLE_READ:
		put_words(to, word, 3);
		break;
	case PERF_SAMPLE_CALLCHAIN:
		encode_u64(to, length);
		put_words(to, word, length);
		break;
	case PERF_SAMPLE_RAW:
		encode_u32(to, (uint32_t)(8 * length + 4));
		buf_fill(to.out, 'r', 8 * length + 4);
		break;
	case PERF_SAMPLE_BRANCH_STACK:
		encode_u64(to, length);
		put_words(to, 0, attr->branch_sample_type ? 1 : 0);
		for (uint64_t i = 0; i < length; i++)
			put_branch(to, word);
		break;
	case PERF_SAMPLE_REGS_USER:
	case PERF_SAMPLE_REGS_INTR:
		encode_u64(to, word % 3);
		if (word % 3)
			put_words(to, word,
				  count_bits(field == PERF_SAMPLE_REGS_USER
						     ? attr->sample_regs_user
						     : attr->sample_regs_intr));
		break;
	case PERF_SAMPLE_STACK_USER:
	case PERF_SAMPLE_AUX:
		encode_u64(to, 1024 * length);
		buf_fill(to.out, 's', 1024 * length);
		if (field == PERF_SAMPLE_STACK_USER && length)
			encode_u64(to, 1024);
		break;
	default:
		encode_u64(to, word);
	}
}

static void put_sample(const struct trial *trial, struct encoder to, uint64_t index)
{
	static const uint64_t kernel_order[] = {
		PERF_SAMPLE_IP,
		PERF_SAMPLE_TID,
		PERF_SAMPLE_TIME,
		PERF_SAMPLE_ADDR,
		PERF_SAMPLE_ID,
		PERF_SAMPLE_STREAM_ID,
		PERF_SAMPLE_CPU,
		PERF_SAMPLE_PERIOD,
		PERF_SAMPLE_READ,
		PERF_SAMPLE_CALLCHAIN,
		PERF_SAMPLE_RAW,
		PERF_SAMPLE_BRANCH_STACK,
		PERF_SAMPLE_REGS_USER,
		PERF_SAMPLE_STACK_USER,
		PERF_SAMPLE_WEIGHT,
		PERF_SAMPLE_WEIGHT_STRUCT,
		PERF_SAMPLE_DATA_SRC,
		PERF_SAMPLE_TRANSACTION,
		PERF_SAMPLE_REGS_INTR,
		PERF_SAMPLE_PHYS_ADDR,
		PERF_SAMPLE_CGROUP,
		PERF_SAMPLE_DATA_PAGE_SIZE,
		PERF_SAMPLE_CODE_PAGE_SIZE,
		PERF_SAMPLE_AUX,
	};
	const struct perf_event_attr *attr = &trial->attrs[index % EVENTS].fields;
	size_t start = encode_record_begin(to, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);

	encode_u64(to, 100 + index % EVENTS);
	for (size_t i = 0; i < COUNT_OF(kernel_order); i++) {
		uint64_t field = kernel_order[i];

		if (attr->sample_type & field)
			put_field(attr, to, field,
				  field == PERF_SAMPLE_TIME ? START_TIME + index
							    : value(trial, index, field));
	}
	encode_record_end(to, start);
}

static void put_notes(struct writer *writer)
{
	struct build_id id = build_id_from(bytes_of_string("identity"));
	SCOPED_BUF attachment = {0};

	for (int i = 0; i < ATTACHMENT_SIZE; i++)
		buf_putc(&attachment, (char)(i % 251));
	writer_put_attachment(writer, "long", buf_bytes(&attachment));
	writer_add_build_id(writer, "/bin/x", &id, MODE_USER);
	writer_put_image_symbol(
		writer, &(struct image_symbol_event){"/bin/x", id, 4096, 16, .name = "main"});
	writer_put_jit_function(writer, &(struct jit_function_event){
						42, {4096, 16, .name = bytes_of_string("jit")}});
	writer_put_process(writer, &(struct event){.time = START_TIME + SAMPLES, .pid = 42},
			   &(struct process_facts){.uid = 1000});
}

static bool write_file(struct trial *trial, struct error *err)
{
	SCOPED_FD fd = open(PATH, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	SCOPED_BUF record = {0};

	trial->options.fd = fd;
	trial->options.path = PATH;
	struct writer *writer = writer_new(&trial->options);

	choose_attrs(trial);
	for (uint64_t i = 0, id = 100; i < EVENTS; i++, id++)
		writer_add_event(writer, &(struct writer_event){trial->attrs[i], &"abc"[i], &id, 1,
								i == 1 ? 2 : 0});
	writer_describe_machine(writer,
				&(struct writer_machine){.hostname = "host", .arch = "ppc"});
	assert_true(writer_start(writer, err));
	for (uint64_t i = 0; i < SAMPLES; i++) {
		record.size = 0;
		put_sample(trial, (struct encoder){&record, trial->options.big_endian}, i ^ 1);
		writer_put(writer, buf_bytes(&record));
		if (i % ROUND == ROUND - 1)
			writer_end_round(writer);
	}
	put_notes(writer);
	bool written = trial->finished ? writer_finish(writer, err) : writer_flush(writer, err);

	writer_free(writer);
	return written;
}

static void check_words(struct words words, uint64_t first, uint64_t count)
{
	assert_int_equal(words.count, count);
	for (uint64_t i = 0; i < count; i++)
		assert_int_equal(words_at(words, i), first + i);
}

static void check_numbers(const struct trial *trial, uint64_t index, const struct event *event)
{
	const struct sample *sample = &event->sample;
	const struct {
		uint64_t field, got, mask;
	} numbers[] = {
		{PERF_SAMPLE_IP, sample->ip, UINT64_MAX},
		{PERF_SAMPLE_TID, (uint64_t)event->pid, UINT16_MAX},
		{PERF_SAMPLE_TID, (uint64_t)event->tid - 1, UINT16_MAX},
		{PERF_SAMPLE_CPU, (uint64_t)event->cpu, UINT16_MAX},
		{PERF_SAMPLE_ADDR, sample->addr, UINT64_MAX},
		{PERF_SAMPLE_PERIOD, sample->period, UINT64_MAX},
		{PERF_SAMPLE_WEIGHT, sample->weight, UINT64_MAX},
		{PERF_SAMPLE_WEIGHT_STRUCT, sample->weight, UINT32_MAX},
		{PERF_SAMPLE_DATA_SRC, sample->data_source, UINT64_MAX},
		{PERF_SAMPLE_TRANSACTION, sample->transaction, UINT64_MAX},
		{PERF_SAMPLE_PHYS_ADDR, sample->phys_addr, UINT64_MAX},
		{PERF_SAMPLE_CGROUP, sample->cgroup_id, UINT64_MAX},
		{PERF_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size, UINT64_MAX},
		{PERF_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size, UINT64_MAX},
	};

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (trial->attrs[index % EVENTS].fields.sample_type & numbers[i].field)
			assert_int_equal(numbers[i].got,
					 value(trial, index, numbers[i].field) & numbers[i].mask);
}

static void check_sample(const struct trial *trial, uint64_t index, const struct event *event)
{
	const struct perf_event_attr *attr = &trial->attrs[index % EVENTS].fields;
	const struct sample *sample = &event->sample;
	uint64_t type = attr->sample_type, word;

	assert_int_equal(event->time, START_TIME + index);
	assert_int_equal(event->desc->config, attr->config);
	check_numbers(trial, index, event);
	if (!(type & PERF_SAMPLE_PERIOD))
		assert_int_equal(sample->period, attr->sample_period);
	word = value(trial, index, PERF_SAMPLE_CALLCHAIN);
	if (type & PERF_SAMPLE_CALLCHAIN)
		check_words(sample->callchain, word, word % 5);
	if (type & PERF_SAMPLE_RAW)
		assert_int_equal(sample->raw.size,
				 value(trial, index, PERF_SAMPLE_RAW) % 5 * 8 + 4);
	word = value(trial, index, PERF_SAMPLE_BRANCH_STACK);
	if (type & PERF_SAMPLE_BRANCH_STACK && word % 5) {
		assert_int_equal(sample->branch_count, word % 5);
		assert_int_equal(sample->branches[word % 5 - 1].to, word + 1);
		assert_int_equal(sample->branches[0].cycles, word & 0xffff);
		assert_true(sample->branches[0].mispredicted && !sample->branches[0].predicted);
	}
	word = value(trial, index, PERF_SAMPLE_REGS_USER);
	assert_int_equal(!(sample->has & SAMPLE_USER_REGS),
			 !(type & PERF_SAMPLE_REGS_USER && word % 3));
	if (sample->has & SAMPLE_USER_REGS)
		check_words(sample->user_regs.values, word, count_bits(attr->sample_regs_user));
	word = value(trial, index, PERF_SAMPLE_STACK_USER);
	if (type & PERF_SAMPLE_STACK_USER && word % 5) {
		assert_int_equal(sample->user_stack.size, 1024);
		assert_int_equal(sample->user_stack_filled, word % 5 == 1);
	}
}

static void check_event(struct trial *trial, const struct event *event)
{
	if (event->type == EVENT_SAMPLE) {
		check_sample(trial, trial->seen_samples++, event);
	} else if (event->type == EVENT_IMAGE_SYMBOL) {
		assert_string_equal(event->image_symbol.name, "main");
		assert_int_equal(event->image_symbol.start, 4096);
		assert_true(trial->as_stream || !trial->seen_samples);
		trial->seen_names++;
	} else if (event->type == EVENT_JIT_FUNCTION) {
		assert_true(
			bytes_equal(event->jit_function->function.name, bytes_of_string("jit")));
		assert_true(trial->as_stream || !trial->seen_samples);
		trial->seen_names++;
	} else if (event->type == EVENT_PROCESS_FACTS) {
		assert_int_equal(event->process_facts.uid, 1000);
		assert_int_equal(event->pid, 42);
		assert_int_equal(trial->seen_samples, SAMPLES);
		trial->seen_names++;
	}
}

static ssize_t read_from_cursor(void *context, void *into, size_t size)
{
	struct bytes part = cursor_bytes(context, MIN(MIN(size, 5003), cursor_left(context)));

	memcpy(into, part.data, part.size);
	return (ssize_t)part.size;
}

static struct source *read_file(struct trial *trial)
{
	struct error err = {0};
	struct input file, input;

	assert_true(input_open(&file, PATH, &err));
	struct cursor rest = cursor_over(file.whole, false);

	input = trial->as_stream ? (struct input){PATH, .read = read_from_cursor, .context = &rest}
				 : file;
	struct source *source = perfdata_open(&input, &err);
	struct order order = {0};
	uint64_t settled = 0;

	assert_non_null(source);
	for (enum source_status status = SOURCE_MORE; status == SOURCE_MORE;) {
		status = source->ops->read(source, &order.refs, &settled, &err);
		order_admit(&order);
		for (struct record_ref ref;
		     order_pop(&order, status == SOURCE_MORE ? settled : UINT64_MAX, &ref);) {
			struct event event = {0};

			source->ops->decode(source, ref, &event);
			check_event(trial, &event);
		}
	}
	order_free(&order);
	if (trial->as_stream)
		input_close(&file);
	return source;
}

static void check_recording(const struct trial *trial, const struct recording *recording)
{
	struct event_desc *const *events = recording->events.items;
	struct bytes attachment = recording_attachment(recording, "long");

	assert_int_equal(recording->big_endian, trial->options.big_endian);
	assert_int_equal(!recording->incomplete, trial->finished);
	assert_true(recording->by_sonde);
	assert_string_equal(recording->hostname, "host");
	assert_int_equal(recording->word_size, 4);
	assert_string_equal(events[1]->name, "bc");
	assert_true(events[1]->excludes_kernel && !events[1]->excludes_user);
	assert_int_equal(events[1]->max_stack, 101);
	assert_true(!events[0]->group_leader && events[2]->group_leader == events[1]);
	assert_int_equal(recording->build_ids.count, 1);
	assert_int_equal(recording->build_ids.items[0].id.size, 8);
	assert_int_equal(attachment.size, ATTACHMENT_SIZE);
	assert_int_equal(attachment.data[ATTACHMENT_SIZE - 1], (ATTACHMENT_SIZE - 1) % 251);
}

UNIT_TEST(written_events_come_back)
{
	for (uint64_t seed = 0; seed < 128; seed++) {
		struct trial trial = {.seed = seed,
				      .options = {.big_endian = seed & 1,
						  .pipe = seed & 2,
						  .compression_level = seed & 4 ? 1 : 0},
				      .as_stream = seed & 8,
				      .finished = seed & 16};
		struct error err = {0};

		assert_true(write_file(&trial, &err));
		struct source *source = read_file(&trial);

		assert_int_equal(trial.seen_samples, SAMPLES);
		assert_int_equal(trial.seen_names, 3);
		check_recording(&trial, &source->recording);
		source->ops->close(source);
	}
}

UNIT_TEST(a_full_disk_leaves_whole_records)
{
	struct trial trial = {.finished = true};
	struct error err = {0};
	struct rlimit before;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){20001, before.rlim_max});
	bool written = write_file(&trial, &err);

	setrlimit(RLIMIT_FSIZE, &before);
	assert_false(written);
	assert_non_null(strstr(err.message, "cannot write " PATH));
	SCOPED_BUF file = {0};

	assert_true(file_read(PATH, &file, &err));
	assert_int_equal(load_u64(file.data + 40, false) + load_u64(file.data + 48, false),
			 file.size);
	assert_in_range(file.size, 10000, 20000);
}

UNIT_TEST(a_changed_sample_keeps_its_other_fields)
{
	static const uint64_t chain[] = {7, 8, 9};

	for (uint64_t seed = 0; seed < 200; seed++) {
		struct trial trial = {.seed = seed};
		struct perf_event_attr *attr = &trial.attrs[0].fields;
		struct layout layout;
		struct sample_parts at;
		SCOPED_BUF before = {0};
		SCOPED_BUF changed = {0};
		SCOPED_BUF lean = {0};

		choose_attrs(&trial);
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		layout_compile(&layout, &trial.attrs[0]);
		put_sample(&trial, (struct encoder){&before, seed & 1}, 0);
		assert_true(encode_changed_sample(
			(struct encoder){&changed, seed & 1}, &layout, buf_bytes(&before),
			&(struct sample_changes){chain, 3, 5, true, false}));
		attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
		layout_compile(&layout, &trial.attrs[0]);
		put_sample(&trial, (struct encoder){&lean, seed & 1}, 0);
		assert_true(layout_locate(&layout, buf_bytes(&lean), seed & 1, &at));
		const uint8_t *record = (const uint8_t *)changed.data;

		assert_int_equal(record_misc(record, seed & 1), 5 << 8 | PERF_RECORD_MISC_USER);
		assert_int_equal(record_size(record, seed & 1), at.chain + 32 + lean.size - at.raw);
		assert_memory_equal(record + 8, lean.data + 8, at.chain - 8);
		check_words((struct words){record + at.chain + 8, 3, seed & 1}, 7, 3);
		assert_memory_equal(record + at.chain + 32, lean.data + at.raw, lean.size - at.raw);
	}
}
