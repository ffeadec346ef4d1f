#!/usr/bin/env bash
# usage: run.sh [JUNIT_OPTION...] | run.sh bench
# Runs the Spark tests, or the benchmark, under the spark-submit of $SPARK_HOME. It needs:
#   PRODUCT_JAR, PRODUCT_LIBRARY  what is tested
#   TEST_JARS                     the folder that Gradle's :spark-tests:collect fills
#   CUDA_LIBS                     the folder of libjavacuda.so, and without a GPU of the stand-in
#   CUPTI                         a libcupti.so.N to ship
set -eu -o pipefail

for name in SPARK_HOME PRODUCT_JAR PRODUCT_LIBRARY TEST_JARS CUDA_LIBS CUPTI; do
  declare -x "$name=$(realpath --no-symlinks "${!name}")"
done
SPARK_TEST_SCRIPTS=$(realpath "$(dirname "$0")/scripts")
export SPARK_TEST_SCRIPTS FIXTURE_JAR=$TEST_JARS/fixture.jar
export LD_LIBRARY_PATH=$CUDA_LIBS${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost

# local-cluster writes under Spark's home, so each run has a home of its own.
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
for part in bin jars python; do ln -s "$SPARK_HOME/$part" "$home/"; done
export SPARK_HOME=$home SPARK_CONF_DIR=$home/conf
mkdir "$home/conf"
cd "$home"

cat >conf/log4j2.properties <<'END'
rootLogger.level = warn
rootLogger.appenderRef.stderr.ref = stderr
appender.stderr.type = Console
appender.stderr.name = stderr
appender.stderr.target = SYSTEM_ERR
appender.stderr.layout.type = PatternLayout
appender.stderr.layout.pattern = %d{mm:ss.SSS} %p %c{1}: %m%n%ex{8}
END
cat >conf/spark-defaults.conf <<'END'
spark.ui.enabled false
spark.network.timeout 600s
spark.worker.timeout 600
spark.standalone.executorRemoveDelayOnDisconnection 120s
END

submit() {
  bin/spark-submit --jars "$PRODUCT_JAR,$FIXTURE_JAR,$TEST_JARS/junit.jar" "$@"
}

if [ "${1-}" = bench ]; then
  submit --class io.cufaultinj.sparktests.TaskCostBenchmark "$TEST_JARS/spark-tests.jar"
  exit
fi

# These JVMs are short-lived, and most of their time would go to compiling Spark.
for process in driver executor; do
  echo "spark.$process.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
done >>conf/spark-defaults.conf
[ $# -gt 0 ] || set -- --select-package io.cufaultinj.sparktests
if ! submit --class org.junit.platform.console.ConsoleLauncher "$TEST_JARS/spark-tests.jar" \
  execute --fail-if-no-tests --disable-banner --disable-ansi-colors --details-theme ascii "$@" 2>driver.log; then
  find . \( -name driver.log -o -name stderr \) -exec tail -v -n 40 {} + | cut -c 1-400
  exit 1
fi
