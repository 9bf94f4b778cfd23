#!/bin/sh
# trace-instance.sh KILOBYTES "EVENT..." COMMAND...: traces the command in a tracefs instance of its
# own, and leaves each CPU's raw pages in NUMBER.pages and each event's format in SYSTEM.NAME.format.
# `trace-cmd record` would set a global sysctl.
set -eu
instance=/sys/kernel/tracing/instances/sonde-bench-$$
mkdir $instance
trap 'rmdir $instance' EXIT
echo 0 >$instance/tracing_on
echo "$1" >$instance/buffer_size_kb
events=$2
shift 2
sh -c 'echo $$ >"$0/set_event_pid"; echo "$1" >"$0/set_event"; echo 1 >"$0/tracing_on"; shift; exec "$@"' \
	$instance "$events" "$@"
echo 0 >$instance/tracing_on
for event in $events; do
	cat "$instance/events/${event%:*}/${event#*:}/format" >"${event%:*}.${event#*:}.format"
done
for cpu in "$instance"/per_cpu/cpu*; do
	# The end of the pages is an error, EAGAIN.
	dd if="$cpu/trace_pipe_raw" of="${cpu##*cpu}.pages" iflag=nonblock bs="$(getconf PAGESIZE)" \
		2>/dev/null || true
done
