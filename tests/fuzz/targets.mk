# make fuzz [FUZZ_SECONDS=600] [FUZZ_TARGET=perfdata]: runs each tests/fuzz/fuzz_NAME.c in turn.
# Seeds are the recordings in tests/data and the files in tests/fuzz/seeds/NAME. What a target
# learns and finds stays in build-fuzz/NAME.
FUZZ_SECONDS ?= 60
FUZZ_TARGET ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

.PHONY: fuzz
fuzz:
	@scripts/install-packages build fuzz
	@CC=clang scripts/configure build-fuzz -Dfuzzers=true -Dtests=disabled -Db_lundef=false \
		-Db_sanitize=address,undefined -Doptimization=1 \
		'-Dc_args=-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
	@ninja -C build-fuzz $(FUZZ_TARGET:%=tests/fuzz_%)
	@for name in $(FUZZ_TARGET); do \
		mkdir -p build-fuzz/$$name/corpus && \
		build-fuzz/tests/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -max_len=65536 \
			-timeout=20 -print_final_stats=1 -artifact_prefix=build-fuzz/$$name/ \
			build-fuzz/$$name/corpus tests/data $$(ls -d tests/fuzz/seeds/$$name 2>/dev/null) \
			|| exit; \
	done
