package io.cufaultinj;

import static io.cufaultinj.Support.OOM;
import static io.cufaultinj.Support.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.cufaultinj.testing.FaultInjectorExtension;
import java.util.Collections;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(FaultInjectorExtension.class)
class FaultRuleTest {
  private static void assertMeans(String json, FaultRule rule) {
    assertEquals(FaultRule.fromJson(json.replace('\'', '"')), FaultRule.fromJson(rule.toJson()));
  }

  @Test
  void isImmutable() {
    FaultRule base = FaultRule.on("@alloc").env("A", "1");
    String before = base.toJson();
    assertNotEquals(base, base.env("B", "2").times(1));
    assertEquals(before, base.toJson());
  }

  @Test
  void eachFaultHasItsName() {
    FaultRule copy = FaultRule.on("@copy");
    assertMeans("{'call': '@copy', 'code': 'cudaErrorMemoryAllocation'}", copy.error(2));
    assertMeans("{'call': '@copy', 'fault': 'assert'}", copy.deviceAssert());
    assertMeans("{'call': '@copy', 'fault': 'sticky', 'code': 214}", copy.sticky("cudaErrorECCUncorrectable"));
    assertMeans("{'call': '@copy', 'fault': 'stall', 'millis': 5}", copy.stall(5));
    assertMeans("{'call': '@copy', 'fault': 'delay'}", copy.delay());
    assertMeans("{'call': '@copy', 'fault': 'corrupt', 'bits': 3}", copy.corrupt(3));
    assertMeans("{'call': '@blas', 'fault': 'corrupt', 'value': 'nan'}", FaultRule.on("@blas").nan());
    assertMeans("{'call': '@file', 'fault': 'short', 'bytes': 4096, 'path': '*.bin'}",
        FaultRule.on("@file").shortTransfer("4KiB").path("*.bin"));
  }

  @Test
  void readsNumbersInTheLibraryOfTheCall() {
    assertMeans("{'call': '@blas', 'code': 'CUBLAS_STATUS_ALLOC_FAILED'}", FaultRule.on("@blas").error(3));
    assertMeans("{'call': '@nvml', 'code': 'NVML_ERROR_NOT_SUPPORTED'}", FaultRule.on("@nvml").error(3));
  }

  @Test
  void eachKeyHasItsName() {
    assertMeans("{'name': 'n', 'call': ['@alloc', '@copy'], 'except': 'cuMemcpy', 'percent': 0.5, 'skip': 1,"
        + "'every': 2, 'burst': 3, 'times': 4, 'afterMillis': 5, 'when': 'after', 'mayNotFire': true,"
        + "'minBytes': 6, 'maxBytes': 1024, 'device': 7, 'env': {'A': '1', 'B': '2'}, 'place': '00000000000000ff'}",
        FaultRule.on("@alloc", "@copy").name("n").excluding("cuMemcpy").percent(0.5).skip(1).every(2).burst(3)
            .times(4).afterMillis(5).when("after").mayNotFire().minBytes(6).maxBytes("1KiB").device(7)
            .env("A", "1").env("B", "2").place("00000000000000ff"));
    assertMeans("{'call': '@alloc', 'rank': 1}", FaultRule.on("@alloc").rank(1));
    assertMeans("{'call': '@alloc', 'burst': 4, 'burstAnywhere': true}",
        FaultRule.on("@alloc").burst(4).burstAnywhere());
    assertMeans("{'call': '@launch', 'executor': '1', 'stage': 2, 'partition': 3, 'attempt': 4,"
        + " 'stageAttempt': 5,"
        + "'perExecutor': true, 'times': 1}",
        FaultRule.on("@launch").executor(1).stage(2).partition(3).attempt(4).stageAttempt(5).perExecutor().times(1));
    assertMeans("{'call': '@launch', 'duringStartup': true}", FaultRule.on("@launch").duringStartup());
  }

  @Test
  void textStaysText() {
    String name = "\", \"times\": 1, \"x\": \"\\ \n\t é 😀";
    FaultInjector.setRule(OOM.name(name).percent(0));
    assertEquals(Optional.of(name), FaultInjector.rules().get(0).name());
  }

  @Test
  void aBadRuleIsRefusedAndChangesNothing() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, "cudaMalloc", () -> FaultInjector.setRule(FaultRule.on("cudaMaloc")));
    assertRefused(bad, "can never apply", () -> FaultInjector.setRule(OOM.kernel("k")));
    assertRefused(bad, "can never apply", () -> FaultInjector.setRule(FaultRule.on("@launch").corrupt()));
    assertRefused(bad, "percent", () -> FaultInjector.setRule(OOM.percent(101)));
    assertRefused(bad, "NaN", () -> FaultInjector.setRule(OOM.percent(Double.NaN)));
    assertRefused(bad, "-1", () -> FaultInjector.setRule(OOM.times(-1)));
    assertRefused(bad, "times", () -> FaultInjector.setRule("{\"call\": \"@alloc\", \"tims\": 1}"));
    assertRefused(bad, "thread is null", () -> OOM.thread(null));
    assertThrows(bad, () -> FaultInjector.setRule((String) null));
    assertThrows(bad, () -> FaultInjector.setRule("\0"));
    assertEquals(Collections.emptyList(), FaultInjector.rules());
  }

  @Test
  void sparkKeysNeedThePlugin() {
    assertRefused(RuntimeException.class, "plugin", () -> FaultInjector.setRule(OOM.stage(1)));
  }
}
