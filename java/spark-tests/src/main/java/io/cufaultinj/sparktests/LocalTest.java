package io.cufaultinj.sparktests;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.RuleHandle;
import io.cufaultinj.fixture.Cuda;
import org.junit.jupiter.api.Test;

class LocalTest extends AnyMaster {
  @Override
  String master() {
    return Session.LOCAL;
  }

  @Test
  void aCallOutsideATaskBelongsToNoPartition() {
    RuleHandle scoped = FaultInjector.setRule(OOM.partition(0));
    FaultInjector.setRule(OOM.times(1));
    assertEquals(Jobs.OUT_OF_MEMORY, Cuda.allocate(Jobs.MIB));
    assertEquals(0, scoped.matched());
  }

  @Test
  void anExecutorThatCannotExistIsRefused() {
    assertRefused("local[n]", () -> FaultInjector.setRule(OOM.executor(1)));
  }
}
