.PHONY: deb

deb:
	@scripts/install-packages build deb
	@rm -rf build/deb
	@$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR=build/deb
	@packaging/make-deb build/deb build
