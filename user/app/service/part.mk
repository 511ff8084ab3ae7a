LIBRARIES += -linih
