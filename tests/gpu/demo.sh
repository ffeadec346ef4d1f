#!/usr/bin/env bash
# The program of `make demo`, which checks its own outcome.
exec "$JAVA_HOME/bin/java" -Djava.library.path=build/java \
  -cp dist/cufaultinj.jar:build/java/cufaultinj-demo.jar Demo
