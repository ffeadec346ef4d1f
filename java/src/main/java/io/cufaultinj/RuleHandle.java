package io.cufaultinj;

import io.cufaultinj.internal.Native;
import java.io.Serializable;

/**
 * One setting of a rule. Closing it removes the rule; its counts stay readable until
 * {@link FaultInjector#reset}. A later rule of the same name has its own handle and counts.
 *
 * <p>It is serializable because spark-shell sends it along with closures that do not use it. Such a copy cannot
 * be read or closed.
 */
public final class RuleHandle implements AutoCloseable, Serializable {
  private static final long serialVersionUID = 1L;

  private final String name;
  private final long id;
  private final transient boolean original;

  RuleHandle(RuleCount count) {
    name = count.name();
    id = count.id();
    original = true;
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
    refuseCopy(original);
    return new RuleCount(Native.request("count", "name", name, "id", id));
  }

  /**
   * Removes the rule, unless it has been removed or replaced already.
   *
   * @throws IllegalStateException if a Spark executor could not arm; the rule is removed all the same
   */
  @Override
  public void close() {
    refuseCopy(original);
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

  /** In another process the same id is another rule, and the counts are not the application's. */
  static void refuseCopy(boolean original) {
    if (!original) {
      throw new IllegalStateException("this is a copy of a handle, in a Spark task or a child JVM: use the handle"
          + " where it was made");
    }
  }
}
