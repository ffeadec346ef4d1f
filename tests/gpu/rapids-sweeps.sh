#!/usr/bin/env bash
# The sweeps of examples/rapids, side by side. Needs SPARK_HOME and RAPIDS_JAR.
exec tests/gpu/rapids.sh sweep-join sweep-window sweep-cluster
