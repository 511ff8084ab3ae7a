# make install [PREFIX=/usr/local] [DESTDIR=]     make uninstall     make deb [ARCH=arm64]

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
# Debian's python3, of any version, looks in /usr/lib/python3. Under another prefix, it looks in a folder for its version.
PYTHON_VERSION = $(or $(shell PATH=/usr/bin:$$PATH python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null),3)
PYTHONDIR ?= $(PREFIX)/lib/python$(if $(filter /usr,$(PREFIX)),3,$(PYTHON_VERSION))/dist-packages
STRIP ?= $(if $(SYSROOT),aarch64-linux-gnu-)strip
DEB ?= $(CURDIR)/build/bputraced_$(VERSION)_$(ARCH).deb

# Quoted, for folders with a space in their name.
TO_PREFIX = "$(DESTDIR)$(PREFIX)"
TO_DOCS = $(TO_PREFIX)/share/doc/bputraced
TO_PYTHON = "$(DESTDIR)$(PYTHONDIR)"
TO_UNIT = "$(DESTDIR)$(UNITDIR)/bputraced.service"
TO_CONFIG = "$(DESTDIR)$(SYSCONFDIR)/bputraced.conf"

.PHONY: install uninstall deb
install: $(BUILD)/bputraced $(AGENT_LIBRARY)
	$(call step,INSTALL,$(DESTDIR)$(PREFIX))
	install -D -s --strip-program=$(STRIP) $(BUILD)/bputraced $(TO_PREFIX)/bin/bputraced
	install -D -m 644 $(AGENT_LIBRARY) -t $(TO_PREFIX)/lib
	install -D -m 644 include/bputraced.h -t $(TO_PREFIX)/include
	install -D -m 644 bputraced.py -t $(TO_PYTHON)
	install -D -m 644 docs/bputraced.1 -t $(TO_PREFIX)/share/man/man1
	install -D -m 644 packaging/completion.bash $(TO_PREFIX)/share/bash-completion/completions/bputraced
	install -D -m 644 LICENSE packaging/NOTICES.md systemd/alerts.yml -t $(TO_DOCS)
	packaging/manual $(TO_DOCS)
	$(if $(STATIC),packaging/notices $(TO_DOCS)/notices $(TARGET_ARCH) $(SYSROOT))
	sed 's|=[^ ]*/bin/bputraced|=$(PREFIX)/bin/bputraced|; s| /etc/bputraced.conf| $(SYSCONFDIR)/bputraced.conf|' \
	    systemd/bputraced.service | install -D -m 644 /dev/stdin $(TO_UNIT)
	test -e $(TO_CONFIG) || install -D -m 644 systemd/bputraced.conf $(TO_CONFIG)

# The configuration is the user's by now, and stays.
uninstall:
	$(call step,UNINSTALL,$(DESTDIR)$(PREFIX))
	rm -rf $(TO_DOCS)
	rm -f $(TO_PREFIX)/include/bputraced.h $(TO_PYTHON)/bputraced.py $(TO_PYTHON)/__pycache__/bputraced.*.pyc
	rm -f $(TO_PREFIX)/bin/bputraced $(TO_PREFIX)/share/man/man1/bputraced.1 $(TO_UNIT) \
	    $(TO_PREFIX)/lib/$(notdir $(AGENT_LIBRARY)) $(TO_PREFIX)/share/bash-completion/completions/bputraced

# A package always holds the static binary, so that it depends on nothing.
ifeq ($(ARCH),)
deb:
	$(MAKE) deb ARCH=$(HOST_ARCH)
else
deb: $(BUILD)/bputraced $(AGENT_LIBRARY)
	rm -rf $(BUILD)/package
	$(MAKE) install DESTDIR=$(BUILD)/package PREFIX=/usr SYSCONFDIR=/etc UNITDIR=/lib/systemd/system
	packaging/deb $(BUILD)/package $(VERSION) $(ARCH) "$(DEB)" $(if $(SILENT),>/dev/null)
endif
