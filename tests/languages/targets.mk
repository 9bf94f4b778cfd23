# make test-runtimes: the tests of this folder on every version of Python, Java and Node.
.PHONY: runtimes test-runtimes
runtimes:
	@scripts/install-packages test
	@$(PYTHON) tests/runtimes.py

test-runtimes: runtimes
	@SONDE_RUNTIMES=1 $(MAKE) --no-print-directory test TESTS='$(or $(TESTS),tests/languages)'
