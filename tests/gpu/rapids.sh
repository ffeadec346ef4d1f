#!/usr/bin/env bash
# The examples with the RAPIDS Accelerator, side by side, from the jar alone and with no CUPTI to
# be found. Needs SPARK_HOME and RAPIDS_JAR. An argument is EXAMPLE, or EXAMPLE.POOL to choose the
# accelerator's pool, or EXAMPLE.POOL.cluster to run it on two executors.
set -u
# shellcheck source=tests/gpu/rapids-env.bash
. tests/gpu/rapids-env.bash scripts
[ $# -gt 0 ] || set -- oom-once oom-burst fatal-error fatal-in-allocation
export CUFAULTINJ_CUPTI_PATH=$work/absent.so

run_example() {
  local home=$work/$1 example pool cluster options=() status
  IFS=. read -r example pool cluster <<<"$1"
  [ -z "$pool" ] || options+=(--conf spark.rapids.memory.gpu.pool="$pool")
  [ -z "$cluster" ] || options+=(--master 'local-cluster[2,1,1024]' --conf spark.task.maxFailures=1)
  # A home of its own, since local-cluster puts the executors' logs there.
  mkdir "$home" && ln -s "$SPARK_HOME"/{bin,jars} "$home/" && cd "$home" || return
  SPARK_HOME=$home timeout --foreground "${EXAMPLE_SECONDS:-280}" "$ROOT/examples/rapids/run.sh" "$RAPIDS_JAR" "$example" \
    --driver-java-options -Dcufaultinj.sweep.reports="$LOGS/$1" --conf spark.ui.showConsoleProgress=false \
    "${options[@]}" >driver.log 2>&1
  status=$?
  # Of each stack trace, the first frames.
  find . \( -name driver.log -o -name stderr -o -name stdout \) -size +0 -exec awk '
    FNR == 1 { print "--- " FILENAME }
    { frames = /^\tat / ? frames + 1 : 0 }
    frames <= 6 && !/ INFO |^Spark Executor Command/ { print substr($0, 1, 700) }' {} +
  return $status
}

side_by_side run_example "$@"
