LINTS += lint-rustfmt lint-clippy lint-python lint-shell
.PHONY: lint-rustfmt lint-clippy lint-python lint-shell python-tools

TOOLS := build/tools

python-tools:
	@$(call needs,python3,installing the Python tools) $(MAKE) --silent $(TOOLS)/installed

$(TOOLS)/installed: tools/requirements.txt
	$(call install_python_tools,$(TOOLS))

lint-rustfmt:
	cargo fmt --all --check

lint-clippy:
	cargo clippy --release --workspace --all-targets -- -D warnings

lint-python: python-tools
	$(call needs,python3,ruff and mypy) \
	$(TOOLS)/bin/ruff check; $(TOOLS)/bin/ruff format --check; $(TOOLS)/bin/mypy

# Every file that starts as a shell script does, but the generated Gradle wrapper.
lint-shell: python-tools
	$(call needs,python3,shellcheck) \
	grep -rlIE '^(#!.*\b(ba)?sh$$|# shellcheck shell=)' . --exclude=gradlew --exclude='*.md' \
	  --exclude-dir={.git,.gradle,build,dist,target,shared} | xargs $(TOOLS)/bin/shellcheck -x
