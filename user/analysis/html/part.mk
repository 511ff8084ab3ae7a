# The assembler includes these, so the compiler's list of dependencies does not.
$(BUILD)/user/analysis/html/html.o: user/analysis/html/page.css user/analysis/html/page.js
