package io.cufaultinj.testing;

import static io.cufaultinj.testing.SweepKit.step;

import io.cufaultinj.internal.Json;
import io.cufaultinj.internal.SparkGuard;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Makes the runs that the library asks for, and tells it what came of each. */
final class SweepLoop {
  private static final long COLLECTOR_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
  /** Bounded, since a shutdown hook may be waiting for this thread. */
  private static final long EXIT_MILLIS = 30_000;

  private final FaultSweep sweep;
  private final SweepKit.Trial trial;
  private final ValueText values = new ValueText();
  /** The library's own refusal, which the body must not be blamed for. */
  private RuntimeException refusal;
  /** Whether a gauge has grown in the latest of the first runs, at least until Spark had cleaned up. */
  private boolean gaugesLag;
  /** What one of the first runs, which have no faults, has thrown. */
  Throwable cleanFailure;

  SweepLoop(FaultSweep sweep, SweepKit.Trial trial) {
    this.sweep = sweep;
    this.trial = trial;
  }

  /** Makes a whole sweep. Returns null if it is optional, and had nothing to do. */
  SweepReport plan(Map<String, Object> settings, RunningTest test, StackTraceElement caller) {
    SweepChild child = sweep.child == null ? null : new SweepChild(sweep.child, test, caller);
    SparkGuard.check();
    step("begin", "settings", settings);
    String cutShort = null;
    try {
      if (child == null) {
        makeRuns(Paths.get(System.getProperty("java.io.tmpdir")));
      } else {
        child.supervise();
      }
    } catch (InterruptedException e) {
      cutShort = "the test's thread was interrupted";
      Thread.currentThread().interrupt();
    } catch (RuntimeException | Error e) {
      step("end", "why", e.toString());
      throw e;
    }
    Object summary = step("end", "why", cutShort);
    return summary == null ? null : new SweepReport(summary);
  }

  /** Makes the runs of the parent JVM's sweep. The parent deletes {@code folder}. */
  void serve(Path folder) throws InterruptedException {
    SparkGuard.check();
    step("serve");
    try {
      makeRuns(folder);
    } finally {
      step("end");
    }
  }

  private void makeRuns(Path folder) throws InterruptedException {
    try (Alarm alarm = new Alarm(); ValueArrays arrays = new ValueArrays(folder)) {
      Map<String, Object> next = Json.object(step("next"));
      for (; next.get("do").equals("run"); next = Json.object(step("next"))) {
        arrays.deleteFile();
        makeRun((Boolean) next.get("learning"), (Double) next.get("limit"), alarm, arrays);
      }
    }
  }

  private void makeRun(boolean learning, Double limit, Alarm alarm, ValueArrays arrays) throws InterruptedException {
    Map<String, Object> returned = new HashMap<>();
    Map<String, Long> before = new LinkedHashMap<>();
    List<Throwable> raised = new ArrayList<>();
    ThreadDeaths deaths = ThreadDeaths.watch();
    alarm.set(limit);
    try {
      sweep.gauges.forEach((name, gauge) -> before.put(name, gauge.getAsLong()));
      SweepKit.Sink sink = value -> values.describe(value, learning, returned, arrays);
      trial.run(() -> tell(() -> step("arm")), sink, () -> tell(() -> {
        SparkRun.awaitTasks(learning, alarm);
        step("disarm");
      }));
    } catch (Throwable e) {
      raised.addAll(Thrown.all(e));
    }
    List<Throwable> inThreads = deaths.end();
    Throwable thrown = raised.isEmpty() ? null : raised.get(0);
    boolean isLate = alarm.clear();
    if (thrown != null && isExiting()) {
      // A shutdown hook may have stopped what the body needs, such as Spark. The run is judged by the exit.
      Thread.sleep(EXIT_MILLIS);
      throw new IllegalStateException("the JVM is exiting", thrown);
    }
    if (refusal != null) {
      throw refusal;
    }
    if (!isLate && (Thread.interrupted() || thrown instanceof InterruptedException)) {
      throw new InterruptedException();
    }
    Map<String, Object> gauges = new HashMap<>();
    boolean hasGrown = false;
    try {
      gaugesLag = SparkGuard.hasContext() && (learning ? hasGrown(before) : gaugesLag);
      if (gaugesLag && !isLate) {
        SparkRun.awaitCleanUp(() -> hasGrown(before));
      }
      for (Map.Entry<String, Long> gauge : before.entrySet()) {
        long after = sweep.gauges.get(gauge.getKey()).getAsLong();
        gauges.put(gauge.getKey(), Arrays.asList(gauge.getValue(), after));
        hasGrown |= after > gauge.getValue();
      }
    } catch (RuntimeException | Error e) {
      raised.add(e);
      thrown = raised.get(0);
    }
    // Otherwise the gauges come first, since they cannot tell Spark's cleaning from the collector's.
    if (!gaugesLag && !isLate) {
      SparkRun.awaitCleanUp(() -> false);
    }
    if (thrown != null && learning) {
      if (Thrown.isAbort(thrown)) {
        throw (RuntimeException) thrown;
      }
      cleanFailure = thrown;
    }
    returned.put("gauges", gauges);
    returned.put("arrays", arrays.write());
    Map<String, Object> facts = new HashMap<>();
    facts.put("raised", Thrown.describe(raised, sweep.allowed));
    facts.put("in_threads", Thrown.describe(inThreads, sweep.allowed));
    returned.put("thrown", facts);
    step("record", "returned", returned);
    if (hasGrown && !learning && !isLate) {
      collectGarbage(before);
    }
  }

  private static boolean isExiting() {
    try {
      Runtime.getRuntime().removeShutdownHook(new Thread());
      return false;
    } catch (IllegalStateException e) {
      return true;
    }
  }

  private boolean hasGrown(Map<String, Long> before) {
    return before.entrySet().stream().anyMatch(it -> sweep.gauges.get(it.getKey()).getAsLong() > it.getValue());
  }

  private void tell(Runnable request) {
    try {
      request.run();
    } catch (RuntimeException e) {
      refusal = e;
      throw e;
    }
  }

  /** What a run has left to the collector would otherwise be freed in a later one, and hide that run's leak. */
  private void collectGarbage(Map<String, Long> before) throws InterruptedException {
    System.gc();
    long start = System.nanoTime();
    while (System.nanoTime() - start < COLLECTOR_NANOS && hasGrown(before)) {
      Thread.sleep(2);
    }
  }
}
