package io.cufaultinj.sweep;

import static io.cufaultinj.Support.assertContains;
import static io.cufaultinj.sweep.Sweeps.fails;
import static io.cufaultinj.sweep.Sweeps.failure;
import static io.cufaultinj.sweep.Sweeps.verdicts;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.fail;

import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;
import java.util.Arrays;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** What a sweep makes of the exception that ends a run. */
class ThrownTest {
  private static final FaultSweep SWEEP = FaultSweep.create();

  private enum Status { cudaSuccess, cudaErrorMemoryAllocation }

  /** Returns the verdict of a body that gives its error to this handler. */
  private static String after(Consumer<RuntimeException> handler) {
    try {
      return verdicts(SWEEP.run(handledBy(handler)));
    } catch (SweepFailed failed) {
      return verdicts(failed.report());
    }
  }

  private static FaultSweep.Body handledBy(Consumer<RuntimeException> handler) {
    return () -> {
      if (fails()) {
        handler.accept(new IllegalStateException("no room"));
      }
    };
  }

  private static void raise(RuntimeException error) {
    throw error;
  }

  private static void inThread(Runnable work) {
    Thread thread = new Thread(work);
    thread.start();
    assertDoesNotThrow(() -> thread.join());
  }

  @Test
  void anAssertionAboutTheErrorReportsIt() {
    assertEquals("REPORTED", after(e -> assertDoesNotThrow(() -> raise(e))));
    assertEquals("REPORTED", after(e -> assertAll(() -> raise(e))));
    assertEquals("REPORTED", after(e -> assertNull(e)));
    assertEquals("REPORTED", after(e -> assertEquals(Arrays.asList(), Arrays.asList(e))));
    assertEquals("REPORTED", after(e -> fail("unexpected " + e)));
    assertEquals("REPORTED", after(e -> assertEquals(Status.cudaSuccess, Status.cudaErrorMemoryAllocation)));
  }

  @Test
  void anyOtherAssertionIsWrong() {
    assertEquals("WRONG", after(e -> assertEquals(0, 2)));
    assertEquals("WRONG", after(e -> assertEquals(1, 0, "after " + e)));
    assertEquals("WRONG", after(e -> fail("not rolled back after out of memory")));
    assertEquals("WRONG", after(e -> assertAll(() -> raise(e), () -> assertFalse(true))));
    assertEquals("WRONG", after(e -> inThread(() -> assertFalse(true))));
  }

  @Test
  void aProgrammingErrorIsACrashUnlessItFollowsFromTheError() {
    assertEquals("CRASHED", after(e -> e.getCause().toString()));
    assertEquals("CRASHED", after(e -> assertDoesNotThrow(() -> Arrays.asList().get(0))));
    assertEquals("CRASHED", after(e -> {
      e.addSuppressed(new NullPointerException());
      throw e;
    }));
    assertEquals("REPORTED", after(e -> raise((RuntimeException) new ClassCastException().initCause(e))));
    assertEquals("REPORTED", after(e -> {
      inThread(() -> raise(e));
      throw new NullPointerException();
    }));
  }

  @Test
  void allowAloneDecidesAndTheSummaryShowsWhatPassed() {
    FaultSweep.Body body = handledBy(e -> e.getCause().toString());
    assertContains(failure(() -> SWEEP.run(body)).toJson(), "java.lang.NullPointerException in ThrownTest.java:");
    assertContains(SWEEP.allow(NullPointerException.class).run(body).toString(),
        "1 run ended in java.lang.NullPointerException");
  }
}
