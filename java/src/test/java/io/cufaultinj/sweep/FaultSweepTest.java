package io.cufaultinj.sweep;

import static io.cufaultinj.Support.OOM;
import static io.cufaultinj.Support.assertContains;
import static io.cufaultinj.Support.assertRefused;
import static io.cufaultinj.sweep.Sweeps.allocateOrThrow;
import static io.cufaultinj.sweep.Sweeps.fails;
import static io.cufaultinj.sweep.Sweeps.failure;
import static io.cufaultinj.sweep.Sweeps.verdicts;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.RuleHandle;
import io.cufaultinj.fixture.Cuda;
import io.cufaultinj.testing.FaultInjectorExtension;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;
import io.cufaultinj.testing.SweepReport;
import io.cufaultinj.testing.SweepReport.Outcome;
import io.cufaultinj.testing.Verdict;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.opentest4j.TestAbortedException;

/** A sweep's reports and refusals, and what it leaves behind. */
@ExtendWith(FaultInjectorExtension.class)
class FaultSweepTest {
  private static final FaultSweep SWEEP = FaultSweep.create();

  @Test
  void theTestsSeedLabelAndCountsAreAsBefore() {
    FaultInjector.setSeed(77);
    Set<String> rules = FaultInjector.counts().keySet();
    long injected = FaultInjector.injectionCount();
    assertEquals("REPORTED", verdicts(SWEEP.run(Sweeps::allocateOrThrow)));
    assertEquals(injected + 1, FaultInjector.injectionCount());
    assertEquals(rules, FaultInjector.counts().keySet());
    assertEquals(77, FaultInjector.status().seed());
    assertFalse(FaultInjector.status().armed());
    FaultInjector.setRule(OOM);
    assertTrue(fails());
    assertContains(io.cufaultinj.Support.lastEvent().toJson(), "FaultSweepTest.theTestsSeedLabel");
  }

  @Test
  void eachSweepHasReportsOfItsOwnUnderASafeName() throws Exception {
    FaultSweep named = SWEEP.name("../<b>a b</b>");
    SweepReport first = named.run(Sweeps::allocateOrThrow);
    assertNotEquals(first.jsonFile(), named.run(Sweeps::allocateOrThrow).jsonFile());
    assertTrue(first.htmlFile().getFileName().toString().matches("sweep-b-a-b-b-[0-9a-f]{8}\\.html"));
    assertEquals(first.toJson(), new String(Files.readAllBytes(first.jsonFile()), UTF_8));
    assertContains(new String(Files.readAllBytes(first.htmlFile()), UTF_8), "&lt;b&gt;a b");
    assertFalse(Files.exists(first.jsonFile().resolveSibling(
        first.jsonFile().getFileName().toString().replace(".json", ".running"))));
  }

  @Test
  void aBaselineLetsItsFindingsPassAndNoOthers(@TempDir Path folder) throws Exception {
    Callable<Boolean> body = () -> fails();
    Path baseline = Files.copy(failure(() -> SWEEP.run(body)).jsonFile(), folder.resolve("known.json"));
    assertEquals("WRONG", verdicts(SWEEP.baseline(baseline).run(body)));
    assertEquals("WRONG", verdicts(SWEEP.baseline(baseline).run(() -> assertFalse(fails()))));
    assertEquals(1, failure(() -> SWEEP.baseline(baseline).run(() -> Cuda.allocate(1))).findings().size());
  }

  @Test
  void aBodyThatFailsByItselfOrNeverAllocatesIsInconclusive() {
    RuntimeException own = new IllegalStateException("no input");
    SweepFailed failed = assertThrows(SweepFailed.class, () -> SWEEP.run(() -> {
      throw own;
    }));
    assertSame(own, failed.getCause());
    assertEquals(Outcome.INCONCLUSIVE, failed.report().outcome());
    assertContains(failed.getMessage(), "fails without any fault");
    assertContains(failure(() -> SWEEP.run(() -> 1)).doubts().get(0), "nothing was injected");
  }

  @Test
  void anAbortStaysOneUnlessTheFaultHasCausedIt() {
    assertThrows(TestAbortedException.class, () -> SWEEP.run(() -> assumeTrue(false)));
    assertEquals("REPORTED", verdicts(SWEEP.run(() -> assumeFalse(fails()))));
  }

  @Test
  void anInterruptCutsTheSweepShort() {
    SweepReport report = failure(() -> SWEEP.run(() -> {
      if (fails()) {
        Thread.currentThread().interrupt();
      }
    }));
    assertTrue(Thread.interrupted());
    assertContains(report.doubts().get(0), "interrupted");
    assertFalse(fails());
  }

  @Test
  void otherRulesAndOtherSweepsAreRefused() {
    try (RuleHandle other = FaultInjector.setRule(OOM.mayNotFire())) {
      assertRefused(IllegalStateException.class, "\"oom\" is in force", () -> SWEEP.run(Sweeps::fails));
    }
    assertContains(failure(() -> SWEEP.run(() -> {
      FaultInjector.setRule(OOM.mayNotFire()).close();
      allocateOrThrow();
    })).doubts().get(0), "sets rules of its own");
    assertContains(failure(() -> SWEEP.run(() -> SWEEP.run(Sweeps::allocateOrThrow))).doubts().get(0),
        "while another is under way");
  }

  @Test
  void badSettingsAreRefusedBeforeAnyRun(@TempDir Path folder) {
    assertBad("\"times\"", FaultSweep.of(FaultRule.on("@alloc").times(2)));
    assertBad("cudaMaloc", FaultSweep.of(FaultRule.on("cudaMaloc")));
    assertBad("timeout", SWEEP.timeout(Duration.ZERO));
    assertBad("rtol", SWEEP.rtol(2));
    assertBad("nonzero", SWEEP.maxExceptions(0));
    assertBad("baseline", SWEEP.expect(Verdict.LEAKED));
    assertBad("missing.json", SWEEP.baseline(folder.resolve("missing.json")));
    assertBad("names no run", SWEEP.only("1/2"));
  }

  private static void assertBad(String part, FaultSweep sweep) {
    assertRefused(IllegalArgumentException.class, part, () -> sweep.run(() -> {
      throw new AssertionError("the body has run");
    }));
  }
}
