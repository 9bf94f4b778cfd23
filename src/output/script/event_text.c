#include "output/script/event_text.h"

#include <inttypes.h>

#include "analysis/data_source.h"
#include "arch/arch.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/format.h"
#include "output/script/aux_text.h"
#include "output/script/frame_lines.h"
#include "sequence/gil_holders.h"

void event_text_put_message(const struct resolved_event *resolved, bool raw, struct buf *out)
{
	size_t start = out->size;

	if (raw)
		trace_format_print_raw(resolved->format, resolved->event->sample.raw, out);
	else
		session_print_tracepoint(resolved, out);
	if (out->size > start && out->data[out->size - 1] == '\n')
		out->size--;
	escape_text_in_place(out, start);
}

static void put_holder(const struct session *session, const struct resolved_event *resolved,
		       struct buf *out)
{
	const struct gil_holder *holder = resolved->event->sample.holder;
	const struct language_function *function =
		gil_holder_function(holder, resolved->stream->machine, 0);
	size_t start = out->size;

	buf_printf(out, ", held by %s %d/%d", session_comm(session, holder->comm), holder->pid,
		   holder->tid);
	if (function)
		buf_printf(out, " in %s (%s:%u)", function->name, path_basename(function->file),
			   holder->frames[0].line);
	escape_text_in_place(out, start);
}

void event_text_put_wait(const struct session *session, const struct resolved_event *resolved,
			 struct buf *out)
{
	const struct sample *sample = &resolved->event->sample;
	const struct wait_facts *wait = &sample->wait_facts;
	size_t start = out->size;

	if (wait->count)
		buf_printf(out, "%" PRIu32 " short wait%s", wait->count,
			   wait->count == 1 ? "" : "s");
	if (is_for_gil(sample))
		buf_puts(out, wait->count ? " for the GIL" : "for the GIL");
	if (sample->holder)
		put_holder(session, resolved, out);
	if (wait->waker)
		buf_puts(out, out->size > start ? ", woken by " : "woken by ");
	if (wait->waker == WAKER_NAMED_TASK) {
		escape_text(out, bytes_of_string(session_comm(session, wait->waker_comm)));
		buf_putc(out, ' ');
	}
	if (wait->waker == WAKER_INTERRUPT)
		buf_puts(out, "an interrupt");
	else if (wait->waker)
		buf_printf(out, "%d/%d", wait->waker_pid, wait->waker_tid);
}

static bool wants(uint32_t fields, enum script_field field, const struct sample *sample,
		  enum sample_field recorded)
{
	return fields & field && sample->has & recorded;
}

void event_text_put_data_access(const struct resolved_event *resolved, uint32_t fields,
				struct buf *out)
{
	const struct sample *sample = &resolved->event->sample;

	if (wants(fields, FIELD_ADDR, sample, SAMPLE_ADDR))
		buf_put_hex_padded(out, sample->addr, 16, ' ');
	if (wants(fields, FIELD_DATA_SRC, sample, SAMPLE_DATA_SOURCE)) {
		buf_printf(out, "%16" PRIx64 " ", sample->data_source);
		data_source_put(out, sample->data_source);
	}
	if (wants(fields, FIELD_WEIGHT, sample, SAMPLE_WEIGHT))
		buf_put_dec_padded(out, sample->weight, 16, ' ');
	if (wants(fields, FIELD_INS_LAT, sample, SAMPLE_WEIGHT))
		buf_put_dec_padded(out, sample->instruction_latency, 16, ' ');
}

static void put_registers(const struct recording *recording, const struct sample_regs *regs,
			  struct buf *out)
{
	const struct arch *arch = recording->arch ? arch_by_name(recording->arch) : NULL;
	uint32_t index = 0;

	if (!regs->mask)
		return;
	buf_printf(out, " ABI:%d ", regs->is_32_bit ? 1 : 2);
	for (unsigned number = 0; number < 64 && index < regs->values.count; number++) {
		if (!(regs->mask >> number & 1))
			continue;
		if (arch && number < arch->reg_count && arch->reg_names[number])
			buf_printf(out, "%5s", arch->reg_names[number]);
		else
			buf_printf(out, "#%u", number);
		buf_printf(out, ":0x%" PRIx64 " ", words_at(regs->values, index++));
	}
}

static void put_branch_end(struct locations *locations, const struct resolved_event *resolved,
			   uint64_t address, uint32_t fields, struct buf *out)
{
	if (fields & FIELD_BRSTACK && !(fields & FIELD_DSO)) {
		buf_puts(out, "0x");
		buf_put_hex(out, address);
		return;
	}
	uint32_t id = session_location(resolved, address);
	const struct location *location = locations_get(locations, id);
	struct frames frames = locations_frames(locations, id);
	const struct function *function =
		locations_function(locations, locations_real_function(locations, id));

	if (fields & (FIELD_BRSTACK | FIELD_BRSTACKOFF))
		buf_printf(out, "0x%" PRIx64,
			   fields & FIELD_BRSTACK ? address : location->code.offset);
	else
		frame_put_symbol(out, function, &frames);
	if (fields & FIELD_DSO) {
		buf_putc(out, '(');
		escape_text(out, bytes_of_string(function->dso_path));
		buf_putc(out, ')');
	}
}

static void put_branches(struct locations *locations, const struct resolved_event *resolved,
			 uint32_t fields, struct buf *out)
{
	static const char *const types[] = {"",         "COND", "UNCOND",  "IND",    "CALL",
					    "IND_CALL", "RET",  "SYSCALL", "SYSRET", "COND_CALL",
					    "COND_RET", "ERET", "IRQ",     "SERROR", "NO_TX"};
	const struct sample *sample = &resolved->event->sample;

	for (uint32_t i = 0; i < sample->branch_count; i++) {
		const struct branch *branch = &sample->branches[i];

		buf_putc(out, ' ');
		put_branch_end(locations, resolved, branch->from, fields, out);
		buf_putc(out, '/');
		put_branch_end(locations, resolved, branch->to, fields, out);
		buf_puts(out, branch->mispredicted ? "/M" : branch->predicted ? "/P" : "/-");
		buf_puts(out, branch->in_transaction ? "/X" : "/-");
		buf_puts(out, branch->aborted ? "/A/" : "/-/");
		buf_put_dec(out, branch->cycles);
		buf_putc(out, '/');
		buf_puts(out, branch->type < COUNT_OF(types) ? types[branch->type] : "?");
		buf_putc(out, ' ');
	}
}

static void put_page_size(uint64_t bytes, struct buf *out)
{
	const char *unit = "BKMG";

	for (; bytes >= 1024 && unit[1]; unit++)
		bytes /= 1024;
	if (bytes)
		buf_printf(out, " %" PRIu64 "%c", bytes, *unit);
	else
		buf_puts(out, " N/A");
}

void event_text_put_details(struct locations *locations, const struct resolved_event *resolved,
			    uint32_t fields, struct buf *out)
{
	const struct sample *sample = &resolved->event->sample;

	if (wants(fields, FIELD_FLAGS, sample, SAMPLE_OPERATION))
		aux_text_put_operation(sample, out);
	if (wants(fields, FIELD_IREGS, sample, SAMPLE_INTR_REGS))
		put_registers(resolved->stream->recording, &sample->intr_regs, out);
	if (wants(fields, FIELD_UREGS, sample, SAMPLE_USER_REGS))
		put_registers(resolved->stream->recording, &sample->user_regs, out);
	if (fields & (FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF) &&
	    sample->has & SAMPLE_BRANCHES)
		put_branches(locations, resolved, fields, out);
	if (wants(fields, FIELD_PHYS_ADDR, sample, SAMPLE_PHYS_ADDR))
		buf_put_hex_padded(out, sample->phys_addr, 16, ' ');
	if (wants(fields, FIELD_DATA_PAGE_SIZE, sample, SAMPLE_DATA_PAGE_SIZE))
		put_page_size(sample->data_page_size, out);
	if (wants(fields, FIELD_CODE_PAGE_SIZE, sample, SAMPLE_CODE_PAGE_SIZE))
		put_page_size(sample->code_page_size, out);
	if (wants(fields, FIELD_CGROUP, sample, SAMPLE_CGROUP)) {
		const char *path =
			machine_cgroup_path(resolved->stream->machine, sample->cgroup_id);

		buf_putc(out, ' ');
		escape_text(out, bytes_of_string(path ? path : "?"));
	}
}

bool event_text_is_shown(const struct script_options *options, const struct event *event)
{
	switch (event->type) {
	case EVENT_COMM:
	case EVENT_FORK:
	case EVENT_EXIT:
		return options->show_tasks;
	case EVENT_MMAP:
		return options->show_mmaps;
	case EVENT_SWITCH:
		return options->show_switches;
	case EVENT_NAMESPACES:
		return options->show_namespaces;
	case EVENT_CGROUP:
		return options->show_cgroups;
	case EVENT_GAP:
		return options->show_lost && event->gap.cause == GAP_LOST_RECORDS;
	default:
		return false;
	}
}

static void put_mmap(const struct event *event, struct buf *out)
{
	const struct mmap_event *mmap = &event->mmap;
	char id[BUILD_ID_TEXT_SIZE];

	buf_printf(out, "MMAP%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64,
		   event->mode == MODE_KERNEL ? "" : "2", event->pid, event->tid, mmap->start,
		   mmap->size, mmap->file_offset);
	if (mmap->build_id.size)
		buf_printf(out, " <%s>", build_id_text(&mmap->build_id, id));
	buf_printf(out, "]: %c %s", mmap->executable ? 'x' : 'r', mmap->path);
}

static void put_switch(const struct switch_event *change, struct buf *out)
{
	bool is_cpu_wide = change->other_tid != ID_UNKNOWN;

	buf_printf(out, "SWITCH%s %s", is_cpu_wide ? "_CPU_WIDE" : "",
		   !change->out        ? "IN         "
		   : change->preempted ? "OUT preempt"
				       : "OUT        ");
	if (is_cpu_wide)
		buf_printf(out, "  %s pid/tid: %5d/%-5d", change->out ? "next" : "prev",
			   change->other_pid, change->other_tid);
}

static void put_namespaces(const struct event *event, struct buf *out)
{
	static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
	struct words ids = event->namespaces.ids;

	buf_printf(out, "NAMESPACES %d/%d - nr_namespaces: %u [", event->pid, event->tid,
		   ids.count / 2);
	for (size_t i = 0; i < ids.count / 2; i++)
		buf_printf(out, "%s%zu/%s: %" PRIu64 "/%#" PRIx64, i ? ", " : "", i,
			   i < COUNT_OF(names) ? names[i] : "?", words_at(ids, 2 * i),
			   words_at(ids, 2 * i + 1));
	buf_putc(out, ']');
}

void event_text_put_record(const struct event *event, struct buf *out)
{
	size_t start = out->size;

	buf_puts(out, "PERF_RECORD_");
	switch (event->type) {
	case EVENT_COMM:
		buf_printf(out, "COMM%s: %s:%d/%d", event->comm.is_exec ? " exec" : "",
			   event->comm.name, event->pid, event->tid);
		break;
	case EVENT_FORK:
	case EVENT_EXIT:
		buf_printf(out, "%s(%d:%d):(%d:%d)", event->type == EVENT_FORK ? "FORK" : "EXIT",
			   event->pid, event->tid, event->task.parent_pid, event->task.parent_tid);
		break;
	case EVENT_MMAP:
		put_mmap(event, out);
		break;
	case EVENT_SWITCH:
		put_switch(&event->context_switch, out);
		break;
	case EVENT_NAMESPACES:
		put_namespaces(event, out);
		break;
	case EVENT_CGROUP:
		buf_printf(out, "CGROUP cgroup: %" PRIu64 " %s", event->cgroup.id,
			   event->cgroup.path);
		break;
	default:
		buf_printf(out, "LOST lost %" PRIu64, event->gap.amount);
		break;
	}
	escape_text_in_place(out, start);
}

void event_text_put_ticks(const struct event *event, struct buf *out)
{
	buf_put_dec_padded(out, event->sample.ticks, 12, ' ');
	buf_puts(out, ": ");
}
