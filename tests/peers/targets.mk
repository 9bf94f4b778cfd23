# make peers: the newest perf and trace-cmd in build-peers/bin/. Without them their tests skip.
.PHONY: peers
peers:
	@scripts/install-packages test
	@$(PYTHON) -m tests.peers.fetch || echo "The tests of the newest perf and trace-cmd will skip." >&2
