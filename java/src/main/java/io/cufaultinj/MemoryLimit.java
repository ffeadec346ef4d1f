package io.cufaultinj;

import io.cufaultinj.internal.Native;
import java.util.concurrent.atomic.AtomicBoolean;

/** A memory limit in force. Limits nest: close them in the reverse of the order they were set in. */
public final class MemoryLimit implements AutoCloseable {
  private final Long previous;
  private final AtomicBoolean closed = new AtomicBoolean();

  MemoryLimit(Long previous) {
    this.previous = previous;
  }

  /** Puts back the limit that was in force before this one, or none. A second call does nothing. */
  @Override
  public void close() {
    // A limit that a reset has dropped must not bring the one before it back.
    if (!closed.getAndSet(true) && (previous == null || FaultInjector.status().memoryLimit().isPresent())) {
      Native.request("setMemoryLimit", "size", previous);
    }
  }
}
