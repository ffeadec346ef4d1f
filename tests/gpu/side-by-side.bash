# shellcheck shell=bash
# side_by_side FUNCTION PART... calls the function for all parts at once, then prints what each said.
# It fails if one does. $work is a folder that goes at the end.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ulimit -c 0

side_by_side() {
  local run=$1 part failed=()
  local -A pids
  shift
  for part; do
    (
      "$run" "$part"
      status=$?
      echo "-- status $status after $SECONDS s"
      exit $status
    ) >"$work/${part//\//-}.log" 2>&1 &
    pids[$part]=$!
  done
  for part; do
    wait "${pids[$part]}" || failed+=("$part")
    echo "== $part"
    cat "$work/${part//\//-}.log"
  done
  echo "${#failed[@]} of $# failed: ${failed[*]}"
  [ ${#failed[@]} = 0 ]
}
