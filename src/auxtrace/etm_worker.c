/* The worker process: gives trace to OpenCSD, and reports what comes out. */
#include "auxtrace/etm_protocol.h"

#include "config.h"

#if HAVE_OPENCSD

#include <malloc.h>
#include <opencsd/c_api/opencsd_c_api.h>

#include "auxtrace/etm_guard.h"
#include "auxtrace/etm_line.h"
#include "event/flow.h"

enum { SOME_TRACE_ID = 0x10 /* the frames are gone, so any will do */ };

struct worker {
	struct etm_line *line;
	const struct etm_order *order;
	dcd_tree_handle_t tree;
	struct etm_guard guard;
	int32_t tid;
	bool is_synced, has_source_addresses;
	uint8_t last_size;
};

static void add_step(struct worker *self, enum etm_report_kind kind, struct trace_step step)
{
	step.tid = self->tid;
	etm_line_report(self->line, (struct etm_report){kind, .step = step}, NULL);
}

static void add_hole(struct worker *self, size_t index, struct trace_hole hole)
{
	hole.offset = index;
	add_step(self, ETM_STEP, (struct trace_step){TRACE_LOSS, .hole = hole});
}

static void add_loss(struct worker *self, size_t index, enum trace_loss loss)
{
	add_hole(self, index, (struct trace_hole){.loss = loss});
}

static uint32_t on_code_wanted(const void *context, const ocsd_vaddr_t address,
			       const ocsd_mem_space_acc_t space, const uint32_t wanted, uint8_t *to)
{
	const struct worker *self = context;
	struct bytes code = etm_line_code(self->line, self->tid, address);
	uint32_t size = (uint32_t)MIN(code.size, wanted);

	(void)space;
	if (size)
		memcpy(to, code.data, size);
	return size;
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

static void take_range(struct worker *self, const ocsd_generic_trace_elem *element)
{
	struct trace_range range = {.start = element->st_addr,
				    .end = element->en_addr,
				    .count = element->num_instr_range,
				    .flags = branch_flags(element),
				    .width = element->isa == ocsd_isa_thumb2 ? 0 : 4,
				    .last_size = element->last_instr_sz};

	add_step(self, element->isa == ocsd_isa_aarch64 ? ETM_A64_RANGE : ETM_STEP,
		 (struct trace_step){TRACE_RANGE, .range = range});
	self->last_size = range.last_size;
}

static void take_exception(struct worker *self, const ocsd_generic_trace_elem *element)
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
	add_step(self, ETM_STEP, (struct trace_step){TRACE_EXCEPTION, .exception = exception});
}

/* A kernel at EL2 keeps the thread's id where the VMID would be. */
static void take_context(struct worker *self, const ocsd_pe_context *context)
{
	uint32_t config = self->order->unit.words[ETM_CONFIG];
	bool is_in_vmid = config & (ETM_CONFIG_VMID | ETM_CONFIG_VMID_IS_CONTEXT);

	if (is_in_vmid ? context->vmid_valid
		       : config & ETM_CONFIG_CONTEXT_ID && context->ctxt_id_valid)
		self->tid = (int32_t)(is_in_vmid ? context->vmid : context->context_id);
	/* The idle task has no user code: this kernel does not fill the register. */
	if (self->tid <= 0 && context->exception_level == ocsd_EL0)
		self->tid = ID_UNKNOWN;
}

static ocsd_datapath_resp_t on_element(const void *context, const ocsd_trc_index_t index,
				       const uint8_t trace_id,
				       const ocsd_generic_trace_elem *element)
{
	struct worker *self = (struct worker *)context;

	(void)trace_id;
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		take_range(self, element);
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
		add_step(self, ETM_STEP, (struct trace_step){.kind = TRACE_PAUSE});
		break;
	default:
		break;
	}
	return OCSD_RESP_CONT;
}

/* Some losses show only in packets: the decoder passes over all that comes while it is lost. */
static void check_packet(struct worker *self, size_t index, ocsd_etmv4_i_pkt_type type,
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
		      const ocsd_trc_index_t index, const void *packet_in, const uint32_t size,
		      const uint8_t *data)
{
	struct worker *self = (struct worker *)context;
	ocsd_etmv4_i_pkt *packet = (ocsd_etmv4_i_pkt *)packet_in;

	if (operation != OCSD_OP_DATA)
		return;
	etm_line_reach(self->line, index);
	if (self->order->task == ETM_FIND_TIMESTAMPS) {
		if (packet->type == ETM4_PKT_I_TIMESTAMP && packet->ts.timestamp)
			etm_line_report(self->line,
					(struct etm_report){ETM_TIMESTAMP, size,
							    .timestamp = packet->ts.timestamp},
					NULL);
		return;
	}
	/* The decoder gets this very packet next, and recovers well from a reserved one. */
	if (!etm_guard_admits(&self->guard, packet))
		packet->type = ETM4_PKT_I_RESERVED;
	check_packet(self, index, packet->type, bytes_of(data, size));
	if (self->order->task == ETM_DECODE_AND_LIST) {
		char text[ETM_PACKET_TEXT_SIZE] = "";

		if (ocsd_pkt_str(OCSD_PROTOCOL_ETMV4I, packet, text, sizeof(text)) == OCSD_OK)
			etm_line_report(self->line,
					(struct etm_report){ETM_PACKET, .packet_size = size}, text);
	}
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

/* False if OpenCSD does not take the unit's configuration. */
static bool begin(struct worker *self)
{
	const struct etm_order *order = self->order;
	bool decodes = order->task != ETM_FIND_TIMESTAMPS;

	if (self->tree)
		ocsd_destroy_dcd_tree(self->tree);
	*self = (struct worker){self->line, order, ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0),
				.guard.deepest = order->unit.words[ETM_ID8], .tid = ID_UNKNOWN};
	if (!self->tree ||
	    !add_decoder(self->tree, &order->unit,
			 decodes ? OCSD_CREATE_FLG_FULL_DECODER : OCSD_CREATE_FLG_PACKET_PROC) ||
	    ocsd_dt_attach_packet_callback(self->tree, SOME_TRACE_ID, OCSD_C_API_CB_PKT_MON,
					   on_packet, self) != OCSD_OK)
		return false;
	return !decodes ||
	       (ocsd_dt_set_gen_elem_outfn(self->tree, on_element, self) == OCSD_OK &&
		ocsd_dt_add_callback_mem_acc(self->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
					     on_code_wanted, self) == OCSD_OK);
}

static void send_operation(dcd_tree_handle_t tree, ocsd_datapath_op_t operation)
{
	ocsd_dt_process_data(tree, operation, 0, 0, NULL, NULL);
}

static void feed(struct worker *self, const uint8_t *trace)
{
	const struct etm_order *order = self->order;

	for (uint32_t fed = 0; fed < order->size;) {
		uint32_t used = 0;
		ocsd_datapath_resp_t response = ocsd_dt_process_data(
			self->tree, OCSD_OP_DATA, (ocsd_trc_index_t)(order->index + fed),
			(uint32_t)order->size - fed, trace + fed, &used);

		fed += MAX(used, 1);
		if (OCSD_DATA_RESP_IS_FATAL(response)) {
			send_operation(self->tree, OCSD_OP_RESET);
			add_loss(self, order->index + fed - 1, LOSS_BAD_PACKET);
		}
	}
}

static enum etm_report_kind carry_out(struct worker *self, const uint8_t *trace)
{
	const struct etm_order *order = self->order;
	uint64_t end = order->index + order->size;

	if (order->begins && !begin(self))
		return ETM_REFUSED;
	feed(self, trace);
	etm_line_reach(self->line, end - MIN(end, 1));
	if (order->has_barrier) {
		add_loss(self, end, LOSS_BARRIER);
		send_operation(self->tree, OCSD_OP_RESET);
		self->is_synced = false;
		self->tid = ID_UNKNOWN;
	}
	if (order->ends)
		send_operation(self->tree, OCSD_OP_EOT);
	return ETM_DONE;
}

void etm_worker_serve(int socket)
{
	struct etm_order order;
	struct worker self = {etm_line_open(socket), .order = &order};
	uint8_t trace[ETM_ORDER_BYTES];

	/* OpenCSD 1.3 reads a count that it has never set. This has malloc() clear its memory. */
	mallopt(M_PERTURB, 0xff);
	for (;;) {
		etm_line_next_order(self.line, &order, trace);
		enum etm_report_kind result = carry_out(&self, trace);

		etm_line_report(self.line, (struct etm_report){result, .step.tid = self.tid}, NULL);
	}
}

#endif
