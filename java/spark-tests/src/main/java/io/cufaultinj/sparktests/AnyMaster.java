package io.cufaultinj.sparktests;

import static io.cufaultinj.sparktests.Jobs.MIB;
import static io.cufaultinj.sparktests.Jobs.OUT_OF_MEMORY;
import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.cufaultinj.FaultEvent;
import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.MemoryLimit;
import io.cufaultinj.RuleHandle;
import io.cufaultinj.fixture.Cuda;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkException;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskContext$;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.shuffle.MetadataFetchFailedException;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.io.TempDir;
import scala.Tuple2;

/** What holds with the jar alone, in local mode and on a cluster alike. The tests of a class share a session. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class AnyMaster extends Base implements AnyMasterSweeps {
  Session session;
  JavaSparkContext spark;
  Path config;

  abstract String master();

  @Override
  public JavaSparkContext spark() {
    return spark;
  }

  @BeforeAll
  void start(@TempDir Path scratch) throws Exception {
    config = scratch.resolve("faults.json");
    SparkConf conf = Session.conf(master(), Session.OURS, Session.OTHER)
        .set("spark.cufaultinj.config", Machine.write(config, "{'dynamic': true, 'rules': []}"))
        .set("spark.metrics.conf.driver.sink.jmx.class", "org.apache.spark.metrics.sink.JmxSink");
    session = new Session(conf);
    spark = session.spark;
  }

  @AfterAll
  void stop() {
    session.close();
  }

  static CompletableFuture<Void> inThread(Runnable work) {
    return CompletableFuture.runAsync(work, task -> new Thread(task).start());
  }

  @Test
  void timesCoversTheApplication() {
    RuleHandle rule = FaultInjector.setRule(OOM.times(25));
    assertEquals(25, Jobs.failures(spark, 8, 10).stream().mapToInt(n -> n).sum());
    assertEquals(25, rule.injected());
    assertEquals(80, rule.matched());
    assertEquals(25, FaultInjector.events().size());
  }

  @Test
  void anEventNamesItsExecutorTaskAndLabel() {
    FaultInjector.setLabel("a \"test\" é");
    FaultInjector.setRule(OOM.partition(2));
    List<Outcome> outcomes = Jobs.run(spark, 4, () -> Cuda.allocate(MIB));
    assertEquals(asList(0, 0, OUT_OF_MEMORY, 0), asList(outcomes.stream().map(Outcome::status).toArray()));
    assertEquals(1, FaultInjector.events().size());
    FaultEvent event = FaultInjector.events().get(0);
    assertEquals(Optional.of(outcomes.get(2).executor()), event.executor());
    assertEquals(Optional.of(outcomes.get(2).stage()), event.stage());
    assertEquals(Optional.of(outcomes.get(2).taskId()), event.taskId());
    assertEquals(Optional.of(2), event.partition());
    assertEquals(Optional.of(0), event.attempt());
    assertEquals(Optional.of("a \"test\" é"), event.label());
  }

  @Test
  void stageSelectsOneJobOfThree() {
    FaultInjector.setRule(OOM.stage(Jobs.empty(spark, 1).get(0).stage() + 2));
    assertEquals(asList(0, 0), Jobs.allocate(spark, 2));
    assertEquals(asList(OUT_OF_MEMORY, OUT_OF_MEMORY), Jobs.allocate(spark, 2));
    assertEquals(asList(0, 0), Jobs.allocate(spark, 2));
  }

  @Test
  void attemptLetsTheRetryPass() {
    RuleHandle rule = FaultInjector.setRule(OOM.attempt(0));
    assertTrue(Jobs.run(spark, 3, Jobs::allocateOrThrow).stream().allMatch(outcome -> outcome.attempt() == 1));
    assertEquals(3, rule.injected());
  }

  @Test
  void attemptLetsAStageThatRunsAgainPass() {
    RuleHandle first = FaultInjector.setRule(OOM.partition(0).attempt(0).maxBytes(MIB));
    RuleHandle second = FaultInjector.setRule(OOM.stageAttempt(1).minBytes(2 * MIB));
    JavaPairRDD<Integer, Integer> shuffled =
        spark.parallelizePairs(asList(new Tuple2<>(0, 0)), 1).partitionBy(new HashPartitioner(1));
    int shuffle = spark.sc().newShuffleId() + 1; // The job will give it the next.
    List<Integer> statuses = shuffled.map(row -> {
      int status = Cuda.allocate(MIB);
      Cuda.allocate(2 * MIB);
      if (status != 0) {
        // What a task throws when the shuffle's files were on an executor that a fault has killed.
        throw new MetadataFetchFailedException(shuffle, 0, "lost");
      }
      return status;
    }).collect();
    assertEquals(asList(0), statuses);
    assertEquals(asList(1L, 1L), asList(first.injected(), second.injected()));
    assertEquals(Optional.of(1), FaultInjector.events().get(1).stageAttempt());
  }

  @Test
  void aThreadThatWorksForATaskBelongsToIt() {
    FaultInjector.setRule(OOM.partition(1));
    assertEquals(asList(0, OUT_OF_MEMORY), Jobs.statuses(spark, 2, () -> {
      TaskContext task = TaskContext.get();
      return CompletableFuture.supplyAsync(() -> {
        assertEquals(0, Cuda.allocate(MIB));
        TaskContext$.MODULE$.setTaskContext(task);
        int status = Cuda.allocate(MIB);
        TaskContext$.MODULE$.unset();
        assertEquals(0, Cuda.allocate(MIB));
        return status;
      }, work -> new Thread(work).start()).get();
    }));
    assertEquals(Optional.of(1), FaultInjector.events().get(0).partition());
  }

  @Test
  void aRunningTaskSeesARuleComeAndGo(@TempDir File scratch) throws Exception {
    File started = new File(scratch, "started");
    CompletableFuture<?> job = inThread(() -> Jobs.run(spark, 1, () -> {
      started.createNewFile();
      Session.await("the rule", () -> Cuda.allocate(MIB) == 214);
      Session.await("the rule's end", () -> Cuda.allocate(MIB) == 0);
      return 0;
    }));
    Session.await("the task", started::exists);
    try (RuleHandle ecc = FaultInjector.setRule(FaultRule.on("@alloc").sticky(214))) {
      Session.await("the fault", () -> ecc.injected() == 1);
    }
    job.get();
  }

  @Test
  void aTaskIsHeldUntilTheDriverRemovesTheRule() throws Exception {
    FaultRule launch = FaultRule.on("@launch").kernel("*increment*").times(1);
    for (FaultRule endless : asList(launch.delay(), launch.stall())) {
      CompletableFuture<?> job;
      try (RuleHandle rule = FaultInjector.setRule(endless)) {
        job = inThread(() -> Jobs.run(spark, 1, () -> Cuda.launch() + Cuda.sync()));
        Session.await("the fault", () -> rule.injected() == 1);
        assertThrows(TimeoutException.class, () -> job.get(2, TimeUnit.SECONDS));
      }
      job.get();
    }
  }

  @Test
  void aRuleFromAnotherThreadHoldsForTheNextJobAndUntilItIsRemoved() throws Exception {
    for (int round = 0; round < 10; round++) {
      try (RuleHandle rule = CompletableFuture.supplyAsync(() -> FaultInjector.setRule(OOM)).get()) {
        assertEquals(Collections.nCopies(3, OUT_OF_MEMORY), Jobs.allocate(spark, 3));
        assertEquals(3, rule.matched());
      }
      assertEquals(asList(0, 0, 0), Jobs.allocate(spark, 3));
    }
    assertEquals(30, FaultInjector.injectionCount());
  }

  @Test
  void countsAreExactForJobsThatRunTogether() {
    CompletableFuture.allOf(
        inThread(() -> countOwnAllocations(MIB)),
        inThread(() -> countOwnAllocations(2 * MIB)),
        inThread(() -> countOwnAllocations(3 * MIB))).join();
  }

  private void countOwnAllocations(long bytes) {
    RuleHandle rule = FaultInjector.setRule(OOM.minBytes(bytes).maxBytes(bytes).every(2));
    for (int job = 1; job <= 10; job++) {
      Jobs.run(spark, 2, () -> Cuda.allocate(bytes) + Cuda.allocate(bytes));
      assertEquals(4 * job, rule.matched());
      assertEquals(2 * job, rule.injected());
    }
  }

  @Test
  void countsAreExactWhenAJobFails() {
    RuleHandle rule = FaultInjector.setRule(OOM.minBytes(2 * MIB).percent(0));
    FaultInjector.setRule(OOM.maxBytes(MIB));
    assertThrows(SparkException.class, () -> Jobs.run(spark, 1, () -> Cuda.allocate(2 * MIB) + Jobs.allocateOrThrow()));
    assertEquals(4, rule.matched());
    assertEquals(4, FaultInjector.injectionCount());
  }

  @Test
  void aKilledTaskReportsItsCounts(@TempDir File scratch) {
    RuleHandle rule = FaultInjector.setRule(OOM.percent(0));
    File started = new File(scratch, "started");
    CompletableFuture<?> job = inThread(() -> {
      spark.setJobGroup("doomed", "", true);
      Jobs.run(spark, 1, () -> {
        Jobs.failuresAmong(3);
        started.createNewFile();
        // Ends with the interrupt still pending, where it would break a careless wait for the driver.
        while (!Thread.currentThread().isInterrupted()) {
          Thread.yield();
        }
        return 0;
      });
    });
    Session.await("the task", started::exists);
    spark.cancelJobGroup("doomed");
    assertThrows(ExecutionException.class, job::get);
    Session.await("the task's end", () -> session.killedPartitions.contains(0));
    assertEquals(3, rule.matched());
  }

  @Test
  void aStickyErrorEndsWithItsRule() {
    try (RuleHandle ecc = FaultInjector.setRule(FaultRule.on("@alloc").sticky(214))) {
      assertEquals(asList(214, 214), Jobs.statuses(spark, 2, () -> Cuda.allocate(MIB) == 214 ? Cuda.sync() : -1));
    }
    assertEquals(asList(0, 0), Jobs.statuses(spark, 2, () -> Cuda.allocate(MIB) + Cuda.launch() + Cuda.sync()));
  }

  @Test
  void aMemoryLimitReachesTheTasks() {
    try (MemoryLimit limit = FaultInjector.setMemoryLimit("8MiB")) {
      assertEquals(asList(0, 0), Jobs.allocate(spark, 2));
      assertEquals(asList(OUT_OF_MEMORY, OUT_OF_MEMORY), Jobs.statuses(spark, 2, () -> Cuda.allocate(16 * MIB)));
      assertEquals(2, FaultInjector.status().memoryRefusals());
    }
    assertEquals(asList(0, 0), Jobs.statuses(spark, 2, () -> Cuda.allocate(16 * MIB)));
  }

  @Test
  void aClosureMayHoldAHandleButNotUseIt() {
    try (RuleHandle rule = FaultInjector.setRule(OOM); MemoryLimit limit = FaultInjector.setMemoryLimit("8MiB")) {
      Jobs.run(spark, 1, () -> {
        assertRefused("a copy", rule::injected);
        assertRefused("a copy", rule::close);
        assertRefused("a copy", limit::close);
        return Cuda.allocate(MIB);
      });
      assertEquals(1, rule.injected());
    }
  }

  @Test
  void delayAndStallHoldUpATask() {
    FaultRule launch = FaultRule.on("@launch").kernel("*increment*").name("slow");
    for (FaultRule slow : asList(launch.delay(300), launch.stall(300))) {
      RuleHandle rule = FaultInjector.setRule(slow);
      int millis = Jobs.statuses(spark, 1, () -> {
        long start = System.nanoTime();
        return Cuda.launch() + Cuda.sync() == 0 ? (int) ((System.nanoTime() - start) / 1_000_000) : -1;
      }).get(0);
      assertTrue(millis >= 300, slow + " took " + millis);
      assertEquals(1, rule.injected());
    }
  }

  @Test
  void corruptFlipsBitsInATasksCopy() {
    FaultInjector.setRule(FaultRule.on("@copy").corrupt(3).partition(1).times(1));
    assertEquals(asList(0, 3), Jobs.statuses(spark, 2, () -> (int) Cuda.bitsFlippedByCopies(4096)));
    assertEquals(3, FaultInjector.events().get(0).flipped().size());
  }

  @Test
  void filtersAreJudgedWhereTheTaskRuns() {
    RuleHandle elsewhere = FaultInjector.setRule(OOM.thread("main"));
    FaultInjector.setRule(OOM.thread("Executor task launch worker*").caller("libjavacuda*").device(0));
    assertEquals(asList(OUT_OF_MEMORY, OUT_OF_MEMORY), Jobs.allocate(spark, 2));
    assertEquals(0, elsewhere.matched());
  }

  @Test
  void aBadRuleThrowsOnTheDriver() {
    assertThrows(IllegalArgumentException.class, () -> FaultInjector.setRule(FaultRule.on("cudaMaloc")));
    assertEquals(asList(0, 0), Jobs.allocate(spark, 2));
    assertEquals(0, FaultInjector.injectionCount());
  }

  @Test
  void theDriverWatchesItsConfig() throws Exception {
    Machine.write(config, "{'dynamic': true, 'rules': [{'name': 'saved', 'call': '@alloc', 'partition': 1}]}");
    Session.await("the reload", () -> !FaultInjector.rules().isEmpty());
    assertEquals(asList(0, OUT_OF_MEMORY), Jobs.allocate(spark, 2));
    assertEquals(1, FaultInjector.injectionCount("saved"));
  }

  @Test
  void countsShowInSparksMetrics() throws Exception {
    FaultInjector.setRule(OOM.times(2));
    Jobs.allocate(spark, 5);
    assertEquals(asList(2L, 5L, 1L), asList(gauge("injected"), gauge("matched"), gauge("rules")));
  }

  private Object gauge(String name) throws JMException {
    MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    String full = spark.sc().applicationId() + ".driver.plugin." + Session.OURS + "." + name;
    return server.getAttribute(new ObjectName("metrics:type=gauges,name=" + full), "Value");
  }
}
