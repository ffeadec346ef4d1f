package io.cufaultinj.sparktests;

import static io.cufaultinj.sparktests.Jobs.MIB;
import static io.cufaultinj.sparktests.Jobs.OUT_OF_MEMORY;
import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.RuleHandle;
import io.cufaultinj.fixture.Cuda;
import io.cufaultinj.testing.SweepFailed;
import io.cufaultinj.testing.SweepReport;
import java.io.File;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.api.java.function.Function0;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ClusterTest extends AnyMaster {
  private static final String NOT_REACHED = "driver was not reached";

  @Override
  String master() {
    return Session.TWO_EXECUTORS;
  }

  @BeforeEach
  void awaitExecutors() {
    session.awaitTwoExecutors();
    session.losses.clear();
  }

  @Test
  void theDriverArmsNothing() {
    FaultInjector.setRule(OOM);
    assertEquals(0, Cuda.allocate(MIB));
    assertFalse(FaultInjector.status().armed());
    assertRefused("thread of the driver", () -> FaultInjector.setRule(OOM.currentThread()));
  }

  @Test
  void executorSelectsOneExecutor() {
    String chosen = Jobs.empty(spark, 1).get(0).executor();
    FaultInjector.setRule(OOM.executor(chosen));
    for (Outcome outcome : Jobs.run(spark, 2, () -> Cuda.allocate(MIB))) {
      assertEquals(outcome.executor().equals(chosen) ? OUT_OF_MEMORY : 0, outcome.status());
    }
    assertEquals(1, FaultInjector.injectionCount());
  }

  @Test
  void perExecutorGivesEachItsOwnBudget() {
    RuleHandle rule = FaultInjector.setRule(OOM.times(3).perExecutor());
    assertEquals(asList(3, 3), Jobs.failures(spark, 2, 10));
    assertEquals(6, rule.injected());
  }

  @Test
  void skipCountsInEachProcess() {
    FaultInjector.setRule(OOM.skip(4));
    assertEquals(asList(6, 6), Jobs.failures(spark, 2, 10));
  }

  @Test
  void aFatalFaultEndsOneExecutorOnce() {
    assertFatalOnce(session);
  }

  /** The executor exits with 20 from the other plugin's onTaskFailed. */
  static void assertFatalOnce(Session session) {
    RuleHandle rule = FaultInjector.setRule(FaultRule.on("@alloc").illegalAddress());
    Outcome retry = Jobs.run(session.spark, 1, Jobs::allocateOrThrow).get(0);
    assertEquals(1, rule.injected());
    assertEquals(2, rule.matched());
    assertEquals(Optional.of(700), FaultInjector.events().get(0).code());
    assertNotEquals(Optional.of(retry.executor()), FaultInjector.events().get(0).executor());
    Session.await("word of the loss", () -> !session.losses.isEmpty());
    // Spark 3.3 does not say how an executor ended.
    if (!session.spark.version().startsWith("3.3.")) {
      assertContains(session.losses.get(0), "exited with code 20");
    }
  }

  @Test
  void aKilledExecutorIsCountedAndItsSuccessorGetsTheRules() {
    RuleHandle kill = FaultInjector.setRule(FaultRule.on("@launch").kill().times(1));
    RuleHandle early = FaultInjector.setRule(OOM.duringStartup().perExecutor().times(1));
    assertEquals(1, Jobs.run(spark, 1, Cuda::launch).get(0).attempt());
    assertEquals(1, kill.injected());
    assertEquals("kill", FaultInjector.events().get(0).fault());

    session.awaitTwoExecutors();
    assertEquals(1, early.injected());
    assertTrue(Jobs.statuses(spark, 2, OtherPlugin::startupStatus).containsAll(asList(0, OUT_OF_MEMORY)));
    assertEquals(asList(0, 0), Jobs.statuses(spark, 2, Cuda::launch));
    assertEquals(1, kill.injected());
  }

  @Test
  void aSweepOutlivesTheExecutorsThatItsFaultsEnd() {
    assumeFalse(spark.version().startsWith("3.3."), "Spark 3.3 does not say how an executor ended");
    SweepReport report = assertThrows(SweepFailed.class,
        () -> SWEEP.run(() -> Jobs.statuses(spark, 2, SweptJobs::exitOrCrash))).report();
    assertEquals("REPORTED CRASHED", AnyMasterSweeps.verdicts(report), report::toString);
    assertContains(report.runs().get(0).reason(), "exited with status 20");
    assertContains(report.runs().get(1).reason(), "died of SIGABRT");
    assertEquals(asList(), report.doubts());
    assertEquals(3, session.losses.size());
  }

  @Test
  void aCallWaitsABoundedTimeForTheDriver(@TempDir File scratch) throws Exception {
    RuleHandle rule = FaultInjector.setRule(OOM.times(1));
    int complaints = timesLogged(NOT_REACHED);
    assertEquals(0, whileTheDriverIsJammed(scratch, () -> Cuda.allocate(MIB)));
    assertEquals(complaints + 1, timesLogged(NOT_REACHED));
    assertRefused("missed an injection", rule::injected);
    // The grant came too late and was taken back.
    assertEquals(0, rule.injected());
    assertEquals(asList(OUT_OF_MEMORY), Jobs.allocate(spark, 1));
  }

  @Test
  void callsThatCannotFireStayInTheExecutor(@TempDir File scratch) throws Exception {
    RuleHandle spent = FaultInjector.setRule(OOM.times(1));
    RuleHandle waiting = FaultInjector.setRule(OOM.skip(1000));
    Jobs.allocate(spark, 1);
    int complaints = timesLogged(NOT_REACHED);
    assertEquals(0, whileTheDriverIsJammed(scratch, () -> Jobs.failuresAmong(5)));
    assertEquals(complaints, timesLogged(NOT_REACHED));
    assertEquals(asList(1L, 6L), asList(spent.injected(), waiting.matched()));
  }

  private int whileTheDriverIsJammed(File scratch, Function0<Integer> body) throws Exception {
    File done = new File(scratch, "done");
    CompletableFuture<Integer> job = CompletableFuture.supplyAsync(() -> Jobs.statuses(spark, 1, () -> {
      OtherPlugin.jamDriver();
      int status = body.call();
      done.createNewFile();
      return status;
    }).get(0));
    try {
      Session.await("the task's calls", done::exists);
    } finally {
      OtherPlugin.UNJAM.release();
    }
    return job.get();
  }

  private int timesLogged(String text) {
    return session.executorLogs().split(text, -1).length - 1;
  }
}
