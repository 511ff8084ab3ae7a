# The assembler includes these, so the compiler's list of dependencies does not.
$(BUILD)/user/analysis/profile/svg.o: user/analysis/profile/svg.css user/analysis/profile/svg.js
