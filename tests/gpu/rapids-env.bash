# shellcheck shell=bash
# What the suites with the RAPIDS Accelerator's jar share. With `compiled`, they need mk/rapids.mk's classes.
if [ -z "${SPARK_HOME-}" ] || [ -z "${RAPIDS_JAR-}" ]; then
  echo "SKIPPED: the RAPIDS Accelerator (needs a GPU, SPARK_HOME and RAPIDS_JAR)"
  exit 77
fi
export CLASSES=$ROOT/build/rapids.jar
if [ "$1" = compiled ] && [ ! -f "$CLASSES" ]; then
  echo "SKIPPED: Java programs on cuDF (needs a bundle that was made with RAPIDS_JAR and SPARK_HOME)"
  exit 77
fi
echo "$RAPIDS_JAR on $(basename "$SPARK_HOME"/jars/spark-core_*.jar)"
CUDF_PATH=$RAPIDS_JAR:$(echo "$SPARK_HOME"/jars/slf4j-api-*.jar)
export CUDF_PATH

# shellcheck source=tests/gpu/side-by-side.bash
. tests/gpu/side-by-side.bash
