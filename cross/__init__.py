"""Building sonde for another architecture: `make cross ARCH=...`."""
