#include "auxtrace/etm_guard.h"

#include "config.h"

#if HAVE_OPENCSD

#include <opencsd/c_api/opencsd_c_api.h>

static void push(struct etm_guard *guard, unsigned count, bool is_atom)
{
	while (count--) {
		guard->atoms = guard->atoms << 1 | is_atom;
		guard->depth++;
		guard->seen++;
	}
}

/* OpenCSD takes the elements that it has seen, even where unseen ones are older. */
static void resolve(struct etm_guard *guard, uint32_t count)
{
	guard->depth -= MIN(count, guard->depth);
	guard->seen -= MIN(count, guard->seen);
}

static void cancel(struct etm_guard *guard, uint32_t count)
{
	guard->atoms = count < 64 ? guard->atoms >> count : 0;
	resolve(guard, count);
}

static void commit_excess(struct etm_guard *guard)
{
	resolve(guard, guard->depth - MIN(guard->depth, guard->deepest));
}

static bool is_address(ocsd_etmv4_i_pkt_type type)
{
	return type >= ETM4_PKT_I_ADDR_CTXT_L_32IS0 && type <= ETM4_PKT_I_ADDR_L_64IS1 &&
	       type != ETE_PKT_I_TS_MARKER;
}

static bool mispredicts(ocsd_etmv4_i_pkt_type type)
{
	return type >= ETM4_PKT_I_CANCEL_F1_MISPRED && type <= ETM4_PKT_I_CANCEL_F3;
}

/* Without speculation, OpenCSD 1.3 commits a Q element at once and reads what is not yet there. */
static bool commits_without_address(const struct etm_guard *guard, const ocsd_etmv4_i_pkt *packet)
{
	return packet->type == ETM4_PKT_I_Q && !packet->Q_pkt.addr_present &&
	       !packet->Q_pkt.addr_match && !guard->deepest && ocsd_get_version() < 0x010400;
}

/* Whether it adds or resolves speculative elements. */
static bool follow_speculation(struct etm_guard *guard, const ocsd_etmv4_i_pkt *packet)
{
	ocsd_etmv4_i_pkt_type type = packet->type;

	if (type >= ETM4_PKT_I_ATOM_F6 && type < ETM4_PKT_I_ASYNC) {
		push(guard, packet->atom.num, true);
	} else if (type >= ETE_PKT_I_SRC_ADDR_MATCH && type <= ETE_PKT_I_SRC_ADDR_L_64IS1) {
		push(guard, 1, false);
	} else if (type == ETM4_PKT_I_EXCEPT || type == ETM4_PKT_I_Q) {
		guard->wants_address = type == ETM4_PKT_I_EXCEPT || !packet->Q_pkt.addr_present;
		push(guard, 1, false);
	} else if (type == ETM4_PKT_I_COMMIT) {
		resolve(guard, packet->commit_elements);
	} else if (type == ETM4_PKT_I_CANCEL_F1 || mispredicts(type)) {
		push(guard, mispredicts(type) ? packet->atom.num : 0, true);
		commit_excess(guard);
		cancel(guard, packet->cancel_elements);
	} else {
		return false;
	}
	commit_excess(guard);
	return true;
}

bool etm_guard_admits(struct etm_guard *guard, const ocsd_etmv4_i_pkt *packet)
{
	bool wanted_address = guard->wants_address;

	if (!guard->is_decoding) {
		*guard = (struct etm_guard){.deepest = guard->deepest,
					    .depth = packet->curr_spec_depth,
					    .is_decoding = packet->type == ETM4_PKT_I_TRACE_INFO};
		return true;
	}
	if (commits_without_address(guard, packet))
		return false;
	if (is_address(packet->type))
		guard->wants_address = false;
	if (follow_speculation(guard, packet) && wanted_address)
		return false;
	return !mispredicts(packet->type) || (guard->seen && guard->atoms & 1);
}

#endif
