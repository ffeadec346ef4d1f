package io.cufaultinj.testing;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.RuleCount;
import io.cufaultinj.RuleHandle;
import io.cufaultinj.internal.ContextConfig;
import io.cufaultinj.internal.Native;
import io.cufaultinj.internal.RuleWatcher;
import java.util.Arrays;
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
  private final ContextConfig contextAtStart = ContextConfig.running();
  private final String label;
  private final boolean wholeTest;
  /** A refused rule, or what failed a part. The test may have caught it. */
  private volatile Throwable earlierFailure;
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

  /** As {@link FaultInjector#setRule(FaultRule)}, but a refusal fails the test even if the test catches it. */
  public RuleHandle setRule(FaultRule rule) {
    try {
      return FaultInjector.setRule(rule);
    } catch (RuntimeException e) {
      earlierFailure = e;
      throw e;
    }
  }

  /**
   * Cleans up after a body that succeeded. A test may expect a part of it to throw, so what fails such a part
   * also fails the test when it ends.
   *
   * @throws AssertionError if a rule never fired, unless it has {@code mayNotFire} or a {@code percent} of 0
   * @throws IllegalStateException if a Spark executor could not arm
   */
  @Override
  public void close() {
    Throwable failure = end();
    if (failure == null) {
      return;
    }
    // A new one: the earlier may still be on its way out, and cannot suppress itself.
    if (failure == earlierFailure) {
      throw new AssertionError("earlier in this test: " + failure);
    }
    if (failure instanceof AssertionError) {
      throw (AssertionError) failure;
    }
    throw (IllegalStateException) failure;
  }

  /** Cleans up after a body that threw. What {@link #close} would throw is added to that failure as suppressed. */
  public void closeAfter(Throwable failure) {
    Throwable own = end();
    if (own != null && own != failure && !Arrays.asList(failure.getSuppressed()).contains(own)) {
      failure.addSuppressed(own);
    }
  }

  /** Returns why this scope fails, or null. */
  private Throwable end() {
    if (closed) {
      return null;
    }
    Throwable own = verify(cleanUp());
    Throwable failure = earlierFailure == null ? own : earlierFailure;
    if (failure != null && !wholeTest && outer != null) {
      outer.earlierFailure = failure;
    }
    return failure;
  }

  /** Returns the rules that this scope answers for. */
  private List<RuleCount> cleanUp() {
    closed = true;
    innermost = outer;
    RuleWatcher.STACK.remove(ledger);
    ledger.readAll();
    ContextConfig context = ContextConfig.running();
    List<RuleCount> counts = ledger.counts();
    counts.removeIf(count -> context.ruleIds.contains(count.id()));
    for (RuleCount count : counts) {
      Native.request("removeRule", "name", count.name(), "id", count.id());
    }
    // A limit from outside that the body dropped stays dropped, like a rule that it removed.
    Long limit = memoryLimit();
    Long outside = context != contextAtStart && context.memoryLimit != null ? context.memoryLimit : memoryLimit;
    if (limit != null && !limit.equals(outside)) {
      Native.request("setMemoryLimit", "size", outside);
    }
    FaultInjector.setLabel(currentLabel());
    for (FaultScope scope = outer; scope != null; scope = scope.outer) {
      scope.ledger.ignore(counts);
    }
    return counts;
  }

  private static Throwable verify(List<RuleCount> counts) {
    try {
      FaultInjector.injectionCount();
    } catch (IllegalStateException e) {
      return e; // Why an executor could not arm says more than "never fired".
    }
    String neverFired = RuleLedger.neverFired(counts);
    return neverFired == null ? null : new AssertionError(neverFired);
  }

  private static Long memoryLimit() {
    return FaultInjector.status().memoryLimit().orElse(null);
  }
}
