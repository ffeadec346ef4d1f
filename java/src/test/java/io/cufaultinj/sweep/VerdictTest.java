package io.cufaultinj.sweep;

import static io.cufaultinj.Support.assertContains;
import static io.cufaultinj.sweep.Sweeps.allocateOrThrow;
import static io.cufaultinj.sweep.Sweeps.fails;
import static io.cufaultinj.sweep.Sweeps.failure;
import static io.cufaultinj.sweep.Sweeps.malloc;
import static io.cufaultinj.sweep.Sweeps.runIn;
import static io.cufaultinj.sweep.Sweeps.verdicts;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;

import io.cufaultinj.FaultRule;
import io.cufaultinj.fixture.Cuda;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepReport;
import io.cufaultinj.testing.SweepReport.Outcome;
import io.cufaultinj.testing.Verdict;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** Each verdict of a sweep in the test's own JVM. */
class VerdictTest {
  private static final FaultSweep SWEEP = FaultSweep.create();

  private static int query() {
    allocateOrThrow();
    allocateOrThrow();
    return 42;
  }

  private static int retrying(int tries) {
    for (int i = 0; i < tries; i++) {
      if (!fails()) {
        return 42;
      }
    }
    return -1;
  }

  @Test
  void anErrorOfTheBodyIsReportedAndEachLineIsAPlace() {
    Thread test = Thread.currentThread();
    SweepReport report = FaultSweep.of(FaultRule.on("@alloc")).gauge("none", () -> 0).run(() -> {
      assertSame(test, Thread.currentThread());
      return query();
    });
    assertEquals("REPORTED REPORTED", verdicts(report));
    assertEquals(Outcome.PASSED, report.outcome());
    assertContains(report.runs().get(0).reason(), "OutOfMemoryError: CUDA error 2");
    assertContains(report.runs().get(0).toJson(), "\"file\":\"VerdictTest.java\"");
  }

  @Test
  void anAbsorbedFailureIsDeepenedUntilTheResultIsWrong() {
    SweepReport report = failure(() -> SWEEP.run(() -> retrying(8)));
    assertEquals("RECOVERED RECOVERED*4 WRONG*32", verdicts(report));
    assertEquals(Outcome.FAILED, report.outcome());
    assertContains(report.toString(), "clean run: 42");
    assertContains(report.toString(), "this run:  -1");
  }

  @Test
  void aFindingSaysHowToRepeatJustItsRun() {
    Callable<Integer> body = () -> query() + retrying(2);
    String code = failure(() -> SWEEP.run(body)).findings().get(0).reproduce();
    assertEquals("FaultSweep.create().only(\"" + runIn(code) + "\").run(...)", code);
    assertEquals("WRONG*4", verdicts(failure(() -> FaultSweep.create().only(runIn(code)).run(body))));
    SweepReport elsewhere = failure(() -> SWEEP.only(runIn(code)).run(VerdictTest::query));
    assertContains(elsewhere.doubts().get(0), "has no place here");
  }

  @Test
  void anAssertionIsWrongAlsoOnAnotherThread() {
    assertEquals("WRONG", verdicts(failure(() -> SWEEP.run(() -> assertFalse(fails())))));
    assertEquals("WRONG", verdicts(failure(() -> SWEEP.run(() -> {
      boolean failed = fails();
      CompletableFuture.runAsync(() -> assertFalse(failed)).join();
    }))));
  }

  @Test
  void aLeakAfterAnExceptionNamesItsAllocation() {
    SweepReport report = failure(() -> SWEEP.run(() -> {
      long first = malloc();
      allocateOrThrow();
      Cuda.free(first);
    }));
    assertEquals("REPORTED LEAKED", verdicts(report));
    assertContains(report.findings().get(0).reason(), "256 bytes in 1 object");
    assertContains(report.findings().get(0).reason(), "Sweeps.java:");
  }

  @Test
  void aCacheThatIsFilledOnceOrReplacedIsNoLeak() {
    AtomicLong spare = new AtomicLong();
    assertEquals("REPORTED", verdicts(SWEEP.run(() -> {
      if (fails()) {
        Cuda.free(spare.getAndSet(malloc()));
        throw new OutOfMemoryError();
      }
    })));
    Cuda.free(spare.get());
  }

  @Test
  void aGaugeThatDoesNotComeBackIsALeak() {
    AtomicLong used = new AtomicLong();
    SweepReport report = failure(() -> SWEEP.gauge("pool", used::get).run(() -> {
      used.addAndGet(64);
      allocateOrThrow();
      used.addAndGet(-64);
    }));
    assertEquals("LEAKED", verdicts(report));
    assertContains(report.findings().get(0).reason(), "64 more on the gauge \"pool\"");
  }

  private static final class Finalized {
    static final AtomicLong OPEN = new AtomicLong();
    private long address = malloc();

    Finalized() {
      OPEN.incrementAndGet();
    }

    void close() {
      Cuda.free(address);
      address = 0;
      OPEN.decrementAndGet();
    }

    @Override
    @SuppressWarnings({"deprecation", "removal"})
    protected void finalize() {
      if (address != 0) {
        close();
      }
    }
  }

  private static void dropBufferOnFailure() {
    Finalized buffer = new Finalized();
    allocateOrThrow();
    buffer.close();
  }

  @Test
  void whatOnlyTheCollectorFreesHasLeakedEvenIfThatHappensInTheRun() {
    SweepReport report = failure(() -> SWEEP.run(() -> {
      try {
        dropBufferOnFailure();
      } catch (OutOfMemoryError e) {
        boolean hasBuffer = !e.getStackTrace()[1].getMethodName().equals("<init>");
        while (hasBuffer && Finalized.OPEN.get() > 0) {
          System.gc();
        }
        throw e;
      }
    }));
    assertEquals("REPORTED LEAKED", verdicts(report));
  }

  @Test
  void whatTheCollectorFreesOfAnEarlierRunDoesNotHideAGaugesGrowth() {
    SweepReport report = failure(() -> SWEEP.gauge("open", Finalized.OPEN::get).run(() -> {
      if (fails()) {
        while (Finalized.OPEN.get() > 0) {
          System.gc();
        }
        new Finalized();
        throw new OutOfMemoryError();
      }
    }));
    assertContains(report.toString(), "1 more on the gauge");
  }

  @Test
  void damageIsBlamedOnTheRunThatDidIt() {
    AtomicInteger stale = new AtomicInteger();
    SweepReport report = failure(() -> SWEEP.run(() -> {
      int sum = stale.getAndSet(7);
      allocateOrThrow();
      stale.set(0);
      allocateOrThrow();
      return sum;
    }));
    assertEquals("DAMAGED REPORTED", verdicts(report));
  }

  @Test
  void noRunSeesTheLastErrorOfAnother() {
    Cuda.lastError();
    assertEquals("REPORTED", verdicts(SWEEP.run(() -> {
      assertEquals(0, Cuda.lastError());
      allocateOrThrow();
    })));
    Cuda.lastError();
  }

  @Test
  void aRunThatWaitsForEverIsHungAndInterrupted() {
    SweepReport report = failure(() -> SWEEP.timeout(Duration.ofSeconds(3)).run(() -> {
      new CountDownLatch(fails() ? 1 : 0).await();
      allocateOrThrow();
    }));
    assertEquals("HUNG", verdicts(report));
    assertContains(report.doubts().get(0), "Isolate the sweep");
    assertFalse(Thread.interrupted());
  }

  @Test
  void aPlaceThatDoesNotComeAgainIsUnreached() {
    AtomicInteger runs = new AtomicInteger();
    SweepReport report = failure(() -> SWEEP.run(() -> runs.incrementAndGet() <= 4 && fails()));
    assertEquals("UNREACHED", verdicts(report));
    assertEquals(Outcome.INCONCLUSIVE, report.outcome());
  }

  @Test
  void allowAndExpectNarrowWhatPasses() {
    SWEEP.allow(OutOfMemoryError.class).expect(Verdict.REPORTED).run(VerdictTest::query);
    assertEquals(2, failure(() -> SWEEP.allow(RuntimeException.class).run(VerdictTest::query)).findings().size());
    assertEquals(2, failure(() -> SWEEP.expect(Verdict.RECOVERED).run(VerdictTest::query)).findings().size());
    SWEEP.allow(OutOfMemoryError.class).run(() -> CompletableFuture.completedFuture(0).thenApply(n -> query()).get());
  }

  @Test
  void everyCallFailsEachTurnOfALoop() {
    FaultSweep.Body loop = () -> {
      for (int i = 0; i < 3; i++) {
        allocateOrThrow();
      }
    };
    assertEquals("REPORTED REPORTED", verdicts(SWEEP.run(loop)));
    assertEquals("REPORTED REPORTED REPORTED", verdicts(SWEEP.everyCall().run(loop)));
  }

  @Test
  void setUpAndTearDownHaveNoFaultsAndNoPlaces() {
    AtomicLong input = new AtomicLong();
    FaultSweep sweep = SWEEP.setUp(() -> input.set(malloc())).tearDown(() -> {
      allocateOrThrow();
      Cuda.free(input.get());
    });
    assertEquals("RECOVERED RECOVERED*4 RECOVERED*32", verdicts(sweep.run(() -> retrying(40))));
  }
}
