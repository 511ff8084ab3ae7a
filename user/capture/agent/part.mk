# The assembler includes it, so the compiler's list of dependencies does not.
$(BUILD)/user/capture/agent/image.o: $(AGENT_LIBRARY)
$(BUILD)/user/capture/agent/image.o: COMPILE += -Wa,-I$(BUILD)
