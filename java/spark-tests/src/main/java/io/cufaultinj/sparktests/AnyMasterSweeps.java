package io.cufaultinj.sparktests;

import static io.cufaultinj.sparktests.Base.assertContains;
import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.cufaultinj.FaultRule;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;
import io.cufaultinj.testing.SweepReport;
import java.io.File;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaSparkContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The sweeps of {@link AnyMaster}, in its session. */
interface AnyMasterSweeps {
  Duration PATIENCE = Duration.ofMinutes(3);
  FaultSweep SWEEP = FaultSweep.create().timeout(PATIENCE);

  JavaSparkContext spark();

  /** At how many of its calls a place is failed. On a cluster no call is the last in every run. */
  default int ends() {
    return spark().isLocal() ? 2 : 1;
  }

  default String everyBurstIsAbsorbed() {
    return String.join(" ", Collections.nCopies(ends(), "RECOVERED RECOVERED*4 RECOVERED*32"));
  }

  /** As "REPORTED RECOVERED*4". */
  static String verdicts(SweepReport report) {
    return report.runs().stream().map(run -> run.verdict() + (run.burst() > 1 ? "*" + run.burst() : ""))
        .collect(Collectors.joining(" "));
  }

  @Test
  default void aSweepFailsAPlaceOnceInTheApplicationWithItsBurst() {
    List<Integer> failures = new ArrayList<>();
    SweepReport report = SWEEP.run(() -> {
      failures.add(Jobs.statuses(spark(), 4, SweptJobs::retry).stream().mapToInt(n -> n).sum());
    });
    assertEquals(everyBurstIsAbsorbed(), verdicts(report));
    failures.removeIf(n -> n == 0);
    assertEquals(asList(1, 4, 32, 1, 4, 32).subList(0, 3 * ends()), failures);
    assertContains(report.toJson(), "\"calls\": 4");
  }

  @Test
  default void aSweepFindsATasksLeakWithItsLineAndNativeNames() {
    SweepReport report = assertThrows(SweepFailed.class,
        () -> SWEEP.run(() -> Jobs.statuses(spark(), 2, SweptJobs::leakTheFirstIfTheSecondFails))).report();
    assertEquals(ends(), report.findings().size(), report::toString);
    String finding = report.findings().get(0).toJson();
    assertContains(finding, "\"verdict\":\"leaked\"");
    String leak = finding.substring(finding.indexOf("\"leaks\""));
    for (String name : asList("SweptJobs.leakTheFirstIfTheSecondFails", "SweptJobs.java", "fixture_Cuda_malloc")) {
      assertContains(leak, name);
    }
    assertFalse(report.toJson().contains("isNamed"));
    assertEquals(asList(), report.doubts());
  }

  @Test
  default void aRunEndsOnlyWhenTheTasksOfItsFailedJobHave(@TempDir File scratch) {
    File holding = new File(scratch, "holding");
    SweepReport report = FaultSweep.of(FaultRule.on("@alloc").delay(1)).timeout(PATIENCE)
        .tearDown(() -> assertFalse(holding.exists()))
        .run(() -> {
          assertThrows(SparkException.class, () -> SweptJobs.failWhileAnotherTaskHolds(spark(), holding));
        });
    assertEquals("RECOVERED", verdicts(report));
  }

  @Test
  default void whatSparkFreesAfterACollectionHasNotLeaked() {
    List<Integer> loads = new ArrayList<>();
    SweepReport report = SWEEP.run(() -> {
      loads.addAll(SweptJobs.fallBackOnABroadcast(spark()));
    });
    assertEquals(everyBurstIsAbsorbed(), verdicts(report));
    assertEquals(3 * ends(), loads.stream().mapToInt(n -> n).sum());
  }
}
