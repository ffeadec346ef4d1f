package io.cufaultinj.sweep;

import static com.nvidia.spark.rapids.jni.SparkResourceAdaptor.allocate;
import static com.nvidia.spark.rapids.jni.SparkResourceAdaptor.allocateOnHost;
import static com.nvidia.spark.rapids.jni.SparkResourceAdaptor.free;
import static com.nvidia.spark.rapids.jni.SparkResourceAdaptor.freeOnHost;
import static com.nvidia.spark.rapids.jni.SparkResourceAdaptor.setManaged;
import static io.cufaultinj.Support.assertContains;
import static io.cufaultinj.sweep.Sweeps.failure;
import static io.cufaultinj.sweep.Sweeps.verdicts;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.nvidia.spark.rapids.jni.SparkResourceAdaptor;
import io.cufaultinj.FaultEvent;
import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.RuleHandle;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepReport;
import io.cufaultinj.testing.Verdict;
import java.nio.file.Files;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code @poolAlloc} from Java. examples/rapids has the same on the real accelerator. */
class PoolTest {
  private static final FaultRule POOLS = FaultRule.on("@poolAlloc");

  private static FaultEvent lastEvent() {
    List<FaultEvent> events = FaultInjector.events();
    return events.get(events.size() - 1);
  }

  private static String messageOf(Executable allocation) {
    return assertThrows(IllegalStateException.class, allocation).getMessage();
  }

  private static void onDevice() {
    free(allocate(256));
  }

  private static void onHost() {
    freeOnHost(allocateOnHost(256, () -> {}));
  }

  /** Runs the block again after a plain retry, as the accelerator's withRetryNoSplit does. */
  private static void withRetry(Runnable block) {
    while (true) {
      try {
        block.run();
        return;
      } catch (IllegalStateException e) {
        if (e.getMessage().contains("Split")) {
          throw e;
        }
      }
    }
  }

  @Test
  void aPoolOfTheProgramsOwnAsksWhetherToFail() {
    try (RuleHandle rule = FaultInjector.setRule(POOLS.minBytes(100).times(1))) {
      assertFalse(FaultInjector.shouldFail("mine", 99));
      assertTrue(FaultInjector.shouldFail("mine", 100));
      assertFalse(FaultInjector.shouldFail("mine", 100));
      assertEquals(2, rule.matched());
    }
    assertEquals("mine", lastEvent().pool().get());
    SweepReport report = failure(() -> FaultSweep.create().run(() -> FaultInjector.shouldFail("mine", 8)));
    assertContains(report.toString(), "wrong: pool:own in io.cufaultinj.sweep.PoolTest");
  }

  @Nested
  class UnderRmmSpark {
    @BeforeEach
    void manageThisThread() {
      assumeTrue(Files.exists(SparkResourceAdaptor.LIBRARY), "needs the stand-in pools");
      SparkResourceAdaptor.load();
      setManaged(true);
    }

    @AfterEach
    void removeRules() {
      FaultInjector.clearRules();
    }

    @Test
    void theDefaultIsThePlainRetry() {
      RuleHandle rule = FaultInjector.setRule(POOLS.times(2));
      assertEquals("GpuRetryOOM", messageOf(PoolTest::onDevice));
      assertEquals("CpuRetryOOM", messageOf(PoolTest::onHost));
      onDevice();
      onHost();
      assertEquals(4, rule.matched());
      assertEquals(2, rule.injected());
    }

    @ParameterizedTest
    @ValueSource(strings = {"GpuRetryOOM", "GpuSplitAndRetryOOM", "CpuRetryOOM", "CpuSplitAndRetryOOM"})
    void aCodeMatchesOnlyItsOwnKindOfMemory(String code) {
      RuleHandle rule = FaultInjector.setRule(POOLS.code(code));
      boolean isOnHost = code.startsWith("Cpu");
      (isOnHost ? (Runnable) PoolTest::onDevice : (Runnable) PoolTest::onHost).run();
      assertEquals(code, messageOf(isOnHost ? PoolTest::onHost : PoolTest::onDevice));
      assertEquals(1, rule.matched());
    }

    @Test
    void anAllocationThatIsMadeWhileSpillingIsNoMatch() {
      RuleHandle rule = FaultInjector.setRule(POOLS.skip(1));
      freeOnHost(allocateOnHost(256, PoolTest::onDevice));
      assertEquals(1, rule.matched());
      assertEquals("GpuRetryOOM", messageOf(PoolTest::onDevice));
    }

    @Test
    void anotherThreadGetsRmmsOwnErrorThroughTheAdaptorThatSpills() {
      setManaged(false);
      RuleHandle rule = FaultInjector.setRule(POOLS.times(1));
      assertContains(messageOf(PoolTest::onDevice),
          "out_of_memory: Maximum pool size exceeded (failed to allocate 256 b");
      assertEquals("pool:rmm", lastEvent().call());
      assertEquals(1, rule.matched());
      onDevice();
    }

    @Test
    void aBlockThatCannotBeRunTwiceIsWrongAndItsSplitIsReported() {
      SweepReport report = failure(() -> FaultSweep.create().run(() -> {
        AtomicInteger rows = new AtomicInteger();
        withRetry(() -> {
          rows.incrementAndGet();
          onDevice();
        });
        return rows.get();
      }));
      assertEquals("WRONG REPORTED", verdicts(report));
      assertContains(report.runs().get(1).reason(), "GpuSplitAndRetryOOM");
    }

    @Test
    void placesOutsideARetryBlockAreListedAndCanBeMadeFindings() {
      FaultSweep sweep = FaultSweep.create();
      SweepReport report = sweep.run(this::query);
      assertEquals("RECOVERED REPORTED REPORTED REPORTED", verdicts(report));
      assertEquals(2, report.toString().split("Outside any retry block: ").length);
      assertContains(report.toString(),
          "Outside any retry block: com.nvidia.spark.rapids.jni.SparkResourceAdaptor.all");

      List<SweepReport.Run> findings = failure(() -> sweep.expect(Verdict.RECOVERED).run(this::query)).findings();
      assertEquals(1, findings.size());
      assertContains(findings.get(0).reason(), "CpuRetryOOM");
    }

    @Test
    void aSplitCanBeRepeatedAlone() {
      SweepReport[] reports = new SweepReport[2];
      String only = null;
      for (int i = 0; i < 2; i++) {
        FaultSweep sweep = only == null ? FaultSweep.create() : FaultSweep.create().only(only);
        reports[i] = sweep.run(PoolTest::onDevice);
        only = reports[0].runs().get(1).reproduce().replaceAll(".*([0-9a-f]{16}/1/split).*", "$1");
      }
      assertEquals("REPORTED", verdicts(reports[1]));
      assertContains(reports[1].runs().get(0).reason(), "GpuSplitAndRetryOOM");
    }

    @Test
    void hostMemoryThatARetryForgetsIsALeak() {
      SweepReport report = failure(() -> FaultSweep.create().run(() -> withRetry(() -> {
        long buffer = allocateOnHost(24, () -> {});
        onDevice();
        freeOnHost(buffer);
      })));
      assertContains(report.findings().get(0).reason(), "24 bytes in 1 object from pool:rmm-spark-host");
    }

    private void query() {
      withRetry(PoolTest::onDevice);
      onHost();
    }
  }
}
