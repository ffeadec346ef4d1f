package io.cufaultinj.testing;

import io.cufaultinj.FaultRule;
import io.cufaultinj.internal.Json;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Runs a body once for each place from which it calls CUDA, with that call failed, and judges each run. Immutable:
 * each method returns a new sweep.
 *
 * <pre>
 * SweepReport report = FaultSweep.of(FaultRule.on("&#64;alloc"))
 *     .gauge("rmm", Rmm::getTotalBytesAllocated)
 *     .run(() -&gt; query());
 * </pre>
 *
 * <p>The body runs many times on the calling thread, first without faults. It must do the same each time, and give
 * back what it takes.
 */
public final class FaultSweep {
  /** A body that returns nothing, and checks its own results. */
  @FunctionalInterface
  public interface Body {
    /** Makes one run. */
    void run() throws Throwable;
  }

  /** What the library is told. */
  final Map<String, Object> settings = new LinkedHashMap<>();
  final Map<String, LongSupplier> gauges = new LinkedHashMap<>();
  /** Null allows every exception. */
  List<Class<?>> allowed;
  /** Null unless it is isolated. */
  ChildJvm child;
  Body setUp = () -> {};
  Body tearDown = () -> {};
  /** The Java that makes this sweep, as far as a verdict depends on it. */
  String source = "";

  private FaultSweep() {}

  /** Returns a sweep of every allocation: {@code @alloc}, {@code @hostAlloc} and {@code @poolAlloc}. */
  public static FaultSweep create() {
    return new FaultSweep().with("FaultSweep.create()", copy -> {});
  }

  /** Returns a sweep with this rule's calls, fault and filters. The sweep chooses when it fires. */
  public static FaultSweep of(FaultRule template) {
    String json = template.toJson();
    return new FaultSweep().with("FaultSweep.of(FaultRule.fromJson(" + Json.write(json) + "))",
        copy -> copy.settings.put("rule", Json.parse(json)));
  }

  /** Adds a number that each run must bring back to where it was, such as the bytes in use of a pool. */
  public FaultSweep gauge(String name, LongSupplier gauge) {
    if (gauges.containsKey(Objects.requireNonNull(name, "name"))) {
      throw new IllegalArgumentException("there is a gauge " + Json.write(name) + " already");
    }
    return with(".gauge(" + Json.write(name) + ", ...)",
        copy -> copy.gauges.put(name, Objects.requireNonNull(gauge, "gauge")));
  }

  /** Lets a run throw only these, or what has one of them among its causes. With none, no run may throw. */
  @SafeVarargs
  public final FaultSweep allow(Class<? extends Throwable>... exceptions) {
    List<Class<?>> all = new ArrayList<>(allowed == null ? new ArrayList<>() : allowed);
    for (Class<?> type : exceptions) {
      all.add(Objects.requireNonNull(type, "exception"));
    }
    return with(".allow(...)", copy -> copy.allowed = all);
  }

  /**
   * Lets only these verdicts pass after a single fault: {@link Verdict#RECOVERED}, {@link Verdict#REPORTED} or both.
   */
  public FaultSweep expect(Verdict... verdicts) {
    List<String> names = Stream.of(verdicts).map(it -> it.name().toLowerCase(Locale.ROOT)).collect(Collectors.toList());
    String listed = Arrays.stream(verdicts).map(it -> "Verdict." + it.name()).collect(Collectors.joining(", "));
    return with(".expect(" + listed + ")", copy -> copy.settings.put("expect", names));
  }

  /**
   * Makes the runs in a child JVM, and goes on in a new one after a crash, a hang, an exit or a dead context. The
   * child runs this test again, with its class's set-up, as far as this sweep. Outside a test it runs {@code main}.
   * A sweep that can hang the GPU, such as one of launches, is always isolated.
   */
  public FaultSweep isolated() {
    return isolated(ChildJvm.create());
  }

  /** As {@link #isolated()}, with these options and variables. The timeout is for coming to the sweep. */
  public FaultSweep isolated(ChildJvm jvm) {
    return with(child == null ? ".isolated()" : "", copy -> copy.child = Objects.requireNonNull(jvm, "jvm"));
  }

  /** Lets the findings pass that this JSON report has too. */
  public FaultSweep baseline(Path report) {
    return baseline(report.toString());
  }

  /** As {@link #baseline(Path)}. */
  public FaultSweep baseline(String report) {
    return set("baseline", report, "");
  }

  /** Fails each call, and not only the first and the last from each place. */
  public FaultSweep everyCall() {
    return set("everyCall", true, "");
  }

  /** Sets how long a run may take. The default is 10 seconds and five times the slowest clean run. */
  public FaultSweep timeout(Duration limit) {
    return set("timeout", limit.getSeconds() + limit.getNano() / 1e9, "");
  }

  /** Sets how far numbers that are not whole may differ, relatively. The default is 0.001. */
  public FaultSweep rtol(double tolerance) {
    return set("rtol", tolerance, ".rtol(" + tolerance + ")");
  }

  /** Sets after how many real GPU exceptions the sweep stops. The default is 5. */
  public FaultSweep maxExceptions(int most) {
    return set("maxExceptions", most, "");
  }

  /** Names the sweep and its reports. The default is the test's name. */
  public FaultSweep name(String name) {
    return set("name", name, "");
  }

  /** Makes only the run that a finding names. */
  public FaultSweep only(String run) {
    return set("only", run, "");
  }

  /** Sets what comes before each run, without faults. */
  public FaultSweep setUp(Body action) {
    return with(".setUp(...)", copy -> copy.setUp = Objects.requireNonNull(action, "action"));
  }

  /** Sets what comes after each run however it ends, without faults. What it gives back has not leaked. */
  public FaultSweep tearDown(Body action) {
    return with(".tearDown(...)", copy -> copy.tearDown = Objects.requireNonNull(action, "action"));
  }

  /**
   * Sweeps a body whose value must be that of a run without faults. Arrays, collections, maps, records, Scala's
   * collections and products, and Spark's rows are compared by their content; other objects by {@code toString} or
   * {@code equals}. The value must not need closing.
   *
   * @throws SweepFailed unless the outcome is {@code passed}
   * @throws IllegalArgumentException if the template or a setting is bad
   * @throws IllegalStateException if a rule is in force, another sweep is under way, or nothing can be armed
   */
  public <T> SweepReport run(Callable<T> body) {
    Objects.requireNonNull(body, "body");
    return SweepKit.run(this, source + ".only(\"", "\").run(...)", SweepKit.between(this, body::call));
  }

  /** As {@link #run(Callable)}, for a body that passes if its own assertions hold. */
  public SweepReport run(Body body) {
    Objects.requireNonNull(body, "body");
    return SweepKit.run(this, source + ".only(\"", "\").run(...)", SweepKit.between(this, SweepKit.valueless(body)));
  }

  FaultSweep set(String key, Object value, String call) {
    return with(call, copy -> copy.settings.put(key, Objects.requireNonNull(value, key)));
  }

  private FaultSweep with(String call, Consumer<FaultSweep> change) {
    FaultSweep copy = new FaultSweep();
    copy.settings.putAll(settings);
    copy.gauges.putAll(gauges);
    copy.allowed = allowed;
    copy.child = child;
    copy.setUp = setUp;
    copy.tearDown = tearDown;
    copy.source = source + call;
    change.accept(copy);
    return copy;
  }
}
