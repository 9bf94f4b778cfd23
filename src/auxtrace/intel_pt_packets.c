#include "auxtrace/intel_pt_packets.h"

#include "config.h"

#if HAVE_LIBIPT

#include <intel-pt.h>
#include <inttypes.h>

static const char *const names[] = {
	[ppt_invalid] = "BAD", [ppt_unknown] = "UNKNOWN", [ppt_pad] = "PAD",
	[ppt_psb] = "PSB",     [ppt_psbend] = "PSBEND",   [ppt_fup] = "FUP",
	[ppt_tip] = "TIP",     [ppt_tip_pge] = "TIP.PGE", [ppt_tip_pgd] = "TIP.PGD",
	[ppt_tnt_8] = "TNT",   [ppt_tnt_64] = "TNT",      [ppt_mode] = "MODE",
	[ppt_pip] = "PIP",     [ppt_vmcs] = "VMCS",       [ppt_cbr] = "CBR",
	[ppt_tsc] = "TSC",     [ppt_tma] = "TMA",         [ppt_mtc] = "MTC",
	[ppt_cyc] = "CYC",     [ppt_stop] = "TraceSTOP",  [ppt_ovf] = "OVF",
	[ppt_mnt] = "MNT",     [ppt_exstop] = "EXSTOP",   [ppt_mwait] = "MWAIT",
	[ppt_pwre] = "PWRE",   [ppt_pwrx] = "PWRX",       [ppt_ptw] = "PTWRITE",
};

static void put_mode(const struct pt_packet_mode *mode, struct buf *out)
{
	if (mode->leaf == pt_mol_tsx)
		buf_printf(out, ".TSX TXAbort:%d InTX:%d", mode->bits.tsx.abrt,
			   mode->bits.tsx.intx);
	else
		buf_printf(out, ".Exec %d",
			   mode->bits.exec.csl   ? 64
			   : mode->bits.exec.csd ? 32
						 : 16);
}

static void put_number(struct buf *out, uint64_t number)
{
	buf_printf(out, " 0x%" PRIx64, number);
}

static void describe(const struct pt_packet *packet, struct buf *out)
{
	buf_puts(out, packet->type < COUNT_OF(names) && names[packet->type] ? names[packet->type]
									    : "UNKNOWN");
	switch (packet->type) {
	case ppt_tnt_8:
	case ppt_tnt_64:
		buf_putc(out, ' ');
		for (unsigned bit = packet->payload.tnt.bit_size; bit--;)
			buf_putc(out, packet->payload.tnt.payload >> bit & 1 ? 'T' : 'N');
		break;
	case ppt_fup:
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		if (packet->payload.ip.ipc != pt_ipc_suppressed)
			put_number(out, packet->payload.ip.ip);
		break;
	case ppt_mode:
		put_mode(&packet->payload.mode, out);
		break;
	case ppt_pip:
		put_number(out, packet->payload.pip.cr3);
		break;
	case ppt_tsc:
		put_number(out, packet->payload.tsc.tsc);
		break;
	case ppt_mtc:
		put_number(out, packet->payload.mtc.ctc);
		break;
	case ppt_cyc:
		put_number(out, packet->payload.cyc.value);
		break;
	case ppt_cbr:
		put_number(out, packet->payload.cbr.ratio);
		break;
	case ppt_ptw:
		put_number(out, packet->payload.ptw.payload);
		break;
	default:
		break;
	}
}

static void show(const struct decoder_input *input, uint64_t *at, uint64_t end, const char *text)
{
	if (end > *at)
		input->listener->packet(input->listener, input->offset + *at,
					bytes_of(input->bytes.data + *at, end - *at), text);
	*at = MAX(*at, end);
}

void intel_pt_dump(const struct pt_config *config, const struct decoder_input *input)
{
	struct pt_packet_decoder *packets = pt_pkt_alloc_decoder(config);
	SCOPED_BUF text = {0};
	struct pt_packet packet;
	uint64_t at = 0, sync;

	while (packets && pt_pkt_sync_forward(packets) >= 0 &&
	       pt_pkt_get_sync_offset(packets, &sync) >= 0) {
		if (sync < at)
			continue;
		show(input, &at, sync, "not synchronized");
		while (pt_pkt_next(packets, &packet, sizeof(packet)) > 0) {
			text.size = 0;
			describe(&packet, &text);
			show(input, &at, at + packet.size, buf_string(&text));
		}
	}
	show(input, &at, input->bytes.size, "not synchronized");
	pt_pkt_free_decoder(packets);
}

void intel_pt_find_overflows(const struct pt_config *config, struct decoder *decoder, uint64_t *at,
			     uint64_t end, size_t known)
{
	struct pt_packet_decoder *packets = pt_pkt_alloc_decoder(config);
	struct pt_packet packet;
	size_t seen = 0;

	if (packets && pt_pkt_sync_set(packets, *at) >= 0)
		for (; *at < end && pt_pkt_next(packets, &packet, sizeof(packet)) > 0;
		     *at += packet.size)
			if (packet.type == ppt_ovf && seen++ >= known)
				decoder_lose(decoder, LOSS_OVERFLOW, *at, 0);
	pt_pkt_free_decoder(packets);
}

#endif
