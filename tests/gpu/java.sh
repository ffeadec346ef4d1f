#!/usr/bin/env bash
# The JUnit tests, on the GPU. Child JVMs inherit the options, and log beside this one.
set -u
jvm_logs=$LOGS/java-jvm
rm -rf "$jvm_logs" && mkdir -p "$jvm_logs"

"$JAVA_HOME/bin/java" -Xmx256m -Xcheck:jni -Djava.library.path="$ROOT/build/gpu/lib" \
  -XX:+UnlockDiagnosticVMOptions -XX:+LogVMOutput -XX:LogFile="$jvm_logs/%p.log" \
  -cp "$ROOT/dist/cufaultinj.jar:$ROOT/build/java/*" org.junit.platform.console.ConsoleLauncher \
  execute --select-package io.cufaultinj --exclude-tag sample --fail-if-no-tests \
  --disable-banner --disable-ansi-colors --details-theme ascii
status=$?

grep -rEf build/java/jni-warnings.txt "$jvm_logs" && status=1
rm -r "$jvm_logs"
exit $status
