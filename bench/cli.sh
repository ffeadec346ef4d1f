#!/usr/bin/env bash
# What the command line costs, on the stand-in driver.  usage: cli.sh CUFAULTINJ CLI_STEPS
set -euo pipefail
shopt -s inherit_errexit
cli=$(realpath "$1") steps=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"
exec </dev/null

# The median time of a command in microseconds, over $1 rounds.
median() {
  local rounds=$1 start
  shift
  for ((round = 0; round < rounds; round++)); do
    start=${EPOCHREALTIME/[.,]/}
    "$@" >/dev/null 2>&1 || { echo "failed: $*" >&2; return 1; }
    echo $((${EPOCHREALTIME/[.,]/} - start))
  done | sort -n | sed -n "$((rounds / 2 + 1))p"
}

row() { printf '| %s | %s %s |\n' "$@"; }

printf '| The command line | Time |\n|---|---|\n'
bare=$(median 101 "$steps" reports)
wrapped=$(median 101 "$cli" run --rule '{"call": "@alloc", "percent": 0}' -- "$steps" reports)
row "run, added to a program's start" $((wrapped - bare)) µs

events=100000
took=$(median 3 "$cli" run --rule '{"call": "@alloc"}' --events events.jsonl -- "$steps" lists_failures=$events)
row "run --events, for each of $events faults" $((took / events)) µs
took=$(median 3 "$cli" replay events.jsonl -- "$steps" lists_failures=$events)
row "replay, for each" $((took / events)) µs
rm events.jsonl

# The subject times its own calls, and ends the sweep after one clean run.
calls=1000000
read -r _ bare _ < <("$steps" spins=$calls)
read -r _ swept _ < <("$cli" sweep -- "$steps" spins=$calls aborts 2>&1 | grep '^spun')
row "sweep, added to each call of a clean run" $((swept - bare)) ns

# A whole sweep's microseconds, for each time that it runs the script.
each_run() {
  local took
  rm -f ../runs
  took=$(median 1 "$cli" sweep --calls @alloc -- sh -c "echo >>../runs; $1" "$steps")
  echo $((took / $(wc -l <../runs)))
}

# The time in the first line keeps any two runs from being the same bytes.
mkdir program && cd program
for lines in 1 25000 250000; do
  awk -v n=$lines 'BEGIN { for (i = 0; i < n; i++) printf "row %8d mean %12.4f id %5d\n", i, i / 7, i % 9973 }' >../rows
  script="\"\$0\" retries || exit; date +'took 0.%N s'"
  took=$(each_run "$script; cat ../rows")
  row "A sweep's run that prints $(wc -c <../rows) bytes" $((took / 1000)) ms
  ((lines > 1)) || continue
  took=$(each_run "$script; shuf ../rows")
  row "The same, in any order" $((took / 1000)) ms
done
