# make fuzz [FUZZ_SECONDS=600]: each parser under libFuzzer, ASan and UBSan. Findings land in build/fuzz/.
FUZZ_SECONDS ?= 600
FUZZ_BUILD ?= build/fuzz
FUZZ_CFLAGS ?= -O1 -g
FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))

.PHONY: fuzz fuzzers
fuzz: all sim
	$(MAKE) -j$(shell nproc) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(FUZZ_CFLAGS)' \
	    SANITIZE=fuzzer-no-link,address,undefined fuzzers
	tests/fuzz/run $(FUZZ_BUILD) $(FUZZ_SECONDS) $(FUZZERS)

fuzzers: $(FUZZERS:%=$(BUILD)/tests/fuzz/%)

$(FUZZERS:%=$(BUILD)/tests/fuzz/%): %: %.o $(OBJECTS)
	$(LINK) -fsanitize=fuzzer $^ $(LINK_LIBRARIES) -o $@

-include $(wildcard $(BUILD)/tests/fuzz/*.d)
