# A thin front for Meson. Each target installs the Debian packages that it lacks.
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
PYTEST = $(PYTHON) -m pytest -n 2 $(TESTS)

.PHONY: all test test-sanitized lint install clean

all:
	@scripts/install-packages build
	@scripts/configure build
	@ninja -C build sonde

test:
	@scripts/install-packages build test
	@scripts/configure build -Dtests=enabled
	@ninja -C build
	@$(PYTEST)

test-sanitized:
	@scripts/install-packages build test
	@scripts/configure build-asan -Db_sanitize=address,undefined -Doptimization=1 \
		-Dc_args=-fno-sanitize-recover=all
	@ninja -C build-asan
	@SONDE_BUILD=build-asan $(PYTEST)

lint: all
	@scripts/install-packages lint
	@scripts/lint

install: all
	meson configure build --prefix=$(abspath $(PREFIX)) >/dev/null
	meson install -C build

clean:
	rm -rf build build-*/

-include $(wildcard */targets.mk tests/*/targets.mk)
