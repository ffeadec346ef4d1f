package io.cufaultinj.sweep;

import static io.cufaultinj.Support.assertContains;
import static io.cufaultinj.sweep.Sweeps.fails;
import static io.cufaultinj.sweep.Sweeps.failure;
import static io.cufaultinj.sweep.Sweeps.verdicts;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepReport;
import io.cufaultinj.testing.SweepReport.Outcome;
import java.io.StringReader;
import java.lang.reflect.Array;
import java.nio.IntBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How a body's values are compared. */
class ValueTest {
  private static class Comparing {
    private final int content;

    Comparing(int content) {
      this.content = content;
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof Comparing && ((Comparing) other).content == content;
    }

    @Override
    public int hashCode() {
      return content;
    }
  }

  private static Object showing(Object content) {
    return new Object() {
      @Override
      public String toString() {
        return "Box(" + content + ")";
      }
    };
  }

  /** A long array of zeros, but for its last element. */
  private static Object ending(Class<?> type, int last) {
    Object array = Array.newInstance(type, 5000);
    Array.setByte(array, 4999, (byte) last);
    return array;
  }

  static Stream<IntFunction<Object>> comparable() {
    return Stream.of(
        n -> new long[][] {{1, 2}, {3, n}},
        n -> Collections.singletonMap("key", Arrays.asList(Optional.of(new int[] {n}))),
        n -> n == 0 ? "" : null,
        n -> n == 0 ? new int[0] : new int[1],
        n -> Arrays.asList(new int[2000], ending(float.class, n)),
        n -> Collections.singletonMap("key", ending(int.class, n)),
        n -> new long[1000 + n],
        n -> new long[1001 - n],
        n -> n == 0,
        n -> 1.0 + n / 100.0,
        n -> IntBuffer.wrap(new int[] {n}),
        n -> Arrays.asList(1, n).iterator(),
        n -> {
          List<Object> cyclic = new ArrayList<>(Arrays.asList(n));
          cyclic.add(cyclic);
          return cyclic;
        },
        ValueTest::showing,
        n -> Arrays.asList(new Comparing(5), new Comparing(n)),
        n -> new Comparing(n) {
          @Override
          public String toString() {
            return "the same text";
          }
        });
  }

  @ParameterizedTest
  @MethodSource("comparable")
  void contentDecides(IntFunction<Object> value) {
    SweepReport report = failure(() -> FaultSweep.create().run(() -> value.apply(fails() & fails() ? 1 : 0)));
    assertEquals("RECOVERED WRONG*4 RECOVERED RECOVERED*4 RECOVERED*32", verdicts(report));
  }

  @Test
  void theOrderOfASetAndASmallErrorDoNotCount() {
    FaultSweep.create().run(() -> new LinkedHashSet<>(fails() ? Arrays.asList(1, 2) : Arrays.asList(2, 1)));
    FaultSweep.create().run(() -> fails() ? 1.50001 : 1.5);
    assertEquals("WRONG", verdicts(failure(() -> FaultSweep.create().rtol(0).run(() -> fails() ? 1.50001 : 1.5))));
  }

  @ParameterizedTest
  @ValueSource(classes = {byte.class, short.class, int.class, long.class, float.class, double.class})
  void theElementOfALongArrayThatDiffersIsNamed(Class<?> type) {
    SweepReport report = failure(() -> FaultSweep.create().run(() -> ending(type, fails() ? -3 : 0)));
    assertEquals("WRONG", verdicts(report));
    assertContains(report.toString(), "value[4999] = -3");
  }

  @Test
  void aChildJvmHandsOverLongArrays() {
    SweepReport report = failure(() -> FaultSweep.create().isolated().run(() -> ending(int.class, fails() ? 7 : 0)));
    assertContains(report.toString(), "value[4999] = 7");
  }

  @Test
  void longArraysHaveTheirToleranceAndNoOrderInASet() {
    FaultSweep.create().run(() -> DoubleStream.generate(fails() ? () -> 1.50001 : () -> 1.5).limit(5000).toArray());
    FaultSweep.create().run(() -> {
      int first = fails() ? 1 : 2;
      return new LinkedHashSet<>(Arrays.asList(ending(int.class, first), ending(int.class, 3 - first)));
    });
  }

  static Stream<IntFunction<Object>> opaque() {
    Object shared = new Object();
    return Stream.of(n -> new Object(), n -> shared, n -> Arrays.asList(7, new Object()), n -> showing(new int[] {n}),
        n -> Arrays.asList(new int[2000], new Object()));
  }

  @ParameterizedTest
  @MethodSource("opaque")
  void anIdentityIsNoContent(IntFunction<Object> value) {
    SweepReport report = failure(() -> FaultSweep.create().run(() -> value.apply(fails() ? 1 : 0)));
    assertEquals("UNCHECKED UNCHECKED*4 UNCHECKED*32", verdicts(report));
    assertEquals(Outcome.INCONCLUSIVE, report.outcome());
    assertContains(report.toString(), "has no content, toString or equals");
  }

  @Test
  void aLazyValueIsComputedUnderTheFault() {
    assertEquals("WRONG", verdicts(failure(() -> FaultSweep.create().run(
        () -> Stream.of(1).map(n -> fails()).iterator()))));
  }

  @Test
  void aValueThatMustBeClosedIsRefusedWithWhatToDo() {
    SweepReport report = failure(() -> FaultSweep.create().run(() -> new StringReader("" + fails())));
    assertEquals(Outcome.INCONCLUSIVE, report.outcome());
    assertContains(report.doubts().get(0), "java.io.StringReader, which must be closed");
  }
}
