package io.cufaultinj.testing;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.RuleCount;
import io.cufaultinj.internal.Native;
import io.cufaultinj.internal.RuleWatcher;
import java.util.List;

/**
 * The life of one test, or of a part of one. While it is open, events carry its label. Closing it removes the
 * rules that were set meanwhile, by any thread, puts the memory limit back, and fails if such a rule never fired.
 *
 * <p>Scopes nest. They cannot run side by side, because rules belong to the whole process.
 */
public final class FaultScope implements AutoCloseable {
  private static volatile FaultScope innermost;

  private final FaultScope outer = innermost;
  private final RuleLedger ledger;
  private final Long memoryLimit = memoryLimit();
  private final String label;
  private final boolean wholeTest;
  private boolean closed;

  private FaultScope(String label, boolean wholeTest) {
    this.label = label;
    this.wholeTest = wholeTest;
    ledger = new RuleLedger(label, count -> { });
    ledger.ignore(RuleLedger.current());
    ledger.start();
  }

  /** Opens the scope of a test, whose events carry this label. */
  public static FaultScope open(String label) {
    innermost = new FaultScope(label, true);
    return innermost;
  }

  /** Opens a scope for a part of the current test. */
  public static FaultScope open() {
    innermost = new FaultScope(currentLabel(), false);
    return innermost;
  }

  static String currentLabel() {
    FaultScope scope = innermost;
    return scope == null ? null : scope.label;
  }

  /**
   * Cleans up after a body that succeeded.
   *
   * @throws AssertionError if a rule never fired, unless it has {@code mayNotFire} or a {@code percent} of 0
   * @throws IllegalStateException if a Spark executor could not arm
   */
  @Override
  public void close() {
    if (!closed) {
      verify(settle(cleanUp()));
    }
  }

  /**
   * Cleans up after a body that threw. What {@link #close} would throw is added to that failure as suppressed.
   * A test may expect a part of it to fail, so the rules of such a part are checked again when the test ends.
   */
  public void closeAfter(Throwable failure) {
    if (!closed) {
      List<RuleCount> counts = cleanUp();
      try {
        verify(wholeTest ? settle(counts) : counts);
      } catch (AssertionError | IllegalStateException e) {
        failure.addSuppressed(e);
      }
    }
  }

  private List<RuleCount> cleanUp() {
    closed = true;
    innermost = outer;
    RuleWatcher.STACK.remove(ledger);
    ledger.readAll();
    for (RuleCount count : ledger.counts()) {
      Native.request("removeRule", "name", count.name(), "id", count.id());
    }
    // A limit from outside that the body dropped stays dropped, like a rule that it removed.
    Long limit = memoryLimit();
    if (limit != null && !limit.equals(memoryLimit)) {
      Native.request("setMemoryLimit", "size", memoryLimit);
    }
    FaultInjector.setLabel(currentLabel());
    return ledger.counts();
  }

  /** Spares the scopes around this one from reporting these rules again. */
  private List<RuleCount> settle(List<RuleCount> counts) {
    for (FaultScope scope = outer; scope != null; scope = scope.outer) {
      scope.ledger.ignore(counts);
    }
    return counts;
  }

  private static void verify(List<RuleCount> counts) {
    FaultInjector.injectionCount(); // Throws why an executor could not arm, which says more than "never fired".
    String failure = RuleLedger.neverFired(counts);
    if (failure != null) {
      throw new AssertionError(failure);
    }
  }

  private static Long memoryLimit() {
    return FaultInjector.status().memoryLimit().orElse(null);
  }
}
