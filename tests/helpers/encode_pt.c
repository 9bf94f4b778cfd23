/* Turns lines such as "tip 401000" into Intel PT packets with libipt's encoder: hex, one a line. */
#include <stdio.h>

#include "base/common.h"
#include "config.h"

#if HAVE_LIBIPT

#include <intel-pt.h>
#include <inttypes.h>

static struct pt_packet packet_of(const char *name, uint64_t value)
{
	static const char *const names[] = {
		[ppt_psb] = "psb",   [ppt_psbend] = "psbend", [ppt_fup] = "fup",
		[ppt_tip] = "tip",   [ppt_tip_pge] = "pge",   [ppt_tip_pgd] = "pgd",
		[ppt_tnt_8] = "tnt", [ppt_mode] = "mode",     [ppt_tsc] = "tsc",
		[ppt_ovf] = "ovf",   [ppt_cbr] = "cbr",
	};
	struct pt_packet packet = {0};

	for (size_t type = 0; type < COUNT_OF(names); type++)
		if (names[type] && streq(names[type], name))
			packet.type = type;
	if (packet.type == ppt_tnt_8)
		packet.payload.tnt = (struct pt_packet_tnt){1, value};
	else if (packet.type == ppt_mode)
		packet.payload.mode = (struct pt_packet_mode){
			pt_mol_exec, {.exec = pt_set_exec_mode(ptem_64bit)}};
	else if (packet.type == ppt_cbr)
		packet.payload.cbr.ratio = (uint8_t)value;
	else if (packet.type == ppt_tsc)
		packet.payload.tsc.tsc = value;
	else
		packet.payload.ip =
			(struct pt_packet_ip){value ? pt_ipc_sext_48 : pt_ipc_suppressed, value};
	return packet;
}

int main(void)
{
	uint8_t bytes[32];
	struct pt_config config = {
		.size = sizeof(config), .begin = bytes, .end = bytes + sizeof(bytes)};
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	char name[16];
	uint64_t value;
	int size = 0;

	while (size >= 0 && scanf("%15s %" SCNx64, name, &value) == 2) {
		struct pt_packet packet = packet_of(name, value);

		pt_enc_sync_set(encoder, 0);
		size = pt_enc_next(encoder, &packet);
		for (int i = 0; i < size; i++)
			printf("%02x", bytes[i]);
		putchar('\n');
	}
	pt_free_encoder(encoder);
	return size < 0;
}

#else

int main(void)
{
	fputs("built without libipt\n", stderr);
	return 1;
}

#endif
