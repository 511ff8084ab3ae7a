# The agent is a library of its own, which runs inside the traced program. The binary embeds it.
SOURCES := $(filter-out user/agent/% user/app/print_agent_table.c,$(SOURCES))

AGENT_LIBRARY := $(BUILD)/libbputraced-agent.so
AGENT_CC = $(call step,CC)$(if $(SYSROOT),$(CC),gcc)
AGENT_TABLE := $(BUILD)/generated/agent_table.bin
AGENT_CPU := $(if $(filter arm64,$(TARGET_ARCH)),arm64,x86_64)
AGENT_SOURCES := $(wildcard user/agent/*.c) user/agent/trampoline_$(AGENT_CPU).S user/agent/default_table.S \
    user/lib/elf/symbol_name.c

# It takes none of the user's flags, nor SANITIZE: it must load into any program. A hook saves no vector
# register, so the compiler may neither use one nor turn a loop into a call of memcpy. On x86-64,
# __tls_get_addr would use them too. On arm64, a call for each atomic operation would make a hook save registers.
AGENT_FLAGS := $(SOURCE_FLAGS) $(WARNINGS) -O2 -g -flto -fPIC -fvisibility=hidden -fasynchronous-unwind-tables \
    -mgeneral-regs-only -fno-tree-loop-distribute-patterns -U_FORTIFY_SOURCE -ffunction-sections \
    -Wa,-I$(dir $(AGENT_TABLE)) $(if $(filter x86_64,$(AGENT_CPU)),-ftls-model=initial-exec,-mno-outline-atomics) \
    -shared -Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack,-z,defs,--gc-sections -Wl,--no-as-needed -l:libdl.so.2
AGENT_INPUTS := $(AGENT_SOURCES) $(wildcard user/agent/*.h include/*.h) $(AGENT_TABLE) user/agent/part.mk

all: $(AGENT_LIBRARY)

# The default rows are printed by a program for the build machine, also in a cross build: both architectures
# lay them out alike. It needs only the sources' data, so the functions that the data names stay undefined.
TABLE_SOURCES := user/app/print_agent_table.c user/app/sources.c user/capture/agent/table.c user/model/probes.c \
    $(shell grep -rlE --include='*.c' '^const struct (source|probe_set) ' user/sources)

$(AGENT_TABLE): $(TABLE_SOURCES) $(wildcard include/*.h user/model/*.h user/sources/*/*.h)
	@mkdir -p $(@D)
	$(call step,GEN)
	gcc $(SOURCE_FLAGS) $(TABLE_SOURCES) -static -Wl,--unresolved-symbols=ignore-all -o $(@D)/print_agent_table
	$(@D)/print_agent_table >$@

$(AGENT_LIBRARY): $(AGENT_INPUTS)
	@mkdir -p $(@D)
	$(AGENT_CC) $(AGENT_SOURCES) $(AGENT_FLAGS) -Wl,--strip-debug -o $@

$(BUILD)/tsan/libbputraced-agent.so: $(AGENT_INPUTS)
	@mkdir -p $(@D)
	$(AGENT_CC) $(AGENT_SOURCES) $(AGENT_FLAGS) -fsanitize=thread -o $@
