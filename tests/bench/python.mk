.PHONY: bench-python
bench-python: $(BUILD)/bputraced
	BPUTRACED=$(abspath $<) tests/bench/python.py
