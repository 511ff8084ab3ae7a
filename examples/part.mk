# make example    the programs of docs/tutorial.md, on the simulated DNN 1.x

.PHONY: example
example: $(BUILD)/examples/detector $(BUILD)/examples/libbinding.so

EXAMPLE_LIBRARIES = -L$(BUILD)/sim/dnn1 -ldnn -lsimboard -pthread -Wl,-rpath,'$$ORIGIN/../sim/dnn1',-rpath-link,$(BUILD)/sim/dnn1

# An inlined function has no name of its own in a profile, so the example's own functions are kept apart.
$(BUILD)/examples/detector: examples/detector.cpp examples/simulator.h $(BUILD)/sim/dnn1/libdnn.so
	@mkdir -p $(@D)
	$(call step,CXX)$(CXX) -std=c++17 -O2 -g -fno-inline-functions -fno-inline-small-functions $(WARNINGS) $< -o $@ \
	    $(EXAMPLE_LIBRARIES)

$(BUILD)/examples/libbinding.so: examples/binding.cpp examples/simulator.h $(BUILD)/sim/dnn1/libdnn.so
	@mkdir -p $(@D)
	$(call step,CXX)$(CXX) -std=c++17 -O2 -g -shared -fPIC $(WARNINGS) $< -o $@ $(EXAMPLE_LIBRARIES)
