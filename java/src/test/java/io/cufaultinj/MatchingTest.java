package io.cufaultinj;

import static io.cufaultinj.Support.OOM;
import static io.cufaultinj.Support.OUT_OF_MEMORY;
import static io.cufaultinj.Support.lastEvent;
import static io.cufaultinj.Support.onThread;
import static io.cufaultinj.Support.pattern;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import io.cufaultinj.fixture.Cuda;
import io.cufaultinj.testing.FaultInjectorExtension;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Triggers and filters. */
@ExtendWith(FaultInjectorExtension.class)
class MatchingTest {
  private static final String LONG_NAME = "Executor task launch worker for task 7";

  private static String allocations(FaultRule rule, int calls) {
    try (RuleHandle handle = FaultInjector.setRule(rule)) {
      return pattern(calls, () -> Cuda.allocate(256));
    }
  }

  @Test
  void triggers() {
    assertEquals("..XX..", allocations(OOM.skip(2).times(2), 6));
    assertEquals("..X..X", allocations(OOM.every(3), 6));
    assertEquals(".X..X.", allocations(OOM.matches(2, 5), 6));
    assertEquals("...XX.", allocations(OOM.every(4).burst(2), 6));
    assertEquals("..", allocations(OOM.afterMillis(3_600_000).mayNotFire(), 2));
    assertEquals("..", allocations(OOM.call("@alloc", "@launch").excluding("@alloc").mayNotFire(), 2));
  }

  @Test
  void theSeedDecidesThePattern() {
    FaultInjector.setSeed(1);
    String first = allocations(OOM.percent(50), 100);
    assertEquals(first, allocations(OOM.percent(50.0), 100));
    FaultInjector.setSeed(Long.MIN_VALUE);
    assertNotEquals(first, allocations(OOM.percent(50), 100));
    assertEquals(Long.MIN_VALUE, FaultInjector.status().seed());
  }

  @Test
  void timesIsExactUnderThreads() throws Exception {
    RuleHandle oom = FaultInjector.setRule(OOM.times(100));
    ExecutorService threads = Executors.newFixedThreadPool(12);
    Callable<String> work = () -> pattern(50, () -> Cuda.allocate(256));
    int failures = 0;
    for (Future<String> result : threads.invokeAll(Collections.nCopies(12, work))) {
      failures += result.get().replace(".", "").length();
    }
    threads.shutdown();
    assertEquals(Arrays.asList(100L, 100L, 600L), Arrays.asList((long) failures, oom.injected(), oom.matched()));
  }

  @Test
  void size() {
    FaultInjector.setRule(OOM.minBytes("1KiB").maxBytes(2048));
    assertEquals(Arrays.asList(0, 2, 2, 0),
        Arrays.asList(Cuda.allocate(1023), Cuda.allocate(1024), Cuda.allocate(2048), Cuda.allocate(2049)));
  }

  @Test
  void kernel() {
    FaultInjector.setRule(FaultRule.on("@launch").kernel("decrement*").error(1).mayNotFire());
    FaultInjector.setRule(FaultRule.on("@launch").kernel("increment(int*").error(701));
    assertEquals(701, Cuda.launch());
    assertEquals(Optional.of("increment(int*)"), lastEvent().kernel());
  }

  @Test
  void deviceCallerAndEnvironment() {
    assertEquals("X", allocations(OOM.device(0), 1));
    assertEquals(".", allocations(OOM.device(1).mayNotFire(), 1));
    assertEquals("X", allocations(OOM.caller("libjavacuda*"), 1));
    assertEquals(".", allocations(OOM.caller("libcudf*").mayNotFire(), 1));
    assertEquals("X", allocations(OOM.env("PATH", System.getenv("PATH")), 1));
    assertEquals(".", allocations(OOM.env("PATH", "another").mayNotFire(), 1));
  }

  @Test
  void capturing() {
    FaultInjector.setRule(FaultRule.on("@launch").capturing().error(701));
    assertEquals(0, Cuda.launch());
    assertEquals(701, Cuda.launchCaptured());
  }

  @Test
  void currentThread() throws Exception {
    FaultInjector.setRule(OOM.currentThread());
    assertEquals(0, onThread(Thread.currentThread().getName(), () -> Cuda.allocate(256)));
    assertEquals(OUT_OF_MEMORY, Cuda.allocate(256));
  }

  @Test
  void aThreadNameMatchesPastFifteenCharacters() throws Exception {
    FaultInjector.setRule(OOM.thread("*for task 7"));
    assertEquals(0, onThread(LONG_NAME.replace('7', '8'), () -> Cuda.allocate(256)));
    assertEquals(OUT_OF_MEMORY, onThread(LONG_NAME, () -> Cuda.allocate(256)));
    assertEquals(LONG_NAME, lastEvent().thread());
  }

  @Test
  void aRenamedThreadMatchesByItsNewName() throws Exception {
    FaultInjector.setRule(OOM.thread("*é😀 7"));
    Iterator<String> names = Stream.of("8", "7", "9", "7").map(task -> "a name that ends in é😀 " + task).iterator();
    assertEquals(".X.X", onThread("pool", () -> pattern(4, () -> {
      Thread.currentThread().setName(names.next());
      return Cuda.allocate(256);
    })));
  }
}
