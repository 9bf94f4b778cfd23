/* The programs and their maps by name, as bpftool has generated them from kernel/. */
#pragma once

#include "record/bpf/kernel/shared.h"
/* It uses those types. */
#include "sonde.skel.h"
