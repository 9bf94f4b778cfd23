#include "perfdata/writer_state.h"

/* Empties a feature, for the caller to fill. */
static struct encoder writer_begin_feature(struct writer *writer, enum feature id)
{
	writer->features[id].present = true;
	writer->features[id].data.size = 0;
	return writer_encoder(writer, &writer->features[id].data);
}

void writer_set_feature(struct writer *writer, enum feature id, struct bytes data)
{
	buf_put_bytes(writer_begin_feature(writer, id).out, data);
}

static void set_string(struct writer *writer, enum feature id, const char *string)
{
	if (string)
		encode_feature_string(writer_begin_feature(writer, id), string);
}

static void set_command_line(struct writer *writer, const char *const *argv)
{
	struct encoder to = writer_begin_feature(writer, FEATURE_COMMAND_LINE);
	uint32_t count = 0;

	while (argv[count])
		count++;
	encode_u32(to, count);
	for (uint32_t i = 0; i < count; i++)
		encode_feature_string(to, argv[i]);
}

static void set_pmus(struct writer *writer, const struct pmu_mapping *pmus, size_t count)
{
	struct encoder to = writer_begin_feature(writer, FEATURE_PMU_MAPPINGS);

	encode_u32(to, (uint32_t)count);
	for (size_t i = 0; i < count; i++) {
		encode_u32(to, pmus[i].type);
		encode_feature_string(to, pmus[i].name);
	}
}

void writer_describe_machine(struct writer *writer, const struct writer_machine *machine)
{
	set_string(writer, FEATURE_HOSTNAME, machine->hostname);
	set_string(writer, FEATURE_OS_RELEASE, machine->os_release);
	set_string(writer, FEATURE_ARCH, machine->arch);
	set_string(writer, FEATURE_VERSION, machine->recorder);
	set_string(writer, FEATURE_CPU_NAME, machine->cpu_name);
	set_string(writer, FEATURE_CPU_ID, machine->cpu_id);
	if (machine->cpus_available) {
		struct encoder to = writer_begin_feature(writer, FEATURE_CPU_COUNT);

		encode_u32(to, machine->cpus_available);
		encode_u32(to, machine->cpus_online);
	}
	if (machine->memory_kb)
		encode_u64(writer_begin_feature(writer, FEATURE_MEMORY), machine->memory_kb);
	if (machine->argv)
		set_command_line(writer, machine->argv);
	if (machine->pmu_count)
		set_pmus(writer, machine->pmus, machine->pmu_count);
	if (machine->wall_clock_ns) {
		struct encoder to = writer_begin_feature(writer, FEATURE_CLOCK_DATA);

		encode_u32(to, 1); /* the version */
		encode_u32(to, machine->clock_id);
		encode_u64(to, machine->wall_clock_ns);
		encode_u64(to, machine->clock_ns);
	}
}

void writer_set_sample_times(struct writer *writer, uint64_t first, uint64_t last)
{
	encode_words(writer_begin_feature(writer, FEATURE_SAMPLE_TIME), (uint64_t[]){first, last},
		     2);
}

uint32_t writer_attr_size(const struct writer *writer)
{
	uint32_t size = ATTR_SIZE_PERF_6_1;

	vec_each(event, &writer->events)
		for (uint32_t at = size; at < ATTR_SIZE_KNOWN; at += 8)
			if (load_u64(event->attr.bytes + at, false))
				size = at + 8;
	return size;
}

static void set_event_descs(struct writer *writer)
{
	struct encoder to = writer_begin_feature(writer, FEATURE_EVENT_DESC);
	uint32_t attr_size = writer_attr_size(writer);

	encode_u32(to, (uint32_t)writer->events.count);
	encode_u32(to, attr_size);
	vec_each(event, &writer->events) {
		attr_write(to.out, &event->attr, attr_size, to.big_endian);
		encode_u32(to, (uint32_t)event->id_count);
		encode_feature_string(to, event->name);
		encode_words(to, event->ids, event->id_count);
	}
}

static void set_groups(struct writer *writer)
{
	uint32_t count = 0;

	vec_each(event, &writer->events)
		count += event->group_size > 1;
	if (!count)
		return;
	struct encoder to = writer_begin_feature(writer, FEATURE_GROUP_DESC);

	encode_u32(to, count);
	vec_each(event, &writer->events) {
		if (event->group_size > 1) {
			encode_feature_string(to, "{anon_group}");
			encode_u32(to, (uint32_t)(event - writer->events.items));
			encode_u32(to, event->group_size);
		}
	}
}

static void set_compression(struct writer *writer)
{
	enum { ZSTD_CODEC = 1 };
	struct encoder to = writer_begin_feature(writer, FEATURE_COMPRESSED);

	encode_u32(to, 0); /* the version */
	encode_u32(to, ZSTD_CODEC);
	encode_u32(to, (uint32_t)writer->options.compression_level);
	encode_u32(to, (uint32_t)(writer->unpacked_size / MAX(writer->packed_size, 1)));
	encode_u32(to, 2 * COMPRESSOR_CHUNK); /* perf's buffer for each record, never quite full */
}

static void set_aux_index(struct writer *writer)
{
	struct encoder to = writer_begin_feature(writer, FEATURE_AUXTRACE);

	encode_u64(to, writer->aux_index.count);
	vec_each(offset, &writer->aux_index)
		encode_words(to, (uint64_t[]){*offset, AUXTRACE_RECORD_SIZE}, 2);
}

void writer_derive_features(struct writer *writer)
{
	/* By this one, perf on a machine of the other byte order finds all features. */
	if (!writer->features[FEATURE_HOSTNAME].present)
		set_string(writer, FEATURE_HOSTNAME, "");
	set_event_descs(writer);
	set_groups(writer);
	vec_each(event, &writer->events)
		if (event->attr.fields.sample_type & PERF_SAMPLE_BRANCH_STACK)
			writer_begin_feature(writer, FEATURE_BRANCH_STACK);
	if (writer->compressor)
		set_compression(writer);
	if (writer->aux_index.count)
		set_aux_index(writer);
}
