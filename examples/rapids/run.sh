#!/usr/bin/env bash
# Runs one example in spark-shell with the RAPIDS Accelerator. Status 0 means that it held.
set -eu
here=$(dirname "$(realpath "$0")")
usage="usage: SPARK_HOME=DIR $0 RAPIDS_JAR EXAMPLE [SPARK_OPTION...]
EXAMPLE is retry-once, retry-codes, oom-once, oom-burst, fatal-error, fatal-in-allocation,
sweep-planted, sweep-retries, sweep-join, sweep-window or sweep-cluster."

# A sweep runs its query hundreds of times.
quick=(--conf spark.sql.shuffle.partitions=2 --conf spark.sql.adaptive.enabled=false)

# A fatal error makes its JVM exit, so those examples need executors of their own.
case ${2-} in
  # The accelerator's own buffers take the first part of the pinned pool.
  retry-codes | sweep-planted) options=(--master 'local[1]' --conf spark.rapids.memory.pinnedPool.size=768m) ;;
  retry-once | oom-once) options=(--master 'local[2]') ;;
  oom-burst) options=(--master 'local[1]') ;;
  # With the default pool, 25.04's executor never finishes its exit: see docs/spark.md.
  fatal-error) options=(--master 'local-cluster[2,1,1024]' --conf spark.rapids.memory.gpu.pool=ARENA) ;;
  fatal-in-allocation) options=(--master 'local-cluster[2,1,1024]' --conf spark.rapids.memory.gpu.pool=NONE) ;;
  sweep-retries | sweep-join | sweep-window) options=(--master 'local[2]' "${quick[@]}") ;;
  # Otherwise Spark's own retries absorb every burst.
  sweep-cluster) options=(--master 'local-cluster[2,1,1024]' "${quick[@]}" --conf spark.task.maxFailures=1) ;;
  *) echo "$usage" >&2; exit 2 ;;
esac
injector=${CUFAULTINJ_JAR:-$here/../../dist/cufaultinj.jar}
for file in "$1" "$injector" "${SPARK_HOME:?$usage}/bin/spark-shell"; do
  [ -f "$file" ] || { echo "There is no file $file." >&2; exit 2; }
done

# The last line is reached only if the example did not get as far as its own exit.
SPARK_LOCAL_IP=127.0.0.1 exec "$SPARK_HOME/bin/spark-shell" \
  --jars "$(realpath "$injector"),$(realpath "$1")" \
  --conf spark.plugins=io.cufaultinj.plugin.FaultInjectorPlugin,com.nvidia.spark.SQLPlugin \
  --conf spark.rapids.memory.gpu.allocSize=1g \
  --conf spark.sql.shuffle.partitions=4 \
  --conf spark.standalone.executorRemoveDelayOnDisconnection=60s \
  --conf spark.ui.enabled=false \
  "${options[@]}" "${@:3}" <<END
:paste -raw $here/planted.scala
:load $here/common.scala
:load $here/$2.scala
System.exit(1)
END
