# make test-consumers: the exports, read by the programs that they are for. Those come from npm.
.PHONY: test-consumers
test-consumers: all
	@scripts/install-packages test
	@command -v npm >/dev/null || scripts/install-packages consumers
	@mkdir -p build-consumers && cp tests/consumers/package.json build-consumers/
	@npm install --prefix build-consumers --ignore-scripts --no-audit --no-fund --loglevel error
	@$(PYTHON) -m pytest tests/consumers/check_consumers.py
