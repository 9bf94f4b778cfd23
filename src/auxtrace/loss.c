#include "auxtrace/loss.h"

#include <linux/perf_event.h>

#define LARGER_BUFFER "record with a larger AUX buffer (-m,PAGES)"
#define LESS_TRACE LARGER_BUFFER ", or trace less with --filter"

const struct loss_meaning *loss_meaning(enum trace_loss loss)
{
	static const struct loss_meaning meanings[LOSS_COUNT] = {
		[LOSS_BUFFER_FULL] = {GAP_AUX_TRUNCATED, true,
				      "the buffer was full, and tracing stopped until it was read",
				      LESS_TRACE},
		[LOSS_ETR_OVERFLOW] =
			{GAP_AUX_TRUNCATED, true,
			 "the buffer overflowed, and its oldest trace was overwritten", LESS_TRACE},
		[LOSS_TRBE_WRAP] =
			{GAP_AUX_COLLISION, false,
			 "the buffer wrapped, and took no trace until its interrupt was served",
			 LESS_TRACE},
		[LOSS_SPE_STOPPED] =
			{GAP_AUX_TRUNCATED, true,
			 "the buffer was full or the hardware lost data, and sampling stopped",
			 LARGER_BUFFER ", or a longer period (-c)"},
		[LOSS_SPE_CUT_RECORD] = {GAP_AUX_PARTIAL, true,
					 "the hardware could not finish its last record",
					 LARGER_BUFFER},
		[LOSS_SPE_COLLISION] = {GAP_AUX_COLLISION, true,
					"a sample was dropped because another was still in flight",
					"record with a longer period (-c)"},
		[LOSS_PT_PAUSED] = {GAP_AUX_PARTIAL, true,
				    "this CPU pauses tracing while virtualization (VMX) is on",
				    "record while no virtual machine runs"},
		[LOSS_TRUNCATED] = {GAP_AUX_TRUNCATED, true, "the trace did not fit in the buffer",
				    LESS_TRACE},
		[LOSS_PARTIAL] = {GAP_AUX_PARTIAL, true,
				  "the driver marked the trace as having holes", LESS_TRACE},
		[LOSS_COLLISION] = {GAP_AUX_COLLISION, false, "the driver reported a collision",
				    LESS_TRACE},
		[LOSS_ABSENT] = {GAP_AUX_MISSING, true,
				 "the kernel announced trace that the file does not hold",
				 "record again, and let the recorder finish"},
		[LOSS_OVERWRITTEN] =
			{GAP_AUX_MISSING, true,
			 "the buffer is overwritten in snapshot mode, and no snapshot holds this trace",
			 LARGER_BUFFER ", or take snapshots more often"},
		[LOSS_UNANNOUNCED] =
			{GAP_AUX_MISSING, false,
			 "no AUX record describes this trace, as in a snapshot, so what came before it is unknown",
			 LARGER_BUFFER},
		[LOSS_REPEATED] = {GAP_AUX_MISSING, true,
				   "AUX records announce the same bytes again and again", NULL},
		[LOSS_OVERFLOW] =
			{GAP_TRACE_OVERFLOW, true,
			 "the CPU made trace faster than it could be stored",
			 "trace less with --filter, or without timestamps and cycle counts"},
		[LOSS_BARRIER] = {GAP_TRACE_OVERFLOW, true,
				  "the driver marked a break in the trace", LESS_TRACE},
		[LOSS_UNSYNCED] = {GAP_DECODE_ERROR, true,
				   "trace before a synchronization point cannot be decoded",
				   LARGER_BUFFER},
		[LOSS_CUT_PACKET] = {GAP_DECODE_ERROR, true,
				     "the trace ends inside a packet or record", NULL},
		[LOSS_BAD_PACKET] =
			{GAP_DECODE_ERROR, true,
			 "the decoder lost synchronization at a packet that is damaged or that it does not know",
			 "trace of a newer CPU needs a newer decoder library"},
		[LOSS_DECODER_CRASHED] =
			{GAP_DECODE_ERROR, true,
			 "OpenCSD crashed or hung at a packet, which is probably damaged", NULL},
		[LOSS_WRONG_CODE] =
			{GAP_DECODE_ERROR, true,
			 "the trace does not fit the code, which may have changed as it ran",
			 "supply the code that ran with --symfs or --vmlinux"},
		[LOSS_NEW_INSTRUCTION] =
			{GAP_DECODE_ERROR, false,
			 "this OpenCSD does not know a branch instruction, so the path near it may be wrong",
			 "build sonde with a newer OpenCSD"},
		[LOSS_NO_PATH] = {GAP_DECODE_ERROR, true,
				  "the trace counts instructions without giving their path",
				  "record without Q elements"},
		[LOSS_UNKNOWN_SOURCE] =
			{GAP_DECODE_ERROR, false,
			 "the recording does not describe the unit that made some trace", NULL},
		[LOSS_NO_DECODER] =
			{GAP_DECODE_ERROR, true, "sonde has no decoder for this kind of trace",
			 "it decodes ETMv4 and ETE instruction trace, Arm SPE and Intel PT"},
		[LOSS_NO_LIBRARY] = {GAP_DECODE_ERROR, true,
				     "this sonde was built without the decoder library",
				     "build it with OpenCSD for CoreSight, or libipt for Intel PT"},
		[LOSS_NO_PROCESS] = {GAP_DECODE_ERROR, true,
				     "no process could be started for OpenCSD",
				     "raise ulimit -u and ulimit -n, or free some memory"},
		[LOSS_NO_CODE] = {GAP_MISSING_CODE, true, "the traced code could not be read",
				  "supply it with --symfs, or the kernel's with --vmlinux"},
	};

	return &meanings[loss];
}

enum trace_writer trace_writer_of(const char *pmu, uint64_t flags)
{
	if (streq(pmu, "cs_etm"))
		return flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW ? WRITER_TRBE : WRITER_ETR;
	if (starts_with(pmu, "arm_spe"))
		return WRITER_SPE;
	return streq(pmu, "intel_pt") ? WRITER_INTEL_PT : WRITER_UNKNOWN;
}

size_t losses_of_flags(enum trace_writer writer, uint64_t flags,
		       enum trace_loss losses[LOSS_FLAG_COUNT])
{
	static const uint64_t bits[LOSS_FLAG_COUNT] = {
		PERF_AUX_FLAG_PARTIAL, PERF_AUX_FLAG_COLLISION, PERF_AUX_FLAG_TRUNCATED};
	static const enum trace_loss by_writer[WRITER_COUNT][LOSS_FLAG_COUNT] = {
		[WRITER_UNKNOWN] = {LOSS_PARTIAL, LOSS_COLLISION, LOSS_TRUNCATED},
		[WRITER_TRBE] = {LOSS_PARTIAL, LOSS_TRBE_WRAP, LOSS_BUFFER_FULL},
		[WRITER_ETR] = {LOSS_PARTIAL, LOSS_COLLISION, LOSS_ETR_OVERFLOW},
		[WRITER_SPE] = {LOSS_SPE_CUT_RECORD, LOSS_SPE_COLLISION, LOSS_SPE_STOPPED},
		[WRITER_INTEL_PT] = {LOSS_PT_PAUSED, LOSS_COLLISION, LOSS_BUFFER_FULL},
	};
	size_t count = 0;

	for (size_t i = 0; i < LOSS_FLAG_COUNT; i++)
		if (flags & bits[i])
			losses[count++] = by_writer[writer][i];
	return count;
}
