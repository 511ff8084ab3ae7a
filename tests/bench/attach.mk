.PHONY: bench-attach
bench-attach:
	$(MAKE) ARCH=arm64 all sim
	tests/bench/attach
