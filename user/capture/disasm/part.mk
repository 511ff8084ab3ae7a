ifeq ($(TARGET_ARCH),amd64)
    # Debian's capstone knows a dozen architectures, whose tables would be a quarter of our resident memory.
    CAPSTONE_UNUSED := $(foreach name,ARM AArch64 M68K Mips PPC Sparc SystemZ XCore TMS320C64x M680X EVM, \
        $(name)_global_init $(name)_option)
    LIBRARIES += -l:libcapstone.a $(foreach name,$(CAPSTONE_UNUSED),-Wl,--wrap=$(name),--defsym=__wrap_$(name)=cs_version)
else
    SOURCES := $(filter-out user/capture/disasm/x86_64.c,$(SOURCES))
endif
