package io.cufaultinj.sparktests;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.fixture.Cuda;
import io.cufaultinj.plugin.FaultInjectorPlugin;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function0;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/** What {@link FaultInjectorPlugin} adds to a task, and what it asks of the driver. */
public final class TaskCostBenchmark {
  private static final int TASKS = 10_000;
  private static final String ROW = "| %-32s | %10s | %12s | %10s | %19s |%n";

  private static final ThreadLocal<Long> ENTERED = new ThreadLocal<>();
  private static final AtomicLong IN_HOOKS = new AtomicLong();

  private TaskCostBenchmark() {}

  public static void main(String[] arguments) {
    String before = Before.class.getName();
    String after = After.class.getName();
    System.out.printf("%,d tasks on %s, after twice as many to warm up; microseconds per task%n",
        TASKS, Session.TWO_EXECUTORS);
    System.out.printf(ROW, "", "whole job", "hooks, mean", "median", "driver's RPC thread");
    try (Session session = start(Session.conf(Session.TWO_EXECUTORS, before, after))) {
      measure("no plugin, empty task", session.spark, () -> 0);
    }
    try (Session session = start(Session.conf(Session.TWO_EXECUTORS, before, Session.OURS, after))) {
      measure("no rule, empty task", session.spark, () -> 0);
      FaultInjector.setRule(FaultRule.on("@launch").percent(0));
      measure("a rule, empty task", session.spark, () -> 0);
      measure("a rule that each task matches", session.spark, Cuda::launch);
    }
  }

  private static Session start(SparkConf conf) {
    Session session = new Session(conf).awaitTwoExecutors();
    Jobs.empty(session.spark, TASKS);
    Jobs.empty(session.spark, TASKS);
    return session;
  }

  private static void measure(String name, JavaSparkContext spark, Function0<Integer> body) {
    // Each task returns the time in its own first hook and in the last hook of the task before it.
    Function0<Integer> timed = () -> body.call() + (int) (IN_HOOKS.getAndSet(0) / 1000);
    Jobs.run(spark, TASKS / 10, timed);
    long cpu = rpcThreadNanos();
    long start = System.nanoTime();
    int[] hooks = Jobs.statuses(spark, TASKS, timed).stream().mapToInt(micros -> micros).sorted().toArray();
    System.out.printf(ROW, name, (System.nanoTime() - start) / 1000 / TASKS, Arrays.stream(hooks).sum() / TASKS,
        hooks[TASKS / 2], (rpcThreadNanos() - cpu) / 1000 / TASKS);
  }

  private static long rpcThreadNanos() {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getName().contains("PluginEndpoint"))
        .mapToLong(thread -> ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.getId()))
        .sum();
  }

  /** Listed before our plugin, it starts the clock for each hook. */
  public static final class Before extends Clock {
    @Override
    void tick() {
      ENTERED.set(System.nanoTime());
    }
  }

  /** Listed after our plugin, it stops the clock. */
  public static final class After extends Clock {
    @Override
    void tick() {
      IN_HOOKS.addAndGet(System.nanoTime() - ENTERED.get());
    }
  }

  abstract static class Clock implements SparkPlugin, ExecutorPlugin {
    abstract void tick();

    @Override
    public DriverPlugin driverPlugin() {
      return null;
    }

    @Override
    public ExecutorPlugin executorPlugin() {
      return this;
    }

    @Override
    public void onTaskStart() {
      tick();
    }

    @Override
    public void onTaskSucceeded() {
      tick();
    }
  }
}
