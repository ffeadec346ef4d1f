# shellcheck shell=bash
# What java/spark-tests/run.sh needs in the GPU bundle.
if [ -z "${SPARK_HOME-}" ]; then
  echo "SKIPPED: Spark on a GPU (needs a GPU and SPARK_HOME)"
  exit 77
fi
export PRODUCT_JAR=dist/cufaultinj.jar PRODUCT_LIBRARY=dist/libcufaultinj.so
export TEST_JARS=java/spark-tests/jars CUDA_LIBS=build/gpu/lib
CUPTI=${CUPTI:-$(find "${CUDA_HOME:-/usr/local/cuda}/" -name 'libcupti.so.??' -print -quit)}
export CUPTI=${CUPTI:?set it to a libcupti.so.N}
