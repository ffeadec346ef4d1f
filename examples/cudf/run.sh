#!/usr/bin/env bash
# Runs one example on cuDF's Java API, with no Spark. Status 0 means that it held.
set -eu
here=$(dirname "$(realpath "$0")")
usage="usage: $0 CUDF_CLASS_PATH EXAMPLE.java [JAVA_OPTION...]
CUDF_CLASS_PATH has cuDF's jar or the RAPIDS Accelerator's, and slf4j-api. The example is in this
folder or in ../findings. CLASSES may name a folder or jar in which it is compiled already."
[[ ${2-} == *.java && -f $2 ]] || { echo "$usage" >&2; exit 2; }

path=${CUFAULTINJ_JAR:-$here/../../dist/cufaultinj.jar}:$1
if [ -z "${CLASSES-}" ]; then
  CLASSES=$(mktemp -d)
  trap 'rm -rf "$CLASSES"' EXIT
  javac -cp "$path" -sourcepath "$here" -d "$CLASSES" "$2"
fi
java -ea -cp "$CLASSES:$path" "${@:3}" "$(basename "$2" .java)"
