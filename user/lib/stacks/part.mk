# Debian's libdw.a can read compressed files, and does not name the libraries that this takes.
LIBRARIES += -ldw $(if $(STATIC),-llzma -lbz2)
