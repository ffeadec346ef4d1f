#!/usr/bin/env bash
# Runs the main job outside the checkout, on the stand-in driver, from each thing that a user can
# install. `make test-install` prepares it. Name checks to run only those.
set -eu -o pipefail
cd "$(dirname "$0")/../.."
repo=$PWD
host=$(uname -m)

# shellcheck source=examples/recipes/common.sh
. examples/recipes/common.sh
cp examples/recipes/fatal_or_oom/{allocator.c,oom.json} tests/install/{set_rule.c,use_package.py} python/tests/cuda.py "$work"
cd "$work"

compiler=cc
emulator=()
standin=$repo/build/standin/lib

# main_job PREFIX: through the environment, the command line and the C functions.
main_job() {
  local prefix=$1 retried="allocated at attempt 3" library
  library=$("${emulator[@]}" "$prefix/bin/cufaultinj" library)
  local CUDA_FLAGS="-I$repo/tests/standin/include -L$standin -lcudart -l:libcuda.so.1"
  local -x LD_LIBRARY_PATH=$standin

  compile "$compiler" allocator.c
  expect 0 "allocated at attempt 1" "${emulator[@]}" "$program"
  CUDA_INJECTION64_PATH=$library FAULT_INJECTOR_CONFIG_PATH=oom.json \
    expect 0 "$retried" "${emulator[@]}" "$program"
  expect 0 "$retried" "${emulator[@]}" "$prefix/bin/cufaultinj" \
    run --config oom.json --expect-injections 2 -- "${emulator[@]}" "$program"

  CUDA_FLAGS+=" -I$prefix/include -L${library%/*} -Wl,-rpath,${library%/*} -lcufaultinj"
  compile "$compiler" set_rule.c
  expect 0 "allocations returned 2 and 0" "${emulator[@]}" "$program"

  expect 0 '"memoryLimit"' grep -m 1 memoryLimit "$prefix/share/cufaultinj/cufaultinj.schema.json"
}

# unpack ARCH: into a folder of that name.
unpack() {
  mkdir "$1"
  tar -xf "$repo"/dist/cufaultinj-*-linux-"$1".tar.gz -C "$1" --strip-components 1
}

# pip_install FOLDER REQUIREMENT
pip_install() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check "$2"
}

check_archive() {
  (cd "$repo/dist" && sha256sum --check SHA256SUMS)
  unpack "$host"
  main_job "$work/$host"

  local jar=$host/share/cufaultinj/cufaultinj.jar
  LD_LIBRARY_PATH=$standin:$repo/build/java \
    expect 0 "Injected 1 fault" java -cp "$jar" "$repo/java/demo/Demo.java"
  jar --list --file "$jar" >entries
  grep x86_64/libcufaultinj.so entries
  grep aarch64/libcufaultinj.so entries
}

# python_job PYTHON COMMAND: the package by itself, and under the command line.
python_job() {
  local -x LD_LIBRARY_PATH=$standin
  expect 0 "sweep: passed" "$1" use_package.py
  expect 0 "budget TIME" cat "$(dirname "$("$2" library)")/options.txt"
  expect 0 "injected: 1" "$2" run --rule '{"call": "@alloc", "times": 1}' -- "$1" use_package.py count
}

check_wheel() {
  local wheel pip=(python3 -m pip install --quiet --disable-pip-version-check --no-warn-script-location)
  wheel=$(echo "$repo"/dist/*_"$host".whl)
  [ "$(python3 -m zipfile -l "$wheel" | grep -c libcufaultinj.so)" = 1 ]
  pip_install wheel "$wheel"
  main_job "$work/wheel"
  python_job wheel/bin/python wheel/bin/cufaultinj

  "${pip[@]}" --target target "$wheel"
  PYTHONPATH=$work/target python_job python3 target/bin/cufaultinj
  PYTHONUSERBASE=$work/user PIP_BREAK_SYSTEM_PACKAGES=1 "${pip[@]}" --user "$wheel"
  PYTHONUSERBASE=$work/user python_job python3 user/bin/cufaultinj
}

# NVIDIA's CUPTI cannot work with the stand-in driver, so this shows only that it is the one loaded.
check_extras() {
  mkdir driver
  cp "$repo/build/standin/lib/libcuda.so.1" driver/
  for major in 12 13; do
    pip_install "cu$major" "$(echo "$repo"/dist/*_"$host".whl)[cu$major]"
    LD_LIBRARY_PATH=$work/driver \
      expect 0 "/lib/libcupti.so.$major" "cu$major/bin/python" "$repo/tests/install/mapped_cupti.py"
    grep -q "$work/cu$major/.*/site-packages/nvidia/" "$work/output"
  done
}

# Builds the last commit from nothing.
check_git() {
  pip_install git "git+file://$repo"
  main_job "$work/git"
  python_job git/bin/python git/bin/cufaultinj
}

# Needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
check_aarch64() {
  [ "$host" != aarch64 ] || return 0
  local compiler=aarch64-linux-gnu-gcc standin=$work/standin/lib
  local emulator=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
  make -C "$repo" --silent standin-libs CC=$compiler AR=$compiler-ar STANDIN="$work/standin"
  unpack aarch64
  main_job "$work/aarch64"
}

[ $# -gt 0 ] || set -- archive wheel extras aarch64 git
for check; do
  echo "== $check"
  "check_$check"
done
echo "installs: $* are in order"
