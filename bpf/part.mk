# One source, four objects: a kernel refuses a whole object for one map, helper or relocation that it lacks.
CLANG ?= clang
# Ubuntu's bpftool is a wrapper that insists on the running kernel's version; any version will do here.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
BPF_FLAGS := -target bpf -mcpu=v1 -O2 -g -Iinclude -Ivmlinux -idirafter /usr/include/$(shell uname -m)-linux-gnu
BPF_OBJECTS := ringbuf ringbuf_pidns perfbuf perfbuf_pidns

GENERATED += $(BPF_OBJECTS:%=$(BUILD)/generated/%.skel.h)
LIBRARIES += -lbpf $(if $(STATIC),$(if $(SYSROOT),,$(filter -lzstd,$(shell pkg-config --static --libs libelf))))
SOURCE_FLAGS += -Ivmlinux

$(BPF_OBJECTS:%=$(BUILD)/bpf/%.bpf.o): $(BUILD)/bpf/%.bpf.o: bpf/probe.bpf.c
	@mkdir -p $(@D)
	$(call step,BPF)
	$(CLANG) $(BPF_FLAGS) $(WARNINGS) -MMD -MT $@ -MF $(@:.o=.d) $(if $(findstring perfbuf,$*),-DWITH_PERF_BUFFER) \
	    $(if $(findstring pidns,$*),-DWITH_KERNEL_TYPES) -c $< -o $@.debug
	$(BPFTOOL) gen object $@ $@.debug

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(call step,GEN)$(BPFTOOL) gen skeleton $< name $*_bpf >$@

# The generated headers count as system headers, which the compiler leaves out of its lists of dependencies.
SKELETON_USERS := $(shell grep -rl '\.skel\.h"' user tests/unit)
$(SKELETON_USERS:%.c=$(BUILD)/%.o): $(BPF_OBJECTS:%=$(BUILD)/generated/%.skel.h)
