.PHONY: bench

# BENCH takes bench/run.py's arguments, such as BENCH="reading --runs 5".
bench: all
	@scripts/install-packages bench
	@$(PYTHON) bench/run.py $(BENCH)
