"""Machines that are not at hand, as sysfs trees that sonde finds through $SYSFS_PATH."""

from pathlib import Path

import pytest

DEVICES = "bus/event_source/devices"

# No kernel has PMUs of these types, so it refuses their events.
HYBRID = {"cpu_core/type": 9004, "cpu_core/cpus": "0", "cpu_core/format/event": "config:0-7",
          "cpu_core/events/stalled-cycles-backend": "event=0xb1",
          "cpu_atom/type": 9010, "cpu_atom/cpus": "1", "cpu_atom/format/event": "config:0-7"}

# Type 1 is the software PMU and its event 2 counts page faults, so this one really counts.
METER = {"meter/type": 1, "meter/format/event": "config:0-7", "meter/events/touched": "event=2",
         "meter/events/touched.scale": "0.25", "meter/events/touched.unit": "Joules"}

UNCORE = {"uncore_imc_0/type": 9020, "uncore_imc_0/cpumask": "0",
          "uncore_imc_0/format/event": "config:0-7", "uncore_imc_0/events/reads": "event=4"}


def lay_out(files):
    root = Path("sysfs").resolve()
    for name, value in files.items():
        path = root / DEVICES / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    return str(root)


@pytest.fixture
def machine(monkeypatch):
    return lambda files: monkeypatch.setenv("SYSFS_PATH", lay_out(files))


def has_pmu():
    devices = Path("/sys") / DEVICES
    return (devices / "cpu").exists() or any(devices.glob("*/cpus"))
