# `make verdicts` runs programs with a known limit, and checks each finding. SCENARIOS="camera lock" chooses some.
VERDICT_PROGRAMS := $(BUILD)/verdicts/dnn1 $(BUILD)/verdicts/ucp
VERDICT_FLAGS_dnn1 := -ldnn
VERDICT_FLAGS_ucp := -DUCP -ldnn -lhbucp

# Each runs from a copy of its runtime's folder.
$(VERDICT_PROGRAMS): $(BUILD)/verdicts/%: tests/verdicts/scenarios.cpp tests/verdicts/tasks.h $(BUILD)/sim/%/app
	@mkdir -p $(@D)
	$(call step,CXX)$(CXX) -std=c++17 -g1 $(WARNINGS) -pthread $< -o $@ -L$(BUILD)/sim/$* -Wl,-rpath,'$$ORIGIN' \
		-Wl,-rpath-link,$(BUILD)/sim/$* $(VERDICT_FLAGS_$*) -lsimboard

.PHONY: verdicts verdict-programs
verdict-programs: $(VERDICT_PROGRAMS)
verdicts: $(BUILD)/bputraced verdict-programs
	BPUTRACED=$(abspath $<) tests/verdicts/run.py --build $(BUILD) $(SCENARIOS)

.PHONY: bench-noise
bench-noise: $(BUILD)/bputraced verdict-programs
	BPUTRACED=$(abspath $<) tests/verdicts/noise.py $(BUILD)
