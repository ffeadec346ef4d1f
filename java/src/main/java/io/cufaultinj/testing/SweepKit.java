package io.cufaultinj.testing;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.internal.Json;
import io.cufaultinj.internal.Native;
import io.cufaultinj.internal.SparkGuard;
import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** What the JUnit extension and the ScalaTest trait build their sweeps on. Not an API. */
public final class SweepKit {
  /** Stands for the value of a body that has none. */
  public static final Object NO_VALUE = new Object();
  private static final String PROPERTY = "cufaultinj.sweep";

  /** A body. */
  public interface Valued {
    /** Returns the value to compare, or {@link #NO_VALUE}. */
    Object run() throws Throwable;
  }

  /** One run with its set-up and tear-down. */
  public interface Trial {
    /** Arms before the body, and disarms after it. A value is given in between, since it may be lazy. */
    void run(Runnable arm, Sink value, Runnable disarm) throws Throwable;
  }

  /** Takes what a {@link Valued} has returned. */
  public interface Sink {
    /** Reads the value at once. */
    void accept(Object value) throws Throwable;
  }

  private SweepKit() {}

  /** Sweeps a body for {@code sweepFaults}. */
  public static SweepReport runFromScala(FaultSweep sweep, ChildJvm jvm, Valued body) {
    FaultSweep safe = isolatedIfNeedBe(sweep, jvm);
    return run(safe, "sweepFaults(" + sweep.source + ".only(\"", "\")) { ... }", between(sweep, body));
  }

  /**
   * Starts to watch a test's ordinary run, if the property asks for its sweep and no rule is in force.
   *
   * @return whether {@link #stopWatching} must follow
   */
  public static boolean watch() {
    FaultSweep sweep = fromProperty();
    if (sweep == null || setsRules()) {
      return false;
    }
    SparkGuard.check();
    step("probe", "rule", sweep.settings.get("rule"));
    return true;
  }

  /** Returns whether the test has made calls to sweep, and has left the faults to the sweep. */
  public static boolean stopWatching() {
    return (Boolean) step("probed") && !setsRules();
  }

  /** Sweeps a test for the property's sake. */
  public static void runForProperty(ChildJvm jvm, Trial test) {
    String only = System.getProperty(PROPERTY + ".only");
    FaultSweep sweep = isolatedIfNeedBe(fromProperty(), jvm).set("optional", true, "");
    String value = System.getProperty(PROPERTY).replace("'", "'\\''");
    run(only == null ? sweep : sweep.only(only),
        "run this test with -D" + PROPERTY + "='" + value + "' -D" + PROPERTY + ".only=", "", test);
  }

  private static boolean setsRules() {
    return RunningTest.current().hasOwnFaults || !FaultInjector.rules().isEmpty()
        || Json.object(Native.request("status")).get("memoryLimit") != null
        || (Boolean) Json.object(Native.request("scope")).get("hasSetRules");
  }

  private static FaultSweep fromProperty() {
    String value = System.getProperty(PROPERTY, "false").trim();
    if (value.equalsIgnoreCase("false")) {
      return null;
    }
    if (value.isEmpty() || value.equalsIgnoreCase("true")) {
      return FaultSweep.create();
    }
    return FaultSweep.of(value.startsWith("{") ? FaultRule.fromJson(value) : FaultRule.on(value.split(" *, *")));
  }

  static FaultSweep isolatedIfNeedBe(FaultSweep sweep, ChildJvm jvm) {
    boolean needed = sweep.child == null && (Boolean) step("needsIsolation", "rule", sweep.settings.get("rule"));
    return needed ? sweep.isolated(jvm) : sweep;
  }

  static Valued valueless(FaultSweep.Body body) {
    return () -> {
      body.run();
      return NO_VALUE;
    };
  }

  /** Puts a body between the sweep's set-up and tear-down. */
  static Trial between(FaultSweep sweep, Valued body) {
    return (arm, value, disarm) -> {
      Throwable failure = null;
      try {
        sweep.setUp.run();
        arm.run();
        value.accept(body.run());
      } catch (Throwable thrown) {
        failure = thrown;
      }
      disarm.run();
      try {
        sweep.tearDown.run();
      } catch (Throwable thrown) {
        failure = failure == null ? thrown : new Thrown.Both(failure, thrown);
      }
      if (failure != null) {
        throw failure;
      }
    };
  }

  /**
   * Makes a sweep, or in a child JVM its runs.
   *
   * @param before the code that repeats a run, up to the run's name
   * @param after the rest of that code
   * @return null if the sweep is optional, and had nothing to do
   */
  static SweepReport run(FaultSweep sweep, String before, String after, Trial trial) {
    if (sweep.child == null && (Boolean) step("canHangGpu", "rule", sweep.settings.get("rule"))) {
      return run(sweep.isolated(), before, after, trial);
    }
    RunningTest test = RunningTest.current();
    StackTraceElement caller = caller();
    SweepLoop loop = new SweepLoop(sweep, trial);
    Object result;
    try {
      result = SweepChild.isFor(test) ? SweepChild.answer(test, caller, loop)
          : loop.plan(settings(sweep, test, caller, Arrays.asList(before, after)), test, caller);
    } catch (IllegalArgumentException | IllegalStateException refusal) {
      result = refusal;
    }
    test.sweeps.add(result);
    test.hasOwnFaults = true;
    if (result instanceof RuntimeException) {
      throw (RuntimeException) result;
    }
    SweepReport report = (SweepReport) result;
    if (report != null && report.outcome() != SweepReport.Outcome.PASSED) {
      throw new SweepFailed(report, loop.cleanFailure);
    }
    return report;
  }

  private static Map<String, Object> settings(FaultSweep sweep, RunningTest test, StackTraceElement caller,
      List<String> reproduce) {
    String label = FaultScope.currentLabel();
    String method = caller.getClassName().replaceFirst(".*\\.", "") + "."
        + caller.getMethodName().replaceFirst("^lambda\\$(.+)\\$\\d+$", "$1");
    Map<String, Object> settings = new LinkedHashMap<>();
    settings.put("name", label == null ? method : label);
    settings.put("id", test.id);
    settings.put("reports", System.getProperty(PROPERTY + ".reports", reportFolder()));
    settings.put("reproduce", reproduce);
    settings.put("startLimit", sweep.child == null ? null : sweep.child.timeout.toMillis() / 1e3);
    settings.putAll(sweep.settings);
    return settings;
  }

  /** Build tools run tests in the project's folder. */
  private static String reportFolder() {
    if (System.getProperty("org.gradle.test.worker") != null) {
      return "build/reports/cufaultinj";
    }
    if (Stream.of("pom.xml", "build.sbt", "target").anyMatch(name -> new File(name).exists())) {
      return "target/cufaultinj-reports";
    }
    return new File("build").isDirectory() ? "build/reports/cufaultinj" : "cufaultinj-reports";
  }

  private static StackTraceElement caller() {
    StackTraceElement[] stack = new Throwable().getStackTrace();
    String kit = "io\\.cufaultinj\\.(testing|scalatest)\\..*";
    return Stream.of(stack).filter(frame -> !frame.getClassName().matches(kit)).findFirst().orElse(stack[0]);
  }

  /** Sends the library one of a sweep's requests. */
  static Object step(String step, Object... fields) {
    List<Object> all = new ArrayList<>(Arrays.asList("step", step));
    Collections.addAll(all, fields);
    return Native.request("sweep", all.toArray());
  }
}
