#!/usr/bin/env bash
# @poolAlloc in the RAPIDS Accelerator, under both of its pools, side by side. Arguments name parts as
# for rapids.sh. Needs SPARK_HOME and RAPIDS_JAR.
[ $# -gt 0 ] || set -- {retry-once,retry-codes,sweep-planted,sweep-retries}.{ASYNC,ARENA} \
  sweep-planted.{ASYNC,ARENA}.cluster
EXAMPLE_SECONDS=${EXAMPLE_SECONDS:-130} exec tests/gpu/rapids.sh "$@"
