.PHONY: picture

# The picture in the README. REPORT=FILE takes that HTML report in place of a new sweep.
picture: $(if $(REPORT),,native corpus)
	python3 tools/picture.py $(REPORT)
