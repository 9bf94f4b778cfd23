.PHONY: bench

# BENCH takes bench/run.py's arguments, such as BENCH="reading --runs 5".
bench: all peers
	@scripts/install-packages bench
	@test -d build-bench/samply || micromamba create -qy -p $(CURDIR)/build-bench/samply \
		-c conda-forge samply || echo "micromamba could not install samply." >&2
	@$(PYTHON) tests/runtimes.py py-spy || true
	@$(PYTHON) bench/run.py $(BENCH)
