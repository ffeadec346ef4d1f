#!/usr/bin/env bash
# The GPU bundle's entry point.
set -u
usage="usage: ./run.sh [-j JOBS] [-t SECONDS] [SUITE...]
Runs the named suites of tests/gpu, or all of them, JOBS at a time (default 1) and each for at
most SECONDS (default 300). Suites named bench* run alone, afterwards. Each suite's output goes
to \$LOGS/SUITE.log (default: logs/ in the bundle)."

jobs=1 limit=300
while getopts j:t:h option; do
  case $option in
    j) jobs=$OPTARG ;;
    t) limit=$OPTARG ;;
    h) echo "$usage"; exit 0 ;;
    *) echo "$usage" >&2; exit 2 ;;
  esac
done
shift $((OPTIND - 1))
[[ $jobs =~ ^[1-9][0-9]*$ && $limit =~ ^[1-9][0-9]*$ ]] || { echo "$usage" >&2; exit 2; }

ROOT=$(dirname "$(realpath "$0")")
LOGS=$(realpath -m "${LOGS:-$ROOT/logs}")
export ROOT LOGS JAVA_HOME=$ROOT/jre PATH=$ROOT/jre/bin:$PATH PYTHONUNBUFFERED=1
export PYTHONPATH=$ROOT/python${PYTHONPATH:+:$PYTHONPATH}
cd "$ROOT" && mkdir -p "$LOGS" || exit

mapfile -t known < <(find tests/gpu -maxdepth 1 -name '*.sh' -executable -exec basename -s .sh {} + | sort)
[ $# -gt 0 ] || set -- "${known[@]}"
for suite; do
  [ -x "tests/gpu/$suite.sh" ] || { echo "no suite $suite; there are: ${known[*]}" >&2; exit 2; }
done

run_suite() {
  local start=$SECONDS verdict
  timeout --kill-after=10 "$limit" "tests/gpu/$1.sh" </dev/null >"$LOGS/$1.log" 2>&1
  case $? in
    0) verdict=passed ;;
    77) verdict=skipped ;;
    124 | 137) verdict="FAILED (out of time, or killed)" ;;
    *) verdict="FAILED (status $?)" ;;
  esac
  printf '%-16s %4d s  %s\n' "$1" $((SECONDS - start)) "$verdict" | tee -a "$summary"
}

summary=$LOGS/summary.txt
: >"$summary"
for suite; do
  [[ $suite == bench* ]] && continue
  while [ "$(jobs -rp | wc -l)" -ge "$jobs" ]; do wait -n; done
  run_suite "$suite" &
done
wait
for suite; do
  [[ $suite == bench* ]] && run_suite "$suite"
done

for suite in "$@"; do
  grep -q "^$suite .*FAILED" "$summary" && tail -v -n 15 "$LOGS/$suite.log" | cut -c 1-200
done
echo
echo "Summary (the logs are in $LOGS)"
sort "$summary"
for suite; do grep -ao 'SKIPPED: .*' "$LOGS/$suite.log"; done | sort -u
passed=$(grep -c 'passed$' "$summary") skipped=$(grep -c 'skipped$' "$summary")
failed=$(($# - passed - skipped))
echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" = 0 ] && [ "$passed" -gt 0 ]
