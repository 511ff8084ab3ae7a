.PHONY: bench-ros
bench-ros: $(BUILD)/bputraced sim
	tests/bench/ros $(abspath $<) $(abspath $(BUILD)/sim/dnn1/relay)
