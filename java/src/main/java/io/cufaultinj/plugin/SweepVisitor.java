package io.cufaultinj.plugin;

import io.cufaultinj.internal.Json;
import io.cufaultinj.internal.Native;
import java.io.IOException;
import java.util.Map;

/** While a sweep is under way on the driver, keeps asking what it wants to know of this executor. */
final class SweepVisitor {
  private final DriverLink driver;
  private final RuleMirror mirror;
  /** Until the next visit, or null if no sweep is known of. */
  private Long pauseMillis;
  private Thread visitor;

  SweepVisitor(DriverLink driver, RuleMirror mirror) {
    this.driver = driver;
    this.mirror = mirror;
  }

  /**
   * Does nothing without a sweep. On return this executor observes what the driver wants.
   *
   * @param task whether one is about to start
   */
  synchronized void visit(boolean task) {
    if (pauseMillis == null && !mirror.isObserved()) {
      return;
    }
    Object visit = Native.request("executors", "step", "prepare", "task", task);
    String orders = "";
    try {
      orders = driver.ask(Message.VISIT, (String) visit);
    } catch (IOException e) {
      driver.unreachable("a sweep has not been told what happened", e);
    }
    Map<String, Object> next =
        Json.object(Native.request("executors", "step", "obey", "orders", orders.isEmpty() ? null : orders));
    pauseMillis = next == null ? null : (Long) next.get("pauseMillis");
    if (next != null && (Boolean) next.get("collect")) {
      System.gc();
    }
    if (next != null && visitor == null) {
      visitor = RuleMirror.daemon(this::keepVisiting, "cufaultinj-sweep");
      visitor.start();
    }
  }

  private void keepVisiting() {
    try {
      for (Long pause = nextPause(); pause != null; pause = nextPause()) {
        Thread.sleep(pause);
        visit(false);
      }
    } catch (InterruptedException | RuntimeException e) {
      driver.complain(Message.FAILURE, e.toString());
      synchronized (this) {
        visitor = null;
      }
    }
  }

  private synchronized Long nextPause() {
    if (pauseMillis == null) {
      visitor = null;
    }
    return pauseMillis;
  }
}
