# The jar, its tests and the demo.
.PHONY: jar java-fixture demo publish-local lint-java test-java test-maven-example bench-java bundle-java

LINTS += lint-java
TESTS += test-java demo test-maven-example
BENCHES += bench-java
BUNDLE += bundle-java

GRADLE := gradle/run --console=plain
JAVA := $(if $(JAVA_HOME),$(JAVA_HOME)/bin/)java
JDK = $(shell $(JAVA) -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p')
ON_STANDIN := LD_LIBRARY_PATH=$(abspath build/standin/lib)
DEMO := $(JAVA) -Djava.library.path=build/java -cp build/libs/cufaultinj.jar:build/libs/cufaultinj-demo.jar Demo

jar: native
	$(GRADLE) --quiet :jar

java-fixture: standin
	$(GRADLE) --quiet :fixtureJar

build/java/libdemo.so: java/demo/demo.c
	mkdir -p $(@D)
	$(CC) -shared -fPIC -O2 -Wall -Wextra -Werror -I"$(JDK)/include" -I"$(JDK)/include/linux" -o $@ $< -ldl

demo: native standin build/java/libdemo.so
	$(GRADLE) --quiet :jar :demoJar
	@if $(DEMO) --probe; then echo "Running on the GPU."; $(DEMO); \
	else echo "Running on the stand-in driver."; $(ON_STANDIN) $(DEMO); fi

publish-local: native
	$(GRADLE) --quiet publishToMavenLocal

lint-java:
	$(GRADLE) --quiet lint

test-java: native standin
	$(GRADLE) --quiet --continue test

# In a repository of its own, so that a test run leaves the user's alone.
test-maven-example: REPOSITORY := -Dmaven.repo.local=$(abspath build/maven-repository)
test-maven-example: native standin
	$(call needs,mvn,the Maven example) $(GRADLE) --quiet $(REPOSITORY) publishToMavenLocal; \
	$(ON_STANDIN) mvn --batch-mode --quiet $(REPOSITORY) -Dcufaultinj.version=$(VERSION) \
	  --file examples/maven-scalatest test

# The heap is touched first: in a virtual machine, fresh pages can cost more than the calls.
bench-java: jar java-fixture
	$(GRADLE) --quiet :benchJar
	@echo "Java calls, on the stand-in driver"
	for main in Bench SweepBench; do $(ON_STANDIN) $(JAVA) -Xms512m -Xmx512m -XX:+AlwaysPreTouch \
	  -cp build/libs/cufaultinj.jar:build/libs/cufaultinj-fixture.jar:build/libs/cufaultinj-bench.jar $$main || exit; done

bundle-java: build/java/libdemo.so
	$(GRADLE) --quiet :gpuJars
	install -D -m 644 -t $(STAGE)/build/java build/java/jars/*.jar $< java/jni-warnings.txt
