# make agent-targets: what the agent's tests and benchmark trace, under $(BUILD)/agent-targets.

TARGETS_OUT := $(BUILD)/agent-targets
TARGETS_LINK = $(call step,CXX)$(CXX) -std=c++17 -O2 -fPIC -fno-gnu-unique -ftls-model=initial-exec \
    -U_FORTIFY_SOURCE $(WARNINGS) -pthread \
    -Wl,-z,lazy,-rpath,'$$ORIGIN',-rpath-link,$(@D) $< -L$(@D) $(patsubst %,-l:%,$(notdir $(filter %.so,$^))) -o $@

# The simulator again, from the same objects, linked as other builds of the runtime might be.
RELINK_symbolic := -Wl,-z,now,-z,relro,-Bsymbolic
RELINK_functions := -Wl,-z,lazy,-z,norelro,-Bsymbolic-functions,--hash-style=sysv

.PHONY: agent-targets
agent-targets: $(addprefix $(TARGETS_OUT)/,awkward caller steady libplugin.so symbolic functions) \
    $(if $(SYSROOT),,$(TARGETS_OUT)/awkward-tsan $(BUILD)/tsan/libbputraced-agent.so)

$(TARGETS_OUT)/lib%.so: tests/agent/%.cpp tests/agent/runtime.h
	@mkdir -p $(@D)
	$(TARGETS_LINK) -shared

$(TARGETS_OUT)/libdnn.so: $(TARGETS_OUT)/libhbrt.so $(TARGETS_OUT)/libcnn_intf.so

$(TARGETS_OUT)/steady: tests/agent/steady.cpp $(TARGETS_OUT)/libdnn.so
	$(TARGETS_LINK)

$(TARGETS_OUT)/caller: tests/agent/caller.cpp $(TARGETS_OUT)/libsignatures.so
	$(TARGETS_LINK)

$(TARGETS_OUT)/awkward: tests/agent/awkward.cpp | $(TARGETS_OUT)/libdnn.so
	$(TARGETS_LINK) -ldl

# TSan wraps dlopen, so the search is by its RPATH, which an old-style one of the program's is part of.
$(TARGETS_OUT)/awkward-tsan: tests/agent/awkward.cpp | $(TARGETS_OUT)/libdnn.so
	$(TARGETS_LINK) -ldl -fsanitize=thread -Wl,--disable-new-dtags

.PHONY: $(TARGETS_OUT)/symbolic $(TARGETS_OUT)/functions
$(TARGETS_OUT)/symbolic $(TARGETS_OUT)/functions: sim
	$(MAKE) --no-print-directory $@/dnn1/app $@/ucp/app SIM_OUT=$@ SIM_OBJ=$(SIM_OBJ) \
	    'SIM_LDFLAGS=-pthread $(RELINK_$(@F)) -Wl,-rpath,\$$$$ORIGIN,-rpath-link,$$(@D)'
