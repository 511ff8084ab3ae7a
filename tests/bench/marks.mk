.PHONY: bench-marks
bench-marks:
	@mkdir -p $(BUILD)/bench
	$(CC) -O2 $(WARNINGS) -Iinclude tests/bench/marks.c -o $(BUILD)/bench/marks
	$(BUILD)/bench/marks
	python3 -B -m timeit -s 'from bputraced import span' 'with span("work", 1): pass'
