#!/usr/bin/env bash
# The cost of the Java calls.
exec "$JAVA_HOME/bin/java" -Djava.library.path=build/gpu/lib -cp 'dist/cufaultinj.jar:build/java/*' Bench
