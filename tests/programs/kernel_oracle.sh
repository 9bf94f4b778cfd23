#!/bin/sh
# Run under `unshare -m` in an empty folder. Traces many_events.py in an instance of its own, and
# leaves the kernel's text, the raw pages of the same records and all formats.
set -e
mkdir tracefs
mount -t tracefs none tracefs
instance=tracefs/instances/sonde-oracle-$$
mkdir $instance
trap 'rmdir $instance' EXIT
echo 0 >$instance/tracing_on
echo 0 >$instance/options/hash-ptr
echo 1 >$instance/options/event-fork
echo 4096 >$instance/buffer_size_kb
echo $$ >$instance/set_event_pid
# The kernel words system calls by code of its own. Enabling an event takes time, so the file
# systems that are not in use stay off.
for system in $instance/events/*/; do
	case $(basename "$system") in
	ftrace | syscalls | kvm* | xfs | btrfs | erofs | nfs* | sunrpc | uprobes | kprobes) ;;
	*) echo 1 >"$system/enable" ;;
	esac
done
"$1" "$(dirname "$0")/many_events.py" $instance

cat $instance/trace >text
for cpu in "$instance"/per_cpu/*; do
	# The end of the pages is an error, EAGAIN.
	dd if="$cpu/trace_pipe_raw" of="$(basename "$cpu")" iflag=nonblock bs="$(getconf PAGESIZE)" \
		2>/dev/null || true
done
cat tracefs/printk_formats >printk_formats
(cd tracefs/events && tail -n +1 ./*/*/format) >formats
