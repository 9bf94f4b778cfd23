/* A task's cgroup, in the hierarchy that perf events go by. */
#pragma once

#include "record/bpf/kernel/types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	uint64_t id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct task_struct___cgroups {
	struct css_set *cgroups;
};

#pragma clang attribute pop

enum cgroup_subsys_id { perf_event_cgrp_id };

static __always_inline struct cgroup_subsys_state *task_cgroup(void *address)
{
	struct task_struct___cgroups *task = address;
	struct cgroup_subsys_state *state = NULL;

	if (bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
		bpf_probe_read_kernel(
			&state, sizeof(state),
			(char *)BPF_CORE_READ(task, cgroups) +
				bpf_core_field_offset(struct css_set, subsys) +
				8 * bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id));
	return state;
}
