package io.cufaultinj.sparktests;

import static io.cufaultinj.sparktests.Jobs.MIB;
import static io.cufaultinj.sparktests.Jobs.OUT_OF_MEMORY;
import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.RuleHandle;
import io.cufaultinj.fixture.Cuda;
import java.nio.file.Path;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** SparkContexts that start and stop in one JVM, with the plugin and without. */
class RestartTest extends Base {
  @Test
  void rulesAndCountsOutliveEachKindOfContext() {
    RuleHandle rule;
    try (Session plain = new Session(Session.conf(Session.LOCAL))) {
      rule = FaultInjector.setRule(OOM.times(5));
      assertEquals(asList(OUT_OF_MEMORY), Jobs.allocate(plain.spark, 1));
    }
    try (Session cluster = new Session(Session.conf(Session.ONE_EXECUTOR, Session.OURS))) {
      assertEquals(asList(OUT_OF_MEMORY), Jobs.allocate(cluster.spark, 1));
      assertEquals(0, Cuda.allocate(MIB));
    }
    assertEquals(OUT_OF_MEMORY, Cuda.allocate(MIB));
    try (Session local = new Session(Session.conf(Session.LOCAL, Session.OURS, Session.OTHER))) {
      assertEquals(0, OtherPlugin.startupStatus());
      assertEquals(asList(OUT_OF_MEMORY), Jobs.allocate(local.spark, 1));
    }
    try (Session plain = new Session(Session.conf(Session.LOCAL))) {
      assertEquals(asList(OUT_OF_MEMORY), Jobs.allocate(plain.spark, 1));
      assertEquals(asList(0), Jobs.allocate(plain.spark, 1));
      assertRefused("needs Spark's plugin", () -> FaultInjector.setRule(OOM.partition(0)));
    }
    assertEquals(asList(5L, 6L), asList(rule.injected(), rule.matched()));
  }

  @Test
  void aRuleSetBetweenContextsCanHitStartUp() {
    SparkConf conf = Session.conf(Session.LOCAL, Session.OURS, Session.OTHER);
    new Session(conf).close();
    RuleHandle rule = FaultInjector.setRule(OOM.duringStartup().times(1));
    new Session(conf).close();
    assertEquals(OUT_OF_MEMORY, OtherPlugin.startupStatus());
    assertEquals(1, rule.injected());

    new Session(Session.conf(Session.LOCAL, Session.OTHER, Session.OURS)).close();
    assertRefused("come first", FaultInjector::injectionCount);
  }

  @Test
  void aRuleMayComeBeforeTheContextThatSparkSubmitHasConfigured() {
    try (Session plain = new Session(Session.conf(Session.LOCAL))) {
      assertRefused("needs Spark's plugin", () -> FaultInjector.setRule(OOM.partition(1)));
    }
    System.setProperty("spark.plugins", Session.OURS);
    try {
      FaultInjector.setRule(OOM.partition(1));
    } finally {
      System.clearProperty("spark.plugins");
    }
    try (Session local = new Session(Session.conf(Session.LOCAL, Session.OURS))) {
      assertEquals(asList(0, OUT_OF_MEMORY), Jobs.allocate(local.spark, 2));
    }
  }

  @Test
  void rulesActHereAfterAnotherPluginHasStoppedAContextFromStarting() {
    SparkConf conf = Session.conf(Session.ONE_EXECUTOR, Session.OURS, Session.OTHER).set(OtherPlugin.REFUSE, "true");
    assertRefused(OtherPlugin.REFUSE, () -> new Session(conf));
    FaultInjector.setRule(OOM);
    assertEquals(OUT_OF_MEMORY, Cuda.allocate(MIB));
  }

  @Test
  void aBadConfigStopsTheContext(@TempDir Path scratch) throws Exception {
    SparkConf conf = Session.conf(Session.LOCAL, Session.OURS)
        .set("spark.cufaultinj.config", Machine.write(scratch.resolve("bad.json"), "{'rules': [{'call': '@aloc'}]}"));
    assertContains(assertThrows(IllegalArgumentException.class, () -> new Session(conf)).getMessage(), "bad.json:1:");
    FaultInjector.setRule(OOM);
    assertEquals(OUT_OF_MEMORY, Cuda.allocate(MIB));
  }
}
