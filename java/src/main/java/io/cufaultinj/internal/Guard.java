package io.cufaultinj.internal;

/** Checks that the public API runs first, for what only the Java side can know. */
public final class Guard {
  private Guard() {}

  /** Runs before a rule, a config or a memory limit is set. Throws to refuse it. */
  public static void beforeArming() {}

  /** Runs before counts or events are read. */
  public static void beforeCounting() {}
}
