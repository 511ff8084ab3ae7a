LIBRARIES += -lunistring
