#include "auxtrace/etm.h"

#include "config.h"

#if HAVE_OPENCSD

#include <opencsd/c_api/opencsd_c_api.h>

#include "auxtrace/etm_guard.h"
#include "event/flow.h"

enum {
	CHUNK_SIZE = 512,
	SOME_TRACE_ID = 0x10, /* the frames are gone, so any will do */
	LONGEST_RANGE = 1 << 20,
};

/* A timestamp dates what came before it. */
struct timestamp {
	size_t end; /* the index after its packet */
	uint64_t time;
};

struct etm_decoder {
	struct decoder decoder;
	const struct etm_unit *unit;
	struct source_trace source;
	dcd_tree_handle_t tree;
	size_t fed, next_barrier, next_timestamp;
	VEC(struct timestamp) timestamps;
	struct etm_guard guard;
	bool is_synced, has_source_addresses;
	uint8_t last_size;
};

static void add_hole(struct etm_decoder *self, size_t index, struct trace_hole hole)
{
	hole.offset = self->decoder.input.offset + source_trace_offset(&self->source, index);
	decoder_add_hole(&self->decoder, hole);
}

static void add_loss(struct etm_decoder *self, size_t index, enum trace_loss loss)
{
	add_hole(self, index, (struct trace_hole){.loss = loss});
}

static struct bytes read_code(struct etm_decoder *self, uint64_t address)
{
	return code_reader_read(&self->decoder.input.code, self->decoder.tid, address);
}

static uint32_t on_code_wanted(const void *context, const ocsd_vaddr_t address,
			       const ocsd_mem_space_acc_t space, const uint32_t wanted, uint8_t *to)
{
	struct bytes code = read_code((struct etm_decoder *)context, address);
	uint32_t size = (uint32_t)MIN(code.size, wanted);

	(void)space;
	if (size)
		memcpy(to, code.data, size);
	return size;
}

/* An older OpenCSD takes these for plain instructions, and walks on without a word. */
static bool is_unknown_branch(uint32_t instruction)
{
	static const struct {
		uint32_t mask, value, known_since;
	} branches[] = {
		{0xffc0001f, 0x5500001f, 0x010501}, /* RETAASPPC and RETABSPPC */
		{0xfffffbe0, 0xd65f0be0, 0x010501}, /* the same with a register */
		{0x7e000000, 0x74000000, 0x010601}, /* CB<cc> */
		{0xfffffbff, 0xd6ff03e0, 0x010800}, /* TEXIT */
	};

	for (size_t i = 0; i < COUNT_OF(branches); i++)
		if (UNLIKELY((instruction & branches[i].mask) == branches[i].value))
			return ocsd_get_version() < branches[i].known_since;
	return false;
}

/* The address of the first one before the range's last instruction, or 0. */
static uint64_t find_unknown_branch(struct etm_decoder *self, const struct trace_range *range)
{
	struct bytes code = range->count > 1 ? read_code(self, range->start) : (struct bytes){0};

	for (size_t i = 0; i < MIN(range->count - 1, code.size / 4); i++)
		if (is_unknown_branch(load_u32(code.data + 4 * i, false)))
			return range->start + 4 * i;
	return 0;
}

static void measure_thumb(struct etm_decoder *self, struct trace_range *range)
{
	uint64_t address = range->start;

	range->width = 0;
	range->sizes_at = (uint32_t)self->decoder.sizes.size;
	for (uint32_t i = 0; i < range->count; i++) {
		struct bytes code = read_code(self, address);
		char size = code.size >= 2 && code.data[1] >= 0xe8 ? 4 : 2;

		buf_putc(&self->decoder.sizes, size);
		address += size;
	}
}

static uint32_t branch_flags(const ocsd_generic_trace_elem *element)
{
	if (!element->last_instr_exec || (element->last_i_type != OCSD_INSTR_BR &&
					  element->last_i_type != OCSD_INSTR_BR_INDIRECT))
		return 0;
	switch (element->last_i_subtype) {
	case OCSD_S_INSTR_BR_LINK:
		return FLOW_BRANCH | FLOW_CALL;
	case OCSD_S_INSTR_V8_RET:
	case OCSD_S_INSTR_V7_IMPLIED_RET:
		return FLOW_BRANCH | FLOW_RETURN;
	case OCSD_S_INSTR_V8_ERET:
		return FLOW_BRANCH | FLOW_RETURN | FLOW_INTERRUPT;
	default:
		return FLOW_BRANCH | (element->last_instr_cond ? FLOW_CONDITIONAL : 0);
	}
}

static void take_range(struct etm_decoder *self, size_t index,
		       const ocsd_generic_trace_elem *element)
{
	struct trace_range range = {.start = element->st_addr,
				    .end = element->en_addr,
				    .count = element->num_instr_range,
				    .flags = branch_flags(element),
				    .width = 4,
				    .last_size = element->last_instr_sz};
	uint64_t unknown = 0;

	if (!range.count || range.count > LONGEST_RANGE) {
		add_loss(self, index, LOSS_WRONG_CODE);
		return;
	}
	if (element->isa == ocsd_isa_thumb2)
		measure_thumb(self, &range);
	else if (element->isa == ocsd_isa_aarch64)
		unknown = find_unknown_branch(self, &range);
	if (unknown)
		add_hole(self, index,
			 (struct trace_hole){.loss = LOSS_NEW_INSTRUCTION, .address = unknown});
	decoder_add(&self->decoder, (struct trace_step){TRACE_RANGE, .range = range});
	self->last_size = range.last_size;
}

static void take_exception(struct etm_decoder *self, const ocsd_generic_trace_elem *element)
{
	enum {
		CALL = 2,
		/* Reset, debug halt, system error, IRQ and FIQ. */
		ASYNCHRONOUS = 1 << 0 | 1 << 1 | 1 << 4 | 1 << 14 | 1 << 15,
	};
	struct trace_exception exception = {element->en_addr, element->en_addr,
					    FLOW_BRANCH | FLOW_CALL};
	uint32_t number = element->exception_number;

	if (number == CALL) {
		exception.from -= self->last_size;
		exception.flags |= FLOW_SYSTEM_CALL;
	} else {
		exception.flags |= FLOW_INTERRUPT |
				   (number < 16 && ASYNCHRONOUS >> number & 1 ? FLOW_ASYNC : 0);
	}
	decoder_add(&self->decoder, (struct trace_step){TRACE_EXCEPTION, .exception = exception});
}

/* A kernel at EL2 keeps the thread's id where the VMID would be. */
static void take_context(struct etm_decoder *self, const ocsd_pe_context *context)
{
	uint32_t config = self->unit->words[ETM_CONFIG];
	bool is_in_vmid = config & (ETM_CONFIG_VMID | ETM_CONFIG_VMID_IS_CONTEXT);

	if (is_in_vmid ? context->vmid_valid
		       : config & ETM_CONFIG_CONTEXT_ID && context->ctxt_id_valid)
		self->decoder.tid = (int32_t)(is_in_vmid ? context->vmid : context->context_id);
	/* The idle task has no user code: this kernel does not fill the register. */
	if (self->decoder.tid <= 0 && context->exception_level == ocsd_EL0)
		self->decoder.tid = ID_UNKNOWN;
}

static ocsd_datapath_resp_t on_element(const void *context, const ocsd_trc_index_t index,
				       const uint8_t trace_id,
				       const ocsd_generic_trace_elem *element)
{
	struct etm_decoder *self = (struct etm_decoder *)context;

	(void)trace_id;
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		take_range(self, index, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		take_exception(self, element);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		take_context(self, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		/* After a source address packet, this may be a branch, not its target. */
		add_hole(self, index,
			 (struct trace_hole){.loss = LOSS_NO_CODE,
					     .address = element->st_addr,
					     .was_reached = !self->has_source_addresses});
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
		add_hole(self, index,
			 (struct trace_hole){.loss = LOSS_NO_PATH,
					     .instructions = element->num_instr_range});
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		add_loss(self, index, LOSS_NO_PATH);
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		self->guard.is_decoding = false;
		if (element->unsync_eot_info == UNSYNC_BAD_PACKET) {
			add_loss(self, index, LOSS_BAD_PACKET);
			break;
		}
		FALLTHROUGH;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		decoder_add(&self->decoder, (struct trace_step){.kind = TRACE_PAUSE});
		break;
	default:
		break;
	}
	return OCSD_RESP_CONT;
}

/* Some losses show only in packets: the decoder passes over all that comes while it is lost. */
static void check_packet(struct etm_decoder *self, size_t index, ocsd_etmv4_i_pkt_type type,
			 struct bytes bytes)
{
	bool is_atom = type >= ETM4_PKT_I_ATOM_F6 && type < ETM4_PKT_I_ASYNC;

	if (type == ETM4_PKT_I_ASYNC || type == ETM4_PKT_I_DISCARD)
		self->is_synced = type == ETM4_PKT_I_ASYNC;
	else if (type == ETM4_PKT_I_OVERFLOW)
		add_loss(self, index, LOSS_OVERFLOW);
	else if (type >= ETM4_PKT_I_BAD_SEQUENCE && type <= ETM4_PKT_I_RESERVED_CFG)
		add_loss(self, index, LOSS_BAD_PACKET);
	else if (type == ETM4_PKT_I_INCOMPLETE_EOT && !trace_is_padding(bytes))
		add_loss(self, index, self->is_synced ? LOSS_CUT_PACKET : LOSS_UNSYNCED);
	else if (type == ETM4_PKT_I_NOTSYNC ? !trace_is_padding(bytes)
					    : is_atom && !self->is_synced)
		add_loss(self, index, LOSS_UNSYNCED);
	else if (type >= ETE_PKT_I_SRC_ADDR_MATCH && type <= ETE_PKT_I_SRC_ADDR_L_64IS1)
		self->has_source_addresses = true;
}

static void on_packet(const void *context, const ocsd_datapath_op_t operation,
		      const ocsd_trc_index_t index, const void *packet, const uint32_t size,
		      const uint8_t *data)
{
	struct etm_decoder *self = (struct etm_decoder *)context;
	const struct decoder_input *input = &self->decoder.input;
	char text[256];

	if (operation != OCSD_OP_DATA)
		return;
	/* The decoder gets this very packet next, and recovers well from a reserved one. */
	if (!etm_guard_admits(&self->guard, packet))
		((ocsd_etmv4_i_pkt *)packet)->type = ETM4_PKT_I_RESERVED;
	check_packet(self, index, ((const ocsd_etmv4_i_pkt *)packet)->type, bytes_of(data, size));
	if (input->listener &&
	    ocsd_pkt_str(OCSD_PROTOCOL_ETMV4I, packet, text, sizeof(text)) == OCSD_OK)
		input->listener->packet(input->listener,
					input->offset + source_trace_offset(&self->source, index),
					bytes_of(data, size), text);
}

static void on_packet_for_time(const void *context, const ocsd_datapath_op_t operation,
			       const ocsd_trc_index_t index, const void *packet_in,
			       const uint32_t size, const uint8_t *data)
{
	struct etm_decoder *self = (struct etm_decoder *)context;
	const ocsd_etmv4_i_pkt *packet = packet_in;

	(void)data;
	if (operation == OCSD_OP_DATA && packet->type == ETM4_PKT_I_TIMESTAMP &&
	    packet->ts.timestamp)
		vec_push(&self->timestamps,
			 (struct timestamp){(size_t)index + size,
					    trace_metadata_time(self->decoder.input.metadata,
								packet->ts.timestamp)});
}

/*
 * OpenCSD's ETE decoder is its ETMv4 decoder at version 5, but under that name it does not show its
 * packets. So the version goes from ETE's register to where ETMv4 has it.
 */
static uint32_t id1_with_version(const struct etm_unit *unit)
{
	uint32_t id1 = unit->words[ETM_ID1], device = unit->words[ETE_DEVICE_ARCH];

	if (unit->magic != ETE_MAGIC)
		return id1;
	return (id1 & ~0xff0U) | (device >> 12 & 0xf) << 8 | (device >> 16 & 0xf) << 4;
}

static bool add_decoder(dcd_tree_handle_t tree, const struct etm_unit *unit, int kind)
{
	uint32_t id1 = id1_with_version(unit);
	bool is_4_4_or_later = (id1 >> 4 & 0xff) >= 0x44;
	const ocsd_etmv4_cfg config = {
		.reg_idr0 = unit->words[ETM_ID0],
		.reg_idr1 = id1,
		.reg_idr2 = unit->words[ETM_ID2],
		.reg_idr8 = unit->words[ETM_ID8],
		.reg_configr = unit->words[ETM_CONFIG],
		.reg_traceidr = SOME_TRACE_ID,
		.arch_ver = is_4_4_or_later ? ARCH_AA64 : ARCH_V8,
		.core_prof = profile_CortexA,
	};
	unsigned char id;

	return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, kind, &config, &id) == OCSD_OK;
}

/* NULL if OpenCSD does not take the unit's configuration. */
static dcd_tree_handle_t new_tree(struct etm_decoder *self, int kind, FnDefPktDataMon monitor)
{
	dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);

	if (tree && (!add_decoder(tree, self->unit, kind) ||
		     ocsd_dt_attach_packet_callback(tree, SOME_TRACE_ID, OCSD_C_API_CB_PKT_MON,
						    monitor, self) != OCSD_OK)) {
		ocsd_destroy_dcd_tree(tree);
		return NULL;
	}
	return tree;
}

static void send_operation(dcd_tree_handle_t tree, ocsd_datapath_op_t operation)
{
	ocsd_dt_process_data(tree, operation, 0, 0, NULL, NULL);
}

/* Moves `*fed` towards `end`. False if the tree failed, and had to be reset. */
static bool feed(dcd_tree_handle_t tree, struct bytes trace, size_t *fed, size_t end)
{
	uint32_t used = 0;
	ocsd_datapath_resp_t response = ocsd_dt_process_data(
		tree, OCSD_OP_DATA, (ocsd_trc_index_t)*fed, (uint32_t)MIN(end - *fed, CHUNK_SIZE),
		trace.data + *fed, &used);

	*fed += MAX(used, 1);
	if (OCSD_DATA_RESP_IS_FATAL(response))
		send_operation(tree, OCSD_OP_RESET);
	return !OCSD_DATA_RESP_IS_FATAL(response);
}

static void find_timestamps(struct etm_decoder *self)
{
	dcd_tree_handle_t tree = new_tree(self, OCSD_CREATE_FLG_PACKET_PROC, on_packet_for_time);
	struct bytes trace = self->decoder.input.bytes;

	if (!tree)
		return;
	for (size_t fed = 0; fed < trace.size;)
		feed(tree, trace, &fed, trace.size);
	ocsd_destroy_dcd_tree(tree);
	if (self->timestamps.count)
		self->decoder.time = self->timestamps.items[0].time;
}

/* These are there only with LeakSanitizer. */
void __lsan_disable(void) __attribute__((weak)); /* NOLINT */
void __lsan_enable(void) __attribute__((weak));  /* NOLINT */

/* OpenCSD 1.3 takes 32 bytes here that it has no call to free. */
static bool listen_for_elements(struct etm_decoder *self)
{
	if (__lsan_disable)
		__lsan_disable();
	ocsd_err_t result = ocsd_dt_set_gen_elem_outfn(self->tree, on_element, self);

	if (__lsan_enable)
		__lsan_enable();
	return result == OCSD_OK;
}

static bool start(struct etm_decoder *self)
{
	decoder_put_title(&self->decoder,
			  self->unit->magic == ETE_MAGIC ? "CoreSight ETE" : "CoreSight ETMv4");
	self->tree = new_tree(self, OCSD_CREATE_FLG_FULL_DECODER, on_packet);
	return self->tree && listen_for_elements(self) &&
	       ocsd_dt_add_callback_mem_acc(self->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
					    on_code_wanted, self) == OCSD_OK;
}

static void pass_barrier(struct etm_decoder *self)
{
	add_loss(self, self->fed, LOSS_BARRIER);
	send_operation(self->tree, OCSD_OP_RESET);
	self->next_barrier++;
	self->is_synced = false;
	self->decoder.tid = ID_UNKNOWN;
}

static bool advance(struct decoder *decoder)
{
	struct etm_decoder *self = CONTAINER_OF(decoder, struct etm_decoder, decoder);
	struct bytes trace = decoder->input.bytes;
	bool has_barrier = self->next_barrier < self->source.barriers.count;
	bool has_later_time = self->next_timestamp + 1 < self->timestamps.count;
	size_t barrier = has_barrier ? self->source.barriers.items[self->next_barrier] : trace.size;
	size_t dated =
		has_later_time ? self->timestamps.items[self->next_timestamp].end : trace.size;

	if (!self->tree && !start(self)) {
		add_loss(self, 0, LOSS_NO_DECODER);
		return false;
	}
	if (self->fed < MIN(barrier, dated) &&
	    !feed(self->tree, trace, &self->fed, MIN(barrier, dated)))
		add_loss(self, self->fed - 1, LOSS_BAD_PACKET);
	if (has_barrier && self->fed >= barrier)
		pass_barrier(self);
	if (has_later_time && self->fed >= dated)
		decoder->time = self->timestamps.items[++self->next_timestamp].time;
	if (self->fed >= trace.size)
		send_operation(self->tree, OCSD_OP_EOT);
	return self->fed < trace.size;
}

static void free_decoder(struct decoder *decoder)
{
	struct etm_decoder *self = CONTAINER_OF(decoder, struct etm_decoder, decoder);

	if (self->tree)
		ocsd_destroy_dcd_tree(self->tree);
	source_trace_free(&self->source);
	vec_free(&self->timestamps);
	free(self);
}

struct decoder *etm_decoder_new(const struct decoder_input *input, const struct etm_unit *unit,
				struct source_trace *source)
{
	struct etm_decoder *self = NEW(struct etm_decoder);

	decoder_init(&self->decoder, input, advance, free_decoder);
	self->unit = unit;
	self->guard.deepest = unit->words[ETM_ID8];
	self->source = *source;
	*source = (struct source_trace){0};
	if (unit->has_time && input->metadata->clock.known)
		find_timestamps(self);
	return &self->decoder;
}

#else

struct decoder *etm_decoder_new(const struct decoder_input *input, const struct etm_unit *unit,
				struct source_trace *source)
{
	(void)unit;
	(void)source;
	return decoder_of_loss(input, LOSS_NO_LIBRARY);
}

#endif
