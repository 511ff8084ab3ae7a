# For __cxa_demangle alone, without the rest of the C++ library.
LIBRARIES += -l:libsupc++.a
