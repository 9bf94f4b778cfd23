# make test-clickhouse: contrib/clickhouse against Debian's server, which the test starts itself.
.PHONY: test-clickhouse
test-clickhouse: all build-clickhouse/usr/sbin/clickhouse-server
	@scripts/install-packages test clickhouse
	@$(PYTHON) -m pytest tests/clickhouse/check_queries.py

# Unpacked, not installed: installing it would add a user and start a service.
build-clickhouse/usr/sbin/clickhouse-server:
	@scripts/install-packages clickhouse
	@mkdir -p build-clickhouse
	@cd build-clickhouse && apt-get -qq download clickhouse-server && \
		dpkg-deb -x clickhouse-server_*.deb . && rm clickhouse-server_*.deb
