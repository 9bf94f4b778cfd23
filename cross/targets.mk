.PHONY: cross

cross:
	@scripts/install-packages build cross
	@$(PYTHON) -m cross.build $(ARCH)
