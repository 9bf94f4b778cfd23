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
# Named one by one, so that probes which others own stay free to be removed.
for system in block capability cgroup csd exceptions ext4 fib filelock filemap huge_memory ipi irq \
	irq_vectors jbd2 kmem lock maple_tree memcg mmap mmap_lock napi neigh net notifier pagemap percpu \
	qdisc raw_syscalls rcu readahead rseq sched signal skb sock task tcp timer timestamp tlb vmalloc \
	workqueue writeback x86_fpu; do
	if [ -d $instance/events/$system ]; then
		echo 1 >$instance/events/$system/enable
	fi
done
"$1" "$(dirname "$0")/many_events.py" $instance

cat $instance/trace >text
for cpu in "$instance"/per_cpu/*; do
	# The end of the pages is an error, EAGAIN.
	dd if="$cpu/trace_pipe_raw" of="$(basename "$cpu")" iflag=nonblock bs="$(getconf PAGESIZE)" \
		2>/dev/null || true
done
cat tracefs/printk_formats >printk_formats
(cd tracefs/events && tail -n +1 ./*/*/format) >formats || true # a probe may go meanwhile
