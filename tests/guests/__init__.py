"""sonde recording inside emulated machines: `make test-guests`."""
