.PHONY: bench-arm64
bench-arm64:
	$(MAKE) ARCH=arm64 all sim build/arm64/tests/bench/empty_probes
	tests/bench/arm64.py build/arm64
