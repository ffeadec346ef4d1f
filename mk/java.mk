# The jar, its tests and the demo.

GRADLE := gradle/run --console=plain

.PHONY: jar lint-java

jar: native
	$(GRADLE) --quiet :jar

LINTS += lint-java
lint-java:
	$(GRADLE) --quiet lint
