# make               build/bputraced
# make ARCH=arm64    build/arm64/bputraced, static
# make SANITIZE=address,undefined    the same under build/address-undefined/
# make V=1           print the full commands

VERSION := 0.1.0
HOST_ARCH := $(subst aarch64,arm64,$(subst x86_64,amd64,$(shell uname -m)))
comma := ,
under_user = $(wildcard $(addsuffix $(1),$(addprefix $(2)user/,*/ */*/ */*/*/)))

SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))

# $(call step,CC) in a recipe prints "CC" and the target, unless V=1 or -s was given. It expands to nothing.
ifneq ($(V),1)
.SILENT:
MAKEFLAGS += --no-print-directory
step = $(if $(SILENT),,$(info $(1) $(or $(2),$@)))
endif

ifeq ($(ARCH),)
    BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
else
    BUILD ?= build/$(ARCH)
    STATIC ?= 1
endif
TARGET_ARCH := $(or $(ARCH),$(HOST_ARCH))

ifneq ($(TARGET_ARCH),$(HOST_ARCH))
    ifneq ($(TARGET_ARCH),arm64)
        $(error ARCH must be arm64 or this machine's, $(HOST_ARCH))
    endif
    CC := aarch64-linux-gnu-gcc
    CXX := aarch64-linux-gnu-g++
    SYSROOT := $(or $(shell scripts/sysroot),$(error cannot make the arm64 sysroot))
    SYSROOT_INCLUDES := -isystem $(SYSROOT)/usr/include -isystem $(SYSROOT)/usr/include/aarch64-linux-gnu
    SYSROOT_LIBRARIES := -L$(SYSROOT)/usr/lib/aarch64-linux-gnu
endif

WARNINGS := -Wall -Wextra -Werror
CFLAGS ?= -O2 -g
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Iuser -Iinclude -isystem $(BUILD)/generated
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMPILE = $(call step,CC)$(CC) $(SOURCE_FLAGS) $(SYSROOT_INCLUDES) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) \
    $(SANITIZE_FLAGS) -fstack-protector-strong -ffunction-sections -fdata-sections -MMD
LINK = $(call step,LINK)$(CC) $(CFLAGS) $(SANITIZE_FLAGS) $(if $(STATIC),-static) $(LDFLAGS) $(SYSROOT_LIBRARIES) \
    -Wl,--gc-sections,--as-needed

# Each folder's part.mk may add to LIBRARIES, GENERATED and EXTRA_OBJECTS, or take from SOURCES.
SOURCES := $(filter-out user/app/main.c,$(call under_user,*.c))
LIBRARIES := -lelf -lz -lm -pthread
GENERATED :=
EXTRA_OBJECTS :=
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o) $(EXTRA_OBJECTS)
LINK_LIBRARIES = -Wl,--start-group $(LIBRARIES) -Wl,--end-group

.DELETE_ON_ERROR:
.PHONY: all clean generated print-source-flags sim unit
all: $(BUILD)/bputraced

-include bpf/part.mk $(call under_user,part.mk)
-include $(wildcard tests/sim/sim.mk tests/*/part.mk tests/bench/*.mk examples/part.mk packaging/part.mk)

generated: $(GENERATED)

# For clang-tidy.
print-source-flags:
	@echo $(SOURCE_FLAGS)

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/bputraced: $(BUILD)/user/app/main.o $(OBJECTS)
	$(LINK) $^ $(LINK_LIBRARIES) -o $@

# A unit test is tests/unit/*_test.c; the other files there are helpers for all of them.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_HELPERS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))
unit: $(UNIT_TESTS)

$(BUILD)/testable.a: $(OBJECTS) $(UNIT_HELPERS)
	$(call step,AR)rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/testable.a
	$(LINK) $^ $(LINK_LIBRARIES) -lcmocka -o $@

# A header that was moved must not stop a build whose old lists of dependencies name it.
user/%.h: ;

clean:
	rm -rf build

-include $(call under_user,*.d,$(BUILD)/) $(wildcard $(BUILD)/tests/unit/*.d $(BUILD)/bpf/*.d)
