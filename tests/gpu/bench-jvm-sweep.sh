#!/usr/bin/env bash
# A sweep's run inside a JVM against one of the command line, on cuDF and on Spark. Needs SPARK_HOME
# and RAPIDS_JAR.
set -u
# shellcheck source=tests/gpu/rapids-env.bash
. tests/gpu/rapids-env.bash compiled
cd "$work" || exit

# usage: compare WORK CALLER RUNS COMMAND...  The command line is stopped after RUNS runs with a fault.
compare() {
  local name=$1 rule="{\"call\": \"@alloc\", \"caller\": \"$2\"}" runs=$3 report=$LOGS/bench-$1-cli.json sweep
  shift 3
  "$@" "$name" "$rule" >"$name.out" 2>"$name.err" || tail -n 30 "$name.err"
  "$ROOT/dist/cufaultinj" sweep --rule "$rule" --json "$report" -- "$@" "$name" >"$name.cli" 2>&1 &
  sweep=$!
  while kill -0 $sweep 2>/dev/null && ! grep -qsF "[run $runs/" "$name.cli"; do sleep 0.2; done
  kill $sweep 2>/dev/null
  wait $sweep
  python3 "$ROOT/tests/gpu/sweep/jvm_speed.py" "$name" "$name.out" "$report" || { tail -n 30 "$name.cli"; false; }
}

compare cudf 'ai.rapids.cudf.Table*GroupByOperation.aggregate' 9 \
  java -Djava.io.tmpdir="$work" -cp "$CLASSES:$ROOT/dist/cufaultinj.jar:$CUDF_PATH" JvmSweepBench &
cudf=$!
SPARK_LOCAL_IP=127.0.0.1 compare spark ai.rapids.cudf.ColumnVector.sequence 1 \
  "$SPARK_HOME/bin/spark-submit" --master 'local[2]' --jars "$ROOT/dist/cufaultinj.jar,$RAPIDS_JAR" \
  --driver-java-options -Djava.io.tmpdir="$work" \
  --conf spark.plugins=com.nvidia.spark.SQLPlugin --conf spark.rapids.memory.gpu.allocSize=1g \
  --conf spark.sql.shuffle.partitions=2 --conf spark.sql.adaptive.enabled=false --conf spark.ui.enabled=false \
  --class JvmSweepBench "$CLASSES"
status=$?
wait $cudf && exit $status
