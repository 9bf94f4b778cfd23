.PHONY: test-guests

# Its files are named check_*.py, so that `make test` passes them by.
test-guests: all
	@scripts/install-packages cross guests
	@$(PYTHON) -m pytest -o 'python_files=check_*.py' $(if $(ARCH),-k '$(ARCH)') \
		$(or $(TESTS),tests/guests)
