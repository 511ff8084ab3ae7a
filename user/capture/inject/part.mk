SOURCES := $(filter-out user/capture/inject/arm64.c user/capture/inject/x86_64.c,$(SOURCES)) user/capture/inject/$(AGENT_CPU).c
EXTRA_OBJECTS += $(BUILD)/user/capture/inject/loader_stub_$(AGENT_CPU).o

$(BUILD)/user/capture/inject/%.o: user/capture/inject/%.S
	@mkdir -p $(@D)
	$(COMPILE) -Wa,--noexecstack -c $< -o $@
