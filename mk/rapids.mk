# The programs that need the RAPIDS Accelerator's jar, which is too large to fetch for each build.
# `make gpu-bundle RAPIDS_JAR=... SPARK_HOME=...` compiles them, since the bundle has no compiler.
.PHONY: bundle-rapids

ifdef RAPIDS_JAR
BUNDLE += bundle-rapids
endif

bundle-rapids: jar
	rm -rf build/rapids
	javac -cp "build/libs/cufaultinj.jar:$(RAPIDS_JAR):$${SPARK_HOME:?}/jars/*" -proc:none -d build/rapids \
	  examples/{cudf,findings}/*.java tests/gpu/sweep/*.java
	mkdir -p $(STAGE)/build
	jar --create --file $(STAGE)/build/rapids.jar -C build/rapids .
