#!/usr/bin/env bash
# The examples with the RAPIDS Accelerator, side by side, from the jar alone and with no CUPTI to
# be found. Needs SPARK_HOME and RAPIDS_JAR.
set -u
# shellcheck source=tests/gpu/rapids-env.bash
. tests/gpu/rapids-env.bash scripts
[ $# -gt 0 ] || set -- oom-once oom-burst fatal-error fatal-in-allocation
export CUFAULTINJ_CUPTI_PATH=$work/absent.so

run_example() {
  # A home of its own, since local-cluster puts the executors' logs there.
  local home=$work/$1 status
  mkdir "$home" && ln -s "$SPARK_HOME"/{bin,jars} "$home/" && cd "$home" || return
  SPARK_HOME=$home timeout --foreground "${EXAMPLE_SECONDS:-280}" "$ROOT/examples/rapids/run.sh" "$RAPIDS_JAR" "$1" \
    --driver-java-options -Dcufaultinj.sweep.reports="$LOGS/$1" --conf spark.ui.showConsoleProgress=false >driver.log 2>&1
  status=$?
  # Of each stack trace, the first frames.
  find . \( -name driver.log -o -name stderr -o -name stdout \) -size +0 -exec awk '
    FNR == 1 { print "--- " FILENAME }
    { frames = /^\tat / ? frames + 1 : 0 }
    frames <= 6 && !/ INFO |^Spark Executor Command/ { print substr($0, 1, 700) }' {} +
  return $status
}

side_by_side run_example "$@"
