#!/usr/bin/env bash
# What the Spark plugin adds to a task. Needs SPARK_HOME.
set -u
# shellcheck source=tests/gpu/spark-env.bash
. tests/gpu/spark-env.bash
exec java/spark-tests/run.sh bench
