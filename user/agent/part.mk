# The agent is a library of its own, which runs inside the traced program. The binary embeds it.
SOURCES := $(filter-out user/agent/%,$(SOURCES))

AGENT_LIBRARY := $(BUILD)/libbputraced-agent.so
AGENT_CC = $(call step,CC)$(if $(SYSROOT),$(CC),gcc)
AGENT_CPU := $(if $(filter arm64,$(TARGET_ARCH)),arm64,x86_64)
AGENT_SOURCES := $(wildcard user/agent/*.c) user/agent/trampoline_$(AGENT_CPU).S user/sources/bpu/probes.c user/model/probes.c user/lib/elf/symbol_name.c

# It takes none of the user's flags, nor SANITIZE: it must load into any program. A hook saves no vector
# register, so the compiler may neither use one nor turn a loop into a call of memcpy.
AGENT_FLAGS := $(SOURCE_FLAGS) $(WARNINGS) -O2 -g -flto -fPIC -fvisibility=hidden -fasynchronous-unwind-tables \
    -mgeneral-regs-only -fno-tree-loop-distribute-patterns -U_FORTIFY_SOURCE -ffunction-sections \
    -shared -Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack,-z,defs,--gc-sections -Wl,--no-as-needed -l:libdl.so.2
AGENT_INPUTS := $(AGENT_SOURCES) $(wildcard user/agent/*.h include/*.h) user/model/probes.h user/agent/part.mk

all: $(AGENT_LIBRARY)

$(AGENT_LIBRARY): $(AGENT_INPUTS)
	@mkdir -p $(@D)
	$(AGENT_CC) $(AGENT_SOURCES) $(AGENT_FLAGS) -Wl,--strip-debug -o $@

$(BUILD)/tsan/libbputraced-agent.so: $(AGENT_INPUTS)
	@mkdir -p $(@D)
	$(AGENT_CC) $(AGENT_SOURCES) $(AGENT_FLAGS) -fsanitize=thread -o $@
