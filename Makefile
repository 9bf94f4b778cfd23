# A thin front for Meson. Each target installs the Debian packages that it lacks.
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
PYTEST = $(PYTHON) -m pytest -n 2 $(TESTS)
full_path = $(if $(1),$(shell realpath -ms -- '$(patsubst ~/%,$(HOME)/%,$(1))'))

.PHONY: all test test-sanitized test-threads lint install clean

all:
	@scripts/install-packages build
	@scripts/configure build
	@ninja -C build sonde

test: peers
	@scripts/install-packages build test
	@scripts/configure build -Dtests=enabled
	@ninja -C build
	@$(PYTEST)

test-sanitized: peers
	@scripts/install-packages build test
	@scripts/configure build-asan -Db_sanitize=address,undefined -Doptimization=1 \
		-Dc_args=-fno-sanitize-recover=all
	@ninja -C build-asan
	@SONDE_BUILD=build-asan $(PYTEST)

# A race fails it even in a process whose status no test sees. ThreadSanitizer cannot start where
# addresses are very random, hence setarch.
test-threads: TESTS ?= tests/test_units.py $(patsubst %,tests/e2e/test_%.py,jobs top record_long)
test-threads:
	@scripts/install-packages build test
	@scripts/configure build-tsan -Db_sanitize=thread -Doptimization=1
	@ninja -C build-tsan
	@rm -f build-tsan/race.*
	@SONDE_BUILD=build-tsan \
		TSAN_OPTIONS=log_path=$(CURDIR)/build-tsan/race:suppressions=$(CURDIR)/tests/threads.supp \
		setarch -R $(PYTEST); status=$$?; ! grep -sh '' build-tsan/race.* && exit $$status

lint: all
	@scripts/install-packages lint
	@scripts/lint

install: all
	@meson configure build --prefix="$(call full_path,$(PREFIX))" >/dev/null
	@ninja -C build build.ninja >/dev/null
	@ninja -C build installed-files
	@DESTDIR="$(call full_path,$(DESTDIR))" meson install -C build --no-rebuild --quiet
	@echo "Installed $(call full_path,$(DESTDIR))$(call full_path,$(PREFIX))/bin/sonde"

clean:
	rm -rf build build-*/

-include $(wildcard */targets.mk tests/*/targets.mk)
