#!/usr/bin/env bash
# The sweeps of examples/rapids that fail the driver's allocations, side by side. Needs SPARK_HOME and RAPIDS_JAR.
exec tests/gpu/rapids.sh sweep-join sweep-window sweep-cluster
