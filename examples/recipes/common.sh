# shellcheck shell=bash
# Builds and checks the recipes in C and C++.
: "${CUDA_HOME:=/usr/local/cuda}"
: "${CUDA_FLAGS:=-isystem $CUDA_HOME/include -L$CUDA_HOME/lib64 -L$CUDA_HOME/lib64/stubs -lcudart_static -lcuda}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
program=$work/program

# compile COMPILER SOURCE: builds $program.
compile() {
  # shellcheck disable=SC2086 # CUDA_FLAGS is a list of words.
  "$1" -Wall -Wextra -Werror -o "$program" "$2" $CUDA_FLAGS -pthread -ldl -lrt
}

# expect STATUS TEXT COMMAND...: the command must end with that status and print that text.
expect() {
  local status=0
  echo "\$ ${*:3}"
  timeout 60 "${@:3}" >"$work/output" 2>&1 || status=$?
  cat "$work/output"
  if [ "$status" != "$1" ] || ! grep -qF -- "$2" "$work/output"; then
    echo "FAILED: expected status $1 and \"$2\", got status $status"
    exit 1
  fi
}
