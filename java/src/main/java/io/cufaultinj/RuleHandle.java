package io.cufaultinj;

import io.cufaultinj.internal.Native;

/**
 * One setting of a rule. Closing it removes the rule; its counts stay readable until
 * {@link FaultInjector#reset}. A later rule of the same name has its own handle and counts.
 */
public final class RuleHandle implements AutoCloseable {
  private final String name;
  private final long id;

  RuleHandle(RuleCount count) {
    name = count.name();
    id = count.id();
  }

  /** Returns the rule's name, given or generated. */
  public String name() {
    return name;
  }

  /** Returns how many faults the rule has injected. */
  public long injected() {
    return count().injected();
  }

  /** Returns how many calls have passed the rule's filters, whether or not it fired. */
  public long matched() {
    return count().matched();
  }

  /** Returns the rule's counts, read together. */
  public RuleCount count() {
    return new RuleCount(Native.request("count", "name", name, "id", id));
  }

  /**
   * Removes the rule, unless it has been removed or replaced already.
   *
   * @throws IllegalStateException if a Spark executor could not arm; the rule is removed all the same
   */
  @Override
  public void close() {
    Native.request("removeRule", "name", name, "id", id);
    try {
      count(); // An executor's failure is thrown by the next read.
    } catch (IllegalArgumentException forgotten) {
      // A reset has dropped the rule, so there is nothing to report on.
    }
  }

  @Override
  public String toString() {
    return "RuleHandle(" + name + ")";
  }
}
