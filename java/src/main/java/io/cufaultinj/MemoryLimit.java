package io.cufaultinj;

import io.cufaultinj.internal.Native;
import java.io.Serializable;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * A memory limit in force. Limits nest: close them in the reverse of the order they were set in. Serializable as a
 * {@link RuleHandle} is.
 */
public final class MemoryLimit implements AutoCloseable, Serializable {
  private static final long serialVersionUID = 1L;

  private final Long previous;
  private final transient boolean original;
  private final AtomicBoolean closed = new AtomicBoolean();

  MemoryLimit(Long previous) {
    this.previous = previous;
    original = true;
  }

  /**
   * Puts back the limit that was in force before this one, or none. A second call does nothing.
   *
   * @throws IllegalStateException if a Spark executor could not arm; the limit is put back all the same
   */
  @Override
  public void close() {
    RuleHandle.refuseCopy(original);
    // A limit that a reset has dropped must not bring the one before it back.
    if (!closed.getAndSet(true) && (previous == null || FaultInjector.status().memoryLimit().isPresent())) {
      Native.request("setMemoryLimit", "size", previous);
      FaultInjector.injectionCount(); // An executor's failure is thrown by the next read.
    }
  }
}
