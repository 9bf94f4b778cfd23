.PHONY: test-install

# Needs root. BOOTSTRAP keeps the fresh Debian for the next run.
BOOTSTRAP ?= build-debian
CHECKS ?= install deb demo test

test-install:
	@scripts/install-packages bootstrap
	@tests/install/in-fresh-debian $(BOOTSTRAP) $(CHECKS)
