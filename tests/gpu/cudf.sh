#!/usr/bin/env bash
# The sweeps of examples/cudf, and the Java programs of docs/findings.md. Arguments pick among them.
# Needs SPARK_HOME and RAPIDS_JAR.
set -u
# shellcheck source=tests/gpu/rapids-env.bash
. tests/gpu/rapids-env.bash compiled

run_example() {
  examples/cudf/run.sh "$CUDF_PATH" "$1" -Dcufaultinj.sweep.reports="$LOGS/cudf" -Djava.io.tmpdir="$work"
}

[ $# -gt 0 ] || set -- examples/cudf/Sweep*.java examples/findings/*.java
side_by_side run_example "$@"
